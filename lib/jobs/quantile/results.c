#include "lib/jobs/quantile/results.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/parallel.h"
#include "lib/jobs/quantile/exact.h"

enum { RESULTS_AT_ONCE = 1 << 17, ITEMS_PER_TASK = 1 << 14 };

/* For short series. The CPU backend keeps no state in it, so all threads can share it. */
static struct gp_selector cpu_only = {.backend = &gp_quantile_cpu_backend};

static int make_labels(struct gp_results *results, const struct gp_quantile_query *query)
{
    GP_TRY(GP_ALLOCATE(results->labels, query->count));
    for (size_t index = 0; index < query->count; index++) {
        results->labels[index] = gp_show(query->probabilities[index].value);
    }
    return GP_OK;
}

static struct gp_column *name_leading_columns(const struct gp_results *results,
                                              struct gp_column *columns)
{
    const struct gp_quantile_options *options = results->table->options;
    if (options->every) {
        *columns++ = (struct gp_column){"rows_seen", GP_INTEGER};
    }
    columns = gp_groups_columns(&results->table->groups, columns);
    *columns++ = options->query.probabilities
                     ? (struct gp_column){"p", results->labels ? GP_TEXT : GP_REAL}
                     : (struct gp_column){"k", GP_INTEGER};
    return columns;
}

/* Among several columns, what follows the value of x is x_count, x_low and x_high. */
static int open_writer(struct gp_results *results, const struct gp_output_options *output,
                       struct gp_column *columns, struct gp_buffer *names)
{
    static const struct gp_column extras[] = {
        {"count", GP_INTEGER}, {"low", GP_REAL}, {"high", GP_REAL}};
    const struct gp_series_table *table = results->table;
    const struct gp_quantile_options *options = table->options;
    const struct gp_column *extra = extras + !options->with_count;
    const size_t extra_count = results->answer_width - 1;
    for (size_t index = 0; index < table->width * extra_count; index++) {
        if (table->width > 1) {
            gp_buffer_print(names, "%s_", table->names[index / extra_count]);
        }
        gp_buffer_print(names, "%s%c", extra[index % extra_count].name, '\0');
    }
    GP_TRY(names->status);
    const char *name = names->bytes ? names->bytes : "";
    struct gp_column *end = options->bare ? columns : name_leading_columns(results, columns);
    for (size_t column = 0; column < table->width; column++) {
        *end++ = (struct gp_column){table->names[column], GP_REAL};
        for (size_t index = 0; index < extra_count; index++, name += strlen(name) + 1) {
            *end++ = (struct gp_column){name, extra[index].kind};
        }
    }
    return gp_writer_open(&results->writer, output, columns, (size_t)(end - columns),
                          options->every || options->key ? GP_UNKNOWN_ROWS : options->query.count);
}

int gp_results_open(struct gp_results *results, struct gp_series_table *table,
                    const struct gp_output_options *output)
{
    const struct gp_quantile_options *options = table->options;
    results->table = table;
    results->selector.backend = &gp_quantile_cpu_backend;
    results->answer_width = 1 + (size_t)options->with_count + (options->query.level ? 2 : 0);
    if (output->digits && output->format <= GP_CSV && options->query.probabilities) {
        GP_TRY(make_labels(results, &options->query));
    }
    GP_TRY(GP_ALLOCATE(results->plans, (size_t)gp_threads()));
    struct gp_column *columns = NULL;
    struct gp_buffer names = {0};
    GP_TRY(GP_ALLOCATE(columns, 2 + table->groups.width + table->width * results->answer_width));
    const int status = open_writer(results, output, columns, &names);
    gp_buffer_free(&names);
    free(columns);
    return status;
}

/* The series of some consecutive groups, which are computed and written together. */
struct group_block {
    struct gp_results *results;
    uint64_t rows_seen;
    size_t first;
    size_t count;
    uint64_t long_size; /* series with at least this many items run one at a time */
};

