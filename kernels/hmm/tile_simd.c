/* The forward-backward algorithm for a small N, with one tile in each SIMD lane. A tile is short
 * enough for its emission likelihoods and forward rows to stay in the cache, so the backward pass
 * turns them into posteriors and expected transitions as it goes, and no trellis is written.
 *
 * Both recurrences use floored likelihoods and watch for underflow, as hmm.h explains. A posterior
 * is proportional to its own state's likelihood, so there the floor is undone by a ratio. */
#include "kernels/hmm/lane_emissions.h"
#include "kernels/hmm/tile.h"

enum { BLOCK = GP_HMM_TILE_BLOCK, BLOCKS = GP_HMM_LONGEST_TILE / BLOCK, MAX_N = GP_HMM_SMALL_N };

/* Keeps the product of a forward and a backward row within the doubles. */
#define SHRINK 0x1p-450

/* Transitions are counted times this, so that rare ones do not underflow. */
#define MAGNIFY 0x1p200

/* The most of a step's posterior that the floors may account for. */
#define MAX_FLOORED_SHARE 0x1p-47

/* Each is [state][step]. */
struct block {
    gp_reals *weights; /* the forward rows, until the posteriors replace them */
    gp_reals *factors;
    gp_reals *ratios; /* of the true likelihood to its factor; set only if some factor is floored */
};

struct lanes {
    gp_reals vector[MAX_N];
    gp_reals least; /* just under the least nonzero entry so far */
    gp_reals power;
    gp_reals last_backward[MAX_N];
    gp_reals after[MAX_N]; /* e o beta of the next step, on the scale of `vector` times SHRINK */
    gp_reals pairs[MAX_N][MAX_N];
    struct gp_hmm_scales scales; /* of the current block's factors */
    gp_mask first;
    gp_mask length; /* 0 in an idle lane */
    const struct gp_hmm_chain *chain;
    struct gp_hmm_tile_job *job;
    gp_reals *columns;
    gp_reals *blocks;
    int longest;
    uint32_t endings[BLOCKS]; /* a bit for each step that is some tile's last */
    bool is_floored[BLOCKS];
};

GP_INLINE struct block block_at(const struct lanes *lanes, int step)
{
    const size_t size = (size_t)lanes->chain->states * BLOCK;
    gp_reals *weights = lanes->blocks + (size_t)(step / BLOCK) * 2 * size;
    return (struct block){weights, weights + size,
                          lanes->blocks + (size_t)(2 * BLOCKS + step / BLOCK) * size};
}

GP_INLINE int steps_in_block(int length, int start)
{
    return length - start < BLOCK ? length - start : BLOCK;
}

/* Past the end of its tile, a lane gets observations that do not matter. */
static void gather_block(const struct lanes *lanes, int start)
{
    const gp_mask first = lanes->first + start;

    gp_hmm_gather_columns(lanes->job->steps.values, (size_t)lanes->chain->emitter.width, first,
                          (int64_t)lanes->job->step_count - first, BLOCK, lanes->columns);
}

/* Both fill the block that starts at `start`, and return whether some factor may be floored. */
static bool emit_values(struct lanes *lanes, int start)
{
    const struct gp_hmm_chain *chain = lanes->chain;
    const struct block block = block_at(lanes, start);
    gp_reals *logs = block.weights;
    gather_block(lanes, start);
    gp_hmm_column_logs(&chain->emitter, lanes->columns, BLOCK, logs);
    if (!gp_hmm_logs_to_factors(logs, chain->states, BLOCK, block.factors, &lanes->scales)) {
        return false;
    }
    for (int first = 0; first < chain->states * BLOCK; first += GP_HMM_EXP_GROUP) {
        const gp_reals zero = gp_vector_splat(0);
        const gp_reals least = gp_vector_splat(-700);
        gp_reals deficits[GP_HMM_EXP_GROUP];
        gp_reals ratios[GP_HMM_EXP_GROUP];
        GP_UNROLL
        for (int index = 0; index < GP_HMM_EXP_GROUP; index++) {
            deficits[index] = logs[first + index] - lanes->scales.logs[(first + index) % BLOCK] -
                              GP_HMM_FLOOR_EXPONENT * GP_LN2;
            ratios[index] = gp_vector_smaller(gp_vector_larger(deficits[index], least), zero);
        }
        gp_hmm_exps(ratios);
        GP_UNROLL
        for (int index = 0; index < GP_HMM_EXP_GROUP; index++) {
            block.ratios[first + index] =
                gp_vector_if_greater(deficits[index], least, ratios[index], zero);
        }
    }
    return true;
}

