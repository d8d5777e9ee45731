/* Plans a sweep: cuts the window into chunks, tunes their warm-up, and picks the method. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/backend.h"

enum {
    BACKOFF_SWEEPS = 16,
    MIN_WARMUP = 16,
    MAX_WARMUP = 1 << 15,
    MIN_MATRIX_CHUNK = 2048,
    MATRIX_ALIGNMENT = 16 /* the GPU loads this many symbols at once */
};

/* Cuts a span into chunks of about `target` steps, all but the first with `warm` steps of warm-up.
 * Transfer matrices leave out the span's last step. */
static void cut_span(const struct gp_hmm_sweep *sweep, struct gp_hmm_span *span, size_t target,
                     size_t warm)
{
    struct gp_hmm_plan *plan = &sweep->engine->plan;
    const bool by_matrix = sweep->method == GP_HMM_BY_MATRICES;
    const uint32_t length = span->length - by_matrix;
    const size_t count = length < target + target / 2 ? 1 : (length + target / 2) / target;
    const int initial = gp_hmm_span_starts(sweep, span) ? GP_HMM_INITIAL : GP_HMM_CARRY;
    const int64_t increment = sweep->chain->increment;
    const int64_t start = increment > 0 ? span->first : span->first + span->length - 1;
    span->first_chunk = plan->count;
    for (size_t index = 0, before = 0; index < count; index++) {
        const size_t even = index + 1 < count ? length * (index + 1) / count : length;
        const size_t end =
            even - (by_matrix && even < length ? (start + even) % MATRIX_ALIGNMENT : 0);
        const size_t lead = before < warm ? before : warm;
        struct gp_hmm_chunk chunk = {(uint32_t)(start + increment * (int64_t)before),
                                     (uint32_t)(end - before), initial, -1};
        if (lead > 0) {
            chunk.from = (int)plan->vector_count++;
            plan->warmups[plan->warmup_count++] = (struct gp_hmm_chunk){
                (uint32_t)(chunk.first - increment * (int64_t)lead), (uint32_t)lead,
                lead == before ? initial : GP_HMM_GUESS, chunk.from};
        }
        if (sweep->method == GP_HMM_BY_CHUNKS &&
            (index + 1 < count || !gp_hmm_span_ends(sweep, span))) {
            chunk.to = (int)plan->vector_count++;
        }
        plan->chunks[plan->count++] = chunk;
        before = end;
    }
}

static int make_plan(struct gp_hmm_sweep *sweep, size_t target, size_t warm)
{
    struct gp_hmm_engine *engine = sweep->engine;
    struct gp_hmm_plan *plan = &engine->plan;
    const struct gp_hmm_chain *chain = sweep->chain;
    const size_t stride = (size_t)chain->stride;
    const size_t max_chunks = engine->span_count + engine->length / target;
    GP_TRY(GP_RESERVE(plan->chunks, plan->capacity, max_chunks));
    GP_TRY(GP_RESERVE(plan->warmups, plan->warmup_capacity, max_chunks));
    plan->count = plan->warmup_count = 0;
    plan->vector_count = GP_HMM_FIXED_VECTORS;
    for (size_t index = 0; index < engine->span_count; index++) {
        cut_span(sweep, &engine->spans[index], target, warm);
    }
    engine->spans[engine->span_count].first_chunk = plan->count;
    GP_TRY(GP_RESERVE(plan->vectors, plan->vector_capacity, plan->vector_count * stride));
    GP_TRY(GP_RESERVE(plan->results, plan->result_capacity, plan->count));
    GP_TRY(GP_RESERVE(plan->redone, plan->redone_capacity, plan->count));
    const struct gp_hmm_vector *starts[] = {&engine->initial[sweep->direction],
                                            &engine->initial[GP_HMM_BACKWARD], &engine->carry_in};
    for (size_t index = 0; index < GP_HMM_FIXED_VECTORS; index++) {
        sweep->is_plain[index] = gp_hmm_vector_to_doubles(
            chain, starts[index], plan->vectors + index * stride, &sweep->powers[index]);
    }
    return GP_OK;
}

/* Estimates the fraction of warm-ups that did not converge, which longer ones might cure. */
static double miss_rate(const struct gp_hmm_sweep *sweep, double *underflow_rate)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const size_t stride = (size_t)sweep->chain->stride;
    const size_t spacing = plan->count / 256 + 1;
    double guesses = 0;
    double missed = 0;
    double underflow = 0;
    for (size_t index = 1; index < plan->count; index++) {
        if (plan->chunks[index].from < GP_HMM_FIXED_VECTORS) {
            continue;
        }
        guesses++;
        if (plan->results[index - 1].underflow) {
            underflow++;
        } else if ((size_t)guesses % spacing == 0) {
            const double *end = plan->vectors + plan->chunks[index - 1].to * stride;
            const double *start = plan->vectors + plan->chunks[index].from * stride;
            const double ratio = GP_SIMD_CHOOSE(gp_hmm_extended)->compare(sweep->chain, end, start);
            missed += ratio > 0 ? 0 : (double)spacing;
        }
    }
    *underflow_rate = guesses ? underflow / guesses : 0;
    return guesses ? missed / guesses : 0;
}

static size_t longest_span(const struct gp_hmm_engine *engine)
{
    size_t longest = 0;
    for (size_t index = 0; index < engine->span_count; index++) {
        longest = gp_hmm_larger(engine->spans[index].length, longest);
    }
    return longest;
}

