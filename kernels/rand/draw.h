/* The scalar code that draws one item of a distribution. It defines the streams, which the SIMD
 * code reproduces. A value is passed as its 64 bits, which are a double's or an int64_t's. */
#pragma once

#include "kernels/rand/discrete.h"
#include "kernels/rand/vectors.h"

/* The given parameters must be in range. A distribution's table is left for the caller to set. */
GP_INLINE void gp_params_prepare(struct gp_sampler_params *params, struct gp_stream stream,
                                 struct gp_parameters given)
{
    const double first = given.items[0].real;
    const double second = given.items[1].real;
    params->stream = stream;
    params->squeeze.cells = NULL;
    params->first = first;
    params->second = second;
    switch (stream.kind) {
    case GP_DIST_UNIFORM:
        params->uniform = gp_uniform_params_for(first, second, stream.for_floats);
        break;
    case GP_DIST_GAMMA:
        params->gammas[0] = gp_gamma_params_for(first);
        break;
    case GP_DIST_CHISQ:
    case GP_DIST_T:
        params->gammas[0] = gp_gamma_params_for(first / 2);
        params->second = 2;
        break;
    case GP_DIST_BETA:
        params->gammas[0] = gp_gamma_params_for(first);
        params->gammas[1] = gp_gamma_params_for(second);
        break;
    case GP_DIST_INT:
        params->ends = given;
        break;
    case GP_DIST_BINOMIAL:
        gp_binomial_prepare(&params->binomial, given.items[0].integer, second);
        break;
    case GP_DIST_GEOMETRIC:
        params->first = -gp_log1p(-first);
        break;
    case GP_DIST_NEGBINOMIAL:
        params->gammas[0] = gp_gamma_params_for(first);
        params->second = (1 - second) / second;
        break;
    case GP_DIST_TRIANGULAR:
        params->triangular = gp_triangular_params_for(first, second, given.items[2].real);
        break;
    case GP_DIST_F:
        gp_f_prepare(params, first, second);
        break;
    case GP_DIST_HYPERGEOMETRIC:
        gp_urn_prepare(&params->urn, given.items[0].integer, given.items[1].integer,
                       given.items[2].integer);
        break;
    case GP_DIST_TRUNCNORMAL:
        params->truncnormal =
            gp_truncnormal_params_for(first, second, given.items[2].real, given.items[3].real);
        break;
    case GP_DIST_VONMISES:
        params->vonmises = gp_vonmises_params_for(second);
        break;
    case GP_DIST_MULTINOMIAL:
        params->first = (double)given.items[0].integer;
        break;
    default:
        break;
    }
}

GP_INLINE double gp_real_by_trials(const struct gp_sampler_params *params, enum gp_dist_kind kind,
                                   uint64_t item)
{
    double accepted = NAN;
    for (uint64_t attempt = 0; isnan(accepted); attempt++) {
        accepted = gp_real_trial(params, kind, gp_retry_block(params, item, attempt));
    }
    return gp_accepted_value(params, kind, accepted);
}

/* Sets gp_values_per_item values. `family` and `kind` repeat those in `params`, so that a caller
 * that passes constants is compiled with only their code. */
GP_INLINE void gp_item_draw(const struct gp_sampler_params *params, enum gp_dist_family family,
                            enum gp_dist_kind kind, uint64_t item, uint64_t *values)
{
    if (family == GP_FAMILY_GAMMA) {
        double pair[2];
        gp_gamma_family_draw(params, item, pair);
        values[0] = gp_to_bits(pair[0]);
        values[1] = gp_to_bits(pair[1]);
        return;
    }
    if (family == GP_FAMILY_TRIALS) {
        values[0] = gp_to_bits(kind == GP_DIST_F ? gp_f_draw(params, item)
                                                 : gp_real_by_trials(params, kind, item));
        return;
    }
    const struct gp_block block = gp_philox(params->stream.key, item, params->stream.place);
    if (family == GP_FAMILY_DISCRETE) {
        values[0] = gp_count_draw(params, kind, item, block);
    } else if (family == GP_FAMILY_DIRECT) {
        double first;
        double second;
        gp_pair_draw(params, kind, block, &first, &second);
        values[0] = gp_to_bits(first);
        values[1] = gp_to_bits(second);
    } else {
        GP_UNROLL
        for (int word = 0; word < 4; word++) {
            values[word] = gp_block_word(block, word);
        }
    }
}

/* The value `index` places after the first of `item`. */
GP_INLINE uint64_t gp_value_draw(const struct gp_sampler_params *params, uint64_t item,
                                 uint64_t index)
{
    const enum gp_dist_family family = GP_DIST_FAMILY(params->stream.kind);
    const unsigned per_item = gp_values_per_item(family);
    uint64_t values[4] = {0};
    gp_item_draw(params, family, params->stream.kind, item + (index >> per_item / 2), values);
    return values[index & (per_item - 1)];
}
