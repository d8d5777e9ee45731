/* The walkers' means or histogram: printed, written as a shard's partial, or merged. */
#pragma once

#include "lib/jobs/walkers/model.h"
#include "lib/stats/histogram/histogram.h"

#include <stdatomic.h>

/* All zeros may be freed. */
struct gp_summary {
    struct gp_dynamics dynamics; /* these two give the times of the means */
    struct gp_sample_schedule schedule;
    uint64_t means;
    uint64_t walkers;
    uint64_t unstopped; /* walkers that never stopped */
    uint64_t *moments;  /* [sample][mean][GP_MOMENT_WORDS] */
    /* Null, or likewise with one more sample: of walkers that count from that sample on. */
    uint64_t *stopped_moments;
    atomic_bool is_nan[GP_MAX_MEANS]; /* in some row of that mean */
    struct gp_histogram histogram;
};

int gp_summary_start(struct gp_summary *summary, const struct gp_walker_model *model);

/* Call it after each batch. */
void gp_summary_count(struct gp_summary *summary, uint64_t walkers, uint64_t unstopped);

int gp_summary_write(struct gp_summary *summary, const struct gp_walker_model *model);
void gp_summary_free(struct gp_summary *summary);
