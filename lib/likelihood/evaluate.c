/* The formulae as they are written, with no regard for speed: the fitter is tested against them. */
#include "lib/likelihood/evaluate.h"

#include "kernels/common/poisson.h"
#include "lib/base/memory.h"
#include "lib/likelihood/interpolation.h"
#include "lib/stats/cholesky.h"

/* The product of the factors that are the same in all the sample's bins. */
static double common_factor(const struct gp_likelihood *model, const struct gp_sample *sample,
                            const double *values)
{
    double factor = 1;
    for (size_t index = 0; index < sample->modifier_count; index++) {
        const struct gp_modifier *modifier = &model->modifiers[sample->first_modifier + index];
        if (modifier->kind != GP_BIN_FACTOR && modifier->kind != GP_HISTOSYS) {
            factor *= gp_modifier_factor(modifier, values[modifier->parameter]).value;
        }
    }
    return factor;
}

/* The sample's count in one of its own bins, before the common factor. */
static double bin_count(const struct gp_likelihood *model, const struct gp_sample *sample,
                        const double *values, uint32_t bin)
{
    double shifted = model->counts[sample->nominal + bin];
    double factor = 1;
    for (size_t index = 0; index < sample->modifier_count; index++) {
        const struct gp_modifier *modifier = &model->modifiers[sample->first_modifier + index];
        if (modifier->kind == GP_BIN_FACTOR) {
            factor *= values[modifier->parameter + bin];
        } else if (modifier->kind == GP_HISTOSYS) {
            const double x = values[modifier->parameter];
            shifted += gp_modifier_shift(model, sample, modifier, bin, x).value;
        }
    }
    return shifted * factor;
}

void gp_likelihood_expected(const struct gp_likelihood *model, const double *values,
                            double *expected)
{
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        expected[bin] = 0;
    }
    for (size_t index = 0; index < model->sample_count; index++) {
        const struct gp_sample *sample = &model->samples[index];
        const double factor = common_factor(model, sample, values);
        for (uint32_t bin = 0; bin < sample->bins; bin++) {
            expected[sample->first_bin + bin] += factor * bin_count(model, sample, values, bin);
        }
    }
}

/* 2 (mean - n ln mean + ln n!), as the deviance plus the term's value at mean = n. Summed as it
 * stands it would lose 1e-3 at n = 2e11, which published shapesys constraints reach. */
static double poisson_term(double n, double mean)
{
    enum { STIRLING_FROM = 16 };
    if (n == 0) {
        return 2 * mean;
    }
    if (mean <= 0) {
        return INFINITY;
    }
    int sign = 0;
    const double at_minimum = n < STIRLING_FROM ? n - n * gp_log(n) + lgamma_r(n + 1, &sign)
                                                : gp_stirling_error(n) + gp_log(2 * GP_PI * n) / 2;
    return 2 * (gp_half_deviance(n, mean) + at_minimum);
}

static double normal_term(double distance, double sigma)
{
    return (distance / sigma) * (distance / sigma) + gp_log(2 * GP_PI) + 2 * gp_log(sigma);
}

/* x' V^-1 x + ln det(2 pi V). With V = F F', each x is normal given those before it, and its width
 * is the diagonal entry of F. `pulls` is room for F^-1 x. */
static double joint_term(const struct gp_cholesky *cholesky, const double *x, double *pulls)
{
    double sum = 0;
    for (size_t step = 0; step < cholesky->rank; step++) {
        const double *row = cholesky->factor + cholesky->pivots[step] * cholesky->size;
        double distance = x[cholesky->pivots[step]];
        for (size_t earlier = 0; earlier < step; earlier++) {
            distance -= row[earlier] * pulls[earlier];
        }
        pulls[step] = distance / row[step];
        sum += normal_term(distance, row[step]);
    }
    return sum;
}

static int add_joint_term(const struct gp_likelihood *model, const double *values, double *sum)
{
    const double *x = values + model->parameter_names.count - model->joint_count;
    struct gp_cholesky cholesky;
    double *pulls = NULL;
    int status = gp_cholesky_factor(&cholesky, model->covariance, model->joint_count);
    if (status == GP_OK) {
        status = GP_ALLOCATE(pulls, model->joint_count);
    }
    if (status == GP_OK) {
        *sum += joint_term(&cholesky, x, pulls);
    }
    free(pulls);
    gp_cholesky_free(&cholesky);
    return status;
}

int gp_likelihood_twice_nll(const struct gp_likelihood *model, const double *values,
                            double *twice_nll)
{
    double *expected = NULL;
    GP_TRY(GP_ALLOCATE(expected, model->bins));
    gp_likelihood_expected(model, values, expected);
    *twice_nll = 0;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        *twice_nll += poisson_term(model->observed[bin], expected[bin]);
    }
    free(expected);
    for (size_t index = 0; index < model->parameter_names.count; index++) {
        const struct gp_nuisance_term *term = &model->parameters[index].constraint;
        if (term->kind == GP_NORMAL_CONSTRAINT) {
            *twice_nll += normal_term(values[index] - term->auxiliary, term->sigma);
        } else if (term->kind == GP_POISSON_CONSTRAINT) {
            *twice_nll += poisson_term(term->auxiliary, term->tau * values[index]);
        }
    }
    return model->joint_count ? add_joint_term(model, values, twice_nll) : GP_OK;
}
