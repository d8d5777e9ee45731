/* Two gamma variates of any two shapes, for f and dirichlet, mostly from one Philox block. Both of
 * Marsaglia and Tsang's proposals are accepted or rejected together, by one uniform. Its first ten
 * bits are those that the normals leave unused, and they settle most trials; the rest are in the
 * block of the next place. Seeded output depends on every operation. */

GP_INLINE BITS NAME(spare_bits)(struct NAME(block) block)
{
    return block.high >> 52 << 54;
}

/* An upper bound on gamma_penalty, from its series. It is inf or NaN for an impossible proposal. */
GP_INLINE REAL NAME(gamma_penalty_bound)(const struct gp_gamma_params *params, REAL normal)
{
    const REAL w = params->c * normal;
    return 0.75 * params->d * (w * w) * (w * w) / NAME(clamp)(1.0 + w, 0, 1);
}

/* Whether the spare bits alone accept the pair, since -ln u >= 1 - u. */
GP_INLINE MASK NAME(gamma_pair_is_sure)(const struct gp_gamma_params *shapes, REAL first,
                                        REAL second, struct NAME(block) block)
{
    return NAME(uniform)(~NAME(spare_bits)(block) >> 54 << 54) >=
           NAME(gamma_penalty_bound)(&shapes[0], first) +
               NAME(gamma_penalty_bound)(&shapes[1], second);
}

GP_INLINE MASK NAME(gamma_pair_is_accepted)(const struct gp_gamma_params *shapes, REAL first,
                                            REAL second, struct NAME(block) block, BITS more)
{
    return NAME(exponential)(NAME(spare_bits)(block) | more >> 10) >=
           NAME(gamma_penalty)(&shapes[0], first) + NAME(gamma_penalty)(&shapes[1], second);
}

/* A body of 0 could lead to 0 / 0. */
GP_INLINE REAL NAME(positive_exponential)(BITS random)
{
    const REAL value = NAME(exponential)(random);
    return NAME(select)(value > 0.0, value, K(0x1p-55));
}

/* Below a shape of 1, the variate is the body times e to this. */
GP_INLINE REAL NAME(gamma_exponent)(const struct gp_gamma_params *params, BITS random)
{
    if (params->shape < 1) {
        return NAME(exponential)(random) / -params->shape;
    }
    return K(0);
}

/* (x / its shape) / (y / its shape). Each body is divided by its d, so that nothing overflows
 * early; `first` is the log of what that leaves out, and `second` its exponential. */
GP_INLINE REAL NAME(f_from)(const struct gp_sampler_params *params, struct NAME(gamma_variate) x,
                            struct NAME(gamma_variate) y)
{
    const REAL ratio = x.body * (1 / params->gammas[0].d) / (y.body * (1 / params->gammas[1].d));
    if (params->gammas[0].shape < 1 || params->gammas[1].shape < 1) {
        return NAME(scaled_exp)(ratio, (x.exponent - y.exponent) + params->first);
    }
    return ratio * params->second;
}
