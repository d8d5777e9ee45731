/* An exact sum for each slot of a histogram, laid out as in exact_sum.h. Only the words that some
 * term has reached are stored, which for most weights is a tenth of them. */
#pragma once

#include "kernels/common/exact_sum.h"

/* A sum of squares spans twice the exponents: its word i counts 2^(32 (i - GP_SQUARE_SHIFT) -
 * 1074). */
enum { GP_SQUARE_SHIFT = 40, GP_SQUARE_WORDS = GP_EXACT_WORDS + 2 * GP_SQUARE_SHIFT };

/* All zeros is empty. */
struct gp_exact_sums {
    uint64_t *words;
    size_t count;
    size_t capacity; /* in words */
    size_t first;    /* each sum has `width` words from this one on */
    size_t width;
    uint64_t uncarried;
};

/* Adds sums of 0 until there are that many. */
int gp_exact_sums_extend(struct gp_exact_sums *sums, size_t count);

/* Adds every `stride`th value, or its square, to the sum of its slot. The values must be finite. */
int gp_exact_sums_add(struct gp_exact_sums *sums, const uint64_t *slots, const double *values,
                      size_t stride, size_t count, bool squares);

/* Adds each sum of `part`, which may have fewer, to the same of `sums`. */
int gp_exact_sums_merge(struct gp_exact_sums *sums, const struct gp_exact_sums *part);

int gp_exact_sums_set_word(struct gp_exact_sums *sums, size_t slot, size_t word, uint64_t value);

/* Copies out the first `length` words of a sum, carried, so that equal sums have equal words. */
void gp_exact_sums_get(const struct gp_exact_sums *sums, size_t slot, uint64_t *words,
                       size_t length);

/* The square root of a sum of squares. */
double gp_exact_sums_root(const struct gp_exact_sums *sums, size_t slot);

void gp_exact_sums_free(struct gp_exact_sums *sums);
