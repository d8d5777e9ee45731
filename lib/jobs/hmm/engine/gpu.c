/* The GPU backend: copies of the model's tables and of the window, and the kernel launches. */
#include "lib/base/memory.h"
#include "lib/device/pool.h"
#include "lib/jobs/hmm/engine/backend.h"

enum {
    MAX_SCRATCH_ENTRIES = 1 << 23,
    MAX_BATCH = 1 << 20,
    MAX_CHUNK_LENGTH = 1 << 17, /* a lone chunk that is longer goes faster on the host */
    COUNTING_THREADS = 1 << 17
};

/* Pointers are to GPU memory in the pool, unless marked. */
struct gp_hmm_gpu {
    struct gp_gpu_pool pool;
    size_t spare_bytes;                            /* for a window */
    struct gp_hmm_gpu_job jobs[GP_HMM_DIRECTIONS]; /* the model's part of each job */
    struct gp_hmm_trellis trellises[GP_HMM_DIRECTIONS];
    void *observations;
    struct gp_hmm_steps steps; /* points into `observations` */
    /* Training passes over the same data again and again, so its latest window is kept. */
    const struct gp_hmm_data *kept_data;
    size_t kept_first;
    size_t kept_length;
    double *emissions;
    double *logs;
    double *powers;
    struct gp_hmm_chunk *chunks;
    struct gp_hmm_result *results;
    double *vectors;
    double *scratch;
    struct gp_extended *matrices; /* in pinned host memory */
    double *row_sums;
    uint8_t *is_first;
    double *posteriors;
    double *counts;
    double *partial_sums;
    struct gp_buffer host_counts;
};

#define RESERVE(gpu, array, count)                                                                 \
    gp_pool_reserve(&(gpu)->pool, &(array), (count) * sizeof *(array))
#define UPLOAD(gpu, array, from, count)                                                            \
    gp_pool_upload(&(gpu)->pool, &(array), from, (count) * sizeof *(array))

/* Packs A for the tensor cores, and notes which rows are not zero in each band of columns. */
static int pack_transitions(struct gp_hmm_gpu *gpu, struct gp_hmm_gpu_job *job,
                            const struct gp_hmm_chain *host)
{
    const struct gp_hmm_panels *panels = &host->panels;
    const size_t padded = gp_hmm_padded(host->states);
    uint32_t bands[GP_HMM_MAX_STATES / GP_HMM_BAND][2] = {{0}};
    for (size_t band = 0; band < padded / GP_HMM_BAND; band++) {
        bands[band][0] = (uint32_t)padded;
    }
    for (size_t panel = 0; panel < gp_hmm_panel_count(host); panel++) {
        uint32_t *range = bands[panel * GP_HMM_PANEL / GP_HMM_BAND];
        if (panels->starts[panel] < panels->starts[panel + 1]) {
            range[0] = (uint32_t)fmin(range[0], panels->rows[panels->starts[panel]]);
            range[1] = (uint32_t)fmax(range[1], panels->rows[panels->starts[panel + 1] - 1] + 1);
        }
    }
    GP_TRY(UPLOAD(gpu, job->bands, bands, 2 * (padded / GP_HMM_BAND)));
    GP_TRY(RESERVE(gpu, job->matrix, padded * padded));
    GP_TRY(gp_gpu.zero(job->matrix, padded * padded * sizeof(double)));
    return gp_gpu.launched(gp_hmm_gemm_gpu.pack(gp_device_properties(), job), "packing A");
}

static int upload_transitions(struct gp_hmm_gpu *gpu, struct gp_hmm_gpu_job *job,
                              const struct gp_hmm_chain *host)
{
    struct gp_hmm_panels *panels = &job->chain.panels;
    const size_t entries = gp_hmm_entry_count(host);
    job->host_panels = host->panels.values;
    GP_TRY(UPLOAD(gpu, panels->starts, host->panels.starts, gp_hmm_panel_count(host) + 1));
    GP_TRY(UPLOAD(gpu, panels->rows, host->panels.rows, entries));
    GP_TRY(UPLOAD(gpu, panels->values, host->panels.values, entries * GP_HMM_PANEL));
    if (host->exact_transitions) {
        return UPLOAD(gpu, job->chain.exact_transitions, host->exact_transitions,
                      (size_t)host->stride * host->stride);
    }
    return host->viterbi ? GP_OK : pack_transitions(gpu, job, host);
}

static int upload_emissions(struct gp_hmm_gpu *gpu, const struct gp_hmm_tables *tables)
{
    const struct gp_hmm_chain *host = &tables->chains[GP_HMM_FORWARD];
    struct gp_hmm_chain *chain = &gpu->jobs[GP_HMM_FORWARD].chain;
    struct gp_hmm_chain *backward = &gpu->jobs[GP_HMM_BACKWARD].chain;
    const size_t symbols = (size_t)host->symbols;
    GP_TRY(
        UPLOAD(gpu, chain->emitter.terms, host->emitter.terms, (size_t)host->emitter.term_count));
    GP_TRY(UPLOAD(gpu, chain->emitter.constants, host->emitter.constants,
                  host->emitter.constant_count));
    GP_TRY(RESERVE(gpu, chain->emitter.scratch, gp_hmm_emission_scratch(&host->emitter)));
    GP_TRY(RESERVE(gpu, chain->by_symbol, symbols * host->stride + GP_HMM_EMISSION_MARGIN));
    GP_TRY(UPLOAD(gpu, chain->by_symbol, host->by_symbol, symbols * host->stride));
    GP_TRY(UPLOAD(gpu, chain->exact_by_symbol, host->exact_by_symbol, symbols * host->states));
    backward->emitter = chain->emitter;
    backward->by_symbol = chain->by_symbol;
    backward->exact_by_symbol = chain->exact_by_symbol;
    return host->kmers ? UPLOAD(gpu, chain->kmers, host->kmers, 1) : GP_OK;
}