/* The plan is null for a series with no values. */
static void fill_answers(const struct gp_quantile_options *options, const struct gp_rank_plan *plan,
                         uint64_t count, union gp_cell *cells)
{
    for (size_t index = 0; index < options->query.count; index++) {
        cells++->real = plan ? gp_rank_plan_quantile(plan, index) : NAN;
        if (options->with_count) {
            cells++->integer = (int64_t)count;
        }
        if (options->query.level) {
            cells++->real = plan ? gp_rank_plan_end(plan, index, false) : -INFINITY;
            cells++->real = plan ? gp_rank_plan_end(plan, index, true) : INFINITY;
        }
    }
}

static int compute_series(const struct group_block *block, size_t index,
                          struct gp_selector *selector, int worker)
{
    struct gp_series_table *table = block->results->table;
    const struct gp_quantile_query *query = &table->options->query;
    const size_t series = block->first + index;
    const uint64_t items = gp_series_table_size(table, series);
    struct gp_rank_plan *plan = &block->results->plans[worker];
    union gp_cell *cells =
        block->results->values + index * query->count * block->results->answer_width;
    if (items == 0) {
        fill_answers(table->options, NULL, 0, cells);
        return GP_OK;
    }
    if (table->sketches) {
        gp_sketch_close(&table->sketches[series]);
        GP_TRY(gp_sketch_values(&table->sketches[series], table->precision, query, plan));
    } else {
        GP_TRY(gp_exact_values(&table->store, series, query, plan, selector));
    }
    fill_answers(table->options, plan, query->by_weight ? items : (uint64_t)plan->mass, cells);
    return GP_OK;
}

static int compute_short_series(void *context, size_t first, size_t end, int worker)
{
    const struct group_block *block = context;
    for (size_t index = first; index < end; index++) {
        if (gp_series_table_size(block->results->table, block->first + index) < block->long_size) {
            GP_TRY(compute_series(block, index, &cpu_only, worker));
        }
    }
    return GP_OK;
}

static uint64_t count_items(const struct group_block *block)
{
    uint64_t items = 0;
    for (size_t index = 0; index < block->count; index++) {
        items += gp_series_table_size(block->results->table, block->first + index);
    }
    return items;
}

/* A core partitions at about 0.4 ns a byte, and a copy to the GPU takes 0.1 ns. Weighted series and
 * sketches stay on the CPU, since the GPU could only make them slower. */
static int choose_device(const struct group_block *block, uint64_t items)
{
    const struct gp_series_table *table = block->results->table;
    struct gp_selector *selector = &block->results->selector;
    if (table->sketches || table->options->weights) {
        return GP_OK;
    }
    const double bytes = (double)items * (double)table->store.item_size;
    const double ranks =
        (double)table->options->query.count * (table->options->query.level ? 3 : 1);
    const bool all_short = items < GP_SHORT_SERIES * block->count;
    const struct gp_cost cost = {.cpu_seconds = all_short || table->options->memory ? 0
                                                : ranks <= 8 ? 0.12e-9 * bytes
                                                             : 0.3e-9 * bytes * (2 + log2(ranks)),
                                 .gpu_seconds = 0.13e-9 * bytes,
                                 .gpu_bytes = GP_MIN_GPU_BYTES};
    return gp_backend_open(&selector->backend, selector, &cost, &gp_quantile_cpu_backend.base,
                           &gp_quantile_gpu_backend.base);
}

/* Short series run in parallel, one to a thread. Long ones run one at a time, on the GPU or on all
 * threads. If the store has spilled, all run one at a time, since they share its file. */
static int compute(struct group_block *block)
{
    struct gp_results *results = block->results;
    const struct gp_series_table *table = results->table;
    const uint64_t items = count_items(block);
    const size_t threads = (size_t)gp_threads();
    GP_TRY(choose_device(block, items));
    const double started = gp_now();
    const uint64_t min_long =
        results->selector.backend->min_long_series(items, table->series_count);
    block->long_size = table->store.file.length > 0 ? 0 : min_long;
    const size_t min_per_task = block->count / (items / ITEMS_PER_TASK + 1);
    const size_t share = block->count / (16 * threads);
    GP_TRY(gp_parallel_ranges(block->count, 1 + (share > min_per_task ? share : min_per_task),
                              compute_short_series, block));
    for (size_t index = 0; index < block->count; index++) {
        const uint64_t size = gp_series_table_size(table, block->first + index);
        if (size >= block->long_size) {
            GP_TRY(
                compute_series(block, index, size >= min_long ? &results->selector : &cpu_only, 0));
        }
    }
    results->seconds += gp_now() - started;
    results->items += (double)items;
    return GP_OK;
}

