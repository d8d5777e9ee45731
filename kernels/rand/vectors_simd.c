/* The SIMD form of vectors.h. A lane holds a vector, and a batch is filled component by component.
 * `count` is how many of the batch's vectors are wanted. */
#include "kernels/rand/batch.h"

GP_INLINE void store_component(const double *column, size_t count, size_t size,
                               gp_component *values)
{
    for (size_t index = 0; index < count; index++) {
        values[index * size] = column[index];
    }
}

/* gp_divide_vector for each vector. Short ones are divided as one array, which fills the lanes. */
static void divide_vectors(gp_component *values, size_t count, uint32_t size, const double *sums)
{
    _Alignas(64) double divisors[(BATCH + 1) * GP_LANES];
    bool are_short = size <= GP_LANES;
    for (size_t index = 0; are_short && index < count; index++) {
        are_short = sums[index] != 0;
        REALS_AT(divisors, index * size) = gp_vector_splat(sums[index]);
    }
    size_t done = 0;
    for (; are_short && done + GP_LANES <= count; done += GP_LANES) {
        for (size_t index = done * size; index < (done + GP_LANES) * size; index += GP_LANES) {
            REALS_AT(values, index) /= REALS_AT(divisors, index);
        }
    }
    for (; done < count; done++) {
        gp_component *vector = values + done * size;
        const uint32_t whole = sums[done] != 0 ? size / GP_LANES * GP_LANES : 0;
        for (uint32_t index = 0; index < whole; index += GP_LANES) {
            REALS_AT(vector, index) /= sums[done];
        }
        gp_divide_vector(vector + whole, size - whole, sums[done]);
    }
}

static void make_spheres(const struct gp_sampler_params *params, struct batch *batch, size_t count,
                         gp_component *values)
{
    const uint32_t size = params->vector.size;
    _Alignas(64) double pairs[2][BATCH] = {{0}};
    _Alignas(64) double sums[BATCH] = {0};
    for (uint32_t component = 0; component < size; component++) {
        if (component % 2 == 0) {
            draw_blocks(batch, gp_component_place(params, component), NULL, count);
            make_normals(batch, count, pairs);
        }
        const double *normals = pairs[component % 2];
        for (size_t index = 0; index < count; index += GP_LANES) {
            REALS_AT(sums, index) += REALS_AT(normals, index) * REALS_AT(normals, index);
        }
        store_component(normals, count, size, values + component);
    }
    for (size_t index = 0; index < count; index += GP_LANES) {
        REALS_AT(sums, index) = gp_vector_sqrt(REALS_AT(sums, index));
    }
    divide_vectors(values, count, size, sums);
}

static void make_dirichlet_exponents(const struct gp_sampler_params *params, struct batch *batch,
                                     size_t count, gp_component *values, double *largest)
{
    _Alignas(64) double pairs[2][BATCH] = {{0}};
    for (uint32_t component = 0; component < params->vector.size; component++) {
        if (component % 2 == 0) {
            struct gp_gamma_params shapes[2];
            gp_dirichlet_shapes(&params->vector, component, shapes);
            make_gamma_exponents(shapes, batch, gp_component_place(params, component), pairs);
        }
        for (size_t index = 0; index < count; index += GP_LANES) {
            const gp_reals exponent = REALS_AT(pairs[component % 2], index);
            REALS_AT(largest, index) =
                component ? gp_vector_max(exponent, REALS_AT(largest, index)) : exponent;
        }
        if (params->vector.components[component].gamma.shape < 1) {
            store_component(pairs[component % 2], count, params->vector.size, values + component);
        }
    }
}

/* Multiplies the bodies by e to their stored exponents, less the largest of each vector. */
static void apply_exponents(double *bodies, const gp_component *exponents, size_t count,
                            size_t size, const double *largest)
{
    _Alignas(64) double column[BATCH] = {0};
    for (size_t index = 0; index < count; index++) {
        column[index] = exponents[index * size] - largest[index];
    }
    for (size_t index = 0; index < count; index += GP_LANES) {
        REALS_AT(bodies, index) *= gp_vector_exp(REALS_AT(column, index));
    }
}

