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
#include "lib/jobs/hmm/engine/gpu.h"
#include "lib/jobs/hmm/engine/checkpoint.h"

enum { BLOCK = 128, MAX_SHARE_DOUBLES = 1 << 26, WORK_A_SHARE = 1 << 16 };

static const struct gp_hmm_chain *chain_of(const struct gp_hmm_counts *counts)
{
    return &counts->engine->tables.chains[GP_HMM_FORWARD];
}

static size_t pair_count(const struct gp_hmm_counts *counts)
{
    return gp_hmm_entry_count(chain_of(counts)) * GP_HMM_PANEL;
}

/* Adds, with exponents, the transitions into the window's step `at` from the row before it. */
static void add_exact_pair(const struct gp_hmm_counts *counts, struct gp_hmm_share *share,
                           size_t at, const double *smoothed, double *work)
{
    const struct gp_hmm_engine *engine = counts->engine;
    const struct gp_hmm_chain *chain = chain_of(counts);
    const size_t states = engine->model->states;
    const double *row =
        at ? engine->trails[GP_HMM_FORWARD].rows + (at - 1) * states : counts->previous_row;
    struct gp_wide *alpha = (struct gp_wide *)work;
    struct gp_wide *terms = alpha + chain->stride;
    double power = 0;
    const struct gp_wide *factors = gp_hmm_emit_wide(
        chain, gp_hmm_data_steps(engine->data, engine->first + at - 1), 0, (double *)terms, &power);
    for (size_t state = 0; state < states; state++) {
        alpha[state] = gp_wide_product(gp_hmm_unpack(row[state]), factors[state]);
    }
    for (size_t to = 0; to < states; to++) {
        const size_t first = chain->panels.starts[to / GP_HMM_PANEL];
        const size_t count =
            smoothed[to] > 0 ? chain->panels.starts[to / GP_HMM_PANEL + 1] - first : 0;
        struct gp_wide sum = {0, -INFINITY};
        for (size_t index = 0; index < count; index++) {
            const size_t from = chain->panels.rows[first + index];
            terms[index] =
                from < states ? gp_wide_product(alpha[from],
                                                gp_widen(chain->transitions[from * states + to], 0))
                              : gp_widen(0, 0);
            gp_wide_add_product(&sum, terms[index], (struct gp_wide){1, 0});
        }
        for (size_t index = 0; index < count && sum.mantissa > 0; index++) {
            share->transitions[(first + index) * GP_HMM_PANEL + to % GP_HMM_PANEL] +=
                smoothed[to] * gp_narrow(terms[index], sum.exponent) / sum.mantissa;
        }
    }
}

/* Turns the filtered probabilities of the step before into `before`. Returns whether plain doubles
 * will do. */
