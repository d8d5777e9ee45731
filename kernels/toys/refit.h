/* Toys that are refitted: what the kernels are given, and their entry points. A toy is a data set,
 * the counts and then the auxiliary measurements, and its statistic comes from one or two fits. */
#pragma once

#include "kernels/common/gpu_properties.h"
#include "kernels/likelihood/plan.h"

/* An importance sampler draws from up to this many tilted copies of the model. */
enum { GP_REFIT_COMPONENTS = 80 };

struct gp_refit_job {
    struct gp_fit_plan plan;
    uint64_t key;

    /* The statistic is twice the NLL with the strength at `tested`, less its minimum with the
     * strength from `low` to `high`; or if `is_saturated`, less that of the saturated model. */
    double tested;
    double low;
    double high;
    bool is_saturated;
    const double *start; /* of every toy's first fit */

    /* A data set for each component; the first is the model's own. Component k's share times its
     * density over the model's, in units of the weights, is exp(offsets[k] + sum tilts[k][i]
     * (data[i] - means[0][i])). */
    uint32_t components; /* 1 for plain toys */
    const double *means;
    const double *tilts;
    double offsets[GP_REFIT_COMPONENTS];
    double cumulative[GP_REFIT_COMPONENTS]; /* the shares, up to and including each */
};

/* A range of toys, and an entry for each in the three results. */
struct gp_refit_batch {
    uint64_t first;
    uint64_t count;
    uint64_t *taken; /* a counter, from 0, by which the threads share out the toys */
    double *values;
    double *weights; /* written only with more than one component */
    uint8_t *failed; /* a fit did not converge */
};

struct gp_refit_kernels {
    size_t lanes;
    /* Works until no toy is left. `work` is zeroed once, and has for each lane a workspace and a
     * data set. */
    void (*fit)(const struct gp_refit_job *job, const struct gp_refit_batch *batch, double *work);
};

GP_SIMD_DECLARE(struct gp_refit_kernels, gp_refit_kernels);

enum { GP_REFIT_THREADS_PER_SM = 1024 };

struct gp_refit_grid {
    uint32_t blocks; /* of GP_FIT_LANES toys */
    uint32_t team;   /* the threads for each toy */
};

struct gp_refit_launchers {
    /* `data` has room for the batch's data sets. `work` is zeroed once, and has a workspace for
     * each toy of the grid. */
    int (*fit)(const struct gp_gpu_properties *gpu, const struct gp_refit_job *job,
               const struct gp_refit_batch *batch, double *data, double *work,
               struct gp_refit_grid grid);
};

GP_EXTERN const struct gp_refit_launchers gp_refit_gpu;
