/* Draws a row for each input row, with parameters from its columns. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/jobs/rand/draws.h"

#include <inttypes.h>

struct follower {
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

static int draw_part(struct follower *follower, const struct gp_parameters *parameters, size_t rows)
{
    struct gp_sampler *sampler = follower->sampler;
    const size_t count = rows * sampler->width;
    GP_TRY(gp_sampler_check_reach(sampler, follower->rows + rows));
    GP_TRY(GP_RESERVE(follower->values, follower->value_capacity, count));
    const double started = gp_now();
    GP_TRY(gp_sampler_fill_varied(sampler, follower->rows, parameters, rows, follower->values));
    follower->seconds += gp_now() - started;
    follower->rows += rows;
    return follower->writer
               ? gp_writer_rows(follower->writer, follower->values, rows)
               : gp_count_drawn(sampler, follower->values, count, 0, follower->histogram);
}

static int draw_rows(struct follower *follower, size_t rows)
{
    struct gp_sampler *sampler = follower->sampler;
    const size_t most = sampler->capacity / sampler->width;
    GP_TRY(gp_sampler_choose(sampler, (double)rows * (double)sampler->width, GP_VALUES_TO_HOST));
    for (size_t done = 0; done < rows; done += most) {
        GP_TRY(draw_part(follower, follower->parameters + done,
                         rows - done < most ? rows - done : most));
    }
    return GP_OK;
}

/* The rows before a bad one are drawn, however the input was cut into batches. */
static int follow_batch(struct follower *follower, const struct gp_batch *batch)
{
    const struct gp_sampler *sampler = follower->sampler;
    const bool for_floats = sampler->law.stream.for_floats;
    const uint64_t left = follower->rows_wanted - follower->rows;
    const size_t rows = left < batch->rows ? (size_t)left : batch->rows;
    GP_TRY(GP_RESERVE(follower->parameters, follower->parameter_capacity, rows));
    size_t sound = 0;
    while (sound < rows && gp_distribution_at_row(sampler->distribution, batch, sound, for_floats,
                                                  &follower->parameters[sound]) == GP_OK) {
        sound++;
    }
    GP_TRY(draw_rows(follower, sound));
    return sound == rows ? GP_OK
                         : gp_distribution_at_row(sampler->distribution, batch, sound, for_floats,
                                                  &follower->parameters[sound]);
}

static int follow_reader(struct follower *follower, struct gp_reader *reader)
{
    while (follower->rows < follower->rows_wanted) {
        const struct gp_batch *batch = NULL;
        GP_TRY(gp_reader_next(reader, &batch));
        if (!batch) {
            break;
        }
        GP_TRY(follow_batch(follower, batch));
    }
    if (follower->rows_wanted != GP_UNKNOWN_ROWS && follower->rows < follower->rows_wanted) {
        return GP_FAIL("-n asks for %" PRIu64 " rows, and the input has %" PRIu64
                       "; -k draws several values for a row",
                       follower->rows_wanted, follower->rows);
    }
    gp_verbose_rate("computing", follower->seconds,
                    (double)follower->rows * (double)follower->sampler->width, "values");
    return GP_OK;
}

int gp_draw_for_input(struct gp_sampler *sampler, const struct gp_input_options *input,
                      uint64_t rows, struct gp_writer *writer, struct gp_histogram *histogram)
{
    const struct gp_distribution *distribution = sampler->distribution;
    const char *const *columns = distribution->columns;
    const struct gp_read_request request = {.options = *input,
                                            .paths = distribution->files,
                                            .path_count = distribution->file_count,
                                            .default_columns = GP_NO_COLUMNS,
                                            .extras = columns[0] ? columns : columns + 1,
                                            .extra_count = columns[0] && columns[1] ? 2 : 1};
    struct follower follower = {sampler, writer, histogram, .rows_wanted = rows};
    struct gp_reader *reader = NULL;
    GP_TRY(gp_sampler_choose(sampler, 0, GP_VALUES_TO_HOST));
    int status = gp_reader_open(&reader, &request);
    if (status == GP_OK) {
        status = follow_reader(&follower, reader);
    }
    gp_reader_close(reader);
    free(follower.parameters);
    free(follower.values);
    return status;
}
