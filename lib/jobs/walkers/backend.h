/* A crowd is the walkers that are in memory together. Either device takes it through a leg. */
#ifndef GP_WALKERS_BACKEND_H
#define GP_WALKERS_BACKEND_H

#include "lib/base/parallel.h"
#include "lib/device/compiler.h"
#include "lib/jobs/walkers/model.h"
#include "lib/stats/histogram/histogram.h"

struct gp_walker_batch {
    uint64_t first_walker; /* from 0 */
    size_t count;          /* falls to the index of a walker that is not finite */
    size_t stride;         /* what `count` was when it set out; 0 until then */
    const double *start;   /* the one row that all start from; null if `rows` holds each one's */
    double *rows;          /* row-major: the variables, then the parameters */
    uint64_t *stops;       /* where there is a condition */
};

/* Where a leg's samples go. The model's outcome says which one is in use. */
struct gp_sample_buffers {
    double *trajectories; /* [sample][variable][stride] */
    uint64_t *moments;    /* [sample][mean][GP_MOMENT_WORDS] */
    struct gp_histogram *histogram;
};

/* Each worker's registers and noise. All zeros is ready for use. */
struct gp_cpu_walkers {
    struct gp_walker_block *blocks[GP_MAX_THREADS];
};

int gp_cpu_walk(struct gp_cpu_walkers *cpu, const struct gp_walker_model *model,
                struct gp_walker_batch *batch, const struct gp_step_range *range,
                const struct gp_sample_buffers *buffers, struct gp_range_result *result);
void gp_cpu_walkers_free(struct gp_cpu_walkers *cpu);

/* The most that is held at once. */
struct gp_walker_capacity {
    size_t walkers;
    size_t sample_values; /* of one leg */
    size_t means;         /* of one leg */
};

/* The crowd's twin on the GPU. All zeros may be freed. */
struct gp_gpu_walkers {
    struct gp_kernel kernel;
    double *start;
    double *rows;
    uint64_t *stops;
    uint32_t *lists[2]; /* those that still walk, and room for the next such list */
    uint64_t active;
    double *samples;
    uint64_t *moments;
    uint64_t *fetched_moments; /* in the host's memory */
    struct gp_range_result *result;
};

/* The kernel for this model. `text` holds what `source` points to. */
int gp_gpu_walkers_source(const struct gp_walker_model *model, struct gp_buffer *text,
                          struct gp_kernel_source *source);
size_t gp_gpu_walkers_bytes(const struct gp_walker_model *model,
                            const struct gp_walker_capacity *capacity);
int gp_gpu_walkers_open(struct gp_gpu_walkers *gpu, const struct gp_walker_model *model,
                        const struct gp_walker_capacity *capacity, struct gp_histogram *histogram);
int gp_gpu_walk(struct gp_gpu_walkers *gpu, const struct gp_walker_model *model,
                struct gp_walker_batch *batch, const struct gp_step_range *range,
                const struct gp_sample_buffers *buffers, struct gp_range_result *result);

/* Brings the crowd's rows and stops up to date. */
int gp_gpu_fetch(const struct gp_gpu_walkers *gpu, const struct gp_walker_model *model,
                 struct gp_walker_batch *batch);
void gp_gpu_walkers_free(struct gp_gpu_walkers *gpu);

#endif
