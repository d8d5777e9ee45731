#include "lib/jobs/hist/column.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/device/device.h"

enum { BLOCK_ROWS = 1 << 18 };

struct job {
    struct gp_histogram *histogram;
    const struct gp_hist_options *bins;
    bool names_columns; /* with -c */
    size_t width;       /* 2 with weights */
    bool on_gpu;
    double *gpu_rows;

    /* All the rows for spanning, or else those that await their trip to the GPU. */
    double *held;
    size_t held_rows;
    size_t capacity;

    double least;
    double greatest;
    double rows_counted;
    double seconds;
};

static int start_counting(struct job *job)
{
    if (job->bins->weights) {
        GP_TRY(gp_histogram_enable_weights(job->histogram));
    }
    if (!job->on_gpu) {
        return GP_OK;
    }
    GP_TRY(gp_histogram_to_gpu(job->histogram));
    return gp_gpu.allocate(&job->gpu_rows, BLOCK_ROWS * job->width * sizeof(double));
}

static int count_part(struct job *job, const double *values, size_t rows, int worker)
{
    struct gp_histogram *histogram = job->histogram;
    if (!job->on_gpu) {
        return histogram->weights ? gp_histogram_add_weighted(histogram, values, rows)
                                  : gp_histogram_add(histogram, values, rows, 1, worker);
    }
    GP_TRY(gp_gpu.copy(job->gpu_rows, values, rows * job->width * sizeof *values));
    return histogram->weights ? gp_histogram_add_weighted_on_gpu(histogram, job->gpu_rows, rows)
                              : gp_histogram_add_on_gpu(histogram, job->gpu_rows, rows);
}

struct parts {
    struct job *job;
    const double *values;
};

static int count_range(void *context, size_t first, size_t end, int worker)
{
    const struct parts *parts = context;
    return count_part(parts->job, parts->values + first * parts->job->width, end - first, worker);
}

static int count_rows(struct job *job, const double *values, size_t rows)
{
    struct parts parts = {job, values};
    const double started = gp_now();
    if (job->on_gpu || job->bins->weights) {
        for (size_t first = 0; first < rows; first += BLOCK_ROWS) {
            GP_TRY(count_range(&parts, first, rows - first < BLOCK_ROWS ? rows : first + BLOCK_ROWS,
                               0));
        }
    } else {
        GP_TRY(gp_parallel_ranges(rows, BLOCK_ROWS, count_range, &parts));
    }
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

/* A row that lacks its weight becomes one that lacks its value. */
static int check_row(const struct job *job, const struct gp_batch *batch, size_t row)
{
    double *values = batch->values + row * batch->width;
    for (size_t column = 0; column < batch->width; column++) {
        if (job->bins->refuses_missing && isnan(values[column])) {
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
    const bool needs_checks = job->bins->weights || job->bins->refuses_missing;
    for (size_t row = 0; needs_checks && row < batch->rows; row++) {
        GP_TRY(check_row(job, batch, row));
    }
    return GP_OK;
}

/* Values that no such bins can hold, the infinities for one, are left to the tails. */
static void widen_span(struct job *job, const struct gp_batch *batch)
{
    const double floor = job->bins->spacing == GP_GEOMETRIC_EDGES ? 0 : -INFINITY;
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
    GP_TRY(check_batch(job, batch));
    if (job->bins->range && !job->on_gpu) {
        return count_rows(job, batch->values, batch->rows);
    }
    const size_t used = job->held_rows * job->width;
    if (GP_RESERVE(job->held, job->capacity, used + batch->rows * job->width) != GP_OK) {
        return GP_FAIL("%s; with -b LO:HI:BINS the data need not be held", gp_message());
    }
    memcpy(job->held + used, batch->values, batch->rows * job->width * sizeof(double));
    job->held_rows += batch->rows;
    if (!job->bins->range) {
        widen_span(job, batch);
        return GP_OK;
    }
    return job->held_rows < BLOCK_ROWS ? GP_OK : count_held(job);
}

static int span_held(struct job *job)
{
    const struct gp_hist_options *bins = job->bins;
    if (job->least > job->greatest) {
        return GP_FAIL("there is no finite value%s for the bins to span; give -b LO:HI:BINS",
                       bins->spacing == GP_GEOMETRIC_EDGES ? " above 0" : "");
    }
    /* Adding 0 turns -0 into 0, so that the order of rows cannot show in an edge. */
    GP_TRY(gp_histogram_span(job->histogram, job->least + 0.0, job->greatest + 0.0, bins->count,
                             bins->spacing));
    return start_counting(job);
}

static int run_job(struct job *job, const struct gp_read_request *request)
{
    const struct gp_hist_options *bins = job->bins;
    if (bins->range) {
        GP_TRY(gp_histogram_parse_option(job->histogram, "--bins", bins->range, bins->spacing));
    } else if (bins->weights) {
        GP_TRY(gp_histogram_check_weighted(bins->count));
    }
    /* Counting a value costs less than sending it to the GPU, so `auto` is always the CPU. */
    GP_TRY(gp_device_choose(&(struct gp_cost){0}, &job->on_gpu));
    if (bins->range) {
        GP_TRY(start_counting(job));
    }
    GP_TRY(gp_read_batches(request, take_batch, job));
    if (!bins->range) {
        GP_TRY(span_held(job));
    }
    GP_TRY(count_held(job));
    gp_verbose_rate("computing", job->seconds, job->rows_counted, "values");
    return gp_histogram_collect(job->histogram);
}

int gp_histogram_of_column(struct gp_histogram *histogram, const struct gp_hist_options *bins,
                           struct gp_read_request request)
{
    struct job job = {.histogram = histogram,
                      .bins = bins,
                      .names_columns = request.options.columns != NULL,
                      .width = bins->weights ? 2 : 1,
                      .least = INFINITY,
                      .greatest = -INFINITY};
    *histogram = (struct gp_histogram){0};
    request.default_columns = GP_NUMERIC_COLUMNS;
    request.extras = &bins->weights;
    request.extra_count = job.width - 1;
    const int status = run_job(&job, &request);
    free(job.held);
    gp_gpu.release(job.gpu_rows);
    return status;
}
