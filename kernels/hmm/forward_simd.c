/* The forward and Viterbi recurrences of hmm.h in plain doubles, with one chunk in each SIMD lane
 * of two registers. A lane that finishes its chunk takes the next. */
#include "kernels/hmm/lane_emissions.h"

#include <float.h>

enum { VECTORS = 2, LANES = VECTORS * GP_LANES, MAX_PERMUTED_SYMBOLS = 16 };

/* One value for each lane. */
union across_lanes {
    gp_reals part[VECTORS];
    double lane[LANES];
};

union lane_words {
    gp_bits part[VECTORS];
    uint64_t lane[LANES];
};

struct lanes {
    union across_lanes top;   /* the largest entry of v */
    union across_lanes least; /* just under the least nonzero entry so far */
    union across_lanes power;
    union across_lanes scale; /* the scale factor of the last step */
    struct gp_hmm_scales emitted_scales[VECTORS];
    union lane_words packed[GP_HMM_MAX_BLOCK]; /* the block's backpointers, for a small N */
    const struct gp_hmm_chain *chain;
    const struct gp_hmm_job *job;
    union across_lanes *vector;
    union across_lanes *weighted; /* v o e of the last step */
    union across_lanes *backpointers;
    double *by_state;  /* emissions as [state][MAX_PERMUTED_SYMBOLS] */
    gp_reals *emitted; /* [part][stride][step of the block], in the order of the data */
    gp_reals *columns;
    int block; /* the most steps in a block */
    int64_t at[LANES];
    uint32_t remaining[LANES]; /* steps; 0 in an idle lane */
    size_t chunk[LANES];
    uint64_t clock;      /* the steps taken before this block */
    uint64_t due[LANES]; /* the clock at which a lane next stores a row */
    uint64_t next_due;
    int64_t row[LANES]; /* where it stores it */
};

/* Where the lanes find their emissions. Each lane's next 8 symbols are the bytes of one word. */
struct lookup {
    union lane_words symbols;
    const double *table;
    const double *by_state;  /* null unless a permutation can replace the gather */
    const gp_reals *emitted; /* from the first step */
    bool has_symbols;
    int first_step; /* in `emitted`, which a backward chain reads from the end */
    int increment;
    int spacing; /* from one state to the next in `emitted` */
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

/* A block's emissions take up this many steps. */
GP_INLINE int padded(int count)
{
    return (count + GP_HMM_BLOCK - 1) / GP_HMM_BLOCK * GP_HMM_BLOCK;
}

static void emit_block(struct lanes *lanes, int count)
{
    const struct gp_hmm_chain *chain = lanes->chain;
    const size_t steps = (size_t)padded(count);
    for (int part = 0; part < VECTORS; part++) {
        gp_reals *logs = lanes->emitted + (size_t)part * chain->stride * steps;
        const gp_mask first =
            *(const gp_mask *)&lanes->at[part * GP_LANES] - (chain->increment > 0 ? 0 : count - 1);
        gp_hmm_gather_columns(lanes->job->steps.values, (size_t)chain->emitter.width, first,
                              count + (gp_mask){0}, steps, lanes->columns);
        gp_hmm_column_logs(&chain->emitter, lanes->columns, steps, logs);
        if (chain->viterbi) {
            gp_hmm_logs_to_scores(logs, chain->states, steps);
        } else {
            gp_hmm_logs_to_factors(logs, chain->states, steps, logs, &lanes->emitted_scales[part]);
        }
    }
}

GP_INLINE void start_block(struct lanes *lanes, struct lookup *lookup, int count, bool has_symbols)
{
    const uint8_t *symbols = lanes->job->steps.symbols;
    const int increment = lanes->chain->increment;
    lookup->has_symbols = has_symbols;
    lookup->table = lanes->chain->by_symbol;
    lookup->by_state = lanes->by_state;
    lookup->emitted = lanes->emitted + (increment > 0 ? 0 : count - 1);
    lookup->increment = increment;
    lookup->first_step = increment > 0 ? 0 : count - 1;
    lookup->spacing = padded(count);
    if (!has_symbols) {
        emit_block(lanes, count);
        return;
    }
    GP_UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        lookup->symbols.lane[lane] = next_symbols(symbols + lanes->at[lane], increment, count);
    }
}

