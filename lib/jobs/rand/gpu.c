/* Draws on the GPU. */
#include "lib/base/log.h"
#include "lib/device/pace.h"
#include "lib/jobs/rand/sampler.h"

/* The kernels draw whole items, which add fewer than this many values at the two ends. */
enum { SPARE_VALUES = 8 };

static int upload_discrete(struct gp_sampler *sampler)
{
    const struct gp_discrete_table *table = &sampler->distribution->discrete;
    struct gp_discrete_table *copy = &sampler->gpu_params.discrete;
    const size_t bytes = sampler->distribution->discrete_rows * sizeof(uint64_t);
    GP_TRY(gp_pool_upload(&sampler->pool, &copy->ends, table->ends, bytes));
    GP_TRY(gp_pool_upload(&sampler->pool, &copy->values, table->values, bytes));
    return gp_pool_upload(&sampler->pool, &copy->guide, table->guide,
                          gp_discrete_guide_length(table) * sizeof(uint32_t));
}

static int upload_mvnormal(struct gp_sampler *sampler)
{
    const struct gp_mvnormal_params *mvnormal = &sampler->distribution->mvnormal;
    struct gp_mvnormal_params *copy = &sampler->gpu_mvnormal;
    const size_t column = mvnormal->stride * sizeof(double);
    *copy = *mvnormal;
    GP_TRY(gp_pool_upload(&sampler->pool, &copy->means, mvnormal->means, column));
    GP_TRY(gp_pool_upload(&sampler->pool, &copy->factor, mvnormal->factor,
                          column * (mvnormal->rank + 1)));
    return gp_pool_reserve(&sampler->pool, &sampler->gpu_correlated,
                           sampler->capacity * sizeof(double));
}

static int upload_pdf(struct gp_sampler *sampler)
{
    const struct gp_pdf_table *table = &sampler->distribution->pdf;
    struct gp_pdf_table *copy = &sampler->gpu_params.pdf;
    GP_TRY(gp_pool_upload(&sampler->pool, &copy->nodes, table->nodes,
                          (2 * table->cells + 1) * sizeof *table->nodes));
    return gp_pool_upload(&sampler->pool, &copy->aliases, table->aliases,
                          table->cells * sizeof *table->aliases);
}

static int upload_components(struct gp_sampler *sampler)
{
    const struct gp_vector_params *vector = &sampler->distribution->vector;
    sampler->gpu_params.vector.counts_as_reals = sampler->histogram != NULL;
    return gp_pool_upload(&sampler->pool, &sampler->gpu_params.vector.components,
                          vector->components, vector->size * sizeof *vector->components);
}

/* Everything is allocated here, before any output, so that the CPU can still take over. */
static int open_gpu(void *job)
{
    struct gp_sampler *sampler = job;
    struct gp_gpu_pool *pool = &sampler->pool;
    const struct gp_distribution *distribution = sampler->distribution;
    sampler->gpu_params = sampler->params;
    if (distribution->kind == GP_DIST_DISCRETE) {
        GP_TRY(upload_discrete(sampler));
    } else if (distribution->kind == GP_DIST_MVNORMAL) {
        GP_TRY(upload_mvnormal(sampler));
    } else if (distribution->kind == GP_DIST_PDF) {
        GP_TRY(upload_pdf(sampler));
    } else if (distribution->vector.components) {
        GP_TRY(upload_components(sampler));
    } else if (sampler->squeeze) {
        GP_TRY(gp_pool_upload(pool, &sampler->gpu_params.squeeze.cells, sampler->squeeze,
                              GP_SQUEEZE_CELLS * sizeof *sampler->squeeze));
    }
    GP_TRY(gp_pool_reserve(pool, &sampler->gpu_drawn,
                           (sampler->capacity + SPARE_VALUES) * sizeof(uint64_t)));
    if (distribution->has_column_parameters) {
        const size_t rows = sampler->capacity / sampler->width;
        return gp_pool_reserve(pool, &sampler->gpu_parameters, rows * sizeof(struct gp_parameters));
    }
    return sampler->histogram ? gp_histogram_to_gpu(sampler->histogram)
                              : gp_pool_reserve_pinned(pool, &sampler->pinned,
                                                       sampler->capacity * sizeof(uint64_t));
}

static void close_gpu(void *sampler)
{
    gp_pool_free(&((struct gp_sampler *)sampler)->pool);
}

/* Starts drawing from 1 to `capacity` values, and points `gpu_values` at where they will be. */
static int launch(const struct gp_sampler *sampler, gp_uint128 first, size_t count,
                  const void **gpu_values)
{
    const struct gp_position start = gp_sampler_position(sampler, first);
    const uint64_t items = (start.skip + count - 1) / gp_sampler_values_per_item(sampler) + 1;
    const void *drawn = sampler->gpu_drawn + start.skip;
    *gpu_values = drawn;
    GP_TRY(gp_gpu.launched(gp_rand_gpu.fill(gp_device_properties(), &sampler->gpu_params,
                                            start.item, items, sampler->gpu_drawn),
                           "drawing"));
    if (sampler->distribution->kind != GP_DIST_MVNORMAL) {
        return GP_OK;
    }
    *gpu_values = sampler->gpu_correlated;
    return gp_gpu.launched(gp_rand_gpu.correlate(gp_device_properties(), &sampler->gpu_mvnormal,
                                                 count / sampler->distribution->size, drawn,
                                                 sampler->gpu_correlated),
                           "correlating");
}

