/* The forward-backward algorithm for a small N, with one tile in each SIMD lane. A tile is short
 * enough for its emission likelihoods and forward rows to stay in the cache, so the backward pass
 * turns them into posteriors and expected transitions as it goes, and no trellis is written. */
#include "kernels/hmm/lane_emissions.h"
#include "kernels/hmm/tile.h"

enum { BLOCK = GP_HMM_TILE_BLOCK, BLOCKS = GP_HMM_LONGEST_TILE / BLOCK, MAX_N = GP_HMM_SMALL_N };

/* Each is [state][step]. */
struct block {
    gp_reals *weights; /* the forward rows, until the posteriors replace them */
    gp_reals *factors;
    union {
        gp_reals
            *ratios; /* of the true likelihood to its factor; set only if some factor is floored */
        gp_reals *exponents; /* in extended range, those of the forward rows */
    };
    gp_reals *factor_exponents;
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
    gp_reals *rare = weights + (size_t)BLOCKS * 2 * size;
    return (struct block){weights, weights + size, {rare}, rare + size};
}

GP_INLINE bool has_outputs(const struct gp_hmm_tile_job *job)
{
    return job->smoothed || job->pairs;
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

/* Past the end of its tile, a lane gets missing observations. */
static void gather_symbols(const struct lanes *lanes, int start, uint64_t (*symbols)[GP_LANES])
{
    const int missing = lanes->chain->symbols - 1;
    for (int lane = 0; lane < GP_LANES; lane++) {
        const int64_t first = lanes->first[lane] + start;
        const int64_t available = lanes->length[lane] - start;
        for (int step = 0; step < BLOCK; step++) {
            symbols[step][lane] =
                step < available ? lanes->job->steps.symbols[first + step] : missing;
        }
    }
}

#include "kernels/hmm/tile_extended.inc"
#include "kernels/hmm/tile_plain.inc"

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
    const struct gp_hmm_tile *tile = &job->tiles[lane];
    const int states = lanes->chain->states;
    double *pairs = job->needs_extended ? job->transitions : job->pairs;
    lanes->length[lane] = tile->underflow ? 0 : lanes->length[lane] - tile->overlaps;
    for (int from = 0; from < states && job->pairs && !tile->underflow; from++) {
        job->initial[from] += tile->starts_sequence ? lanes->blocks[from * BLOCK][lane] : 0;
        for (int to = 0; to < states; to++) {
            pairs[gp_hmm_small_index(states, from, to)] += lanes->pairs[from][to][lane];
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
    (job->needs_extended ? run_extended : run_plain)(&lanes);
    for (size_t lane = 0; lane < job->count; lane++) {
        finish_tile(&lanes, lane);
    }
    for (int start = 0; start < lanes.longest && has_outputs(job); start += BLOCK) {
        (job->smoothed        ? write_block
         : job->steps.symbols ? sum_symbols
                              : sum_values)(&lanes, start);
    }
}

const struct gp_hmm_tile_kernels GP_SIMD_TABLE(gp_hmm_tile) = {GP_LANES, smooth};
