/* The forward and Viterbi recurrences of hmm.h in plain doubles, with one chunk in each SIMD lane
 * of two registers. A lane that finishes its chunk takes the next. */
#include "kernels/hmm/simd.h"

enum { VECTORS = 2, LANES = VECTORS * GP_LANES, MAX_PERMUTED_SYMBOLS = 16 };

/* One value for each lane. */
union across_lanes {
    gp_reals part[VECTORS];
    double lane[LANES];
};

struct lanes {
    union across_lanes top;   /* the largest entry of v */
    union across_lanes least; /* just under the least nonzero entry so far */
    union across_lanes power;
    union across_lanes scale; /* the scale factor of the last step */
    const struct gp_hmm_chain *chain;
    const struct gp_hmm_job *job;
    union across_lanes *vector;
    union across_lanes *weighted; /* v o e of the last step */
    union across_lanes *backpointers;
    double *by_state; /* emissions as [state][MAX_PERMUTED_SYMBOLS] */
    double *emitted;  /* [lane][step of the block][stride] */
    double emitted_powers[GP_HMM_BLOCK][LANES];
    int64_t at[LANES];
    uint32_t remaining[LANES]; /* steps; 0 in an idle lane */
    size_t chunk[LANES];
};

/* Where the lanes find their emissions. Each lane's next 8 symbols are the bytes of one word. */
struct lookup {
    union {
        gp_bits part[VECTORS];
        uint64_t lane[LANES];
    } symbols;
    const double *table;
    const double *by_state; /* null unless a permutation can replace the gather */
    bool has_symbols;
};

GP_INLINE uint64_t next_symbols(const uint8_t *at, int increment, int count)
{
    uint64_t word = 0;
    if (count == GP_HMM_BLOCK) {
        memcpy(&word, increment > 0 ? at : at - 7, sizeof word);
        return increment > 0 ? word : __builtin_bswap64(word);
    }
    for (int step = 0; step < count; step++) {
        word |= (uint64_t)at[step * increment] << 8 * step;
    }
    return word;
}

GP_RARE void emit_block(struct lanes *lanes, int count)
{
    const struct gp_hmm_chain *chain = lanes->chain;
    for (int lane = 0; lane < LANES; lane++) {
        double *logs = lanes->emitted + (size_t)lane * GP_HMM_BLOCK * chain->stride;
        for (int step = 0; step < count && lanes->remaining[lane]; step++) {
            const int64_t at = lanes->at[lane] + step * chain->increment;
            lanes->emitted_powers[step][lane] =
                gp_hmm_scaled_logs(chain, lanes->job->steps.values + at * chain->emitter.width,
                                   logs + step * chain->stride);
        }
        if (lanes->remaining[lane] && !chain->viterbi) {
            gp_hmm_floored_exps(logs, (size_t)count * chain->stride);
        }
    }
}

GP_INLINE void start_block(struct lanes *lanes, struct lookup *lookup, int count)
{
    const struct gp_hmm_chain *chain = lanes->chain;
    const uint8_t *symbols = lanes->job->steps.symbols;
    const int increment = chain->increment;
    lookup->has_symbols = symbols != NULL;
    lookup->table = symbols ? chain->by_symbol : lanes->emitted;
    lookup->by_state = symbols ? lanes->by_state : NULL;
    if (!symbols) {
        emit_block(lanes, count);
        return;
    }
    GP_UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        lookup->symbols.lane[lane] = next_symbols(symbols + lanes->at[lane], increment, count);
    }
}

GP_INLINE gp_bits find_rows(const struct lookup *lookup, int part, int step, int stride)
{
    const gp_bits rows = lookup->has_symbols
                             ? lookup->symbols.part[part] >> 8 * step & 255
                             : gp_vector_sequence(part * GP_LANES) * GP_HMM_BLOCK + step;
    return lookup->by_state ? rows : gp_vector_multiply_halves(rows, gp_vector_splat_bits(stride));
}

GP_INLINE gp_reals look_up(const struct lookup *lookup, gp_bits rows, int state)
{
#if GP_LANES == 8
    if (lookup->by_state) {
        const gp_reals *table = (const gp_reals *)(lookup->by_state + state * MAX_PERMUTED_SYMBOLS);
        return _mm512_permutex2var_pd(table[0], (__m512i)rows, table[1]);
    }
#endif
    return gp_vector_gather(lookup->table + state, rows);
}

