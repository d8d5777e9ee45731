/* The values at given ranks, found on the GPU: by sieves for a few ranks, else by sorting. */
#ifndef GP_QUANTILE_GPU_H
#define GP_QUANTILE_GPU_H

#include "lib/stats/select.h"

enum { GP_MIN_GPU_BYTES = 2 << 20 };

/* GPU memory, kept from one array to the next. All zeros holds none. */
struct gp_gpu_space {
    size_t room; /* bytes in each of `items` and `sort.spare` */
    bool is_all_there_is;
    bool has_failed; /* for the caller to set */
    char *items;
    struct gp_sort_space sort;
    struct gp_census *census;
    struct gp_sieve_counts *counts;
    uint64_t *places;
    char *fetched; /* pinned, on the host */
    double copying_seconds;
};

/* Makes room for that many bytes of items, or as many as the GPU can hold. */
int gp_gpu_space_reserve(struct gp_gpu_space *space, size_t bytes);
void gp_gpu_space_free(struct gp_gpu_space *space);

/* For floats or doubles that stand in `space->items`, which it spoils. */
int gp_select_resident(struct gp_gpu_space *space, struct gp_piece piece);

/* For floats or doubles on the host. More than the GPU holds are first split there. */
int gp_select_on_gpu(struct gp_gpu_space *space, struct gp_piece piece);

#endif
