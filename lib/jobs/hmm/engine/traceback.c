/* Paths that are traced back from different states soon merge. So a range of steps is traced from
 * a guess at the state that follows it, and once that state is known, corrected until the two paths
 * meet. Threads share a window in this way, and windows share a long sequence. */
#include "lib/jobs/hmm/engine/traceback.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"

enum { STEPS_PER_TASK = 1 << 16, STEPS_PER_KEPT_BYTE = 32 };

/* A window that ends within a sequence. It keeps the backpointers of its last steps, and for paths
 * that do not meet in those, the vector from which to sweep it again. */
struct cut {
    size_t first;
    size_t kept_first;
    size_t end;
    char *backpointers;
    struct gp_hmm_vector start;
};

struct tracer {
    struct gp_hmm_engine *engine;
    struct gp_hmm_data *data;
    uint16_t *path;
    struct cut *cuts;
    size_t cut_count;
    size_t cut_capacity;
};

/* Rewrites the path before step `end`, back to `first` at most. `backpointers` start at step
 * `origin`. Returns whether it met the path that was there. */
static bool correct(const struct tracer *tracer, const char *backpointers, size_t origin,
                    size_t first, size_t end)
{
    const int states = (int)tracer->engine->model->states;
    uint16_t *path = tracer->path;
    for (size_t step = end; step-- > first;) {
        const size_t state =
            gp_hmm_backpointer(backpointers, states, step - origin, path[step + 1]);
        if (state == path[step]) {
            return true;
        }
        path[step] = (uint16_t)state;
    }
    return false;
}

/* Traces the part of each sequence that lies in a range of the window. */
static int trace_range(void *context, size_t first, size_t end, int worker)
{
    const struct tracer *tracer = context;
    const struct gp_hmm_engine *engine = tracer->engine;
    const struct gp_hmm_data *data = tracer->data;
    const char *backpointers = engine->trellises[GP_HMM_FORWARD].backpointers;
    const int states = (int)engine->model->states;
    uint16_t *path = tracer->path + engine->first;
    (void)worker;
    for (size_t index = gp_hmm_data_find(data, engine->first + end - 1); end > first; index--) {
        const struct gp_hmm_sequence *sequence = &data->sequences[index];
        const size_t start =
            sequence->first > engine->first + first ? sequence->first - engine->first : first;
        size_t state = 0;
        if (end > start && engine->first + end == gp_hmm_data_end(data, index)) {
            state = (size_t)fmax(sequence->outcome, 0);
            path[--end] = (uint16_t)state;
        }
        while (end > start) {
            state = gp_hmm_backpointer(backpointers, states, --end, state);
            path[end] = (uint16_t)state;
        }
    }
    return GP_OK;
}

/* Corrects the loaded window's path before `end`, within the sequence of that step. */
static void correct_window(const struct tracer *tracer, size_t end)
{
    const struct gp_hmm_engine *engine = tracer->engine;
    const size_t start = tracer->data->sequences[gp_hmm_data_find(tracer->data, end)].first;
    correct(tracer, engine->trellises[GP_HMM_FORWARD].backpointers, engine->first,
            start > engine->first ? start : engine->first, end);
}

static int trace_window(struct tracer *tracer)
{
    struct gp_hmm_engine *engine = tracer->engine;
    const double started = gp_now();
    GP_TRY(gp_parallel_ranges(engine->length, STEPS_PER_TASK, trace_range, tracer));
    for (size_t border = (engine->length - 1) / STEPS_PER_TASK; border > 0; border--) {
        correct_window(tracer, engine->first + border * STEPS_PER_TASK);
    }
    engine->seconds += gp_now() - started;
    return GP_OK;
}

static int keep_cut(struct tracer *tracer)
{
    const struct gp_hmm_engine *engine = tracer->engine;
    const size_t states = engine->model->states;
    const size_t bytes = gp_hmm_backpointer_bytes((int)states);
    const size_t kept = (engine->length - 1) / (STEPS_PER_KEPT_BYTE * bytes) + 1;
    const size_t end = engine->first + engine->length;
    GP_TRY(GP_RESERVE(tracer->cuts, tracer->cut_capacity, tracer->cut_count + 1));
    struct cut *cut = &tracer->cuts[tracer->cut_count++];
    *cut = (struct cut){.first = engine->first, .kept_first = end - kept, .end = end};
    GP_TRY(GP_ALLOCATE(cut->backpointers, kept * bytes));
    GP_TRY(GP_ALLOCATE(cut->start.entries, states));
    memcpy(cut->backpointers,
           engine->trellises[GP_HMM_FORWARD].backpointers + (engine->length - kept) * bytes,
           kept * bytes);
    gp_hmm_vector_copy(&cut->start, &engine->carry_in, states);
    return GP_OK;
}

static int sweep(const struct tracer *tracer, size_t first, size_t end)
{
    GP_TRY(gp_hmm_engine_load(tracer->engine, tracer->data, first, end - first));
    return gp_hmm_engine_sweep(tracer->engine, GP_HMM_FORWARD, true);
}

static int correct_cut(const struct tracer *tracer, const struct cut *cut)
{
    struct gp_hmm_engine *engine = tracer->engine;
    if (!correct(tracer, cut->backpointers, cut->kept_first, cut->kept_first, cut->end)) {
        gp_hmm_vector_copy(&engine->carry[GP_HMM_FORWARD], &cut->start, engine->model->states);
        GP_TRY(sweep(tracer, cut->first, cut->end));
        correct_window(tracer, cut->kept_first);
    }
    return GP_OK;
}

static int trace(struct tracer *tracer)
{
    const size_t steps = gp_hmm_data_ended_steps(tracer->data);
    struct gp_progress progress = gp_progress_start("steps swept", (double)steps);
    for (size_t first = 0, end = 0; first < steps; first = end) {
        bool is_cut = false;
        end = gp_hmm_engine_window_end(tracer->engine, tracer->data, first, &is_cut);
        gp_progress_update(&progress, (double)first);
        GP_TRY(sweep(tracer, first, end));
        GP_TRY(trace_window(tracer));
        GP_TRY(is_cut ? keep_cut(tracer) : GP_OK);
    }
    for (size_t index = tracer->cut_count; index-- > 0;) {
        GP_TRY(correct_cut(tracer, &tracer->cuts[index]));
    }
    return GP_OK;
}

int gp_hmm_best_paths(struct gp_hmm_engine *engine, struct gp_hmm_data *data, uint16_t *path)
{
    struct tracer tracer = {.engine = engine, .data = data, .path = path};
    const int status = trace(&tracer);
    for (size_t index = 0; index < tracer.cut_count; index++) {
        free(tracer.cuts[index].backpointers);
        free(tracer.cuts[index].start.entries);
    }
    free(tracer.cuts);
    return status;
}
