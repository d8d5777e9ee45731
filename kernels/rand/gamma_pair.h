/* The scalar code for the pairs of gamma_pair.inc. It defines their stream, which batch.h
 * reproduces. A pair takes three places: two for its bodies, and one for its exponents. */
#pragma once

#include "kernels/rand/continuous.h"

#define GP_GENERIC_BODY "kernels/rand/gamma_pair.inc"
#include "kernels/common/generic.h"

/* Such a pair needs no trial. */
GP_INLINE bool gp_are_exponential(const struct gp_gamma_params *shapes)
{
    return shapes[0].shape == 1 && shapes[1].shape == 1;
}

GP_INLINE void gp_gamma_pair_bodies(const struct gp_gamma_params *shapes, uint64_t key,
                                    uint64_t item, uint64_t place, double *bodies)
{
    if (gp_are_exponential(shapes)) {
        const struct gp_block block = gp_philox(key, item, place);
        bodies[0] = gp_positive_exponential(block.low);
        bodies[1] = gp_positive_exponential(block.high);
        return;
    }
    double first = 0;
    double second = 0;
    bool is_accepted = false;
    for (uint64_t attempt = 0; !is_accepted; attempt++) {
        const uint64_t at = GP_PLACE(place, attempt);
        const struct gp_block block = gp_philox(key, item, at);
        gp_normal_pair(block, &first, &second);
        is_accepted = gp_gamma_pair_is_sure(shapes, first, second, block) ||
                      gp_gamma_pair_is_accepted(shapes, first, second, block,
                                                gp_philox(key, item, at + 1).low);
    }
    bodies[0] = gp_gamma_proposal(&shapes[0], first);
    bodies[1] = gp_gamma_proposal(&shapes[1], second);
}

GP_INLINE void gp_gamma_pair_exponents(const struct gp_gamma_params *shapes, uint64_t key,
                                       uint64_t item, uint64_t place, double *exponents)
{
    struct gp_block block = {0, 0};
    if (shapes[0].shape < 1 || shapes[1].shape < 1) {
        block = gp_philox(key, item, place + 2);
    }
    exponents[0] = gp_gamma_exponent(&shapes[0], block.low);
    exponents[1] = gp_gamma_exponent(&shapes[1], block.high);
}

GP_INLINE void gp_f_prepare(struct gp_sampler_params *params, double first, double second)
{
    params->gammas[0] = gp_gamma_params_for(first / 2);
    params->gammas[1] = gp_gamma_params_for(second / 2);
    params->first = gp_log(params->gammas[0].d / params->gammas[0].shape) -
                    gp_log(params->gammas[1].d / params->gammas[1].shape);
    params->second = gp_exp(params->first);
}

GP_INLINE double gp_f_draw(const struct gp_sampler_params *params, uint64_t item)
{
    const struct gp_stream *stream = &params->stream;
    double bodies[2];
    double exponents[2];
    gp_gamma_pair_bodies(params->gammas, stream->key, item, stream->place, bodies);
    gp_gamma_pair_exponents(params->gammas, stream->key, item, stream->place, exponents);
    const struct gp_gamma_variate x = {bodies[0], exponents[0]};
    const struct gp_gamma_variate y = {bodies[1], exponents[1]};
    return gp_f_from(params, x, y);
}
