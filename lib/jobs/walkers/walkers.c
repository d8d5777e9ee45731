/* Fills batches of walkers, from the input's rows or from --start, and has them integrated. */
#include "lib/jobs/walkers/walkers.h"

#include "lib/jobs/walkers/input.h"
#include "lib/jobs/walkers/integrator.h"

#include <stdio.h>

/* A partly filled batch waits for more input this long, or as long as the last batch took. */
#define MIN_WAIT_SECONDS 0.02

struct input_stream {
    struct gp_integrator *integrator;
    struct gp_reader *reader;
    struct gp_walker_columns columns;
    uint64_t expected; /* walkers so far, or the count that a file announces */
    double max_wait;
    double deadline;
};

static int walk_from_start(struct gp_integrator *integrator, struct gp_span span)
{
    GP_TRY(gp_integrator_choose_device(integrator, span.count));
    const size_t batch_size = integrator->tuning.batch_size;
    integrator->batch.first_walker = span.first;
    integrator->batch.start = integrator->model->equation.start;
    for (uint64_t left = span.count; left > 0;) {
        integrator->batch.count = left < batch_size ? (size_t)left : batch_size;
        left -= integrator->batch.count;
        GP_TRY(gp_integrate_batch(integrator));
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
    if (arrived == 0) {
        GP_TRY(gp_walker_columns_find(&stream->columns, integrator->model, input));
    }
    stream->expected =
        arrived + announced > stream->expected ? arrived + announced : stream->expected;
    GP_TRY(gp_integrator_choose_device(integrator, stream->expected));
    for (size_t row = 0; row < input->rows; row++) {
        if (batch->count == 0) {
            stream->deadline = gp_now() + stream->max_wait;
        }
        GP_TRY(gp_walker_add_row(batch, integrator->model, stream->columns, input, row));
        if (batch->count == integrator->tuning.batch_size) {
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
    const struct gp_read_request request = gp_walker_request(integrator->model);
    struct input_stream stream = {.integrator = integrator, .max_wait = MIN_WAIT_SECONDS};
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
    if (integrator->saw_nan) {
        gp_note("--%s was NaN at some steps, which stopped no walker",
                options->cross ? "cross" : "until");
    }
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
