/* The profile statistics, and the ensembles of refitted toys that they are compared with. */
#include "lib/jobs/toys/refit/source.h"

#include "kernels/common/poisson.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/jobs/toys/refit/proposal.h"

struct refit_ensemble {
    struct gp_toy_ensemble base;
    struct gp_refit_job job;
    double threshold;
    double memory[]; /* the job's start, means and tilts */
};

/* The strength that a test holds in its first fit. */
static double tested_strength(const struct gp_toy_test_spec *spec)
{
    return spec->kind == GP_TOY_DISCOVERY ? 0 : spec->tested_mu;
}

static int observe(struct gp_toy_source *base, const struct gp_toy_test_spec *spec,
                   struct gp_toy_observed *observed)
{
    struct gp_refit_source *source = (struct gp_refit_source *)base;
    const double tested = tested_strength(spec);
    const double mu_hat = source->best.values[source->fitter.compiled.plan.poi];
    const double held = tested == 0 ? source->background.deviance
                                    : gp_refit_fits_at(source, tested)->observed.deviance;
    const bool is_zero = mu_hat == tested || (spec->kind == GP_TOY_EXCLUSION && mu_hat > tested);
    *observed = (struct gp_toy_observed){.is_impossible = held == INFINITY, .mu_hat = mu_hat};
    observed->value = spec->statistic == GP_SATURATED ? fmax(held, 0)
                      : is_zero                       ? 0
                                                      : fmax(held - source->best.deviance, 0);
    return GP_OK;
}

/* Fits converge to 1e-6, so equal statistics may differ by a little more. */
static double tie_threshold(const struct gp_toy_ensemble *ensemble, double value)
{
    (void)ensemble;
    return value < INFINITY ? value - 1e-5 * fmax(1, value) : value;
}

/* `means` has the bins' counts, and then the parameters' auxiliary measurements. */
static int check_drawable(const struct gp_fitter *fitter, const double *means)
{
    const struct gp_likelihood *model = fitter->compiled.model;
    for (size_t item = 0; item < fitter->data_size; item++) {
        if (means[item] <= GP_POISSON_MAX_MEAN) {
            continue;
        }
        if (item < model->bins) {
            return GP_FAIL("toys cannot be drawn with an expected count above 1e15");
        }
        const char *name = gp_keys_text(&model->parameter_names, item - model->bins);
        return GP_FAIL("toys cannot be drawn for %s, whose constraint is above 1e15; hold it with "
                       "--fix",
                       gp_quote_string(name).text);
    }
    return GP_OK;
}

/* Toys take the nuisances fitted to the observation at their true strength. Every toy's fit starts
 * from the fit to the data that they expect. */
static int set_truth(struct gp_refit_source *source, struct refit_ensemble *ensemble)
{
    const double truth = ensemble->base.spec.true_mu;
    const double tested = ensemble->job.tested;
    const size_t parameters = ensemble->job.plan.parameter_count;
    const struct gp_profile_point *generating =
        truth == 0 ? &source->background : &gp_refit_fits_at(source, truth)->observed;
    if (truth != 0 && generating->deviance == INFINITY) {
        return GP_FAIL("at a strength of %s an expected count is negative", gp_show(truth).text);
    }
    const struct gp_profile_point *start = generating;
    if (truth != tested) {
        start = truth == 0 ? &gp_refit_fits_at(source, tested)->asimov : &source->background;
    }
    /* Where the tested strength allows no point, every toy's statistic is infinite. */
    start = start->deviance < INFINITY ? start : generating;
    memcpy(ensemble->memory, start->values, parameters * sizeof(double));
    gp_fitter_move_inside(&source->fitter, start->means, ensemble->memory);
    memcpy(ensemble->memory + parameters, generating->means,
           source->fitter.data_size * sizeof(double));
    return check_drawable(&source->fitter, generating->means);
}

