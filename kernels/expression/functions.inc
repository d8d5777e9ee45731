/* The body of functions.h. The polynomials are Chebyshev fits unless they are fractions. */

GP_INLINE REAL NAME(truth)(MASK condition)
{
    return NAME(select)(condition, K(1), K(0));
}

/* min and max propagate NaN, so that a clamp cannot hide a walker that has diverged. */
GP_INLINE REAL NAME(min)(REAL a, REAL b)
{
    return NAME(select)(b < a, b, NAME(select)(a <= b, a, a + b));
}

GP_INLINE REAL NAME(max)(REAL a, REAL b)
{
    return NAME(select)(b > a, b, NAME(select)(a >= b, a, a + b));
}

/* Negates `value` where `signs` has its top bit. */
GP_INLINE REAL NAME(flip_sign)(REAL value, BITS signs)
{
    return NAME(from_bits)(NAME(to_bits)(value) ^ (signs & 0x8000000000000000));
}

/* x minus the nearest multiple of pi/2; the low bits of `quarters` say which multiple. Past 1e14,
 * where doubles lie a degree apart, it is NaN. */
GP_INLINE REAL NAME(reduce_angle)(REAL x, BITS *quarters)
{
    const REAL rounded = NAME(fma)(x, K(0x1.45f306dc9c883p-1), K(GP_ROUNDER));
    const REAL k = rounded - GP_ROUNDER;
    REAL rest = NAME(fma)(k, K(-GP_PI / 2), x);
    rest = NAME(fma)(k, K(-GP_PI_REST / 2), rest);
    rest = NAME(fma)(k, K(0x1.f1976b7ed8fbcp-110), rest);
    *quarters = NAME(to_bits)(rounded);
    return NAME(select)(NAME(abs)(x) <= 1e14, rest, K(NAN));
}

/* For |x| up to 0.81. */
GP_INLINE REAL NAME(sin_near_zero)(REAL x)
{
    const REAL square = x * x;
    REAL series = K(-0x1.aadb1eefe9a6fp-41);
    series = NAME(fma)(series, square, K(0x1.612114756d179p-33));
    series = NAME(fma)(series, square, K(-0x1.ae645387860c7p-26));
    series = NAME(fma)(series, square, K(0x1.71de3a540d8b5p-19));
    series = NAME(fma)(series, square, K(-0x1.a01a01a019674p-13));
    series = NAME(fma)(series, square, K(0x1.111111111110fp-7));
    series = NAME(fma)(series, square, K(-0x1.5555555555555p-3));
    return NAME(fma)(series * square, x, x);
}

GP_INLINE REAL NAME(cos_near_zero)(REAL x)
{
    const REAL square = x * x;
    REAL series = K(-0x1.8fb9633e03531p-37);
    series = NAME(fma)(series, square, K(0x1.1eea0e0115dd9p-29));
    series = NAME(fma)(series, square, K(-0x1.27e4f850d2968p-22));
    series = NAME(fma)(series, square, K(0x1.a01a019d30e54p-16));
    series = NAME(fma)(series, square, K(-0x1.6c16c16c1579ap-10));
    series = NAME(fma)(series, square, K(0x1.555555555554fp-5));
    series = NAME(fma)(series, square, K(-0.5));
    return NAME(fma)(series, square, K(1));
}

/* sin(x + extra pi/2) */
GP_INLINE REAL NAME(shifted_sin)(REAL x, uint64_t extra)
{
    BITS quarters;
    const REAL rest = NAME(reduce_angle)(x, &quarters);
    quarters += extra;
    return NAME(flip_sign)(
        NAME(select)((quarters & 1) != 0, NAME(cos_near_zero)(rest), NAME(sin_near_zero)(rest)),
        quarters << 62);
}

GP_INLINE REAL NAME(tan)(REAL x)
{
    BITS quarters;
    const REAL rest = NAME(reduce_angle)(x, &quarters);
    const MASK odd = (quarters & 1) != 0;
    const REAL sine = NAME(sin_near_zero)(rest);
    const REAL cosine = NAME(cos_near_zero)(rest);
    return NAME(select)(odd, -cosine, sine) / NAME(select)(odd, sine, cosine);
}

GP_INLINE REAL NAME(tanh)(REAL x)
{
    const REAL size = NAME(abs)(x);
    const REAL growth = NAME(expm1)(2.0 * NAME(select)(size > 20.0, K(20), size));
    return NAME(flip_sign)(growth / (growth + 2.0), NAME(to_bits)(x));
}

