#include "lib/jobs/hmm/engine/gpu.h"

#include "lib/base/memory.h"
#include "lib/device/device.h"

/* Those from STARTS are kept for each way. */
enum purse {
    CENTRES,
    SLOPES,
    LOGS,
    BY_SYMBOL,
    WIDE_BY_SYMBOL,
    WORDS,
    STEPS,
    FACTORS,
    FACTOR_POWERS,
    RUNS,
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
    PANEL_ROWS = STARTS + GP_HMM_WAYS,
    PANEL_VALUES = PANEL_ROWS + GP_HMM_WAYS,
    TRANSITIONS = PANEL_VALUES + GP_HMM_WAYS,
    MATRIX = TRANSITIONS + GP_HMM_WAYS,
    BANDS = MATRIX + GP_HMM_WAYS,
    ROWS = BANDS + GP_HMM_WAYS,
    PURSES = ROWS + GP_HMM_WAYS
};

enum { MOST_SCRATCH_ENTRIES = 1 << 23, MOST_RUNS = 1 << 20, TALLY_THREADS = 1 << 17 };

struct gp_hmm_card {
    const struct gp_hmm_tables *tables;
    const struct gp_card *device;
    struct gp_hmm_chain chains[GP_HMM_WAYS];
    void *memory[PURSES];
    size_t sizes[PURSES];
    size_t spare_bytes;
    struct gp_hmm_steps steps;
    size_t length;
    bool has_factors;
    struct gp_buffer tally;
};

/* What was there is lost if it must grow. */
static int reserve(struct gp_hmm_card *card, int purse, size_t bytes)
{
    if (card->memory[purse] && bytes <= card->sizes[purse]) {
        return GP_OK;
    }
    gp_gpu.release(card->memory[purse]);
    card->sizes[purse] = card->memory[purse] ? bytes + bytes / 8 : bytes;
    card->memory[purse] = NULL;
    return (purse == PRODUCTS ? gp_gpu.allocate_pinned : gp_gpu.allocate)(&card->memory[purse],
                                                                          card->sizes[purse]);
}

static int put(struct gp_hmm_card *card, int purse, const void *from, size_t bytes)
{
    GP_TRY(reserve(card, purse, bytes));
    return gp_gpu.copy(card->memory[purse], from, bytes);
}

static int reserve_factors(struct gp_hmm_card *card, int purse, size_t rows)
{
    const size_t stride = (size_t)card->tables->chains[GP_HMM_FORWARD].stride;
    return reserve(card, purse, (rows * stride + GP_HMM_FACTOR_MARGIN) * sizeof(double));
}

static bool needs_matrix(const struct gp_hmm_chain *chain)
{
    return !chain->best && chain->states > GP_HMM_FEW_STATES;
}

static int put_matrix(struct gp_hmm_card *card, int way)
{
    const struct gp_hmm_chain *chain = &card->tables->chains[way];
    const struct gp_hmm_panels *panels = &chain->panels;
    const size_t padded = gp_hmm_padded(chain->states);
    uint32_t bands[GP_HMM_MOST_STATES / GP_HMM_BAND][2] = {{0}};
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
    GP_TRY(put(card, BANDS + way, bands, padded / GP_HMM_BAND * sizeof *bands));
    GP_TRY(reserve(card, MATRIX + way, padded * padded * sizeof(double)));
    GP_TRY(gp_gpu.zero(card->memory[MATRIX + way], padded * padded * sizeof(double)));
    return gp_gpu.launched(
        gp_hmm_many_gpu.spread(card->device, &card->chains[way], card->memory[MATRIX + way]),
        "spreading A");
}

