/* Draws rows and writes them. */
#include "lib/base/log.h"
#include "lib/device/device.h"
#include "lib/jobs/rand/draws.h"

static int make_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct gp_sampler *sampler = context;
    gp_sampler_fill(sampler, (gp_uint128)first * sampler->width, rows * sampler->width, cells);
    return GP_OK;
}

static size_t rows_that_fit(const struct gp_sampler *sampler, uint64_t rows)
{
    const size_t most = sampler->capacity / sampler->width;
    return rows < most ? (size_t)rows : most;
}

static int launch_rows(const struct gp_sampler *sampler, uint64_t first, uint64_t end,
                       const void **gpu_values)
{
    return first == end ? GP_OK
                        : gp_sampler_launch(sampler, (gp_uint128)first * sampler->width,
                                            rows_that_fit(sampler, end - first) * sampler->width,
                                            gpu_values);
}

/* The GPU draws the next rows while these are written. */
static int write_from_gpu(const struct gp_sampler *sampler, uint64_t rows, struct gp_writer *writer)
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

int gp_draw_rows(struct gp_sampler *sampler, uint64_t rows, struct gp_writer *writer)
{
    /* Endless output mostly meets head(1), which starting CUDA would keep waiting. */
    const double values = rows == GP_UNKNOWN_ROWS ? 0 : (double)rows * (double)sampler->width;
    GP_TRY(gp_sampler_choose(sampler, values, GP_VALUES_TO_HOST));
    const double started = gp_now();
    GP_TRY(sampler->on_gpu ? write_from_gpu(sampler, rows, writer)
                           : gp_writer_generate(writer, rows, make_rows, sampler));
    gp_verbose_rate("computing", gp_now() - started, values, "values");
    return GP_OK;
}
