/* Cuts a window into runs and gives them to the fast kernels. */
#include "lib/jobs/hmm/engine/sweep.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/gpu.h"

enum {
    PATIENCE = 16,
    MIN_MEMORY = 16,
    LONGEST_RUN_ON_GPU = 1 << 17, /* beyond this a lone run is quicker on the host */
    SHORTEST_PRODUCT = 2048,
    PRODUCT_UNIT = 16 /* whole words of symbols go fastest */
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
static void cut_span(const struct gp_hmm_sweep *sweep, struct gp_hmm_span *span, size_t piece,
                     size_t warm)
{
    struct gp_hmm_plan *plan = &sweep->engine->plan;
    const bool is_product = sweep->method == GP_HMM_BY_PRODUCTS;
    const uint32_t length = span->length - is_product;
    const size_t pieces = length < piece + piece / 2 ? 1 : (length + piece / 2) / piece;
    const int opening = gp_hmm_span_starts(sweep, span) ? GP_HMM_OPENING : GP_HMM_CARRIED;
    const int64_t direction = sweep->chain->direction;
    const int64_t start = direction > 0 ? span->first : span->first + span->length - 1;
    span->first_run = plan->count;

    for (size_t index = 0, before = 0; index < pieces; index++) {
        const size_t even = index + 1 < pieces ? length * (index + 1) / pieces : length;
        const size_t end = even - (is_product && even < length ? (start + even) % PRODUCT_UNIT : 0);
        const size_t lead = before < warm ? before : warm;
        struct gp_hmm_run run = {(uint32_t)(start + direction * (int64_t)before),
                                 (uint32_t)(end - before), opening, -1};
        if (lead > 0) {
            run.from = add_vector(plan);
            plan->warmups[plan->warmup_count++] = (struct gp_hmm_run){
                (uint32_t)(run.first - direction * (int64_t)lead), (uint32_t)lead,
                lead == before ? opening : GP_HMM_GUESS, run.from};
        }
        if (sweep->method == GP_HMM_BY_RUNS &&
            (index + 1 < pieces || !gp_hmm_span_ends(sweep, span))) {
            run.to = add_vector(plan);
        }
        plan->runs[plan->count++] = run;
        before = end;
    }
}

static int make_plan(struct gp_hmm_sweep *sweep, size_t piece, size_t warm)
{
    struct gp_hmm_engine *engine = sweep->engine;
    struct gp_hmm_plan *plan = &engine->plan;
    const struct gp_hmm_chain *chain = sweep->chain;
    const size_t stride = (size_t)chain->stride;
    const size_t max_runs = engine->span_count + engine->length / piece;
    GP_TRY(GP_RESERVE(plan->runs, plan->capacity, max_runs));
    GP_TRY(GP_RESERVE(plan->warmups, plan->warmup_capacity, max_runs));
    plan->count = plan->warmup_count = 0;
    plan->vector_count = GP_HMM_FIXED_VECTORS;
    for (size_t index = 0; index < engine->span_count; index++) {
        cut_span(sweep, &engine->spans[index], piece, warm);
    }
    engine->spans[engine->span_count].first_run = plan->count;
    GP_TRY(GP_RESERVE(plan->vectors, plan->vector_capacity, plan->vector_count * stride));
    GP_TRY(GP_RESERVE(plan->results, plan->result_capacity, plan->count));
    GP_TRY(GP_RESERVE(plan->redone, plan->redone_capacity, plan->count));
    const struct gp_hmm_state *starts[] = {&engine->openings[sweep->way],
                                           &engine->openings[GP_HMM_BACKWARD], &engine->entering};
    for (size_t index = 0; index < GP_HMM_FIXED_VECTORS; index++) {
        sweep->is_plain[index] = gp_hmm_narrow_state(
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
    job.runs += first;
    job.results += first;
    job.count = share->job.count * (task + 1) / share->tasks - first;
    gp_hmm_sweep_lanes(share->sweep)
        ->advance(share->sweep->chain, &job, gp_hmm_engine_work(share->sweep->engine, worker));
    return GP_OK;
}

static int advance_on_cpu(const struct gp_hmm_sweep *sweep, const struct gp_hmm_run *runs,
                          size_t count, struct gp_hmm_trail trail)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const size_t lanes = (size_t)gp_hmm_sweep_lanes(sweep)->lanes;
    const size_t threads = (size_t)gp_threads();
    const size_t groups = (count + lanes - 1) / lanes;
    struct share share = {sweep,
                          {sweep->steps, runs, count, plan->vectors, plan->results, trail},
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
        return gp_hmm_gpu_advance(engine->gpu, sweep->way, plan, &sweep->trail);
    }
    GP_TRY(advance_on_cpu(sweep, plan->warmups, plan->warmup_count, (struct gp_hmm_trail){0}));
    return advance_on_cpu(sweep, plan->runs, plan->count, sweep->trail);
}

/* The share of the guesses that went wrong, where a longer warm-up might help. */
static double share_missed(const struct gp_hmm_sweep *sweep, double *share_unsafe)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const size_t stride = (size_t)sweep->chain->stride;
    const size_t spacing = plan->count / 256 + 1;
    double guesses = 0;
    double missed = 0;
    double unsafe = 0;
    for (size_t index = 1; index < plan->count; index++) {
        if (plan->runs[index].from < GP_HMM_FIXED_VECTORS) {
            continue;
        }
        guesses++;
        if (plan->results[index - 1].unsafe) {
            unsafe++;
        } else if ((size_t)guesses % spacing == 0) {
            missed += GP_SIMD_CHOOSE(gp_hmm_careful)
                                  ->compare(sweep->chain,
                                            plan->vectors + plan->runs[index - 1].to * stride,
                                            plan->vectors + plan->runs[index].from * stride) > 0
                          ? 0
                          : (double)spacing;
        }
    }
    *share_unsafe = guesses ? unsafe / guesses : 0;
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

/* The length of run that would just fill the device. */
static size_t even_share(const struct gp_hmm_sweep *sweep)
{
    const struct gp_hmm_engine *engine = sweep->engine;
    const size_t states = (size_t)sweep->chain->states;
    if (engine->gpu) {
        return larger(engine->length / gp_hmm_gpu_width(engine->gpu),
                      states <= GP_HMM_FEW_STATES ? 256 : 32);
    }
    const size_t lanes = (size_t)gp_hmm_sweep_lanes(sweep)->lanes * gp_threads();
    return larger((engine->length + lanes - 1) / lanes, larger(16384 / (states * states), 16));
}

/* Lengthens the warm-up while that helps. Sets `works` unless most of the pieces were lost. */
static int guess(struct gp_hmm_sweep *sweep, size_t longest, bool *works)
{
    struct gp_hmm_engine *engine = sweep->engine;
    double *memory = &engine->memory[sweep->way];
    const double tolerated = engine->gpu ? 0.002 : 0.02;
    double unsafe = 0;
    double missed = 1;
    sweep->method = GP_HMM_BY_RUNS;
    for (*memory = fmax(*memory * 0.97, MIN_MEMORY);;) {
        const size_t piece = larger(even_share(sweep), (size_t)*memory / 2);
        const size_t warm = larger((size_t)*memory, piece / 32);
        const double missed_before = missed;
        GP_TRY(make_plan(sweep, piece, warm));
        GP_TRY(advance(sweep));
        missed = share_missed(sweep, &unsafe);
        const bool is_stuck = missed < 0.25 && missed > missed_before / 2;
        if (missed <= tolerated || is_stuck || 12 * warm > longest ||
            warm > LONGEST_RUN_ON_GPU / 4) {
            break;
        }
        *memory = 4 * (double)warm;
    }
    *works = missed + unsafe < 0.5;
    engine->patience[sweep->way] = *works ? 0 : PATIENCE;
    return GP_OK;
}

static int by_products(struct gp_hmm_sweep *sweep)
{
    struct gp_hmm_engine *engine = sweep->engine;
    struct gp_hmm_plan *plan = &engine->plan;
    const size_t pieces =
        engine->gpu ? gp_hmm_gpu_product_width(engine->gpu) : (size_t)gp_threads();
    sweep->method = GP_HMM_BY_PRODUCTS;
    GP_TRY(make_plan(sweep, larger(engine->length / pieces + 1, SHORTEST_PRODUCT), 0));
    GP_TRY(GP_RESERVE(plan->products, plan->product_capacity,
                      plan->count * sweep->chain->stride * sweep->chain->stride));
    return engine->gpu ? gp_hmm_gpu_multiply(engine->gpu, sweep->way, plan)
                       : gp_hmm_multiply_out(sweep);
}

/* Each span is one run. A few of those are better off in the careful kernel than in idle lanes. */
static int by_whole_spans(struct gp_hmm_sweep *sweep, size_t longest)
{
    const struct gp_hmm_engine *engine = sweep->engine;
    const int states = sweep->chain->states;
    const bool are_few = engine->length <= 2 * longest * gp_threads();
    const bool is_futile = engine->gpu
                               ? longest > LONGEST_RUN_ON_GPU ||
                                     (are_few && longest > 1024 && states <= GP_HMM_SOME_STATES)
                               : are_few && states > GP_HMM_FEW_STATES;
    sweep->method = is_futile ? GP_HMM_BY_NOTHING : GP_HMM_BY_RUNS;
    GP_TRY(make_plan(sweep, larger(engine->length, 1), 0));
    return is_futile ? GP_OK : advance(sweep);
}

static int run_kernels(struct gp_hmm_sweep *sweep)
{
    struct gp_hmm_engine *engine = sweep->engine;
    int *patience = &engine->patience[sweep->way];
    const size_t longest = longest_span(engine);
    const bool can_multiply = !sweep->keeps && !sweep->chain->best &&
                              sweep->chain->states <= GP_HMM_FEW_STATES &&
                              engine->length / engine->span_count >= SHORTEST_PRODUCT;
    if (can_multiply && engine->gpu) {
        return by_products(sweep);
    }
    if (*patience > 0) {
        --*patience;
        return can_multiply ? by_products(sweep) : by_whole_spans(sweep, longest);
    }
    bool works = false;
    GP_TRY(guess(sweep, longest, &works));
    if (!works && can_multiply) {
        return by_products(sweep);
    }
    return works || sweep->chain->states <= GP_HMM_SOME_STATES ? GP_OK
                                                               : by_whole_spans(sweep, longest);
}

static int attempt(struct gp_hmm_sweep *sweep)
{
    struct gp_hmm_engine *engine = sweep->engine;
    GP_TRY(run_kernels(sweep));
    if (!engine->gpu || !sweep->keeps) {
        return gp_hmm_stitch(sweep);
    }
    if (engine->purpose == GP_HMM_TRAINING) {
        GP_TRY(gp_hmm_stitch(sweep));
        return gp_hmm_gpu_mend_trail(engine->gpu, sweep->way, &engine->plan, &sweep->trail);
    }
    if (sweep->method == GP_HMM_BY_RUNS) {
        GP_TRY(gp_hmm_gpu_fetch_trail(engine->gpu, sweep->way, &sweep->trail, 0, engine->length));
    }
    return gp_hmm_stitch(sweep);
}

int gp_hmm_engine_sweep(struct gp_hmm_engine *engine, enum gp_hmm_way way, bool keep)
{
    const double started = gp_now();
    struct gp_hmm_sweep sweep = {.engine = engine,
                                 .way = way,
                                 .chain = &engine->tables.chains[way],
                                 .steps = gp_hmm_data_steps(engine->data, engine->first),
                                 .trail = keep ? engine->trails[way] : (struct gp_hmm_trail){0},
                                 .keeps = keep};
    gp_hmm_state_copy(&engine->entering, &engine->carried[way], engine->model->states);
    const int status = attempt(&sweep);
    if (status != GP_OK) {
        /* A trail that was left on the GPU goes with it, so the trainer must start over. */
        GP_TRY(engine->purpose == GP_HMM_TRAINING ? status
                                                  : gp_hmm_engine_fall_back(engine, status));
        GP_TRY(attempt(&sweep));
    }
    for (size_t index = 0; index < engine->plan.count; index++) {
        engine->careful_steps += engine->plan.redone[index] ? engine->plan.runs[index].length : 0;
    }
    engine->seconds += gp_now() - started;
    return GP_OK;
}
