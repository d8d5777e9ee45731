#include "lib/jobs/hmm/engine/gpu.h"

#include "lib/base/memory.h"
#include "lib/device/device.h"

/* Those from STARTS are kept for each way. */
enum purse {
    CENTRES,
    SLOPES,
    LOGS,
    BY_SYMBOL,
    EXACT_BY_SYMBOL,
    WORDS,
    STEPS,
    FACTORS,
    FACTOR_POWERS,
    CHUNKS,
    VECTORS,
    RESULTS,
    PRODUCTS, /* pinned on the host */
    SCRATCH,
    POWERS,
    LINKS,
    ROW_SUMS,
    OPENS,
    WEIGHTS,
    TALLY,
    STARTS,
    PANEL_ROWS = STARTS + GP_HMM_DIRECTIONS,
    PANEL_VALUES = PANEL_ROWS + GP_HMM_DIRECTIONS,
    TRANSITIONS = PANEL_VALUES + GP_HMM_DIRECTIONS,
    MATRIX = TRANSITIONS + GP_HMM_DIRECTIONS,
    BANDS = MATRIX + GP_HMM_DIRECTIONS,
    ROWS = BANDS + GP_HMM_DIRECTIONS,
    PURSES = ROWS + GP_HMM_DIRECTIONS
};

enum { MAX_SCRATCH_ENTRIES = 1 << 23, MAX_CHUNKS = 1 << 20, TALLY_THREADS = 1 << 17 };

struct gp_hmm_gpu {
    const struct gp_hmm_tables *tables;
    const struct gp_gpu_properties *device;
    struct gp_hmm_chain chains[GP_HMM_DIRECTIONS];
    void *memory[PURSES];
    size_t sizes[PURSES];
    size_t spare_bytes;
    struct gp_hmm_steps steps;
    size_t length;
    bool has_factors;
    struct gp_buffer tally;
};

/* What was there is lost if it must grow. */
static int reserve(struct gp_hmm_gpu *gpu, int purse, size_t bytes)
{
    if (gpu->memory[purse] && bytes <= gpu->sizes[purse]) {
        return GP_OK;
    }
    gp_gpu.release(gpu->memory[purse]);
    gpu->sizes[purse] = gpu->memory[purse] ? bytes + bytes / 8 : bytes;
    gpu->memory[purse] = NULL;
    return (purse == PRODUCTS ? gp_gpu.allocate_pinned : gp_gpu.allocate)(&gpu->memory[purse],
                                                                          gpu->sizes[purse]);
}

static int put(struct gp_hmm_gpu *gpu, int purse, const void *from, size_t bytes)
{
    GP_TRY(reserve(gpu, purse, bytes));
    return gp_gpu.copy(gpu->memory[purse], from, bytes);
}

static int reserve_factors(struct gp_hmm_gpu *gpu, int purse, size_t rows)
{
    const size_t stride = (size_t)gpu->tables->chains[GP_HMM_FORWARD].stride;
    return reserve(gpu, purse, (rows * stride + GP_HMM_EMISSION_MARGIN) * sizeof(double));
}

static bool needs_matrix(const struct gp_hmm_chain *chain)
{
    return !chain->viterbi && chain->states > GP_HMM_SMALL_N;
}

