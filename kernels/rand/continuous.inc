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

/* scale e^x, also where e^x alone would overflow or vanish. */
GP_INLINE REAL NAME(scaled_exp)(REAL scale, REAL x)
{
    const REAL root = NAME(exp)(0.5 * x);
    return scale * root * root;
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

/* Draws the first `count` of an item's two gamma variates. It uses three places from `place`: each
 * attempt's normals, each attempt's uniforms, and the uniforms for a shape below 1. */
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
