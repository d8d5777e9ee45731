/* The GPU backend: the kernel launches, and the copies of their results. */
#include "lib/base/memory.h"
#include "lib/jobs/hmm/engine/gpu_state.h"

enum {
    MAX_SCRATCH_ENTRIES = 1 << 23,
    MAX_BATCH = 1 << 20,
    MAX_CHUNK_LENGTH = 1 << 17, /* a lone chunk that is longer goes faster on the host */
    COUNTING_THREADS = 1 << 17
};

/* Chunks go to the GPU in batches, which bounds the scratch memory. */
static size_t batch_size(int states)
{
    return states <= GP_HMM_MEDIUM_N ? MAX_BATCH : MAX_SCRATCH_ENTRIES / gp_hmm_padded(states);
}

size_t gp_hmm_gpu_min_bytes(const struct gp_hmm_tables *tables)
{
    const struct gp_hmm_chain *chain = &tables->chains[GP_HMM_FORWARD];
    const size_t padded = gp_hmm_padded(chain->states);
    const size_t doubles = chain->emitter.constant_count +
                           gp_hmm_emission_scratch(&chain->emitter) +
                           gp_hmm_scratch_size(chain->states, batch_size(chain->states)) +
                           tables->directions * (padded * padded + 7 * gp_hmm_entry_count(chain));
    return doubles * sizeof(double) + ((size_t)128 << 20);
}

/* The chains start as copies of the host's, and uploading replaces their pointers. */
static int open_gpu(void *job)
{
    struct gp_hmm_engine *engine = job;
    const size_t needed = gp_hmm_gpu_min_bytes(&engine->tables);
    size_t bytes = 0;
    GP_TRY(gp_device_free_bytes(&bytes));
    GP_TRY(GP_ALLOCATE(engine->gpu, 1));
    engine->gpu->spare_bytes = (bytes > needed ? bytes - needed : 0) / 2 + (16 << 20);
    for (int direction = 0; direction < GP_HMM_DIRECTIONS; direction++) {
        engine->gpu->jobs[direction].chain = engine->tables.chains[direction];
        engine->gpu->jobs[direction].chain.transitions = NULL;
    }
    return gp_hmm_gpu_load_model(engine);
}

static void close_gpu(void *job)
{
    struct gp_hmm_engine *engine = job;
    if (engine->gpu) {
        gp_pool_free(&engine->gpu->pool);
        gp_buffer_free(&engine->gpu->host_counts);
    }
    free(engine->gpu);
    engine->gpu = NULL;
}

/* The GPU also holds each step's emissions and their logs, and in training three more rows a step.
 */
double gp_hmm_gpu_window(const struct gp_hmm_engine *engine, double spare_bytes)
{
    const struct gp_hmm_chain *chain = &engine->tables.chains[GP_HMM_FORWARD];
    const bool trains = engine->purpose == GP_HMM_TRAINING;
    const double max_bytes = trains && chain->states <= GP_HMM_SMALL_N     ? 0x1p33
                             : trains || engine->purpose == GP_HMM_SCORING ? 0x1p31
                                                                           : 0x1p28;
    const double bytes = gp_hmm_step_bytes(engine) +
                         (chain->by_symbol ? 0 : 16.0 * chain->stride + 8) +
                         (trains ? 24.0 * chain->states : 0);
    return fmin(fmin(spare_bytes, max_bytes) / bytes,
                (chain->viterbi ? 0x1p36 : 0x1p40) / (gp_hmm_step_work(chain) + 1));
}

static double max_window(const struct gp_hmm_engine *engine)
{
    return gp_hmm_gpu_window(engine, (double)engine->gpu->spare_bytes);
}

/* Every cut costs a check on the host, so chunks are as few as will keep the GPU busy. */
static size_t chunk_length(const struct gp_hmm_sweep *sweep)
{
    const bool is_small = sweep->chain->states <= GP_HMM_SMALL_N;
    const size_t padded = gp_hmm_padded(sweep->chain->states);
    const size_t per_sm = is_small                      ? 128
                          : sweep->chain->viterbi       ? 4 + 512 / padded
                          : padded <= 32                ? 4096 / padded
                          : padded <= GP_HMM_STREAMED_N ? 32
                                                        : 16384 / padded;
    const size_t chunks = per_sm * gp_device_properties()->multiprocessors;
    return gp_hmm_larger(sweep->engine->length / chunks, is_small ? 256 : 32);
}

