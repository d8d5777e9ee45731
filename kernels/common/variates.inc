/* The body of variates.h. */

/* In [0, 1), a multiple of 2^-53. */
GP_INLINE REAL NAME(uniform)(BITS bits)
{
    return NAME(from_unsigned)(bits >> 11) * 0x1p-53;
}

/* In (0, 1], with all 64 bits in use near 0, where a tail needs them. The least is 2^-64. */
GP_INLINE REAL NAME(fine_uniform)(BITS bits)
{
    return NAME(from_unsigned)(bits | 1) * 0x1p-64;
}

/* A standard exponential value, -ln(fine_uniform): at most 44.4. */
GP_INLINE REAL NAME(exponential)(BITS bits)
{
    return 0.0 - NAME(log_scaled)(NAME(from_unsigned)(bits | 1), K(64));
}

/* The second half of normal_pair. A CPU overlaps more draws if each half has its own loop. */
GP_INLINE void NAME(turn_to_normals)(REAL exponential, BITS angle, REAL *first, REAL *second)
{
    const REAL radius = NAME(sqrt)(2.0 * exponential);
    const REAL turns = NAME(from_bits)((angle & 0x000fffffffffffff) | 0x3fd0000000000000) - 0.375;
    REAL sine;
    REAL cosine;
    NAME(sincos_quarters)(angle >> 62, turns, &sine, &cosine);
    *first = radius * cosine;
    *second = radius * sine;
}

/* Two independent standard normals by Box and Muller's method, out to 9.4. The low half of the
 * block gives the radius; of the high half, two bits give the quadrant and 52 the angle within it.
 */
GP_INLINE void NAME(normal_pair)(struct NAME(block) block, REAL *first, REAL *second)
{
    NAME(turn_to_normals)(NAME(exponential)(block.low), block.high, first, second);
}
