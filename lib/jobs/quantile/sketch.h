/* Counts of values by their leading binary digits, with the extremes of each sign kept exactly.
 * It is DDSketch's idea (Masson, Rim and Lee, 2019), but takes no logarithm and never joins
 * buckets, so that its state is the same for any order of the values and on any machine. */
#pragma once

#include "lib/jobs/quantile/query.h"

#define GP_MIN_APPROXIMATION 1e-8

/* The bits after the leading one that keep the relative error below `error`: at most 27. */
int gp_sketch_precision(double error);

/* A bucket's number has its values' sign, rises with them, and is below 2^39 in magnitude. */
int64_t gp_sketch_largest_bucket(int precision);

/* Indices into a sign's extremes: the bits of the largest magnitude, and the negated bits of the
 * smallest, modulo 2^64. Stored that way, both start at 0 and are merged as maxima. */
enum { GP_LARGEST, GP_SMALLEST };

/* All zeros is empty. */
struct gp_sketch {
    struct gp_weighted *slots; /* a hash table of bucket numbers and counts; 0 marks empty */
    size_t slot_count;
    size_t used;
    uint64_t extremes[2][2]; /* of the positive values, then of the negative ones */
};

/* Adds every `step`th value, once or as often as its count says. NaN is skipped. */
int gp_sketch_add(struct gp_sketch *sketch, int precision, const double *values, size_t step,
                  const uint64_t *counts, size_t count);
int gp_sketch_add_to_bucket(struct gp_sketch *sketch, int64_t bucket, uint64_t count);

/* Compacts the hash table. After that, nothing more may be added. */
void gp_sketch_close(struct gp_sketch *sketch);

/* Makes the plan for a closed sketch that is not empty, and fills its values. */
int gp_sketch_values(struct gp_sketch *sketch, int precision, const struct gp_quantile_query *query,
                     struct gp_rank_plan *plan);
void gp_sketch_free(struct gp_sketch *sketch);
