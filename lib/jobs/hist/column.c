#include "lib/jobs/hist/column.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/jobs/hist/backend.h"

#include <stdatomic.h>
#include <unistd.h>

/* Rows not yet counted: all if edges come from the data, else fewer than `min_rows`. */
struct held_rows {
    double *values;
    size_t rows;
    size_t capacity;
    size_t *groups; /* of those rows, and then of the batch's */
    size_t group_capacity;
    double least[2];
    double greatest[2];
};

struct job {
    struct gp_hist_counter counter;
    const struct gp_hist_options *options;
    bool names_columns; /* with -c */
    struct gp_histogram *axes[2];
    struct gp_groups groups;

    /* One for each worker of the absorber. The first also serves the batches that come in order. */
    struct held_rows held[GP_MAX_ABSORBERS];
    _Atomic uint64_t rows_counted;
    _Atomic uint64_t nanoseconds; /* spent counting, by all threads */
};

bool gp_hist_spans_data(const struct gp_hist_options *options)
{
    return !options->edges &&
           !(options->axes[0].range && options->axes[options->axis_count - 1].range);
}

static void record_speed(struct job *job, size_t rows, double started)
{
    job->rows_counted += rows;
    job->nanoseconds += (uint64_t)(1e9 * (gp_now() - started));
}

static int count_rows(struct job *job, const double *values, size_t rows, const size_t *groups)
{
    const double started = gp_now();
    GP_TRY(gp_histogram_extend(job->counter.histogram,
                               job->options->keys ? job->groups.keys.count : 1));
    GP_TRY(job->counter.backend->count(&job->counter, values, rows, groups));
    record_speed(job, rows, started);
    return GP_OK;
}

static int count_held(struct job *job, struct held_rows *held)
{
    const size_t rows = held->rows;
    held->rows = 0;
    return count_rows(job, held->values, rows, held->groups);
}

/* A row that lacks anything is made to lack all its values, so that it is counted as missing. */
static int check_row(const struct job *job, const struct gp_batch *batch, size_t row)
{
    double *values = batch->values + row * batch->width;
    const size_t last = batch->width - 1;
    bool is_missing = false;
    for (size_t column = 0; column < batch->width; column++) {
        is_missing |= isnan(values[column]);
        if (job->options->refuses_missing && is_missing) {
            return GP_FAIL("%s: the value is missing", gp_batch_place(batch, row, column).text);
        }
    }
    if (job->options->weights && isinf(values[last])) {
        return GP_FAIL("%s: a weight must be finite", gp_batch_place(batch, row, last).text);
    }
    for (size_t column = 0; is_missing && column < batch->width; column++) {
        values[column] = column < batch->main_width ? NAN : 0;
    }
    return GP_OK;
}

/* The inner loop has a constant length and no branch, so that the compiler vectorizes it. */
static bool are_finite(const double *values, size_t count)
{
    enum { STEP = 16 };
    double zeros[STEP] = {0};
    double sum = 0;
    for (; count >= STEP; values += STEP, count -= STEP) {
        GP_UNROLL
        for (int lane = 0; lane < STEP; lane++) {
            zeros[lane] += 0 * values[lane];
        }
    }
    for (size_t lane = 0; lane < STEP; lane++) {
        sum += zeros[lane] + (lane < count ? 0 * values[lane] : 0);
    }
    return sum == 0;
}

static bool needs_checks(const struct job *job, const struct gp_batch *batch)
{
    return (batch->width > 1 || job->options->refuses_missing) &&
           !are_finite(batch->values, batch->rows * batch->width);
}

static int check_batch(const struct job *job, const struct gp_batch *batch)
{
    const size_t found = batch->main_width;
    const bool has_y = job->options->axis_count == 2;
    if (found != job->options->axis_count && job->names_columns) {
        return has_y
                   ? GP_FAIL_USAGE("--columns: -b X,Y needs two columns, not %zu", found)
                   : GP_FAIL_USAGE(
                         "--columns: a histogram is of one column, not %zu, or of two with -b X,Y",
                         found);
    }
    if (found != job->options->axis_count) {
        return GP_FAIL("%s: there %s %zu column%s of numbers; %s",
                       gp_batch_place(batch, 0, GP_WHOLE_ROW).text, found == 1 ? "is" : "are",
                       found, gp_plural(found),
                       has_y ? "-b X,Y needs two, which -c can choose" : "choose one with -c");
    }
    for (size_t row = 0, rows = needs_checks(job, batch) ? batch->rows : 0; row < rows; row++) {
        GP_TRY(check_row(job, batch, row));
    }
    return GP_OK;
}

