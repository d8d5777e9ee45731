/* gpquantile --apply: reads bin edges, and replaces each input value by the number of its bin. */
#include "lib/base/keys.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/parallel.h"
#include "lib/jobs/quantile/job.h"
#include "lib/jobs/quantile/missing.h"
#include "lib/jobs/quantile/store.h"

#include <inttypes.h>

enum { ROWS_AT_ONCE = 1024, VALUES_PER_TASK = 4096 };

struct binner {
    const struct gp_quantile_options *options;
    const struct gp_common_options *common;
    const char *edges_name;    /* for messages */
    struct gp_keys edge_names; /* of the columns, as long as they all differ */
    struct gp_store edges;     /* a series for each column; all NaN for one that had no values */
    size_t bins;
    const struct gp_batch *batch;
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

static int take_names(struct gp_keys *names, const struct gp_batch *batch)
{
    for (size_t column = 0; column < batch->main_width && column == names->count; column++) {
        size_t ordinal = 0;
        GP_TRY(gp_keys_add(names, batch->names[column], strlen(batch->names[column]), &ordinal));
    }
    return GP_OK;
}

static int take_edges(void *context, const struct gp_batch *batch)
{
    struct binner *binner = context;
    if (batch->starts_file) {
        GP_TRY(take_names(&binner->edge_names, batch));
    }
    GP_TRY(gp_store_extend(&binner->edges, batch->main_width));
    for (size_t row = 0; row < batch->rows; row++) {
        const double number = batch->values[row * batch->width + batch->main_width];
        if (number != (double)++binner->bins || binner->bins > GP_MAX_EDGES) {
            return GP_FAIL("%s: %s is not the number of the next bin; --bins writes rows of edges "
                           "numbered from 1, up to %d",
                           gp_batch_place(batch, row, batch->main_width).text, gp_show(number).text,
                           GP_MAX_EDGES);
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
                                            .paths = &binner->options->edges_path,
                                            .path_count = 1,
                                            .extras = (const char *const[]){"1"},
                                            .extra_count = 1,
                                            .header_label = "k"};
    binner->edges_name =
        strcmp(binner->options->edges_path, "-") == 0 ? "stdin" : binner->options->edges_path;
    GP_TRY(gp_read_batches(&request, take_edges, binner));
    return binner->bins ? GP_OK : GP_FAIL("%s: there are no edges in it", binner->edges_name);
}

/* Warns if named columns come in another order than in the edges. Numbers are not names. */
static void note_other_order(const struct binner *binner, const struct gp_batch *batch)
{
    for (size_t column = 0; column < binner->edge_names.count; column++) {
        const char *name = batch->names[column];
        size_t place = 0;
        if (name[strspn(name, "0123456789")] &&
            gp_keys_find(&binner->edge_names, name, strlen(name), &place) && place != column) {
            gp_note("%s gets the edges that %s has for %s; -c can put the columns in their order",
                    gp_quote_string(name).text, binner->edges_name,
                    gp_quote_string(gp_keys_text(&binner->edge_names, column)).text);
            return;
        }
    }
}

/* Without a batch the columns have no names. */
static int open_writer(struct binner *binner, const struct gp_batch *batch, uint64_t rows)
{
    const size_t width = binner->edges.count;
    GP_SCOPED(gp_free_pointer) struct gp_column *columns = NULL;
    GP_TRY(GP_ALLOCATE(columns, width));
    for (size_t column = 0; column < width; column++) {
        columns[column] = (struct gp_column){batch ? batch->names[column] : "", GP_WHOLE};
    }
    return gp_writer_open(&binner->writer, &binner->common->output, columns, width, rows);
}

static int start_output(struct binner *binner, const struct gp_batch *batch)
{
    if (batch->width != binner->edges.count) {
        return GP_FAIL("%s: %zu column%s to read, but %s has edges for %zu",
                       gp_batch_place(batch, 0, GP_WHOLE_ROW).text, batch->width,
                       gp_plural(batch->width), binner->edges_name, binner->edges.count);
    }
    note_other_order(binner, batch);
    const bool is_sized = batch->rows_hint > 0 && binner->common->operands.count <= 1;
    return open_writer(binner, batch, is_sized ? batch->rows_hint : GP_UNKNOWN_ROWS);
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
    gp_quantile_cpu()->find_buckets((struct gp_items){(char *)values, rows, sizeof *values}, edges,
                                    binner->bins, below);
    for (size_t row = 0; row < rows; row++) {
        const size_t bin = below[row] + (below[row] < binner->bins);
        cells[row * width] = isnan(values[row]) || isnan(edges[0]) ? NAN : (double)bin;
    }
}

static int bin_rows(void *context, size_t first, size_t end, int worker)
{
    const struct binner *binner = context;
    (void)worker;
    for (size_t column = 0; column < binner->batch->width; column++) {
        bin_column(binner, column, first, end - first);
    }
    return GP_OK;
}

/* The rows before a bad one are written, however the input was cut into batches. */
static int bin_batch(void *context, const struct gp_batch *batch)
{
    struct binner *binner = context;
    if (!binner->batch) {
        GP_TRY(start_output(binner, batch));
    }
    binner->batch = batch;
    const size_t rows =
        binner->options->refuses_missing ? gp_count_complete_rows(batch) : batch->rows;
    const size_t fitting = VALUES_PER_TASK / batch->width + 1;
    binner->missing += gp_count_missing(batch);
    const double started = gp_now();
    gp_parallel_ranges(rows, fitting < ROWS_AT_ONCE ? fitting : ROWS_AT_ONCE, bin_rows, binner);
    binner->seconds += gp_now() - started;
    if (rows > 0) {
        GP_TRY(gp_writer_rows(&binner->writer, batch->values, rows));
    }
    return rows < batch->rows ? gp_refuse_missing(batch, rows) : GP_OK;
}

static int apply(struct binner *binner)
{
    struct gp_read_request request = gp_main_input(binner->common);
    request.default_columns = GP_NUMERIC_COLUMNS;
    GP_TRY(read_edges(binner));
    GP_TRY(gp_read_batches(&request, bin_batch, binner));
    /* A .npy file of no rows still has a header. */
    if (!binner->batch && binner->common->output.format == GP_NPY) {
        GP_TRY(open_writer(binner, NULL, 0));
    }
    gp_verbose_rate("computing", binner->seconds, (double)binner->writer.rows, "rows");
    if (binner->missing > 0) {
        gp_note("left %" PRIu64 " missing value%s as nan", binner->missing,
                gp_plural(binner->missing));
    }
    return GP_OK;
}

int gp_quantile_apply(const struct gp_quantile_options *options,
                      const struct gp_common_options *common)
{
    struct binner binner = {options, common, .edges.item_size = sizeof(double)};
    const int status = gp_writer_close(&binner.writer, apply(&binner));
    gp_keys_free(&binner.edge_names);
    gp_store_free(&binner.edges);
    return status;
}
