/* The course of one fit: Newton steps with a backtracking line search, and with damping for a few
 * steps after each one that fails. It is a state machine that is advanced once for each iteration
 * of newton.h, so that the lanes of a vector or a warp can iterate together while each is at its
 * own stage of its own toy.
 *
 * A fit that is slow, or is stopped by a mean that would turn negative, starts again as an
 * interior-point method: empty bins get a count of 0.1, which then falls in steps to nearly 0. */
#pragma once

#include "kernels/likelihood/newton.h"

enum { GP_FIT_FIRST_ITERATIONS = 100, GP_FIT_MAX_ITERATIONS = 600 };

#define GP_FIT_MAX_BARRIER 0.1
#define GP_FIT_TOLERANCE 1e-6 /* in twice the NLL */

/* A step to a bound is this much longer, so that rounding cannot leave it short. */
#define GP_FIT_OVERSHOOT (1 + 1e-9)

enum gp_fit_status { GP_FIT_RUNNING, GP_FIT_CONVERGED, GP_FIT_FAILED };

struct gp_fit_state {
    struct gp_fit_request request;
    double low; /* of the parameter of interest; the request's are equal while it rests on one */
    double high;
    double nll; /* at the accepted point */
    double decrement;
    double lowest; /* the result: infinite if the start is outside the model's domain */
    int iterations;
    bool is_retry;
};

GP_INLINE void gp_fit_request_from(struct gp_fit_state *fit, enum gp_fit_origin origin, double step)
{
    fit->request.origin = origin;
    fit->request.step = step;
}

GP_INLINE void gp_fit_bound_poi(struct gp_fit_state *fit, double low, double high)
{
    fit->request.low = low;
    fit->request.high = high;
}

GP_INLINE void gp_fit_begin(struct gp_fit_state *fit, enum gp_fit_origin origin, double low,
                            double high)
{
    gp_fit_request_from(fit, origin, 0);
    gp_fit_bound_poi(fit, low, high);
    fit->request.barrier = GP_FIT_MIN_BARRIER;
    fit->request.damping = 0;
    fit->low = low;
    fit->high = high;
    fit->nll = INFINITY;
    fit->decrement = INFINITY;
    fit->lowest = INFINITY;
    fit->iterations = 0;
    fit->is_retry = false;
}

GP_INLINE enum gp_fit_status gp_fit_retry(struct gp_fit_state *fit)
{
    if (fit->is_retry) {
        return GP_FIT_FAILED;
    }
    gp_fit_request_from(fit, GP_FROM_START, 0);
    gp_fit_bound_poi(fit, fit->low, fit->high);
    fit->request.barrier = GP_FIT_MAX_BARRIER;
    fit->request.damping = 1;
    fit->is_retry = true;
    return GP_FIT_RUNNING;
}

/* Whether the profile falls from where the parameter of interest is held into [low, high]. */
GP_INLINE bool gp_fit_falls_inward(const struct gp_fit_outcome *outcome, double low, double high)
{
    return outcome->poi_slope < 0 ? outcome->poi < high
                                  : outcome->poi_slope > 0 && outcome->poi > low;
}

/* After a step that gained too little: back to the first bound that it met, or else to the minimum
 * of the parabola through what is known. */
GP_INLINE void gp_fit_backtrack(struct gp_fit_state *fit, const struct gp_fit_outcome *outcome)
{
    const double step = fit->request.step;
    const double promised = step * fit->decrement;
    fit->request.damping = fmin(fmax(4 * fit->request.damping, 1.0), 1e3);
    const double share = 0.5 * promised / (outcome->nll - fit->nll + promised);
    gp_fit_request_from(fit, GP_FROM_ACCEPTED,
                        outcome->first_bound < 0.99 * step
                            ? outcome->first_bound * GP_FIT_OVERSHOOT
                            : step * (share > 0.2 ? fmin(share, 0.6) : 0.2));
}

/* Takes as much of the Newton step as keeps the means positive and the parameter of interest within
 * its bounds. On a bound that parameter is held until the others have converged. */
