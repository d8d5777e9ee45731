/* Finds the rows at the tiles' checkpoints. A sweep can always do so, but most models forget fast
 * enough for a shortcut. After any step, v is a sum of multiples of A's rows. If a short run up to
 * a checkpoint turns all those rows into proportional vectors, then v there is proportional too. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/sweep.h"
#include "lib/jobs/hmm/engine/tiles.h"

#include <stdatomic.h>

enum {
    SPACING = GP_HMM_TILE_SPACING,
    MAX_N = GP_HMM_SMALL_N,
    CHECKPOINTS_PER_TASK = 64,
    MAX_CHUNKS = CHECKPOINTS_PER_TASK * MAX_N,
    MAX_STEPS_PER_TASK = CHECKPOINTS_PER_TASK * SPACING, /* a sweep would take no more */
    INITIAL = MAX_N,                                     /* the vector after A's rows */
    FIRST_RESULT = INITIAL + 1,
    BACKOFF_PASSES = 8
};

struct shortcut {
    const struct gp_hmm_engine *engine;
    enum gp_hmm_direction direction;
    const struct gp_hmm_chain *chain;
    double starts[FIRST_RESULT * MAX_N];
    bool is_plain[FIRST_RESULT]; /* the start fits in plain doubles */
    atomic_bool has_failed;
    atomic_size_t runs;
    atomic_size_t repeats; /* runs that were too short */
};

/* One task's checkpoints that are yet to be found, and their runs. Steps count from `origin`. */
struct pending {
    size_t origin;
    size_t steps[CHECKPOINTS_PER_TASK];
    size_t
        room[CHECKPOINTS_PER_TASK]; /* the sequence's steps before it, in the chain's direction */
    size_t count;
    struct gp_hmm_chunk chunks[MAX_CHUNKS];
    struct gp_hmm_result results[MAX_CHUNKS];
    double vectors[(FIRST_RESULT + MAX_CHUNKS) * MAX_N];
};

static struct gp_extended *start_of(const struct shortcut *shortcut, int vector)
{
    const struct gp_hmm_chain *chain = shortcut->chain;
    return vector == INITIAL
               ? shortcut->engine->initial[shortcut->direction].entries
               : (struct gp_extended *)chain->exact_transitions + vector * chain->stride;
}

static void run_up(const struct shortcut *shortcut, struct pending *pending, size_t lead,
                   int worker)
{
    const struct gp_hmm_chain *chain = shortcut->chain;
    struct gp_hmm_job job = {.steps = gp_hmm_data_steps(shortcut->engine->data, pending->origin),
                             .chunks = pending->chunks,
                             .vectors = pending->vectors,
                             .results = pending->results};
    for (size_t index = 0; index < pending->count; index++) {
        const bool is_whole = pending->room[index] <= lead;
        const size_t length = is_whole ? pending->room[index] : lead;
        const size_t step = pending->steps[index];
        for (int from = 0; from < chain->states; from++, job.count++) {
            pending->chunks[job.count] = (struct gp_hmm_chunk){
                (uint32_t)(chain->increment > 0 ? step - length : step + length), (uint32_t)length,
                is_whole ? INITIAL : from, FIRST_RESULT + (int)job.count};
        }
    }
    GP_SIMD_CHOOSE(gp_hmm_forward)
        ->advance(chain, &job, gp_hmm_engine_work(shortcut->engine, worker));
}

/* The last vector of one run. If the fast kernel underflowed, the run is redone. */
static void finish_run(const struct shortcut *shortcut, const struct pending *pending, size_t run,
                       struct gp_extended *entries, int worker)
{
    const struct gp_hmm_chain *chain = shortcut->chain;
    const struct gp_hmm_chunk chunk = pending->chunks[run];
    if (shortcut->is_plain[chunk.from] && !pending->results[run].underflow) {
        for (int state = 0; state < chain->states; state++) {
            entries[state] = gp_extend(pending->vectors[chunk.to * chain->stride + state], 0);
        }
        return;
    }
    memcpy(entries, start_of(shortcut, chunk.from), chain->states * sizeof *entries);
    GP_SIMD_CHOOSE(gp_hmm_extended)
        ->advance(chain, gp_hmm_data_steps(shortcut->engine->data, pending->origin), chunk,
                  &(struct gp_hmm_vector){0, entries}, &(struct gp_hmm_trellis){0},
                  gp_hmm_engine_work(shortcut->engine, worker));
}

