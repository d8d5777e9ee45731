#include "lib/jobs/hmm/engine/engine.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/backend.h"
#include "lib/jobs/hmm/engine/tiles.h"

enum { FIRST_WARMUP = 32 };

int gp_hmm_engine_open(struct gp_hmm_engine *engine, const struct gp_hmm_model *model,
                       enum gp_hmm_purpose purpose)
{
    *engine = (struct gp_hmm_engine){.model = model,
                                     .purpose = purpose,
                                     .backend = &gp_hmm_cpu_backend,
                                     .warmup = {FIRST_WARMUP, FIRST_WARMUP},
                                     .tiling.leads = {GP_HMM_FIRST_LEAD, GP_HMM_FIRST_LEAD}};
    for (int direction = 0; direction < GP_HMM_DIRECTIONS; direction++) {
        GP_TRY(GP_ALLOCATE(engine->initial[direction].entries, model->states));
        GP_TRY(GP_ALLOCATE(engine->carry[direction].entries, model->states));
    }
    GP_TRY(GP_ALLOCATE(engine->carry_in.entries, model->states));
    GP_TRY(gp_hmm_engine_refresh(engine));
    const struct gp_hmm_chain *chain = &engine->tables.chains[GP_HMM_FORWARD];
    if (purpose >= GP_HMM_SMOOTHING && chain->states <= GP_HMM_SMALL_N) {
        engine->tiling.work_size = gp_hmm_tile_work_size(chain);
        GP_TRY(GP_ALLOCATE(engine->tiling.work, engine->tiling.work_size * gp_threads() + 8));
    }
    engine->work_size = gp_hmm_work_size(chain);
    return GP_ALLOCATE(engine->work, engine->work_size * gp_threads() + 8);
}

int gp_hmm_engine_refresh(struct gp_hmm_engine *engine)
{
    const struct gp_hmm_model *model = engine->model;
    const bool viterbi = engine->purpose == GP_HMM_DECODING;
    gp_hmm_tables_free(&engine->tables);
    GP_TRY(gp_hmm_tables_make(&engine->tables, model, engine->purpose));
    for (size_t state = 0; state < model->states; state++) {
        const double initial = model->initial[state];
        engine->initial[GP_HMM_FORWARD].entries[state] =
            viterbi ? (struct gp_extended){1, gp_hmm_score(initial)} : gp_extend(initial, 0);
        engine->initial[GP_HMM_BACKWARD].entries[state] = gp_extend(1, 0);
    }
    return gp_hmm_engine_fall_back(engine, engine->backend->load_model(engine));
}

static void free_trellises(struct gp_hmm_engine *engine)
{
    for (int direction = 0; direction < GP_HMM_DIRECTIONS; direction++) {
        free(engine->trellises[direction].rows);
        free(engine->trellises[direction].powers);
        free(engine->trellises[direction].backpointers);
        engine->trellises[direction] = (struct gp_hmm_trellis){0};
    }
    engine->trellis_capacity = 0;
}

void gp_hmm_engine_close(struct gp_hmm_engine *engine)
{
    gp_backend_close(&engine->backend, engine);
    gp_hmm_tables_free(&engine->tables);
    free_trellises(engine);
    for (int direction = 0; direction < GP_HMM_DIRECTIONS; direction++) {
        free(engine->initial[direction].entries);
        free(engine->carry[direction].entries);
        free(engine->tiling.rows[direction]);
    }
    free(engine->carry_in.entries);
    free(engine->tiling.work);
    free(engine->tiling.likelihoods);
    free(engine->tiling.smoothed);
    free(engine->work);
    free(engine->spans);
    free(engine->plan.chunks);
    free(engine->plan.warmups);
    free(engine->plan.vectors);
    free(engine->plan.results);
    free(engine->plan.matrices);
    free(engine->plan.redone);
    *engine = (struct gp_hmm_engine){0};
}

int gp_hmm_engine_fall_back(struct gp_hmm_engine *engine, int status)
{
    return gp_backend_fall_back(&engine->backend, engine, status, &gp_hmm_cpu_backend.base);
}

int gp_hmm_engine_choose(struct gp_hmm_engine *engine, double steps)
{
    const struct gp_cost cost = gp_hmm_engine_cost(engine, steps);
    return gp_backend_open(&engine->backend, engine, &cost, &gp_hmm_cpu_backend.base,
                           &gp_hmm_gpu_backend.base);
}

/* A window is large enough to fill the device, yet fits in memory and lets progress be shown. */
size_t gp_hmm_engine_window(const struct gp_hmm_engine *engine)
{
    const struct gp_hmm_chain *chain = &engine->tables.chains[GP_HMM_FORWARD];
    const double trellis_bytes = chain->viterbi
                                     ? (double)gp_hmm_backpointer_bytes(chain->states)
                                     : 8.0 * chain->states * engine->tables.directions + 8;
    const double value_bytes = chain->by_symbol ? 0 : 8.0 * chain->emitter.width;
    const double bytes = 1 + value_bytes + (engine->purpose == GP_HMM_SCORING ? 0 : trellis_bytes);
    const double limit = engine->window_limit ? (double)engine->window_limit : 0x1p26;
    return (size_t)fmax(fmin(engine->backend->max_window(engine, bytes), limit), 1);
}

