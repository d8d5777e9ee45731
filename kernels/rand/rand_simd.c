/* The SIMD form of draw.h. It works on batches of items: first their Philox blocks, then values. */
#include "kernels/rand/batch.h"
#include "kernels/rand/rand.h"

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

GP_INLINE void store_interleaved(gp_bits first, gp_bits second, uint64_t *values)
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

GP_INLINE void make_pairs(const struct gp_sampler_params *shared_params, enum gp_dist_kind kind,
                          const struct batch *batch, uint64_t *values)
{
    /* A local copy cannot alias `values`, so its constants stay in registers. */
    const struct gp_sampler_params params = *shared_params;
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        gp_reals first;
        gp_reals second;
        gp_vector_pair_draw(&params, kind, blocks_at(batch, index), &first, &second);
        store_interleaved((gp_bits)first, (gp_bits)second, values + 2 * index);
    }
}

static void make_gammas(const struct gp_sampler_params *params, const struct batch *batch,
                        uint64_t *values)
{
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        gp_reals pair[2];
        gp_vector_gamma_family_draw(params, gp_vector_sequence(batch->first_item + index), pair);
        store_interleaved((gp_bits)pair[0], (gp_bits)pair[1], values + 2 * index);
    }
}

static void make_f_values(const struct gp_sampler_params *shared_params, struct batch *batch,
                          uint64_t *values)
{
    const struct gp_sampler_params params = *shared_params;
    _Alignas(64) double bodies[2][BATCH];
    _Alignas(64) double exponents[2][BATCH];
    make_gamma_bodies(params.gammas, batch, params.stream.place, bodies);
    make_gamma_exponents(params.gammas, batch, params.stream.place, exponents);
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        const struct gp_vector_gamma_variate x = {REALS_AT(bodies[0], index),
                                                  REALS_AT(exponents[0], index)};
        const struct gp_vector_gamma_variate y = {REALS_AT(bodies[1], index),
                                                  REALS_AT(exponents[1], index)};
        REALS_AT(values, index) = gp_vector_f_from(&params, x, y);
    }
}

static void make_pdf_values(struct gp_pdf_table table, const struct batch *batch, uint64_t *values)
{
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        REALS_AT(values, index) = gp_vector_pdf_trial(&table, blocks_at(batch, index));
    }
}

GP_INLINE void make_reals_by_trials(const struct gp_sampler_params *shared_params,
                                    enum gp_dist_kind kind, struct batch *batch, uint64_t *values)
{
    const struct gp_sampler_params params = *shared_params;
    _Alignas(64) uint64_t pending[BATCH];
    _Alignas(64) double tried[BATCH];
    _Alignas(64) double accepted[BATCH];
    choose_all(batch, pending);
    for (size_t count = batch->items, attempt = 1; count > 0; attempt++) {
        for (size_t index = 0; index < count; index += GP_LANES) {
            REALS_AT(tried, index) = gp_vector_real_trial(&params, kind, blocks_at(batch, index));
        }
        count = keep_rejected(pending, count, tried, accepted);
        draw_chosen_blocks(batch, GP_PLACE(params.stream.place, attempt), pending, count);
    }
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        REALS_AT(values, index) =
            gp_vector_accepted_value(&params, kind, REALS_AT(accepted, index));
    }
}

GP_INLINE void make_counts(const struct gp_sampler_params *shared_params, enum gp_dist_kind kind,
                           const struct batch *batch, uint64_t *restrict values)
{
    const struct gp_sampler_params params = *shared_params;
    for (size_t index = 0; index < batch->items; index++) {
        const struct gp_block block = {batch->lows[index], batch->highs[index]};
        values[index] = gp_count_draw(&params, kind, batch->first_item + index, block);
    }
}

GP_INLINE void make_by_trials(const struct gp_sampler_params *shared_params, enum gp_dist_kind kind,
                              struct batch *batch, uint64_t *restrict values)
{
    const struct gp_sampler_params params = *shared_params;
    uint64_t pending[BATCH];
    size_t count = batch->items;
    choose_all(batch, pending);
    for (uint64_t attempt = 1; count > 0; attempt++) {
        size_t rejected = 0;
        for (size_t index = 0; index < count; index++) {
            const struct gp_block block = {batch->lows[index], batch->highs[index]};
            const int64_t value = gp_count_trial(&params, kind, params.first, block);
            values[pending[index]] = (uint64_t)value;
            pending[rejected] = pending[index];
            rejected += value < 0;
        }
        count = rejected;
        draw_blocks(batch, GP_PLACE(params.stream.place, attempt), pending, count);
    }
}

static void make_negbinomials(const struct gp_sampler_params *params, const struct batch *batch,
                              uint64_t *values)
{
    for (size_t index = 0; index < batch->items; index += GP_LANES) {
        const gp_bits items = gp_vector_sequence(batch->first_item + index);
        const gp_reals means = gp_vector_negbinomial_mean(params, items);
        for (size_t lane = 0; lane < GP_LANES; lane++) {
            const struct gp_block block = {batch->lows[index + lane], batch->highs[index + lane]};
            values[index + lane] =
                gp_draw_by_trials(params, GP_DIST_NEGBINOMIAL, means[lane], items[lane], block);
        }
    }
}