static bool factor_pair(const struct gp_hmm_counts *counts, const double *row,
                        const double *smoothed, double *before, double *after)
{
    const size_t states = counts->engine->model->states;
    const double limit = gp_power_of_two(GP_HMM_PLAIN_PAIR);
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

static void add_emissions(const struct gp_hmm_counts *counts, struct gp_hmm_share *share,
                          size_t first, size_t count, const double *smoothed)
{
    const struct gp_hmm_model *model = counts->engine->model;
    const struct gp_hmm_steps steps =
        gp_hmm_data_steps(counts->engine->data, counts->engine->first + first);
    const size_t states = model->states;
    for (size_t step = 0; step < count; step++) {
        const double symbol =
            share->symbols
                ? gp_hmm_data_symbol(counts->engine->data, counts->engine->first + first + step)
                : NAN;
        for (size_t state = 0; state < states && symbol < (double)model->size; state++) {
            share->symbols[(size_t)symbol * states + state] += smoothed[step * states + state];
        }
        for (size_t state = 0; state < states && counts->opens[first + step]; state++) {
            share->initial[state] += smoothed[step * states + state];
        }
    }
    for (size_t index = 0; index < states * model->size && share->moments; index++) {
        gp_hmm_moments_add(&share->moments[index],
                           gp_hmm_moments_of(smoothed + index % states, states,
                                             steps.values + index / states, model->size, count));
    }
}

static void weigh(const struct gp_hmm_counts *counts, size_t first, size_t count, double *smoothed,
                  double *filtered, double *work)
{
    const struct gp_hmm_engine *engine = counts->engine;
    const size_t at = first * engine->model->states;
    const struct gp_hmm_stretch stretch = {gp_hmm_data_steps(engine->data, engine->first + first),
                                           count, engine->trails[GP_HMM_FORWARD].rows + at,
                                           engine->trails[GP_HMM_BACKWARD].rows + at};
    GP_SIMD_CHOOSE(gp_hmm_weights)
        ->weigh(chain_of(counts), &stretch, smoothed, filtered, NULL, work);
}

static size_t block_size(size_t states)
{
    return (BLOCK + 1) * states + 2 * GP_HMM_PANEL;
}

/* Counts some steps, and the transitions from each to the next one in the window. */
static void count_block(const struct gp_hmm_counts *counts, struct gp_hmm_share *share,
                        size_t first, size_t count, double *work)
{
    const struct gp_hmm_engine *engine = counts->engine;
    const size_t states = engine->model->states;
    const size_t pairs = first + count < engine->length ? count : count - 1;
    double *smoothed = share->room;
    double *before = smoothed + block_size(states);
    double *after = before + block_size(states);
    weigh(counts, first, pairs + 1, smoothed, before, work);
    add_emissions(counts, share, first, count, smoothed);
    for (size_t pair = 0; pair < pairs; pair++) {
        const size_t at = first + pair + 1;
        const double *later = smoothed + (pair + 1) * states;
        if (!counts->opens[at] &&
            factor_pair(counts, engine->trails[GP_HMM_FORWARD].rows + at * states, later,
                        before + pair * states, after + pair * states)) {
            continue;
        }
        memset(after + pair * states, 0, states * sizeof *after);
        if (!counts->opens[at]) {
            add_exact_pair(counts, share, at, later, work);
        }
    }
    GP_SIMD_CHOOSE(gp_hmm_weights)->pair(chain_of(counts), before, after, pairs, share->pairs);
}

static int count_share(void *context, size_t index, int worker)
{
    const struct gp_hmm_counts *counts = context;
    const size_t length = counts->engine->length;
    const size_t end = length * (index + 1) / counts->share_count;
    for (size_t first = length * index / counts->share_count; first < end; first += BLOCK) {
        count_block(counts, &counts->shares[index], first,
                    end - first < BLOCK ? end - first : BLOCK,
                    gp_hmm_engine_work(counts->engine, worker));
    }
    return GP_OK;
}

static void add_tally(const struct gp_hmm_counts *counts, const struct gp_hmm_tally *tally)
{
    const struct gp_hmm_share *share = &counts->shares[0];
    const size_t states = counts->engine->model->states;
    const size_t emissions = states * counts->engine->model->size;
    const size_t pairs = pair_count(counts);
    for (size_t chunk = 0; chunk < tally->chunks; chunk++) {
        const struct gp_hmm_moments *moments = tally->moments + chunk * (emissions + states);
        for (size_t index = 0; index < pairs; index++) {
            share->pairs[index] += tally->pairs[chunk * pairs + index];
        }
        for (size_t index = 0; index < emissions; index++) {
            if (share->symbols) {
                share->symbols[index] += moments[index].weight;
            } else {
                gp_hmm_moments_add(&share->moments[index], moments[index]);
            }
        }
        for (size_t state = 0; state < states; state++) {
            share->initial[state] += moments[emissions + state].weight;
        }
    }
}

/* Brings to the host the rows that it needs: the first and the last, or if it must count, all. */
static int count_on_gpu(struct gp_hmm_counts *counts, bool *counted)
{
    struct gp_hmm_engine *engine = counts->engine;
    const struct gp_hmm_model *model = engine->model;
    struct gp_hmm_tally tally = {
        .row_sums = counts->row_sums, .opens = counts->opens, .columns = model->size + 1};
    if (model->emission != GP_HMM_CATEGORICAL || engine->data->has_symbols) {
        GP_TRY(gp_hmm_gpu_tally(engine->gpu, &tally));
        *counted = !*tally.too_wide;
    }
    if (*counted) {
        add_tally(counts, &tally);
    }
    for (enum gp_hmm_way way = 0; way < GP_HMM_WAYS; way++) {
        GP_TRY(gp_hmm_gpu_fetch_trail(engine->gpu, way, &engine->trails[way], 0,
                                      *counted ? 1 : engine->length));
    }
    return gp_hmm_gpu_fetch_trail(engine->gpu, GP_HMM_FORWARD, &engine->trails[GP_HMM_FORWARD],
                                  engine->length - 1, 1);
}

static int count_window(void *context)
{
    struct gp_hmm_counts *counts = context;
    struct gp_hmm_engine *engine = counts->engine;
    const size_t states = engine->model->states;
    const double started = gp_now();
    bool counted = false;
    GP_TRY(GP_RESERVE(counts->opens, counts->open_capacity, engine->length));
    memset(counts->opens, 0, engine->length);
    for (size_t index = 0; index < engine->span_count; index++) {
        counts->opens[engine->spans[index].first] = engine->spans[index].opens;
    }
    GP_TRY(engine->gpu ? count_on_gpu(counts, &counted) : GP_OK);
    GP_TRY(counted ? GP_OK : gp_parallel_for(counts->share_count, count_share, counts));
    if (!counts->opens[0]) {
        weigh(counts, 0, 1, counts->shares[0].room, NULL, gp_hmm_engine_work(engine, 0));
        add_exact_pair(counts, &counts->shares[0], 0, counts->shares[0].room,
                       gp_hmm_engine_work(engine, 0));
    }
    memcpy(counts->previous_row,
           engine->trails[GP_HMM_FORWARD].rows + (engine->length - 1) * states,
           states * sizeof(double));
    engine->seconds += gp_now() - started;
    return GP_OK;
}

static int allocate_share(const struct gp_hmm_counts *counts, struct gp_hmm_share *share)
{
    const struct gp_hmm_model *model = counts->engine->model;
    GP_TRY(GP_ALLOCATE(share->pairs, pair_count(counts)));
    GP_TRY(GP_ALLOCATE(share->transitions, pair_count(counts)));
    GP_TRY(GP_ALLOCATE(share->initial, model->states));
    GP_TRY(GP_ALLOCATE(share->room, 3 * block_size(model->states)));
    if (model->emission == GP_HMM_CATEGORICAL) {
        return GP_ALLOCATE(share->symbols, model->states * model->size);
    }
    return model->size ? GP_ALLOCATE(share->moments, model->states * model->size) : GP_OK;
}

static void merge_share(const struct gp_hmm_counts *counts, const struct gp_hmm_share *share)
{
    const struct gp_hmm_model *model = counts->engine->model;
    const struct gp_hmm_share *total = &counts->shares[0];
    const size_t pairs = pair_count(counts);
    for (size_t index = 0; index < pairs; index++) {
        total->pairs[index] += share->pairs[index];
        total->transitions[index] += share->transitions[index];
    }
    for (size_t state = 0; state < model->states; state++) {
        total->initial[state] += share->initial[state];
    }
    for (size_t index = 0; index < model->states * model->size; index++) {
        if (total->symbols) {
            total->symbols[index] += share->symbols[index];
        } else {
            gp_hmm_moments_add(&total->moments[index], share->moments[index]);
        }
    }
}

int gp_hmm_count(struct gp_hmm_counts *counts, struct gp_hmm_engine *engine,
                 struct gp_hmm_data *data)
{
    const struct gp_hmm_model *model = engine->model;
    *counts = (struct gp_hmm_counts){.engine = engine};
    const double size = (double)(pair_count(counts) + model->states * model->size);
    const double wanted =
        fmin(MAX_SHARE_DOUBLES / size, (double)data->length * size / WORK_A_SHARE);
    const size_t shares = (size_t)fmax(fmin(wanted, gp_threads()), 1);
    GP_TRY(GP_ALLOCATE(counts->shares, shares));
    GP_TRY(GP_ALLOCATE(counts->row_sums, model->states));
    GP_TRY(GP_ALLOCATE(counts->previous_row, model->states));
    while (counts->share_count < shares) {
        GP_TRY(allocate_share(counts, &counts->shares[counts->share_count++]));
    }
    for (size_t from = 0; from < model->states; from++) {
        for (size_t to = 0; to < model->states; to++) {
            counts->row_sums[from] += model->transitions[from * model->states + to];
        }
    }
    GP_TRY(gp_hmm_each_window(engine, data, false, count_window, counts));
    for (size_t index = 1; index < shares; index++) {
        merge_share(counts, &counts->shares[index]);
    }
    return GP_OK;
}

void gp_hmm_counts_free(struct gp_hmm_counts *counts)
{
    for (size_t index = 0; index < counts->share_count; index++) {
        const struct gp_hmm_share *share = &counts->shares[index];
        free(share->pairs);
        free(share->transitions);
        free(share->initial);
        free(share->symbols);
        free(share->moments);
        free(share->room);
    }
    free(counts->shares);
    free(counts->row_sums);
    free(counts->previous_row);
    free(counts->opens);
    *counts = (struct gp_hmm_counts){0};
}
