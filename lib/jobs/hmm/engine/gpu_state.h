/* What the GPU backend holds, shared by gpu.c and gpu_load.c. */
#pragma once

#include "lib/device/pool.h"
#include "lib/jobs/hmm/engine/backend.h"

/* Pointers are to GPU memory in the pool, unless marked. */
struct gp_hmm_gpu {
    struct gp_gpu_pool pool;
    size_t spare_bytes;                            /* for a window */
    struct gp_hmm_gpu_job jobs[GP_HMM_DIRECTIONS]; /* the model's part of each job */
    struct gp_hmm_trellis trellises[GP_HMM_DIRECTIONS];
    void *observations;
    struct gp_hmm_steps steps; /* points into `observations` */
    /* Training passes over the same data again and again, so its latest window is kept. */
    const struct gp_hmm_data *kept_data;
    size_t kept_first;
    size_t kept_length;
    double *emissions;
    double *logs;
    double *powers;
    struct gp_hmm_chunk *chunks;
    struct gp_hmm_result *results;
    double *vectors;
    double *scratch;
    struct gp_extended *matrices; /* in pinned host memory */
    double *row_sums;
    uint8_t *is_first;
    double *posteriors;
    double *counts;
    double *partial_sums;
    struct gp_buffer host_counts;
};

#define RESERVE(gpu, array, count)                                                                 \
    gp_pool_reserve(&(gpu)->pool, &(array), (count) * sizeof *(array))
#define UPLOAD(gpu, array, from, count)                                                            \
    gp_pool_upload(&(gpu)->pool, &(array), from, (count) * sizeof *(array))

int gp_hmm_gpu_load_model(struct gp_hmm_engine *engine);
int gp_hmm_gpu_load_window(struct gp_hmm_engine *engine);
