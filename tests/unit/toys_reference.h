/* The statistics of gptoys(1), straight from their formulas. No background may be 0. */
#pragma once

#include "lib/jobs/toys/simulation.h"
#include "tests/unit/poisson_reference.h"

/* ln P(N >= n) */
static inline double reference_log_tail(double n, double mean)
{
    long double term = poisson_mass(n, mean);
    long double sum = 0;
    for (int step = 1; term > 1e-19L * sum; step++) {
        sum += term;
        term *= mean / ((long double)n + step);
    }
    return (double)logl(sum);
}

static inline double reference_log_likelihood(const struct gp_table_model *model,
                                              const double *counts, double mu)
{
    double sum = 0;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        const double mean = model->background.counts[bin] + mu * model->signal.counts[bin];
        sum += counts[bin] * log(mean) - mean;
    }
    return sum;
}

static inline double reference_profile(const struct gp_table_model *model,
                                       const struct gp_toy_test_spec *spec, const double *counts)
{
    double low = 0;
    double high = 1e4;
    while (high - low > 1e-9) {
        const double middle = (low + high) / 2;
        double slope = 0;
        for (uint32_t bin = 0; bin < model->bins; bin++) {
            const double s = model->signal.counts[bin];
            slope += counts[bin] * s / (model->background.counts[bin] + middle * s) - s;
        }
        *(slope > 0 ? &low : &high) = middle;
    }
    const double tested_mu = spec->kind == GP_TOY_DISCOVERY ? 0 : spec->tested_mu;
    if (spec->kind == GP_TOY_EXCLUSION && low > tested_mu) {
        return 0;
    }
    return 2 * (reference_log_likelihood(model, counts, low) -
                reference_log_likelihood(model, counts, tested_mu));
}

static inline double reference_bump(const struct gp_table_model *model,
                                    const struct gp_toy_test_spec *spec, const double *counts)
{
    double most = 0;
    for (uint32_t width = spec->min_width; width <= spec->max_width; width++) {
        for (uint32_t first = 0; first + width <= model->bins; first++) {
            double n = 0;
            double b = 0;
            for (uint32_t bin = first; bin < first + width; bin++) {
                n += counts[bin];
                b += model->background.counts[bin];
            }
            most = n > b ? fmax(most, -reference_log_tail(n, b)) : most;
        }
    }
    return most;
}

static inline double reference_cumulative(const struct gp_table_model *model,
                                          enum gp_toy_statistic statistic, const double *counts)
{
    double events = 0;
    double expected = 0;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        events += counts[bin];
        expected += model->background.counts[bin];
    }
    double data = 0;
    double shape = 0;
    double value = 0;
    for (uint32_t bin = 0; bin + 1 < model->bins && events > 0; bin++) {
        const double step = model->background.counts[bin] / expected;
        data += counts[bin] / events;
        shape += step;
        value = statistic == GP_KS
                    ? fmax(value, fabs(data - shape))
                    : value + events * pow(data - shape, 2) * step / (shape * (1 - shape));
    }
    return value;
}

static inline double reference_statistic(const struct gp_table_model *model,
                                         const struct gp_toy_test_spec *spec, const double *counts)
{
    double sum = 0;
    switch (spec->statistic) {
    case GP_LLR:
        sum = reference_log_likelihood(model, counts, spec->tested_mu) -
              reference_log_likelihood(model, counts, 0);
        return (spec->kind == GP_TOY_EXCLUSION ? -2 : 2) * sum;
    case GP_FITMU:
        return reference_profile(model, spec, counts);
    case GP_BUMP:
        return reference_bump(model, spec, counts);
    case GP_KS:
    case GP_AD:
        return reference_cumulative(model, spec->statistic, counts);
    default:
        for (uint32_t bin = 0; bin < model->bins; bin++) {
            const double n = counts[bin];
            const double b = model->background.counts[bin];
            sum += spec->statistic == GP_PEARSON ? (n - b) * (n - b) / b
                                                 : 2 * (b - n + (n > 0 ? n * log(n / b) : 0));
        }
        return sum;
    }
}