GP_RARE void store_rows(const struct lanes *lanes, int step)
{
    const struct gp_hmm_trellis *trellis = &lanes->job->trellis;
    const int states = lanes->chain->states;
    for (int lane = 0; lane < LANES; lane++) {
        const int64_t at = lanes->at[lane] + step * lanes->chain->increment;
        if (lanes->remaining[lane] && trellis->rows) {
            for (int state = 0; state < states; state++) {
                trellis->rows[at * states + state] = lanes->vector[state].lane[lane];
            }
        }
        if (lanes->remaining[lane] && trellis->backpointers) {
            for (int state = 0; state < states; state++) {
                trellis->backpointers[at * states + state] =
                    (uint16_t)lanes->backpointers[state].lane[lane];
            }
        }
        if (lanes->remaining[lane] && trellis->powers) {
            trellis->powers[at] = lanes->power.lane[lane];
        }
    }
}

/* Finds the power of two that brings a part's largest entry to 2^TOP. */
GP_INLINE gp_reals rescale(struct lanes *lanes, int part)
{
    const gp_bits biased = gp_vector_to_bits(lanes->top.part[part]) >> 52;
    lanes->power.part[part] +=
        gp_vector_from_bits(biased | gp_to_bits(0x1p52)) - (0x1p52 + 1023 + GP_HMM_TOP);
    lanes->scale.part[part] = gp_vector_from_bits((2046 + GP_HMM_TOP - biased) << 52);
    return lanes->scale.part[part];
}

/* Tracks the extreme entries. The bits of 0, less 1, are a NaN, which the minimum ignores. */
GP_INLINE void track_range(gp_reals entry, gp_reals *top, gp_reals *least)
{
    *top = gp_vector_larger(entry, *top);
    *least = gp_vector_smaller(gp_vector_from_bits(gp_vector_to_bits(entry) - 1), *least);
}

/* `stride` is a constant here, so that a whole step stays in registers. */
GP_INLINE void step_small(struct lanes *lanes, const struct lookup *lookup, int step, int stride)
{
    const double *matrix = lanes->chain->panels.values;
    union across_lanes *const vector = lanes->vector;
    union across_lanes *const last_weighted = lanes->weighted;
    GP_UNROLL
    for (int part = 0; part < VECTORS; part++) {
        const gp_bits rows = find_rows(lookup, part, step, stride);
        const gp_reals scale = rescale(lanes, part);
        gp_reals weighted[GP_HMM_SMALL_N];
        gp_reals top = gp_vector_splat(GP_HMM_LOW);
        gp_reals least = lanes->least.part[part];
        GP_UNROLL
        for (int state = 0; state < stride; state++) {
            weighted[state] = vector[state].part[part] * look_up(lookup, rows, state);
            last_weighted[state].part[part] = weighted[state];
        }
        GP_UNROLL
        for (int to = 0; to < stride; to++) {
            const double *column =
                matrix + to / GP_HMM_PANEL * stride * GP_HMM_PANEL + to % GP_HMM_PANEL;
            gp_reals sum = weighted[0] * column[0];
            GP_UNROLL
            for (int from = 1; from < stride; from++) {
                sum = GP_MULTIPLY_ADD(weighted[from], gp_vector_splat(column[from * GP_HMM_PANEL]),
                                      sum);
            }
            vector[to].part[part] = sum * scale;
            track_range(sum * scale, &top, &least);
        }
        lanes->top.part[part] = top;
        lanes->least.part[part] = least;
    }
}

GP_INLINE void apply_emissions(struct lanes *lanes, const struct lookup *lookup, int step,
                               bool viterbi)
{
    const int states = lanes->chain->states;
    const union across_lanes *const vector = lanes->vector;
    union across_lanes *const weighted = lanes->weighted;
    for (int part = 0; part < VECTORS; part++) {
        const gp_bits rows = find_rows(lookup, part, step, lanes->chain->stride);
        for (int state = 0; state < states; state++) {
            const gp_reals factor = look_up(lookup, rows, state);
            const gp_reals entry = vector[state].part[part];
            weighted[state].part[part] = viterbi ? entry + factor : entry * factor;
        }
    }
}

GP_INLINE void sum_panel(struct lanes *lanes, int panel)
{
    const struct gp_hmm_panels panels = lanes->chain->panels;
    gp_reals sums[GP_HMM_PANEL * VECTORS] = {0};
#pragma GCC unroll 4
    for (size_t entry = panels.starts[panel]; entry < panels.starts[panel + 1]; entry++) {
        const union across_lanes *weighted = &lanes->weighted[panels.rows[entry]];
        const double *values = panels.values + entry * GP_HMM_PANEL;
        GP_UNROLL
        for (int index = 0; index < GP_HMM_PANEL * VECTORS; index++) {
            gp_vector_accumulate(&sums[index], weighted->part[index % VECTORS],
                                 gp_vector_splat(values[index / VECTORS]));
        }
    }
    GP_UNROLL
    for (int index = 0; index < GP_HMM_PANEL * VECTORS; index++) {
        const int part = index % VECTORS;
        const gp_reals entry = sums[index] * lanes->scale.part[part];
        lanes->vector[panel * GP_HMM_PANEL + index / VECTORS].part[part] = entry;
        track_range(entry, &lanes->top.part[part], &lanes->least.part[part]);
    }
}

