/* Counts values on the GPU, copying them there a block at a time. */
#include "lib/jobs/hist/backend.h"

/* The histogram is uploaded here, not on opening, since its edges may come from the data. */
static int count(struct gp_hist_counter *counter, const double *values, size_t rows,
                 const size_t *groups)
{
    (void)groups;
    struct gp_histogram *histogram = counter->histogram;
    GP_TRY(gp_histogram_to_gpu(histogram));
    for (size_t first = 0; first < rows; first += GP_HIST_BLOCK_ROWS) {
        const size_t block = rows - first < GP_HIST_BLOCK_ROWS ? rows - first : GP_HIST_BLOCK_ROWS;
        GP_TRY(gp_pool_upload(&histogram->pool, &counter->gpu_rows, values + first,
                              block * sizeof *values));
        GP_TRY(gp_histogram_add_on_gpu(histogram, counter->gpu_rows, block));
    }
    return GP_OK;
}

const struct gp_hist_backend gp_hist_gpu_backend = {.min_rows = GP_HIST_BLOCK_ROWS, .count = count};
