#include "lib/jobs/hmm/engine/checkpoint.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"

struct window {
    size_t first;
    size_t length;
    bool is_cut[GP_HMM_WAYS];       /* a sequence runs on beyond it in that direction */
    struct gp_hmm_state checkpoint; /* what the first pass brought to it, if anything */
};

struct passes {
    struct gp_hmm_engine *engine;
    struct gp_hmm_data *data;
    enum gp_hmm_way way; /* of the first pass */
    struct window *windows;
    size_t count;
    size_t capacity;
    bool shows_progress;
    struct gp_progress progress;
    double done;
};

/* Only a sequence that is longer than a window is cut. */
static int cut_windows(struct passes *passes)
{
    const struct gp_hmm_data *data = passes->data;
    const size_t most = gp_hmm_engine_window(passes->engine);
    const size_t end = gp_hmm_data_ended_steps(data);
    bool was_cut = false;
    for (size_t first = 0; first < end;) {
        const size_t border =
            end - first <= most ? end : data->sequences[gp_hmm_data_find(data, first + most)].first;
        const bool is_cut = border <= first;
        const struct window window = {
            first, is_cut ? most : border - first, {is_cut, was_cut}, {0, NULL}};
        GP_TRY(GP_RESERVE(passes->windows, passes->capacity, passes->count + 1));
        passes->windows[passes->count++] = window;
        passes->progress.total += (double)window.length * (2 + window.is_cut[passes->way]);
        first += window.length;
        was_cut = is_cut;
    }
    return GP_OK;
}

static struct window *nth_window(const struct passes *passes, size_t index)
{
    return &passes->windows[passes->way == GP_HMM_FORWARD ? index : passes->count - 1 - index];
}

static int load(struct passes *passes, const struct window *window, double weight)
{
    struct gp_hmm_engine *engine = passes->engine;
    if (window->checkpoint.entries) {
        gp_hmm_state_copy(&engine->carried[passes->way], &window->checkpoint,
                          engine->model->states);
    }
    if (passes->shows_progress) {
        gp_progress_update(&passes->progress, passes->done);
    }
    passes->done += weight * (double)window->length;
    return gp_hmm_engine_load(engine, passes->data, window->first, window->length);
}

static int note_checkpoints(struct passes *passes)
{
    struct gp_hmm_engine *engine = passes->engine;
    for (size_t index = 0; index < passes->count; index++) {
        if (nth_window(passes, index)->is_cut[passes->way]) {
            struct gp_hmm_state *next = &nth_window(passes, index + 1)->checkpoint;
            GP_TRY(load(passes, nth_window(passes, index), 1));
            GP_TRY(gp_hmm_engine_sweep(engine, passes->way, false));
            GP_TRY(GP_ALLOCATE(next->entries, engine->model->states));
            gp_hmm_state_copy(next, &engine->carried[passes->way], engine->model->states);
        }
    }
    return GP_OK;
}

static int run_passes(struct passes *passes, gp_hmm_visitor *visit, void *context)
{
    GP_TRY(cut_windows(passes));
    GP_TRY(note_checkpoints(passes));
    for (size_t index = passes->count; index-- > 0;) {
        GP_TRY(load(passes, nth_window(passes, index), 2));
        GP_TRY(gp_hmm_engine_sweep(passes->engine, passes->way, true));
        if (passes->way == GP_HMM_BACKWARD) {
            GP_TRY(gp_hmm_engine_sweep(passes->engine, GP_HMM_FORWARD, true));
        }
        GP_TRY(visit(context));
    }
    return GP_OK;
}

int gp_hmm_each_window(struct gp_hmm_engine *engine, struct gp_hmm_data *data, bool shows_progress,
                       gp_hmm_visitor *visit, void *context)
{
    struct passes passes = {.engine = engine,
                            .data = data,
                            .way = engine->purpose == GP_HMM_DECODING ? GP_HMM_FORWARD
                                                                      : GP_HMM_BACKWARD,
                            .shows_progress = shows_progress,
                            .progress = gp_progress_start("steps swept", 0)};
    const int status = run_passes(&passes, visit, context);
    for (size_t index = 0; index < passes.count; index++) {
        free(passes.windows[index].checkpoint.entries);
    }
    free(passes.windows);
    return status;
}
