/* The steps that the SIMD samplers share. Each works on a batch of consecutive items, in short
 * loops whose turns the processor can overlap. Rejected items are compacted and tried again
 * together, so that no lane waits for another. */
#pragma once

#include "kernels/rand/draw.h"

enum { GROUP = GP_PHILOX_MAX_VECTORS * GP_LANES, BATCH = 256 };

/* With fewer values, or vectors of values, SIMD costs more than it saves. */
enum { MIN_FOR_SIMD = 8 };

/* The SIMD vector at that index of an array. */
#define REALS_AT(array, index) (*(gp_reals *)&(array)[index])

struct batch {
    uint64_t key;
    uint64_t first_item;
    size_t items; /* a multiple of GROUP */
    _Alignas(64) uint64_t lows[BATCH];
    _Alignas(64) uint64_t highs[BATCH];
};

/* Draws whole vectors of GP_FAMILY_VECTOR. */
void GP_SIMD_TABLE(gp_fill_vectors)(const struct gp_sampler_params *params, uint64_t first_item,
                                    size_t count, uint64_t *values);

GP_INLINE size_t batch_size_for(size_t items)
{
    return items < BATCH ? (items + GROUP - 1) / GROUP * GROUP : BATCH;
}

GP_INLINE struct gp_vector_block blocks_at(const struct batch *batch, size_t index)
{
    return (struct gp_vector_block){*(const gp_bits *)&batch->lows[index],
                                    *(const gp_bits *)&batch->highs[index]};
}

/* Computes the Philox blocks of a place: for all items, or for the indices in `chosen`. */
GP_INLINE void draw_blocks(struct batch *batch, uint64_t place, const uint64_t *chosen,
                           size_t count)
{
    const uint64_t key = batch->key;
    const gp_bits places = gp_vector_splat_bits(place);
    for (size_t index = 0; index < count; index += GROUP) {
        gp_bits items[GP_PHILOX_MAX_VECTORS];
        struct gp_vector_block blocks[GP_PHILOX_MAX_VECTORS];
        GP_UNROLL
        for (size_t vector = 0; vector < GP_PHILOX_MAX_VECTORS; vector++) {
            items[vector] = gp_vector_sequence(batch->first_item + index + vector * GP_LANES);
            if (chosen) {
                items[vector] =
                    batch->first_item + *(const gp_bits *)&chosen[index + vector * GP_LANES];
            }
        }
        gp_vector_philox_many(key, items, places, GP_PHILOX_MAX_VECTORS, blocks);
        GP_UNROLL
        for (size_t vector = 0; vector < GP_PHILOX_MAX_VECTORS; vector++) {
            *(gp_bits *)&batch->lows[index + vector * GP_LANES] = blocks[vector].low;
            *(gp_bits *)&batch->highs[index + vector * GP_LANES] = blocks[vector].high;
        }
    }
}

/* draw_blocks, kept out of line for the samplers that call it in many places. */
GP_RARE void draw_chosen_blocks(struct batch *batch, uint64_t place, const uint64_t *chosen,
                                size_t count)
{
    draw_blocks(batch, place, chosen, count);
}

GP_INLINE void choose_all(const struct batch *batch, uint64_t *chosen)
{
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        *(gp_bits *)&chosen[index] = gp_vector_sequence(index);
    }
}

/* Stores the results of the pending items' trials, and keeps pending those that are NaN. */
GP_INLINE size_t keep_rejected(uint64_t *restrict pending, size_t count,
                               const double *restrict tried, double *restrict values)
{
    size_t rejected = 0;
    for (size_t index = 0; index < count; index++) {
        values[pending[index]] = tried[index];
        pending[rejected] = pending[index];
        rejected += isnan(tried[index]) != 0;
    }
    return rejected;
}

/* Turns the first `count` blocks into pairs of standard normals. */
GP_RARE void make_normals(const struct batch *batch, size_t count, double normals[2][BATCH])
{
    for (size_t index = 0; index < count; index += GP_LANES) {
        REALS_AT(normals[0], index) = gp_vector_exponential(blocks_at(batch, index).low);
    }
    for (size_t index = 0; index < count; index += GP_LANES) {
        gp_vector_turn_to_normals(REALS_AT(normals[0], index), blocks_at(batch, index).high,
                                  &REALS_AT(normals[0], index), &REALS_AT(normals[1], index));
    }
}

/* One attempt at the chosen items' two gamma variates. */
GP_RARE void try_gammas(const struct gp_gamma_params shapes[2], struct batch *batch, uint64_t place,
                        const uint64_t *chosen, size_t count, double tried[2][BATCH])
{
    draw_chosen_blocks(batch, place, chosen, count);
    make_normals(batch, count, tried);
    draw_chosen_blocks(batch, place + 1, chosen, count);
    for (int half = 0; half < 2; half++) {
        const struct gp_gamma_params shape = shapes[half];
        const uint64_t *words = half ? batch->highs : batch->lows;
        for (size_t index = 0; index < count; index += GP_LANES) {
            REALS_AT(tried[half], index) = gp_vector_gamma_trial(
                &shape, REALS_AT(tried[half], index), *(const gp_bits *)&words[index]);
        }
    }
}

/* gp_gamma_bodies for the whole batch. */
GP_RARE void make_gamma_bodies(const struct gp_gamma_params shapes[2], struct batch *batch,
                               uint64_t place, double bodies[2][BATCH])
{
    _Alignas(64) uint64_t pending[BATCH];
    _Alignas(64) double tried[2][BATCH];
    size_t count = 0;
    choose_all(batch, pending);
    try_gammas(shapes, batch, place, pending, batch->items, bodies);
    for (size_t index = 0; index < batch->items; index++) {
        pending[count] = index;
        count += (gp_to_bits(bodies[0][index]) == 0) | (gp_to_bits(bodies[1][index]) == 0);
    }
    for (uint64_t attempt = 1; count > 0; attempt++) {
        try_gammas(shapes, batch, GP_PLACE(place, attempt), pending, count, tried);
        size_t rejected = 0;
        for (size_t index = 0; index < count; index++) {
            const uint64_t item = pending[index];
            for (int half = 0; half < 2; half++) {
                bodies[half][item] += (bodies[half][item] == 0) * tried[half][index];
            }
            pending[rejected] = item;
            rejected += (bodies[0][item] == 0) | (bodies[1][item] == 0);
        }
        count = rejected;
    }
}

/* The exponents that go with those bodies. */
GP_RARE void make_gamma_exponents(const struct gp_gamma_params shapes[2], struct batch *batch,
                                  uint64_t place, double exponents[2][BATCH])
{
    if (shapes[0].shape < 1 || shapes[1].shape < 1) {
        draw_blocks(batch, place + 2, NULL, batch->items);
    }
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        const struct gp_vector_block block = blocks_at(batch, index);
        REALS_AT(exponents[0], index) = gp_vector_gamma_exponent(&shapes[0], block.low);
        REALS_AT(exponents[1], index) = gp_vector_gamma_exponent(&shapes[1], block.high);
    }
}