static void make_dirichlets(const struct gp_sampler_params *params, struct batch *batch,
                            size_t count, gp_component *values)
{
    const uint32_t size = params->vector.size;
    _Alignas(64) double pairs[2][BATCH] = {{0}};
    _Alignas(64) double largest[BATCH] = {0};
    _Alignas(64) double sums[BATCH] = {0};
    if (params->vector.has_small_shape) {
        make_dirichlet_exponents(params, batch, count, values, largest);
    }
    for (uint32_t component = 0; component < size; component++) {
        if (component % 2 == 0) {
            struct gp_gamma_params shapes[2];
            gp_dirichlet_shapes(&params->vector, component, shapes);
            make_gamma_bodies(shapes, batch, gp_component_place(params, component), pairs);
        }
        double *variates = pairs[component % 2];
        /* With any shape of 1 or more, the largest exponent is 0. */
        if (params->vector.components[component].gamma.shape < 1) {
            apply_exponents(variates, values + component, count, size, largest);
        }
        for (size_t index = 0; index < count; index += GP_LANES) {
            REALS_AT(sums, index) += REALS_AT(variates, index);
        }
        store_component(variates, count, size, values + component);
    }
    divide_vectors(values, count, size, sums);
}

/* Draws one class's rarer outcome, from each vector's remaining trials. */
static void make_class(struct gp_class_params share, struct batch *batch, uint64_t place,
                       size_t count, const double *left, double *counts)
{
    _Alignas(64) uint64_t pending[BATCH];
    _Alignas(64) double tried[BATCH];
    choose_all(batch, pending);
    for (uint64_t attempt = 0; count > 0; attempt++) {
        draw_chosen_blocks(batch, GP_PLACE(place, attempt), pending, count);
        for (size_t index = 0; index < count; index += GP_LANES) {
            const gp_reals trials = gp_vector_gather(left, *(const gp_bits *)&pending[index]);
            REALS_AT(tried, index) = gp_vector_class_trial(&share, trials, blocks_at(batch, index));
        }
        count = keep_rejected(pending, count, tried, counts);
    }
}

static void make_multinomials(const struct gp_sampler_params *params, struct batch *batch,
                              size_t count, uint64_t *values)
{
    const uint32_t size = params->vector.size;
    _Alignas(64) double left[BATCH] = {0};
    _Alignas(64) double counts[BATCH];
    for (size_t index = 0; index < batch->items; index++) {
        left[index] = params->first;
    }
    for (uint32_t component = 0; component < size; component++) {
        const struct gp_class_params share = params->vector.components[component].share;
        if (share.probability > 0) {
            make_class(share, batch, gp_component_place(params, component), count, left, counts);
        } else {
            memset(counts, 0, count * sizeof *counts);
        }
        for (size_t index = 0; index < count; index++) {
            const double taken = share.counts_others ? left[index] - counts[index] : counts[index];
            values[index * size + component] = (uint64_t)(int64_t)taken;
            left[index] -= taken;
        }
    }
}

void GP_SIMD_TABLE(gp_fill_vectors)(const struct gp_sampler_params *params, uint64_t first_item,
                                    size_t count, uint64_t *values)
{
    const size_t size = params->vector.size;
    struct batch batch;
    batch.key = params->stream.key;
    for (size_t done = 0, part = 0; done < count; done += part) {
        part = count - done < BATCH ? count - done : BATCH;
        batch.first_item = first_item + done;
        batch.items = batch_size_for(part);
        if (part < MIN_FOR_SIMD / 2) {
            part = 1;
            gp_whole_vector_draw(params, batch.first_item, values + done * size);
        } else if (params->stream.kind == GP_DIST_SPHERE) {
            make_spheres(params, &batch, part, (gp_component *)values + done * size);
        } else if (params->stream.kind == GP_DIST_DIRICHLET) {
            make_dirichlets(params, &batch, part, (gp_component *)values + done * size);
        } else {
            make_multinomials(params, &batch, part, values + done * size);
        }
    }
}