static bool emit_symbols(const struct lanes *lanes, int start)
{
    const struct gp_hmm_chain *chain = lanes->chain;
    const struct block block = block_at(lanes, start);
    const int states = chain->states;
    uint64_t symbols[BLOCK][GP_LANES];
    gp_mask floored = {0};
    for (int lane = 0; lane < GP_LANES; lane++) {
        const int64_t first = lanes->first[lane] + start;
        const int64_t available = lanes->length[lane] - start;
        for (int step = 0; step < BLOCK; step++) {
            symbols[step][lane] =
                step < available ? lanes->job->steps.symbols[first + step] : chain->symbols - 1;
        }
    }
    for (int step = 0; step < BLOCK; step++) {
        const gp_bits rows = gp_vector_multiply_halves(*(gp_bits *)symbols[step],
                                                       gp_vector_splat_bits(chain->stride));
        for (int state = 0; state < states; state++) {
            const gp_reals factor = gp_vector_gather(chain->by_symbol + state, rows);
            block.factors[state * BLOCK + step] = factor;
            floored |= factor == GP_HMM_FLOOR;
        }
    }
    for (int index = 0; gp_vector_which(floored) && index < states * BLOCK; index++) {
        for (int lane = 0; lane < GP_LANES; lane++) {
            const struct gp_extended exact =
                chain->exact_by_symbol[symbols[index % BLOCK][lane] * states + index / BLOCK];
            block.ratios[index][lane] = exact.exponent < GP_HMM_FLOOR_EXPONENT
                                            ? gp_to_double(exact, GP_HMM_FLOOR_EXPONENT)
                                            : 1;
        }
    }
    return gp_vector_which(floored) != 0;
}

/* Records the forward results of the tiles whose last step this is. */
GP_RARE void finish_forward(const struct lanes *lanes, int step)
{
    const struct block block = block_at(lanes, step);
    for (size_t lane = 0; lane < lanes->job->count; lane++) {
        struct gp_hmm_tile *tile = &lanes->job->tiles[lane];
        double total = 0;
        if (lanes->length[lane] != step + 1) {
            continue;
        }
        for (int state = 0; state < lanes->chain->states; state++) {
            const int index = state * BLOCK + step % BLOCK;
            total += block.weights[index][lane] * (tile->overlaps ? 1 : block.factors[index][lane]);
        }
        const double power = tile->overlaps ? 0 : lanes->scales.powers[step % BLOCK][lane];
        tile->total = gp_extend(total, lanes->power[lane] + power);
        tile->underflow = !(lanes->least[lane] > GP_HMM_LOW);
    }
}

/* In both passes `states` is a constant, so that the vectors stay in registers. */
GP_INLINE void forward_block(struct lanes *lanes, int start, int states)
{
    const double *matrix = lanes->chain->panels.values;
    const struct block block = block_at(lanes, start);
    const int count = steps_in_block(lanes->longest, start);
    const uint32_t endings = lanes->endings[start / BLOCK];
    gp_reals vector[MAX_N];
    gp_reals least = lanes->least;
    gp_reals power = lanes->power;
    GP_UNROLL
    for (int state = 0; state < states; state++) {
        vector[state] = lanes->vector[state];
    }
    for (int step = 0; step < count; step++) {
        gp_reals alpha[MAX_N];
        gp_reals top = gp_vector_splat(GP_HMM_LOW);
        GP_UNROLL
        for (int state = 0; state < states; state++) {
            gp_hmm_track_range(vector[state], &top, &least);
            block.weights[state * BLOCK + step] = vector[state];
        }
        if (__builtin_expect(endings >> step & 1, 0)) {
            lanes->least = least;
            lanes->power = power;
            finish_forward(lanes, start + step);
        }
        const gp_reals scale = gp_hmm_rescale(top, &power);
        power += lanes->scales.powers[step];
        GP_UNROLL
        for (int state = 0; state < states; state++) {
            alpha[state] = vector[state] * block.factors[state * BLOCK + step];
        }
        GP_UNROLL
        for (int to = 0; to < states; to++) {
            vector[to] = gp_hmm_small_product(matrix, alpha, states, to, false) * scale;
        }
    }
    GP_UNROLL
    for (int state = 0; state < states; state++) {
        lanes->vector[state] = vector[state];
    }
    lanes->least = least;
    lanes->power = power;
}