static int put_matrix(struct gp_hmm_gpu *gpu, int direction)
{
    const struct gp_hmm_chain *chain = &gpu->tables->chains[direction];
    const struct gp_hmm_panels *panels = &chain->panels;
    const size_t padded = gp_hmm_padded(chain->states);
    uint32_t bands[GP_HMM_MAX_STATES / GP_HMM_BAND][2] = {{0}};
    for (size_t band = 0; band < padded / GP_HMM_BAND; band++) {
        bands[band][0] = (uint32_t)padded;
        bands[band][1] = 0;
    }
    for (size_t panel = 0; panel < gp_hmm_panel_count(chain); panel++) {
        uint32_t *range = bands[panel * GP_HMM_PANEL / GP_HMM_BAND];
        if (panels->starts[panel] < panels->starts[panel + 1]) {
            range[0] = (uint32_t)fmin(range[0], panels->rows[panels->starts[panel]]);
            range[1] = (uint32_t)fmax(range[1], panels->rows[panels->starts[panel + 1] - 1] + 1);
        }
    }
    GP_TRY(put(gpu, BANDS + direction, bands, padded / GP_HMM_BAND * sizeof *bands));
    GP_TRY(reserve(gpu, MATRIX + direction, padded * padded * sizeof(double)));
    GP_TRY(gp_gpu.zero(gpu->memory[MATRIX + direction], padded * padded * sizeof(double)));
    return gp_gpu.launched(
        gp_hmm_gemm_gpu.pack(gpu->device, &gpu->chains[direction], gpu->memory[MATRIX + direction]),
        "spreading A");
}

static int put_chain(struct gp_hmm_gpu *gpu, int direction)
{
    const struct gp_hmm_chain *host = &gpu->tables->chains[direction];
    struct gp_hmm_chain *chain = &gpu->chains[direction];
    void *const *memory = gpu->memory;
    const size_t entries = gp_hmm_entry_count(host);
    GP_TRY(put(gpu, STARTS + direction, host->panels.starts,
               (gp_hmm_panel_count(host) + 1) * sizeof(uint32_t)));
    GP_TRY(put(gpu, PANEL_ROWS + direction, host->panels.rows, entries * sizeof(uint32_t)));
    GP_TRY(put(gpu, PANEL_VALUES + direction, host->panels.values,
               entries * GP_HMM_PANEL * sizeof(double)));
    GP_TRY(put(gpu, TRANSITIONS + direction, host->exact_transitions,
               host->exact_transitions ? sizeof(struct gp_extended) * host->stride * host->stride
                                       : 0));
    *chain = *host;
    chain->panels =
        (struct gp_hmm_panels){memory[STARTS + direction], memory[PANEL_ROWS + direction],
                               memory[PANEL_VALUES + direction]};
    chain->transitions = NULL;
    chain->exact_transitions = memory[TRANSITIONS + direction];
    chain->kmers = host->kmers ? memory[WORDS] : NULL;
    chain->emitter.centres = memory[CENTRES];
    chain->emitter.slopes = memory[SLOPES];
    chain->emitter.logs = memory[LOGS];
    chain->by_symbol = memory[BY_SYMBOL];
    chain->exact_by_symbol = memory[EXACT_BY_SYMBOL];
    return needs_matrix(host) ? put_matrix(gpu, direction) : GP_OK;
}

int gp_hmm_gpu_refresh(struct gp_hmm_gpu *gpu)
{
    const struct gp_hmm_chain *host = &gpu->tables->chains[GP_HMM_FORWARD];
    const struct gp_hmm_emitter *emitter = &host->emitter;
    const size_t row_bytes = host->states * sizeof(double);
    const bool has_centres = emitter->kind == GP_HMM_GAUSSIAN || emitter->kind == GP_HMM_POISSON;
    GP_TRY(put(gpu, WORDS, host->kmers, host->kmers ? sizeof *host->kmers : 0));
    GP_TRY(put(gpu, CENTRES, emitter->centres, has_centres ? row_bytes * emitter->width : 0));
    GP_TRY(put(gpu, SLOPES, emitter->slopes, has_centres ? row_bytes * emitter->width : 0));
    GP_TRY(put(gpu, LOGS, emitter->logs, gpu->tables->log_count * sizeof(double)));
    GP_TRY(reserve_factors(gpu, BY_SYMBOL, (size_t)host->symbols));
    GP_TRY(put(gpu, BY_SYMBOL, host->by_symbol, sizeof(double) * host->symbols * host->stride));
    GP_TRY(put(gpu, EXACT_BY_SYMBOL, host->exact_by_symbol, 2 * row_bytes * host->symbols));
    for (int direction = 0; direction < gpu->tables->directions; direction++) {
        GP_TRY(put_chain(gpu, direction));
    }
    return GP_OK;
}

