/* The M step of one Gaussian column, which mvnormal.c uses for its diagonal. */
#pragma once

#include "lib/jobs/hmm/families/family.h"

struct gp_hmm_moments {
    double mean;
    double variance;
    bool is_floored; /* the values have no spread but rounding */
};

/* `sums` are the weighted sums of 1, d and d^2, for deviations d from the origin. The variance is
 * held at the update's minimum, and at the column's floor unless it was below that already. */
struct gp_hmm_moments gp_hmm_fit_moments(struct gp_hmm_update *update, size_t column, double origin,
                                         double old_variance, const double sums[3]);