/* What the backward pass leaves of a block, as [step][state]: beta, and `after` for the step. */
struct backward_rows {
    gp_reals betas[BLOCK][MAX_N];
    gp_reals afters[BLOCK + 1][MAX_N]; /* the last is the next block's first */
};

/* A lane's beta is 0 until its tile's last step is reached, so until then it counts nothing. */
GP_INLINE void backward_block(struct lanes *lanes, int start, int states,
                              struct backward_rows *rows)
{
    const double *matrix = lanes->chain->panels.values;
    const struct block block = block_at(lanes, start);
    const int count = steps_in_block(lanes->longest, start);
    const uint32_t endings = lanes->endings[start / BLOCK];
    gp_reals beta[MAX_N];
    gp_reals least = lanes->least;
    GP_UNROLL
    for (int state = 0; state < states; state++) {
        beta[state] = lanes->vector[state];
        rows->afters[count][state] = lanes->after[state];
    }
    for (int step = count; step-- > 0;) {
        gp_reals weighted[MAX_N];
        gp_reals top = gp_vector_splat(GP_HMM_LOW);
        gp_reals power = {0};
        if (__builtin_expect(endings >> step & 1, 0)) {
            const gp_mask begins = lanes->length == start + step + 1;
            GP_UNROLL
            for (int state = 0; state < states; state++) {
                beta[state] = gp_vector_select(begins, lanes->last_backward[state], beta[state]);
            }
        }
        GP_UNROLL
        for (int state = 0; state < states; state++) {
            gp_hmm_track_range(beta[state], &top, &least);
            weighted[state] = beta[state] * block.factors[state * BLOCK + step];
            rows->betas[step][state] = beta[state] * SHRINK;
        }
        const gp_reals scale = gp_hmm_rescale(top, &power);
        GP_UNROLL
        for (int state = 0; state < states; state++) {
            rows->afters[step][state] = weighted[state] * (scale * SHRINK);
            beta[state] = gp_hmm_small_product(matrix, weighted, states, state, true) * scale;
        }
    }
    GP_UNROLL
    for (int state = 0; state < states; state++) {
        lanes->vector[state] = beta[state];
    }
    lanes->least = least;
}

/* Replaces the forward rows by posteriors, and the betas by alpha over the sum of alpha o beta.
 * That overflows only where beta is 0, and then any finite number will do. */
GP_INLINE void weigh_block(const struct block *block, int count, int states,
                           struct backward_rows *rows)
{
    for (int step = 0; step < count; step++) {
        gp_reals alpha[MAX_N];
        gp_reals joint[MAX_N];
        gp_reals total = gp_vector_splat(0x1p-800); /* far under any total but 0 */
        GP_UNROLL
        for (int state = 0; state < states; state++) {
            alpha[state] =
                block->weights[state * BLOCK + step] * block->factors[state * BLOCK + step];
            joint[state] = alpha[state] * rows->betas[step][state];
            total += joint[state];
        }
        const gp_reals inverse = 1 / total;
        GP_UNROLL
        for (int state = 0; state < states; state++) {
            block->weights[state * BLOCK + step] = joint[state] * inverse;
            rows->betas[step][state] =
                gp_vector_smaller(alpha[state] * (inverse * MAGNIFY), gp_vector_splat(0x1p500));
        }
    }
}