static size_t rows_that_fit(const struct gp_sampler *sampler, uint64_t rows)
{
    const size_t most = sampler->capacity / sampler->width;
    return rows < most ? (size_t)rows : most;
}

static int launch_rows(const struct gp_sampler *sampler, uint64_t first, uint64_t end,
                       const void **gpu_values)
{
    const size_t count = rows_that_fit(sampler, end - first) * sampler->width;
    return count ? launch(sampler, (gp_uint128)first * sampler->width, count, gpu_values) : GP_OK;
}

/* The GPU draws the next rows while these are written. */
static int write_rows(struct gp_sampler *sampler, uint64_t rows, struct gp_writer *writer)
{
    struct gp_progress progress =
        gp_progress_start("rows", rows == GP_UNKNOWN_ROWS ? 0 : (double)rows);
    const void *gpu_values = NULL;
    GP_TRY(launch_rows(sampler, 0, rows, &gpu_values));
    for (uint64_t done = 0; done < rows;) {
        const size_t count = rows_that_fit(sampler, rows - done);
        GP_TRY(gp_gpu.copy(sampler->pinned, gpu_values, count * sampler->width * sizeof(uint64_t)));
        done += count;
        GP_TRY(launch_rows(sampler, done, rows, &gpu_values));
        GP_TRY(gp_writer_rows(writer, sampler->pinned, count));
        gp_progress_update(&progress, (double)done);
    }
    return GP_OK;
}

/* The kernel counts whole items, which leaves the CPU up to three values at either end. */
static int count_items(void *context, uint64_t first, uint64_t count)
{
    const struct gp_sampler *sampler = context;
    struct gp_histogram *histogram = sampler->histogram;
    const unsigned per_item = gp_sampler_values_per_item(sampler);
    const uint64_t to_item = (per_item - gp_sampler_position(sampler, first).skip) % per_item;
    const uint64_t before = to_item < count ? to_item : count;
    const uint64_t after = (count - before) % per_item;
    GP_TRY(gp_gpu.launched(gp_rand_gpu.count(gp_device_properties(), &sampler->gpu_params,
                                             gp_sampler_position(sampler, first + before).item,
                                             (count - before) / per_item,
                                             sampler->distribution->cell_kind == GP_INTEGER,
                                             histogram->gpu_binning, histogram->gpu_slots),
                           "counting"));
    union gp_cell ends[SPARE_VALUES];
    gp_sampler_fill(sampler, first, before, ends);
    gp_sampler_fill(sampler, first + count - after, after, ends + before);
    GP_TRY(gp_count_drawn(sampler, ends, before + after, 0, histogram));
    return gp_gpu.wait();
}

/* Vectors must be stored whole before their values can be counted. */
static int count_vectors(void *context, uint64_t first, uint64_t count)
{
    const struct gp_sampler *sampler = context;
    for (uint64_t done = 0; done < count; done += sampler->capacity) {
        const size_t part = count - done < sampler->capacity ? count - done : sampler->capacity;
        const void *gpu_values = NULL;
        GP_TRY(launch(sampler, first + done, part, &gpu_values));
        GP_TRY(gp_histogram_add_on_gpu(sampler->histogram, gpu_values, part));
    }
    return gp_gpu.wait();
}

static int count_values(struct gp_sampler *sampler, uint64_t values)
{
    struct gp_paced_job job = {.count = values, .unit = "values", .context = sampler};
    if (sampler->distribution->kind == GP_DIST_MVNORMAL || sampler->distribution->vector.size) {
        job.step = count_vectors;
        job.min_step = sampler->capacity;
    } else {
        job.step = count_items;
        job.min_step = 1 << 24;
        job.max_step = (uint64_t)gp_device_properties()->multiprocessors << 31;
    }
    return gp_run_paced(&job);
}

static int fill_per_row(struct gp_sampler *sampler, struct gp_per_row_draws draws, void *values)
{
    GP_TRY(gp_gpu.copy(sampler->gpu_parameters, draws.parameters,
                       draws.rows * sizeof *draws.parameters));
    draws.parameters = sampler->gpu_parameters;
    draws.vector.components = draws.vector.size ? sampler->gpu_params.vector.components : NULL;
    GP_TRY(gp_gpu.launched(
        gp_rand_gpu.fill_per_row(gp_device_properties(), &draws, sampler->gpu_drawn), "drawing"));
    return gp_gpu.copy(values, sampler->gpu_drawn, draws.rows * draws.width * sizeof(uint64_t));
}

const struct gp_rand_backend gp_rand_gpu_backend = {
    {open_gpu, close_gpu}, write_rows, count_values, fill_per_row};
