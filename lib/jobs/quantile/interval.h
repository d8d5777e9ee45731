/* The distribution-free confidence interval of a quantile. The number of values below the true
 * quantile is binomial, so two order statistics enclose it with a known probability. */
#pragma once

#include "lib/jobs/quantile/probability.h"

/* How many of the sorted values lie at or beyond each end. 0 leaves that end open. */
struct gp_interval_depths {
    uint64_t low;
    uint64_t high;
};

/* The narrowest interval that each end misses with a probability of at most `alpha`, which is from
 * 1e-15 to 1/2. */
struct gp_interval_depths
gp_interval_depths(uint64_t count, const struct gp_probability *probability, double alpha);
