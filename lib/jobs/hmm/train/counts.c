/* The expected count of state i at one step and j at the next is before[i] A[i][j] after[j], where
 *
 *     before = alpha / sum(alpha A)      after = gamma / (v / sum(v))
 *
 * with gamma the posterior and v = alpha A. Neither depends on how its row was scaled. */
#include "lib/jobs/hmm/train/counts.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/backend.h"
#include "lib/jobs/hmm/engine/checkpoint.h"
#include "lib/jobs/hmm/engine/tiles.h"

enum { BLOCK = 128, MAX_SUM_DOUBLES = 1 << 26, WORK_PER_PART = 1 << 16 };

static const struct gp_hmm_chain *chain_of(const struct gp_hmm_counts *counts)
{
    return &counts->engine->tables.chains[GP_HMM_FORWARD];
}

static size_t pair_count(const struct gp_hmm_counts *counts)
{
    return gp_hmm_entry_count(chain_of(counts)) * GP_HMM_PANEL;
}

static size_t statistic_count(const struct gp_hmm_counts *counts)
{
    return chain_of(counts)->emitter.statistic_count * counts->engine->model->states;
}

/* Counts the transitions out of a step, whose forward row is given, in extended range. `smoothed`
 * is the next step's posterior. */
static void add_exact_pair(const struct gp_hmm_counts *counts, struct gp_hmm_sums *sums,
                           struct gp_hmm_steps step, const double *row, const double *smoothed,
                           double *work)
{
    const struct gp_hmm_chain *chain = chain_of(counts);
    const size_t states = (size_t)chain->states;
    struct gp_extended *alpha = (struct gp_extended *)work;
    struct gp_extended *terms = alpha + chain->stride;
    double power = 0;
    const struct gp_extended *emissions =
        gp_hmm_exact_emissions(chain, step, 0, (double *)terms, &power);
    for (size_t state = 0; state < states; state++) {
        alpha[state] = gp_extended_product(gp_hmm_decode(row[state]), emissions[state]);
    }
    for (size_t to = 0; to < states; to++) {
        const size_t first = chain->panels.starts[to / GP_HMM_PANEL];
        const size_t count =
            smoothed[to] > 0 ? chain->panels.starts[to / GP_HMM_PANEL + 1] - first : 0;
        struct gp_extended sum = {0, -INFINITY};
        for (size_t index = 0; index < count; index++) {
            const size_t from = chain->panels.rows[first + index];
            terms[index] =
                from < states
                    ? gp_extended_product(alpha[from],
                                          gp_extend(chain->transitions[from * states + to], 0))
                    : gp_extend(0, 0);
            gp_extended_add_product(&sum, terms[index], (struct gp_extended){1, 0});
        }
        for (size_t index = 0; index < count && sum.mantissa > 0; index++) {
            sums->transitions[(first + index) * GP_HMM_PANEL + to % GP_HMM_PANEL] +=
                smoothed[to] * gp_to_double(terms[index], sum.exponent) / sum.mantissa;
        }
    }
}

/* Turns the previous step's filtered probabilities into `before`, and computes `after`. Returns
 * whether plain doubles suffice. */
static bool factor_pair(const struct gp_hmm_counts *counts, const double *row,
                        const double *smoothed, double *before, double *after)
{
    const size_t states = counts->engine->model->states;
    const double limit = gp_power_of_two(GP_HMM_MAX_PAIR_EXPONENT);
    double leaving = 0;
    double predicted = 0;
    for (size_t state = 0; state < states; state++) {
        leaving += before[state] * counts->row_sums[state];
        predicted += gp_larger(row[state], 0);
    }
    const double inverse = leaving > 0x1p-100 ? 1 / leaving : 0;
    bool is_plain = inverse > 0;
    for (size_t state = 0; state < states; state++) {
        before[state] *= inverse;
        after[state] = row[state] > 0 ? smoothed[state] * (predicted / row[state]) : 0;
        is_plain &= (after[state] < limit) & (row[state] >= 0 || smoothed[state] == 0);
    }
    return is_plain;
}

static size_t block_size(size_t states)
{
    return (BLOCK + 1) * states + 2 * GP_HMM_PANEL;
}

