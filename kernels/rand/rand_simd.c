/* The streams of draw.h, a batch of items at a time: first all their blocks, then their values. */
#include "kernels/rand/draw.h"
#include "kernels/rand/rand.h"

enum { GROUP = GP_PHILOX_MAX_VECTORS * GP_LANES, BATCH = 256 };

/* With fewer values, vectors cost more than they save. */
enum { MIN_FOR_VECTORS = 8 };

struct batch {
    uint64_t first_item;
    size_t items; /* a multiple of GROUP */
    _Alignas(64) uint64_t lows[BATCH];
    _Alignas(64) uint64_t highs[BATCH];
};

/* The first blocks of all the items, or those of a later attempt for the `chosen` ones, which are
 * counted within the batch. */
GP_INLINE void draw_blocks(const struct gp_stream *stream, const uint64_t *chosen, size_t count,
                           uint64_t attempt, struct batch *batch)
{
    const uint64_t key = stream->key;
    const gp_bits places = gp_vector_splat_bits(GP_PLACE(stream->place, attempt));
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

static void make_words(const struct batch *batch, uint64_t *restrict values)
{
    for (size_t index = 0; index < batch->items; index++) {
        const struct gp_block block = {batch->lows[index], batch->highs[index]};
        GP_UNROLL
        for (int word = 0; word < 4; word++) {
            *values++ = gp_block_word(block, word);
        }
    }
}

GP_INLINE void store_in_turn(gp_bits first, gp_bits second, uint64_t *values)
{
    gp_bits early = {0};
    gp_bits late = {0};
    GP_UNROLL
    for (int lane = 0; lane < GP_LANES; lane++) {
        early[lane] = (lane % 2 ? second : first)[lane / 2];
        late[lane] = (lane % 2 ? second : first)[(GP_LANES + lane) / 2];
    }
    *(gp_bits *)values = early;
    *(gp_bits *)(values + GP_LANES) = late;
}

GP_INLINE void make_pairs(const struct gp_law *shared_law, enum gp_law_kind kind,
                          const struct batch *batch, uint64_t *values)
{
    /* No store can reach a copy, so its constants stay in registers. */
    const struct gp_law law = *shared_law;
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        const struct gp_vector_block block = {*(const gp_bits *)&batch->lows[index],
                                              *(const gp_bits *)&batch->highs[index]};
        gp_reals first;
        gp_reals second;
        gp_vector_pair_draw(&law, kind, block, &first, &second);
        store_in_turn((gp_bits)first, (gp_bits)second, values + 2 * index);
    }
}

static void make_gammas(const struct gp_law *law, const struct batch *batch, uint64_t *values)
{
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        gp_reals pair[2];
        gp_vector_gamma_family_draw(law, gp_vector_sequence(batch->first_item + index), pair);
        store_in_turn((gp_bits)pair[0], (gp_bits)pair[1], values + 2 * index);
    }
}

GP_INLINE void make_counts(const struct gp_law *shared_law, enum gp_law_kind kind,
                           const struct batch *batch, uint64_t *restrict values)
{
    const struct gp_law law = *shared_law;
    for (size_t index = 0; index < batch->items; index++) {
        const struct gp_block block = {batch->lows[index], batch->highs[index]};
        values[index] = gp_count_draw(&law, kind, batch->first_item + index, block);
    }
}

/* The rejected items are gathered and tried again together, which leaves no branch to guess. */
GP_INLINE void make_by_trials(const struct gp_law *shared_law, enum gp_law_kind kind,
                              struct batch *batch, uint64_t *restrict values)
{
    const struct gp_law law = *shared_law;
    uint64_t pending[BATCH];
    size_t count = batch->items;
    for (size_t index = 0; index < count; index += GP_LANES) {
        *(gp_bits *)&pending[index] = gp_vector_sequence(index);
    }
    for (uint64_t attempt = 1; count > 0; attempt++) {
        size_t rejected = 0;
        for (size_t index = 0; index < count; index++) {
            const struct gp_block block = {batch->lows[index], batch->highs[index]};
            const int64_t value = gp_count_trial(&law, kind, law.first, block);
            values[pending[index]] = (uint64_t)value;
            pending[rejected] = pending[index];
            rejected += value < 0;
        }
        count = rejected;
        draw_blocks(&law.stream, pending, count, attempt, batch);
    }
}

