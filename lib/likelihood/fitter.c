#include "lib/likelihood/fitter.h"

#include "kernels/likelihood/newton.h"
#include "kernels/likelihood/single.h"
#include "lib/base/memory.h"
#include "lib/base/simd.h"

enum { MAX_APPROACHES = 80, MAX_RAISED_COUNT = 1 << 20 };

int gp_fitter_open(struct gp_fitter *fitter, const struct gp_likelihood *model, uint32_t poi)
{
    const size_t parameters = model->parameter_names.count;
    *fitter = (struct gp_fitter){.data_size = model->bins + parameters};
    GP_TRY(gp_likelihood_compile(&fitter->compiled, model, poi));
    GP_TRY(GP_ALLOCATE(fitter->observed, fitter->data_size));
    GP_TRY(GP_ALLOCATE(fitter->work, fitter->compiled.plan.at.size));
    GP_TRY(GP_ALLOCATE(fitter->from, parameters));
    if (model->observed) {
        memcpy(fitter->observed, model->observed, model->bins * sizeof(double));
    }
    for (size_t index = 0; index < parameters; index++) {
        if (fitter->compiled.plan.parameters[index].constraint != GP_FIT_FREE) {
            fitter->observed[model->bins + index] = model->parameters[index].constraint.auxiliary;
        }
    }
    return GP_OK;
}

void gp_fitter_close(struct gp_fitter *fitter)
{
    gp_compiled_likelihood_free(&fitter->compiled);
    free(fitter->observed);
    free(fitter->work);
    free(fitter->from);
    *fitter = (struct gp_fitter){0};
}

static struct gp_fit_result run(struct gp_fitter *fitter, double low, double high, bool is_interior)
{
    const struct gp_fit_plan *plan = &fitter->compiled.plan;
    const struct gp_single_fit task = {fitter->from, low, high, is_interior};
    double nll = INFINITY;
    const bool converged =
        GP_SIMD_CHOOSE(gp_single_fit_kernels)->fit(plan, &task, fitter->work, &nll);
    if (nll < INFINITY) {
        memcpy(fitter->from, fitter->work + plan->at.trial, plan->parameter_count * sizeof(double));
    }
    return (struct gp_fit_result){nll < INFINITY ? 2 * nll : INFINITY, converged};
}

/* Doubles the count of each bin whose mean the last trial made negative. A fit to these counts
 * keeps those means further from 0. */
static void raise_counts(struct gp_fitter *fitter)
{
    const struct gp_fit_plan *plan = &fitter->compiled.plan;
    double *counts = fitter->work + plan->at.data;
    for (uint32_t bin = 0; bin < plan->bin_count; bin++) {
        if (fitter->work[plan->at.expected + bin] < -GP_FIT_MIN_BARRIER &&
            counts[bin] < MAX_RAISED_COUNT) {
            counts[bin] = fmax(2 * counts[bin], 1);
        }
    }
}

/* Moving the parameter of interest to `target` at once has made a mean negative. So it goes there
 * in shorter steps, and after each the others make room. Returns whether it arrived. */
static bool approach(struct gp_fitter *fitter, double target)
{
    double reached = fitter->from[fitter->compiled.plan.poi];
    double share = 1;
    bool is_feasible = run(fitter, reached, reached, true).deviance < INFINITY;
    for (int tries = 0; is_feasible && tries < MAX_APPROACHES; tries++) {
        const double next = share == 1 ? target : reached + share * (target - reached);
        if (run(fitter, next, next, true).deviance == INFINITY) {
            raise_counts(fitter);
            is_feasible = run(fitter, reached, reached, true).deviance < INFINITY;
            share /= 2;
        } else if (share == 1) {
            return true;
        } else {
            reached = next;
            share *= 2;
        }
    }
    return false;
}

