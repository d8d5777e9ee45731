#include "lib/jobs/fit/profile.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/likelihood/evaluate.h"

#include <math.h>
#include <string.h>

/* Fits converge to 1e-6, so a point that is lower by this much is in another minimum. */
#define MIN_IMPROVEMENT 1e-5

static size_t parameter_count(const struct gp_best_fit *fit)
{
    return fit->model->parameter_names.count;
}

static int fit_from(const struct gp_best_fit *fit, const double *from,
                    const struct gp_profile_point *point, double *values,
                    struct gp_fit_result *result)
{
    memcpy(values, from, parameter_count(fit) * sizeof *values);
    return gp_likelihood_fit(fit->model, point->parameter, point->value, values, result);
}

/* A signal that is negative somewhere may leave a count negative at the strength's own start. The
 * model's check has shown that none is at strength 0. */
static void choose_starts(struct gp_best_fit *fit)
{
    const struct gp_likelihood *model = fit->model;
    for (size_t index = 0; index < parameter_count(fit); index++) {
        fit->starts[index] = model->parameters[index].start;
    }
    gp_likelihood_expected(model, fit->starts, fit->prefit);
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        if (fit->prefit[bin] < 0) {
            fit->starts[model->poi] = fmax(0, model->parameters[model->poi].low);
        }
    }
}

int gp_best_fit_find(struct gp_best_fit *fit, struct gp_likelihood *model, double strength)
{
    struct gp_model_parameter *poi = &model->parameters[model->poi];
    const bool is_held = !isnan(strength);
    const struct gp_profile_point point = {is_held ? model->poi : GP_HOLD_NONE,
                                           .value = is_held ? strength : 0};
    *fit = (struct gp_best_fit){.model = model};
    GP_TRY(GP_ALLOCATE(fit->starts, parameter_count(fit)));
    GP_TRY(GP_ALLOCATE(fit->values, parameter_count(fit)));
    GP_TRY(GP_ALLOCATE(fit->prefit, model->bins));
    choose_starts(fit);
    poi->is_fixed = false;
    GP_TRY(fit_from(fit, fit->starts, &point, fit->values, &fit->result));
    if (is_held) {
        poi->is_fixed = true;
        poi->start = strength;
    }
    return isfinite(fit->result.deviance)
               ? GP_OK
               : GP_FAIL("the likelihood is 0 wherever the fit looked: a bin with events expects "
                         "none, or an expected count is negative");
}

void gp_best_fit_free(struct gp_best_fit *fit)
{
    free(fit->prefit);
    free(fit->starts);
    free(fit->values);
    *fit = (struct gp_best_fit){0};
}

/* `values` has room for two points, and the first becomes the minimum. A fit that holds the
 * strength may be far from the best fit, in the reach of another minimum, so it is also made from
 * the starts. */
static int fit_point(const struct gp_best_fit *fit, struct gp_profile_point *point, double *values)
{
    const struct gp_likelihood *model = fit->model;
    struct gp_fit_result result;
    GP_TRY(fit_from(fit, fit->values, point, values, &result));
    if (point->is_released) {
        if (isfinite(result.deviance)) {
            GP_TRY(gp_likelihood_fit(model, GP_HOLD_NONE, 0, values, &result));
        }
    } else if (point->parameter == model->poi) {
        double *other_values = values + parameter_count(fit);
        struct gp_fit_result other;
        GP_TRY(fit_from(fit, fit->starts, point, other_values, &other));
        const double margin = result.converged ? MIN_IMPROVEMENT : -MIN_IMPROVEMENT;
        if (other.deviance < result.deviance - margin) {
            memcpy(values, other_values, parameter_count(fit) * sizeof *values);
            result = other;
        }
    }
    point->rise = result.deviance - fit->result.deviance;
    point->strength = isfinite(point->rise) ? values[model->poi] : NAN;
    point->converged = result.converged || isinf(point->rise);
    return GP_OK;
}

struct evaluation {
    const struct gp_best_fit *fit;
    struct gp_profile_point *points;
    struct gp_progress progress;
};

