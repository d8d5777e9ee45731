/* Fills batches of walkers, from the input's rows or from --start, and has them integrated. */
#include "lib/jobs/walkers/walkers.h"

#include "lib/jobs/walkers/integrator.h"

#include <stdio.h>

/* A partly filled batch waits for more input this long, or as long as the last batch took. */
#define MIN_WAIT_SECONDS 0.02

struct input_stream {
    struct gp_integrator *integrator;
    struct gp_reader *reader;
    uint64_t expected; /* walkers so far, or the count that a file announces */
    double max_wait;
    double deadline;
};

static int walk_from_start(struct gp_integrator *integrator, struct gp_span span)
{
    GP_TRY(gp_integrator_choose_device(integrator, span.count));
    const size_t batch_size = integrator->tuning.batch_size;
    integrator->batch.first_walker = span.first;
    integrator->batch.start = integrator->model->start;
    for (uint64_t left = span.count; left > 0;) {
        integrator->batch.count = left < batch_size ? (size_t)left : batch_size;
        left -= integrator->batch.count;
        GP_TRY(gp_integrate_batch(integrator));
    }
    return GP_OK;
}

static int check_width(const struct gp_walker_model *model, const struct gp_batch *input)
{
    const size_t variables = model->sde.variables;
    if (input->main_width == variables) {
        return GP_OK;
    }
    return GP_FAIL("%s: %zu column%s for %zu variable%s%s",
                   gp_batch_place(input, 0, GP_WHOLE_ROW).text, input->main_width,
                   gp_plural(input->main_width), variables, gp_plural(variables),
                   input->main_width > variables ? "; name more with --vars" : "");
}

/* Columns are matched to variables by position, so a header with other names deserves a note. */
static void warn_of_column_names(const struct gp_walker_model *model, const struct gp_batch *input)
{
    for (size_t column = 0; column < input->main_width; column++) {
        const char *name = input->names[column];
        if (strcmp(name, model->names[column]) != 0 && name[strspn(name, "0123456789")]) {
            gp_note("%s: the column %s is taken for the variable %s; -c chooses others",
                    input->file, gp_quote_string(name).text, model->names[column]);
            return;
        }
    }
}

/* A parameter may be infinite, but a variable may not. */
static int check_row(const struct gp_walker_model *model, const struct gp_batch *input, size_t row)
{
    for (size_t column = 0; column < input->width; column++) {
        const double value = input->values[row * input->width + column];
        if (isnan(value) || (isinf(value) && column < input->main_width)) {
            return GP_FAIL("%s: the value of %s is %s", gp_batch_place(input, row, column).text,
                           model->names[column], isnan(value) ? "missing" : "not finite");
        }
    }
    return GP_OK;
}

static int integrate_pending(struct input_stream *stream)
{
    const double before = stream->integrator->seconds;
    GP_TRY(gp_integrate_batch(stream->integrator));
    stream->max_wait = fmax(stream->integrator->seconds - before, MIN_WAIT_SECONDS);
    return GP_OK;
}

static int add_rows(struct input_stream *stream, const struct gp_batch *input)
{
    struct gp_integrator *integrator = stream->integrator;
    struct gp_walker_batch *batch = &integrator->batch;
    const uint64_t arrived = batch->first_walker + batch->count;
    const uint64_t announced =
        input->starts_file && input->rows_hint ? input->rows_hint : input->rows;
    GP_TRY(check_width(integrator->model, input));
    if (arrived == 0 && !integrator->model->options->common->input.columns) {
        warn_of_column_names(integrator->model, input);
    }
    stream->expected =
        arrived + announced > stream->expected ? arrived + announced : stream->expected;
    GP_TRY(gp_integrator_choose_device(integrator, stream->expected));
    for (size_t row = 0; row < input->rows; row++) {
        GP_TRY(check_row(integrator->model, input, row));
        if (batch->count == 0) {
            stream->deadline = gp_now() + stream->max_wait;
        }
        for (size_t column = 0; column < input->width; column++) {
            batch->rows[batch->count * input->width + column] =
                input->values[row * input->width + column];
        }
        if (++batch->count == integrator->tuning.batch_size) {
            GP_TRY(integrate_pending(stream));
        }
    }
    return GP_OK;
}

static int read_walkers(struct input_stream *stream)
{
    const bool prints_rows = gp_prints_rows(stream->integrator->model);
    for (;;) {
        const struct gp_batch *input = NULL;
        GP_TRY(gp_reader_next(stream->reader, &input));
        if (!input) {
            return integrate_pending(stream);
        }
        GP_TRY(add_rows(stream, input));
        if (prints_rows && !gp_reader_has_more(stream->reader, stream->deadline - gp_now())) {
            GP_TRY(integrate_pending(stream));
        }
    }
}

static int walk_from_input(struct gp_integrator *integrator)
{
    const struct gp_sde *sde = &integrator->model->sde;
    struct gp_read_request request = gp_main_input(integrator->model->options->common);
    request.max_default_columns = sde->variables;
    request.extras = integrator->model->parameter_columns;
    request.extra_count = sde->width - sde->variables;
    struct input_stream stream = {.integrator = integrator,

                                  .max_wait = MIN_WAIT_SECONDS};
    int status = gp_reader_open(&stream.reader, &request);
    if (status == GP_OK) {
        status = read_walkers(&stream);
    }
    gp_reader_close(stream.reader);
    /* After a bad input row, the walkers before it are still printed, as in a slower stream. A
     * nonzero stride means that the failure came from the integration itself. */
    if (status == GP_FAILED && gp_prints_rows(integrator->model) && integrator->batch.stride == 0) {
        char cause[GP_MESSAGE_SIZE];
        snprintf(cause, sizeof cause, "%s", gp_message());
        GP_TRY(gp_integrate_batch(integrator));
        return GP_FAIL("%s", cause);
    }
    return status;
}

static int run(struct gp_integrator *integrator, const struct gp_walker_model *model)
{
    const struct gp_walker_options *options = model->options;
    const struct gp_span span = gp_shard_span(options->common->shard, options->walkers);
    const bool prints_rows = gp_prints_rows(model);
    /* A shard may have no walkers, but to the integrator 0 means an unknown number. */
    GP_TRY(gp_integrator_open(integrator, model, options->walkers && !span.count ? 1 : span.count));
    GP_TRY(prints_rows ? gp_walker_rows_open(&integrator->rows, model)
                       : gp_summary_start(&integrator->summary, model));
    GP_TRY(options->walkers ? walk_from_start(integrator, span) : walk_from_input(integrator));
    return prints_rows ? GP_OK : gp_summary_write(&integrator->summary, model);
}

int gp_walkers_run(const struct gp_walker_options *options)
{
    struct gp_walker_model model;
    int status = gp_walker_model_make(&model, options);
    if (status == GP_OK) {
        struct gp_integrator integrator = {0};
        status = gp_integrator_close(&integrator, run(&integrator, &model));
    }
    gp_walker_model_free(&model);
    return status;
}