GP_INLINE enum gp_fit_status gp_fit_take_step(struct gp_fit_state *fit,
                                              const struct gp_fit_outcome *outcome)
{
    const double bound = outcome->poi_step < 0 ? fit->low : fit->high;
    const double to_bound =
        outcome->poi_step != 0 ? (bound - outcome->poi) / outcome->poi_step : INFINITY;
    const double longest = fmin(1.0, to_bound * GP_FIT_OVERSHOOT);
    if (longest == 0) {
        gp_fit_bound_poi(fit, bound, bound);
    }
    if (longest * outcome->shrinkage > 20 && !fit->is_retry) {
        return gp_fit_retry(fit);
    }
    gp_fit_request_from(fit, GP_FROM_TRIAL,
                        longest * outcome->shrinkage > 1 ? 1 / outcome->shrinkage : longest);
    return GP_FIT_RUNNING;
}

/* At a minimum: frees the parameter of interest, lowers the barrier, or ends the fit. */
GP_INLINE enum gp_fit_status gp_fit_settle(struct gp_fit_state *fit,
                                           const struct gp_fit_outcome *outcome)
{
    if (fit->request.low == fit->request.high &&
        gp_fit_falls_inward(outcome, fit->low, fit->high)) {
        gp_fit_bound_poi(fit, fit->low, fit->high);
    } else if (fit->request.barrier > GP_FIT_MIN_BARRIER) {
        fit->request.barrier = fmax(0.0099 * fit->request.barrier, GP_FIT_MIN_BARRIER);
    } else {
        fit->lowest = fmin(fit->lowest, fit->nll - 0.5 * fit->decrement);
        return GP_FIT_CONVERGED;
    }
    gp_fit_request_from(fit, GP_FROM_TRIAL, 0);
    return GP_FIT_RUNNING;
}

/* Takes an iteration's outcome, and sets the next request. A converged fit's minimum is the trial
 * point. `tolerance` bounds what twice the NLL may still gain. */
GP_INLINE enum gp_fit_status gp_fit_advance(struct gp_fit_state *fit,
                                            const struct gp_fit_outcome *outcome, double tolerance)
{
    const double step = fit->request.step;
    const bool is_valid = outcome->nll < INFINITY && fabs(outcome->decrement) < INFINITY;
    const double rounding = 1e-13 * (1 + fit->nll);
    if (step == 0 && !is_valid) {
        return fit->request.origin == GP_FROM_START ? GP_FIT_FAILED : gp_fit_retry(fit);
    }
    if (++fit->iterations > (fit->is_retry ? GP_FIT_MAX_ITERATIONS : GP_FIT_FIRST_ITERATIONS)) {
        return gp_fit_retry(fit);
    }
    /* Armijo's condition. */
    if (step > 0 &&
        !(is_valid && outcome->nll <= fit->nll - 0.1 * step * fit->decrement + rounding)) {
        gp_fit_backtrack(fit, outcome);
        return GP_FIT_RUNNING;
    }
    const double damping = fit->request.damping;
    if (fit->request.origin != GP_FROM_ACCEPTED) {
        fit->request.damping = damping > 0.02 ? damping / 4 : 0;
    }
    /* The slower the decrement falls, the more is left beyond it, as on a shoulder of the NLL. */
    const double pace = fmax(1 - sqrt(fabs(outcome->decrement) / fit->decrement), 1e-3);
    fit->nll = outcome->nll;
    fit->decrement = fabs(outcome->decrement);
    if (fit->request.barrier > GP_FIT_MIN_BARRIER) {
        tolerance = 0.1 * fit->request.barrier;
    } else {
        fit->lowest = fmin(fit->lowest, fit->nll);
    }
    /* Damping hides part of the decrement. So does a mean next to 0, which is so stiff that it can
     * only double at each step. */
    const bool is_minimum =
        fit->decrement * (1 + 10 * damping) < pace * tolerance && outcome->growth < 0.9;
    return is_minimum ? gp_fit_settle(fit, outcome) : gp_fit_take_step(fit, outcome);
}
