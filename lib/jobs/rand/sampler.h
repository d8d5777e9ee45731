/* A distribution's stream, on the device that was chosen for it. */
#ifndef GP_RAND_SAMPLER_H
#define GP_RAND_SAMPLER_H

#include "kernels/rand/rand.h"
#include "lib/base/numbers/powers.h"
#include "lib/jobs/rand/distribution.h"

/* All zeros may be closed. Values are numbered from `origin`. */
struct gp_sampler {
    const struct gp_distribution *distribution;
    struct gp_sampler_params params;
    struct gp_squeeze_cell *squeeze;
    gp_uint128 origin;
    size_t width; /* values in a row */

    bool on_gpu;
    struct gp_sampler_params gpu_params;
    struct gp_mvnormal_params gpu_mvnormal;
    uint64_t *gpu_drawn;
    double *gpu_correlated;
    struct gp_parameters *gpu_parameters;
    void *pinned;    /* `capacity` values on the host */
    size_t capacity; /* the most values in one call for the GPU: whole rows */
};

/* The CPU draws until gp_sampler_choose. */
struct gp_sampler gp_sampler_start(const struct gp_distribution *distribution,
                                   struct gp_stream stream, uint64_t first_row, size_t width);

/* Fails if the stream ends within that many rows. */
int gp_sampler_check_length(const struct gp_sampler *sampler, uint64_t rows);

enum gp_sampler_use {
    GP_VALUES_TO_HOST,
    GP_VALUES_COUNTED /* on the device that draws them */
};

/* Readies a job of so many values, 0 if that is unknown. It moves to the GPU if that was asked for
 * or should win. */
int gp_sampler_choose(struct gp_sampler *sampler, double values, enum gp_sampler_use use);

/* For a GPU failure before any output: under `auto` the CPU takes over. */
int gp_sampler_fall_back(struct gp_sampler *sampler, int status);

struct gp_position gp_sampler_position(const struct gp_sampler *sampler, gp_uint128 value);

/* On the CPU, from any thread. These two take whole draws of an mvnormal. */
void gp_sampler_fill(const struct gp_sampler *sampler, gp_uint128 first, size_t count,
                     void *values);

/* Starts the GPU on at most `capacity` values, which will stand at `gpu_values`. */
int gp_sampler_launch(const struct gp_sampler *sampler, gp_uint128 first, size_t count,
                      const void **gpu_values);

/* Rows with parameters of their own, on the chosen device: at most `capacity` values. */
int gp_sampler_fill_per_row(const struct gp_sampler *sampler, uint64_t first_row,
                            const struct gp_parameters *parameters, size_t rows, void *values);

void gp_sampler_close(struct gp_sampler *sampler);

#endif
