/* The body of elementary.h. The polynomials are Chebyshev fits on the reduced ranges. */

/* ln(2^exponent (1 + f)), for 1 + f from sqrt(1/2) to sqrt(2). With s = f / (2 + f),
 * ln(1 + f) = 2 atanh(s) = f - s (f - s^2 P(s^2)). */
GP_INLINE REAL NAME(log_reduced)(REAL exponent, REAL f)
{
    const REAL s = f / (2.0 + f);
    const REAL square = s * s;
    REAL series = K(0x1.2b5f68a50d903p-3);
    series = NAME(fma)(series, square, K(0x1.39fdcceb4bb45p-3));
    series = NAME(fma)(series, square, K(0x1.7462b91b8df65p-3));
    series = NAME(fma)(series, square, K(0x1.c71c62d5e53e0p-3));
    series = NAME(fma)(series, square, K(0x1.2492492dfd86cp-2));
    series = NAME(fma)(series, square, K(0x1.9999999995273p-2));
    series = NAME(fma)(series, square, K(0x1.5555555555558p-1));
    const REAL rest = NAME(fma)(s, NAME(fma)(square, series, -f), exponent * GP_LN2_REST);
    return NAME(fma)(exponent, K(GP_LN2), f + rest);
}

/* ln(x / 2^shift) for a positive, finite x that is not subnormal. */
GP_INLINE REAL NAME(log_scaled)(REAL x, REAL shift)
{
    const uint64_t root_half = 0x3fe6a09e667f3bcd;
    const BITS moved = NAME(to_bits)(x) + (0x3ff0000000000000 - root_half);
    const REAL exponent =
        NAME(from_bits)(moved >> 52 | 0x4330000000000000) - (0x1p52 + 1023 + shift);
    const REAL f = NAME(from_bits)((moved & 0x000fffffffffffff) + root_half) - 1.0;
    return NAME(log_reduced)(exponent, f);
}

GP_INLINE REAL NAME(log)(REAL x)
{
    const MASK tiny = x < 0x1p-1000;
    const REAL finite =
        NAME(log_scaled)(NAME(select)(tiny, x * 0x1p100, x), NAME(select)(tiny, K(100), K(0)));
    const REAL outside = NAME(select)(x == 0.0, K(-INFINITY), K(NAN));
    return NAME(select)(x > 0.0, NAME(select)(x < K(INFINITY), finite, x), outside);
}

/* ln(1 + x): the logarithm of the rounded sum, corrected by what the rounding lost. */
GP_INLINE REAL NAME(log1p)(REAL x)
{
    const REAL sum = 1.0 + x;
    const REAL lost = (x - (sum - 1.0)) / sum;
    return NAME(log)(sum) + NAME(select)(NAME(abs)(lost) < 1.0, lost, K(0));
}

/* e^r - 1, where x = k ln 2 + r. `rounded` becomes k + GP_ROUNDER. */
GP_INLINE REAL NAME(exp_reduced)(REAL x, REAL *rounded)
{
    x = NAME(select)(x > 710.0, K(710), NAME(select)(x < -746.0, K(-746), x));
    *rounded = NAME(fma)(x, K(0x1.71547652b82fep+0), K(GP_ROUNDER));
    const REAL k = *rounded - GP_ROUNDER;
    const REAL r = NAME(fma)(k, K(-GP_LN2_REST), NAME(fma)(k, K(-GP_LN2), x));
    REAL series = K(0x1.1f7340dbc337ep-29);
    series = NAME(fma)(series, r, K(0x1.af4e554377204p-26));
    series = NAME(fma)(series, r, K(0x1.27e4db46cddd1p-22));
    series = NAME(fma)(series, r, K(0x1.71de01fdbf9cap-19));
    series = NAME(fma)(series, r, K(0x1.a01a01a6e1e2ap-16));
    series = NAME(fma)(series, r, K(0x1.a01a01abf85abp-13));
    series = NAME(fma)(series, r, K(0x1.6c16c16c162c3p-10));
    series = NAME(fma)(series, r, K(0x1.11111111100bep-7));
    series = NAME(fma)(series, r, K(0x1.5555555555556p-5));
    series = NAME(fma)(series, r, K(0x1.5555555555557p-3));
    series = NAME(fma)(series, r, K(0x1.0000000000000p-1));
    return NAME(fma)(r * r, series, r);
}