static int largest_entry(const struct gp_extended *entries, int states)
{
    int largest = 0;
    for (int state = 1; state < states; state++) {
        largest = entries[state].exponent > entries[largest].exponent ? state : largest;
    }
    return largest;
}

/* Whether `other` is a multiple, perhaps 0, of a vector whose entry `anchor` is not 0. */
static bool is_multiple(const struct gp_extended *other, const struct gp_extended *vector,
                        int anchor, int states)
{
    bool agrees = true;
    for (int state = 0; state < states; state++) {
        const struct gp_extended left = gp_extended_product(other[state], vector[anchor]);
        const struct gp_extended right = gp_extended_product(vector[state], other[anchor]);
        const double top = gp_larger(left.exponent, right.exponent);
        agrees &= fabs(gp_to_double(left, top) - gp_to_double(right, top)) <= GP_HMM_TOLERANCE;
    }
    return agrees;
}

/* Stores a checkpoint's row if its runs agree. */
static bool accept(const struct shortcut *shortcut, const struct pending *pending, size_t index,
                   int worker)
{
    const int states = shortcut->chain->states;
    struct gp_extended vector[MAX_N] = {0};
    struct gp_extended other[MAX_N];
    int anchor = 0;
    for (size_t run = index * states; run < (index + 1) * states; run++) {
        const bool is_zero = vector[anchor].mantissa == 0;
        finish_run(shortcut, pending, run, is_zero ? vector : other, worker);
        if (is_zero) {
            anchor = largest_entry(vector, states);
        } else if (!is_multiple(other, vector, anchor, states)) {
            return false;
        }
    }
    double *row = gp_hmm_checkpoint(shortcut->engine, shortcut->direction,
                                    pending->origin + pending->steps[index]);
    for (int state = 0; state < states; state++) {
        row[state] = gp_hmm_encode(vector[state], vector[anchor].exponent - GP_HMM_TOP);
    }
    return true;
}

static void list_checkpoints(const struct shortcut *shortcut, size_t first, size_t end,
                             struct pending *pending)
{
    const struct gp_hmm_data *data = shortcut->engine->data;
    pending->origin =
        first * SPACING > MAX_STEPS_PER_TASK ? first * SPACING - MAX_STEPS_PER_TASK : 0;
    pending->count = 0;
    for (size_t step = first * SPACING; step < end * SPACING; step += SPACING) {
        const size_t sequence = gp_hmm_data_find(data, step);
        if (gp_hmm_is_checkpoint(data, sequence, step)) {
            pending->room[pending->count] = shortcut->direction == GP_HMM_FORWARD
                                                ? step - data->sequences[sequence].first
                                                : gp_hmm_data_end(data, sequence) - 1 - step;
            pending->steps[pending->count++] = step - pending->origin;
        }
    }
}

/* Doubles the runs that were too short, until all are done or a sweep would have been quicker. */
static int find_range(void *context, size_t first, size_t end, int worker)
{
    struct shortcut *shortcut = context;
    const size_t lanes = (size_t)GP_SIMD_CHOOSE(gp_hmm_forward)->lanes;
    const size_t first_lead = shortcut->engine->tiling.leads[shortcut->direction];
    struct pending pending;
    size_t steps = 0;
    list_checkpoints(shortcut, first, end, &pending);
    memcpy(pending.vectors, shortcut->starts, sizeof shortcut->starts);
    shortcut->runs += pending.count;
    for (size_t lead = first_lead; pending.count > 0 && !shortcut->has_failed; lead *= 2) {
        const size_t count = pending.count;
        steps += lead * gp_hmm_larger(count * shortcut->chain->states, lanes);
        if (steps > MAX_STEPS_PER_TASK) {
            shortcut->has_failed = true;
            break;
        }
        run_up(shortcut, &pending, lead, worker);
        pending.count = 0;
        for (size_t index = 0; index < count; index++) {
            if (!accept(shortcut, &pending, index, worker)) {
                pending.room[pending.count] = pending.room[index];
                pending.steps[pending.count++] = pending.steps[index];
            }
        }
        shortcut->repeats += lead == first_lead ? pending.count : 0;
    }
    return GP_OK;
}

