/* Replaces values by the numbers of their bins. */
#include "lib/core/log.h"
#include "lib/core/memory.h"
#include "lib/core/parallel.h"
#include "lib/device/device.h"
#include "lib/numbers/format.h"
#include "lib/quantile/job.h"
#include "lib/quantile/missing.h"
#include "lib/quantile/store.h"

#include <inttypes.h>

enum { ROWS_AT_ONCE = 1024, VALUES_A_TASK = 4096 };

struct binner {
    const struct gp_quantile_job *job;
    const struct gp_command *command;
    const char *edges_name;
    struct gp_store edges; /* a series for each column; all NaN for one that had no values */
    size_t bins;
    const struct gp_batch *batch;
    size_t rows_a_task;
    struct gp_writer writer;
    uint64_t missing;
    double seconds;
};

static int take_edge(struct binner *binner, const struct gp_batch *batch, size_t row, size_t column)
{
    struct gp_series *series = &binner->edges.series[column];
    const double edge = batch->values[row * batch->width + column];
    GP_TRY(gp_store_reserve(&binner->edges, series, 1));
    double *edges = (double *)series->bytes;
    const double last = series->count ? edges[series->count - 1] : edge;
    if (!(edge >= last) && !(isnan(edge) && isnan(last))) {
        return GP_FAIL("%s: the edge %s cannot follow %s", gp_batch_place(batch, row, column).text,
                       gp_show(edge).text, gp_show(last).text);
    }
    edges[series->count++] = edge;
    return GP_OK;
}

static int take_edges(void *context, const struct gp_batch *batch)
{
    struct binner *binner = context;
    GP_TRY(gp_store_extend(&binner->edges, batch->main_width));
    for (size_t row = 0; row < batch->rows; row++) {
        const double number = batch->values[row * batch->width + batch->main_width];
        if (number != (double)++binner->bins || binner->bins > GP_MOST_EDGES) {
            return GP_FAIL("%s: %s is not the number of the next bin; --bins writes rows of edges "
                           "numbered from 1, up to %d",
                           gp_batch_place(batch, row, batch->main_width).text, gp_show(number).text,
                           GP_MOST_EDGES);
        }
        for (size_t column = 0; column < batch->main_width; column++) {
            GP_TRY(take_edge(binner, batch, row, column));
        }
    }
    return GP_OK;
}

static int read_edges(struct binner *binner)
{
    const struct gp_read_request request = {.options.columns = "2-",
                                            .paths = &binner->edges_name,
                                            .path_count = 1,
                                            .extras = (const char *const[]){"1"},
                                            .extra_count = 1};
    GP_TRY(gp_read_batches(&request, take_edges, binner));
    return binner->bins ? GP_OK : GP_FAIL("%s: there are no edges in it", binner->edges_name);
}

static int open_writer(struct binner *binner, const struct gp_batch *batch)
{
    if (batch->width != binner->edges.count) {
        return GP_FAIL("%s: %zu column%s to read, but %s has edges for %zu",
                       gp_batch_place(batch, 0, GP_WHOLE_ROW).text, batch->width,
                       gp_plural(batch->width), binner->edges_name, binner->edges.count);
    }
    struct gp_column *columns = NULL;
    GP_TRY(GP_ALLOCATE(columns, batch->width));
    for (size_t column = 0; column < batch->width; column++) {
        columns[column] = (struct gp_column){batch->names[column], GP_WHOLE};
    }
    const bool is_sized = batch->rows_hint > 0 && binner->command->operands.count <= 1;
    const int status = gp_writer_open(&binner->writer, &binner->command->output, columns,
                                      batch->width, is_sized ? batch->rows_hint : GP_UNKNOWN_ROWS);
    free(columns);
    return status;
}

static void bin_column(const struct binner *binner, size_t column, size_t first, size_t rows)
{
    const size_t width = binner->batch->width;
    const double *edges = (const double *)binner->edges.series[column].bytes;
    double *cells = binner->batch->values + first * width + column;
    double values[ROWS_AT_ONCE];
    uint32_t below[ROWS_AT_ONCE];
    for (size_t row = 0; row < rows; row++) {
        values[row] = cells[row * width];
    }
    gp_quantile_cpu()->locate((struct gp_items){(char *)values, rows, sizeof *values}, edges,
                              binner->bins, below);
    for (size_t row = 0; row < rows; row++) {
        const size_t bin = below[row] + (below[row] < binner->bins);
        cells[row * width] = isnan(values[row]) || isnan(edges[0]) ? NAN : (double)bin;
    }
}

static int bin_rows(void *context, size_t task, int worker)
{
    const struct binner *binner = context;
    const size_t first = task * binner->rows_a_task;
    const size_t left = binner->batch->rows - first;
    (void)worker;
    for (size_t column = 0; column < binner->batch->width; column++) {
        bin_column(binner, column, first, left < binner->rows_a_task ? left : binner->rows_a_task);
    }
    return GP_OK;
}

static int bin_batch(void *context, const struct gp_batch *batch)
{
    struct binner *binner = context;
    if (!binner->batch) {
        GP_TRY(open_writer(binner, batch));
        const size_t fitting = VALUES_A_TASK / batch->width + 1;
        binner->rows_a_task = fitting < ROWS_AT_ONCE ? fitting : ROWS_AT_ONCE;
    }
    binner->batch = batch;
    GP_TRY(gp_count_missing(batch, 0, batch->rows, binner->job->refuses_missing, &binner->missing));
    const double started = gp_now();
    gp_parallel_for((batch->rows - 1) / binner->rows_a_task + 1, bin_rows, binner);
    binner->seconds += gp_now() - started;
    return gp_writer_rows(&binner->writer, batch->values, batch->rows);
}

static int apply(struct binner *binner)
{
    struct gp_read_request request = gp_main_input(binner->command);
    request.default_columns = GP_NUMERIC_COLUMNS;
    bool reads_stdin = request.path_count == 0;
    for (size_t index = 0; index < request.path_count; index++) {
        reads_stdin = reads_stdin || strcmp(request.paths[index], "-") == 0;
    }
    if (reads_stdin && strcmp(binner->edges_name, "-") == 0) {
        return GP_FAIL_USAGE("--apply: the edges and the rows cannot both come from stdin");
    }
    bool use_gpu = false;
    GP_TRY(gp_device_choose(&(struct gp_cost){0}, &use_gpu));
    if (use_gpu) {
        gp_verbose("bins are looked up by the CPU");
    }
    GP_TRY(read_edges(binner));
    GP_TRY(gp_read_batches(&request, bin_batch, binner));
    gp_verbose_rate("computing", binner->seconds, (double)binner->writer.rows, "rows");
    if (binner->missing > 0) {
        gp_note("left %" PRIu64 " missing value%s as nan", binner->missing,
                gp_plural(binner->missing));
    }
    return GP_OK;
}

int gp_quantile_apply(const struct gp_quantile_job *job, const char *edges_path,
                      const struct gp_command *command)
{
    struct binner binner = {job, command, edges_path, .edges.item_size = sizeof(double)};
    const int status = gp_writer_close(&binner.writer, apply(&binner));
    gp_store_free(&binner.edges);
    return status;
}
