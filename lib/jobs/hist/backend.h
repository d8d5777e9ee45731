/* What gphist asks of a device: to count rows in host memory. The GPU takes only those of a plain
 * histogram. */
#pragma once

#include "lib/device/backend.h"
#include "lib/stats/histogram/histogram.h"

enum { GP_HIST_BLOCK_ROWS = 1 << 18 };

struct gp_hist_counter {
    const struct gp_hist_backend *backend;
    struct gp_histogram *histogram;
    double *gpu_rows; /* belongs to the histogram's pool */
};

struct gp_hist_backend {
    struct gp_backend base;
    size_t min_rows; /* smaller batches are worth collecting first */
    int (*count)(struct gp_hist_counter *counter, const double *values, size_t rows,
                 const size_t *groups);
};

extern const struct gp_hist_backend gp_hist_cpu_backend;
extern const struct gp_hist_backend gp_hist_gpu_backend;