/* Runs the chunks, lengthening the warm-up while that helps. Sets `works` if most succeed. */
static int speculate(struct gp_hmm_sweep *sweep, size_t longest, bool *works)
{
    struct gp_hmm_engine *engine = sweep->engine;
    double *warmup = &engine->warmup[sweep->direction];
    double underflow = 0;
    double missed = 1;
    sweep->method = GP_HMM_BY_CHUNKS;
    for (*warmup = fmax(*warmup * 0.97, MIN_WARMUP);;) {
        const size_t target =
            gp_hmm_larger(engine->backend->chunk_length(sweep), (size_t)*warmup / 2);
        const size_t warm = gp_hmm_larger((size_t)*warmup, target / 32);
        const double missed_before = missed;
        GP_TRY(make_plan(sweep, target, warm));
        GP_TRY(engine->backend->advance(sweep));
        missed = miss_rate(sweep, &underflow);
        const bool is_stuck = missed < 0.25 && missed > missed_before / 2;
        if (missed <= engine->backend->max_miss_rate || is_stuck || 12 * warm > longest ||
            warm > MAX_WARMUP) {
            break;
        }
        *warmup = 4 * (double)warm;
    }
    *works = missed + underflow < 0.5;
    engine->backoff[sweep->direction] = *works ? 0 : BACKOFF_SWEEPS;
    return GP_OK;
}

static int by_matrices(struct gp_hmm_sweep *sweep)
{
    struct gp_hmm_engine *engine = sweep->engine;
    struct gp_hmm_plan *plan = &engine->plan;
    const size_t count = engine->backend->matrix_count(sweep);
    sweep->method = GP_HMM_BY_MATRICES;
    GP_TRY(make_plan(sweep, gp_hmm_larger(engine->length / count + 1, MIN_MATRIX_CHUNK), 0));
    GP_TRY(GP_RESERVE(plan->matrices, plan->matrix_capacity,
                      plan->count * sweep->chain->stride * sweep->chain->stride));
    return engine->backend->multiply(sweep);
}

/* For a model that does not forget: each span is one chunk, and needs no warm-up. */
static int by_whole_spans(struct gp_hmm_sweep *sweep, size_t longest)
{
    const struct gp_hmm_engine *engine = sweep->engine;
    const bool are_few = engine->length <= 2 * longest * gp_threads();
    const bool skips = engine->backend->prefers_extended(sweep, longest, are_few);
    sweep->method = skips ? GP_HMM_BY_EXTENDED : GP_HMM_BY_CHUNKS;
    GP_TRY(make_plan(sweep, gp_hmm_larger(engine->length, 1), 0));
    return skips ? GP_OK : engine->backend->advance(sweep);
}

static int run_fast_kernels(struct gp_hmm_sweep *sweep)
{
    struct gp_hmm_engine *engine = sweep->engine;
    int *backoff = &engine->backoff[sweep->direction];
    const size_t longest = longest_span(engine);
    const bool can_multiply = !sweep->stores && !sweep->chain->viterbi &&
                              sweep->chain->states <= GP_HMM_SMALL_N &&
                              engine->length / engine->span_count >= MIN_MATRIX_CHUNK;
    if (can_multiply && engine->backend->prefers_matrices) {
        return by_matrices(sweep);
    }
    if (*backoff > 0) {
        --*backoff;
        return can_multiply ? by_matrices(sweep) : by_whole_spans(sweep, longest);
    }
    bool works = false;
    GP_TRY(speculate(sweep, longest, &works));
    if (!works && can_multiply) {
        return by_matrices(sweep);
    }
    return works || sweep->chain->states <= GP_HMM_MEDIUM_N ? GP_OK
                                                            : by_whole_spans(sweep, longest);
}

static int attempt(struct gp_hmm_sweep *sweep)
{
    GP_TRY(run_fast_kernels(sweep));
    return sweep->engine->backend->join(sweep);
}

int gp_hmm_engine_sweep_into(struct gp_hmm_engine *engine, enum gp_hmm_direction direction,
                             struct gp_hmm_trellis trellis)
{
    const double started = gp_now();

    struct gp_hmm_sweep sweep = {.engine = engine,
                                 .direction = direction,
                                 .chain = &engine->tables.chains[direction],
                                 .steps = gp_hmm_data_steps(engine->data, engine->first),
                                 .trellis = trellis,
                                 .stores = trellis.rows || trellis.backpointers};
    gp_hmm_vector_copy(&engine->carry_in, &engine->carry[direction], engine->model->states);
    const int status = attempt(&sweep);
    if (status != GP_OK) {
        /* Training keeps its trellis on the GPU, so the trainer falls back and starts over. */
        GP_TRY(engine->purpose == GP_HMM_TRAINING ? status
                                                  : gp_hmm_engine_fall_back(engine, status));
        GP_TRY(attempt(&sweep));
    }
    for (size_t index = 0; index < engine->plan.count; index++) {
        if (engine->plan.redone[index]) {
            engine->extended_steps += engine->plan.chunks[index].length;
        }
    }
    engine->seconds += gp_now() - started;
    return GP_OK;
}

int gp_hmm_engine_sweep(struct gp_hmm_engine *engine, enum gp_hmm_direction direction, bool store)
{
    return gp_hmm_engine_sweep_into(
        engine, direction, store ? engine->trellises[direction] : (struct gp_hmm_trellis){0});
}
