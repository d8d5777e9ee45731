/* Cuts a window into chunks and gives them to the fast kernels. */
#include "lib/jobs/hmm/engine/sweep.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/gpu.h"

enum {
    BACKOFF_SWEEPS = 16,
    MIN_WARMUP = 16,
    MAX_GPU_CHUNK = 1 << 17, /* beyond this a lone chunk is quicker on the host */
    MIN_MATRIX_CHUNK = 2048,
    MATRIX_ALIGNMENT = 16 /* whole words of symbols go fastest */
};

static size_t larger(size_t left, size_t right)
{
    return left > right ? left : right;
}

static int add_vector(struct gp_hmm_plan *plan)
{
    return (int)plan->vector_count++;
}

/* Each piece after the first gets a warm-up, unless `warm` is 0. Products leave out the last step.
 */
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
            chunk.from = add_vector(plan);
            plan->warmups[plan->warmup_count++] = (struct gp_hmm_chunk){
                (uint32_t)(chunk.first - increment * (int64_t)lead), (uint32_t)lead,
                lead == before ? initial : GP_HMM_GUESS, chunk.from};
        }
        if (sweep->method == GP_HMM_BY_CHUNKS &&
            (index + 1 < count || !gp_hmm_span_ends(sweep, span))) {
            chunk.to = add_vector(plan);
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

struct share {
    const struct gp_hmm_sweep *sweep;
    struct gp_hmm_job job;
    size_t tasks;
};

static int advance_share(void *context, size_t task, int worker)
{
    const struct share *share = context;
    const size_t first = share->job.count * task / share->tasks;
    struct gp_hmm_job job = share->job;
    job.chunks += first;
    job.results += first;
    job.count = share->job.count * (task + 1) / share->tasks - first;
    gp_hmm_fast_kernel(share->sweep)
        ->advance(share->sweep->chain, &job, gp_hmm_engine_work(share->sweep->engine, worker));
    return GP_OK;
}

static int advance_on_cpu(const struct gp_hmm_sweep *sweep, const struct gp_hmm_chunk *chunks,
                          size_t count, struct gp_hmm_trellis trellis)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const size_t lanes = (size_t)gp_hmm_fast_kernel(sweep)->lanes;
    const size_t threads = (size_t)gp_threads();
    const size_t groups = (count + lanes - 1) / lanes;
    struct share share = {sweep,
                          {sweep->steps, chunks, count, plan->vectors, plan->results, trellis},
                          groups < threads        ? groups
                          : groups < 64 * threads ? threads
                                                  : 4 * threads};
    return gp_parallel_for(share.tasks, advance_share, &share);
}

static int advance(const struct gp_hmm_sweep *sweep)
{
    struct gp_hmm_engine *engine = sweep->engine;
    struct gp_hmm_plan *plan = &engine->plan;
    if (engine->gpu) {
        return gp_hmm_gpu_advance(engine->gpu, sweep->direction, plan, &sweep->trellis);
    }
    GP_TRY(advance_on_cpu(sweep, plan->warmups, plan->warmup_count, (struct gp_hmm_trellis){0}));
    return advance_on_cpu(sweep, plan->chunks, plan->count, sweep->trellis);
}

/* The share of the guesses that went wrong, where a longer warm-up might help. */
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
            missed += GP_SIMD_CHOOSE(gp_hmm_extended)
                                  ->compare(sweep->chain,
                                            plan->vectors + plan->chunks[index - 1].to * stride,
                                            plan->vectors + plan->chunks[index].from * stride) > 0
                          ? 0
                          : (double)spacing;
        }
    }
    *underflow_rate = guesses ? underflow / guesses : 0;
    return guesses ? missed / guesses : 0;
}

static size_t longest_span(const struct gp_hmm_engine *engine)
{
    size_t longest = 0;
    for (size_t index = 0; index < engine->span_count; index++) {
        longest = larger(engine->spans[index].length, longest);
    }
    return longest;
}

/* The length of chunk that would just fill the device. */
static size_t even_share(const struct gp_hmm_sweep *sweep)
{
    const struct gp_hmm_engine *engine = sweep->engine;
    const size_t states = (size_t)sweep->chain->states;
    if (engine->gpu) {
        return larger(engine->length / gp_hmm_gpu_width(engine->gpu),
                      states <= GP_HMM_SMALL_N ? 256 : 32);
    }
    const size_t lanes = (size_t)gp_hmm_fast_kernel(sweep)->lanes * gp_threads();
    return larger((engine->length + lanes - 1) / lanes, larger(16384 / (states * states), 16));
}

