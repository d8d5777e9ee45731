/* What gpquantile asks of a device: the values at given ranks of an array in host memory. */
#pragma once

#include "lib/device/backend.h"
#include "lib/device/pool.h"
#include "lib/stats/select.h"

enum { GP_MIN_GPU_BYTES = 2 << 20 };

/* The CPU is done with a series of fewer items before a kernel would have started. */
enum { GP_SHORT_SERIES = 1 << 15 };

/* GPU memory that is reused from one array to the next. All zeros is empty. */
struct gp_gpu_workspace {
    size_t capacity;  /* bytes in each of `items` and `sort.spare` */
    bool is_at_limit; /* the GPU has no room for more */
    struct gp_gpu_pool pool;
    char *items;
    struct gp_sort_buffers sort;
    struct gp_sample_histogram *histogram;
    struct gp_filter_counts *counts;
    uint64_t *indices;
    char *staging; /* pinned, on the host */
};

struct gp_selector {
    const struct gp_quantile_backend *backend;
    struct gp_gpu_workspace gpu;
    double copying_seconds;
};

struct gp_quantile_backend {
    struct gp_backend base;
    /* Of `series` series with `items` in all, those with at least this many are worth the whole
     * device, one after another. The rest get one CPU thread each. */
    uint64_t (*min_long_series)(uint64_t items, size_t series);
    /* It reorders the items. Only the CPU takes weighted ones, or calls from several threads. */
    int (*select)(struct gp_selector *selector, struct gp_select_task task);
};

extern const struct gp_quantile_backend gp_quantile_cpu_backend;
extern const struct gp_quantile_backend gp_quantile_gpu_backend;

/* Makes room for that many bytes of items, or for as many as the GPU can hold. */
int gp_gpu_workspace_reserve(struct gp_gpu_workspace *space, size_t bytes);

/* Selects among floats or doubles that are already in `space->items`, and overwrites them. */
int gp_select_resident(struct gp_gpu_workspace *space, struct gp_select_task task);