/* Updates the data's range. Infinities, and values below geometric bins, are left to the tails. */
static void widen_span(const struct job *job, struct held_rows *held, const struct gp_batch *batch,
                       size_t axis)
{
    const double floor = job->options->spacing == GP_GEOMETRIC_EDGES ? 0 : -INFINITY;
    double least = held->least[axis];
    double greatest = held->greatest[axis];
    for (size_t row = 0; row < batch->rows; row++) {
        const double value = batch->values[row * batch->width + axis];
        if (!(value >= least && value <= greatest) && value > floor && value < INFINITY) {
            least = fmin(least, value);
            greatest = fmax(greatest, value);
        }
    }
    held->least[axis] = least;
    held->greatest[axis] = greatest;
}

static int find_groups(struct job *job, const struct gp_batch *batch)
{
    struct held_rows *held = job->held;
    GP_TRY(job->groups.width == 0 ? gp_groups_start(&job->groups, batch) : GP_OK);
    GP_TRY(GP_RESERVE(held->groups, held->group_capacity, held->rows + batch->rows));
    for (size_t first = 0; first < batch->rows; first += GP_GROUP_BLOCK_ROWS) {
        const size_t left = batch->rows - first;
        GP_TRY(gp_groups_find(&job->groups, batch, first,
                              left < GP_GROUP_BLOCK_ROWS ? left : GP_GROUP_BLOCK_ROWS,
                              held->groups + held->rows + first));
    }
    return GP_OK;
}

static int hold(const struct job *job, struct held_rows *held, const struct gp_batch *batch)
{
    const size_t used = held->rows * batch->width;
    if (GP_RESERVE(held->values, held->capacity, used + batch->rows * batch->width) != GP_OK) {
        return GP_FAIL("%s; with -b LO:HI:BINS the data need not be held", gp_message());
    }
    memcpy(held->values + used, batch->values, batch->rows * batch->width * sizeof(double));
    held->rows += batch->rows;
    for (size_t axis = 0; gp_hist_spans_data(job->options) && axis < batch->main_width; axis++) {
        widen_span(job, held, batch, axis);
    }
    return GP_OK;
}

static int take_batch(void *context, const struct gp_batch *batch)
{
    struct job *job = context;
    const bool spans = gp_hist_spans_data(job->options);
    const size_t min_rows = job->counter.backend->min_rows;
    GP_TRY(check_batch(job, batch));
    GP_TRY(job->options->keys ? find_groups(job, batch) : GP_OK);
    if (!spans && batch->rows >= min_rows) {
        return count_rows(job, batch->values, batch->rows, job->held->groups);
    }
    GP_TRY(hold(job, job->held, batch));
    return spans || job->held->rows < min_rows ? GP_OK : count_held(job, job->held);
}

/* The same on the reader's threads, unless a row must be checked, or starts a group. */
static int absorb_batch(void *context, const struct gp_batch *batch, int worker, bool *taken)
{
    struct job *job = context;
    struct held_rows *held = &job->held[worker];
    GP_SCOPED(gp_free_pointer)
    size_t *groups = job->options->keys ? gp_groups_look_up(&job->groups, batch) : NULL;
    if (needs_checks(job, batch) || (job->options->keys && !groups)) {
        return GP_OK;
    }
    *taken = true;
    if (gp_hist_spans_data(job->options)) {
        if (groups) {
            GP_TRY(GP_RESERVE(held->groups, held->group_capacity, held->rows + batch->rows));
            memcpy(held->groups + held->rows, groups, batch->rows * sizeof *groups);
        }
        return hold(job, held, batch);
    }
    const double started = gp_now();
    GP_TRY(
        gp_histogram_add_rows(job->counter.histogram, batch->values, batch->rows, groups, worker));
    record_speed(job, batch->rows, started);
    return GP_OK;
}

/* Text with a comma, or one number, is a list unless a file has that name. */
static int set_edges(struct gp_histogram *histogram, const char *edges,
                     const struct gp_input_options *input)
{
    const bool is_list = strchr(edges, ',') || edges[strspn(edges, "0123456789.e+-")] == '\0';
    if (!is_list || strcmp(edges, "-") == 0 || access(edges, F_OK) == 0) {
        return gp_histogram_read_edges(histogram, edges, input);
    }
    return gp_histogram_parse_edges(histogram, edges) ? GP_FAIL_USAGE("--edges: %s", gp_message())
                                                      : GP_OK;
}

