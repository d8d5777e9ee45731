/* The values at given ranks, found on the GPU: by sieves for a few ranks, else by sorting. */
#ifndef GP_QUANTILE_BACKEND_H
#define GP_QUANTILE_BACKEND_H

#include "lib/stats/select.h"

enum { GP_MIN_GPU_BYTES = 2 << 20 };

/* GPU memory, kept from one array to the next. All zeros holds none. */
struct gp_gpu_workspace {
    size_t capacity; /* bytes in each of `items` and `sort.spare` */
    bool is_at_limit;
    bool has_failed; /* for the caller to set */
    char *items;
    struct gp_sort_buffers sort;
    struct gp_sample_histogram *histogram;
    struct gp_filter_counts *counts;
    uint64_t *indices;
    char *staging; /* pinned, on the host */
    double copying_seconds;
};

/* Makes room for that many bytes of items, or as many as the GPU can hold. */
int gp_gpu_workspace_reserve(struct gp_gpu_workspace *space, size_t bytes);
void gp_gpu_workspace_free(struct gp_gpu_workspace *space);

/* For floats or doubles that stand in `space->items`, which it spoils. */
int gp_select_resident(struct gp_gpu_workspace *space, struct gp_select_task task);

/* For floats or doubles on the host. More than the GPU holds are first split there. */
int gp_select_on_gpu(struct gp_gpu_workspace *space, struct gp_select_task task);

#endif
