/* The results in a report. Printing needs nothing else, so merged shards print the same bytes. */
#pragma once

#include "lib/jobs/toys/limit.h"

enum { GP_TOY_MAX_TAILS = 3 };

struct gp_toy_summary {
    enum gp_toy_statistic statistic;
    uint64_t bins;
    uint64_t seed;
    struct gp_toy_observed observed;
    /* Indexed by gp_toy_purpose: the tail of p, and with --cls those of CLs+b and CLb. */
    struct gp_toy_tail tails[GP_TOY_MAX_TAILS];
    uint64_t tail_count;
    bool has_limits;
    struct gp_toy_limit limits[GP_TOY_CLS_CURVES];
    bool has_interval;
    double interval[2];
};

int gp_toy_summary_print(const struct gp_toy_summary *summary,
                         const struct gp_output_options *output);

/* Limits and intervals are adaptive, so they are never in a partial. */
void gp_toy_summary_store(const struct gp_toy_summary *summary, struct gp_partial *partial);
int gp_toy_summary_load(struct gp_toy_summary *summary, const struct gp_partial *partial);