GP_INLINE void step_panels(struct lanes *lanes, const struct lookup *lookup, int step)
{
    apply_emissions(lanes, lookup, step, false);
    for (int part = 0; part < VECTORS; part++) {
        rescale(lanes, part);
        lanes->top.part[part] = gp_vector_splat(GP_HMM_LOW);
    }
    for (int panel = 0; panel * GP_HMM_PANEL < lanes->chain->states; panel++) {
        sum_panel(lanes, panel);
    }
}

/* Rows are in ascending order and only a better score wins, so a tie goes to the lowest state. */
GP_INLINE gp_reals best_of_panel(struct lanes *lanes, int panel, int part, bool stores,
                                 gp_reals top)
{
    const struct gp_hmm_panels panels = lanes->chain->panels;
    const gp_reals none = gp_vector_splat(-INFINITY);
    gp_reals best[GP_HMM_PANEL] = {none, none, none, none};
    gp_reals backpointers[GP_HMM_PANEL] = {0};
    for (size_t entry = panels.starts[panel]; entry < panels.starts[panel + 1]; entry++) {
        const gp_reals weighted = lanes->weighted[panels.rows[entry]].part[part];
        const gp_reals row = gp_vector_splat(panels.rows[entry]);
        GP_UNROLL
        for (int column = 0; column < GP_HMM_PANEL; column++) {
            const gp_reals score = weighted + panels.values[entry * GP_HMM_PANEL + column];
            backpointers[column] =
                gp_vector_select(score > best[column], row, backpointers[column]);
            best[column] = gp_vector_larger(score, best[column]);
        }
    }
    GP_UNROLL
    for (int column = 0; column < GP_HMM_PANEL; column++) {
        lanes->vector[panel * GP_HMM_PANEL + column].part[part] = best[column];
        if (stores) {
            lanes->backpointers[panel * GP_HMM_PANEL + column].part[part] = backpointers[column];
        }
        top = gp_vector_larger(best[column], top);
    }
    return top;
}

GP_INLINE void step_viterbi(struct lanes *lanes, const struct lookup *lookup, int step, bool stores)
{
    const int states = lanes->chain->states;
    apply_emissions(lanes, lookup, step, true);
    for (int part = 0; part < VECTORS; part++) {
        gp_reals top = gp_vector_splat(-INFINITY);
        for (int panel = 0; panel * GP_HMM_PANEL < states; panel++) {
            top = best_of_panel(lanes, panel, part, stores, top);
        }
        top = gp_vector_select(top > -INFINITY, top, gp_vector_splat(0));
        for (int state = 0; state < states; state++) {
            lanes->vector[state].part[part] -= top;
        }
    }
}

/* `stride` is a constant for a small N, and otherwise 0. */
GP_INLINE void forward_block(struct lanes *lanes, const struct lookup *lookup, int count,
                             int stride)
{
    const bool stores = lanes->job->trellis.rows != NULL;
    for (int step = 0; step < count; step++) {
        if (stores) {
            store_rows(lanes, step);
        }
        for (int part = 0; part < VECTORS && !lookup->has_symbols; part++) {
            lanes->power.part[part] += *(gp_reals *)&lanes->emitted_powers[step][part * GP_LANES];
        }
        if (stride) {
            step_small(lanes, lookup, step, stride);
        } else {
            step_panels(lanes, lookup, step);
        }
    }
}

GP_INLINE void viterbi_block(struct lanes *lanes, const struct lookup *lookup, int count)
{
    for (int step = 0; step < count; step++) {
        if (lanes->job->trellis.backpointers) {
            step_viterbi(lanes, lookup, step, true);
            store_rows(lanes, step);
        } else {
            step_viterbi(lanes, lookup, step, false);
        }
    }
}

static void advance_block(struct lanes *lanes, int count)
{
    const int stride = lanes->chain->stride;
    const int increment = lanes->chain->increment;
    struct lookup lookup;
    start_block(lanes, &lookup, count);
    if (lanes->chain->viterbi) {
        viterbi_block(lanes, &lookup, count);
    } else if (stride == 2) {
        forward_block(lanes, &lookup, count, 2);
    } else if (stride == 4) {
        forward_block(lanes, &lookup, count, 4);
    } else if (stride == GP_HMM_SMALL_N) {
        forward_block(lanes, &lookup, count, GP_HMM_SMALL_N);
    } else {
        forward_block(lanes, &lookup, count, 0);
    }
    for (int lane = 0; lane < LANES; lane++) {
        lanes->at[lane] += count * increment;
    }
}

