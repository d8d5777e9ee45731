#include "lib/jobs/hist/column.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/device/device.h"

enum { PART_ROWS = 1 << 18 };

struct tally {
    struct gp_histogram *histogram;
    const struct gp_column_bins *bins;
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

static int start_counting(struct tally *tally)
{
    if (tally->bins->weights) {
        GP_TRY(gp_histogram_weigh(tally->histogram));
    }
    if (!tally->on_gpu) {
        return GP_OK;
    }
    GP_TRY(gp_histogram_to_gpu(tally->histogram));
    return gp_gpu.allocate(&tally->gpu_rows, PART_ROWS * tally->width * sizeof(double));
}

static int count_part(struct tally *tally, const double *values, size_t rows, int worker)
{
    struct gp_histogram *histogram = tally->histogram;
    if (!tally->on_gpu) {
        return histogram->weights ? gp_histogram_add_weighted(histogram, values, rows)
                                  : gp_histogram_add(histogram, values, rows, 1, worker);
    }
    GP_TRY(gp_gpu.copy(tally->gpu_rows, values, rows * tally->width * sizeof *values));
    return histogram->weights ? gp_histogram_add_weighted_on_gpu(histogram, tally->gpu_rows, rows)
                              : gp_histogram_add_on_gpu(histogram, tally->gpu_rows, rows);
}

struct parts {
    struct tally *tally;
    const double *values;
};

static int count_range(void *context, size_t first, size_t end, int worker)
{
    const struct parts *parts = context;
    return count_part(parts->tally, parts->values + first * parts->tally->width, end - first,
                      worker);
}

static int count_rows(struct tally *tally, const double *values, size_t rows)
{
    struct parts parts = {tally, values};
    const double started = gp_now();
    if (tally->on_gpu || tally->bins->weights) {
        for (size_t first = 0; first < rows; first += PART_ROWS) {
            GP_TRY(
                count_range(&parts, first, rows - first < PART_ROWS ? rows : first + PART_ROWS, 0));
        }
    } else {
        GP_TRY(gp_parallel_ranges(rows, PART_ROWS, count_range, &parts));
    }
    tally->rows_counted += (double)rows;
    tally->seconds += gp_now() - started;
    return GP_OK;
}

static int count_held(struct tally *tally)
{
    const size_t rows = tally->held_rows;
    tally->held_rows = 0;
    return count_rows(tally, tally->held, rows);
}

/* A row that lacks its weight becomes one that lacks its value. */
static int check_row(const struct tally *tally, const struct gp_batch *batch, size_t row)
{
    double *values = batch->values + row * batch->width;
    for (size_t column = 0; column < batch->width; column++) {
        if (tally->bins->refuses_missing && isnan(values[column])) {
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

static int check_batch(const struct tally *tally, const struct gp_batch *batch)
{
    if (batch->main_width != 1 && tally->names_columns) {
        return GP_FAIL_USAGE("--columns: a histogram is of one column, not %zu", batch->main_width);
    }
    if (batch->main_width != 1) {
        return GP_FAIL("%s: there are %zu columns of numbers; choose one with -c",
                       gp_batch_place(batch, 0, GP_WHOLE_ROW).text, batch->main_width);
    }
    const bool needs_checks = tally->bins->weights || tally->bins->refuses_missing;
    for (size_t row = 0; needs_checks && row < batch->rows; row++) {
        GP_TRY(check_row(tally, batch, row));
    }
    return GP_OK;
}

/* Values that no such bins can hold, the infinities for one, are left to the tails. */
static void widen_span(struct tally *tally, const struct gp_batch *batch)
{
    const double floor = tally->bins->spacing == GP_GEOMETRIC_EDGES ? 0 : -INFINITY;
    double least = tally->least;
    double greatest = tally->greatest;
    for (size_t row = 0; row < batch->rows; row++) {
        const double value = batch->values[row * batch->width];
        if (!(value >= least && value <= greatest) && value > floor && value < INFINITY) {
            least = fmin(least, value);
            greatest = fmax(greatest, value);
        }
    }
    tally->least = least;
    tally->greatest = greatest;
}

static int take_batch(void *context, const struct gp_batch *batch)
{
    struct tally *tally = context;
    GP_TRY(check_batch(tally, batch));
    if (tally->bins->range && !tally->on_gpu) {
        return count_rows(tally, batch->values, batch->rows);
    }
    const size_t used = tally->held_rows * tally->width;
    if (GP_RESERVE(tally->held, tally->capacity, used + batch->rows * tally->width) != GP_OK) {
        return GP_FAIL("%s; with -b LO:HI:BINS the data need not be held", gp_message());
    }
    memcpy(tally->held + used, batch->values, batch->rows * tally->width * sizeof(double));
    tally->held_rows += batch->rows;
    if (!tally->bins->range) {
        widen_span(tally, batch);
        return GP_OK;
    }
    return tally->held_rows < PART_ROWS ? GP_OK : count_held(tally);
}

static int span_held(struct tally *tally)
{
    const struct gp_column_bins *bins = tally->bins;
    if (tally->least > tally->greatest) {
        return GP_FAIL("there is no finite value%s for the bins to span; give -b LO:HI:BINS",
                       bins->spacing == GP_GEOMETRIC_EDGES ? " above 0" : "");
    }
    /* Adding 0 turns -0 into 0, so that the order of rows cannot show in an edge. */
    GP_TRY(gp_histogram_span(tally->histogram, tally->least + 0.0, tally->greatest + 0.0,
                             bins->count, bins->spacing));
    return start_counting(tally);
}

static int run_tally(struct tally *tally, const struct gp_read_request *request)
{
    const struct gp_column_bins *bins = tally->bins;
    if (bins->range) {
        GP_TRY(gp_histogram_parse_option(tally->histogram, "--bins", bins->range, bins->spacing));
    } else if (bins->weights) {
        GP_TRY(gp_histogram_check_weighted(bins->count));
    }
    /* Counting a value costs less than sending it to the GPU, so `auto` is always the CPU. */
    GP_TRY(gp_device_choose(&(struct gp_cost){0}, &tally->on_gpu));
    if (bins->range) {
        GP_TRY(start_counting(tally));
    }
    GP_TRY(gp_read_batches(request, take_batch, tally));
    if (!bins->range) {
        GP_TRY(span_held(tally));
    }
    GP_TRY(count_held(tally));
    gp_verbose_rate("computing", tally->seconds, tally->rows_counted, "values");
    return gp_histogram_collect(tally->histogram);
}

int gp_histogram_of_column(struct gp_histogram *histogram, const struct gp_column_bins *bins,
                           struct gp_read_request request)
{
    struct tally tally = {.histogram = histogram,
                          .bins = bins,
                          .names_columns = request.options.columns != NULL,
                          .width = bins->weights ? 2 : 1,
                          .least = INFINITY,
                          .greatest = -INFINITY};
    *histogram = (struct gp_histogram){0};
    request.default_columns = GP_NUMERIC_COLUMNS;
    request.extras = &bins->weights;
    request.extra_count = tally.width - 1;
    const int status = run_tally(&tally, &request);
    free(tally.held);
    gp_gpu.release(tally.gpu_rows);
    return status;
}
