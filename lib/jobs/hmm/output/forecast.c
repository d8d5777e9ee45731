/* Forecasts: a sequence's last filtered probabilities, times powers of A. */
#include "lib/base/memory.h"
#include "lib/jobs/hmm/output/rows.h"

static void predict(const struct gp_hmm_model *model, const double *now, double *next)
{
    memset(next, 0, model->states * sizeof *next);
    for (size_t from = 0; from < model->states; from++) {
        const double *row = model->transitions + from * model->states;
        if (now[from] > 0) {
            for (size_t to = 0; to < model->states; to++) {
                next[to] += now[from] * row[to];
            }
        }
    }
}

/* Rows of A may sum to a little more or less than 1. An impossible sequence has only zeros. */
static void normalize(double *probabilities, size_t states)
{
    const bool is_possible = gp_hmm_normalize(probabilities, states) > 0;
    for (size_t state = 0; state < states && !is_possible; state++) {
        probabilities[state] = NAN;
    }
}

/* Uses up `latest`. An empty sequence starts from pi. */
static int write_forecast(struct gp_hmm_reporter *reporter, size_t index, union gp_cell *cells)
{
    const struct gp_hmm_model *model = reporter->engine.model;
    const struct gp_hmm_data *data = &reporter->sink.data;
    const struct gp_hmm_sequence *sequence = &data->sequences[index];
    const uint64_t length = sequence->passed + (gp_hmm_data_end(data, index) - sequence->first);
    double *next = gp_hmm_engine_work(&reporter->engine, 0);
    cells[0] = gp_hmm_sequence_cell(reporter, index);
    for (uint64_t step = length; step < length + reporter->options.horizon; step++) {
        if (step == 0) {
            memcpy(next, model->initial, model->states * sizeof *next);
        } else {
            predict(model, reporter->latest, next);
        }
        normalize(next, model->states);
        memcpy(reporter->latest, next, model->states * sizeof *next);
        cells[1].integer = (int64_t)step + 1;
        gp_hmm_sum_by_label(reporter, next, 1, cells + 2, 0);
        GP_TRY(gp_writer_row(&reporter->writer, cells));
    }
    return GP_OK;
}

static int write_forecasts_before(struct gp_hmm_reporter *reporter, size_t end)
{
    union gp_cell *cells = NULL;
    int status = GP_ALLOCATE(cells, reporter->writer.width);
    while (status == GP_OK && reporter->forecast_count < end) {
        status = write_forecast(reporter, reporter->forecast_count++, cells);
    }
    free(cells);
    return status;
}

int gp_hmm_forecast_window(struct gp_hmm_reporter *reporter)
{
    const struct gp_hmm_engine *engine = &reporter->engine;
    for (size_t index = 0; index < engine->span_count; index++) {
        const struct gp_hmm_span *span = &engine->spans[index];
        struct gp_extended total;
        GP_TRY(write_forecasts_before(reporter, span->sequence));
        gp_hmm_engine_posteriors(engine, (size_t)span->first + span->length - 1, 1, NULL,
                                 reporter->latest, &total, gp_hmm_engine_work(engine, 0));
    }
    return GP_OK;
}

int gp_hmm_forecast_rest(struct gp_hmm_reporter *reporter)
{
    GP_TRY(write_forecasts_before(reporter, gp_hmm_data_ended(&reporter->sink.data)));
    reporter->forecast_count = 0;
    return gp_writer_flush(&reporter->writer);
}