static void store_means(const struct gp_fitter *fitter, double *means)
{
    const struct gp_fit_plan *plan = &fitter->compiled.plan;
    for (uint32_t bin = 0; bin < plan->bin_count; bin++) {
        const double expected = fitter->work[plan->at.expected + bin];
        means[bin] = expected > GP_FIT_MIN_MEAN ? expected : 0;
    }
    for (uint32_t index = 0; index < plan->parameter_count; index++) {
        const struct gp_fit_parameter *parameter = &plan->parameters[index];
        const double scale = parameter->constraint == GP_FIT_NORMAL ? 1 : parameter->weight;
        means[plan->bin_count + index] = scale * fitter->from[index];
    }
}

struct gp_fit_result gp_fitter_minimise(struct gp_fitter *fitter, const double *data, double low,
                                        double high, double *values, double *means)
{
    const struct gp_fit_plan *plan = &fitter->compiled.plan;
    const size_t bytes = plan->parameter_count * sizeof *values;
    const double target = fmin(fmax(values[plan->poi], low), high);
    memcpy(fitter->work + plan->at.data, data, fitter->data_size * sizeof *data);
    memcpy(fitter->from, values, bytes);
    struct gp_fit_result result = run(fitter, low, high, false);
    if (result.deviance == INFINITY && target != values[plan->poi] && approach(fitter, target)) {
        memcpy(fitter->work + plan->at.data, data, fitter->data_size * sizeof *data);
        result = run(fitter, low, high, false);
    }
    if (result.deviance == INFINITY) {
        return (struct gp_fit_result){INFINITY, true};
    }
    memcpy(values, fitter->from, bytes);
    if (means) {
        store_means(fitter, means);
    }
    return result;
}

void gp_fitter_move_inside(struct gp_fitter *fitter, const double *means, double *values)
{
    const struct gp_fit_plan *plan = &fitter->compiled.plan;
    const size_t bytes = plan->parameter_count * sizeof *values;
    bool is_on_edge = false;
    for (uint32_t bin = 0; bin < plan->bin_count; bin++) {
        is_on_edge |= means[bin] < GP_FIT_EMPTY_BELOW;
    }
    if (is_on_edge) {
        memcpy(fitter->work + plan->at.data, means, fitter->data_size * sizeof *means);
        memcpy(fitter->from, values, bytes);
        run(fitter, values[plan->poi], values[plan->poi], true);
        memcpy(values, fitter->from, bytes);
    }
}

/* The held value as the kernels see it. Only fixed values, which come before it, bear on that. */
static double whitened(struct gp_fitter *fitter, const double *values, uint32_t index, double value)
{
    memcpy(fitter->from, values, fitter->compiled.plan.parameter_count * sizeof *values);
    fitter->from[index] = value;
    gp_whiten_values(&fitter->compiled, fitter->from);
    return fitter->from[index];
}

int gp_likelihood_fit(const struct gp_likelihood *model, uint32_t held, double held_value,
                      double *values, struct gp_fit_result *result)
{
    const uint32_t poi = held == GP_HOLD_NONE ? model->poi : held;
    const struct gp_model_parameter *parameter = &model->parameters[poi];
    const bool is_held = held != GP_HOLD_NONE || parameter->is_fixed;
    struct gp_fitter fitter;
    const int status = gp_fitter_open(&fitter, model, poi);
    if (status == GP_OK) {
        held_value = held == GP_HOLD_NONE ? values[poi] : held_value;
        const double value = whitened(&fitter, values, poi, held_value);
        gp_whiten_values(&fitter.compiled, values);
        *result = gp_fitter_minimise(&fitter, fitter.observed, is_held ? value : parameter->low,
                                     is_held ? value : parameter->high, values, NULL);
        gp_unwhiten_values(&fitter.compiled, values);
        /* The round trip through the Cholesky factor must not move a value that was given. */
        for (uint32_t index = 0; index < model->parameter_names.count; index++) {
            if (index != poi && model->parameters[index].is_fixed) {
                values[index] = model->parameters[index].start;
            }
        }
        values[poi] = is_held && result->deviance < INFINITY ? held_value : values[poi];
    }
    gp_fitter_close(&fitter);
    return status;
}