static size_t matrix_count(const struct gp_hmm_sweep *sweep)
{
    return (sweep->chain->kmers ? 1 : 2) * (size_t)gp_device_properties()->multiprocessors;
}

static bool prefers_extended(const struct gp_hmm_sweep *sweep, size_t longest, bool are_few)
{
    return longest > MAX_CHUNK_LENGTH ||
           (are_few && longest > 1024 && sweep->chain->states <= GP_HMM_MEDIUM_N);
}

/* A job over the loaded window, as yet without chunks. */
static struct gp_hmm_gpu_job make_job(const struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction)
{
    struct gp_hmm_gpu_job job = gpu->jobs[direction];
    job.job.steps = gpu->steps;
    job.emissions = gpu->steps.symbols ? job.chain.by_symbol : gpu->emissions;
    job.logs = gpu->logs;
    job.powers = gpu->powers;
    return job;
}

static int launch_batch(struct gp_hmm_gpu *gpu, struct gp_hmm_gpu_job job,
                        const struct gp_hmm_chunk *chunks, size_t count)
{
    const struct gp_gpu_properties *device = gp_device_properties();
    GP_TRY(UPLOAD(gpu, gpu->chunks, chunks, count));
    GP_TRY(RESERVE(gpu, gpu->results, count));
    GP_TRY(RESERVE(gpu, gpu->scratch, gp_hmm_scratch_size(job.chain.states, count)));
    job.job.chunks = gpu->chunks;
    job.job.count = count;
    job.job.results = gpu->results;
    job.scratch = gpu->scratch;
    for (size_t index = 0; index < count; index++) {
        job.longest = chunks[index].length > job.longest ? chunks[index].length : job.longest;
    }
    gp_hmm_launcher *launch = job.chain.states <= GP_HMM_SMALL_N       ? gp_hmm_thread_gpu.advance
                              : job.chain.viterbi                      ? gp_hmm_viterbi_gpu.advance
                              : gp_hmm_block_gpu.accepts(device, &job) ? gp_hmm_block_gpu.advance
                              : gp_hmm_split_gpu.accepts(device, &job) ? gp_hmm_split_gpu.advance
                                                                       : gp_hmm_gemm_gpu.advance;
    return gp_gpu.launched(launch(device, &job), "sweeping");
}

/* `results` may be null. */
static int advance_chunks(struct gp_hmm_gpu *gpu, const struct gp_hmm_gpu_job *job,
                          const struct gp_hmm_chunk *chunks, size_t count,
                          struct gp_hmm_result *results)
{
    const size_t batch = batch_size(job->chain.states);
    for (size_t first = 0; first < count; first += batch) {
        const size_t size = count - first < batch ? count - first : batch;
        GP_TRY(launch_batch(gpu, *job, chunks + first, size));
        GP_TRY(results ? gp_gpu.copy(results + first, gpu->results, size * sizeof *results)
                       : GP_OK);
    }
    return GP_OK;
}

static int advance(const struct gp_hmm_sweep *sweep)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    struct gp_hmm_gpu *gpu = sweep->engine->gpu;
    struct gp_hmm_gpu_job job = make_job(gpu, sweep->direction);
    const size_t entries = plan->vector_count * job.chain.stride;
    const size_t fixed = (size_t)GP_HMM_FIXED_VECTORS * job.chain.stride;
    GP_TRY(RESERVE(gpu, gpu->vectors, entries));
    GP_TRY(UPLOAD(gpu, gpu->vectors, plan->vectors, fixed));
    job.job.vectors = gpu->vectors;
    GP_TRY(advance_chunks(gpu, &job, plan->warmups, plan->warmup_count, NULL));
    job.job.trellis = sweep->stores ? gpu->trellises[sweep->direction] : (struct gp_hmm_trellis){0};
    GP_TRY(advance_chunks(gpu, &job, plan->chunks, plan->count, plan->results));
    return gp_gpu.copy(plan->vectors + fixed, gpu->vectors + fixed,
                       (entries - fixed) * sizeof(double));
}

