/* What the walkers' integrator asks of a device. cpu.c and gpu.c each fill the table. */
#pragma once

#include "lib/device/backend.h"
#include "lib/device/compiler.h"
#include "lib/jobs/walkers/model.h"
#include "lib/stats/histogram/histogram.h"

/* The walkers that are in memory together. */
struct gp_walker_batch {
    uint64_t first_walker; /* from 0 */
    size_t count;          /* if a walker diverges, this is cut to its index */
    size_t stride;         /* `count` when integration began; 0 before that */
    const double *start;   /* the one row that all start from; null if `rows` holds each one's */
    double *rows;          /* row-major: the variables, then the parameters */
    uint64_t *stops;       /* with a stop condition: each one's stop step, given as `rows` are */
};

/* A batch to integrate over a range of steps. The samples go to the one of `trajectories`,
 * `moments` and `histogram` that the model's output needs.
 *
 * A walker that has stopped has the same values at every later sample. So for means it is added
 * once, to `stopped_moments` at the first sample whose `moments` leave it out. That may be the one
 * after the range's last. */
struct gp_walk_task {
    const struct gp_walker_model *model;
    struct gp_walker_batch *batch;
    const struct gp_step_range *range;
    struct gp_range_result *result; /* starts with no walkers and no failure */
    double *trajectories;           /* [sample][variable][stride] */
    uint64_t *moments;              /* [sample][mean][GP_MOMENT_WORDS] */
    uint64_t *stopped_moments;      /* likewise; null unless there are means and a stop condition */
    struct gp_histogram *histogram;
};

/* Whether a task passes over the walkers that stopped before its range. */
static inline bool gp_skips_stopped(const struct gp_walk_task *task)
{
    return gp_has_stop_condition(task->model) && !task->range->is_first &&
           (task->model->output != GP_HISTOGRAM || task->range->samples == 0);
}

struct gp_walker_backend {
    struct gp_backend base; /* its job is a gp_integrator; `open` sets `device` and `tuning` */
    int (*walk)(void *device, const struct gp_walk_task *task);
    /* Brings the host's copy of the batch's rows and stops up to date. */
    int (*fetch)(void *device, struct gp_walker_batch *batch);
};

extern const struct gp_walker_backend gp_walker_cpu_backend, gp_walker_gpu_backend;

/* Generates the source of a model's quick or careful GPU kernel, as kernels/walkers/walk.cuh has
 * them. `text` holds what `source` points to. */
int gp_gpu_walkers_source(const struct gp_walker_model *model, bool is_careful,
                          struct gp_buffer *text, struct gp_kernel_source *source);