static void undo_floors(struct lanes *lanes, const struct block *block, int count,
                        struct backward_rows *rows)
{
    for (int step = 0; step < count; step++) {
        gp_reals excess = {0};
        for (int state = 0; state < lanes->chain->states; state++) {
            const gp_reals ratio = block->ratios[state * BLOCK + step];
            excess += block->weights[state * BLOCK + step] * (1 - ratio);
            block->weights[state * BLOCK + step] *= ratio;
            rows->betas[step][state] *= ratio;
            rows->afters[step][state] *= ratio;
        }
        lanes->least = gp_vector_if_greater(excess, gp_vector_splat(MAX_FLOORED_SHARE),
                                            gp_vector_splat(0), lanes->least);
    }
}

/* The transitions out of each step. A few rows at a time keep their sums in registers. */
GP_INLINE void count_pairs(struct lanes *lanes, int count, int states,
                           const struct backward_rows *rows)
{
    const int height = states <= 3 ? states : states % 2 == 0 && states <= 6 ? 2 : 1;
    for (int first = 0; first < states; first += height) {
        gp_reals sums[3][MAX_N];
        GP_UNROLL
        for (int from = 0; from < height; from++) {
            GP_UNROLL
            for (int to = 0; to < states; to++) {
                sums[from][to] = lanes->pairs[first + from][to];
            }
        }
        for (int step = 0; step < count; step++) {
            GP_UNROLL
            for (int from = 0; from < height; from++) {
                GP_UNROLL
                for (int to = 0; to < states; to++) {
                    gp_vector_accumulate(&sums[from][to], rows->betas[step][first + from],
                                         rows->afters[step + 1][to]);
                }
            }
        }
        GP_UNROLL
        for (int from = 0; from < height; from++) {
            GP_UNROLL
            for (int to = 0; to < states; to++) {
                lanes->pairs[first + from][to] = sums[from][to];
            }
        }
    }
}

GP_INLINE void run_passes(struct lanes *lanes, int states)
{
    _Alignas(64) struct backward_rows rows;
    int start = 0;
    for (; start < lanes->longest; start += BLOCK) {
        lanes->is_floored[start / BLOCK] =
            lanes->job->steps.symbols ? emit_symbols(lanes, start) : emit_values(lanes, start);
        forward_block(lanes, start, states);
    }
    memset(lanes->vector, 0, sizeof lanes->vector);
    lanes->least = gp_vector_splat(INFINITY);
    while ((start -= BLOCK) >= 0) {
        const struct block block = block_at(lanes, start);
        const int count = steps_in_block(lanes->longest, start);
        backward_block(lanes, start, states, &rows);
        weigh_block(&block, count, states, &rows);
        if (lanes->is_floored[start / BLOCK]) {
            undo_floors(lanes, &block, count, &rows);
        }
        if (lanes->job->pairs) {
            count_pairs(lanes, count, states, &rows);
        }
        memcpy(lanes->after, rows.afters[0], states * sizeof *lanes->after);
    }
}

static void start_tile(struct lanes *lanes, size_t lane)
{
    const struct gp_hmm_tile *tile = &lanes->job->tiles[lane];
    const int length = (int)tile->length;
    for (int state = 0; state < lanes->chain->states; state++) {
        lanes->vector[state][lane] = tile->forward[state];
        lanes->last_backward[state][lane] = tile->backward[state];
    }
    lanes->first[lane] = (int64_t)tile->first;
    lanes->length[lane] = length;
    lanes->endings[(length - 1) / BLOCK] |= 1U << (length - 1) % BLOCK;
    lanes->longest = length > lanes->longest ? length : lanes->longest;
}

/* Shortens the lane to the steps whose results count. */
static void finish_tile(struct lanes *lanes, size_t lane)
{
    const struct gp_hmm_tile_job *job = lanes->job;
    struct gp_hmm_tile *tile = &job->tiles[lane];
    const int states = lanes->chain->states;
    tile->underflow |= !(lanes->least[lane] > GP_HMM_LOW);
    lanes->length[lane] = tile->underflow ? 0 : lanes->length[lane] - tile->overlaps;
    for (int from = 0; from < states && job->pairs && !tile->underflow; from++) {
        job->initial[from] += tile->starts_sequence ? lanes->blocks[from * BLOCK][lane] : 0;
        for (int to = 0; to < states; to++) {
            job->pairs[gp_hmm_small_index(states, from, to)] +=
                lanes->pairs[from][to][lane] / MAGNIFY;
        }
    }
}