static int put_chain(struct gp_hmm_card *card, int way)
{
    const struct gp_hmm_chain *host = &card->tables->chains[way];
    struct gp_hmm_chain *chain = &card->chains[way];
    void *const *memory = card->memory;
    const size_t entries = gp_hmm_entry_count(host);
    GP_TRY(put(card, STARTS + way, host->panels.starts,
               (gp_hmm_panel_count(host) + 1) * sizeof(uint32_t)));
    GP_TRY(put(card, PANEL_ROWS + way, host->panels.rows, entries * sizeof(uint32_t)));
    GP_TRY(put(card, PANEL_VALUES + way, host->panels.values,
               entries * GP_HMM_PANEL * sizeof(double)));
    GP_TRY(put(card, TRANSITIONS + way, host->wide_transitions,
               host->wide_transitions ? sizeof(struct gp_wide) * host->stride * host->stride : 0));
    *chain = *host;
    chain->panels = (struct gp_hmm_panels){memory[STARTS + way], memory[PANEL_ROWS + way],
                                           memory[PANEL_VALUES + way]};
    chain->transitions = NULL;
    chain->wide_transitions = memory[TRANSITIONS + way];
    chain->words = host->words ? memory[WORDS] : NULL;
    chain->emitter.centres = memory[CENTRES];
    chain->emitter.slopes = memory[SLOPES];
    chain->emitter.logs = memory[LOGS];
    chain->by_symbol = memory[BY_SYMBOL];
    chain->wide_by_symbol = memory[WIDE_BY_SYMBOL];
    return needs_matrix(host) ? put_matrix(card, way) : GP_OK;
}

int gp_hmm_card_refresh(struct gp_hmm_card *card)
{
    const struct gp_hmm_chain *host = &card->tables->chains[GP_HMM_FORWARD];
    const struct gp_hmm_emitter *emitter = &host->emitter;
    const size_t row_bytes = host->states * sizeof(double);
    const bool has_centres = emitter->kind == GP_HMM_GAUSSIAN || emitter->kind == GP_HMM_POISSON;
    GP_TRY(put(card, WORDS, host->words, host->words ? sizeof *host->words : 0));
    GP_TRY(put(card, CENTRES, emitter->centres, has_centres ? row_bytes * emitter->width : 0));
    GP_TRY(put(card, SLOPES, emitter->slopes, has_centres ? row_bytes * emitter->width : 0));
    GP_TRY(put(card, LOGS, emitter->logs, card->tables->log_count * sizeof(double)));
    GP_TRY(reserve_factors(card, BY_SYMBOL, (size_t)host->symbols));
    GP_TRY(put(card, BY_SYMBOL, host->by_symbol, sizeof(double) * host->symbols * host->stride));
    GP_TRY(put(card, WIDE_BY_SYMBOL, host->wide_by_symbol, 2 * row_bytes * host->symbols));
    for (int way = 0; way < card->tables->ways; way++) {
        GP_TRY(put_chain(card, way));
    }
    return GP_OK;
}

/* Runs go to the card in batches, which bounds the scratch. */
static size_t batch_size(const struct gp_hmm_chain *chain)
{
    return chain->states <= GP_HMM_SOME_STATES
               ? MOST_RUNS
               : MOST_SCRATCH_ENTRIES / gp_hmm_padded(chain->states);
}

size_t gp_hmm_card_least_bytes(const struct gp_hmm_tables *tables)
{
    const struct gp_hmm_chain *chain = &tables->chains[GP_HMM_FORWARD];
    const size_t padded = gp_hmm_padded(chain->states);
    const size_t doubles = 3 * tables->log_count +
                           gp_hmm_scratch_size(chain->states, batch_size(chain)) +
                           tables->ways * (padded * padded + 7 * gp_hmm_entry_count(chain));
    return doubles * sizeof(double) + ((size_t)128 << 20);
}

int gp_hmm_card_open(struct gp_hmm_card **opened, const struct gp_hmm_tables *tables)
{
    const size_t least = gp_hmm_card_least_bytes(tables);
    size_t bytes = 0;
    GP_TRY(gp_device_free_bytes(&bytes));
    GP_TRY(GP_ALLOCATE(*opened, 1));
    **opened =
        (struct gp_hmm_card){.tables = tables,
                             .device = gp_device_card(),
                             .spare_bytes = (bytes > least ? bytes - least : 0) / 2 + (16 << 20)};
    return gp_hmm_card_refresh(*opened);
}

void gp_hmm_card_close(struct gp_hmm_card *card)
{
    if (card) {
        for (int purse = 0; purse < PURSES; purse++) {
            gp_gpu.release(card->memory[purse]);
        }
        gp_buffer_free(&card->tally);
        free(card);
    }
}

