/* The steps of a sweep that differ between devices: cpu.c and gpu.c each fill this table. */
#pragma once

#include "kernels/hmm/gpu.h"
#include "lib/device/backend.h"
#include "lib/jobs/hmm/engine/sweep.h"

struct gp_hmm_backend {
    struct gp_backend base;

    /* The most steps in a window, if the host needs `bytes` for each. */
    double (*max_window)(const struct gp_hmm_engine *engine, double bytes);
    /* The length of chunk, and the number of transfer matrices, that just fill the device. */
    size_t (*chunk_length)(const struct gp_hmm_sweep *sweep);
    size_t (*matrix_count)(const struct gp_hmm_sweep *sweep);
    /* Whether spans that cannot be cut are better left to the extended-range kernel. */
    bool (*prefers_extended)(const struct gp_hmm_sweep *sweep, size_t longest, bool are_few);

    int (*load_model)(struct gp_hmm_engine *engine);
    int (*load_window)(struct gp_hmm_engine *engine);
    int (*advance)(const struct gp_hmm_sweep *sweep);  /* fills the plan's vectors and results */
    int (*multiply)(const struct gp_hmm_sweep *sweep); /* fills the plan's transfer matrices */
    int (*join)(const struct gp_hmm_sweep *sweep);     /* gp_hmm_join_chunks, with any copies */

    /* The window's expected counts, given `row_sums`; they last until
     * the next call. If `parts` stays 0 the caller must count, and has the whole trellises to do
     * so. Otherwise it has their first rows and the last forward row. */
    int (*count)(struct gp_hmm_engine *engine, struct gp_hmm_gpu_counts *counts);

    double max_miss_rate;  /* of warm-ups, above which they are made longer */
    bool prefers_matrices; /* transfer matrices, where they apply, beat chunks with warm-ups */
};

extern const struct gp_hmm_backend gp_hmm_cpu_backend;
extern const struct gp_hmm_backend gp_hmm_gpu_backend;

/* The GPU memory that a model needs, apart from the window. */
size_t gp_hmm_gpu_min_bytes(const struct gp_hmm_tables *tables);