/* Chunks go to the GPU in batches, which bounds the scratch. */
static size_t batch_size(const struct gp_hmm_chain *chain)
{
    return chain->states <= GP_HMM_MEDIUM_N ? MAX_CHUNKS
                                            : MAX_SCRATCH_ENTRIES / gp_hmm_padded(chain->states);
}

size_t gp_hmm_gpu_min_bytes(const struct gp_hmm_tables *tables)
{
    const struct gp_hmm_chain *chain = &tables->chains[GP_HMM_FORWARD];
    const size_t padded = gp_hmm_padded(chain->states);
    const size_t doubles = 3 * tables->log_count +
                           gp_hmm_scratch_size(chain->states, batch_size(chain)) +
                           tables->directions * (padded * padded + 7 * gp_hmm_entry_count(chain));
    return doubles * sizeof(double) + ((size_t)128 << 20);
}

int gp_hmm_gpu_open(struct gp_hmm_gpu **opened, const struct gp_hmm_tables *tables)
{
    const size_t least = gp_hmm_gpu_min_bytes(tables);
    size_t bytes = 0;
    GP_TRY(gp_device_free_bytes(&bytes));
    GP_TRY(GP_ALLOCATE(*opened, 1));
    **opened =
        (struct gp_hmm_gpu){.tables = tables,
                            .device = gp_device_properties(),
                            .spare_bytes = (bytes > least ? bytes - least : 0) / 2 + (16 << 20)};
    return gp_hmm_gpu_refresh(*opened);
}

void gp_hmm_gpu_close(struct gp_hmm_gpu *gpu)
{
    if (gpu) {
        for (int purse = 0; purse < PURSES; purse++) {
            gp_gpu.release(gpu->memory[purse]);
        }
        gp_buffer_free(&gpu->tally);
        free(gpu);
    }
}

size_t gp_hmm_gpu_spare_bytes(const struct gp_hmm_gpu *gpu)
{
    return gpu->spare_bytes;
}

/* Every cut costs a check on the host, so these are the least that keep the GPU busy. */
size_t gp_hmm_gpu_width(const struct gp_hmm_gpu *gpu)
{
    const struct gp_hmm_chain *chain = &gpu->chains[GP_HMM_FORWARD];
    const size_t padded = gp_hmm_padded(chain->states);
    const size_t each = chain->states <= GP_HMM_SMALL_N ? 128
                        : chain->viterbi                ? 4 + 512 / padded
                        : padded <= 32                  ? 4096 / padded
                        : padded <= GP_HMM_STREAMED_N   ? 32
                                                        : 16384 / padded;
    return each * gpu->device->multiprocessors;
}

size_t gp_hmm_gpu_product_width(const struct gp_hmm_gpu *gpu)
{
    return (gpu->chains[GP_HMM_FORWARD].kmers ? 1 : 2) * (size_t)gpu->device->multiprocessors;
}

int gp_hmm_gpu_load(struct gp_hmm_gpu *gpu, struct gp_hmm_steps steps, size_t length)
{
    gpu->length = length;
    gpu->has_factors = steps.symbols != NULL;
    if (!steps.symbols) {
        GP_TRY(
            put(gpu, STEPS, steps.values, length * gpu->chains[0].emitter.width * sizeof(double)));
        gpu->steps = (struct gp_hmm_steps){.values = gpu->memory[STEPS]};
        return GP_OK;
    }
    GP_TRY(reserve(gpu, STEPS, length + 2 * GP_HMM_SYMBOL_MARGIN));
    uint8_t *symbols = (uint8_t *)gpu->memory[STEPS] + GP_HMM_SYMBOL_MARGIN;
    gpu->steps = (struct gp_hmm_steps){.symbols = symbols};
    return gp_gpu.copy(symbols, steps.symbols, length);
}

