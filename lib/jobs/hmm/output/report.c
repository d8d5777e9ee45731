#include "lib/jobs/hmm/output/report.h"

#include "lib/base/memory.h"
#include "lib/jobs/hmm/output/rows.h"

#include <stdio.h>

enum { MAX_LEADING = 4, LABEL_SIZE = GP_HMM_LONGEST_NAME + 16 };

/* Each report's columns after `sequence`: fixed ones, then the prefix of a column per state. */
static const struct {
    enum gp_hmm_purpose purpose;
    struct gp_column columns[MAX_LEADING];
    struct gp_column each_state;
} reports[] = {
    [GP_HMM_LIKELIHOODS] = {GP_HMM_SCORING, {{"length", GP_INTEGER}, {"loglik", GP_REAL}}, {0}},
    [GP_HMM_FILTER] = {GP_HMM_FILTERING,
                       {{"t", GP_INTEGER}, {"loglik_so_far", GP_REAL}},
                       {"p", GP_PROBABILITY}},
    [GP_HMM_ALPHA] = {GP_HMM_FILTERING, {{"t", GP_INTEGER}}, {"log_alpha", GP_REAL}},
    [GP_HMM_PATH] = {GP_HMM_DECODING, {{"t", GP_INTEGER}, {"state", GP_TEXT}}, {0}},
    [GP_HMM_SCORES] = {GP_HMM_DECODING, {{"length", GP_INTEGER}, {"logprob", GP_REAL}}, {0}},
    [GP_HMM_SEGMENTS] = {GP_HMM_DECODING,
                         {{"start", GP_INTEGER}, {"end", GP_INTEGER}, {"state", GP_TEXT}},
                         {0}},
    [GP_HMM_POSTERIOR] = {GP_HMM_SMOOTHING, {{"t", GP_INTEGER}}, {"p", GP_PROBABILITY}},
};

static int open_writer(struct gp_hmm_reporter *reporter, const struct gp_hmm_model *model,
                       const struct gp_output_options *output)
{
    const struct gp_column each = reports[reporter->report].each_state;
    const size_t labelled = each.name ? model->states : 0;
    struct gp_column *columns = gp_allocate(MAX_LEADING + labelled, sizeof *columns + LABEL_SIZE);
    size_t width = 0;
    if (!columns) {
        return GP_FAILED;
    }
    columns[width++] = (struct gp_column){"sequence", GP_INTEGER};
    for (const struct gp_column *column = reports[reporter->report].columns; column->name;
         column++) {
        const bool is_numbered =
            column->kind == GP_TEXT && !(gp_hmm_prints_names(output) && model->names.count);
        columns[width++] =
            (struct gp_column){column->name, is_numbered ? GP_INTEGER : column->kind};
    }
    for (size_t state = 0; state < labelled; state++) {
        char *label = (char *)(columns + MAX_LEADING + labelled) + state * LABEL_SIZE;
        snprintf(label, LABEL_SIZE, "%s%zu", each.name, state + 1);
        columns[width++] = (struct gp_column){
            model->names.count ? gp_keys_text(&model->names, state) : label, each.kind};
    }
    const int status = gp_writer_open(&reporter->writer, output, columns, width, GP_UNKNOWN_ROWS);
    free(columns);
    return status;
}

static int process(void *context, bool urgent)
{
    struct gp_hmm_reporter *reporter = context;
    struct gp_hmm_sink *sink = &reporter->sink;
    struct gp_hmm_data *data = &sink->data;
    const bool streams = reporter->engine.purpose <= GP_HMM_FILTERING;
    if (data->count == 0 || (!streams && gp_hmm_data_ended(data) == 0)) {
        return GP_OK;
    }
    GP_TRY(gp_hmm_engine_choose(&reporter->engine,
                                fmax(sink->steps_hint, (double)(data->dropped + data->length))));
    sink->wanted = gp_hmm_engine_window(&reporter->engine);
    if (!urgent && data->length < sink->wanted) {
        return GP_OK;
    }
    reporter->writer.kinds[0] =
        data->has_names && gp_hmm_prints_names(&reporter->writer.options) ? GP_TEXT : GP_INTEGER;
    GP_TRY(streams                                ? gp_hmm_write_forward(reporter)
           : reporter->report == GP_HMM_POSTERIOR ? gp_hmm_write_posterior(reporter)
                                                  : gp_hmm_write_paths(reporter));
    gp_hmm_data_drop(data, streams);
    return GP_OK;
}

static int run(struct gp_hmm_reporter *reporter, struct gp_hmm_model *model,
               const struct gp_hmm_source *source, const struct gp_output_options *output)
{
    GP_TRY(open_writer(reporter, model, output));
    GP_TRY(gp_hmm_engine_open(&reporter->engine, model, reports[reporter->report].purpose));
    reporter->sink.wanted = gp_hmm_engine_window(&reporter->engine);
    GP_TRY(gp_hmm_read(source, model, &reporter->sink));
    GP_TRY(reporter->sink.data.begun ? GP_OK : gp_hmm_engine_choose(&reporter->engine, 0));
    gp_hmm_engine_report(&reporter->engine, (double)reporter->sink.data.dropped);
    return GP_OK;
}

int gp_hmm_report(struct gp_hmm_model *model, const struct gp_hmm_source *source,
                  enum gp_hmm_report report, const struct gp_output_options *output)
{
    struct gp_hmm_reporter reporter = {.report = report,
                                       .sink = {.take = process, .context = &reporter}};
    const int status = run(&reporter, model, source, output);
    gp_hmm_engine_close(&reporter.engine);
    gp_hmm_data_free(&reporter.sink.data);
    free(reporter.path);
    return gp_writer_close(&reporter.writer, status);
}