static void make_values(const struct gp_sampler_params *params, struct batch *batch,
                        uint64_t *values)
{
    const enum gp_dist_kind kind = params->stream.kind;
    if (GP_DIST_FAMILY(kind) == GP_FAMILY_GAMMA) {
        make_gammas(params, batch, values);
        return;
    }
    if (kind == GP_DIST_F) {
        make_f_values(params, batch, values);
        return;
    }
    draw_blocks(batch, params->stream.place, NULL, batch->items);
    if (kind == GP_DIST_BITS) {
        make_words(batch, values);
    } else if (kind == GP_DIST_UNIFORM) {
        make_pairs(params, GP_DIST_UNIFORM, batch, values);
    } else if (kind == GP_DIST_NORMAL) {
        make_pairs(params, GP_DIST_NORMAL, batch, values);
    } else if (GP_DIST_FAMILY(kind) == GP_FAMILY_DIRECT) {
        make_pairs(params, kind, batch, values);
    } else if (kind == GP_DIST_INT) {
        make_counts(params, GP_DIST_INT, batch, values);
    } else if (kind == GP_DIST_POISSON || kind == GP_DIST_BINOMIAL) {
        make_by_trials(params, kind, batch, values);
    } else if (kind == GP_DIST_HYPERGEOMETRIC) {
        make_by_trials(params, GP_DIST_HYPERGEOMETRIC, batch, values);
    } else if (kind == GP_DIST_PDF) {
        make_pdf_values(params->pdf, batch, values);
    } else if (kind == GP_DIST_TRUNCNORMAL) {
        make_reals_by_trials(params, GP_DIST_TRUNCNORMAL, batch, values);
    } else if (kind == GP_DIST_VONMISES) {
        make_reals_by_trials(params, GP_DIST_VONMISES, batch, values);
    } else if (kind == GP_DIST_NEGBINOMIAL) {
        make_negbinomials(params, batch, values);
    } else {
        make_counts(params, kind, batch, values);
    }
}

static void fill_in_batches(const struct gp_sampler_params *params, struct gp_position start,
                            size_t count, uint64_t *values)
{
    const size_t per_item = gp_values_per_item(GP_DIST_FAMILY(params->stream.kind));
    struct batch batch;
    uint64_t unaligned[4 * BATCH];
    batch.key = params->stream.key;
    batch.first_item = start.item + start.skip / per_item;
    for (size_t skip = start.skip % per_item; count > 0; skip = 0) {
        batch.items = batch_size_for((skip + count - 1) / per_item + 1);
        const size_t made = batch.items * per_item;
        const size_t used = made - skip < count ? made - skip : count;
        make_values(params, &batch, used == made ? values : unaligned);
        if (used != made) {
            memcpy(values, unaligned + skip, used * sizeof *values);
        }
        batch.first_item += batch.items;
        values += used;
        count -= used;
    }
}

static void fill(const struct gp_sampler_params *params, struct gp_position start, size_t count,
                 uint64_t *values)
{
    if (GP_DIST_FAMILY(params->stream.kind) == GP_FAMILY_VECTOR) {
        const size_t size = params->vector.size;
        GP_SIMD_TABLE(gp_fill_vectors)
        (params, start.item + start.skip / size, count / size, values);
        return;
    }
    if (count >= MIN_FOR_SIMD) {
        fill_in_batches(params, start, count, values);
        return;
    }
    for (size_t index = 0; index < count; index++) {
        values[index] = gp_value_draw(params, start.item, start.skip + index);
    }
}

static void fill_per_row(const struct gp_per_row_draws *rows, uint64_t *values)
{
    struct gp_position position = rows->start;
    struct gp_sampler_params params = {.vector = rows->vector};
    for (size_t row = 0; row < rows->rows; row++) {
        gp_params_prepare(&params, rows->stream, rows->parameters[row]);
        fill(&params, position, rows->width, values + row * rows->width);
        position.skip += rows->width;
    }
}

static void correlate(const struct gp_mvnormal_params *mvnormal, size_t vectors, double *values)
{
    double sums[GP_MAX_MVNORMAL_SIZE];
    for (; vectors > 0; vectors--) {
        for (size_t row = 0; row < mvnormal->size; row += GP_LANES) {
            const double *factor = mvnormal->factor + row;
            gp_reals sum = {0};
            for (size_t column = 0; column < mvnormal->rank; column++) {
                sum = gp_vector_fma(*(const gp_reals *)&factor[column * mvnormal->stride],
                                    gp_vector_splat(values[column]), sum);
            }
            *(gp_reals *)&sums[row] = sum + *(const gp_reals *)&mvnormal->means[row];
        }
        memcpy(values, sums, mvnormal->size * sizeof *values);
        values += mvnormal->size;
    }
}

const struct gp_rand_functions GP_SIMD_TABLE(gp_rand_cpu) = {fill, fill_per_row, correlate};
