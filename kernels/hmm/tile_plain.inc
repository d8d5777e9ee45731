/* Part of tile_simd.c: the two passes in plain doubles.
 *
 * They use floored likelihoods and watch for underflow, as hmm.h explains. A posterior is
 * proportional to its own state's likelihood, so there the floor is undone by a ratio. */

/* Keeps the product of a forward and a backward row within the doubles. */
#define SHRINK 0x1p-450

/* Transitions are counted times this, so that rare ones do not underflow. */
#define MAGNIFY 0x1p200

/* The most of a step's posterior that the floors may account for. */
#define MAX_FLOORED_SHARE 0x1p-47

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
    gather_symbols(lanes, start, symbols);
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
        tile->underflow = !(lanes->least[lane] > GP_HMM_LOW) || gp_hmm_underflows(total);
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
    gp_reals betas[BLOCK * MAX_N];
    gp_reals afters[(BLOCK + 1) * MAX_N]; /* the last is the next block's first */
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
        rows->afters[count * states + state] = lanes->after[state];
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
            rows->betas[step * states + state] = beta[state] * SHRINK;
        }
        const gp_reals scale = gp_hmm_rescale(top, &power);
        GP_UNROLL
        for (int state = 0; state < states; state++) {
            rows->afters[step * states + state] = weighted[state] * (scale * SHRINK);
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
            joint[state] = alpha[state] * rows->betas[step * states + state];
            total += joint[state];
        }
        const gp_reals inverse = 1 / total;
        GP_UNROLL
        for (int state = 0; state < states; state++) {
            block->weights[state * BLOCK + step] = joint[state] * inverse;
            rows->betas[step * states + state] =
                gp_vector_smaller(alpha[state] * (inverse * MAGNIFY), gp_vector_splat(0x1p500));
        }
    }
}

static void undo_floors(struct lanes *lanes, const struct block *block, int count,
                        struct backward_rows *rows)
{
    const int states = lanes->chain->states;
    for (int step = 0; step < count; step++) {
        gp_reals excess = {0};
        for (int state = 0; state < states; state++) {
            const gp_reals ratio = block->ratios[state * BLOCK + step];
            excess += block->weights[state * BLOCK + step] * (1 - ratio);
            block->weights[state * BLOCK + step] *= ratio;
            rows->betas[step * states + state] *= ratio;
            rows->afters[step * states + state] *= ratio;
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
                    gp_vector_accumulate(&sums[from][to], rows->betas[step * states + first + from],
                                         rows->afters[(step + 1) * states + to]);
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
    while (has_outputs(lanes->job) && (start -= BLOCK) >= 0) {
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
        memcpy(lanes->after, rows.afters, states * sizeof *lanes->after);
    }
}

static void run_plain(struct lanes *lanes)
{
    /* clang-format off */
    switch (lanes->chain->states) {
    case 1: run_passes(lanes, 1); break;
    case 2: run_passes(lanes, 2); break;
    case 3: run_passes(lanes, 3); break;
    case 4: run_passes(lanes, 4); break;
    case 5: run_passes(lanes, 5); break;
    case 6: run_passes(lanes, 6); break;
    case 7: run_passes(lanes, 7); break;
    default: run_passes(lanes, MAX_N);
    }
    /* clang-format on */
    for (size_t lane = 0; lane < lanes->job->count; lane++) {
        lanes->job->tiles[lane].underflow |= !(lanes->least[lane] > GP_HMM_LOW);
    }
    for (int from = 0; from < lanes->chain->states; from++) {
        for (int to = 0; to < lanes->chain->states; to++) {
            lanes->pairs[from][to] *= 1 / MAGNIFY;
        }
    }
}
