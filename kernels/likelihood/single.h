/* One fit at a time on the CPU, as for an observation. */
#pragma once

#include "kernels/likelihood/plan.h"

struct gp_single_fit {
    const double *start;
    double low; /* the bounds of the parameter of interest */
    double high;
    bool stays_interior; /* end at the first, high barrier, with no mean near 0 */
};

struct gp_single_fit_kernels {
    /* Fits the workspace's `data`, and leaves the minimum in `trial`, with its counts in
     * `expected`. Returns whether it converged. The NLL is infinite if the start is outside the
     * domain. */
    bool (*fit)(const struct gp_fit_plan *plan, const struct gp_single_fit *task, double *work,
                double *nll);
};

GP_SIMD_DECLARE(struct gp_single_fit_kernels, gp_single_fit_kernels);
