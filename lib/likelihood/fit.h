/* The maximum-likelihood fit of a model to its observation. */
#pragma once

#include "lib/likelihood/likelihood.h"

#define GP_HOLD_NONE UINT32_MAX

struct gp_fit_result {
    double deviance; /* -2 ln L less a constant of the model; infinite if no point is allowed */
    bool converged;  /* to 1e-6 in the deviance; if not, this is the lowest point that was met */
};

/* Minimises from `values`, one for each parameter, which must leave no expected count negative, and
 * puts the minimum there. Fixed parameters keep their values. The parameter `held`, or
 * GP_HOLD_NONE, is moved to `held_value` and kept there. Threads may call it at once. */
int gp_likelihood_fit(const struct gp_likelihood *model, uint32_t held, double held_value,
                      double *values, struct gp_fit_result *result);
