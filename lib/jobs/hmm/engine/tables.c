#include "lib/jobs/hmm/engine/tables.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/hmm/input/data.h"
#include "lib/jobs/hmm/model/emitter.h"

/* Panels that one task fills: together they are a few cache lines wide. */
enum { PANELS_PER_TASK = 16 };

enum { CACHE_LINE = 64 };

#define ALLOCATE_OWNED(tables, pointer, count)                                                     \
    (((pointer) = (tables)->owned[(tables)->owned_count++] =                                       \
          gp_allocate((count), sizeof *(pointer)))                                                 \
         ? GP_OK                                                                                   \
         : GP_FAILED)

static double factor_of(const struct gp_hmm_chain *chain, double probability)
{
    return chain->viterbi ? gp_hmm_score(probability) : gp_hmm_floored(probability);
}

struct packing {
    const struct gp_hmm_chain *chain;
    uint32_t *starts; /* while counting, [panel + 1] is the panel's size */
    uint32_t *rows;   /* null while counting */
    double *values;
};

/* Copies a panel's part of one row of A. Returns whether the panel keeps that row. */
static bool gather(const struct gp_hmm_chain *chain, size_t panel, size_t row, double *values)
{
    const size_t states = (size_t)chain->states;
    bool any = states <= GP_HMM_SMALL_N;
    for (size_t index = 0; index < GP_HMM_PANEL; index++) {
        const size_t column = panel * GP_HMM_PANEL + index;
        const size_t at = chain->increment > 0 ? row * states + column : column * states + row;
        values[index] = row < states && column < states ? chain->transitions[at] : 0;
        any |= values[index] > 0;
    }
    return any;
}

static int pack_panels(void *context, size_t task, int worker)
{
    const struct packing *packing = context;
    const struct gp_hmm_chain *chain = packing->chain;
    const size_t first = task * PANELS_PER_TASK;
    const size_t count = gp_hmm_panel_count(chain) - first < PANELS_PER_TASK
                             ? gp_hmm_panel_count(chain) - first
                             : PANELS_PER_TASK;
    uint32_t found[PANELS_PER_TASK] = {0};
    (void)worker;
    for (size_t row = 0; row < (size_t)chain->stride; row++) {
        for (size_t index = 0; index < count; index++) {
            double values[GP_HMM_PANEL];
            if (!gather(chain, first + index, row, values)) {
                continue;
            }
            if (packing->rows) {
                const size_t entry = packing->starts[first + index] + found[index];
                packing->rows[entry] = (uint32_t)row;
                for (size_t column = 0; column < GP_HMM_PANEL; column++) {
                    packing->values[entry * GP_HMM_PANEL + column] =
                        factor_of(chain, values[column]);
                }
            }
            found[index]++;
        }
    }
    if (!packing->rows) {
        memcpy(packing->starts + first + 1, found, count * sizeof *found);
    }
    return GP_OK;
}

static int make_panels(struct gp_hmm_tables *tables, struct gp_hmm_chain *chain)
{
    const size_t panels = gp_hmm_panel_count(chain);
    const size_t tasks = (panels + PANELS_PER_TASK - 1) / PANELS_PER_TASK;
    struct packing packing = {.chain = chain};
    GP_TRY(ALLOCATE_OWNED(tables, packing.starts, panels + 1));
    GP_TRY(gp_parallel_for(tasks, pack_panels, &packing));
    for (size_t panel = 0; panel < panels; panel++) {
        packing.starts[panel + 1] += packing.starts[panel];
    }
    GP_TRY(ALLOCATE_OWNED(tables, packing.rows, packing.starts[panels]));
    GP_TRY(ALLOCATE_OWNED(tables, packing.values, (size_t)packing.starts[panels] * GP_HMM_PANEL));
    chain->panels = (struct gp_hmm_panels){packing.starts, packing.rows, packing.values};
    return gp_parallel_for(tasks, pack_panels, &packing);
}

/* Puts A in panels, and for sums over a small N also in extended range. */
static int make_transitions(struct gp_hmm_tables *tables, struct gp_hmm_chain *chain)
{
    const int states = chain->states;
    struct gp_extended *exact = NULL;
    GP_TRY(make_panels(tables, chain));
    if (states > GP_HMM_SMALL_N || chain->viterbi) {
        return GP_OK;
    }
    GP_TRY(ALLOCATE_OWNED(tables, exact, (size_t)chain->stride * chain->stride));
    for (int from = 0; from < chain->stride; from++) {
        for (int to = 0; to < chain->stride; to++) {
            const int at = chain->increment > 0 ? from * states + to : to * states + from;
            exact[from * chain->stride + to] =
                gp_extend(from < states && to < states ? chain->transitions[at] : 0, 0);
        }
    }
    chain->exact_transitions = exact;
    return GP_OK;
}