/* A sure state's weight, times the inverse of itself, may fall a bit short of 1. */
static void write_block(const struct lanes *lanes, int start)
{
    const size_t states = (size_t)lanes->chain->states;
    gp_reals *weights = block_at(lanes, start).weights;
    for (size_t index = 0; index < states * BLOCK; index++) {
        weights[index] = gp_vector_if_greater(weights[index], gp_vector_splat(1 - 0x1p-52),
                                              gp_vector_splat(1), weights[index]);
    }
    for (size_t lane = 0; lane < lanes->job->count; lane++) {
        const int count = steps_in_block((int)lanes->length[lane], start);
        for (size_t state = 0; state < states && count > 0; state++) {
            double *column = lanes->job->smoothed + (lanes->first[lane] + start) * states + state;
#pragma GCC unroll 4
            for (int step = 0; step < count; step++) {
                column[step * states] = weights[state * BLOCK + step][lane];
            }
        }
    }
}

static void sum_symbols(const struct lanes *lanes, int start)
{
    const int states = lanes->chain->states;
    const gp_reals *weights = block_at(lanes, start).weights;
    for (size_t lane = 0; lane < lanes->job->count; lane++) {
        const int count = steps_in_block((int)lanes->length[lane], start);
        for (int step = 0; step < count; step++) {
            const int symbol = lanes->job->steps.symbols[lanes->first[lane] + start + step];
            for (int state = 0; state < states && symbol + 1 < lanes->chain->symbols; state++) {
                lanes->job->statistics[symbol * states + state] +=
                    weights[state * BLOCK + step][lane];
            }
        }
    }
}

static void sum_values(const struct lanes *lanes, int start)
{
    gp_reals *weights = block_at(lanes, start).weights;
    if (gp_vector_which(lanes->length < start + BLOCK)) {
        for (int index = 0; index < lanes->chain->states * BLOCK; index++) {
            weights[index] = gp_vector_select(lanes->length > start + index % BLOCK, weights[index],
                                              gp_vector_splat(0));
        }
    }
    gather_block(lanes, start);
    GP_SIMD_TABLE(gp_hmm_emission)
        .accumulate(&lanes->chain->emitter, (const double *)lanes->columns, (const double *)weights,
                    (size_t)BLOCK * GP_LANES, lanes->job->statistics);
}

static void smooth(const struct gp_hmm_chain *chain, struct gp_hmm_tile_job *job, double *work)
{
    _Alignas(64) struct lanes lanes = {.least = gp_vector_splat(INFINITY),
                                       .chain = chain,
                                       .job = job,
                                       .columns = (gp_reals *)work,
                                       .blocks =
                                           (gp_reals *)work + (size_t)BLOCK * chain->emitter.width};
    for (size_t lane = 0; lane < job->count; lane++) {
        start_tile(&lanes, lane);
    }
    /* clang-format off */
    switch (chain->states) {
    case 1: run_passes(&lanes, 1); break;
    case 2: run_passes(&lanes, 2); break;
    case 3: run_passes(&lanes, 3); break;
    case 4: run_passes(&lanes, 4); break;
    case 5: run_passes(&lanes, 5); break;
    case 6: run_passes(&lanes, 6); break;
    case 7: run_passes(&lanes, 7); break;
    default: run_passes(&lanes, MAX_N);
    }
    /* clang-format on */
    for (size_t lane = 0; lane < job->count; lane++) {
        finish_tile(&lanes, lane);
    }
    for (int start = 0; start < lanes.longest; start += BLOCK) {
        (job->smoothed        ? write_block
         : job->steps.symbols ? sum_symbols
                              : sum_values)(&lanes, start);
    }
}

const struct gp_hmm_tile_kernels GP_SIMD_TABLE(gp_hmm_tile) = {GP_LANES, smooth};
