/* Draws a row for each input row, with parameters from its columns. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/jobs/rand/sampler.h"

#include <inttypes.h>

struct per_row_run {
    struct gp_sampler *sampler;
    struct gp_writer *writer;
    struct gp_histogram *histogram;
    uint64_t rows_wanted;
    uint64_t rows;
    double seconds;
    struct gp_parameters *parameters;
    size_t parameter_capacity;
    union gp_cell *values;
    size_t value_capacity;
};

static int draw_part(struct per_row_run *run, const struct gp_parameters *parameters, size_t rows)
{
    struct gp_sampler *sampler = run->sampler;
    const size_t count = rows * sampler->width;
    GP_TRY(gp_sampler_check_length(sampler, run->rows + rows));
    GP_TRY(GP_RESERVE(run->values, run->value_capacity, count));
    const struct gp_position start =
        gp_sampler_position(sampler, (gp_uint128)run->rows * sampler->width);
    const struct gp_per_row_draws draws = {
        sampler->params.stream,       start, parameters, rows, sampler->width,
        sampler->distribution->vector};
    const double started = gp_now();
    GP_TRY_FIRST_LAUNCH(&sampler->backend, sampler, &gp_rand_cpu_backend.base,
                        sampler->backend->fill_per_row(sampler, draws, run->values));
    run->seconds += gp_now() - started;
    run->rows += rows;
    return run->writer ? gp_writer_rows(run->writer, run->values, rows)
                       : gp_count_drawn(sampler, run->values, count, 0, run->histogram);
}

static int draw_rows(struct per_row_run *run, size_t rows)
{
    struct gp_sampler *sampler = run->sampler;
    const size_t most = sampler->capacity / sampler->width;
    GP_TRY(gp_sampler_choose(sampler, (double)rows * (double)sampler->width));
    for (size_t done = 0; done < rows; done += most) {
        GP_TRY(draw_part(run, run->parameters + done, rows - done < most ? rows - done : most));
    }
    return GP_OK;
}

/* The rows before a bad one are drawn, however the input was cut into batches. */
static int draw_batch(struct per_row_run *run, const struct gp_batch *batch)
{
    const struct gp_sampler *sampler = run->sampler;
    const bool for_floats = sampler->params.stream.for_floats;
    const uint64_t left = run->rows_wanted - run->rows;
    const size_t rows = left < batch->rows ? (size_t)left : batch->rows;
    GP_TRY(GP_RESERVE(run->parameters, run->parameter_capacity, rows));
    size_t valid = 0;
    while (valid < rows && gp_distribution_at_row(sampler->distribution, batch, valid, for_floats,
                                                  &run->parameters[valid]) == GP_OK) {
        valid++;
    }
    GP_TRY(draw_rows(run, valid));
    return valid == rows ? GP_OK
                         : gp_distribution_at_row(sampler->distribution, batch, valid, for_floats,
                                                  &run->parameters[valid]);
}

static int draw_all_batches(struct per_row_run *run, struct gp_reader *reader)
{
    while (run->rows < run->rows_wanted) {
        const struct gp_batch *batch = NULL;
        GP_TRY(gp_reader_next(reader, &batch));
        if (!batch) {
            break;
        }
        GP_TRY(draw_batch(run, batch));
    }
    if (run->rows_wanted != GP_UNKNOWN_ROWS && run->rows < run->rows_wanted) {
        return GP_FAIL("-n asks for %" PRIu64 " rows, and the input has %" PRIu64
                       "; -k draws several values for a row",
                       run->rows_wanted, run->rows);
    }
    gp_verbose_rate("computing", run->seconds, (double)run->rows * (double)run->sampler->width,
                    "values");
    return GP_OK;
}

int gp_draw_for_input(struct gp_sampler *sampler, const struct gp_input_options *input,
                      uint64_t rows, struct gp_writer *writer, struct gp_histogram *histogram)
{
    const struct gp_distribution *distribution = sampler->distribution;
    const char *columns[GP_MAX_PARAMETERS];
    size_t column_count = 0;
    for (size_t index = 0; index < GP_MAX_PARAMETERS; index++) {
        if (distribution->columns[index]) {
            columns[column_count++] = distribution->columns[index];
        }
    }
    const struct gp_read_request request = {.options = *input,
                                            .paths = distribution->files,
                                            .path_count = distribution->file_count,
                                            .default_columns = GP_NO_COLUMNS,
                                            .extras = columns,
                                            .extra_count = column_count};
    struct per_row_run run = {sampler, writer, histogram, .rows_wanted = rows};
    struct gp_reader *reader = NULL;
    GP_TRY(gp_sampler_choose(sampler, 0));
    int status = gp_reader_open(&reader, &request);
    if (status == GP_OK) {
        status = draw_all_batches(&run, reader);
    }
    gp_reader_close(reader);
    free(run.parameters);
    free(run.values);
    return status;
}