static int load_model(struct gp_hmm_engine *engine)
{
    const struct gp_hmm_tables *tables = &engine->tables;
    struct gp_hmm_gpu *gpu = engine->gpu;
    GP_TRY(upload_emissions(gpu, tables));
    for (int direction = 0; direction < tables->directions; direction++) {
        GP_TRY(upload_transitions(gpu, &gpu->jobs[direction], &tables->chains[direction]));
    }
    return GP_OK;
}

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
    return load_model(engine);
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
static double max_window(const struct gp_hmm_engine *engine, double bytes)
{
    const struct gp_hmm_chain *chain = &engine->tables.chains[GP_HMM_FORWARD];
    const bool trains = engine->purpose == GP_HMM_TRAINING;
    const double max_bytes = trains ? 0x1p33 : engine->purpose == GP_HMM_SCORING ? 0x1p31 : 0x1p28;
    bytes +=
        (chain->by_symbol ? 0 : 16.0 * chain->stride + 8) + (trains ? 24.0 * chain->states : 0);
    return fmin(fmin((double)engine->gpu->spare_bytes, max_bytes) / bytes,
                (chain->viterbi ? 0x1p36 : 0x1p40) / (gp_hmm_step_work(chain) + 1));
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

static int upload_firsts(const struct gp_hmm_engine *engine)
{
    GP_SCOPED(gp_free_pointer) uint8_t *is_first = NULL;
    GP_TRY(GP_ALLOCATE(is_first, engine->length));
    gp_hmm_engine_mark_firsts(engine, is_first);
    return UPLOAD(engine->gpu, engine->gpu->is_first, is_first, engine->length);
}

static int upload_steps(const struct gp_hmm_engine *engine)
{
    struct gp_hmm_gpu *gpu = engine->gpu;
    const struct gp_hmm_steps steps = gp_hmm_data_steps(engine->data, engine->first);
    const size_t length = engine->length;
    if (gpu->kept_data == engine->data && gpu->kept_first == engine->first &&
        gpu->kept_length == length) {
        return GP_OK;
    }
    if (engine->purpose == GP_HMM_TRAINING) {
        GP_TRY(upload_firsts(engine));
        gpu->kept_data = engine->data;
        gpu->kept_first = engine->first;
        gpu->kept_length = length;
    }
    if (!steps.symbols) {
        GP_TRY(gp_pool_upload(&gpu->pool, &gpu->observations, steps.values,
                              length * engine->data->width * sizeof *steps.values));
        gpu->steps = (struct gp_hmm_steps){.values = gpu->observations};
        return GP_OK;
    }
    GP_TRY(gp_pool_reserve(&gpu->pool, &gpu->observations, length + 2 * GP_HMM_SYMBOL_MARGIN));
    uint8_t *symbols = (uint8_t *)gpu->observations + GP_HMM_SYMBOL_MARGIN;
    gpu->steps = (struct gp_hmm_steps){.symbols = symbols};
    return gp_gpu.copy(symbols, steps.symbols, length);
}

static int compute_emissions(struct gp_hmm_gpu *gpu, size_t length)
{
    const struct gp_hmm_chain *chain = &gpu->jobs[GP_HMM_FORWARD].chain;
    GP_TRY(RESERVE(gpu, gpu->emissions, length * chain->stride + GP_HMM_EMISSION_MARGIN));
    GP_TRY(RESERVE(gpu, gpu->logs, chain->viterbi ? 0 : length * chain->stride));
    GP_TRY(RESERVE(gpu, gpu->powers, length));
    return gp_gpu.launched(gp_hmm_emission_gpu.emit(gp_device_properties(), chain,
                                                    gpu->steps.values, length, gpu->emissions,
                                                    gpu->logs, gpu->powers),
                           "emissions");
}

/* The GPU's trellises get the arrays that the host's have. */
static int load_window(struct gp_hmm_engine *engine)
{
    struct gp_hmm_gpu *gpu = engine->gpu;
    const size_t length = engine->length;
    const size_t states = engine->model->states;
    for (int direction = 0; direction < GP_HMM_DIRECTIONS; direction++) {
        const struct gp_hmm_trellis *host = &engine->trellises[direction];
        struct gp_hmm_trellis *trellis = &gpu->trellises[direction];
        GP_TRY(host->rows ? RESERVE(gpu, trellis->rows, length * states) : GP_OK);
        GP_TRY(host->powers ? RESERVE(gpu, trellis->powers, length) : GP_OK);
        GP_TRY(host->backpointers ? RESERVE(gpu, trellis->backpointers,
                                            length * gp_hmm_backpointer_bytes((int)states))
                                  : GP_OK);
    }
    GP_TRY(upload_steps(engine));
    return gpu->steps.symbols ? GP_OK : compute_emissions(gpu, length);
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
                                                  load_model,
                                                  load_window,
                                                  advance,
                                                  multiply,
                                                  join,
                                                  count,
                                                  .max_miss_rate = 0.002,
                                                  .prefers_matrices = true};
