/* The samplers of the continuous distributions, for scalars and for vectors. */
#pragma once

#include "kernels/rand/params.h"

#define GP_GENERIC_BODY "kernels/rand/continuous.inc"
#include "kernels/common/generic.h"

GP_INLINE struct gp_uniform_params gp_uniform_params_for(double low, double high, bool for_floats)
{
    struct gp_uniform_params params;
    params.factor = high - low < INFINITY ? 1 : 2;
    params.low = low / params.factor;
    params.width = high / params.factor - params.low;
    params.least = low;
    params.greatest = nextafter(high, (double)-INFINITY);
    params.dropped = 0;
    if (for_floats) {
        /* Below HI both as it was given and as a float has it. */
        params.least = (float)low < low ? nextafterf((float)low, INFINITY) : (float)low;
        params.greatest = nextafterf((float)high, -INFINITY);
        params.dropped = (UINT64_C(1) << 29) - 1;
    }
    return params;
}

GP_INLINE struct gp_triangular_params gp_triangular_params_for(double low, double mode, double high)
{
    const struct gp_triangular_params params = {low, high, (mode - low) / (high - low),
                                                (high - mode) / (high - low)};
    return params;
}
