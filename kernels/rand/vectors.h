/* The scalar code that draws one vector of sphere, dirichlet or multinomial. It defines their
 * streams, which vectors_simd.c reproduces. An item is a vector, and each component, or pair of
 * components, has places of its own. */
#pragma once

#include "kernels/rand/gamma_pair.h"
#include "kernels/rand/trials.h"

/* A value of a vector, in an array that is also read as 64-bit words. */
typedef double __attribute__((may_alias)) gp_component;

GP_INLINE uint64_t gp_component_place(const struct gp_sampler_params *params, uint32_t component)
{
    return params->stream.place + ((uint64_t)component << 16);
}

/* The shapes of the pair that starts at `component`. An odd last one gets a partner that
 * is never rejected. */
GP_INLINE void gp_dirichlet_shapes(const struct gp_vector_params *vector, uint32_t component,
                                   struct gp_gamma_params *shapes)
{
    shapes[0] = vector->components[component].gamma;
    if (component + 1 < vector->size) {
        shapes[1] = vector->components[component + 1].gamma;
    } else {
        shapes[1].shape = 1;
        shapes[1].d = 1;
        shapes[1].c = 0;
    }
}

/* A sum of 0, which normals give less than once in 2^52, leaves the first axis. */
GP_INLINE void gp_divide_vector(gp_component *values, uint32_t size, double sum)
{
    if (sum == 0) {
        values[0] = 1;
        return;
    }
    for (uint32_t component = 0; component < size; component++) {
        values[component] /= sum;
    }
}

GP_INLINE void gp_sphere_draw(const struct gp_sampler_params *params, uint64_t item,
                              gp_component *values)
{
    const uint32_t size = params->vector.size;
    double pair[2] = {0, 0};
    double sum = 0;
    for (uint32_t component = 0; component < size; component++) {
        if (component % 2 == 0) {
            gp_normal_pair(
                gp_philox(params->stream.key, item, gp_component_place(params, component)),
                &pair[0], &pair[1]);
        }
        const double value = component % 2 ? pair[1] : pair[0];
        values[component] = value;
        sum += value * value;
    }
    gp_divide_vector(values, size, sqrt(sum));
}

/* Stores the exponent of each component's gamma variate, and returns the largest. */
GP_INLINE double gp_dirichlet_exponents(const struct gp_sampler_params *params, uint64_t item,
                                        gp_component *values)
{
    double pair[2] = {0, 0};
    double largest = -INFINITY;
    for (uint32_t component = 0; component < params->vector.size; component++) {
        if (component % 2 == 0) {
            struct gp_gamma_params shapes[2];
            gp_dirichlet_shapes(&params->vector, component, shapes);
            gp_gamma_pair_exponents(shapes, params->stream.key, item,
                                    gp_component_place(params, component), pair);
        }
        values[component] = component % 2 ? pair[1] : pair[0];
        largest = values[component] > largest ? values[component] : largest;
    }
    return largest;
}

/* Gamma variates over their sum. At small shapes all are first divided by the largest of their
 * powers of e, so that they cannot all underflow. */
GP_INLINE void gp_dirichlet_draw(const struct gp_sampler_params *params, uint64_t item,
                                 gp_component *values)
{
    const struct gp_vector_params *vector = &params->vector;
    const double largest =
        vector->has_small_shape ? gp_dirichlet_exponents(params, item, values) : 0;
    double pair[2] = {0, 0};
    double sum = 0;
    for (uint32_t component = 0; component < vector->size; component++) {
        if (component % 2 == 0) {
            struct gp_gamma_params shapes[2];
            gp_dirichlet_shapes(vector, component, shapes);
            gp_gamma_pair_bodies(shapes, params->stream.key, item,
                                 gp_component_place(params, component), pair);
        }
        const double body = component % 2 ? pair[1] : pair[0];
        values[component] =
            vector->has_small_shape ? body * gp_exp(values[component] - largest) : body;
        sum += values[component];
    }
    gp_divide_vector(values, vector->size, sum);
}

/* Each class takes a binomial share of the trials that the classes before it have left. */
GP_INLINE void gp_multinomial_draw(const struct gp_sampler_params *params, uint64_t item,
                                   uint64_t *values)
{
    double left = params->first;
    for (uint32_t component = 0; component < params->vector.size; component++) {
        const struct gp_class_params *share = &params->vector.components[component].share;
        const uint64_t place = gp_component_place(params, component);
        double count = share->probability > 0 ? (double)NAN : 0;
        for (uint64_t attempt = 0; isnan(count); attempt++) {
            count = gp_class_trial(share, left,
                                   gp_philox(params->stream.key, item, GP_PLACE(place, attempt)));
        }
        count = share->counts_others ? left - count : count;
        values[component] = params->vector.counts_as_reals ? gp_to_bits(count) : (uint64_t)count;
        left -= count;
    }
}

GP_INLINE void gp_whole_vector_draw(const struct gp_sampler_params *params, uint64_t item,
                                    uint64_t *values)
{
    if (params->stream.kind == GP_DIST_SPHERE) {
        gp_sphere_draw(params, item, (gp_component *)values);
    } else if (params->stream.kind == GP_DIST_DIRICHLET) {
        gp_dirichlet_draw(params, item, (gp_component *)values);
    } else {
        gp_multinomial_draw(params, item, values);
    }
}
