/* A position in a distribution's stream of values, and the device that draws from there. */
#pragma once

#include "kernels/rand/rand.h"
#include "lib/base/numbers/powers.h"
#include "lib/device/backend.h"
#include "lib/jobs/rand/distribution.h"
#include "lib/stats/histogram/histogram.h"

/* All zeros may be closed. Values are numbered from `origin`. */
struct gp_sampler {
    const struct gp_distribution *distribution;
    const struct gp_rand_backend *backend; /* null until gp_sampler_choose */
    struct gp_histogram *histogram;        /* if the device counts the values that it draws */
    struct gp_sampler_params params;
    struct gp_squeeze_cell *squeeze;
    gp_uint128 origin;
    size_t width;    /* values in a row */
    size_t capacity; /* the most values in one launch: whole rows */

    struct gp_gpu_pool pool;
    struct gp_sampler_params gpu_params;
    struct gp_mvnormal_params gpu_mvnormal;
    uint64_t *gpu_drawn;
    double *gpu_correlated;
    struct gp_parameters *gpu_parameters;
    void *pinned; /* `capacity` values on the host */
};

struct gp_rand_backend {
    struct gp_backend base;
    /* `rows` may be GP_UNKNOWN_ROWS, for no end. */
    int (*write_rows)(struct gp_sampler *sampler, uint64_t rows, struct gp_writer *writer);
    /* Adds fewer than 2^63 values to the sampler's histogram, which is left to be collected. */
    int (*count_values)(struct gp_sampler *sampler, uint64_t values);
    /* Draws at most `capacity` values into host memory. */
    int (*fill_per_row)(struct gp_sampler *sampler, struct gp_per_row_draws draws, void *values);
};

extern const struct gp_rand_backend gp_rand_cpu_backend;
extern const struct gp_rand_backend gp_rand_gpu_backend;

struct gp_sampler gp_sampler_start(const struct gp_distribution *distribution,
                                   struct gp_stream stream, uint64_t first_row, size_t width);

/* Fails if the stream ends within that many rows. */
int gp_sampler_check_length(const struct gp_sampler *sampler, uint64_t rows);

/* Opens the backend that suits a job of so many values, 0 if that is unknown. */
int gp_sampler_choose(struct gp_sampler *sampler, double values);
void gp_sampler_close(struct gp_sampler *sampler);

struct gp_position gp_sampler_position(const struct gp_sampler *sampler, gp_uint128 value);

static inline unsigned gp_sampler_values_per_item(const struct gp_sampler *sampler)
{
    const unsigned vector_size = sampler->distribution->vector.size;
    return vector_size ? vector_size
                       : gp_values_per_item(GP_DIST_FAMILY(sampler->params.stream.kind));
}

/* Draws on the CPU, from any thread. The range must hold whole vectors, if a draw is one. */
void gp_sampler_fill(const struct gp_sampler *sampler, gp_uint128 first, size_t count,
                     void *values);

/* Counts drawn values on the CPU, turning them into doubles first if they are integers. */
int gp_count_drawn(const struct gp_sampler *sampler, union gp_cell *values, size_t count,
                   int worker, struct gp_histogram *histogram);

/* Draws a row for each input row, to the writer or else the histogram. Unless `rows` is
 * GP_UNKNOWN_ROWS, the input must have at least that many, and the rest are not read. */
int gp_draw_for_input(struct gp_sampler *sampler, const struct gp_input_options *input,
                      uint64_t rows, struct gp_writer *writer, struct gp_histogram *histogram);
