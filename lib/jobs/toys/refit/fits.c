/* The fits to the observation that a source of refitted toys rests on. */
#include "kernels/common/poisson.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/jobs/toys/refit/source.h"
#include "lib/likelihood/evaluate.h"

void gp_refit_improve(struct gp_refit_source *source, struct gp_profile_point *point,
                      const double *data, const double *from, double low, double high)
{
    struct gp_profile_point *candidate = &source->candidate;
    memcpy(candidate->values, from, source->fitter.compiled.plan.parameter_count * sizeof *from);
    const struct gp_fit_result result =
        gp_fitter_minimise(&source->fitter, data, low, high, candidate->values, candidate->means);
    /* The same minimum, found again, is no improvement. */
    if (result.deviance < point->deviance - 1e-7) {
        const struct gp_profile_point old = *point;
        *point = *candidate;
        point->deviance = result.deviance;
        point->converged = result.converged;
        *candidate = old;
    }
}

static void fit_at(struct gp_refit_source *source, struct gp_profile_point *point,
                   const double *data, const double *nearby, double strength)
{
    point->deviance = INFINITY;
    point->converged = true;
    gp_refit_improve(source, point, data, source->starts, strength, strength);
    gp_refit_improve(source, point, data, nearby, strength, strength);
    source->base.failed_fits += !point->converged;
}

const struct gp_conditional_fits *gp_refit_fits_at(struct gp_refit_source *source, double strength)
{
    struct gp_conditional_fits *fits = &source->latest;
    if (fits->strength != strength) {
        fits->strength = strength;
        fit_at(source, &fits->observed, source->fitter.observed, source->best.values, strength);
        fit_at(source, &fits->asimov, source->background.means, source->background.values,
               strength);
    }
    return fits;
}

static int fit_observation(struct gp_refit_source *source, bool has_signal)
{
    const struct gp_likelihood *model = source->fitter.compiled.model;
    const double *data = source->fitter.observed;
    struct gp_profile_point *best = &source->best;
    struct gp_profile_point *background = &source->background;
    const double start = model->parameters[model->poi].start;
    source->starts[model->poi] = !has_signal ? 0 : start > 0 ? start : 1;
    gp_refit_improve(source, best, data, source->starts, 0, INFINITY);
    /* Other fits set out from a strength of 0, where no expected count is negative. */
    source->starts[model->poi] = 0;
    gp_refit_improve(source, background, data, source->starts, 0, 0);
    if (background->deviance < INFINITY) {
        gp_refit_improve(source, best, data, background->values, 0, INFINITY);
    }
    if (best->deviance == INFINITY) {
        return GP_FAIL("a bin has a count, but nothing is expected there at any strength");
    }
    gp_refit_improve(source, background, data, best->values, 0, 0);
    if (background->deviance == INFINITY) {
        /* A bin with a count has only signal. The nuisances of a vanishing signal stand in. */
        const double vanishing = 1e-12 * best->values[model->poi];
        gp_refit_improve(source, background, data, best->values, vanishing, vanishing);
        background->deviance = INFINITY;
    }
    source->base.failed_fits += !best->converged + !background->converged;
    return GP_OK;
}

static int allocate_points(struct gp_refit_source *source)
{
    struct gp_profile_point *points[] = {
        &source->best,      &source->background, &source->latest.observed, &source->latest.asimov,
        &source->candidate, &source->scratch[0], &source->scratch[1]};
    const size_t parameters = source->fitter.compiled.plan.parameter_count;
    const size_t each = parameters + source->fitter.data_size;
    GP_TRY(GP_ALLOCATE(source->memory, GP_COUNT_OF(points) * each + parameters));
    for (size_t index = 0; index < GP_COUNT_OF(points); index++) {
        double *memory = source->memory + index * each;
        *points[index] = (struct gp_profile_point){INFINITY, true, memory, memory + parameters};
    }
    source->starts = source->memory + GP_COUNT_OF(points) * each;
    source->latest.strength = NAN;
    gp_compiled_starts(&source->fitter.compiled, source->starts);
    return GP_OK;
}

/* Finds the largest strength, and returns whether there is a signal. A model with no observation
 * gets its background for one. */
static bool evaluate_starts(struct gp_refit_source *source, const struct gp_likelihood *model)
{
    double *values = source->scratch[0].values;
    double *without = source->scratch[0].means;
    double *with_signal = source->scratch[1].means;
    for (size_t index = 0; index < model->parameter_names.count; index++) {
        values[index] = model->parameters[index].start;
        source->base.parameters += !model->parameters[index].is_fixed && index != model->poi;
    }
    values[model->poi] = 0;
    gp_likelihood_expected(model, values, without);
    values[model->poi] = 1;
    gp_likelihood_expected(model, values, with_signal);
    double largest = 0;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        largest = fmax(largest, fabs(with_signal[bin] - without[bin]));
    }
    source->base.max_strength = fmin(GP_POISSON_MAX_MEAN / largest, 1e300);
    if (!model->observed) {
        memcpy(source->fitter.observed, without, model->bins * sizeof *without);
    }
    const bool has_signal = largest > 0 || !model->parameters[model->poi].is_fixed;
    source->base.parameters += has_signal;
    return has_signal;
}

/* The background-only fit stands for the inputs that are not listed here. */
static uint32_t digest_inputs(const struct gp_refit_source *source)
{
    const struct gp_likelihood *model = source->fitter.compiled.model;
    const size_t bytes = source->fitter.data_size * sizeof(double);
    uint32_t digest = gp_digest(0, model->counts, model->count_total * sizeof(double));
    for (size_t index = 0; index < model->modifier_count; index++) {
        const struct gp_modifier *modifier = &model->modifiers[index];
        const double numbers[] = {modifier->kind, modifier->parameter, modifier->down,
                                  modifier->up};
        digest = gp_digest(digest, numbers, sizeof numbers);
    }
    for (size_t index = 0; index < model->parameter_names.count; index++) {
        const struct gp_fit_parameter *parameter = &source->fitter.compiled.plan.parameters[index];
        const double numbers[] = {parameter->low, parameter->high, parameter->weight};
        digest = gp_digest(digest, numbers, sizeof numbers);
    }
    digest = gp_digest(digest, source->fitter.observed, bytes);
    return gp_digest(digest, source->background.means, bytes);
}

int gp_refit_source_open(struct gp_refit_source *source, const struct gp_likelihood *model)
{
    *source = (struct gp_refit_source){
        .base = {&gp_refit_source_type, .bins = model->bins, .toys = UINT64_MAX}};
    GP_TRY(gp_fitter_open(&source->fitter, model, model->poi));
    GP_TRY(allocate_points(source));
    const bool has_signal = evaluate_starts(source, model);
    GP_TRY(fit_observation(source, has_signal));
    source->base.toy_draws = model->bins * (1.0 + source->base.parameters);
    source->base.digest = digest_inputs(source);
    source->runner.compiled = &source->fitter.compiled;
    return GP_OK;
}

void gp_refit_source_close(struct gp_refit_source *source)
{
    gp_refit_runner_close(&source->runner);
    gp_fitter_close(&source->fitter);
    free(source->memory);
    *source = (struct gp_refit_source){0};
}