/* The emissions of one step in one part of the lanes. */
struct emissions {
    const gp_reals *emitted;
    gp_bits rows;
};

GP_INLINE struct emissions find_emissions(const struct lookup *lookup, int part, int step,
                                          int stride)
{
    if (!lookup->has_symbols) {
        return (struct emissions){
            lookup->emitted + (part * stride * lookup->spacing + step * lookup->increment), {0}};
    }
    const gp_bits rows = lookup->symbols.part[part] >> 8 * step & 255;
    return (struct emissions){
        NULL,
        lookup->by_state ? rows : gp_vector_multiply_halves(rows, gp_vector_splat_bits(stride))};
}

GP_INLINE gp_reals look_up(const struct lookup *lookup, const struct emissions *found, int state)
{
    if (!lookup->has_symbols) {
        return found->emitted[state * lookup->spacing];
    }
#if GP_LANES == 8
    if (lookup->by_state) {
        const gp_reals *table = (const gp_reals *)(lookup->by_state + state * MAX_PERMUTED_SYMBOLS);
        return _mm512_permutex2var_pd(table[0], (__m512i)found->rows, table[1]);
    }
#endif
    return gp_vector_gather(lookup->table + state, found->rows);
}

/* Stores the rows of the lanes that are due. */
GP_RARE void store_rows(struct lanes *lanes)
{
    const struct gp_hmm_trellis *trellis = &lanes->job->trellis;
    const int states = lanes->chain->states;
    const uint64_t now = lanes->next_due;
    uint64_t next_due = UINT64_MAX;
    for (int lane = 0; lane < LANES; lane++) {
        if (lanes->remaining[lane] && lanes->due[lane] == now) {
            const int64_t row = lanes->row[lane];
            for (int state = 0; state < states; state++) {
                trellis->rows[row * states + state] = lanes->vector[state].lane[lane];
            }
            if (trellis->powers) {
                trellis->powers[row] = lanes->power.lane[lane];
            }
            lanes->row[lane] += lanes->chain->increment;
            lanes->due[lane] += trellis->spacing ? trellis->spacing : 1;
        }
        if (lanes->remaining[lane] && lanes->due[lane] < next_due) {
            next_due = lanes->due[lane];
        }
    }
    lanes->next_due = next_due;
}

GP_INLINE gp_reals rescale(struct lanes *lanes, int part)
{
    lanes->scale.part[part] = gp_hmm_rescale(lanes->top.part[part], &lanes->power.part[part]);
    return lanes->scale.part[part];
}

