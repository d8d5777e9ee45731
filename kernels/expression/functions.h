/* The functions of expressions, with the same bits on every processor and GPU. Each is within 4
 * units in the last place, but for whole powers. */
#ifndef GP_EXPRESSION_FUNCTIONS_H
#define GP_EXPRESSION_FUNCTIONS_H

#include "kernels/common/elementary.h"

/* Up to this exponent a whole power is repeated multiplication, which keeps 10^15 exact. */
enum { GP_MAX_WHOLE_POWER = 64 };

#define GP_PI_REST 0x1.1a62633145c07p-53

GP_INLINE double gp_fmod(double dividend, double divisor)
{
    return fmod(dividend, divisor);
}

#ifdef GP_SIMD_LEVEL
/* Every fmod is exact, so this one agrees with the system's and with the GPU's. */
GP_INLINE gp_reals gp_vector_fmod(gp_reals dividends, gp_reals divisors)
{
    const gp_reals whole = gp_vector_abs(dividends);
    const gp_reals part = gp_vector_abs(divisors);
    const gp_reals times = gp_vector_floor(whole / part);
    gp_reals rests = gp_vector_fma(-times, part, whole);
    rests = gp_vector_select(rests < 0.0, rests + part, rests);
    rests = (gp_reals)((gp_bits)rests | ((gp_bits)dividends ^ (gp_bits)whole));
    const unsigned hard = gp_vector_which(~((times < 0x1p52) & (part < INFINITY)));
    for (int lane = 0; hard >> lane; lane++) {
        rests[lane] = fmod(dividends[lane], divisors[lane]);
    }
    return rests;
}
#endif

#define GP_GENERIC_BODY "kernels/expression/functions.inc"
#include "kernels/common/generic.h"

#endif
