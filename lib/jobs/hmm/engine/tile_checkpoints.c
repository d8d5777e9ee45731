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

/* Stores a checkpoint's row if its runs agree. One that ends in zeros adds nothing to v. */
static bool accept(struct shortcut *shortcut, const struct pending *pending, size_t index)
{
    const struct gp_hmm_chain *chain = shortcut->chain;
    const size_t first = index * chain->states;
    const double *row = NULL;
    const double *vector = NULL;
    for (size_t chunk = first; chunk < first + chain->states; chunk++) {
        double sum = 0;
        vector = pending->vectors + (FIRST_RESULT + chunk) * chain->stride;
        for (int state = 0; state < chain->states; state++) {
            sum += vector[state];
        }
        if (pending->results[chunk].underflow) {
            shortcut->has_failed = true;
            return false;
        }
        if (row && sum > 0 && GP_SIMD_CHOOSE(gp_hmm_extended)->compare(chain, row, vector) == 0) {
            return false;
        }
        row = !row && sum > 0 ? vector : row;
    }
    memcpy(gp_hmm_checkpoint(shortcut->engine, shortcut->direction,
                             pending->origin + pending->steps[index]),
           row ? row : vector, chain->states * sizeof(double));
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
            if (!accept(shortcut, &pending, index)) {
                pending.room[pending.count] = pending.room[index];
                pending.steps[pending.count++] = pending.steps[index];
            }
        }
        shortcut->repeats += lead == first_lead ? pending.count : 0;
    }
    return GP_OK;
}

/* Returns whether they all fit in plain doubles. */
static bool make_starts(struct shortcut *shortcut)
{
    const struct gp_hmm_chain *chain = shortcut->chain;
    bool are_plain = true;
    for (int index = 0; index < chain->states * chain->stride; index++) {
        shortcut->starts[index] = gp_hmm_encode(chain->exact_transitions[index], -GP_HMM_TOP);
    }
    memcpy(shortcut->starts + INITIAL * chain->stride,
           shortcut->engine->tiling.initial[shortcut->direction], chain->states * sizeof(double));
    for (int index = 0; index < FIRST_RESULT * chain->stride; index++) {
        are_plain &= shortcut->starts[index] >= 0;
    }
    return are_plain;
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
    if (!make_starts(&shortcut)) {
        return GP_OK;
    }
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
    const bool trains = engine->purpose == GP_HMM_TRAINING;
    engine->data = data;
    engine->is_tiled = true;
    GP_TRY(GP_RESERVE(tiling->likelihoods, tiling->likelihood_capacity,
                      trains ? checkpoint_count(data) : 0));
    for (int direction = 0; direction < GP_HMM_DIRECTIONS; direction++) {
        bool works = false;
        GP_TRY(GP_RESERVE(tiling->rows[direction], tiling->row_capacities[direction],
                          checkpoint_count(data) * states));
        for (size_t state = 0; state < states; state++) {
            tiling->initial[direction][state] =
                gp_hmm_encode(engine->initial[direction].entries[state], -GP_HMM_TOP);
        }
        /* Only a sweep tells in advance whether a sequence is possible. */
        GP_TRY(trains || direction == GP_HMM_BACKWARD ? try_shortcut(engine, direction, &works)
                                                      : GP_OK);
        GP_TRY(works ? GP_OK : sweep(engine, direction));
    }
    return GP_OK;
}
