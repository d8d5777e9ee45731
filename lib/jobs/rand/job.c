#include "lib/jobs/rand/job.h"

#include "lib/base/memory.h"
#include "lib/jobs/rand/draws.h"

#include <inttypes.h>
#include <stdio.h>

#define TOOL "gprand"

/* The streams are permanent, so this never rises. */
enum { SAMPLER_VERSION = 1 };

struct job {
    const struct gp_rand_options *options;
    const struct gp_command *command;
    struct gp_distribution distribution;
    struct gp_sampler sampler;
    uint64_t rows; /* this shard's */
    struct gp_histogram histogram;
    struct gp_writer writer;
};

static int check_options(const struct job *job)
{
    const struct gp_command *command = job->command;
    const struct gp_distribution *distribution = &job->distribution;
    if (distribution->has_column_parameters && command->common.shard.count > 0) {
        return GP_FAIL_USAGE("--shard cannot go with a parameter from a column");
    }
    if (!distribution->has_column_parameters) {
        GP_TRY(gp_require_with(command, "shard", "rows"));
        GP_TRY(gp_require_with(command, "hist", "rows"));
    }
    if (!distribution->has_column_parameters && command->common.output.format == GP_NPY &&
        !gp_given(command, "rows")) {
        return GP_FAIL_USAGE("-O npy needs --rows");
    }
    if (job->options->hist && distribution->cell_kind == GP_TEXT) {
        return GP_FAIL_USAGE("--hist needs numbers, and the values in %s are text",
                             gp_distribution_file(distribution));
    }
    if (job->options->width * distribution->size > GP_MAX_COLUMNS) {
        return GP_FAIL_USAGE("a row can have at most %d values", GP_MAX_COLUMNS);
    }
    return gp_require_with(command, "tails", "hist");
}

static int start_sampler(struct job *job)
{
    const struct gp_rand_options *options = job->options;
    const struct gp_command *command = job->command;
    const struct gp_distribution *distribution = &job->distribution;
    const size_t width = (size_t)options->width * distribution->size;
    const struct gp_span span = gp_shard_span(command->common.shard, options->rows);
    struct gp_stream stream =
        gp_stream_for(distribution->kind, command->common.seed, options->stream);
    stream.for_floats = !options->hist && command->common.output.format == GP_RAW &&
                        command->common.output.raw.kind == 'f' &&
                        command->common.output.raw.size == 4;
    if (!distribution->has_column_parameters &&
        gp_distribution_check(distribution, distribution->parameters, stream.for_floats) != GP_OK) {
        return GP_USAGE;
    }
    job->sampler = gp_sampler_start(distribution, stream, options->offset, width);
    GP_TRY(gp_sampler_check_length(&job->sampler,
                                   options->rows == GP_UNKNOWN_ROWS ? 1 : options->rows));
    job->sampler.origin += (gp_uint128)span.first * width;
    job->rows = span.count;
    return GP_OK;
}

/* One column is "x", and several are "x1", "x2" and so on. */
static int open_writer(struct job *job)
{
    const size_t width = job->sampler.width;
    struct gp_column *columns = NULL;
    char(*names)[12] = NULL;
    int status = GP_ALLOCATE(columns, width) || GP_ALLOCATE(names, width) ? GP_FAILED : GP_OK;
    for (uint32_t column = 0; status == GP_OK && column < width; column++) {
        snprintf(names[column], sizeof names[column], "x%" PRIu32, column + 1);
        columns[column] =
            (struct gp_column){width > 1 ? names[column] : "x", job->distribution.cell_kind};
    }
    if (status == GP_OK) {
        status =
            gp_shard_open_writer(job->command->common.shard, &job->writer,
                                 &job->command->common.output, columns, width, job->options->rows);
    }
    free(columns);
    free(names);
    return status;
}

static int write_rows(struct job *job)
{
    GP_TRY(open_writer(job));
    return job->distribution.has_column_parameters
               ? gp_draw_for_input(&job->sampler, &job->command->common.input, job->rows,
                                   &job->writer, NULL)
               : gp_draw_rows(&job->sampler, job->rows, &job->writer);
}

static int write_partial(const struct job *job)
{
    const struct gp_rand_options *options = job->options;
    struct gp_buffer described = {0};
    gp_distribution_describe(&job->distribution, &described);
    GP_TRY(described.status);
    struct gp_partial partial = gp_partial_start(TOOL, SAMPLER_VERSION, &job->command->common);
    gp_partial_describe(&partial, "distribution", "%s", described.bytes);
    gp_buffer_free(&described);
    gp_partial_describe(&partial, "seed", "%" PRIu64, job->command->common.seed);
    gp_partial_describe(&partial, "stream", "%" PRIu64, options->stream);
    gp_partial_describe(&partial, "offset", "%" PRIu64, options->offset);
    gp_partial_describe(&partial, "rows", "%" PRIu64, options->rows);
    gp_partial_describe(&partial, "width", "%" PRIu64, options->width);
    return gp_histogram_write_partial(&job->histogram, options->tails, &partial,
                                      job->command->common.shard);
}

static int write_histogram(struct job *job)
{
    const struct gp_rand_options *options = job->options;
    const struct gp_command *command = job->command;
    if (options->rows != GP_UNKNOWN_ROWS && options->rows > INT64_MAX / job->sampler.width) {
        return GP_FAIL_USAGE("--hist counts fewer than 2^63 values");
    }
    GP_TRY(gp_histogram_parse_option(&job->histogram, "--hist", options->hist, GP_EVEN_EDGES));
    GP_TRY(gp_histogram_check_output(&command->common.output));
    GP_TRY(job->distribution.has_column_parameters
               ? gp_draw_for_input(&job->sampler, &command->common.input, job->rows, NULL,
                                   &job->histogram)
               : gp_draw_histogram(&job->sampler, job->rows, &job->histogram));
    GP_TRY(gp_histogram_collect(&job->histogram));
    return command->common.shard.count > 0
               ? write_partial(job)
               : gp_histogram_write(&job->histogram, &command->common.output, options->tails);
}

static int run_job(struct job *job)
{
    const struct gp_command *command = job->command;
    GP_TRY(gp_distribution_parse(&job->distribution, command->common.operands.items,
                                 command->common.operands.count, &command->common.input));
    GP_TRY(check_options(job));
    GP_TRY(start_sampler(job));
    return job->options->hist ? write_histogram(job) : write_rows(job);
}

int gp_rand_run(const struct gp_rand_options *options, const struct gp_command *command)
{
    struct job job = {.options = options, .command = command};
    const int status = gp_writer_close(&job.writer, run_job(&job));
    gp_histogram_free(&job.histogram);
    gp_sampler_close(&job.sampler);
    gp_distribution_free(&job.distribution);
    return status;
}

int gp_rand_merge(const struct gp_rand_options *options, const struct gp_command *command)
{
    struct gp_partial merged;
    int status = gp_partial_merge(&merged, TOOL, SAMPLER_VERSION, &command->common);
    if (status == GP_OK) {
        status = gp_histogram_write_merged(&merged, options->tails);
    }
    gp_partial_free(&merged);
    return status;
}
