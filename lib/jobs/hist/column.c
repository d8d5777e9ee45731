#include "lib/jobs/hist/column.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/jobs/hist/backend.h"

struct job {
    struct gp_hist_counter counter;
    const struct gp_hist_options *options;
    bool names_columns; /* with -c */

    /* Rows not yet counted: all if the edges come from the data, else fewer than `min_rows`. */
    double *held;
    size_t held_rows;
    size_t capacity;

    double least;
    double greatest;
    double rows_counted;
    double seconds;
};

static int enable_weights(struct job *job)
{
    return job->options->weights ? gp_histogram_enable_weights(job->counter.histogram) : GP_OK;
}

static int count_rows(struct job *job, const double *values, size_t rows)
{
    const double started = gp_now();
    GP_TRY(job->counter.backend->count(&job->counter, values, rows));
    job->rows_counted += (double)rows;
    job->seconds += gp_now() - started;
    return GP_OK;
}

static int count_held(struct job *job)
{
    const size_t rows = job->held_rows;
    job->held_rows = 0;
    return count_rows(job, job->held, rows);
}

/* A row with a missing weight is given a missing value, so that it is counted as missing. */
static int check_row(const struct job *job, const struct gp_batch *batch, size_t row)
{
    double *values = batch->values + row * batch->width;
    for (size_t column = 0; column < batch->width; column++) {
        if (job->options->refuses_missing && isnan(values[column])) {
            return GP_FAIL("%s: the value is missing", gp_batch_place(batch, row, column).text);
        }
    }
    if (batch->width > 1 && isinf(values[1])) {
        return GP_FAIL("%s: a weight must be finite", gp_batch_place(batch, row, 1).text);
    }
    if (batch->width > 1 && (isnan(values[0]) || isnan(values[1]))) {
        values[0] = NAN;
        values[1] = 0;
    }
    return GP_OK;
}

static int check_batch(const struct job *job, const struct gp_batch *batch)
{
    if (batch->main_width != 1 && job->names_columns) {
        return GP_FAIL_USAGE("--columns: a histogram is of one column, not %zu", batch->main_width);
    }
    if (batch->main_width != 1) {
        return GP_FAIL("%s: there are %zu columns of numbers; choose one with -c",
                       gp_batch_place(batch, 0, GP_WHOLE_ROW).text, batch->main_width);
    }
    const bool needs_checks = job->options->weights || job->options->refuses_missing;
    for (size_t row = 0; needs_checks && row < batch->rows; row++) {
        GP_TRY(check_row(job, batch, row));
    }
    return GP_OK;
}

/* Updates the data's range. Infinities, and values below geometric bins, are left to the tails. */
static void widen_span(struct job *job, const struct gp_batch *batch)
{
    const double floor = job->options->spacing == GP_GEOMETRIC_EDGES ? 0 : -INFINITY;
    double least = job->least;
    double greatest = job->greatest;
    for (size_t row = 0; row < batch->rows; row++) {
        const double value = batch->values[row * batch->width];
        if (!(value >= least && value <= greatest) && value > floor && value < INFINITY) {
            least = fmin(least, value);
            greatest = fmax(greatest, value);
        }
    }
    job->least = least;
    job->greatest = greatest;
}

static int take_batch(void *context, const struct gp_batch *batch)
{
    struct job *job = context;
    const size_t min_rows = job->counter.backend->min_rows;
    GP_TRY(check_batch(job, batch));
    if (job->options->range && batch->rows >= min_rows) {
        return count_rows(job, batch->values, batch->rows);
    }
    const size_t used = job->held_rows * job->counter.width;
    if (GP_RESERVE(job->held, job->capacity, used + batch->rows * job->counter.width) != GP_OK) {
        return GP_FAIL("%s; with -b LO:HI:BINS the data need not be held", gp_message());
    }
    memcpy(job->held + used, batch->values, batch->rows * job->counter.width * sizeof(double));
    job->held_rows += batch->rows;
    if (!job->options->range) {
        widen_span(job, batch);
        return GP_OK;
    }
    return job->held_rows < min_rows ? GP_OK : count_held(job);
}

static int span_held(struct job *job)
{
    const struct gp_hist_options *options = job->options;
    if (job->least > job->greatest) {
        return GP_FAIL("there is no finite value%s for the bins to span; give -b LO:HI:BINS",
                       options->spacing == GP_GEOMETRIC_EDGES ? " above 0" : "");
    }
    /* Adding 0 turns -0 into 0, so that the order of rows cannot show in an edge. */
    GP_TRY(gp_histogram_span(job->counter.histogram, job->least + 0.0, job->greatest + 0.0,
                             options->count, options->spacing));
    return enable_weights(job);
}

static int run_job(struct job *job, const struct gp_read_request *request)
{
    const struct gp_hist_options *options = job->options;
    if (options->range) {
        GP_TRY(gp_histogram_parse_option(job->counter.histogram, "--bins", options->range,
                                         options->spacing));
        GP_TRY(enable_weights(job));
    } else if (options->weights) {
        GP_TRY(gp_histogram_check_weighted(options->count));
    }
    /* Counting a value costs less than sending it to the GPU, so `auto` is always the CPU. */
    GP_TRY(gp_backend_open(&job->counter.backend, &job->counter, &(struct gp_cost){0},
                           &gp_hist_cpu_backend.base, &gp_hist_gpu_backend.base));
    GP_TRY(gp_read_batches(request, take_batch, job));
    if (!options->range) {
        GP_TRY(span_held(job));
    }
    GP_TRY(count_held(job));
    gp_verbose_rate("computing", job->seconds, job->rows_counted, "values");
    return gp_histogram_collect(job->counter.histogram);
}

int gp_histogram_of_column(struct gp_histogram *histogram, const struct gp_hist_options *options,
                           struct gp_read_request request)
{
    struct job job = {.counter = {.histogram = histogram, .width = options->weights ? 2 : 1},
                      .options = options,
                      .names_columns = request.options.columns != NULL,
                      .least = INFINITY,
                      .greatest = -INFINITY};
    *histogram = (struct gp_histogram){0};
    request.default_columns = GP_NUMERIC_COLUMNS;
    request.extras = &options->weights;
    request.extra_count = job.counter.width - 1;
    const int status = run_job(&job, &request);
    free(job.held);
    gp_backend_close(&job.counter.backend, &job.counter);
    return status;
}