/* Lengthens the warm-up while that helps. Sets `works` unless most of the pieces were lost. */
static int speculate(struct gp_hmm_sweep *sweep, size_t longest, bool *works)
{
    struct gp_hmm_engine *engine = sweep->engine;
    double *warmup = &engine->warmup[sweep->direction];
    const double tolerated = engine->gpu ? 0.002 : 0.02;
    double underflow = 0;
    double missed = 1;
    sweep->method = GP_HMM_BY_CHUNKS;
    for (*warmup = fmax(*warmup * 0.97, MIN_WARMUP);;) {
        const size_t target = larger(even_share(sweep), (size_t)*warmup / 2);
        const size_t warm = larger((size_t)*warmup, target / 32);
        const double missed_before = missed;
        GP_TRY(make_plan(sweep, target, warm));
        GP_TRY(advance(sweep));
        missed = miss_rate(sweep, &underflow);
        const bool is_stuck = missed < 0.25 && missed > missed_before / 2;
        if (missed <= tolerated || is_stuck || 12 * warm > longest || warm > MAX_GPU_CHUNK / 4) {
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
    const size_t count = engine->gpu ? gp_hmm_gpu_product_width(engine->gpu) : (size_t)gp_threads();
    sweep->method = GP_HMM_BY_MATRICES;
    GP_TRY(make_plan(sweep, larger(engine->length / count + 1, MIN_MATRIX_CHUNK), 0));
    GP_TRY(GP_RESERVE(plan->matrices, plan->matrix_capacity,
                      plan->count * sweep->chain->stride * sweep->chain->stride));
    return engine->gpu ? gp_hmm_gpu_multiply(engine->gpu, sweep->direction, plan)
                       : gp_hmm_transfer_matrices(sweep);
}

/* Each span is one chunk. A few of those are better off in the extended-range kernel than in idle
 * lanes. */
static int by_whole_spans(struct gp_hmm_sweep *sweep, size_t longest)
{
    const struct gp_hmm_engine *engine = sweep->engine;
    const int states = sweep->chain->states;
    const bool are_few = engine->length <= 2 * longest * gp_threads();
    const bool is_futile = engine->gpu ? longest > MAX_GPU_CHUNK || (are_few && longest > 1024 &&
                                                                     states <= GP_HMM_MEDIUM_N)
                                       : are_few && states > GP_HMM_SMALL_N;
    sweep->method = is_futile ? GP_HMM_BY_EXTENDED : GP_HMM_BY_CHUNKS;
    GP_TRY(make_plan(sweep, larger(engine->length, 1), 0));
    return is_futile ? GP_OK : advance(sweep);
}

static int chunk_kernels(struct gp_hmm_sweep *sweep)
{
    struct gp_hmm_engine *engine = sweep->engine;
    int *backoff = &engine->backoff[sweep->direction];
    const size_t longest = longest_span(engine);
    const bool can_multiply = !sweep->stores && !sweep->chain->viterbi &&
                              sweep->chain->states <= GP_HMM_SMALL_N &&
                              engine->length / engine->span_count >= MIN_MATRIX_CHUNK;
    if (can_multiply && engine->gpu) {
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
    struct gp_hmm_engine *engine = sweep->engine;
    GP_TRY(chunk_kernels(sweep));
    if (!engine->gpu || !sweep->stores) {
        return gp_hmm_join_chunks(sweep);
    }
    if (engine->purpose == GP_HMM_TRAINING) {
        GP_TRY(gp_hmm_join_chunks(sweep));
        return gp_hmm_gpu_mend_trellis(engine->gpu, sweep->direction, &engine->plan,
                                       &sweep->trellis);
    }
    if (sweep->method == GP_HMM_BY_CHUNKS) {
        GP_TRY(gp_hmm_gpu_fetch_trellis(engine->gpu, sweep->direction, &sweep->trellis, 0,
                                        engine->length));
    }
    return gp_hmm_join_chunks(sweep);
}

int gp_hmm_engine_sweep(struct gp_hmm_engine *engine, enum gp_hmm_direction direction, bool store)
{
    const double started = gp_now();
    struct gp_hmm_sweep sweep = {.engine = engine,
                                 .direction = direction,
                                 .chain = &engine->tables.chains[direction],
                                 .steps = gp_hmm_data_steps(engine->data, engine->first),
                                 .trellis = store ? engine->trellises[direction]
                                                  : (struct gp_hmm_trellis){0},
                                 .stores = store};
    gp_hmm_vector_copy(&engine->carry_in, &engine->carry[direction], engine->model->states);
    const int status = attempt(&sweep);
    if (status != GP_OK) {
        /* A trellis that was left on the GPU goes with it, so the trainer must start over. */
        GP_TRY(engine->purpose == GP_HMM_TRAINING ? status
                                                  : gp_hmm_engine_fall_back(engine, status));
        GP_TRY(attempt(&sweep));
    }
    for (size_t index = 0; index < engine->plan.count; index++) {
        engine->extended_steps +=
            engine->plan.redone[index] ? engine->plan.chunks[index].length : 0;
    }
    engine->seconds += gp_now() - started;
    return GP_OK;
}