static int open_ensemble(struct gp_toy_source *base, const struct gp_toy_test_spec *spec,
                         double value, enum gp_toy_sampling sampling,
                         struct gp_toy_ensemble **opened)
{
    struct gp_refit_source *source = (struct gp_refit_source *)base;
    const struct gp_fit_plan *plan = &source->fitter.compiled.plan;
    const bool is_weighted = sampling == GP_SAMPLE_BY_IMPORTANCE && spec->statistic != GP_SATURATED;
    const size_t table = (is_weighted ? GP_REFIT_COMPONENTS : 1) * source->fitter.data_size;
    struct refit_ensemble *ensemble =
        gp_allocate(1, sizeof *ensemble + (plan->parameter_count + 2 * table) * sizeof(double));
    if (!ensemble) {
        return GP_FAILED;
    }
    *opened = &ensemble->base;
    double *means = ensemble->memory + plan->parameter_count;
    ensemble->base = (struct gp_toy_ensemble){base, .spec = *spec};
    ensemble->threshold = tie_threshold(&ensemble->base, value);
    ensemble->job =
        (struct gp_refit_job){.plan = *plan,
                              .tested = tested_strength(spec),
                              .high = spec->kind == GP_TOY_EXCLUSION ? spec->tested_mu : INFINITY,
                              .is_saturated = spec->statistic == GP_SATURATED,
                              .start = ensemble->memory,
                              .components = 1,
                              .means = means,
                              .tilts = means + table};
    GP_TRY(set_truth(source, ensemble));
    return is_weighted ? gp_refit_propose(&ensemble->base, &ensemble->job, ensemble->threshold,
                                          means, means + table)
                       : GP_OK;
}

static void close_ensemble(struct gp_toy_ensemble *ensemble)
{
    free(ensemble);
}

static int run(struct gp_toy_engine *engine, const struct gp_toy_ensemble *base, uint64_t stream,
               struct gp_span toys, struct gp_toy_sink sink)
{
    const struct refit_ensemble *ensemble = (const struct refit_ensemble *)base;
    struct gp_refit_source *source = (struct gp_refit_source *)base->source;
    struct gp_refit_request request = {ensemble->job, base->spec.true_mu, ensemble->threshold, toys,
                                       .sink = sink};
    request.job.key = gp_random_key(engine->seed, GP_DOMAIN_TOYS, stream);
    return gp_refit_run(&source->runner, engine, &request);
}

/* Opening the source has shown that some strength fits. */
static int check_fittable(const struct gp_toy_source *source)
{
    (void)source;
    return GP_OK;
}

/* The strength that the background's expected data would exclude at one sigma. */
static double strength_scale(struct gp_toy_source *base, double near)
{
    (void)near;
    struct gp_refit_source *source = (struct gp_refit_source *)base;
    struct gp_profile_point *point = &source->scratch[0];
    double strength = base->max_strength / GP_POISSON_MAX_MEAN;
    for (int tries = 0; source->strength_scale == 0; tries++) {
        point->deviance = INFINITY;
        gp_refit_improve(source, point, source->background.means, source->background.values,
                         strength, strength);
        const double ratio = fmin(fmax(1 / sqrt(fabs(point->deviance)), 0.1), 100);
        strength *= ratio;
        if (strength > base->max_strength || fabs(ratio - 1) < 0.2 || tries == 30) {
            source->strength_scale = strength > base->max_strength ? INFINITY : strength;
        }
    }
    return source->strength_scale;
}

const struct gp_toy_source_type gp_refit_source_type = {
    .observe = observe,
    .open = open_ensemble,
    .close = close_ensemble,
    .run = run,
    .tie_threshold = tie_threshold,
    .check_fittable = check_fittable,
    .strength_scale = strength_scale,
    .asymptotic_log_p = gp_refit_asymptotic_log_p,
    .asymptotic_log_cls = gp_refit_asymptotic_log_cls};
