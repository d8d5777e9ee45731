/* One refitted toy, on any device: drawing it, and the fits that give its statistic. */
#pragma once

#include "kernels/likelihood/fit.h"
#include "kernels/toys/counts.h"
#include "kernels/toys/refit.h"

#define GP_GENERIC_BODY "kernels/toys/refit_draw.inc"
#include "kernels/common/generic.h"

struct gp_refit_toy {
    struct gp_fit_state fit;
    uint64_t index;    /* in the batch */
    double tested_nll; /* NaN during the first fit */
    bool failed;
};

GP_INLINE void gp_refit_begin(const struct gp_refit_job *job, struct gp_refit_toy *toy,
                              uint64_t index)
{
    gp_fit_begin(&toy->fit, GP_FROM_START, job->tested, job->tested);
    toy->index = index;
    toy->tested_nll = NAN;
    toy->failed = false;
}

/* Takes an iteration's outcome. Once the toy is done, stores its results and returns false.
 *
 * The first fit holds the strength. If the profile rises from there into the allowed range, as for
 * about half the toys, the statistic is 0; otherwise a second fit goes on from the first. */
GP_INLINE bool gp_refit_advance(const struct gp_refit_job *job, const struct gp_refit_batch *batch,
                                struct gp_refit_toy *toy, const struct gp_fit_outcome *outcome)
{
    const enum gp_fit_status status = gp_fit_advance(&toy->fit, outcome, GP_FIT_TOLERANCE);
    if (status == GP_FIT_RUNNING) {
        return true;
    }
    /* Data that the tested strength cannot give have an infinite statistic. That is no failure. */
    const bool is_impossible = toy->fit.lowest == INFINITY && outcome->nll == INFINITY;
    toy->failed |= status == GP_FIT_FAILED && !is_impossible;
    if (isnan(toy->tested_nll)) {
        toy->tested_nll = toy->fit.lowest;
        const bool goes_on = toy->failed || gp_fit_falls_inward(outcome, job->low, job->high);
        if (goes_on && !job->is_saturated && toy->tested_nll < INFINITY) {
            gp_fit_begin(&toy->fit, toy->failed ? GP_FROM_START : GP_FROM_TRIAL, job->low,
                         job->high);
            return true;
        }
    }
    const double best = job->is_saturated || toy->tested_nll == INFINITY ? 0 : toy->fit.lowest;
    batch->values[toy->index] = toy->tested_nll > best ? 2 * (toy->tested_nll - best) : 0;
    batch->failed[toy->index] = toy->failed;
    return false;
}