/* The kernel reads and writes pinned host memory: three copies would take longer than it does. */
static int multiply(const struct gp_hmm_sweep *sweep)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    struct gp_hmm_gpu *gpu = sweep->engine->gpu;
    struct gp_hmm_gpu_job job = make_job(gpu, sweep->direction);
    const size_t entries = plan->count * job.chain.stride * job.chain.stride;
    const size_t bytes = entries * sizeof *plan->matrices +
                         plan->count * (sizeof *plan->chunks + sizeof *plan->results);
    GP_TRY(gp_pool_reserve_pinned(&gpu->pool, &gpu->matrices, bytes));
    struct gp_hmm_chunk *chunks = (struct gp_hmm_chunk *)(gpu->matrices + entries);
    job.job.chunks = memcpy(chunks, plan->chunks, plan->count * sizeof *chunks);
    job.job.count = plan->count;
    job.job.results = (struct gp_hmm_result *)(chunks + plan->count);
    GP_TRY(gp_gpu.launched(
        gp_hmm_transfer_gpu.multiply(gp_device_properties(), &job, gpu->matrices), "multiplying"));
    GP_TRY(gp_gpu.wait());
    memcpy(plan->results, job.job.results, plan->count * sizeof *plan->results);
    memcpy(plan->matrices, gpu->matrices, entries * sizeof *plan->matrices);
    return GP_OK;
}

static int copy_trellis(const struct gp_hmm_trellis *to, const struct gp_hmm_trellis *from,
                        size_t states, size_t first, size_t count)
{
    const size_t at = first * states;
    if (to->backpointers) {
        const size_t bytes = gp_hmm_backpointer_bytes((int)states);
        return gp_gpu.copy(to->backpointers + first * bytes, from->backpointers + first * bytes,
                           count * bytes);
    }
    GP_TRY(gp_gpu.copy(to->rows + at, from->rows + at, count * states * sizeof *to->rows));
    return to->powers
               ? gp_gpu.copy(to->powers + first, from->powers + first, count * sizeof *to->powers)
               : GP_OK;
}

static int download_trellis(const struct gp_hmm_engine *engine, enum gp_hmm_direction direction,
                            size_t first, size_t count)
{
    return copy_trellis(&engine->trellises[direction], &engine->gpu->trellises[direction],
                        engine->model->states, first, count);
}

/* Joining happens on the host. In training the trellis stays on the GPU, so the chunks that the
 * host redid are uploaded into it. Otherwise it is downloaded first. */
static int join(const struct gp_hmm_sweep *sweep)
{
    const struct gp_hmm_engine *engine = sweep->engine;
    const bool stays = engine->purpose == GP_HMM_TRAINING;
    if (sweep->stores && !stays && sweep->method == GP_HMM_BY_CHUNKS) {
        GP_TRY(download_trellis(engine, sweep->direction, 0, engine->length));
    }
    GP_TRY(gp_hmm_join_chunks(sweep));
    for (size_t index = 0; index < engine->plan.count && sweep->stores && stays; index++) {
        const struct gp_hmm_chunk chunk = engine->plan.chunks[index];
        const size_t first =
            sweep->direction == GP_HMM_FORWARD ? chunk.first : chunk.first + 1 - chunk.length;
        if (engine->plan.redone[index]) {
            GP_TRY(copy_trellis(&engine->gpu->trellises[sweep->direction], &sweep->trellis,
                                engine->model->states, first, chunk.length));
        }
    }
    return GP_OK;
}

/* The results share one buffer, for one copy. Returns its size, and points them into `memory`
 * unless that is null. */
static size_t place_results(struct gp_hmm_gpu_counts *counts, const struct gp_hmm_emitter *emitter,
                            double *memory)
{
    const size_t pairs = counts->parts * counts->entries * GP_HMM_PANEL;
    const size_t sums = (emitter->statistic_count + 1) * emitter->states;
    if (memory) {
        counts->pairs = memory;
        counts->sums = memory + pairs;
        counts->out_of_range = (int *)(counts->sums + sums);
    }
    return (pairs + sums + 1) * sizeof(double);
}

