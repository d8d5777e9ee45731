/* The CPU backend: deals a sweep's chunks out to threads, each of which runs a SIMD kernel. */
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/backend.h"

/* The k-mer kernel skips steps, so it cannot fill a trellis. */
static const struct gp_hmm_fast_kernels *fast_kernel(const struct gp_hmm_sweep *sweep)
{
    return sweep->chain->viterbi                   ? GP_SIMD_CHOOSE(gp_hmm_viterbi)
           : sweep->chain->kmers && !sweep->stores ? GP_SIMD_CHOOSE(gp_hmm_kmer)
                                                   : GP_SIMD_CHOOSE(gp_hmm_forward);
}

static double max_window(const struct gp_hmm_engine *engine)
{
    const double bytes = gp_hmm_step_bytes(engine);
    const double work = gp_hmm_step_work(&engine->tables.chains[GP_HMM_FORWARD]);
    const double per_thread = fmin(fmax(0x1p34 / (work + 1), 0x1p10), 0x1p21);
    return fmin(fmin(gp_threads() * 0x1p25, 0x1p28) / bytes, gp_threads() * per_thread);
}

static size_t chunk_length(const struct gp_hmm_sweep *sweep)
{
    const size_t states = (size_t)sweep->chain->states;
    const size_t lanes = (size_t)fast_kernel(sweep)->lanes * gp_threads();
    const size_t shortest = gp_hmm_larger(16384 / (states * states), 16);
    return gp_hmm_larger((sweep->engine->length + lanes - 1) / lanes, shortest);
}

static size_t matrix_count(const struct gp_hmm_sweep *sweep)
{
    (void)sweep;
    return (size_t)gp_threads();
}

/* A few spans would leave most SIMD lanes idle. */
static bool prefers_extended(const struct gp_hmm_sweep *sweep, size_t longest, bool are_few)
{
    (void)longest;
    return are_few && sweep->chain->states > GP_HMM_SMALL_N;
}

/* The CPU reads the model and the window where they are. */
static int load_nothing(struct gp_hmm_engine *engine)
{
    (void)engine;
    return GP_OK;
}

static int leave_counting(struct gp_hmm_engine *engine, struct gp_hmm_gpu_counts *counts)
{
    (void)engine;
    counts->parts = 0;
    return GP_OK;
}

struct chunk_tasks {
    const struct gp_hmm_sweep *sweep;
    struct gp_hmm_job job;
    size_t tasks;
};

static int advance_task(void *context, size_t task, int worker)
{
    const struct chunk_tasks *all = context;
    const size_t first = all->job.count * task / all->tasks;
    struct gp_hmm_job job = all->job;
    job.chunks += first;
    job.results += first;
    job.count = all->job.count * (task + 1) / all->tasks - first;
    fast_kernel(all->sweep)
        ->advance(all->sweep->chain, &job, gp_hmm_engine_work(all->sweep->engine, worker));
    return GP_OK;
}

static int advance_chunks(const struct gp_hmm_sweep *sweep, const struct gp_hmm_chunk *chunks,
                          size_t count, struct gp_hmm_trellis trellis)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const size_t lanes = (size_t)fast_kernel(sweep)->lanes;
    const size_t threads = (size_t)gp_threads();
    const size_t groups = (count + lanes - 1) / lanes;
    struct chunk_tasks all = {sweep,
                              {sweep->steps, chunks, count, plan->vectors, plan->results, trellis},
                              groups < threads        ? groups
                              : groups < 64 * threads ? threads
                                                      : 4 * threads};
    return gp_parallel_for(all.tasks, advance_task, &all);
}

static int advance(const struct gp_hmm_sweep *sweep)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    GP_TRY(advance_chunks(sweep, plan->warmups, plan->warmup_count, (struct gp_hmm_trellis){0}));
    return advance_chunks(sweep, plan->chunks, plan->count, sweep->trellis);
}

/* Transfer matrices. A chunk is cut into parts short enough for plain doubles. Row i of a part's
 * matrix is its last vector when started from state i. Parts multiply in extended range. */
enum { MAX_N = GP_HMM_SMALL_N, ROWS = 64, MIN_PART = 16, MAX_PART = 4096 };

struct batch {
    const struct gp_hmm_sweep *sweep;
    double *work;
    struct gp_hmm_chunk chunks[ROWS];
    struct gp_hmm_result results[ROWS];
    double vectors[(MAX_N + ROWS) * MAX_N]; /* the unit vectors, then each chunk's last */
    size_t count;
};

