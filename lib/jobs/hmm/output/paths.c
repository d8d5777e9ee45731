/* The path of states, by Viterbi's traceback or from the posterior, and the reports on it. */
#include "kernels/common/exact_sum.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/hmm/engine/checkpoint.h"
#include "lib/jobs/hmm/engine/traceback.h"
#include "lib/jobs/hmm/output/rows.h"

enum {
    STEPS_PER_TASK = 1 << 16,
    POSTERIORS_PER_TASK = 1 << 15,
    NORMALIZE_INTERVAL = 512 /* this many mantissas cannot overflow a product */
};

/* How many spans or sequences make one task, if `count` of them have `steps` in all. */
static size_t grain(size_t count, size_t steps)
{
    return count / (steps / STEPS_PER_TASK + 1);
}

/* The first state that has the likeliest label; of labels that tie, the lowest. */
static uint16_t likeliest(const struct gp_hmm_reporter *reporter, const double *probabilities,
                          union gp_cell *sums)
{
    size_t best = 0;
    gp_hmm_sum_by_label(reporter, probabilities, 1, sums, 0);
    for (size_t label = 1; label < reporter->label_count; label++) {
        best = sums[label].real > sums[best].real ? label : best;
    }
    size_t state = best;
    while (reporter->label_of[state] != best) {
        state++;
    }
    return (uint16_t)state;
}

static int choose_states(void *context, size_t first, size_t end, int worker)
{
    struct gp_hmm_reporter *reporter = context;
    const struct gp_hmm_engine *engine = &reporter->engine;
    const size_t states = engine->model->states;
    double *work = gp_hmm_engine_work(engine, worker);
    double *smoothed = NULL;
    size_t capacity = 0;
    GP_TRY(GP_RESERVE(smoothed, capacity, (end - first) * states));
    gp_hmm_engine_posteriors(engine, first, end - first, smoothed, NULL, NULL, work);
    for (size_t step = first; step < end; step++) {
        reporter->path[engine->first + step] =
            likeliest(reporter, smoothed + (step - first) * states, (union gp_cell *)work);
    }
    free(smoothed);
    return GP_OK;
}

static int choose_in_window(void *context)
{
    struct gp_hmm_reporter *reporter = context;
    const double started = gp_now();
    GP_TRY(gp_parallel_ranges(reporter->engine.length,
                              POSTERIORS_PER_TASK / reporter->engine.model->states, choose_states,
                              reporter));
    reporter->engine.seconds += gp_now() - started;
    return GP_OK;
}

/* Recomputes the path's log-probability, since the scores that chose it were rounded. */
static double log_probability(const struct gp_hmm_reporter *reporter, size_t first, size_t end)
{
    const struct gp_hmm_data *data = &reporter->sink.data;
    const struct gp_hmm_model *model = reporter->engine.model;
    const struct gp_hmm_chain *chain = &reporter->engine.tables.chains[GP_HMM_FORWARD];
    struct gp_extended product = {1, 0};
    uint64_t logs[GP_EXACT_WORDS] = {0};
    for (size_t step = first; step < end; step++) {
        const size_t state = reporter->path[step];
        struct gp_extended factor = gp_extend(
            step == first ? model->initial[state]
                          : model->transitions[reporter->path[step - 1] * model->states + state],
            0);
        if (data->has_symbols) {
            factor = gp_extended_product(
                factor, chain->exact_by_symbol[data->symbols[step] * model->states + state]);
        } else {
            gp_exact_add(logs, gp_hmm_log_emission(&chain->emitter,
                                                   data->values + step * data->width, (int)state));
        }
        product = (struct gp_extended){product.mantissa * factor.mantissa,
                                       product.exponent + factor.exponent};
        if ((step - first) % NORMALIZE_INTERVAL == NORMALIZE_INTERVAL - 1) {
            product = gp_extended_normalize(product);
            gp_exact_carry(logs);
        }
    }
    return gp_extended_log(gp_extended_normalize(product), 0) +
           (data->has_symbols ? 0 : gp_exact_value(logs));
}

static int score_sequences(void *context, size_t first, size_t end, int worker)
{
    const struct gp_hmm_reporter *reporter = context;
    const struct gp_hmm_data *data = &reporter->sink.data;
    (void)worker;
    for (size_t index = first; index < end; index++) {
        data->sequences[index].outcome =
            log_probability(reporter, data->sequences[index].first, gp_hmm_data_end(data, index));
    }
    return GP_OK;
}

static int make_path_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct gp_hmm_reporter *reporter = context;
    gp_hmm_label_steps(reporter, first, rows, cells);
    for (size_t row = 0; row < rows; row++) {
        cells[row * reporter->writer.width + 2] = gp_hmm_path_cell(reporter, first + row);
    }
    return GP_OK;
}

static int write_report(struct gp_hmm_reporter *reporter, size_t count)
{
    const size_t steps = count ? gp_hmm_data_end(&reporter->sink.data, count - 1) : 0;
    if (reporter->options.report == GP_HMM_SEGMENTS) {
        return gp_hmm_write_segments(reporter, steps);
    }
    if (reporter->options.report == GP_HMM_PATH) {
        return gp_writer_generate(&reporter->writer, steps, make_path_rows, reporter);
    }
    GP_TRY(gp_parallel_ranges(count, grain(count, steps), score_sequences, reporter));
    return gp_hmm_write_outcomes(reporter, count);
}

int gp_hmm_write_paths(struct gp_hmm_reporter *reporter)
{
    struct gp_hmm_data *data = &reporter->sink.data;
    const bool is_viterbi = reporter->options.decoder == GP_HMM_VITERBI_PATH;
    const double impossible = is_viterbi ? -1 : -INFINITY;
    size_t possible = 0;
    GP_TRY(GP_RESERVE(reporter->path, reporter->path_capacity, gp_hmm_data_ended_steps(data)));
    GP_TRY(is_viterbi
               ? gp_hmm_best_paths(&reporter->engine, data, reporter->path)
               : gp_hmm_each_window(&reporter->engine, data, true, choose_in_window, reporter));
    while (possible < gp_hmm_data_ended(data) && data->sequences[possible].outcome > impossible) {
        possible++;
    }
    GP_TRY(write_report(reporter, possible));
    return possible < gp_hmm_data_ended(data) ? gp_hmm_data_impossible(data, possible) : GP_OK;
}