/* For |x| up to tan(pi/8). */
GP_INLINE REAL NAME(atan_near_zero)(REAL x)
{
    const REAL square = x * x;
    REAL series = K(-0x1.3a17becee1f16p-6);
    series = NAME(fma)(series, square, K(0x1.41582779ac536p-5));
    series = NAME(fma)(series, square, K(-0x1.a095f1348d5e3p-5));
    series = NAME(fma)(series, square, K(0x1.dfe595fbcecdep-5));
    series = NAME(fma)(series, square, K(-0x1.10fa6d5c134a0p-4));
    series = NAME(fma)(series, square, K(0x1.3b12624a748ddp-4));
    series = NAME(fma)(series, square, K(-0x1.745d0b2091602p-4));
    series = NAME(fma)(series, square, K(0x1.c71c71850a87cp-4));
    series = NAME(fma)(series, square, K(-0x1.2492492435cefp-3));
    series = NAME(fma)(series, square, K(0x1.9999999999346p-3));
    series = NAME(fma)(series, square, K(-0x1.5555555555555p-2));
    return NAME(fma)(series * square, x, x);
}

/* The angle is reduced to the first octant, and measured from the nearer of 0 and pi/4. */
GP_INLINE REAL NAME(atan2)(REAL y, REAL x)
{
    const MASK steep = NAME(abs)(y) > NAME(abs)(x);
    const REAL longer = NAME(abs)(NAME(select)(steep, y, x));
    const REAL scale = NAME(select)(longer > 0x1p1000, K(0.5), K(1));
    const REAL run = scale * longer;
    const REAL rise = scale * NAME(abs)(NAME(select)(steep, x, y));
    const MASK diagonal = (rise == run) & (run > 0.0);
    const MASK upper = rise > 0.4142 * run;
    const REAL slope = NAME(select)(upper, rise - run, rise) / NAME(select)(upper, rise + run, run);
    REAL angle = NAME(atan_near_zero)(NAME(select)(rise == run, K(0), slope));
    angle = NAME(select)(upper | diagonal, GP_PI / 4 + (angle + GP_PI_REST / 4), angle);
    angle = NAME(select)(steep, GP_PI / 2 - (angle - GP_PI_REST / 2), angle);
    angle = NAME(select)(NAME(to_bits)(x) >> 63 != 0, GP_PI - (angle - GP_PI_REST), angle);
    return NAME(flip_sign)(angle, NAME(to_bits)(y));
}

/* ln(1 + f) to 65 bits, as the result plus `rest`, for f from -0.3 to 0.42. With s = f / (2 + f) it
 * is 2 s + 2 s^3/3 + ..., and the first two terms keep their rounding errors. */
GP_INLINE REAL NAME(extended_log1p)(REAL f, REAL *rest)
{
    const REAL divisor = 2.0 + f;
    const REAL s = f / divisor;
    const REAL square = s * s;
    const REAL cube = square * s;
    const REAL cubic = cube * (2.0 / 3);
    const REAL s_error = NAME(fma)(-s, f - (divisor - 2.0), NAME(fma)(-s, divisor, f));
    const REAL cube_error = NAME(fma)(NAME(fma)(s, s, -square), s, NAME(fma)(square, s, -cube));
    const REAL cubic_error = NAME(fma)(cube, K(2.0 / 3), -cubic) +
                             NAME(fma)(cube_error, K(2.0 / 3), cube * 0x1.5555555555555p-55);
    REAL series = K(2.0 / 25);
    GP_UNROLL
    for (int power = 23; power >= 5; power -= 2) {
        series = NAME(fma)(series, square, K(2.0 / power));
    }
    const REAL sum = 2.0 * s + cubic;
    const REAL lost = (2.0 * s - sum) + cubic + cubic_error + s_error / (1.0 + s);
    *rest = NAME(fma)(cube * square, series, lost);
    return sum;
}

/* The same for ln x, with x positive and finite. */
GP_INLINE REAL NAME(extended_log)(REAL x, REAL *rest)
{
    const MASK tiny = x < 0x1p-1000;
    const REAL normal = NAME(select)(tiny, x * 0x1p100, x);
    const BITS exponent = (NAME(to_bits)(normal) + 0x00095f619980c433) >> 52; /* from sqrt(1/2) */
    const REAL mantissa = NAME(from_bits)(NAME(to_bits)(normal) - ((exponent - 1023) << 52));
    const REAL binary_exponent =
        NAME(from_unsigned)(exponent) - NAME(select)(tiny, K(1123), K(1023));
    REAL lost;
    const REAL fraction = NAME(extended_log1p)(mantissa - 1.0, &lost);
    const REAL whole = binary_exponent * GP_LN2;
    const REAL sum = whole + fraction;
    lost += ((whole - sum) + fraction) + NAME(fma)(binary_exponent, K(GP_LN2_REST),
                                                   NAME(fma)(binary_exponent, K(GP_LN2), -whole));
    const REAL total = sum + lost;
    *rest = (sum - total) + lost;
    return total;
}

