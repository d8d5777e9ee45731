#include "lib/jobs/hmm/engine/checkpoint.h"

#include "lib/base/interrupt.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/hmm/engine/tiles.h"

/* A window of tiles has this many posteriors for each thread. */
enum { POSTERIORS_PER_THREAD = 1 << 20, MAX_POSTERIORS = 1 << 23 };

struct window {
    size_t first;
    size_t length;
    bool follows_cut;                /* it starts within a sequence */
    struct gp_hmm_vector checkpoint; /* the backward vector on entering it, if it ends within one */
};

struct schedule {
    struct gp_hmm_engine *engine;
    struct gp_hmm_data *data;
    struct window *windows;
    size_t count;
    size_t capacity;
    bool shows_progress;
    struct gp_progress progress;
    double done;
};

static int cut_windows(struct schedule *schedule)
{
    bool is_cut = false;
    for (size_t first = 0; first < gp_hmm_data_ended_steps(schedule->data);) {
        struct window window = {.first = first, .follows_cut = is_cut};
        first = gp_hmm_engine_window_end(schedule->engine, schedule->data, first, &is_cut);
        window.length = first - window.first;
        GP_TRY(GP_RESERVE(schedule->windows, schedule->capacity, schedule->count + 1));
        schedule->windows[schedule->count++] = window;
        schedule->progress.total += (double)window.length * (2 + window.follows_cut);
    }
    return GP_OK;
}

static int load(struct schedule *schedule, const struct window *window, double weight)
{
    struct gp_hmm_engine *engine = schedule->engine;
    if (gp_interrupted()) {
        return GP_INTERRUPTED;
    }
    if (window->checkpoint.entries) {
        gp_hmm_vector_copy(&engine->carry[GP_HMM_BACKWARD], &window->checkpoint,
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
    for (size_t index = schedule->count; index-- > 0;) {
        if (schedule->windows[index].follows_cut) {
            struct gp_hmm_vector *next = &schedule->windows[index - 1].checkpoint;
            GP_TRY(load(schedule, &schedule->windows[index], 1));
            GP_TRY(gp_hmm_engine_sweep(engine, GP_HMM_BACKWARD, false));
            GP_TRY(GP_ALLOCATE(next->entries, engine->model->states));
            gp_hmm_vector_copy(next, &engine->carry[GP_HMM_BACKWARD], engine->model->states);
        }
    }
    return GP_OK;
}

static int run_passes(struct schedule *schedule, gp_hmm_visitor *visit, void *context)
{
    GP_TRY(cut_windows(schedule));
    GP_TRY(save_checkpoints(schedule));
    for (size_t index = 0; index < schedule->count; index++) {
        GP_TRY(load(schedule, &schedule->windows[index], 2));
        GP_TRY(gp_hmm_engine_sweep(schedule->engine, GP_HMM_BACKWARD, true));
        GP_TRY(gp_hmm_engine_sweep(schedule->engine, GP_HMM_FORWARD, true));
        GP_TRY(visit(context));
    }
    return GP_OK;
}

static int run_tiles(struct schedule *schedule, gp_hmm_visitor *visit, void *context)
{
    struct gp_hmm_engine *engine = schedule->engine;
    const size_t steps = gp_hmm_data_ended_steps(schedule->data);
    const double posteriors = fmin((double)gp_threads() * POSTERIORS_PER_THREAD, MAX_POSTERIORS);
    const size_t length = (size_t)fmin(posteriors / (double)engine->model->states,
                                       (double)gp_hmm_engine_window(engine));
    schedule->progress.total = (double)steps;
    GP_TRY(gp_hmm_find_checkpoints(engine, schedule->data));
    for (size_t first = 0, end = 0; first < steps; first = end) {
        end = gp_hmm_tile_border(schedule->data, first + length);
        if (schedule->shows_progress) {
            gp_progress_update(&schedule->progress, (double)first);
        }
        GP_TRY(gp_hmm_smooth_tiles(engine, first, end));
        GP_TRY(visit(context));
    }
    return GP_OK;
}

int gp_hmm_each_window(struct gp_hmm_engine *engine, struct gp_hmm_data *data, bool shows_progress,
                       gp_hmm_visitor *visit, void *context)
{
    struct schedule schedule = {.engine = engine,
                                .data = data,
                                .shows_progress = shows_progress,
                                .progress = gp_progress_start("steps swept", 0)};
    engine->is_tiled = gp_hmm_goes_by_tiles(engine);
    const int status = (engine->is_tiled ? run_tiles : run_passes)(&schedule, visit, context);
    for (size_t index = 0; index < schedule.count; index++) {
        free(schedule.windows[index].checkpoint.entries);
    }
    free(schedule.windows);
    return status;
}