/* Leaves `kmers` null for a model that the table does not suit. */
static int make_kmer_table(struct gp_hmm_tables *tables, struct gp_hmm_chain *chain)
{
    char *memory = NULL;
    if (chain->states > GP_HMM_KMER_STATES || !chain->by_symbol ||
        chain->symbols > GP_HMM_KMER_SYMBOLS + 1) {
        return GP_OK;
    }
    GP_TRY(ALLOCATE_OWNED(tables, memory, sizeof *chain->kmers + CACHE_LINE));
    struct gp_hmm_kmer_table *kmers =
        (struct gp_hmm_kmer_table *)(memory + -(uintptr_t)memory % CACHE_LINE);
    chain->kmers = gp_hmm_kmer_table_make(kmers, chain) ? kmers : NULL;
    return GP_OK;
}

static int tabulate_symbols(struct gp_hmm_tables *tables, struct gp_hmm_chain *chain,
                            const struct gp_hmm_model *model)
{
    const struct gp_hmm_block *block = gp_hmm_symbol_block(model);
    double *plain = NULL;
    struct gp_extended *exact = NULL;
    chain->symbols = (int)block->size + 1;
    GP_TRY(ALLOCATE_OWNED(tables, plain, (size_t)chain->symbols * chain->stride));
    GP_TRY(ALLOCATE_OWNED(tables, exact, chain->symbols * model->states));
    for (size_t symbol = 0; symbol <= block->size; symbol++) {
        for (size_t state = 0; state < (size_t)chain->stride; state++) {
            const double probability = state >= model->states ? 0
                                       : symbol == block->size
                                           ? 1
                                           : block->parameters[0][state * block->size + symbol];
            plain[symbol * chain->stride + state] = factor_of(chain, probability);
            if (state < model->states) {
                exact[symbol * model->states + state] = gp_extend(probability, 0);
            }
        }
    }
    chain->by_symbol = plain;
    chain->exact_by_symbol = exact;
    return GP_OK;
}

static int make_emitter(struct gp_hmm_tables *tables, struct gp_hmm_chain *chain,
                        const struct gp_hmm_model *model)
{
    const struct gp_hmm_block *block = gp_hmm_symbol_block(model);
    GP_TRY(gp_hmm_emitter_make(&chain->emitter, model));
    return block && block->size <= GP_HMM_BYTE_SYMBOLS ? tabulate_symbols(tables, chain, model)
                                                       : GP_OK;
}

int gp_hmm_tables_make(struct gp_hmm_tables *tables, const struct gp_hmm_model *model,
                       enum gp_hmm_purpose purpose)
{
    const int states = (int)model->states;
    struct gp_hmm_chain *forward = &tables->chains[GP_HMM_FORWARD];
    struct gp_hmm_chain *backward = &tables->chains[GP_HMM_BACKWARD];
    *tables = (struct gp_hmm_tables){.directions = purpose >= GP_HMM_SMOOTHING ? 2 : 1};
    *forward = (struct gp_hmm_chain){.states = states,
                                     .stride = states <= 2 ? 2 : (states + 3) / 4 * 4,
                                     .increment = 1,
                                     .viterbi = purpose == GP_HMM_DECODING,
                                     .transitions = model->transitions};
    GP_TRY(make_emitter(tables, forward, model));
    *backward = *forward;
    backward->increment = -1;
    GP_TRY(make_transitions(tables, forward));
    GP_TRY(tables->directions > 1 ? make_transitions(tables, backward) : GP_OK);
    return purpose == GP_HMM_SCORING ? make_kmer_table(tables, forward) : GP_OK;
}

void gp_hmm_tables_free(struct gp_hmm_tables *tables)
{
    for (size_t index = 0; index < tables->owned_count; index++) {
        free(tables->owned[index]);
    }
    gp_hmm_emitter_free(&tables->chains[GP_HMM_FORWARD].emitter);
    *tables = (struct gp_hmm_tables){0};
}
