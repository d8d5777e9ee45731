/* The rejection trials that are written once for scalars and vectors. A trial takes one Philox
 * block, and gives NaN if it is rejected. */
#pragma once

#include "kernels/expression/functions.h"
#include "kernels/rand/binomial.h"
#include "kernels/rand/continuous.h"

GP_INLINE uint64_t gp_table_entry(const void *table, uint64_t index)
{
    typedef uint64_t __attribute__((may_alias)) entry;
    return ((const entry *)table)[index];
}

#ifdef GP_SIMD_LEVEL
GP_INLINE gp_bits gp_vector_table_entry(const void *table, gp_bits indices)
{
    return (gp_bits)gp_vector_gather(table, indices);
}

GP_INLINE gp_reals gp_vector_stirling_error(gp_reals n)
{
    const gp_reals inverse = 1 / n;
    const gp_reals square = inverse * inverse;
    const gp_reals tail = 1.0 / 1260 - square * (1.0 / 1680 - square * (1.0 / 1188));
    gp_reals errors = inverse * (1.0 / 12 - square * (1.0 / 360 - square * tail));
    for (unsigned small = gp_vector_which(n < 16.0); small; small &= small - 1) {
        errors[__builtin_ctz(small)] = gp_stirling_error(n[__builtin_ctz(small)]);
    }
    return errors;
}
#endif

#define GP_GENERIC_BODY "kernels/rand/trials.inc"
#include "kernels/common/generic.h"

/* Chooses a proposal that is accepted at least 49 times in 100, much as Robert does (1995). A range
 * on one side of the mean is measured from its nearer end, which keeps a far tail precise. */
GP_INLINE struct gp_truncnormal_params gp_truncnormal_params_for(double mean, double deviation,
                                                                 double low, double high)
{
    struct gp_truncnormal_params params;
    memset(&params, 0, sizeof params);
    params.low = low;
    params.high = high;
    params.width = (high - low) / deviation;
    if (low < mean && mean < high) {
        params.origin = mean;
        params.scale = deviation;
        params.start = (low - mean) / deviation;
        params.end = (high - mean) / deviation;
        params.proposal = params.width < 2.5 ? GP_PROPOSE_UNIFORM : GP_PROPOSE_NORMAL;
        return params;
    }
    params.origin = low >= mean ? low : high;
    params.scale = low >= mean ? deviation : -deviation;
    params.distance = (params.origin - mean) / params.scale;
    const double half = params.distance / 2;
    const double rate = half < 1e8 ? half + sqrt(half * half + 1) : params.distance;
    params.mean_step = 1 / rate;
    params.proposal = rate * params.width < 1 ? GP_PROPOSE_UNIFORM : GP_PROPOSE_EXPONENTIAL;
    return params;
}

/* Best and Fisher's wrapped Cauchy envelope (1979), in a form in which nothing cancels. */
GP_INLINE struct gp_vonmises_params gp_vonmises_params_for(double kappa)
{
    struct gp_vonmises_params params;
    params.offset = 0.5 + 0.5 / (sqrt(1 + 4 * kappa * kappa) + 2 * kappa);
    params.scale = sqrt(params.offset / (params.offset + 2 * kappa));
    return params;
}