size_t gp_hmm_card_spare_bytes(const struct gp_hmm_card *card)
{
    return card->spare_bytes;
}

/* Every cut costs a check on the host, so these are the least that keep the card busy. */
size_t gp_hmm_card_width(const struct gp_hmm_card *card)
{
    const struct gp_hmm_chain *chain = &card->chains[GP_HMM_FORWARD];
    const size_t padded = gp_hmm_padded(chain->states);
    const size_t each = chain->states <= GP_HMM_FEW_STATES ? 128
                        : chain->best                      ? 4 + 512 / padded
                        : padded <= 32                     ? 4096 / padded
                        : padded <= GP_HMM_STREAMED_STATES ? 32
                                                           : 16384 / padded;
    return each * card->device->multiprocessors;
}

size_t gp_hmm_card_product_width(const struct gp_hmm_card *card)
{
    return (card->chains[GP_HMM_FORWARD].words ? 1 : 2) * (size_t)card->device->multiprocessors;
}

int gp_hmm_card_load(struct gp_hmm_card *card, struct gp_hmm_steps steps, size_t length)
{
    card->length = length;
    card->has_factors = steps.symbols != NULL;
    if (!steps.symbols) {
        GP_TRY(put(card, STEPS, steps.values,
                   length * card->chains[0].emitter.width * sizeof(double)));
        card->steps = (struct gp_hmm_steps){.values = card->memory[STEPS]};
        return GP_OK;
    }
    GP_TRY(reserve(card, STEPS, length + 2 * GP_HMM_SYMBOL_MARGIN));
    uint8_t *symbols = (uint8_t *)card->memory[STEPS] + GP_HMM_SYMBOL_MARGIN;
    card->steps = (struct gp_hmm_steps){.symbols = symbols};
    return gp_gpu.copy(symbols, steps.symbols, length);
}

static int start_job(struct gp_hmm_card *card, enum gp_hmm_way way, struct gp_hmm_card_job *job)
{
    const struct gp_hmm_chain *chain = &card->chains[way];
    void *const *memory = card->memory;
    if (!card->has_factors) {
        GP_TRY(reserve_factors(card, FACTORS, card->length));
        GP_TRY(reserve(card, FACTOR_POWERS, card->length * sizeof(double)));
        GP_TRY(gp_gpu.launched(gp_hmm_step_gpu.emit(card->device, chain, card->steps.values,
                                                    card->length, memory[FACTORS],
                                                    memory[FACTOR_POWERS]),
                               "emissions"));
        card->has_factors = true;
    }
    *job = (struct gp_hmm_card_job){.chain = *chain,
                                    .job.steps = card->steps,
                                    .factors = memory[card->steps.symbols ? BY_SYMBOL : FACTORS],
                                    .powers = memory[FACTOR_POWERS],
                                    .host_panels = card->tables->chains[way].panels.values,
                                    .matrix = memory[MATRIX + way],
                                    .bands = memory[BANDS + way]};
    return GP_OK;
}

static int put_runs(struct gp_hmm_card *card, struct gp_hmm_card_job *job,
                    const struct gp_hmm_run *runs, size_t count)
{
    GP_TRY(put(card, RUNS, runs, count * sizeof *runs));
    GP_TRY(reserve(card, RESULTS, count * sizeof(struct gp_hmm_result)));
    GP_TRY(reserve(card, SCRATCH, gp_hmm_scratch_size(job->chain.states, count) * sizeof(double)));
    job->job.runs = card->memory[RUNS];
    job->job.count = count;
    job->job.results = card->memory[RESULTS];
    job->scratch = card->memory[SCRATCH];
    job->longest = 0;
    for (size_t index = 0; index < count; index++) {
        job->longest = runs[index].length > job->longest ? runs[index].length : job->longest;
    }
    return GP_OK;
}

static int launch_runs(const struct gp_card *device, const struct gp_hmm_card_job *job)
{
    if (job->chain.states <= GP_HMM_FEW_STATES) {
        return gp_hmm_few_gpu.advance(device, job);
    }
    if (job->chain.best) {
        return gp_hmm_best_gpu.advance(device, job);
    }
    return gp_hmm_some_gpu.takes(device, job) ? gp_hmm_some_gpu.advance(device, job)
                                              : gp_hmm_many_gpu.advance(device, job);
}

