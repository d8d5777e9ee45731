/* The reasoning around a sieve, which both devices share, and the CPU's use of one. The census is
 * only a guide: the sieve's counts are exact, and show if a rank was missed. */
#ifndef GP_QUANTILE_BRACKET_H
#define GP_QUANTILE_BRACKET_H

#include "lib/stats/select.h"

enum { GP_MAX_FILTERED_RANKS = 64 };

/* Makes cuts as struct gp_sample_histogram describes them, up to as many. It reorders the sample.
 */
void gp_splitters_from_sample(double *sample, size_t count, size_t item_size, double *splitters);

/* Whether only one value, its upper cut, can fall in a bucket or zone. */
bool gp_bucket_has_one_value(const double *splitters, size_t splitter_count, size_t bucket,
                             size_t item_size);

/* False if the sieve would need too many cuts, or keep over an eighth of the items. */
bool gp_filter_plan(struct gp_bracket_filter *filter, const struct gp_sample_histogram *histogram,
                    const struct gp_select_task *task);

/* The ranks that are left after a sieve, as ranks among what it kept. */
struct gp_remainder {
    gp_rank ranks[GP_MAX_FILTERED_RANKS];
    double values[GP_MAX_FILTERED_RANKS];
    double *destinations[GP_MAX_FILTERED_RANKS];
    struct gp_rank_set targets;
};

/* Answers the ranks that fell on a single value. False if one fell in a zone that was dropped. */
bool gp_filter_resolve(const struct gp_bracket_filter *filter,
                       const struct gp_filter_counts *counts, const struct gp_select_task *task,
                       struct gp_remainder *remainder);
void gp_remainder_deliver(const struct gp_remainder *remainder);

/* As gp_select_in_parallel, through a sieve where that is faster. */
int gp_select_on_cpu(struct gp_select_task task);

#endif
