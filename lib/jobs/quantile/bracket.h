/* Plans a bracket filter from a sample histogram, and interprets its counts, for both devices. The
 * sample is only a guide: the filter's counts are exact, and show whether it missed a rank. */
#pragma once

#include "lib/stats/select.h"

enum { GP_MAX_FILTERED_RANKS = 64 };

/* Sorts a sample into at most GP_SPLITTERS splitters, with ties moved as in gp_sample_histogram. */
void gp_splitters_from_sample(double *sample, size_t count, size_t item_size, double *splitters);

/* Whether a bucket or interval can hold only one value, which is its upper splitter. */
bool gp_bucket_has_one_value(const double *splitters, size_t splitter_count, size_t bucket,
                             size_t item_size);

/* False if the filter would need too many splitters, or keep over an eighth of the items. */
bool gp_filter_plan(struct gp_bracket_filter *filter, const struct gp_sample_histogram *histogram,
                    const struct gp_select_task *task);

/* The ranks still to be found after filtering, renumbered among the kept items. */
struct gp_remainder {
    gp_rank ranks[GP_MAX_FILTERED_RANKS];
    double values[GP_MAX_FILTERED_RANKS];
    double *destinations[GP_MAX_FILTERED_RANKS];
    struct gp_rank_set targets;
};

/* Solves the ranks in one-value intervals, and lists the others in `remainder`. False if one was in
 * a dropped interval. Once the remainder is solved, the second copies its values to the task. */
bool gp_filter_resolve(const struct gp_bracket_filter *filter,
                       const struct gp_filter_counts *counts, const struct gp_select_task *task,
                       struct gp_remainder *remainder);
void gp_remainder_deliver(const struct gp_remainder *remainder);