/* Counts the first `count` steps of a slice, and the transition from each to the slice's next. */
static void count_block(const struct gp_hmm_counts *counts, struct gp_hmm_sums *sums,
                        struct gp_hmm_trellis_slice slice, const uint8_t *is_first, size_t count,
                        double *work)
{
    const struct gp_hmm_posterior_kernels *kernels = GP_SIMD_CHOOSE(gp_hmm_posterior);
    const struct gp_hmm_chain *chain = chain_of(counts);
    const size_t states = (size_t)chain->states;
    const size_t pairs = count < slice.count ? count : count - 1;
    double *smoothed = sums->scratch;
    double *before = smoothed + block_size(states);
    double *after = before + block_size(states);
    slice.count = pairs + 1;
    kernels->posteriors(chain, &slice, smoothed, before, NULL, work);
    gp_hmm_add_statistics(&chain->emitter, slice.steps, count, smoothed, sums->emissions,
                          sums->work);
    for (size_t step = 0; step < count; step++) {
        for (size_t state = 0; state < states && is_first[step]; state++) {
            sums->initial[state] += smoothed[step * states + state];
        }
    }
    for (size_t pair = 0; pair < pairs; pair++) {
        const double *row = slice.forward + pair * states;
        const double *later = smoothed + (pair + 1) * states;
        if (!is_first[pair + 1] && factor_pair(counts, row + states, later, before + pair * states,
                                               after + pair * states)) {
            continue;
        }
        memset(after + pair * states, 0, states * sizeof *after);
        if (!is_first[pair + 1]) {
            add_exact_pair(counts, sums, gp_hmm_slice_from(chain, slice, pair).steps, row, later,
                           work);
        }
    }
    kernels->count_pairs(chain, before, after, pairs, sums->pairs);
}

/* One of the parts that threads count. */
struct part {
    const struct gp_hmm_counts *counts;
    struct gp_hmm_sums *sums;
};

static void count_range(const struct part *part, struct gp_hmm_trellis_slice slice,
                        const uint8_t *is_first, size_t first, size_t end, int worker)
{
    for (; first < end; first += BLOCK) {
        count_block(part->counts, part->sums,
                    gp_hmm_slice_from(chain_of(part->counts), slice, first), is_first + first,
                    end - first < BLOCK ? end - first : BLOCK,
                    gp_hmm_engine_work(part->counts->engine, worker));
    }
}

static int count_part(void *context, size_t index, int worker)
{
    const struct gp_hmm_counts *counts = context;
    const size_t length = counts->engine->length;
    count_range(&(struct part){counts, &counts->sums[index]}, gp_hmm_engine_slice(counts->engine),
                counts->is_first, length * index / counts->part_count,
                length * (index + 1) / counts->part_count, worker);
    return GP_OK;
}

static void count_slice(void *part, const struct gp_hmm_tile *tile,
                        const struct gp_hmm_trellis_slice *slice, int worker)
{
    const uint8_t is_first[GP_HMM_LONGEST_TILE] = {tile->starts_sequence};
    count_range(part, *slice, is_first, 0, tile->length - tile->overlaps, worker);
}

static int count_tiles(void *context, size_t index, int worker)
{
    const struct gp_hmm_counts *counts = context;
    const struct gp_hmm_data *data = counts->engine->data;
    struct gp_hmm_sums *sums = &counts->sums[index];
    return gp_hmm_run_tiles(
        counts->engine, gp_hmm_tile_border(data, data->length * index / counts->part_count),
        gp_hmm_tile_border(data, data->length * (index + 1) / counts->part_count), worker,
        (struct gp_hmm_tile_job){
            .pairs = sums->pairs, .initial = sums->initial, .statistics = sums->emissions},
        count_slice, &(struct part){counts, sums});
}

static int count_by_tiles(struct gp_hmm_counts *counts, struct gp_hmm_data *data)
{
    GP_TRY(gp_hmm_find_checkpoints(counts->engine, data));
    const double started = gp_now();
    GP_TRY(gp_parallel_for(counts->part_count, count_tiles, counts));
    gp_hmm_join_tiles(counts->engine);
    counts->engine->seconds += gp_now() - started;
    return GP_OK;
}

static int count_on_host(struct gp_hmm_counts *counts)
{
    GP_TRY(GP_RESERVE(counts->is_first, counts->is_first_capacity, counts->engine->length));
    gp_hmm_engine_mark_firsts(counts->engine, counts->is_first);
    return gp_parallel_for(counts->part_count, count_part, counts);
}

static void add_gpu_counts(const struct gp_hmm_counts *counts,
                           const struct gp_hmm_gpu_counts *found)
{
    const struct gp_hmm_sums *sums = &counts->sums[0];
    const size_t states = counts->engine->model->states;
    const size_t emissions = statistic_count(counts);
    const size_t pairs = pair_count(counts);
    if (found->parts == 0) {
        return;
    }
    for (size_t part = 0; part < found->parts; part++) {
        for (size_t index = 0; index < pairs; index++) {
            sums->pairs[index] += found->pairs[part * pairs + index];
        }
    }
    for (size_t index = 0; index < emissions; index++) {
        sums->emissions[index] += found->sums[index];
    }
    for (size_t state = 0; state < states; state++) {
        sums->initial[state] += found->sums[emissions + state];
    }
}

