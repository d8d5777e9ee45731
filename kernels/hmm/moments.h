/* Weighted means and variances that stay accurate however far the values are from 0. */
#pragma once

#include "kernels/common/portable.h"

struct gp_hmm_moments {
    double weight;
    double mean;
    double squares; /* the weighted sum of squares about the mean */
};

/* The moments of `count` strided values, in two passes. A NaN is skipped. */
GP_INLINE struct gp_hmm_moments gp_hmm_moments_of(const double *weights, size_t weight_stride,
                                                  const double *values, size_t value_stride,
                                                  size_t count)
{
    struct gp_hmm_moments moments = {0, 0, 0};
    double drift = 0;
    for (size_t index = 0; index < count; index++) {
        const double value = values[index * value_stride];
        if (value == value) {
            moments.weight += weights[index * weight_stride];
            moments.mean += weights[index * weight_stride] * value;
        }
    }
    if (moments.weight == 0) {
        return moments;
    }
    moments.mean /= moments.weight;
    for (size_t index = 0; index < count; index++) {
        const double distance = values[index * value_stride] - moments.mean;
        if (distance == distance) {
            drift += weights[index * weight_stride] * distance;
            moments.squares += weights[index * weight_stride] * distance * distance;
        }
    }
    moments.mean += drift / moments.weight;
    moments.squares -= drift / moments.weight * drift;
    return moments;
}

/* Merges two sets of moments. The mean is updated from the heavier one, to keep its precision. */
GP_INLINE void gp_hmm_moments_add(struct gp_hmm_moments *total, struct gp_hmm_moments part)
{
    if (part.weight > 0) {
        const struct gp_hmm_moments heavy = part.weight > total->weight ? part : *total;
        const struct gp_hmm_moments light = part.weight > total->weight ? *total : part;
        const double distance = light.mean - heavy.mean;
        const double share = light.weight / (heavy.weight + light.weight);
        total->weight = heavy.weight + light.weight;
        total->mean = heavy.mean + share * distance;
        total->squares = heavy.squares + light.squares + heavy.weight * share * distance * distance;
    }
}