/* `size` is a constant from N up to the stride, so that a whole step stays in registers. */
GP_INLINE void step_small(struct lanes *lanes, const struct lookup *lookup, int step, int size)
{
    const double *matrix = lanes->chain->panels.values;
    union across_lanes *const vector = lanes->vector;
    union across_lanes *const last_weighted = lanes->weighted;
    GP_UNROLL
    for (int part = 0; part < VECTORS; part++) {
        const struct emissions found =
            find_emissions(lookup, part, step, gp_hmm_small_stride(size));
        const gp_reals scale = rescale(lanes, part);
        gp_reals weighted[GP_HMM_SMALL_N];
        gp_reals top = gp_vector_splat(GP_HMM_LOW);
        gp_reals least = lanes->least.part[part];
        GP_UNROLL
        for (int state = 0; state < size; state++) {
            weighted[state] = vector[state].part[part] * look_up(lookup, &found, state);
            last_weighted[state].part[part] = weighted[state];
        }
        GP_UNROLL
        for (int to = 0; to < size; to++) {
            const gp_reals entry = gp_hmm_small_product(matrix, weighted, size, to, false) * scale;
            vector[to].part[part] = entry;
            gp_hmm_track_range(entry, &top, &least);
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
        const struct emissions found = find_emissions(lookup, part, step, lanes->chain->stride);
        for (int state = 0; state < states; state++) {
            const gp_reals factor = look_up(lookup, &found, state);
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
        gp_hmm_track_range(entry, &lanes->top.part[part], &lanes->least.part[part]);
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
                gp_vector_if_greater(score, best[column], row, backpointers[column]);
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

/* The best score into a state, and in `packed` its backpointer. Ties go as in best_of_panel. */
GP_INLINE gp_reals best_of_small(const double *matrix, const gp_reals *weighted, int size, int to,
                                 gp_bits *packed)
{
    gp_reals best = weighted[0] + matrix[gp_hmm_small_index(size, 0, to)];
    gp_reals backpointer = {0};
    GP_UNROLL
    for (int from = 1; from < size; from++) {
        const gp_reals score = weighted[from] + matrix[gp_hmm_small_index(size, from, to)];
        backpointer = gp_vector_if_greater(
            score, best, gp_vector_from_bits(gp_vector_splat_bits(from)), backpointer);
        best = gp_vector_larger(score, best);
    }
    *packed |= gp_vector_to_bits(backpointer) << 4 * to;
    return best;
}

GP_INLINE void step_viterbi_small(struct lanes *lanes, const struct lookup *lookup, int step,
                                  int size, bool stores)
{
    const double *matrix = lanes->chain->panels.values;
    union across_lanes *const vector = lanes->vector;
    union across_lanes *const last_weighted = lanes->weighted;
    for (int part = 0; part < VECTORS; part++) {
        const struct emissions found =
            find_emissions(lookup, part, step, gp_hmm_small_stride(size));
        gp_reals weighted[GP_HMM_SMALL_N];
        gp_reals best[GP_HMM_SMALL_N];
        gp_reals top = gp_vector_splat(-DBL_MAX); /* finite, so that -inf less it stays -inf */
        gp_bits packed = {0};
        GP_UNROLL
        for (int state = 0; state < size; state++) {
            weighted[state] = vector[state].part[part] + look_up(lookup, &found, state);
            last_weighted[state].part[part] = weighted[state];
        }
        GP_UNROLL
        for (int to = 0; to < size; to++) {
            best[to] = best_of_small(matrix, weighted, size, to, &packed);
            top = gp_vector_larger(best[to], top);
        }
        GP_UNROLL
        for (int state = 0; state < size; state++) {
            vector[state].part[part] = best[state] - top;
        }
        if (stores) {
            lanes->packed[step].part[part] = packed;
        }
    }
}

static void store_backpointers(const struct lanes *lanes, int step)
{
    const int states = lanes->chain->states;
    uint16_t *backpointers = (uint16_t *)lanes->job->trellis.backpointers;
    for (int lane = 0; lane < LANES; lane++) {
        for (int state = 0; state < states && lanes->remaining[lane]; state++) {
            backpointers[(lanes->at[lane] + step) * states + state] =
                (uint16_t)lanes->backpointers[state].lane[lane];
        }
    }
}

static void store_packed(const struct lanes *lanes, int count)
{
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t *words = (uint32_t *)lanes->job->trellis.backpointers + lanes->at[lane];
        if (lanes->remaining[lane]) {
#pragma GCC unroll 8
            for (int step = 0; step < count; step++) {
                words[step] = (uint32_t)lanes->packed[step].lane[lane];
            }
        }
    }
}

/* `size` is a constant for a small N, and otherwise 0. */
GP_INLINE void forward_block(struct lanes *lanes, const struct lookup *lookup, int count, int size)
{
    for (int step = 0; step < count; step++) {
        if (lanes->clock + step == lanes->next_due) {
            store_rows(lanes);
        }
        for (int part = 0; part < VECTORS && !lookup->has_symbols; part++) {
            lanes->power.part[part] +=
                lanes->emitted_scales[part].powers[lookup->first_step + step * lookup->increment];
        }
        if (size) {
            step_small(lanes, lookup, step, size);
        } else {
            step_panels(lanes, lookup, step);
        }
    }
}

GP_INLINE void viterbi_block(struct lanes *lanes, const struct lookup *lookup, int count, int size,
                             bool stores)
{
    for (int step = 0; step < count; step++) {
        if (size) {
            step_viterbi_small(lanes, lookup, step, size, stores);
        } else {
            step_viterbi(lanes, lookup, step, stores);
        }
        if (stores && !size) {
            store_backpointers(lanes, step);
        }
    }
    if (stores && size) {
        store_packed(lanes, count);
    }
}

GP_INLINE void run_block(struct lanes *lanes, const struct lookup *lookup, int count, int size)
{
    if (!lanes->chain->viterbi) {
        forward_block(lanes, lookup, count, size);
    } else if (lanes->job->trellis.backpointers) {
        viterbi_block(lanes, lookup, count, size, true);
    } else {
        viterbi_block(lanes, lookup, count, size, false);
    }
}

GP_INLINE void advance_block(struct lanes *lanes, int count, bool has_symbols)
{
    const int states = lanes->chain->states;
    const int increment = lanes->chain->increment;
    struct lookup lookup;
    start_block(lanes, &lookup, count, has_symbols);
    if (states <= 2) {
        run_block(lanes, &lookup, count, 2);
    } else if (states == 3) {
        run_block(lanes, &lookup, count, 3);
    } else if (states == 4) {
        run_block(lanes, &lookup, count, 4);
    } else if (states <= GP_HMM_SMALL_N) {
        run_block(lanes, &lookup, count, GP_HMM_SMALL_N);
    } else {
        run_block(lanes, &lookup, count, 0);
    }
    for (int lane = 0; lane < LANES; lane++) {
        lanes->at[lane] += count * increment;
    }
    lanes->clock += (uint64_t)count;
}

static void advance_symbols(struct lanes *lanes, int count)
{
    advance_block(lanes, count, true);
}

static void advance_values(struct lanes *lanes, int count)
{
    advance_block(lanes, count, false);
}

/* Finds the first step from the lane's position whose row the trellis wants. */
static void schedule_rows(struct lanes *lanes, int lane)
{
    const int64_t spacing = lanes->job->trellis.spacing ? lanes->job->trellis.spacing : 1;
    const int increment = lanes->chain->increment;
    lanes->row[lane] = (lanes->at[lane] + (increment > 0 ? spacing - 1 : 0)) / spacing;
    lanes->due[lane] = lanes->clock + (lanes->row[lane] * spacing - lanes->at[lane]) * increment;
    lanes->next_due = lanes->due[lane] < lanes->next_due ? lanes->due[lane] : lanes->next_due;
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
    if (lanes->job->trellis.rows) {
        schedule_rows(lanes, lane);
    }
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
    lanes->block = has_symbols ? GP_HMM_BLOCK : gp_hmm_value_block(chain);
    memset(work, 0, sizeof(union across_lanes) * rows * (has_symbols ? 3 : 3 + lanes->block));
    lanes->vector = (union across_lanes *)work;
    lanes->weighted = lanes->vector + rows;
    lanes->backpointers = lanes->weighted + rows;
    lanes->emitted = (gp_reals *)(lanes->backpointers + rows);
    lanes->columns = lanes->emitted + VECTORS * rows * lanes->block;
    if (GP_LANES == 8 && has_symbols && chain->symbols <= MAX_PERMUTED_SYMBOLS) {
        lanes->by_state = (double *)lanes->emitted;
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
    _Alignas(64) struct lanes lanes = {.chain = chain, .job = job, .next_due = UINT64_MAX};
    size_t next = 0;
    partition_work(&lanes, work);
    for (uint32_t steps = 0; (steps = fill_lanes(&lanes, &next)) > 0;) {
        for (int64_t left = steps; left > 0; left -= lanes.block) {
            (job->steps.symbols ? advance_symbols : advance_values)(
                &lanes, left < lanes.block ? (int)left : lanes.block);
        }
        for (int lane = 0; lane < LANES; lane++) {
            if (lanes.remaining[lane] && (lanes.remaining[lane] -= steps) == 0) {
                finish_chunk(&lanes, lane);
            }
        }
    }
}

const struct gp_hmm_fast_kernels GP_SIMD_TABLE(gp_hmm_forward) = {LANES, advance};