static int count_window(void *context)
{
    struct gp_hmm_counts *counts = context;
    struct gp_hmm_engine *engine = counts->engine;
    const size_t states = engine->model->states;
    const double started = gp_now();
    struct gp_hmm_gpu_counts found = {.row_sums = counts->row_sums};
    GP_TRY(engine->backend->count(engine, &found));
    add_gpu_counts(counts, &found);
    GP_TRY(found.parts ? GP_OK : count_on_host(counts));
    if (!engine->spans[0].has_first) {
        double *smoothed = counts->sums[0].scratch;
        gp_hmm_engine_posteriors(engine, 0, 1, smoothed, NULL, NULL, gp_hmm_engine_work(engine, 0));
        add_exact_pair(counts, &counts->sums[0], gp_hmm_data_steps(engine->data, engine->first - 1),
                       counts->previous_row, smoothed, gp_hmm_engine_work(engine, 0));
    }
    memcpy(counts->previous_row,
           engine->trellises[GP_HMM_FORWARD].rows + (engine->length - 1) * states,
           states * sizeof(double));
    engine->seconds += gp_now() - started;
    return GP_OK;
}

static int allocate_sums(const struct gp_hmm_counts *counts, struct gp_hmm_sums *sums)
{
    const struct gp_hmm_model *model = counts->engine->model;
    GP_TRY(GP_ALLOCATE(sums->pairs, pair_count(counts)));
    GP_TRY(GP_ALLOCATE(sums->transitions, pair_count(counts)));
    GP_TRY(GP_ALLOCATE(sums->initial, model->states));
    GP_TRY(GP_ALLOCATE(sums->scratch, 3 * block_size(model->states)));
    GP_TRY(GP_ALLOCATE(sums->work, gp_hmm_statistics_work(&chain_of(counts)->emitter)));
    return GP_ALLOCATE(sums->emissions, statistic_count(counts));
}

static void merge_sums(const struct gp_hmm_counts *counts, const struct gp_hmm_sums *sums)
{
    const struct gp_hmm_model *model = counts->engine->model;
    const struct gp_hmm_sums *total = &counts->sums[0];
    const size_t pairs = pair_count(counts);
    for (size_t index = 0; index < pairs; index++) {
        total->pairs[index] += sums->pairs[index];
        total->transitions[index] += sums->transitions[index];
    }
    for (size_t state = 0; state < model->states; state++) {
        total->initial[state] += sums->initial[state];
    }
    for (size_t index = 0; index < statistic_count(counts); index++) {
        total->emissions[index] += sums->emissions[index];
    }
}

int gp_hmm_count(struct gp_hmm_counts *counts, struct gp_hmm_engine *engine,
                 struct gp_hmm_data *data)
{
    const struct gp_hmm_model *model = engine->model;
    *counts = (struct gp_hmm_counts){.engine = engine};
    const double size = (double)(pair_count(counts) + statistic_count(counts));
    const double wanted = fmin(MAX_SUM_DOUBLES / size, (double)data->length * size / WORK_PER_PART);
    const size_t parts = (size_t)fmax(fmin(wanted, gp_threads()), 1);
    GP_TRY(GP_ALLOCATE(counts->sums, parts));
    GP_TRY(GP_ALLOCATE(counts->row_sums, model->states));
    GP_TRY(GP_ALLOCATE(counts->previous_row, model->states));
    while (counts->part_count < parts) {
        GP_TRY(allocate_sums(counts, &counts->sums[counts->part_count++]));
    }
    for (size_t from = 0; from < model->states; from++) {
        for (size_t to = 0; to < model->states; to++) {
            counts->row_sums[from] += model->transitions[from * model->states + to];
        }
    }
    GP_TRY(gp_hmm_goes_by_tiles(engine)
               ? count_by_tiles(counts, data)
               : gp_hmm_each_window(engine, data, true, count_window, counts));
    for (size_t index = 1; index < parts; index++) {
        merge_sums(counts, &counts->sums[index]);
    }
    return GP_OK;
}

void gp_hmm_counts_free(struct gp_hmm_counts *counts)
{
    for (size_t index = 0; index < counts->part_count; index++) {
        const struct gp_hmm_sums *sums = &counts->sums[index];
        free(sums->pairs);
        free(sums->transitions);
        free(sums->initial);
        free(sums->emissions);
        free(sums->work);
        free(sums->scratch);
    }
    free(counts->sums);
    free(counts->row_sums);
    free(counts->previous_row);
    free(counts->is_first);
    *counts = (struct gp_hmm_counts){0};
}
