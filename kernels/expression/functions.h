/* The functions of expressions, with the same bits on every processor and GPU. Each is within 4
 * units in the last place, except integer powers. */
#ifndef GP_EXPRESSION_FUNCTIONS_H
#define GP_EXPRESSION_FUNCTIONS_H

#include "kernels/common/elementary.h"

/* Up to this exponent an integer power is repeated multiplication, which keeps 10^15 exact. */
enum { GP_MAX_INTEGER_POWER = 64 };

#define GP_PI_REST 0x1.1a62633145c07p-53

GP_INLINE double gp_fmod(double dividend, double divisor)
{
    return fmod(dividend, divisor);
}

#ifdef GP_SIMD_LEVEL
/* Every fmod is exact, so this one agrees with the system's and with the GPU's. */
GP_INLINE gp_reals gp_vector_fmod(gp_reals dividends, gp_reals divisors)
{
    const gp_reals numerator = gp_vector_abs(dividends);
    const gp_reals denominator = gp_vector_abs(divisors);
    const gp_reals quotient = gp_vector_floor(numerator / denominator);
    gp_reals remainders = gp_vector_fma(-quotient, denominator, numerator);
    remainders = gp_vector_select(remainders < 0.0, remainders + denominator, remainders);
    remainders = (gp_reals)((gp_bits)remainders | ((gp_bits)dividends ^ (gp_bits)numerator));
    const unsigned needs_libm = gp_vector_which(~((quotient < 0x1p52) & (denominator < INFINITY)));
    for (int lane = 0; needs_libm >> lane; lane++) {
        remainders[lane] = fmod(dividends[lane], divisors[lane]);
    }
    return remainders;
}
#endif

#define GP_GENERIC_BODY "kernels/expression/functions.inc"
#include "kernels/common/generic.h"

#endif