static union gp_cell *make_leading_cells(const struct group_block *block, size_t group,
                                         size_t quantile, union gp_cell *cells)
{
    const struct gp_series_table *table = block->results->table;
    const struct gp_quantile_options *options = table->options;
    if (options->every) {
        cells++->integer = (int64_t)block->rows_seen;
    }
    cells = gp_groups_cells(&table->groups, block->first / table->width + group, cells);
    if (!options->query.probabilities) {
        cells->integer = (int64_t)quantile + 1;
    } else if (block->results->labels) {
        cells->text = block->results->labels[quantile].text;
    } else {
        cells->real = options->query.probabilities[quantile].value;
    }
    return cells + 1;
}

static int make_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct group_block *block = context;
    const struct gp_series_table *table = block->results->table;
    const size_t count = table->options->query.count;
    const size_t width = block->results->answer_width;
    for (size_t row = first; row < first + rows; row++) {
        const size_t group = row / count;
        const size_t quantile = row % count;
        cells = table->options->bare ? cells : make_leading_cells(block, group, quantile, cells);
        for (size_t column = 0; column < table->width; column++) {
            const union gp_cell *answer =
                block->results->values +
                ((group * table->width + column) * count + quantile) * width;
            for (size_t index = 0; index < width; index++) {
                *cells++ = answer[index];
            }
        }
    }
    return GP_OK;
}

/* A few rows, as --every makes them, are buffered, to save a system call for each block. */
static int write_rows(struct group_block *block)
{
    enum { FEW_CELLS = 1024 };
    struct gp_writer *writer = &block->results->writer;
    const struct gp_series_table *table = block->results->table;
    const size_t rows = block->count / table->width * table->options->query.count;
    if (rows * writer->width > FEW_CELLS) {
        return gp_writer_generate(writer, rows, make_rows, block);
    }
    union gp_cell cells[FEW_CELLS];
    make_rows(block, 0, rows, cells);
    for (size_t row = 0; row < rows; row++) {
        GP_TRY(gp_writer_row(writer, cells + row * writer->width));
    }
    return GP_OK;
}

int gp_results_write(struct gp_results *results, uint64_t rows_seen)
{
    const struct gp_series_table *table = results->table;
    const size_t count = table->options->query.count;
    const size_t most = (RESULTS_AT_ONCE / (table->width * count) + 1) * table->width;
    struct group_block block = {.results = results, .rows_seen = rows_seen};
    for (; block.first < table->series_count; block.first += block.count) {
        const size_t left = table->series_count - block.first;
        block.count = left < most ? left : most;
        GP_TRY(GP_RESERVE(results->values, results->value_capacity,
                          block.count * count * results->answer_width));
        GP_TRY(compute(&block));
        GP_TRY(write_rows(&block));
    }
    return GP_OK;
}

int gp_results_close(struct gp_results *results, int status)
{
    if (status == GP_OK && results->selector.copying_seconds > 0) {
        gp_verbose("copying to the GPU: %.3g s", results->selector.copying_seconds);
    }
    if (status == GP_OK && results->table) {
        gp_verbose_rate("computing", results->seconds - results->selector.copying_seconds,
                        results->items, results->table->sketches ? "buckets" : "values");
    }
    for (int worker = 0; results->plans && worker < gp_threads(); worker++) {
        gp_rank_plan_free(&results->plans[worker]);
    }
    free(results->plans);
    free(results->labels);
    free(results->values);
    gp_backend_close(&results->selector.backend, &results->selector);
    return gp_writer_close(&results->writer, status);
}