static int evaluate_point(void *context, size_t index, int worker)
{
    struct evaluation *evaluation = context;
    struct gp_profile_point *point = &evaluation->points[index];
    if (worker == 0) {
        gp_progress_update(&evaluation->progress, (double)index);
    }
    if (isnan(point->value)) {
        point->rise = NAN;
        point->strength = NAN;
        point->converged = true;
        return GP_OK;
    }
    double *values = NULL;
    GP_TRY(GP_ALLOCATE(values, 2 * parameter_count(evaluation->fit)));
    const int status = fit_point(evaluation->fit, point, values);
    free(values);
    return status;
}

int gp_profile_evaluate(struct gp_best_fit *fit, struct gp_profile_point *points, size_t count)
{
    struct evaluation evaluation = {fit, points, gp_progress_start("fits", (double)count)};
    GP_TRY(gp_parallel_for(count, evaluate_point, &evaluation));
    for (size_t index = 0; index < count; index++) {
        fit->unconverged += !points[index].converged && !points[index].is_released;
        if (points[index].rise < fit->lowest.rise) {
            fit->lowest = points[index];
        }
    }
    return GP_OK;
}

int gp_best_fit_improve(struct gp_best_fit *fit, bool *has_moved)
{
    *has_moved = fit->lowest.rise < -MIN_IMPROVEMENT;
    if (!*has_moved) {
        return GP_OK;
    }
    double *values = NULL;
    GP_TRY(GP_ALLOCATE(values, 2 * parameter_count(fit)));
    int status = fit_point(fit, &fit->lowest, values);
    if (status == GP_OK) {
        const struct gp_profile_point nothing_held = {.parameter = GP_HOLD_NONE};
        status = fit_from(fit, values, &nothing_held, fit->values, &fit->result);
    }
    fit->lowest = (struct gp_profile_point){0};
    fit->unconverged = 0;
    free(values);
    return status;
}

/* The search for an interval's end is on the root of the rise, which is nearly a straight line. */
struct trial {
    double strength;
    double excess; /* of that root over the one sought */
};

static int try_strength(struct gp_best_fit *fit, double strength, double sigmas,
                        struct trial *trial)
{
    struct gp_profile_point point = {.parameter = fit->model->poi, .value = strength};
    GP_TRY(gp_profile_evaluate(fit, &point, 1));
    *trial = (struct trial){strength, sqrt(fmax(0, point.rise)) - sigmas};
    return GP_OK;
}

/* Regula falsi. Every third step bisects, so that the bracket shrinks from both sides, also on a
 * jump to strengths that are not allowed. */
static int narrow_bracket(struct gp_best_fit *fit, double sigmas, struct trial inside,
                          struct trial outside, double *end)
{
    enum { MAX_STEPS = 100 };
    for (int step = 1; step <= MAX_STEPS; step++) {
        const bool bisects = step % 3 == 0 || isinf(outside.excess);
        const double share = bisects ? 0.5 : inside.excess / (inside.excess - outside.excess);
        *end = inside.strength + share * (outside.strength - inside.strength);
        struct trial trial;
        GP_TRY(try_strength(fit, *end, sigmas, &trial));
        if (fabs(trial.excess) < 1e-6 || *end == inside.strength || *end == outside.strength) {
            break;
        }
        *(trial.excess < 0 ? &inside : &outside) = trial;
    }
    return GP_OK;
}

int gp_profile_interval_end(struct gp_best_fit *fit, double sigmas, double step, double *end)
{
    enum { MAX_DOUBLINGS = 40 };
    const struct gp_model_parameter *poi = &fit->model->parameters[fit->model->poi];
    const double best = fit->values[fit->model->poi];
    struct trial inside = {best, -sigmas};
    *end = step < 0 ? poi->low : poi->high;
    for (int doubling = 0; doubling <= MAX_DOUBLINGS && inside.strength != *end; doubling++) {
        const double strength = fmax(poi->low, fmin(poi->high, best + ldexp(step, doubling)));
        struct trial trial;
        GP_TRY(try_strength(fit, strength, sigmas, &trial));
        if (trial.excess > 0) {
            return narrow_bracket(fit, sigmas, inside, trial, end);
        }
        inside = trial;
    }
    return GP_OK;
}
