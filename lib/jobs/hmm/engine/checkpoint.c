#include "lib/jobs/hmm/engine/checkpoint.h"

#include "lib/base/interrupt.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"

struct window {
    size_t first;
    size_t length;
    bool is_cut[GP_HMM_DIRECTIONS];  /* a sequence continues past it in that direction */
    struct gp_hmm_vector checkpoint; /* the first pass's vector on entering it, if any */
};

struct schedule {
    struct gp_hmm_engine *engine;
    struct gp_hmm_data *data;
    enum gp_hmm_direction direction; /* of the first pass */
    struct window *windows;
    size_t count;
    size_t capacity;
    bool shows_progress;
    struct gp_progress progress;
    double done;
};

/* Only a sequence that is longer than a window is cut. */
static int cut_windows(struct schedule *schedule)
{
    const struct gp_hmm_data *data = schedule->data;
    const size_t max_length = gp_hmm_engine_window(schedule->engine);
    const size_t end = gp_hmm_data_ended_steps(data);
    bool was_cut = false;
    for (size_t first = 0; first < end;) {
        const size_t border =
            end - first <= max_length
                ? end
                : data->sequences[gp_hmm_data_find(data, first + max_length)].first;
        const bool is_cut = border <= first;
        const struct window window = {
            first, is_cut ? max_length : border - first, {is_cut, was_cut}, {0, NULL}};
        GP_TRY(GP_RESERVE(schedule->windows, schedule->capacity, schedule->count + 1));
        schedule->windows[schedule->count++] = window;
        schedule->progress.total +=
            (double)window.length * (2 + window.is_cut[schedule->direction]);
        first += window.length;
        was_cut = is_cut;
    }
    return GP_OK;
}

static struct window *nth_window(const struct schedule *schedule, size_t index)
{
    return &schedule->windows[schedule->direction == GP_HMM_FORWARD ? index
                                                                    : schedule->count - 1 - index];
}

static int load(struct schedule *schedule, const struct window *window, double weight)
{
    struct gp_hmm_engine *engine = schedule->engine;
    if (gp_interrupted()) {
        return GP_INTERRUPTED;
    }
    if (window->checkpoint.entries) {
        gp_hmm_vector_copy(&engine->carry[schedule->direction], &window->checkpoint,
                           engine->model->states);
    }
    if (schedule->shows_progress) {
        gp_progress_update(&schedule->progress, schedule->done);
    }
    schedule->done += weight * (double)window->length;
    return gp_hmm_engine_load(engine, schedule->data, window->first, window->length);
}

static int save_checkpoints(struct schedule *schedule)
{
    struct gp_hmm_engine *engine = schedule->engine;
    for (size_t index = 0; index < schedule->count; index++) {
        if (nth_window(schedule, index)->is_cut[schedule->direction]) {
            struct gp_hmm_vector *next = &nth_window(schedule, index + 1)->checkpoint;
            GP_TRY(load(schedule, nth_window(schedule, index), 1));
            GP_TRY(gp_hmm_engine_sweep(engine, schedule->direction, false));
            GP_TRY(GP_ALLOCATE(next->entries, engine->model->states));
            gp_hmm_vector_copy(next, &engine->carry[schedule->direction], engine->model->states);
        }
    }
    return GP_OK;
}

static int run_passes(struct schedule *schedule, gp_hmm_visitor *visit, void *context)
{
    GP_TRY(cut_windows(schedule));
    GP_TRY(save_checkpoints(schedule));
    for (size_t index = schedule->count; index-- > 0;) {
        GP_TRY(load(schedule, nth_window(schedule, index), 2));
        GP_TRY(gp_hmm_engine_sweep(schedule->engine, schedule->direction, true));
        if (schedule->direction == GP_HMM_BACKWARD) {
            GP_TRY(gp_hmm_engine_sweep(schedule->engine, GP_HMM_FORWARD, true));
        }
        GP_TRY(visit(context));
    }
    return GP_OK;
}

int gp_hmm_each_window(struct gp_hmm_engine *engine, struct gp_hmm_data *data, bool shows_progress,
                       gp_hmm_visitor *visit, void *context)
{
    struct schedule schedule = {.engine = engine,
                                .data = data,
                                .direction = engine->purpose == GP_HMM_DECODING ? GP_HMM_FORWARD
                                                                                : GP_HMM_BACKWARD,
                                .shows_progress = shows_progress,
                                .progress = gp_progress_start("steps swept", 0)};
    const int status = run_passes(&schedule, visit, context);
    for (size_t index = 0; index < schedule.count; index++) {
        free(schedule.windows[index].checkpoint.entries);
    }
    free(schedule.windows);
    return status;
}
