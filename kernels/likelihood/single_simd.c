/* The scalar fitter. It is built for each instruction set only to get fused multiply-adds. */
#include "kernels/likelihood/fit.h"
#include "kernels/likelihood/single.h"

/* Tighter than a toy's, since the parameters are printed. */
#define TOLERANCE 1e-11

static __attribute__((noinline)) struct gp_fit_outcome iterate(const struct gp_fit_plan *plan,
                                                               const double *start, double *work,
                                                               const struct gp_fit_request *request)
{
    gp_fit_iterate(plan, start, work, request);
    return gp_fit_sum_up(plan, work);
}

static bool fit(const struct gp_fit_plan *plan, const struct gp_single_fit *task, double *work,
                double *nll)
{
    struct gp_fit_state state;
    enum gp_fit_status status = GP_FIT_RUNNING;
    gp_fit_begin(&state, GP_FROM_START, task->low, task->high);
    if (task->stays_interior) {
        gp_fit_retry(&state);
    }
    while (status == GP_FIT_RUNNING) {
        const struct gp_fit_outcome outcome = iterate(plan, task->start, work, &state.request);
        /* Rounding or slow convergence may keep the tight tolerance out of reach. */
        const bool is_late = state.iterations > GP_FIT_FIRST_ITERATIONS / 2;
        status = gp_fit_advance(&state, &outcome, is_late ? 0.1 * GP_FIT_TOLERANCE : TOLERANCE);
        if (task->stays_interior && state.request.barrier < GP_FIT_MAX_BARRIER) {
            *nll = state.nll;
            return true;
        }
    }
    *nll = state.nll;
    if (status == GP_FIT_FAILED && state.nll < INFINITY) {
        /* Return to the last accepted point, and evaluate it with no barrier. */
        gp_fit_request_from(&state, GP_FROM_ACCEPTED, 0);
        state.request.barrier = GP_FIT_MIN_BARRIER;
        *nll = iterate(plan, task->start, work, &state.request).nll;
    }
    return status == GP_FIT_CONVERGED;
}

const struct gp_single_fit_kernels GP_SIMD_TABLE(gp_single_fit_kernels) = {fit};