size_t gp_hmm_engine_window_end(const struct gp_hmm_engine *engine, const struct gp_hmm_data *data,
                                size_t first, bool *is_cut)
{
    const size_t limit = first + gp_hmm_engine_window(engine);
    const size_t end = gp_hmm_data_ended_steps(data);
    const size_t border = end <= limit ? end : data->sequences[gp_hmm_data_find(data, limit)].first;
    *is_cut = border <= first;
    return *is_cut ? limit : border;
}

static int find_spans(struct gp_hmm_engine *engine)
{
    const struct gp_hmm_data *data = engine->data;
    const size_t end = engine->first + engine->length;
    engine->span_count = 0;
    for (size_t index = gp_hmm_data_find(data, engine->first);
         index < data->count && data->sequences[index].first < end; index++) {
        const struct gp_hmm_sequence *sequence = &data->sequences[index];
        const size_t from = sequence->first > engine->first ? sequence->first : engine->first;
        const size_t last = gp_hmm_data_end(data, index);
        if (last > from) {
            GP_TRY(GP_RESERVE(engine->spans, engine->span_capacity, engine->span_count + 2));
            engine->spans[engine->span_count++] =
                (struct gp_hmm_span){.first = (uint32_t)(from - engine->first),
                                     .length = (uint32_t)((last < end ? last : end) - from),
                                     .sequence = index,
                                     .has_first = from == sequence->first && sequence->passed == 0,
                                     .has_last = last <= end && index < gp_hmm_data_ended(data)};
        }
    }
    return GP_OK;
}

static int reserve_trellises(struct gp_hmm_engine *engine)
{
    if (engine->purpose == GP_HMM_SCORING || engine->is_tiled ||
        engine->length <= engine->trellis_capacity) {
        return GP_OK;
    }
    const size_t states = engine->model->states;
    free_trellises(engine);
    for (int direction = 0; direction < engine->tables.directions; direction++) {
        struct gp_hmm_trellis *trellis = &engine->trellises[direction];
        GP_TRY(engine->purpose == GP_HMM_DECODING
                   ? GP_ALLOCATE(trellis->backpointers,
                                 engine->length * gp_hmm_backpointer_bytes((int)states))
                   : GP_ALLOCATE(trellis->rows, engine->length * states));
        GP_TRY(engine->purpose == GP_HMM_FILTERING ? GP_ALLOCATE(trellis->powers, engine->length)
                                                   : GP_OK);
    }
    engine->trellis_capacity = engine->length;
    return GP_OK;
}

int gp_hmm_engine_load(struct gp_hmm_engine *engine, struct gp_hmm_data *data, size_t first,
                       size_t length)
{
    engine->data = data;
    engine->first = first;
    engine->length = length;
    GP_TRY(find_spans(engine));
    GP_TRY(reserve_trellises(engine));
    return gp_hmm_engine_fall_back(engine, engine->backend->load_window(engine));
}

struct gp_hmm_trellis_slice gp_hmm_engine_slice(const struct gp_hmm_engine *engine)
{
    return (struct gp_hmm_trellis_slice){gp_hmm_data_steps(engine->data, engine->first),
                                         engine->length, engine->trellises[GP_HMM_FORWARD].rows,
                                         engine->trellises[GP_HMM_BACKWARD].rows};
}

void gp_hmm_engine_mark_firsts(const struct gp_hmm_engine *engine, uint8_t *is_first)
{
    memset(is_first, 0, engine->length);
    for (size_t index = 0; index < engine->span_count; index++) {
        is_first[engine->spans[index].first] = engine->spans[index].has_first;
    }
}

void gp_hmm_engine_posteriors(const struct gp_hmm_engine *engine, size_t first, size_t count,
                              double *smoothed, double *filtered, struct gp_extended *totals,
                              double *work)
{
    const struct gp_hmm_chain *chain = &engine->tables.chains[GP_HMM_FORWARD];
    if (engine->is_tiled) {
        memcpy(smoothed, engine->tiling.smoothed + first * chain->states,
               count * chain->states * sizeof *smoothed);
        return;
    }
    struct gp_hmm_trellis_slice slice =
        gp_hmm_slice_from(chain, gp_hmm_engine_slice(engine), first);
    slice.count = count;
    GP_SIMD_CHOOSE(gp_hmm_posterior)->posteriors(chain, &slice, smoothed, filtered, totals, work);
}

void gp_hmm_engine_report(const struct gp_hmm_engine *engine, double steps)
{
    gp_verbose_rate("computing", engine->seconds, steps, "steps");
    gp_verbose("steps taken one by one, with exponents: %.3g", (double)engine->extended_steps);
}