/* x 2^k for k within 2000 of 0, given as k + GP_ROUNDER. The power is applied as two factors, so
 * that overflow and underflow come out right. */
GP_INLINE REAL NAME(scale_by_power)(REAL x, REAL rounded)
{
    const BITS twice_biased = (NAME(to_bits)(rounded) + 2046) & 0xfff;
    const BITS half = twice_biased >> 1;
    return x * NAME(from_bits)(half << 52) * NAME(from_bits)((twice_biased - half) << 52);
}

GP_INLINE REAL NAME(exp)(REAL x)
{
    REAL rounded;
    const REAL reduced = NAME(exp_reduced)(x, &rounded);
    return NAME(scale_by_power)(1.0 + reduced, rounded);
}

/* e^x - 1 */
GP_INLINE REAL NAME(expm1)(REAL x)
{
    REAL rounded;
    const REAL reduced = NAME(exp_reduced)(x, &rounded);
    const REAL power = NAME(scale_by_power)(K(1), rounded);
    return NAME(select)(x > 40.0, NAME(scale_by_power)(1.0 + reduced, rounded),
                        NAME(fma)(reduced, power, power - 1.0));
}

/* sin(2 pi turns), for at most an eighth of a turn either way. */
GP_INLINE REAL NAME(sin_eighth)(REAL turns)
{
    const REAL square = turns * turns;
    REAL series = K(0x1.e3f38399551bfp+1);
    series = NAME(fma)(series, square, K(-0x1.e30071afc3e59p+3));
    series = NAME(fma)(series, square, K(0x1.50782fda12d96p+5));
    series = NAME(fma)(series, square, K(-0x1.32d2cce2e5b19p+6));
    series = NAME(fma)(series, square, K(0x1.466bc677587f8p+6));
    series = NAME(fma)(series, square, K(-0x1.4abbce625be41p+5));
    series = NAME(fma)(series, square, K(0x1.921fb54442d18p+2));
    return series * turns;
}

/* cos(2 pi turns), likewise. */
GP_INLINE REAL NAME(cos_eighth)(REAL turns)
{
    const REAL square = turns * turns;
    REAL series = K(-0x1.b2f3eb054afcdp+0);
    series = NAME(fma)(series, square, K(0x1.f9ce245cada0bp+2));
    series = NAME(fma)(series, square, K(-0x1.a6d1eef479be1p+4));
    series = NAME(fma)(series, square, K(0x1.e1f5068688d5bp+5));
    series = NAME(fma)(series, square, K(-0x1.55d3c7e3cb241p+6));
    series = NAME(fma)(series, square, K(0x1.03c1f081b5ac0p+6));
    series = NAME(fma)(series, square, K(-0x1.3bd3cc9be45dep+4));
    return NAME(fma)(series, square, K(1));
}

/* The sine and cosine of `quarters` quarter turns (its low two bits count) plus `turns`, which is
 * within an eighth. */
GP_INLINE void NAME(sincos_quarters)(BITS quarters, REAL turns, REAL *sine, REAL *cosine)
{
    const MASK odd = (quarters & 1) != 0;
    const REAL near_sine = NAME(sin_eighth)(turns);
    const REAL near_cosine = NAME(cos_eighth)(turns);
    *sine = NAME(from_bits)(NAME(to_bits)(NAME(select)(odd, near_cosine, near_sine)) ^
                            (quarters >> 1) << 63);
    *cosine = NAME(from_bits)(NAME(to_bits)(NAME(select)(odd, near_sine, near_cosine)) ^
                              ((quarters + 1) >> 1) << 63);
}

/* The sine and cosine of 2 pi turns, for fewer than 2^49 turns. */
GP_INLINE void NAME(sincos_turns)(REAL turns, REAL *sine, REAL *cosine)
{
    const REAL rounded = NAME(fma)(turns, K(4), K(GP_ROUNDER));
    const REAL rest = NAME(fma)(rounded - GP_ROUNDER, K(-0.25), turns);
    NAME(sincos_quarters)(NAME(to_bits)(rounded), rest, sine, cosine);
}
