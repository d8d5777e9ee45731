/* The CPU's and the GPU's kernels that fill arrays with random doubles or int64_t. */
#pragma once

#include "kernels/histogram/histogram.h"
#include "kernels/rand/params.h"

/* A place in a stream: `skip` values after the start of an item. */
struct gp_position {
    uint64_t item;
    uint64_t skip;
};

/* Rows to draw, each with parameters of its own. */
struct gp_per_row_draws {
    struct gp_stream stream;
    struct gp_position start;
    const struct gp_parameters *parameters;
    size_t rows;
    size_t width;
    struct gp_vector_params vector; /* for multinomial */
};

struct gp_rand_functions {
    void (*fill)(const struct gp_sampler_params *params, struct gp_position start, size_t count,
                 uint64_t *values);
    void (*fill_per_row)(const struct gp_per_row_draws *rows, uint64_t *values);
    /* Turns standard normals into that many vectors, in place. */
    void (*correlate)(const struct gp_mvnormal_params *mvnormal, size_t vectors, double *values);
};

GP_SIMD_DECLARE(struct gp_rand_functions, gp_rand_cpu);

/* All arrays are on the GPU. */
struct gp_rand_launchers {
    /* Stores all the values of whole items. */
    int (*fill)(const struct gp_gpu_properties *gpu, const struct gp_sampler_params *params,
                uint64_t first_item, uint64_t items, uint64_t *values);
    /* Adds them to a histogram without storing them: fewer than 2^32 for each multiprocessor.
     * Not for vectors. */
    int (*count)(const struct gp_gpu_properties *gpu, const struct gp_sampler_params *params,
                 uint64_t first_item, uint64_t items, bool are_integers, struct gp_binning binning,
                 uint64_t *slots);
    int (*fill_per_row)(const struct gp_gpu_properties *gpu, const struct gp_per_row_draws *rows,
                        uint64_t *values);
    int (*correlate)(const struct gp_gpu_properties *gpu, const struct gp_mvnormal_params *mvnormal,
                     size_t vectors, const double *normals, double *values);
};

GP_EXTERN const struct gp_rand_launchers gp_rand_gpu;