static int start_job(struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction,
                     struct gp_hmm_gpu_job *job)
{
    const struct gp_hmm_chain *chain = &gpu->chains[direction];
    void *const *memory = gpu->memory;
    if (!gpu->has_factors) {
        GP_TRY(reserve_factors(gpu, FACTORS, gpu->length));
        GP_TRY(reserve(gpu, FACTOR_POWERS, gpu->length * sizeof(double)));
        GP_TRY(
            gp_gpu.launched(gp_hmm_step_gpu.emit(gpu->device, chain, gpu->steps.values, gpu->length,
                                                 memory[FACTORS], memory[FACTOR_POWERS]),
                            "emissions"));
        gpu->has_factors = true;
    }
    *job = (struct gp_hmm_gpu_job){.chain = *chain,
                                   .job.steps = gpu->steps,
                                   .emissions = memory[gpu->steps.symbols ? BY_SYMBOL : FACTORS],
                                   .powers = memory[FACTOR_POWERS],
                                   .host_panels = gpu->tables->chains[direction].panels.values,
                                   .matrix = memory[MATRIX + direction],
                                   .bands = memory[BANDS + direction]};
    return GP_OK;
}

static int put_chunks(struct gp_hmm_gpu *gpu, struct gp_hmm_gpu_job *job,
                      const struct gp_hmm_chunk *chunks, size_t count)
{
    GP_TRY(put(gpu, CHUNKS, chunks, count * sizeof *chunks));
    GP_TRY(reserve(gpu, RESULTS, count * sizeof(struct gp_hmm_result)));
    GP_TRY(reserve(gpu, SCRATCH, gp_hmm_scratch_size(job->chain.states, count) * sizeof(double)));
    job->job.chunks = gpu->memory[CHUNKS];
    job->job.count = count;
    job->job.results = gpu->memory[RESULTS];
    job->scratch = gpu->memory[SCRATCH];
    job->longest = 0;
    for (size_t index = 0; index < count; index++) {
        job->longest = chunks[index].length > job->longest ? chunks[index].length : job->longest;
    }
    return GP_OK;
}

static int launch_chunks(const struct gp_gpu_properties *device, const struct gp_hmm_gpu_job *job)
{
    if (job->chain.states <= GP_HMM_SMALL_N) {
        return gp_hmm_thread_gpu.advance(device, job);
    }
    if (job->chain.viterbi) {
        return gp_hmm_viterbi_gpu.advance(device, job);
    }
    return gp_hmm_block_gpu.accepts(device, job) ? gp_hmm_block_gpu.advance(device, job)
                                                 : gp_hmm_gemm_gpu.advance(device, job);
}

/* `results` may be null. */
static int advance_chunks(struct gp_hmm_gpu *gpu, struct gp_hmm_gpu_job *job,
                          const struct gp_hmm_chunk *chunks, size_t count,
                          struct gp_hmm_result *results)
{
    const size_t most = batch_size(&job->chain);
    for (size_t first = 0; first < count; first += most) {
        GP_TRY(put_chunks(gpu, job, chunks + first, count - first < most ? count - first : most));
        GP_TRY(gp_gpu.launched(launch_chunks(gpu->device, job), "sweeping"));
        if (results) {
            GP_TRY(
                gp_gpu.copy(results + first, job->job.results, job->job.count * sizeof *results));
        }
    }
    return GP_OK;
}