/* x^y for x of 0 or more. */
GP_INLINE REAL NAME(real_power)(REAL x, REAL y)
{
    REAL rest;
    const REAL finite = NAME(extended_log)(x, &rest);
    const REAL logarithm =
        NAME(select)(x == 0.0, K(-INFINITY), NAME(select)(x < INFINITY, finite, x));
    const REAL product = NAME(select)(x == 1.0, K(0), y * logarithm);
    const MASK in_range = (NAME(abs)(product) < 746.0) & (x != 1.0);
    const REAL lost = NAME(fma)(y, rest, NAME(fma)(y, logarithm, -product));
    REAL rounded;
    const REAL reduced = NAME(exp_reduced)(product, &rounded);
    const REAL corrected = NAME(fma)(NAME(select)(in_range, lost, K(0)), 1.0 + reduced, reduced);
    return NAME(scale_by_power)(1.0 + corrected, rounded);
}

/* Multiplies in the order that gp_graph_reduce_strength uses for a constant y. */
GP_INLINE REAL NAME(integer_power)(REAL x, REAL y)
{
    const BITS count = NAME(to_bits)(NAME(abs)(y) + GP_ROUNDER);
    REAL product = K(1);
    GP_UNROLL
    for (uint64_t bit = 1; bit <= GP_MAX_INTEGER_POWER; bit *= 2) {
        product = NAME(select)((count & bit) != 0, product * x, product);
        x *= x;
    }
    return NAME(select)(y < 0.0, 1.0 / product, product);
}

GP_INLINE REAL NAME(pow)(REAL x, REAL y)
{
    const MASK whole = NAME(floor)(y) == y;
    const MASK odd = NAME(floor)(0.5 * y) != 0.5 * y;
    const REAL size = NAME(real_power)(NAME(abs)(x), y);
    const REAL large = NAME(select)(odd, NAME(flip_sign)(size, NAME(to_bits)(x)), size);
    const MASK small = NAME(abs)(y) <= (double)GP_MAX_INTEGER_POWER;
    const REAL fractional =
        NAME(select)(y == 0.5, NAME(sqrt)(x), NAME(select)(x < 0.0, K(NAN), size));
    return NAME(select)(whole, NAME(select)(small, NAME(integer_power)(x, y), large), fractional);
}

/* sqrt(1 - x^2), which keeps its digits near 1. */
GP_INLINE REAL NAME(other_leg)(REAL x)
{
    return NAME(sqrt)(NAME(fma)(-x, x, K(1)));
}

/* Past 700 these two square e^(|x|/2), since e^|x| overflows before they do. */
GP_INLINE REAL NAME(sinh)(REAL x)
{
    const REAL size = NAME(abs)(x);
    const REAL growth = NAME(expm1)(NAME(select)(size > 700.0, 0.5 * size, size));
    const REAL usual = 0.5 * (growth + growth / (growth + 1.0));
    return NAME(flip_sign)(NAME(select)(size > 700.0, 0.5 * growth * growth, usual),
                           NAME(to_bits)(x));
}

GP_INLINE REAL NAME(cosh)(REAL x)
{
    const REAL size = NAME(abs)(x);
    const REAL power = NAME(exp)(NAME(select)(size > 700.0, 0.5 * size, size));
    return NAME(select)(size > 700.0, 0.5 * power * power, 0.5 * power + 0.5 / power);
}

/* For |x| up to 1. */
GP_INLINE REAL NAME(erf_near_zero)(REAL x)
{
    const REAL square = x * x;
    REAL series = K(0x1.05ffd737fb32ep-34);
    series = NAME(fma)(series, square, K(-0x1.389d4f2641625p-30));
    series = NAME(fma)(series, square, K(0x1.f7b4bf3b13964p-27));
    series = NAME(fma)(series, square, K(-0x1.5f1ecb6f0764cp-23));
    series = NAME(fma)(series, square, K(0x1.b9df224ca4b97p-20));
    series = NAME(fma)(series, square, K(-0x1.f4d1e3183f7aep-17));
    series = NAME(fma)(series, square, K(0x1.f9a321d5b8e1ep-14));
    series = NAME(fma)(series, square, K(-0x1.c02db3dac435fp-11));
    series = NAME(fma)(series, square, K(0x1.565bcd0dbaa38p-8));
    series = NAME(fma)(series, square, K(-0x1.b82ce31284e00p-6));
    series = NAME(fma)(series, square, K(0x1.ce2f21a042b30p-4));
    series = NAME(fma)(series, square, K(-0x1.812746b0379e6p-2));
    series = NAME(fma)(series, square, K(0x1.06eba8214db69p-3));
    return NAME(fma)(series, x, x);
}

