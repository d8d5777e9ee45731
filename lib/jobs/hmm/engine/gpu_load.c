/* Copies the model's tables and the window to the GPU. */
#include "lib/base/memory.h"
#include "lib/jobs/hmm/engine/gpu_state.h"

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

int gp_hmm_gpu_load_model(struct gp_hmm_engine *engine)
{
    const struct gp_hmm_tables *tables = &engine->tables;
    struct gp_hmm_gpu *gpu = engine->gpu;
    GP_TRY(upload_emissions(gpu, tables));
    for (int direction = 0; direction < tables->directions; direction++) {
        GP_TRY(upload_transitions(gpu, &gpu->jobs[direction], &tables->chains[direction]));
    }
    return GP_OK;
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
int gp_hmm_gpu_load_window(struct gp_hmm_engine *engine)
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
