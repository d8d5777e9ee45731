/* The samplers of the continuous distributions, for scalars and for vectors. */
#ifndef GP_RAND_CONTINUOUS_H
#define GP_RAND_CONTINUOUS_H

#include "kernels/rand/law.h"

#define GP_GENERIC_BODY "kernels/rand/continuous.inc"
#include "kernels/common/generic.h"

GP_INLINE struct gp_uniform_law gp_uniform_law_for(double low, double high, bool for_floats)
{
    struct gp_uniform_law law;
    law.factor = high - low < INFINITY ? 1 : 2;
    law.low = low / law.factor;
    law.width = high / law.factor - law.low;
    law.least = low;
    law.greatest = nextafter(high, (double)-INFINITY);
    law.dropped = 0;
    if (for_floats) {
        /* Below HI both as it was given and as a float has it. */
        law.least = (float)low < low ? nextafterf((float)low, INFINITY) : (float)low;
        law.greatest = nextafterf((float)high, -INFINITY);
        law.dropped = (UINT64_C(1) << 29) - 1;
    }
    return law;
}

GP_INLINE struct gp_gamma_law gp_gamma_law_for(double shape)
{
    struct gp_gamma_law law;
    law.shape = shape;
    law.d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    law.c = 1 / (3 * sqrt(law.d));
    return law;
}

#endif