/* `results` may be null. */
static int advance_runs(struct gp_hmm_card *card, struct gp_hmm_card_job *job,
                        const struct gp_hmm_run *runs, size_t count, struct gp_hmm_result *results)
{
    const size_t most = batch_size(&job->chain);
    for (size_t first = 0; first < count; first += most) {
        GP_TRY(put_runs(card, job, runs + first, count - first < most ? count - first : most));
        GP_TRY(gp_gpu.launched(launch_runs(card->device, job), "sweeping"));
        if (results) {
            GP_TRY(
                gp_gpu.copy(results + first, job->job.results, job->job.count * sizeof *results));
        }
    }
    return GP_OK;
}

static int reserve_trail(struct gp_hmm_card *card, enum gp_hmm_way way,
                         const struct gp_hmm_trail *host, struct gp_hmm_trail *trail)
{
    const size_t entries = card->length * card->chains[way].states;
    GP_TRY(host->rows ? reserve(card, ROWS + (int)way, entries * sizeof *host->rows) : GP_OK);
    GP_TRY(host->powers ? reserve(card, POWERS, card->length * sizeof *host->powers) : GP_OK);
    GP_TRY(host->links ? reserve(card, LINKS, entries * sizeof *host->links) : GP_OK);
    *trail = (struct gp_hmm_trail){host->rows ? card->memory[ROWS + way] : NULL,
                                   host->powers ? card->memory[POWERS] : NULL,
                                   host->links ? card->memory[LINKS] : NULL};
    return GP_OK;
}

int gp_hmm_card_advance(struct gp_hmm_card *card, enum gp_hmm_way way, struct gp_hmm_plan *plan,
                        const struct gp_hmm_trail *trail)
{
    const size_t stride = (size_t)card->chains[way].stride;
    const size_t fixed = GP_HMM_FIXED_VECTORS * stride;
    struct gp_hmm_card_job job;
    GP_TRY(start_job(card, way, &job));
    GP_TRY(reserve(card, VECTORS, plan->vector_count * stride * sizeof(double)));
    GP_TRY(put(card, VECTORS, plan->vectors, fixed * sizeof(double)));
    job.job.vectors = card->memory[VECTORS];
    GP_TRY(advance_runs(card, &job, plan->warmups, plan->warmup_count, NULL));
    GP_TRY(reserve_trail(card, way, trail, &job.job.trail));
    GP_TRY(advance_runs(card, &job, plan->runs, plan->count, plan->results));
    return gp_gpu.copy(plan->vectors + fixed, job.job.vectors + fixed,
                       (plan->vector_count * stride - fixed) * sizeof(double));
}

/* The kernel reads its runs from the host and writes there: three copies would take longer than it.
 */
int gp_hmm_card_multiply(struct gp_hmm_card *card, enum gp_hmm_way way, struct gp_hmm_plan *plan)
{
    const size_t entries = plan->count * card->chains[way].stride * card->chains[way].stride;
    struct gp_hmm_card_job job;
    GP_TRY(start_job(card, way, &job));
    GP_TRY(reserve(card, PRODUCTS,
                   entries * sizeof *plan->products +
                       plan->count * (sizeof *plan->runs + sizeof *plan->results)));
    struct gp_wide *products = card->memory[PRODUCTS];
    struct gp_hmm_run *runs = (struct gp_hmm_run *)(products + entries);
    job.job.runs = memcpy(runs, plan->runs, plan->count * sizeof *runs);
    job.job.count = plan->count;
    job.job.results = (struct gp_hmm_result *)(runs + plan->count);
    GP_TRY(
        gp_gpu.launched(gp_hmm_product_gpu.multiply(card->device, &job, products), "multiplying"));
    GP_TRY(gp_gpu.wait());
    memcpy(plan->results, job.job.results, plan->count * sizeof *plan->results);
    memcpy(plan->products, products, entries * sizeof *products);
    return GP_OK;
}