static int launch_counts(struct gp_hmm_gpu *gpu, struct gp_hmm_gpu_counts *host)
{
    const struct gp_hmm_gpu_job job = make_job(gpu, GP_HMM_FORWARD);
    const size_t states = (size_t)job.chain.states;
    const size_t array = host->length * states + 2 * GP_HMM_PANEL;
    const size_t bytes = place_results(host, &job.chain.emitter, NULL);
    struct gp_hmm_gpu_counts counts = *host;
    GP_TRY(UPLOAD(gpu, gpu->row_sums, host->row_sums, states));

    GP_TRY(RESERVE(gpu, gpu->posteriors, 3 * array));
    GP_TRY(gp_pool_reserve(&gpu->pool, &gpu->counts, bytes));
    counts.rows[GP_HMM_FORWARD] = gpu->trellises[GP_HMM_FORWARD].rows;
    counts.rows[GP_HMM_BACKWARD] = gpu->trellises[GP_HMM_BACKWARD].rows;
    counts.row_sums = gpu->row_sums;
    counts.is_first = gpu->is_first;
    counts.smoothed = gpu->posteriors;
    counts.before = counts.smoothed + array;
    counts.after = counts.before + array;
    place_results(&counts, &job.chain.emitter, gpu->counts);
    GP_TRY(gp_gpu.zero(counts.out_of_range, sizeof(int)));
    GP_TRY(
        gp_gpu.launched(gp_hmm_step_gpu.count(gp_device_properties(), &job, &counts), "counting"));
    GP_TRY(RESERVE(gpu, gpu->partial_sums, gp_hmm_partial_sums(&job.chain.emitter)));
    const struct gp_hmm_gpu_statistics statistics = {gpu->steps,        counts.length,
                                                     counts.smoothed,   counts.is_first,
                                                     gpu->partial_sums, counts.sums};
    GP_TRY(gp_gpu.launched(
        gp_hmm_emission_gpu.accumulate(gp_device_properties(), &job.chain.emitter, &statistics),
        "summing statistics"));
    place_results(host, &job.chain.emitter, (double *)gp_buffer_room(&gpu->host_counts, bytes));
    GP_TRY(gpu->host_counts.status);
    return gp_gpu.copy(host->pairs, counts.pairs, bytes);
}

/* The host is left to count pairs that need extended range, and emissions with too many statistics.
 */
static int count(struct gp_hmm_engine *engine, struct gp_hmm_gpu_counts *counts)
{
    const size_t length = engine->length;
    if (gp_hmm_statistic_parts(&engine->tables.chains[GP_HMM_FORWARD].emitter) > 0) {
        counts->length = length;
        counts->entries = gp_hmm_entry_count(&engine->tables.chains[GP_HMM_FORWARD]);
        const size_t threads = counts->entries + engine->model->states;
        counts->parts = 1 + (size_t)fmin(COUNTING_THREADS / (double)threads, (double)length / 256);
        GP_TRY(launch_counts(engine->gpu, counts));
        counts->parts = *counts->out_of_range ? 0 : counts->parts;
    }
    GP_TRY(download_trellis(engine, GP_HMM_FORWARD, 0, counts->parts ? 1 : length));
    GP_TRY(download_trellis(engine, GP_HMM_BACKWARD, 0, counts->parts ? 1 : length));
    return download_trellis(engine, GP_HMM_FORWARD, length - 1, 1);
}

const struct gp_hmm_backend gp_hmm_gpu_backend = {{open_gpu, close_gpu},
                                                  max_window,
                                                  chunk_length,
                                                  matrix_count,
                                                  prefers_extended,
                                                  gp_hmm_gpu_load_model,
                                                  gp_hmm_gpu_load_window,
                                                  advance,
                                                  multiply,
                                                  join,
                                                  count,
                                                  .max_miss_rate = 0.002,
                                                  .prefers_matrices = true};
