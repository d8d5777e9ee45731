/* The body of continuous.h, for scalars and vectors. Seeded output depends on every operation. */

GP_INLINE REAL NAME(clamp)(REAL value, double low, double high)
{
    return NAME(select)(value < low, K(low), NAME(select)(value > high, K(high), value));
}

/* Rounds down, not to the nearest, so that the doubles in a narrow range are equally likely. */
GP_INLINE REAL NAME(uniform_between)(const struct gp_uniform_params *params, BITS random)
{
    const REAL share = NAME(uniform)(random);
    const REAL nearest = NAME(fma)(share, K(params->width), K(params->low));
    const REAL lost = NAME(fma)(share, K(params->width), params->low - nearest);
    const BITS negative = NAME(to_bits)(nearest) >> 63;
    const REAL below = NAME(from_bits)(NAME(to_bits)(nearest) + 2 * negative - 1);
    const BITS bits = NAME(to_bits)(NAME(select)(lost < 0.0, below, nearest) * params->factor);
    const REAL value =
        NAME(from_bits)((bits + ((0 - negative) & params->dropped)) & ~params->dropped);
    return NAME(clamp)(value, params->least, params->greatest);
}

/* location +- scale distance. The sign is the one random bit that fine_uniform leaves unused. */
GP_INLINE REAL NAME(symmetric)(const struct gp_sampler_params *params, REAL distance, BITS random)
{
    const REAL standard = NAME(from_bits)(NAME(to_bits)(distance) ^ random << 63);
    return NAME(fma)(standard, K(params->second), K(params->first));
}

GP_INLINE REAL NAME(cotangent_turns)(REAL turns)
{
    REAL sine;
    REAL cosine;
    NAME(sincos_turns)(turns, &sine, &cosine);
    return cosine / sine;
}

/* Each side is measured from its own end, with a uniform that is finest there. */
GP_INLINE REAL NAME(triangular)(const struct gp_triangular_params *params, BITS random)
{
    const REAL below = NAME(fine_uniform)(random);
    const MASK is_left = below <= params->left;
    const REAL area =
        NAME(select)(is_left, below * params->left, NAME(fine_uniform)(~random) * params->right);
    const REAL distance = NAME(sqrt)(area) * (params->high - params->low);
    return NAME(clamp)(NAME(select)(is_left, params->low + distance, params->high - distance),
                       params->low, params->high);
}

/* Sampling by inversion. The far tail is mapped to uniforms near 0, where they are finest. */
GP_INLINE REAL NAME(inverted)(const struct gp_sampler_params *params, enum gp_dist_kind kind,
                              BITS random)
{
    if (kind == GP_DIST_UNIFORM) {
        return NAME(uniform_between)(&params->uniform, random);
    }
    if (kind == GP_DIST_TRIANGULAR) {
        return NAME(triangular)(&params->triangular, random);
    }
    const REAL tail = NAME(fine_uniform)(random);
    if (kind == GP_DIST_CAUCHY) {
        return NAME(symmetric)(params, NAME(cotangent_turns)(0.25 * tail), random);
    }
    if (kind == GP_DIST_LOGISTIC) {
        return NAME(symmetric)(params, NAME(log_scaled)((2.0 - tail) / tail, K(0)), random);
    }
    const REAL exponential = NAME(exponential)(random);
    if (kind == GP_DIST_EXPONENTIAL) {
        return exponential * params->first;
    }
    if (kind == GP_DIST_LAPLACE) {
        return NAME(symmetric)(params, exponential, random);
    }
    const REAL power = kind == GP_DIST_WEIBULL ? NAME(log)(exponential) : exponential;
    return NAME(scaled_exp)(K(params->second), power / params->first);
}

/* Two values from one Philox block. A constant `kind` selects its code at compile time. */
GP_INLINE void NAME(pair_draw)(const struct gp_sampler_params *params, enum gp_dist_kind kind,
                               struct NAME(block) block, REAL *first, REAL *second)
{
    if (kind != GP_DIST_NORMAL && kind != GP_DIST_LOGNORMAL && kind != GP_DIST_MVNORMAL) {
        *first = NAME(inverted)(params, kind, block.low);
        *second = NAME(inverted)(params, kind, block.high);
        return;
    }
    NAME(normal_pair)(block, first, second);
    *first = NAME(fma)(*first, K(params->second), K(params->first));
    *second = NAME(fma)(*second, K(params->second), K(params->first));
    if (kind == GP_DIST_LOGNORMAL) {
        *first = NAME(exp)(*first);
        *second = NAME(exp)(*second);
    }
}

/* A negative binomial count is a Poisson count of this mean. */
GP_INLINE REAL NAME(negbinomial_mean)(const struct gp_sampler_params *params, BITS item)
{
    struct NAME(gamma_variate) variates[2];
    NAME(gamma_draw)
    (&params->gammas[0], params->stream.key, item, params->stream.place + 1, 1, variates);
    return NAME(gamma_scaled)(&params->gammas[0], variates[0], params->second);
}

/* x / (x + y), with both divided by the larger of their powers of e. */
GP_INLINE REAL NAME(beta_from)(const struct gp_sampler_params *params, struct NAME(gamma_variate) x,
                               struct NAME(gamma_variate) y)
{
    if (params->gammas[0].shape < 1 || params->gammas[1].shape < 1) {
        const MASK x_leads = x.exponent > y.exponent;
        const REAL ratio = NAME(exp)(-NAME(abs)(x.exponent - y.exponent));
        x.body = NAME(select)(x_leads, x.body, x.body * ratio);
        y.body = NAME(select)(x_leads, y.body * ratio, y.body);
    }
    return x.body / (x.body + y.body);
}

/* z / sqrt(g / shape) */
GP_INLINE REAL NAME(t_from)(const struct gp_gamma_params *params, REAL normal,
                            struct NAME(gamma_variate) variate)
{
    const REAL value = normal * NAME(sqrt)(params->shape / variate.body);
    if (params->shape >= 1) {
        return value;
    }
    return NAME(select)(value == 0.0, value, NAME(scaled_exp)(value, -0.5 * variate.exponent));
}

/* Draws the two values of an item of gamma, chisq, beta or t. */
GP_INLINE void NAME(gamma_family_draw)(const struct gp_sampler_params *params, BITS item,
                                       REAL *values)
{
    const struct gp_stream *stream = &params->stream;
    const uint64_t further = stream->place + 3;
    struct NAME(gamma_variate) variates[2];
    NAME(gamma_draw)(&params->gammas[0], stream->key, item, stream->place, 2, variates);
    if (stream->kind == GP_DIST_BETA) {
        struct NAME(gamma_variate) others[2];
        NAME(gamma_draw)(&params->gammas[1], stream->key, item, further, 2, others);
        values[0] = NAME(beta_from)(params, variates[0], others[0]);
        values[1] = NAME(beta_from)(params, variates[1], others[1]);
    } else if (stream->kind == GP_DIST_T) {
        const struct NAME(block) block = NAME(philox)(stream->key, item, NAME(splat_bits)(further));
        NAME(normal_pair)(block, &values[0], &values[1]);
        values[0] = NAME(t_from)(&params->gammas[0], values[0], variates[0]);
        values[1] = NAME(t_from)(&params->gammas[0], values[1], variates[1]);
    } else {
        values[0] = NAME(gamma_scaled)(&params->gammas[0], variates[0], params->second);
        values[1] = NAME(gamma_scaled)(&params->gammas[0], variates[1], params->second);
    }
}