static int copy_trail(const struct gp_hmm_trail *to, const struct gp_hmm_trail *from, size_t states,
                      size_t first, size_t count)
{
    const size_t at = first * states;
    GP_TRY(to->rows ? gp_gpu.copy(to->rows + at, from->rows + at, count * states * sizeof *to->rows)
                    : GP_OK);
    GP_TRY(to->links
               ? gp_gpu.copy(to->links + at, from->links + at, count * states * sizeof *to->links)
               : GP_OK);
    return to->powers
               ? gp_gpu.copy(to->powers + first, from->powers + first, count * sizeof *to->powers)
               : GP_OK;
}

int gp_hmm_card_fetch_trail(struct gp_hmm_card *card, enum gp_hmm_way way,
                            const struct gp_hmm_trail *trail, size_t first, size_t count)
{
    struct gp_hmm_trail on_card;
    GP_TRY(reserve_trail(card, way, trail, &on_card));
    return copy_trail(trail, &on_card, (size_t)card->chains[way].states, first, count);
}

int gp_hmm_card_mend_trail(struct gp_hmm_card *card, enum gp_hmm_way way,
                           const struct gp_hmm_plan *plan, const struct gp_hmm_trail *trail)
{
    struct gp_hmm_trail on_card;
    GP_TRY(reserve_trail(card, way, trail, &on_card));
    for (size_t index = 0; index < plan->count; index++) {
        const struct gp_hmm_run run = plan->runs[index];
        if (plan->redone[index]) {
            GP_TRY(copy_trail(&on_card, trail, (size_t)card->chains[way].states,
                              way == GP_HMM_FORWARD ? run.first : run.first + 1 - run.length,
                              run.length));
        }
    }
    return GP_OK;
}

/* The results stand together: the pairs, the moments, then the flag. */
static size_t place_results(struct gp_hmm_tally *tally, size_t states, double *memory)
{
    const size_t pairs = tally->chunks * tally->entries * GP_HMM_PANEL;
    const size_t moments = tally->chunks * tally->columns * states;
    if (memory) {
        tally->pairs = memory;
        tally->moments = (struct gp_hmm_moments *)(memory + pairs);
        tally->too_wide = (int *)(tally->moments + moments);
    }
    return (pairs + 1) * sizeof(double) + moments * sizeof *tally->moments;
}

int gp_hmm_card_tally(struct gp_hmm_card *card, struct gp_hmm_tally *tally)
{
    const size_t states = (size_t)card->chains[0].states;
    const size_t weights = card->length * states + 2 * GP_HMM_PANEL;
    struct gp_hmm_card_job job;
    tally->length = card->length;
    tally->entries = gp_hmm_entry_count(&card->tables->chains[GP_HMM_FORWARD]);
    tally->chunks =
        1 + (size_t)fmin(TALLY_THREADS / (double)(tally->entries + tally->columns * states),
                         (double)card->length / 256);
    const size_t bytes = place_results(tally, states, NULL);
    GP_TRY(start_job(card, GP_HMM_FORWARD, &job));
    GP_TRY(put(card, ROW_SUMS, tally->row_sums, states * sizeof(double)));
    GP_TRY(put(card, OPENS, tally->opens, card->length));
    GP_TRY(reserve(card, WEIGHTS, 3 * weights * sizeof(double)));
    GP_TRY(reserve(card, TALLY, bytes));
    struct gp_hmm_tally on_card = *tally;
    on_card.rows[0] = card->memory[ROWS + GP_HMM_FORWARD];
    on_card.rows[1] = card->memory[ROWS + GP_HMM_BACKWARD];
    on_card.row_sums = card->memory[ROW_SUMS];
    on_card.opens = card->memory[OPENS];
    on_card.smoothed = card->memory[WEIGHTS];
    on_card.before = on_card.smoothed + weights;
    on_card.after = on_card.before + weights;
    place_results(&on_card, states, card->memory[TALLY]);
    GP_TRY(gp_gpu.zero(on_card.too_wide, sizeof(int)));
    GP_TRY(gp_gpu.launched(gp_hmm_step_gpu.tally(card->device, &job, &on_card), "counting"));
    place_results(tally, states, (double *)gp_buffer_room(&card->tally, bytes));
    GP_TRY(card->tally.status);
    return gp_gpu.copy(tally->pairs, on_card.pairs, bytes);
}
