/* The large-sample distributions of the profile statistics, for a strength that cannot be negative
 * (Cowan, Cranmer, Gross and Vitells, 2011). */
#include "kernels/common/elementary.h"
#include "lib/jobs/toys/refit/source.h"
#include "lib/stats/inference.h"

/* How many sigma the strength lies from 0: the root of qtilde for the background's Asimov data. */
static double separation(struct gp_toy_source *source, double strength)
{
    const double deviance =
        gp_refit_fits_at((struct gp_refit_source *)source, strength)->asimov.deviance;
    return sqrt(fmax(deviance, 1e-20));
}

/* How many sigma the fitted strength, were it free to be negative, lies below the tested one. */
static double deficit(double value, double separation)
{
    return value <= separation * separation ? sqrt(value)
                                            : (value + separation * separation) / (2 * separation);
}

/* The bins, less the nuisances that only they determine. */
static double degrees_of_freedom(const struct gp_refit_source *source)
{
    const struct gp_fit_plan *plan = &source->fitter.compiled.plan;
    double degrees = plan->bin_count;
    for (uint32_t index = 0; index < plan->parameter_count; index++) {
        const struct gp_fit_parameter *parameter = &plan->parameters[index];
        degrees -= index != plan->poi && parameter->constraint == GP_FIT_FREE &&
                   parameter->low < parameter->high;
    }
    return degrees;
}

double gp_refit_asymptotic_log_p(struct gp_toy_source *source, const struct gp_toy_test_spec *spec,
                                 double value)
{
    if (spec->statistic == GP_SATURATED) {
        return gp_chi_squared_log_tail(value, degrees_of_freedom((struct gp_refit_source *)source));
    }
    const double above = gp_normal_log_tail(sqrt(value));
    if (spec->kind == GP_TOY_DISCOVERY || spec->tested_mu == 0) {
        return above;
    }
    const double apart = separation(source, spec->tested_mu);
    if (value == INFINITY || apart == INFINITY) {
        return spec->true_mu == 0 ? 0 : -INFINITY;
    }
    const double below =
        gp_normal_log_tail(deficit(value, apart) - (spec->true_mu == 0 ? apart : 0));
    return spec->kind == GP_TOY_EXCLUSION ? below : above + gp_log1p(gp_exp(below - above));
}

double gp_refit_asymptotic_log_cls(struct gp_toy_source *source, double strength, int sigmas)
{
    return gp_normal_log_tail(separation(source, strength) - sigmas) - gp_normal_log_tail(-sigmas);
}