static void make_negbinomials(const struct gp_law *law, const struct batch *batch, uint64_t *values)
{
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        const gp_bits items = gp_vector_sequence(batch->first_item + index);
        const gp_reals means = gp_vector_negbinomial_mean(law, items);
        for (size_t lane = 0; lane < GP_LANES; lane++) {
            const struct gp_block block = {batch->lows[index + lane], batch->highs[index + lane]};
            values[index + lane] =
                gp_draw_by_trials(law, GP_LAW_NEGBINOMIAL, means[lane], items[lane], block);
        }
    }
}

static void make_values(const struct gp_law *law, struct batch *batch, uint64_t *values)
{
    const enum gp_law_kind kind = law->stream.kind;
    if (GP_LAW_FAMILY(kind) == GP_GAMMAS) {
        make_gammas(law, batch, values);
        return;
    }
    draw_blocks(&law->stream, NULL, batch->items, 0, batch);
    if (kind == GP_LAW_BITS) {
        make_words(batch, values);
    } else if (kind == GP_LAW_UNIFORM) {
        make_pairs(law, GP_LAW_UNIFORM, batch, values);
    } else if (kind == GP_LAW_NORMAL) {
        make_pairs(law, GP_LAW_NORMAL, batch, values);
    } else if (GP_LAW_FAMILY(kind) == GP_PAIRS) {
        make_pairs(law, kind, batch, values);
    } else if (kind == GP_LAW_INT) {
        make_counts(law, GP_LAW_INT, batch, values);
    } else if (kind == GP_LAW_POISSON || kind == GP_LAW_BINOMIAL) {
        make_by_trials(law, kind, batch, values);
    } else if (kind == GP_LAW_NEGBINOMIAL) {
        make_negbinomials(law, batch, values);
    } else {
        make_counts(law, kind, batch, values);
    }
}

static void fill_with_vectors(const struct gp_law *law, struct gp_position start, size_t count,
                              uint64_t *values)
{
    const size_t per_item = gp_values_per_item(GP_LAW_FAMILY(law->stream.kind));
    struct batch batch;
    uint64_t ragged[4 * BATCH];
    batch.first_item = start.item + start.skip / per_item;
    for (size_t skip = start.skip % per_item; count > 0; skip = 0) {
        const size_t groups = (skip + count - 1) / (GROUP * per_item) + 1;
        batch.items = groups < BATCH / GROUP ? groups * GROUP : BATCH;
        const size_t made = batch.items * per_item;
        const size_t used = made - skip < count ? made - skip : count;
        make_values(law, &batch, used == made ? values : ragged);
        if (used != made) {
            memcpy(values, ragged + skip, used * sizeof *values);
        }
        batch.first_item += batch.items;
        values += used;
        count -= used;
    }
}

static void fill(const struct gp_law *law, struct gp_position start, size_t count, uint64_t *values)
{
    if (count >= MIN_FOR_VECTORS) {
        fill_with_vectors(law, start, count, values);
        return;
    }
    for (size_t index = 0; index < count; index++) {
        values[index] = gp_value_draw(law, start.item, start.skip + index);
    }
}

static void fill_varied(const struct gp_varied_rows *rows, uint64_t *values)
{
    struct gp_position position = rows->start;
    struct gp_law law = {0};
    for (size_t row = 0; row < rows->rows; row++) {
        gp_law_prepare(&law, rows->stream, rows->parameters[row]);
        fill(&law, position, rows->width, values + row * rows->width);
        position.skip += rows->width;
    }
}

static void correlate(const struct gp_correlation *correlation, size_t vectors, double *values)
{
    double sums[GP_MAX_CORRELATED];
    for (; vectors > 0; vectors--) {
        for (size_t row = 0; row < correlation->size; row += GP_LANES) {
            const double *factor = correlation->factor + row;
            gp_reals sum = {0};
            for (size_t column = 0; column < correlation->rank; column++) {
                sum = gp_vector_fma(*(const gp_reals *)&factor[column * correlation->stride],
                                    gp_vector_splat(values[column]), sum);
            }
            *(gp_reals *)&sums[row] = sum + *(const gp_reals *)&correlation->means[row];
        }
        memcpy(values, sums, correlation->size * sizeof *values);
        values += correlation->size;
    }
}

const struct gp_rand_functions GP_SIMD_TABLE(gp_rand_cpu) = {fill, fill_varied, correlate};
