/* The melt's arithmetic at one point of the mesh, or on one mode of a transform. */
#pragma once

#include "kernels/common/variates.h"
#include "kernels/langevin/step.h"
#include "kernels/melt/fields.h"

/* The normals R(step - 1) and R(step) of a point. Philox block i gives R(2 i), then R(2 i + 1).
 * This is fixed for all releases. */
GP_INLINE void gp_melt_noise(uint64_t key, int point, uint64_t step, double *earlier, double *later)
{
    gp_normal_pair(gp_philox(key, (uint64_t)point, GP_PLACE((step - 1) / 2, 0)), earlier, later);
    if (step % 2 == 0) {
        double unused;
        *earlier = *later;
        gp_normal_pair(gp_philox(key, (uint64_t)point, GP_PLACE(step / 2, 0)), later, &unused);
    }
}

/* The amplitude sqrt(phi / <phi>) of the density of A (sign 1) or B (sign -1). */
GP_INLINE double gp_melt_amplitude(const struct gp_melt_map *map, int point, double sign)
{
    const double ratio = (1 + sign * map->phi_minus[point]) / (1 + sign * (2 * map->fraction - 1));
    return ratio > 0 ? sqrt(ratio) : 0;
}

/* The Langevin step of w-; `in` is the bias force over bias_scale, or null. `out` gets the change
 * times each amplitude, from which the linear response predicts the change of w+. */
GP_INLINE void gp_melt_step(const struct gp_melt_map *map, int point)
{
    const double before = map->w_minus[point];
    const double force = -(map->phi_minus[point] + 2 * before / map->chi);
    const double bias = map->in ? map->bias_scale * map->in[point] : 0;
    double earlier;
    double later;
    gp_melt_noise(map->key, point, map->step, &earlier, &later);
    const double after =
        gp_langevin_step(before, force, bias, map->time_step, map->sigma, earlier, later);
    map->w_minus[point] = after;
    map->out[point] = (after - before) * gp_melt_amplitude(map, point, 1);
    map->out[map->mesh.points + point] = (after - before) * gp_melt_amplitude(map, point, -1);
}

/* The uniform melt's response, mode by mode. `table` holds GAA, GAB and GBB in turn. */
GP_INLINE void gp_melt_linear_response(const struct gp_melt_map *map, int mode)
{
    const size_t points = (size_t)map->mesh.points;
    const double *table = map->table + mode;
    const double a = map->out[mode] / (double)points;
    const double b = map->out[points + mode] / (double)points;
    map->out[mode] = table[0] * a - table[points] * b;
    map->out[points + mode] = table[points] * a - table[2 * points] * b;
}

/* The domain pattern: phi- less its mean. */
GP_INLINE double gp_melt_pattern(const struct gp_melt_map *map, int point)
{
    return map->phi_minus[point] - (2 * map->fraction - 1);
}

/* Writes a value to the first field of `out`, and its product with the pattern to the second. */
GP_INLINE void gp_melt_store_with_pattern(const struct gp_melt_map *map, int point, double value)
{
    map->out[point] = value;
    map->out[map->mesh.points + point] = value * gp_melt_pattern(map, point);
}

/* The change of phi+ that the step would cause. */
GP_INLINE void gp_melt_sum_responses(const struct gp_melt_map *map, int point)
{
    const double of_a = gp_melt_amplitude(map, point, 1) * map->out[point];
    const double of_b = gp_melt_amplitude(map, point, -1) * map->out[map->mesh.points + point];
    gp_melt_store_with_pattern(map, point, -(of_a + of_b));
}

/* Densities are exponential in w+, so the residual `in` is mapped to about ln phi+. */
GP_INLINE void gp_melt_demodulate(const struct gp_melt_map *map, int point)
{
    const double residual = map->in[point];
    gp_melt_store_with_pattern(map, point, residual / (residual > -1 ? 1 + residual / 2 : 0.5));
}

/* Adds to `table` the first field of `in`, and the second times the pattern. */
GP_INLINE void gp_melt_modulate(const struct gp_melt_map *map, int point)
{
    map->out[point] = map->table[point] + map->in[point] +
                      map->in[map->mesh.points + point] * gp_melt_pattern(map, point);
}

/* The mode whose wave numbers are negated along the axes whose bits are set. */
GP_INLINE int gp_melt_mirror(const struct gp_melt_mesh *mesh, int mode, int axes)
{
    int mirror = 0;
    int stride = 1;
    GP_UNROLL
    for (int axis = 2; axis >= 0; axis--) {
        const int size = mesh->size[axis];
        const int index = mode % size;
        mirror += stride * ((axes >> axis & 1) && index > 0 ? size - index : index);
        mode /= size;
        stride *= size;
    }
    return mirror;
}

/* Converts the separable Hartley transform to the true three-dimensional one, and back. */
GP_INLINE void gp_melt_couple_axes(const struct gp_melt_map *map, int mode)
{
    const struct gp_melt_mesh *mesh = &map->mesh;
    map->out[mode] =
        (map->in[gp_melt_mirror(mesh, mode, 1)] + map->in[gp_melt_mirror(mesh, mode, 2)] +
         map->in[gp_melt_mirror(mesh, mode, 4)] - map->in[gp_melt_mirror(mesh, mode, 7)]) /
        2;
}

/* Multiplies a mode of the three-dimensional transform by table |w(k)|^(exponent - 2). */
GP_INLINE void gp_melt_weight_mode(const struct gp_melt_map *map, int mode)
{
    const double value = map->in[mode];
    const double opposite = map->in[gp_melt_mirror(&map->mesh, mode, 7)];
    const double power = (value * value + opposite * opposite) / 2;
    const double weight = map->exponent == 4 ? power : pow(power, map->exponent / 2 - 1);
    map->out[mode] = map->table[mode] * weight * value;
}

GP_INLINE void gp_melt_apply(const struct gp_melt_map *map, int point)
{
    switch (map->operation) {
    case GP_MELT_STEP:
        gp_melt_step(map, point);
        break;
    case GP_MELT_LINEAR_RESPONSE:
        gp_melt_linear_response(map, point);
        break;
    case GP_MELT_SUM_RESPONSES:
        gp_melt_sum_responses(map, point);
        break;
    case GP_MELT_DEMODULATE:
        gp_melt_demodulate(map, point);
        break;
    case GP_MELT_MODULATE:
        gp_melt_modulate(map, point);
        break;
    case GP_MELT_COUPLE_AXES:
        gp_melt_couple_axes(map, point);
        break;
    case GP_MELT_WEIGHT_MODES:
        gp_melt_weight_mode(map, point);
        break;
    }
}

GP_INLINE double gp_melt_combination(const struct gp_melt_terms *terms, int point)
{
    double sum = 0;
    for (int term = 0; term < terms->count; term++) {
        sum += terms->weights[term] * terms->fields[term][point];
    }
    return sum;
}