static int reserve_trellis(struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction,
                           const struct gp_hmm_trellis *host, struct gp_hmm_trellis *trellis)
{
    const size_t entries = gpu->length * gpu->chains[direction].states;
    GP_TRY(host->rows ? reserve(gpu, ROWS + (int)direction, entries * sizeof *host->rows) : GP_OK);
    GP_TRY(host->powers ? reserve(gpu, POWERS, gpu->length * sizeof *host->powers) : GP_OK);
    GP_TRY(host->backpointers ? reserve(gpu, LINKS, entries * sizeof *host->backpointers) : GP_OK);
    *trellis = (struct gp_hmm_trellis){host->rows ? gpu->memory[ROWS + direction] : NULL,
                                       host->powers ? gpu->memory[POWERS] : NULL,
                                       host->backpointers ? gpu->memory[LINKS] : NULL};
    return GP_OK;
}

int gp_hmm_gpu_advance(struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction,
                       struct gp_hmm_plan *plan, const struct gp_hmm_trellis *trellis)
{
    const size_t stride = (size_t)gpu->chains[direction].stride;
    const size_t fixed = GP_HMM_FIXED_VECTORS * stride;
    struct gp_hmm_gpu_job job;
    GP_TRY(start_job(gpu, direction, &job));
    GP_TRY(reserve(gpu, VECTORS, plan->vector_count * stride * sizeof(double)));
    GP_TRY(put(gpu, VECTORS, plan->vectors, fixed * sizeof(double)));
    job.job.vectors = gpu->memory[VECTORS];
    GP_TRY(advance_chunks(gpu, &job, plan->warmups, plan->warmup_count, NULL));
    GP_TRY(reserve_trellis(gpu, direction, trellis, &job.job.trellis));
    GP_TRY(advance_chunks(gpu, &job, plan->chunks, plan->count, plan->results));
    return gp_gpu.copy(plan->vectors + fixed, job.job.vectors + fixed,
                       (plan->vector_count * stride - fixed) * sizeof(double));
}

/* The kernel reads its chunks from the host and writes there: three copies would take longer than
 * it.
 */
int gp_hmm_gpu_multiply(struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction,
                        struct gp_hmm_plan *plan)
{
    const size_t entries =
        plan->count * gpu->chains[direction].stride * gpu->chains[direction].stride;
    struct gp_hmm_gpu_job job;
    GP_TRY(start_job(gpu, direction, &job));
    GP_TRY(reserve(gpu, PRODUCTS,
                   entries * sizeof *plan->matrices +
                       plan->count * (sizeof *plan->chunks + sizeof *plan->results)));
    struct gp_extended *products = gpu->memory[PRODUCTS];
    struct gp_hmm_chunk *chunks = (struct gp_hmm_chunk *)(products + entries);
    job.job.chunks = memcpy(chunks, plan->chunks, plan->count * sizeof *chunks);
    job.job.count = plan->count;
    job.job.results = (struct gp_hmm_result *)(chunks + plan->count);
    GP_TRY(
        gp_gpu.launched(gp_hmm_transfer_gpu.multiply(gpu->device, &job, products), "multiplying"));
    GP_TRY(gp_gpu.wait());
    memcpy(plan->results, job.job.results, plan->count * sizeof *plan->results);
    memcpy(plan->matrices, products, entries * sizeof *products);
    return GP_OK;
}

static int copy_trellis(const struct gp_hmm_trellis *to, const struct gp_hmm_trellis *from,
                        size_t states, size_t first, size_t count)
{
    const size_t at = first * states;
    GP_TRY(to->rows ? gp_gpu.copy(to->rows + at, from->rows + at, count * states * sizeof *to->rows)
                    : GP_OK);
    GP_TRY(to->backpointers ? gp_gpu.copy(to->backpointers + at, from->backpointers + at,
                                          count * states * sizeof *to->backpointers)
                            : GP_OK);
    return to->powers
               ? gp_gpu.copy(to->powers + first, from->powers + first, count * sizeof *to->powers)
               : GP_OK;
}

