#include "lib/jobs/hmm/output/report.h"

#include "lib/base/memory.h"
#include "lib/jobs/hmm/output/rows.h"

#include <stdio.h>

enum { MAX_LEADING = 4, NAME_SIZE = 32 };

/* Each report's columns after `sequence`: fixed ones, then the prefix of a column per label. */
static const struct {
    enum gp_hmm_purpose purpose;
    struct gp_column columns[MAX_LEADING];
    struct gp_column each_label;
} reports[] = {
    [GP_HMM_LIKELIHOODS] = {GP_HMM_SCORING, {{"length", GP_INTEGER}, {"loglik", GP_REAL}}, {0}},
    [GP_HMM_FILTER] = {GP_HMM_FILTERING,
                       {{"t", GP_INTEGER}, {"loglik_so_far", GP_REAL}},
                       {"p", GP_PROBABILITY}},
    [GP_HMM_ALPHA] = {GP_HMM_FILTERING, {{"t", GP_INTEGER}}, {"log_alpha", GP_REAL}},
    [GP_HMM_FORECAST] = {GP_HMM_FILTERING, {{"t", GP_INTEGER}}, {"p", GP_PROBABILITY}},
    [GP_HMM_PATH] = {GP_HMM_DECODING, {{"t", GP_INTEGER}, {"state", GP_TEXT}}, {0}},
    [GP_HMM_SCORES] = {GP_HMM_DECODING, {{"length", GP_INTEGER}, {"logprob", GP_REAL}}, {0}},
    [GP_HMM_SEGMENTS] = {GP_HMM_DECODING,
                         {{"start", GP_INTEGER}, {"end", GP_INTEGER}, {"state", GP_TEXT}},
                         {0}},
    [GP_HMM_POSTERIOR] = {GP_HMM_SMOOTHING, {{"t", GP_INTEGER}}, {"p", GP_PROBABILITY}},
};

static int make_labels(struct gp_hmm_reporter *reporter, const struct gp_hmm_model *model)
{
    const bool by_group = reporter->options.by_group;
    const struct gp_keys *names = by_group ? &model->groups : &model->names;
    reporter->label_count = by_group ? model->groups.count : model->states;
    reporter->label_names = names->count && gp_hmm_prints_names(reporter->output) ? names : NULL;
    GP_TRY(GP_ALLOCATE(reporter->label_of, model->states));
    for (size_t state = 0; state < model->states; state++) {
        reporter->label_of[state] = (uint16_t)(by_group ? model->group_of[state] : state);
    }
    return GP_OK;
}

/* `numbered` has room for a name for each label. Returns how many columns there are. */
static size_t list_columns(const struct gp_hmm_reporter *reporter, struct gp_column *columns,
                           char *numbered)
{
    const enum gp_hmm_report report = reporter->options.report;
    const struct gp_hmm_texts *texts = &reporter->sink.data.texts;
    const struct gp_column each = reports[report].each_label;
    size_t width = 0;
    columns[width++] = (struct gp_column){"sequence", GP_INTEGER};
    for (const struct gp_column *column = reports[report].columns; column->name; column++) {
        const bool is_numbered = column->kind == GP_TEXT && !reporter->label_names;
        columns[width++] =
            (struct gp_column){column->name, is_numbered ? GP_INTEGER : column->kind};
    }
    for (size_t label = 0; each.name && label < reporter->label_count; label++) {
        char *name = numbered + label * NAME_SIZE;
        snprintf(name, NAME_SIZE, "%s%zu", each.name, label + 1);
        columns[width++] = (struct gp_column){
            reporter->label_names ? gp_keys_text(reporter->label_names, label) : name, each.kind};
    }
    if (report == GP_HMM_SEGMENTS) {
        columns[1].kind = texts->width ? GP_TEXT : GP_INTEGER;
        columns[2].kind = columns[1].kind;
        return width;
    }
    const char *name = texts->names.bytes;
    for (size_t column = 0; column < texts->width; column++, name = gp_hmm_next_text(name)) {
        columns[width++] = (struct gp_column){name, GP_TEXT};
    }
    return width;
}

static int open_writer(struct gp_hmm_reporter *reporter)
{
    const size_t text_width = reporter->sink.data.texts.width;
    const size_t most = MAX_LEADING + reporter->label_count + text_width;
    if (reporter->options.report == GP_HMM_SEGMENTS && text_width > 2) {
        return GP_FAIL_USAGE("--positions takes one column or two, not %zu", text_width);
    }
    struct gp_column *columns = gp_allocate(most, sizeof *columns + NAME_SIZE);
    if (!columns) {
        return GP_FAILED;
    }
    const size_t width = list_columns(reporter, columns, (char *)(columns + most));
    const int status =
        gp_writer_open(&reporter->writer, reporter->output, columns, width, GP_UNKNOWN_ROWS);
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
    GP_TRY(reporter->writer.kinds ? GP_OK : open_writer(reporter));
    reporter->writer.kinds[0] =
        data->has_names && gp_hmm_prints_names(&reporter->writer.options) ? GP_TEXT : GP_INTEGER;
    GP_TRY(streams                                        ? gp_hmm_write_forward(reporter)
           : reporter->options.report == GP_HMM_POSTERIOR ? gp_hmm_write_posterior(reporter)
                                                          : gp_hmm_write_paths(reporter));
    gp_hmm_data_drop(data, streams);
    return GP_OK;
}

/* The input tells the names of the columns that are kept, so then the writer waits for it. */
static int run(struct gp_hmm_reporter *reporter, struct gp_hmm_model *model,
               const struct gp_hmm_source *source)
{
    const struct gp_hmm_report_options *options = &reporter->options;
    GP_TRY(make_labels(reporter, model));
    GP_TRY(GP_ALLOCATE(reporter->latest, model->states));
    GP_TRY(source->request.key_list ? gp_writer_check_format(reporter->output)
                                    : open_writer(reporter));
    GP_TRY(gp_hmm_engine_open(&reporter->engine, model,
                              options->decoder == GP_HMM_POSTERIOR_PATH
                                  ? GP_HMM_SMOOTHING
                                  : reports[options->report].purpose));
    reporter->sink.wanted = gp_hmm_engine_window(&reporter->engine);
    GP_TRY(gp_hmm_read(source, model, &reporter->sink));
    GP_TRY(reporter->writer.kinds ? GP_OK : open_writer(reporter));
    GP_TRY(reporter->sink.data.begun ? GP_OK : gp_hmm_engine_choose(&reporter->engine, 0));
    gp_hmm_engine_report(&reporter->engine, (double)reporter->sink.data.dropped);
    return GP_OK;
}

int gp_hmm_report(struct gp_hmm_model *model, const struct gp_hmm_source *source,
                  const struct gp_hmm_report_options *options,
                  const struct gp_output_options *output)
{
    struct gp_hmm_reporter reporter = {
        .options = *options, .output = output, .sink = {.take = process, .context = &reporter}};
    const int status = run(&reporter, model, source);
    gp_hmm_engine_close(&reporter.engine);
    gp_hmm_data_free(&reporter.sink.data);
    free(reporter.label_of);
    free(reporter.path);
    free(reporter.latest);
    return gp_writer_close(&reporter.writer, status);
}
