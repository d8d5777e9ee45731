#include "lib/jobs/rand/job.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/jobs/rand/sampler.h"

#include <inttypes.h>
#include <stdio.h>

#define TOOL "gprand"

/* Seeded streams never change, so neither does this. */
enum { SAMPLER_VERSION = 1 };

struct job {
    const struct gp_rand_options *options;
    const struct gp_common_options *common;
    const struct gp_distribution *distribution;
    struct gp_sampler sampler;
    uint64_t rows; /* in this shard */
    struct gp_histogram histogram;
    struct gp_writer writer;
};

static int start_sampler(struct job *job)
{
    const struct gp_rand_options *options = job->options;
    const struct gp_common_options *common = job->common;
    const struct gp_distribution *distribution = job->distribution;
    const size_t width = (size_t)options->width * distribution->size;
    const struct gp_span span = gp_shard_span(common->shard, options->rows);
    struct gp_stream stream = gp_stream_for(distribution->kind, common->seed, options->stream);
    stream.for_floats = !options->hist && common->output.format == GP_RAW &&
                        common->output.raw.kind == 'f' && common->output.raw.size == 4;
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
            (struct gp_column){width > 1 ? names[column] : "x", job->distribution->cell_kind};
    }
    if (status == GP_OK) {
        status = gp_shard_open_writer(job->common->shard, &job->writer, &job->common->output,
                                      columns, width, job->options->rows);
    }
    free(columns);
    free(names);
    return status;
}

/* The values go to the writer or, if that is null, to the histogram. */
static int draw(struct job *job, struct gp_writer *writer, struct gp_histogram *histogram)
{
    struct gp_sampler *sampler = &job->sampler;
    if (job->distribution->has_column_parameters) {
        return gp_draw_for_input(sampler, &job->common->input, job->rows, writer, histogram);
    }
    /* Endless output mostly ends in head(1), which should not have to wait for CUDA to start. */
    const double values =
        job->rows == GP_UNKNOWN_ROWS ? 0 : (double)job->rows * (double)sampler->width;
    sampler->histogram = histogram;
    GP_TRY(gp_sampler_choose(sampler, values));
    const double started = gp_now();
    GP_TRY_FIRST_LAUNCH(&sampler->backend, sampler, &gp_rand_cpu_backend.base,
                        writer
                            ? sampler->backend->write_rows(sampler, job->rows, writer)
                            : sampler->backend->count_values(sampler, job->rows * sampler->width));
    gp_verbose_rate("computing", gp_now() - started, values, "values");
    return GP_OK;
}

static int write_partial(const struct job *job)
{
    const struct gp_rand_options *options = job->options;
    struct gp_buffer described = {0};
    gp_distribution_describe(job->distribution, &described);
    GP_TRY(described.status);
    struct gp_partial partial = gp_partial_start(TOOL, SAMPLER_VERSION, job->common);
    gp_partial_describe(&partial, "distribution", "%s", described.bytes);
    gp_buffer_free(&described);
    gp_partial_describe(&partial, "seed", "%" PRIu64, job->common->seed);
    gp_partial_describe(&partial, "stream", "%" PRIu64, options->stream);
    gp_partial_describe(&partial, "offset", "%" PRIu64, options->offset);
    gp_partial_describe(&partial, "rows", "%" PRIu64, options->rows);
    gp_partial_describe(&partial, "width", "%" PRIu64, options->width);
    return gp_histogram_write_partial(&job->histogram, options->tails, &partial,
                                      job->common->shard);
}

static int write_histogram(struct job *job)
{
    const struct gp_rand_options *options = job->options;
    const struct gp_common_options *common = job->common;
    if (options->rows != GP_UNKNOWN_ROWS && options->rows > INT64_MAX / job->sampler.width) {
        return GP_FAIL_USAGE("--hist counts fewer than 2^63 values");
    }
    GP_TRY(gp_histogram_parse_option(&job->histogram, "--hist", options->hist, GP_EVEN_EDGES));
    GP_TRY(gp_histogram_check_output(&common->output));
    GP_TRY(draw(job, NULL, &job->histogram));
    GP_TRY(gp_histogram_collect(&job->histogram));
    return common->shard.count > 0
               ? write_partial(job)
               : gp_histogram_write(&job->histogram, &common->output, options->tails);
}

static int run_job(struct job *job)
{
    GP_TRY(start_sampler(job));
    if (job->options->hist) {
        return write_histogram(job);
    }
    GP_TRY(open_writer(job));
    return draw(job, &job->writer, NULL);
}

int gp_rand_run(const struct gp_rand_options *options, const struct gp_distribution *distribution,
                const struct gp_common_options *common)
{
    struct job job = {.options = options, .common = common, .distribution = distribution};
    const int status = gp_writer_close(&job.writer, run_job(&job));
    gp_histogram_free(&job.histogram);
    gp_sampler_close(&job.sampler);
    return status;
}

int gp_rand_merge(const struct gp_rand_options *options, const struct gp_common_options *common)
{
    struct gp_partial merged;
    int status = gp_partial_merge(&merged, TOOL, SAMPLER_VERSION, common);
    if (status == GP_OK) {
        status = gp_histogram_write_merged(&merged, options->tails);
    }
    gp_partial_free(&merged);
    return status;
}