static int set_given_axes(struct job *job, const struct gp_input_options *input)
{
    const struct gp_hist_options *options = job->options;
    uint64_t bins[2] = {1, 1};
    if (options->edges) {
        return set_edges(job->axes[0], options->edges, input);
    }
    for (size_t axis = 0; axis < 2 && job->axes[axis]; axis++) {
        const char *range = options->axes[axis].range;
        GP_TRY(range ? gp_histogram_parse_option(job->axes[axis], "--bins", range, options->spacing)
                     : GP_OK);
        bins[axis] = range ? job->axes[axis]->binning.bins : options->axes[axis].count;
    }
    return gp_histogram_check_axes(bins[0], bins[1]);
}

static int span_axis(struct job *job, size_t axis)
{
    const struct gp_hist_options *options = job->options;
    double least = INFINITY;
    double greatest = -INFINITY;
    for (int worker = 0; worker < GP_MAX_ABSORBERS; worker++) {
        least = fmin(least, job->held[worker].least[axis]);
        greatest = fmax(greatest, job->held[worker].greatest[axis]);
    }
    if (least > greatest) {
        return GP_FAIL("there is no finite value%s for the bins to span; give -b LO:HI:BINS",
                       options->spacing == GP_GEOMETRIC_EDGES ? " above 0" : "");
    }
    /* Adding 0 turns -0 into 0, so that the order of rows cannot show in an edge. */
    return gp_histogram_span(job->axes[axis], least + 0.0, greatest + 0.0,
                             options->axes[axis].count, options->spacing);
}

/* Setting its edges clears a histogram, so this comes after. */
static void complete_histogram(const struct job *job)
{
    struct gp_histogram *histogram = job->counter.histogram;
    histogram->y = job->axes[1];
    histogram->has_weights = job->options->weights;
    histogram->has_squares = job->options->weights && job->options->with_errors;
}

/* Counting a value costs less than sending it to the GPU, so `auto` is always the CPU. */
static int choose_backend(struct job *job)
{
    const struct gp_hist_options *options = job->options;
    GP_TRY(gp_backend_open(&job->counter.backend, &job->counter, &(struct gp_cost){0},
                           &gp_hist_cpu_backend.base, &gp_hist_gpu_backend.base));
    if (job->counter.backend != &gp_hist_cpu_backend &&
        (options->axis_count == 2 || options->weights || options->keys)) {
        gp_verbose("weights, groups and two columns are counted on the CPU");
        gp_backend_close(&job->counter.backend, &job->counter);
        job->counter.backend = &gp_hist_cpu_backend;
    }
    return GP_OK;
}

static int run_job(struct job *job, struct gp_read_request *request)
{
    const struct gp_hist_options *options = job->options;
    GP_TRY(options->axis_count == 2 ? GP_ALLOCATE(job->axes[1], 1) : GP_OK);
    GP_TRY(set_given_axes(job, &request->options));
    complete_histogram(job);
    GP_TRY(choose_backend(job));
    if (job->counter.backend == &gp_hist_cpu_backend) {
        request->absorber = (struct gp_absorber){absorb_batch, job};
    }
    GP_TRY(gp_read_batches(request, take_batch, job));
    for (size_t axis = 0; axis < options->axis_count && !options->edges; axis++) {
        GP_TRY(options->axes[axis].range ? GP_OK : span_axis(job, axis));
    }
    complete_histogram(job);
    for (int worker = 0; worker < GP_MAX_ABSORBERS; worker++) {
        GP_TRY(count_held(job, &job->held[worker]));
    }
    gp_verbose_rate("computing", 1e-9 * (double)job->nanoseconds, (double)job->rows_counted,
                    "values");
    return gp_histogram_collect(job->counter.histogram);
}

int gp_histogram_of_columns(struct gp_histogram *histogram, const struct gp_hist_options *options,
                            struct gp_read_request request)
{
    struct job job = {.counter.histogram = histogram,
                      .options = options,
                      .names_columns = request.options.columns != NULL,
                      .axes = {histogram}};
    for (int worker = 0; worker < GP_MAX_ABSORBERS; worker++) {
        job.held[worker] =
            (struct held_rows){.least = {INFINITY, INFINITY}, .greatest = {-INFINITY, -INFINITY}};
    }
    *histogram = (struct gp_histogram){0};
    request.default_columns = GP_NUMERIC_COLUMNS;
    request.extras = &options->weights;
    request.extra_count = options->weights != NULL;
    request.key_list = options->keys;
    const int status = run_job(&job, &request);
    histogram->y = job.axes[1];
    histogram->groups = job.groups;
    for (int worker = 0; worker < GP_MAX_ABSORBERS; worker++) {
        free(job.held[worker].values);
        free(job.held[worker].groups);
    }
    gp_backend_close(&job.counter.backend, &job.counter);
    return status;
}