/* e^(x^2) erfc(x), for x from 1 to 6. */
GP_INLINE REAL NAME(scaled_erfc)(REAL x)
{
    const REAL ratio = (x - 2.5) / (x + 2.5);
    REAL series = K(0x1.5d5e7634f4ca6p-24);
    series = NAME(fma)(series, ratio, K(-0x1.a36ff5774dd17p-20));
    series = NAME(fma)(series, ratio, K(-0x1.32951befcce73p-19));
    series = NAME(fma)(series, ratio, K(0x1.f64be7b5a367cp-18));
    series = NAME(fma)(series, ratio, K(0x1.38381b1459556p-16));
    series = NAME(fma)(series, ratio, K(-0x1.1ea84db776574p-15));
    series = NAME(fma)(series, ratio, K(-0x1.0e460ac2287b2p-13));
    series = NAME(fma)(series, ratio, K(0x1.def25794251e9p-13));
    series = NAME(fma)(series, ratio, K(0x1.cb3b600ad87b6p-11));
    series = NAME(fma)(series, ratio, K(-0x1.5a57167cd25c8p-9));
    series = NAME(fma)(series, ratio, K(-0x1.05bb2fe3d797cp-8));
    series = NAME(fma)(series, ratio, K(0x1.470ba1f66220cp-5));
    series = NAME(fma)(series, ratio, K(-0x1.001154371704cp-3));
    series = NAME(fma)(series, ratio, K(0x1.01c11a735ce12p-2));
    series = NAME(fma)(series, ratio, K(-0x1.7ca88dec217a4p-2));
    series = NAME(fma)(series, ratio, K(0x1.afbb3f3b7343ap-3));
    return series;
}

GP_INLINE REAL NAME(erf)(REAL x)
{
    const REAL size = NAME(select)(NAME(abs)(x) > 6.0, K(6), NAME(abs)(x));
    const REAL far = NAME(fma)(-NAME(exp)(-size * size), NAME(scaled_erfc)(size), K(1));
    return NAME(select)(size < 1.0, NAME(erf_near_zero)(x), NAME(flip_sign)(far, NAME(to_bits)(x)));
}

GP_INLINE REAL NAME(hypot)(REAL a, REAL b)
{
    const REAL size = NAME(abs)(a) + NAME(abs)(b);
    const REAL scale =
        NAME(select)(size > 0x1p500, K(0x1p-600), NAME(select)(size < 0x1p-450, K(0x1p600), K(1)));
    const REAL inverse =
        NAME(select)(size > 0x1p500, K(0x1p600), NAME(select)(size < 0x1p-450, K(0x1p-600), K(1)));
    a *= scale;
    b *= scale;
    return NAME(sqrt)(NAME(fma)(a, a, b * b)) * inverse;
}

/* ln(1 + e^x) */
GP_INLINE REAL NAME(softplus)(REAL x)
{
    return NAME(max)(x, K(0)) + NAME(log1p)(NAME(exp)(-NAME(abs)(x)));
}

/* Moves x by whole periods into [low, high). A value that is already there keeps its bits. */
GP_INLINE REAL NAME(wrap)(REAL x, REAL low, REAL high)
{
    const MASK outside = (x < low) | (x >= high);
    if (!NAME(which)(outside)) {
        return x;
    }
    const REAL period = high - low;
    const REAL moved = NAME(fma)(-NAME(floor)((x - low) / period), period, x);
    const MASK rounded_out = (moved < low) | (moved >= high);
    return NAME(select)(outside, NAME(select)(rounded_out, low, moved), x);
}

/* Mirrors x in the walls, of which one may be infinite, until it lies between them. `sign` becomes
 * -1 if that takes an odd number of reflections, and else 1. */
GP_INLINE REAL NAME(reflect)(REAL x, REAL low, REAL high, REAL *sign)
{
    const MASK outside = (x < low) | (x > high);
    *sign = NAME(select)(outside, K(-1), K(1));
    const REAL once =
        NAME(select)(x < low, low + (low - x), NAME(select)(x > high, high - (x - high), x));
    const MASK beyond = (once < low) | (once > high);
    if (!NAME(which)(beyond)) {
        return once;
    }
    const REAL unfolded = NAME(wrap)(x, low, high + (high - low));
    const REAL folded =
        NAME(select)(unfolded > high, NAME(max)(high - (unfolded - high), low), unfolded);
    *sign = NAME(select)(beyond & (unfolded <= high), K(1), *sign);
    return NAME(select)(beyond, folded, once);
}

GP_INLINE REAL NAME(mirror)(REAL x, REAL low, REAL high)
{
    REAL sign;
    return NAME(reflect)(x, low, high, &sign);
}

GP_INLINE REAL NAME(mirror_sign)(REAL x, REAL low, REAL high)
{
    REAL sign;
    NAME(reflect)(x, low, high, &sign);
    return sign;
}