/* Extends a row of a part's matrix, redoing it if it underflowed. Returns its power of two. */
static double finish_row(struct batch *batch, size_t index, struct gp_extended *row)
{
    const struct gp_hmm_chain *chain = batch->sweep->chain;
    const struct gp_hmm_chunk chunk = batch->chunks[index];
    const bool underflow = batch->results[index].underflow;
    const double *vector =
        batch->vectors + (size_t)(underflow ? chunk.from : chunk.to) * chain->stride;
    struct gp_hmm_vector extended = {underflow ? 0 : batch->results[index].power, row};
    for (int to = 0; to < chain->states; to++) {
        row[to] = gp_extend(vector[to], -GP_HMM_TOP);
    }
    if (underflow) {
        GP_SIMD_CHOOSE(gp_hmm_extended)
            ->advance(chain, batch->sweep->steps, chunk, &extended, &(struct gp_hmm_trellis){0},
                      batch->work);
    }
    return extended.power;
}

/* Multiplies the product by the part whose rows are the batch's chunks from `first`. */
static void append_part(struct batch *batch, size_t first, struct gp_extended *product,
                        double *power)
{
    const int states = batch->sweep->chain->states;
    const int stride = batch->sweep->chain->stride;
    struct gp_extended matrix[MAX_N * MAX_N];
    double powers[MAX_N];
    double top = -INFINITY;
    for (int from = 0; from < states; from++) {
        powers[from] = finish_row(batch, first + from, matrix + from * stride);
        top = gp_larger(powers[from], top);
    }
    *power += top;
    for (int from = 0; from < stride; from++) {
        for (int to = 0; to < stride; to++) {
            struct gp_extended *entry = &matrix[from * stride + to];
            *entry =
                from < states && to < states
                    ? (struct gp_extended){entry->mantissa, entry->exponent + (powers[from] - top)}
                    : gp_extend(0, 0);
        }
    }
    for (int row = 0; row < states; row++) {
        gp_hmm_multiply_vector(product + row * stride, matrix, stride);
    }
}

/* Runs parts of length `part` from the front of `rest`. Returns whether none underflowed. */
static bool run_batch(struct batch *batch, struct gp_hmm_chunk *rest, uint32_t part)
{
    const struct gp_hmm_chain *chain = batch->sweep->chain;
    bool safe = true;
    for (batch->count = 0; rest->length > 0 && batch->count + chain->states <= ROWS;) {
        const uint32_t length = rest->length < part ? rest->length : part;
        for (int from = 0; from < chain->states; from++, batch->count++) {
            batch->chunks[batch->count] =
                (struct gp_hmm_chunk){rest->first, length, from, MAX_N + (int)batch->count};
        }
        rest->first += (uint32_t)chain->increment * length;
        rest->length -= length;
    }
    const struct gp_hmm_job job = {batch->sweep->steps, batch->chunks,  batch->count,
                                   batch->vectors,      batch->results, {0}};
    fast_kernel(batch->sweep)->advance(chain, &job, batch->work);
    for (size_t index = 0; index < batch->count; index++) {
        safe &= !batch->results[index].underflow;
    }
    return safe;
}

static int multiply_chunk(void *context, size_t index, int worker)
{
    const struct gp_hmm_sweep *sweep = context;
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const size_t stride = (size_t)sweep->chain->stride;
    struct gp_extended *product = plan->matrices + index * stride * stride;
    struct batch batch = {.sweep = sweep, .work = gp_hmm_engine_work(sweep->engine, worker)};
    struct gp_hmm_chunk rest = plan->chunks[index];
    double part = MIN_PART;
    for (size_t entry = 0; entry < stride * stride; entry++) {
        product[entry] = gp_extend(entry % (stride + 1) == 0, 0);
        batch.vectors[entry] = gp_to_double(product[entry], -GP_HMM_TOP);
    }
    plan->results[index].power = 0;
    while (rest.length > 0) {
        const bool safe = run_batch(&batch, &rest, (uint32_t)part / GP_HMM_BLOCK * GP_HMM_BLOCK);
        part = safe ? fmin(part * 1.03, MAX_PART) : fmax(part / 2, MIN_PART);
        for (size_t first = 0; first < batch.count; first += (size_t)sweep->chain->states) {
            append_part(&batch, first, product, &plan->results[index].power);
        }
    }
    return GP_OK;
}

static int multiply(const struct gp_hmm_sweep *sweep)
{
    return gp_parallel_for(sweep->engine->plan.count, multiply_chunk, (void *)sweep);
}

const struct gp_hmm_backend gp_hmm_cpu_backend = {
    {NULL, NULL},     max_window,         chunk_length,   matrix_count,
    prefers_extended, load_nothing,       load_nothing,   advance,
    multiply,         gp_hmm_join_chunks, leave_counting, .max_miss_rate = 0.02};
