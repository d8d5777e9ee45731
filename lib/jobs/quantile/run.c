/* Reads rows into the series table, and writes results at the end or after every N rows. */
#include "lib/base/log.h"
#include "lib/base/parallel.h"
#include "lib/device/device.h"
#include "lib/jobs/quantile/missing.h"
#include "lib/jobs/quantile/results.h"

#include <inttypes.h>

struct run {
    const struct gp_quantile_options *options;
    const struct gp_common_options *common;
    size_t budget;
    struct gp_series_table table;
    struct gp_results results;
    uint64_t rows;
    uint64_t missing;
};

/* Limits the threads to what --memory allows, and returns the store's budget. The program and the
 * threads' input buffers come off first. A filter or heap fragmentation may add a quarter. */
static size_t plan_memory(uint64_t memory)
{
    const uint64_t program = 8 << 20;
    const uint64_t per_thread = 6 << 20;
    const uint64_t least = 256 << 10;
    const uint64_t affordable = memory / 4 / per_thread;
    if (affordable < (uint64_t)gp_threads()) {
        gp_set_threads(affordable ? (int)affordable : 1);
    }
    const uint64_t reserve = program + (gp_threads() > 1 ? (uint64_t)gp_threads() * per_thread : 0);
    return memory > reserve + 2 * least ? (memory - reserve) / 4 * 3 : least;
}

static int start(struct run *run, const struct gp_batch *batch)
{
    GP_TRY(gp_series_table_start(&run->table, run->options, batch->main_width, batch->names,
                                 run->budget));
    GP_TRY(gp_groups_start(&run->table.groups, batch));
    return run->options->partial
               ? GP_OK
               : gp_results_open(&run->results, &run->table, &run->common->output);
}

static int take_rows(struct run *run, const struct gp_batch *batch)
{
    const uint64_t every = run->options->every;
    const bool refuses_missing = run->options->refuses_missing;
    const size_t end = refuses_missing ? gp_count_complete_rows(batch) : batch->rows;
    run->missing += refuses_missing ? 0 : gp_count_missing(batch);
    for (size_t first = 0, rows = 0; first < end; first += rows) {
        const uint64_t left_in_block = every ? every - run->rows % every : UINT64_MAX;
        rows = end - first < left_in_block ? end - first : left_in_block;
        GP_TRY(gp_series_table_add(&run->table, batch, first, rows));
        run->rows += rows;
        if (rows == left_in_block) {
            GP_TRY(gp_series_table_flush(&run->table));
            GP_TRY(gp_results_write(&run->results, run->rows));
            GP_TRY(gp_series_table_clear(&run->table));
        }
    }
    return end < batch->rows ? gp_refuse_missing(batch, end) : GP_OK;
}

/* Results for the blocks before a bad row are written, however the input was cut into batches. */
static int take_batch(void *context, const struct gp_batch *batch)
{
    struct run *run = context;
    if (!run->table.options) {
        GP_TRY(start(run, batch));
    }
    const uint64_t written = run->results.writer.rows;
    const int status = take_rows(run, batch);
    if (run->results.writer.rows > written) {
        GP_TRY(gp_writer_flush(&run->results.writer));
    }
    return status;
}

static int finish(struct run *run)
{
    const struct gp_quantile_options *options = run->options;
    if (run->missing > 0) {
        gp_note("skipped %" PRIu64 " missing value%s%s", run->missing, gp_plural(run->missing),
                options->weights ? ", weights included" : "");
    }
    GP_TRY(gp_series_table_flush(&run->table));
    if (options->partial) {
        return gp_quantile_write_partial(options, &run->table, run->common);
    }
    if (options->every) {
        return run->rows % options->every ? gp_results_write(&run->results, run->rows) : GP_OK;
    }
    if (gp_series_table_is_empty(&run->table)) {
        return GP_FAIL("there are no values%s",
                       options->weights && run->rows ? " with a weight above 0" : " in the input");
    }
    return gp_results_write(&run->results, run->rows);
}

/* Reports a missing GPU before a long read, if one was asked for. */
static int check_device(const struct gp_quantile_options *options)
{
    bool was_asked_for = false;
    GP_TRY(gp_device_choose(&(struct gp_cost){0}, &was_asked_for));
    if (was_asked_for && (options->weights || options->approximation || options->edges_path)) {
        gp_verbose("weights, counts, sketches and --apply run on the CPU");
    }
    return GP_OK;
}

int gp_quantile_run(const struct gp_quantile_options *options,
                    const struct gp_common_options *common)
{
    struct run run = {options, common, options->memory ? plan_memory(options->memory) : 0,
                      .rows = 0};
    GP_TRY(check_device(options));
    if (options->edges_path) {
        return gp_quantile_apply(options, common);
    }
    struct gp_read_request request = gp_main_input(common);
    request.default_columns = GP_NUMERIC_COLUMNS;
    request.key_list = options->key;
    request.extras = &options->weights;
    request.extra_count = options->weights != NULL;
    int status = gp_read_batches(&request, take_batch, &run);
    status = gp_results_close(&run.results, status == GP_OK ? finish(&run) : status);
    gp_series_table_free(&run.table);
    return status;
}
