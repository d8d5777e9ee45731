/* Draws on the CPU's threads. */
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/device/pace.h"
#include "lib/jobs/rand/sampler.h"

/* A chunk stays in a core's L1 cache, unless it must grow to hold a vector for each SIMD lane. */
enum { CHUNK_VALUES = 2048, MIN_CHUNK_VECTORS = 32, CHUNKS_PER_TASK = 16 };

static int make_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct gp_sampler *sampler = context;
    gp_sampler_fill(sampler, (gp_uint128)first * sampler->width, rows * sampler->width, cells);
    return GP_OK;
}

static int write_rows(struct gp_sampler *sampler, uint64_t rows, struct gp_writer *writer)
{
    return gp_writer_generate(writer, rows, make_rows, sampler);
}

struct count_loop {
    const struct gp_sampler *sampler;
    size_t chunk;   /* in values; it holds whole vectors */
    uint64_t first; /* the first value of the present step */
};

static int count_range(void *context, size_t first, size_t end, int worker)
{
    const struct count_loop *loop = context;
    union gp_cell *values = NULL;
    int status = GP_ALLOCATE(values, loop->chunk);
    for (; status == GP_OK && first < end; first += loop->chunk) {
        const size_t count = end - first < loop->chunk ? end - first : loop->chunk;
        gp_sampler_fill(loop->sampler, loop->first + first, count, values);
        status = gp_count_drawn(loop->sampler, values, count, worker, loop->sampler->histogram);
    }
    free(values);
    return status;
}

static int count_step(void *context, uint64_t first, uint64_t count)
{
    struct count_loop *loop = context;
    loop->first = first;
    return gp_parallel_ranges(count, CHUNKS_PER_TASK * loop->chunk, count_range, loop);
}

static int count_values(struct gp_sampler *sampler, uint64_t values)
{
    const size_t size = sampler->distribution->size;
    const size_t groups = (CHUNK_VALUES - 1) / (MIN_CHUNK_VECTORS * size) + 1;
    struct count_loop loop = {sampler, .chunk = groups * MIN_CHUNK_VECTORS * size};
    const uint64_t min_step = (uint64_t)gp_threads() * CHUNKS_PER_TASK * loop.chunk;
    return gp_run_paced(&(struct gp_paced_job){.count = values,
                                               .min_step = min_step,
                                               .unit = "values",
                                               .step = count_step,
                                               .context = &loop});
}

struct per_row_loop {
    struct gp_per_row_draws all;
    uint64_t *values;
};

static int fill_row_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct per_row_loop *loop = context;
    struct gp_per_row_draws part = loop->all;
    part.start.skip += first * part.width;
    part.parameters += first;
    part.rows = end - first;
    GP_SIMD_CHOOSE(gp_rand_cpu)->fill_per_row(&part, loop->values + first * part.width);
    return GP_OK;
}

static int fill_per_row(struct gp_sampler *sampler, struct gp_per_row_draws draws, void *values)
{
    return gp_parallel_ranges(draws.rows, (CHUNK_VALUES - 1) / sampler->width + 1, fill_row_range,
                              &(struct per_row_loop){draws, values});
}

const struct gp_rand_backend gp_rand_cpu_backend = {{0}, write_rows, count_values, fill_per_row};
