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