static void start_chunk(struct lanes *lanes, int lane, size_t index)
{
    const struct gp_hmm_chunk chunk = lanes->job->chunks[index];
    const double *vector = lanes->job->vectors + (size_t)chunk.from * lanes->chain->stride;
    double top = GP_HMM_LOW;
    for (int state = 0; state < lanes->chain->stride; state++) {
        lanes->vector[state].lane[lane] = vector[state];
        top = gp_larger(vector[state], top);
    }
    lanes->top.lane[lane] = top;
    lanes->least.lane[lane] = INFINITY;
    lanes->power.lane[lane] = 0;
    lanes->at[lane] = chunk.first;
    lanes->remaining[lane] = chunk.length;
    lanes->chunk[lane] = index;
}

static void finish_chunk(const struct lanes *lanes, int lane)
{
    const struct gp_hmm_chain *chain = lanes->chain;
    const int32_t to = lanes->job->chunks[lanes->chunk[lane]].to;
    double sum = 0;
    double top = -INFINITY;
    int best = -1;
    for (int state = 0; state < chain->states; state++) {
        const double weighted = lanes->weighted[state].lane[lane];
        sum += weighted;
        best = weighted > top ? state : best;
        top = gp_larger(weighted, top);
    }
    for (int state = 0; state < chain->stride && to >= 0; state++) {
        lanes->job->vectors[(size_t)to * chain->stride + state] = lanes->vector[state].lane[lane];
    }
    const double total = sum * lanes->scale.lane[lane];
    const bool underflow = lanes->least.lane[lane] <= GP_HMM_LOW || gp_hmm_underflows(total);
    lanes->job->results[lanes->chunk[lane]] = (struct gp_hmm_result){
        lanes->power.lane[lane], chain->viterbi ? best : total, underflow && !chain->viterbi};
}

/* Starts waiting chunks in idle lanes; lanes still idle read a busy lane's observations. Returns
 * the number of steps until the next chunk ends. */
static uint32_t fill_lanes(struct lanes *lanes, size_t *next)
{
    uint32_t steps = 0;
    int busy = 0;
    for (int lane = 0; lane < LANES; lane++) {
        if (lanes->remaining[lane] == 0 && *next < lanes->job->count) {
            start_chunk(lanes, lane, (*next)++);
        }
        if (lanes->remaining[lane] && (steps == 0 || lanes->remaining[lane] < steps)) {
            steps = lanes->remaining[lane];
            busy = lane;
        }
    }
    for (int lane = 0; lane < LANES; lane++) {
        lanes->at[lane] = lanes->at[lanes->remaining[lane] ? lane : busy];
    }
    return steps;
}

static void partition_work(struct lanes *lanes, double *work)
{
    const struct gp_hmm_chain *chain = lanes->chain;
    const size_t rows = (size_t)chain->stride + 8;
    const bool has_symbols = lanes->job->steps.symbols != NULL;
    memset(work, 0, sizeof(union across_lanes) * rows * (has_symbols ? 3 : 4 + GP_HMM_BLOCK));
    lanes->vector = (union across_lanes *)work;
    lanes->weighted = lanes->vector + rows;
    lanes->backpointers = lanes->weighted + rows;
    lanes->emitted = (double *)(lanes->backpointers + rows);
    if (GP_LANES == 8 && has_symbols && chain->symbols <= MAX_PERMUTED_SYMBOLS) {
        lanes->by_state = lanes->emitted;
        for (int index = 0; index < chain->stride * chain->symbols; index++) {
            lanes->by_state[index % chain->stride * MAX_PERMUTED_SYMBOLS + index / chain->stride] =
                chain->by_symbol[index];
        }
    }
    for (int lane = 0; lane < LANES; lane++) {
        lanes->top.lane[lane] = GP_HMM_LOW;
    }
}

static void advance(const struct gp_hmm_chain *chain, const struct gp_hmm_job *job, double *work)
{
    _Alignas(64) struct lanes lanes = {.chain = chain, .job = job};
    size_t next = 0;
    partition_work(&lanes, work);
    for (uint32_t steps = 0; (steps = fill_lanes(&lanes, &next)) > 0;) {
        for (uint32_t done = 0; done < steps; done += GP_HMM_BLOCK) {
            advance_block(&lanes, steps - done < GP_HMM_BLOCK ? (int)(steps - done) : GP_HMM_BLOCK);
        }
        for (int lane = 0; lane < LANES; lane++) {
            if (lanes.remaining[lane] && (lanes.remaining[lane] -= steps) == 0) {
                finish_chunk(&lanes, lane);
            }
        }
    }
}

const struct gp_hmm_fast_kernels GP_SIMD_TABLE(gp_hmm_forward) = {LANES, advance};
