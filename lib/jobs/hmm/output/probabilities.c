/* The reports that come from sums over paths: likelihoods, filtering and the posterior. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/jobs/hmm/engine/checkpoint.h"
#include "lib/jobs/hmm/output/rows.h"

/* Fills the rows of `count` steps. `scratch` holds N + 2 doubles a step, plus work_size. */
static void write_probabilities(const struct gp_hmm_reporter *reporter, size_t first, size_t count,
                                union gp_cell *cells, double *scratch)
{
    const struct gp_hmm_engine *engine = &reporter->engine;
    const double *powers = engine->trellises[GP_HMM_FORWARD].powers;
    const size_t states = engine->model->states;
    const bool smooths = reporter->options.report == GP_HMM_POSTERIOR;
    struct gp_extended *totals = (struct gp_extended *)(scratch + count * states);
    gp_hmm_engine_posteriors(engine, first, count, smooths ? scratch : NULL,
                             smooths ? NULL : scratch, smooths ? NULL : totals,
                             (double *)(totals + count));
    for (size_t row = 0; row < count && !smooths; row++) {
        cells[row * reporter->writer.width + 2].real =
            gp_extended_log(totals[row], powers[first + row]);
        for (size_t state = 0; state < states && !(totals[row].mantissa > 0); state++) {
            scratch[row * states + state] = NAN;
        }
    }
    gp_hmm_sum_by_label(reporter, scratch, count, cells + (smooths ? 2 : 3),
                        reporter->writer.width);
}

static void write_alphas(const struct gp_hmm_reporter *reporter, size_t first, size_t count,
                         union gp_cell *cells, double *scratch)
{
    const struct gp_hmm_engine *engine = &reporter->engine;
    const struct gp_hmm_trellis *trellis = &engine->trellises[GP_HMM_FORWARD];
    const struct gp_hmm_steps steps = gp_hmm_data_steps(engine->data, engine->first);
    const size_t states = engine->model->states;
    struct gp_extended *sums = (struct gp_extended *)(scratch + engine->work_size);
    for (size_t step = first; step < first + count; step++, cells += reporter->writer.width) {
        double power = 0;
        const struct gp_extended *emissions = gp_hmm_exact_emissions(
            &engine->tables.chains[GP_HMM_FORWARD], steps, (ptrdiff_t)step, scratch, &power);
        for (size_t label = 0; label < reporter->label_count; label++) {
            sums[label] = (struct gp_extended){0, -INFINITY};
        }
        for (size_t state = 0; state < states; state++) {
            gp_extended_add_product(&sums[reporter->label_of[state]],
                                    gp_hmm_decode(trellis->rows[step * states + state]),
                                    emissions[state]);
        }
        for (size_t label = 0; label < reporter->label_count; label++) {
            cells[2 + label].real =
                gp_extended_log(gp_extended_normalize(sums[label]), trellis->powers[step] + power);
        }
    }
}

static int make_rows(void *context, uint64_t first, size_t count, union gp_cell *cells)
{
    const struct gp_hmm_reporter *reporter = context;
    const struct gp_hmm_engine *engine = &reporter->engine;
    double *scratch = NULL;
    size_t capacity = 0;
    GP_TRY(GP_RESERVE(scratch, capacity,
                      (count + 1) * (engine->model->states + 2) + engine->work_size));
    gp_hmm_label_steps(reporter, engine->first + first, count, cells);
    (reporter->options.report == GP_HMM_ALPHA ? write_alphas : write_probabilities)(
        reporter, first, count, cells, scratch);
    free(scratch);
    return GP_OK;
}

static int write_window(struct gp_hmm_reporter *reporter)
{
    const enum gp_hmm_report report = reporter->options.report;
    GP_TRY(gp_hmm_engine_sweep(&reporter->engine, GP_HMM_FORWARD, report != GP_HMM_LIKELIHOODS));
    return report == GP_HMM_LIKELIHOODS ? GP_OK
           : report == GP_HMM_FORECAST
               ? gp_hmm_forecast_window(reporter)
               : gp_writer_generate(&reporter->writer, reporter->engine.length, make_rows,
                                    reporter);
}

/* The reader may overshoot a window a little, so windows may be a quarter longer than asked for. */
int gp_hmm_write_forward(struct gp_hmm_reporter *reporter)
{
    struct gp_hmm_data *data = &reporter->sink.data;
    const enum gp_hmm_report report = reporter->options.report;
    const size_t max_length = reporter->sink.wanted + reporter->sink.wanted / 4;
    const size_t windows = (data->length + max_length - 1) / max_length;
    for (size_t window = 0; window < windows; window++) {
        const size_t first = data->length * window / windows;
        const size_t length = data->length * (window + 1) / windows - first;
        GP_TRY(gp_hmm_engine_load(&reporter->engine, data, first, length));
        GP_TRY(write_window(reporter));
        gp_progress_update(&reporter->sink.progress, (double)(data->dropped + first + length));
    }
    return report == GP_HMM_LIKELIHOODS ? gp_hmm_write_outcomes(reporter, gp_hmm_data_ended(data))
           : report == GP_HMM_FORECAST  ? gp_hmm_forecast_rest(reporter)
                                        : GP_OK;
}

/* If the sequence continues past the span, the posterior of the span's first step tells. */
static bool is_possible(const struct gp_hmm_engine *engine, const struct gp_hmm_span *span)
{
    const size_t states = engine->model->states;
    double *smoothed = gp_hmm_engine_work(engine, 0);
    const double likelihood = engine->data->sequences[span->sequence].outcome;
    if (span->has_last || likelihood == -INFINITY) {
        return likelihood > -INFINITY;
    }
    gp_hmm_engine_posteriors(engine, span->first, 1, smoothed, NULL, NULL, smoothed + states);
    return gp_hmm_normalize(smoothed, states) > 0;
}

static int write_posterior(void *context)
{
    struct gp_hmm_reporter *reporter = context;
    const struct gp_hmm_engine *engine = &reporter->engine;
    for (const struct gp_hmm_span *span = engine->spans; span < engine->spans + engine->span_count;
         span++) {
        if (!is_possible(engine, span)) {
            GP_TRY(gp_writer_generate(&reporter->writer, span->first, make_rows, reporter));
            return gp_hmm_data_impossible(engine->data, span->sequence);
        }
    }
    return gp_writer_generate(&reporter->writer, engine->length, make_rows, reporter);
}

int gp_hmm_write_posterior(struct gp_hmm_reporter *reporter)
{
    return gp_hmm_each_window(&reporter->engine, &reporter->sink.data, true, write_posterior,
                              reporter);
}
