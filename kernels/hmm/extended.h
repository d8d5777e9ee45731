/* Extended-range numbers: non-negative, with a separate exponent so that they never underflow. */
#pragma once

#include "kernels/common/elementary.h"

/* mantissa * 2^exponent, with the mantissa in [1, 2) and a whole exponent. Zero is {0, -inf}. */
struct gp_extended {
    double mantissa;
    double exponent;
};

GP_INLINE double gp_larger(double left, double right)
{
    return left > right ? left : right;
}

/* 2^exponent for a whole exponent up to 1023; 0 below the normal doubles, and for NaN. */
GP_INLINE double gp_power_of_two(double exponent)
{
    /* Adding 2^52 leaves the integer in the low bits, faster than a conversion would. */
    return gp_from_bits(gp_to_bits(gp_larger(exponent, -1023) + (0x1p52 + 1023)) << 52);
}

/* value * 2^exponent */
GP_INLINE struct gp_extended gp_extend(double value, double exponent)
{
    if (value < 0x1p-1022) {
        value *= 0x1p100;
        exponent = value > 0 ? exponent - 100 : -INFINITY;
    }
    const uint64_t bits = gp_to_bits(value);
    const uint64_t one = exponent > -INFINITY ? 0x3ff0000000000000 : 0;
    const struct gp_extended number = {one ? gp_from_bits((bits & 0x000fffffffffffff) | one) : 0,
                                       exponent + (double)((int)(bits >> 52) - 1023)};
    return number;
}

/* number / 2^exponent as a double. */
GP_INLINE double gp_to_double(struct gp_extended number, double exponent)
{
    return number.mantissa * gp_power_of_two(number.exponent - exponent);
}

GP_INLINE struct gp_extended gp_extended_product(struct gp_extended left, struct gp_extended right)
{
    return gp_extend(left.mantissa * right.mantissa, left.exponent + right.exponent);
}

/* sum += left * right. The mantissa may grow past 2, so finish with gp_extended_normalize. */
GP_INLINE void gp_extended_add_product(struct gp_extended *sum, struct gp_extended left,
                                       struct gp_extended right)
{
    const double exponent = left.exponent + right.exponent;
    const double top = gp_larger(exponent, sum->exponent);
    sum->mantissa =
        gp_to_double(*sum, top) + left.mantissa * right.mantissa * gp_power_of_two(exponent - top);
    sum->exponent = top;
}

GP_INLINE struct gp_extended gp_extended_normalize(struct gp_extended sum)
{
    return gp_extend(sum.mantissa, sum.exponent);
}

/* ln(number * 2^power). The mantissa is brought near 1 to avoid cancellation in a result near 0.
 * Results need not match bit for bit across devices, so this uses libm's log, which is faster than
 * gp_log on a CPU without fma. */
GP_INLINE double gp_extended_log(struct gp_extended number, double power)
{
    const bool halve = number.mantissa > 1.5;
    return (number.exponent + power + halve) * GP_LN2 +
           log(halve ? number.mantissa / 2 : number.mantissa);
}

/* Splits a finite logarithm into power * ln 2 and a small remainder, which it returns. */
GP_INLINE double gp_split_log(double logarithm, double *power)
{
    *power = rint(logarithm * (1 / GP_LN2));
    return fabs(logarithm) < 1e15 ? fma(*power, -GP_LN2_REST, fma(*power, -GP_LN2, logarithm)) : 0;
}

GP_INLINE struct gp_extended gp_extended_exp(double logarithm)
{
    double power = 0;
    const double value = logarithm > -INFINITY ? gp_exp(gp_split_log(logarithm, &power)) : 0;
    return gp_extend(value, power);
}
