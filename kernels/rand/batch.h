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

GP_INLINE void propose_gammas(const struct gp_gamma_params shapes[2], size_t index,
                              double normals[2][BATCH])
{
    REALS_AT(normals[0], index) = gp_vector_gamma_proposal(&shapes[0], REALS_AT(normals[0], index));
    REALS_AT(normals[1], index) = gp_vector_gamma_proposal(&shapes[1], REALS_AT(normals[1], index));
}

/* Appends to `list` the index of each lane whose bit is set. */
GP_INLINE size_t list_lanes(unsigned lanes, size_t index, uint64_t *list, size_t count)
{
    GP_UNROLL
    for (size_t lane = 0; lane < GP_LANES; lane++) {
        list[count] = index + lane;
        count += lanes >> lane & 1;
    }
    return count;
}

/* A whole trial of each pending pair. Returns how many stay pending. */
GP_RARE size_t try_gamma_pairs(const struct gp_gamma_params shapes[2], struct batch *batch,
                               uint64_t place, uint64_t *pending, size_t count,
                               double bodies[2][BATCH])
{
    _Alignas(64) uint64_t more[BATCH];
    _Alignas(64) double tried[2][BATCH];
    draw_chosen_blocks(batch, place + 1, pending, count);
    memcpy(more, batch->lows, batch_size_for(count) * sizeof *more);
    draw_chosen_blocks(batch, place, pending, count);
    make_normals(batch, count, tried);
    for (size_t index = 0; index < count; index += GP_LANES) {
        const struct gp_vector_block block = blocks_at(batch, index);
        const gp_reals first = REALS_AT(tried[0], index);
        const gp_reals second = REALS_AT(tried[1], index);
        const gp_mask is_accepted = gp_vector_gamma_pair_is_sure(shapes, first, second, block) |
                                    gp_vector_gamma_pair_is_accepted(shapes, first, second, block,
                                                                     *(gp_bits *)&more[index]);
        propose_gammas(shapes, index, tried);
        REALS_AT(tried[0], index) =
            gp_vector_select(is_accepted, REALS_AT(tried[0], index), gp_vector_splat(NAN));
    }
    for (size_t index = 0; index < count; index++) {
        bodies[1][pending[index]] = tried[1][index];
    }
    return keep_rejected(pending, count, tried[0], bodies[0]);
}

/* gp_gamma_pair_bodies for the whole batch. */
GP_RARE void make_gamma_bodies(const struct gp_gamma_params shared_shapes[2], struct batch *batch,
                               uint64_t place, double bodies[2][BATCH])
{
    const struct gp_gamma_params shapes[2] = {shared_shapes[0], shared_shapes[1]};
    draw_blocks(batch, place, NULL, batch->items);
    if (gp_are_exponential(shapes)) {
        for (size_t index = 0; index < batch->items; index += GP_LANES) {
            const struct gp_vector_block block = blocks_at(batch, index);
            REALS_AT(bodies[0], index) = gp_vector_positive_exponential(block.low);
            REALS_AT(bodies[1], index) = gp_vector_positive_exponential(block.high);
        }
        return;
    }
    _Alignas(64) uint64_t pending[BATCH];
    size_t count = 0;
    choose_all(batch, pending);
    make_normals(batch, batch->items, bodies);
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        const gp_mask is_sure =
            gp_vector_gamma_pair_is_sure(shapes, REALS_AT(bodies[0], index),
                                         REALS_AT(bodies[1], index), blocks_at(batch, index));
        count = list_lanes(~gp_vector_which(is_sure), index, pending, count);
        propose_gammas(shapes, index, bodies);
    }
    for (uint64_t attempt = 0; count > 0; attempt++) {
        count = try_gamma_pairs(shapes, batch, GP_PLACE(place, attempt), pending, count, bodies);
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
