/* Runs refitted toys on the CPU's threads or on the GPU, and hands their statistics to a sink. */
#pragma once

#include "kernels/toys/refit.h"
#include "lib/device/backend.h"
#include "lib/device/pace.h"
#include "lib/jobs/toys/source.h"
#include "lib/likelihood/plan.h"

struct gp_refit_request {
    struct gp_refit_job job;
    double true_mu;
    double threshold;
    struct gp_span toys;
    struct gp_toy_sink sink;
    double *weights; /* optional: each toy's, or 0 unless it is extreme */
};

/* The results of a run of plain toys from toy 0. The curves of a CLs band all look at the same
 * toys, which are too dear to fit again. */
struct gp_refit_results {
    double identity[5]; /* of the ensemble */
    uint64_t key;
    struct gp_refit_batch batch;
};

enum { GP_REFIT_KEPT_RUNS = 4, GP_REFIT_MAX_KEPT_TOYS = 1 << 20 };

/* What lasts from one run to the next. Zero it, then set `compiled`. */
struct gp_refit_runner {
    const struct gp_compiled_likelihood *compiled;
    const struct gp_refit_backend *backend;
    void *state;       /* the backend's own */
    uint64_t min_step; /* the toys that fill the device; set when it opens */
    uint64_t max_step;
    struct gp_refit_results kept[GP_REFIT_KEPT_RUNS]; /* the most recently used first */
};

struct gp_refit_backend {
    struct gp_backend base;
    /* Fills the batch's results, which are in the host's memory. */
    int (*fit)(struct gp_refit_runner *runner, const struct gp_refit_job *job,
               const struct gp_refit_batch *batch);
};

extern const struct gp_refit_backend gp_refit_cpu_backend;
extern const struct gp_refit_backend gp_refit_gpu_backend;

/* About how long a toy takes on one core. It sizes the pilot runs, so seeded results depend on it,
 * and it is the same on every machine. */
double gp_refit_toy_seconds(const struct gp_refit_runner *runner);

int gp_refit_run(struct gp_refit_runner *runner, struct gp_toy_engine *engine,
                 const struct gp_refit_request *request);
void gp_refit_runner_close(struct gp_refit_runner *runner);
