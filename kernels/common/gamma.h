/* Gamma variates, by rejection. */
#pragma once

#include "kernels/common/variates.h"

/* Marsaglia and Tsang's d and c. A shape below 1 is drawn as shape + 1, times u^(1 / shape). */
struct gp_gamma_params {
    double shape;
    double d;
    double c;
};

GP_INLINE struct gp_gamma_params gp_gamma_params_for(double shape)
{
    struct gp_gamma_params params;
    params.shape = shape;
    params.d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    params.c = 1 / (3 * sqrt(params.d));
    return params;
}

#define GP_GENERIC_BODY "kernels/common/gamma.inc"
#include "kernels/common/generic.h"
