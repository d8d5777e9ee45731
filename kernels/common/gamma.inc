/* The body of gamma.h, for scalars and vectors. Seeded output depends on every operation. */

/* scale e^x, also where e^x alone would overflow or vanish. */
GP_INLINE REAL NAME(scaled_exp)(REAL scale, REAL x)
{
    const REAL root = NAME(exp)(0.5 * x);
    return scale * root * root;
}

/* Marsaglia and Tsang (2000) propose d (1 + w)^3, for w = c z. */
GP_INLINE REAL NAME(gamma_proposal)(const struct gp_gamma_params *params, REAL normal)
{
    const REAL w = params->c * normal;
    const REAL root = 1.0 + w;
    return NAME(select)(NAME(abs)(w) < 0x1p-10, params->d + params->d * (w * (3.0 + w * (3.0 + w))),
                        params->d * (root * root * root));
}

/* Minus the log of the probability that it is accepted: 3 d (w - w^2/2 + w^3/3 - ln(1 + w)). The
 * terms cancel for small w, which is every w at a large shape, so a series is used there. */
GP_INLINE REAL NAME(gamma_penalty)(const struct gp_gamma_params *params, REAL normal)
{
    const REAL w = params->c * normal;
    const REAL square = w * w;
    const REAL series = 0.25 - w * (0.2 - w * (1.0 / 6 - w * (1.0 / 7 - w * 0.125)));
    const REAL direct = w - square * (0.5 - w * (1.0 / 3)) - NAME(log)(1.0 + w);
    return 3 * params->d * NAME(select)(NAME(abs)(w) < 0x1p-10, square * square * series, direct);
}

/* The proposal, or 0 if it is rejected. */
GP_INLINE REAL NAME(gamma_trial)(const struct gp_gamma_params *params, REAL normal, BITS random)
{
    return NAME(select)(NAME(exponential)(random) >= NAME(gamma_penalty)(params, normal),
                        NAME(gamma_proposal)(params, normal), K(0));
}

/* A gamma variate as body * e^exponent, so that at a tiny shape it does not underflow too early. */
struct NAME(gamma_variate) {
    REAL body;
    REAL exponent;
};

/* Draws one or two gamma variates from the Philox counter (item, place). `place` is for the
 * normals, place + 1 for the uniforms that accept them, and place + 2 for a shape below 1. */
GP_INLINE void NAME(gamma_draw)(const struct gp_gamma_params *params, uint64_t key, BITS item,
                                uint64_t place, int count, struct NAME(gamma_variate) * variates)
{
    REAL first = K(0);
    REAL second = K(count > 1 ? 0 : 1);
    for (uint64_t attempt = 0; NAME(which)((first == 0.0) | (second == 0.0)); attempt++) {
        const BITS at = NAME(splat_bits)(GP_PLACE(place, attempt));
        const struct NAME(block) uniforms = NAME(philox)(key, item, at + 1);
        REAL normals[2];
        NAME(normal_pair)(NAME(philox)(key, item, at), &normals[0], &normals[1]);
        first =
            NAME(select)(first == 0.0, NAME(gamma_trial)(params, normals[0], uniforms.low), first);
        if (count > 1) {
            second = NAME(select)(second == 0.0,
                                  NAME(gamma_trial)(params, normals[1], uniforms.high), second);
        }
    }
    variates[0].body = first;
    variates[1].body = second;
    variates[0].exponent = K(0);
    variates[1].exponent = K(0);
    if (params->shape < 1) {
        const struct NAME(block) block = NAME(philox)(key, item, NAME(splat_bits)(place + 2));
        variates[0].exponent = NAME(exponential)(block.low) / -params->shape;
        variates[1].exponent = NAME(exponential)(block.high) / -params->shape;
    }
}

GP_INLINE REAL NAME(gamma_scaled)(const struct gp_gamma_params *params,
                                  struct NAME(gamma_variate) variate, double scale)
{
    return params->shape < 1 ? variate.body * NAME(scaled_exp)(K(scale), variate.exponent)
                             : variate.body * scale;
}