static void make_start(struct shortcut *shortcut, int vector)
{
    shortcut->is_plain[vector] = gp_hmm_vector_to_doubles(
        shortcut->chain, &(struct gp_hmm_vector){0, start_of(shortcut, vector)},
        shortcut->starts + vector * shortcut->chain->stride, &(double){0});
}

static size_t checkpoint_count(const struct gp_hmm_data *data)
{
    return (gp_hmm_data_ended_steps(data) + SPACING - 1) / SPACING;
}

/* Sets `works`, and tunes the length of the next pass's runs. */
static int try_shortcut(struct gp_hmm_engine *engine, enum gp_hmm_direction direction, bool *works)
{
    struct gp_hmm_tiling *tiling = &engine->tiling;
    struct shortcut shortcut = {
        .engine = engine, .direction = direction, .chain = &engine->tables.chains[direction]};
    const double started = gp_now();
    size_t *lead = &tiling->leads[direction];
    *works = false;
    if (tiling->backoff[direction] > 0) {
        tiling->backoff[direction]--;
        return GP_OK;
    }
    for (int vector = 0; vector < shortcut.chain->states; vector++) {
        make_start(&shortcut, vector);
    }
    make_start(&shortcut, INITIAL);
    GP_TRY(gp_parallel_ranges(checkpoint_count(engine->data), CHECKPOINTS_PER_TASK, find_range,
                              &shortcut));
    *works = !shortcut.has_failed;
    if (!*works) {
        tiling->backoff[direction] = BACKOFF_PASSES;
        *lead = GP_HMM_FIRST_LEAD;
    } else if (shortcut.repeats > shortcut.runs / 4) {
        *lead += (*lead / 2 + GP_HMM_BLOCK - 1) / GP_HMM_BLOCK * GP_HMM_BLOCK;
    } else if (shortcut.repeats < shortcut.runs / 32 && *lead > GP_HMM_BLOCK) {
        *lead -= GP_HMM_BLOCK;
    }
    engine->seconds += gp_now() - started;
    return GP_OK;
}

static int sweep(struct gp_hmm_engine *engine, enum gp_hmm_direction direction)
{
    const size_t steps = gp_hmm_data_ended_steps(engine->data);
    const size_t window = gp_hmm_larger(gp_hmm_engine_window(engine) / SPACING, 1) * SPACING;
    const size_t windows = (steps + window - 1) / window;
    for (size_t index = 0; index < windows; index++) {
        const size_t first = window * (direction == GP_HMM_FORWARD ? index : windows - 1 - index);

        GP_TRY(gp_hmm_engine_load(engine, engine->data, first,
                                  steps - first < window ? steps - first : window));
        GP_TRY(gp_hmm_engine_sweep_into(
            engine, direction,
            (struct gp_hmm_trellis){.rows = gp_hmm_checkpoint(engine, direction, first),
                                    .spacing = SPACING}));
    }
    return GP_OK;
}

int gp_hmm_find_checkpoints(struct gp_hmm_engine *engine, struct gp_hmm_data *data)
{
    struct gp_hmm_tiling *tiling = &engine->tiling;
    const size_t states = engine->model->states;
    bool works[GP_HMM_DIRECTIONS] = {false};
    engine->data = data;
    engine->is_tiled = true;
    GP_TRY(GP_RESERVE(tiling->likelihoods, tiling->likelihood_capacity, checkpoint_count(data)));
    for (int direction = 0; direction < GP_HMM_DIRECTIONS; direction++) {
        GP_TRY(GP_RESERVE(tiling->rows[direction], tiling->row_capacities[direction],
                          checkpoint_count(data) * states));
        for (size_t state = 0; state < states; state++) {
            tiling->initial[direction][state] =
                gp_hmm_encode(engine->initial[direction].entries[state], -GP_HMM_TOP);
        }
        GP_TRY(try_shortcut(engine, direction, &works[direction]));
        GP_TRY(works[direction] ? GP_OK : sweep(engine, direction));
    }
    /* A forward sweep has set the outcomes, and training finds them as it counts. */
    return works[GP_HMM_FORWARD] && engine->purpose == GP_HMM_SMOOTHING ? gp_hmm_score_tiles(engine)
                                                                        : GP_OK;
}