int gp_hmm_gpu_fetch_trellis(struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction,
                             const struct gp_hmm_trellis *trellis, size_t first, size_t count)
{
    struct gp_hmm_trellis on_gpu;
    GP_TRY(reserve_trellis(gpu, direction, trellis, &on_gpu));
    return copy_trellis(trellis, &on_gpu, (size_t)gpu->chains[direction].states, first, count);
}

int gp_hmm_gpu_mend_trellis(struct gp_hmm_gpu *gpu, enum gp_hmm_direction direction,
                            const struct gp_hmm_plan *plan, const struct gp_hmm_trellis *trellis)
{
    struct gp_hmm_trellis on_gpu;
    GP_TRY(reserve_trellis(gpu, direction, trellis, &on_gpu));
    for (size_t index = 0; index < plan->count; index++) {
        const struct gp_hmm_chunk chunk = plan->chunks[index];
        if (plan->redone[index]) {
            GP_TRY(copy_trellis(&on_gpu, trellis, (size_t)gpu->chains[direction].states,
                                direction == GP_HMM_FORWARD ? chunk.first
                                                            : chunk.first + 1 - chunk.length,
                                chunk.length));
        }
    }
    return GP_OK;
}

/* The results stand together: the pairs, the moments, then the flag. */
static size_t place_results(struct gp_hmm_gpu_counts *tally, size_t states, double *memory)
{
    const size_t pairs = tally->parts * tally->entries * GP_HMM_PANEL;
    const size_t moments = tally->parts * tally->columns * states;
    if (memory) {
        tally->pairs = memory;
        tally->moments = (struct gp_hmm_moments *)(memory + pairs);
        tally->out_of_range = (int *)(tally->moments + moments);
    }
    return (pairs + 1) * sizeof(double) + moments * sizeof *tally->moments;
}

int gp_hmm_gpu_count(struct gp_hmm_gpu *gpu, struct gp_hmm_gpu_counts *tally)
{
    const size_t states = (size_t)gpu->chains[0].states;
    const size_t weights = gpu->length * states + 2 * GP_HMM_PANEL;
    struct gp_hmm_gpu_job job;
    tally->length = gpu->length;
    tally->entries = gp_hmm_entry_count(&gpu->tables->chains[GP_HMM_FORWARD]);
    tally->parts =
        1 + (size_t)fmin(TALLY_THREADS / (double)(tally->entries + tally->columns * states),
                         (double)gpu->length / 256);
    const size_t bytes = place_results(tally, states, NULL);
    GP_TRY(start_job(gpu, GP_HMM_FORWARD, &job));
    GP_TRY(put(gpu, ROW_SUMS, tally->row_sums, states * sizeof(double)));
    GP_TRY(put(gpu, OPENS, tally->is_first, gpu->length));
    GP_TRY(reserve(gpu, WEIGHTS, 3 * weights * sizeof(double)));
    GP_TRY(reserve(gpu, TALLY, bytes));
    struct gp_hmm_gpu_counts on_gpu = *tally;
    on_gpu.rows[0] = gpu->memory[ROWS + GP_HMM_FORWARD];
    on_gpu.rows[1] = gpu->memory[ROWS + GP_HMM_BACKWARD];
    on_gpu.row_sums = gpu->memory[ROW_SUMS];
    on_gpu.is_first = gpu->memory[OPENS];
    on_gpu.smoothed = gpu->memory[WEIGHTS];
    on_gpu.before = on_gpu.smoothed + weights;
    on_gpu.after = on_gpu.before + weights;
    place_results(&on_gpu, states, gpu->memory[TALLY]);
    GP_TRY(gp_gpu.zero(on_gpu.out_of_range, sizeof(int)));
    GP_TRY(gp_gpu.launched(gp_hmm_step_gpu.count(gpu->device, &job, &on_gpu), "counting"));
    place_results(tally, states, (double *)gp_buffer_room(&gpu->tally, bytes));
    GP_TRY(gpu->tally.status);
    return gp_gpu.copy(tally->pairs, on_gpu.pairs, bytes);
}
