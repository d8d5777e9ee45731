/* An exact binomial sampler for any number of trials below 2^63. Seeded output depends on every
 * operation here. */
#pragma once

#include "kernels/rand/params.h"

enum { GP_BINOMIAL_INVERSION_BELOW = 10 };

/* gp_half_deviance, with count - mean passed as `excess`, since a large count has been rounded. */
GP_INLINE double gp_half_deviance_at(double count, double mean, double excess)
{
    if (mean < 1e8) {
        return gp_half_deviance(count, mean);
    }
    const double x = excess / mean;
    return excess * x * (0.5 - x * (1.0 / 6 - x * (1.0 / 12 - x * (1.0 / 20 - x * (1.0 / 30)))));
}

/* ln P(N = count), in Loader's form. Past a mean of 1e8 it holds within 100 sigma. */
GP_RARE double gp_binomial_log_mass(int64_t trials, double probability, int64_t count,
                                    double excess)
{
    const double all = (double)trials;
    if (count == 0 || count == trials) {
        return all * (count == 0 ? gp_log1p(-probability) : gp_log(probability));
    }
    const double hits = (double)count;
    const double misses = (double)(trials - count);
    return gp_stirling_error(all) - gp_stirling_error(hits) - gp_stirling_error(misses) -
           gp_half_deviance_at(hits, all * probability, excess) -
           gp_half_deviance_at(misses, all * (1 - probability), -excess) -
           0.5 * gp_log(2 * GP_PI * hits * (misses / all));
}

GP_INLINE double gp_binomial_log_mass_at(const struct gp_binomial_params *params, double offset)
{
    return gp_binomial_log_mass(params->trials, params->probability,
                                params->whole + (int64_t)offset, offset - params->fraction);
}

/* Computes the mean as whole + fraction, since trials * probability has more bits than a double. */
GP_INLINE void gp_binomial_split_mean(struct gp_binomial_params *params)
{
    const double most = (double)(params->trials >> 10 << 10);
    const double product = most * params->probability;
    const double rest = (product - floor(product)) + fma(most, params->probability, -product) +
                        (double)(params->trials & 1023) * params->probability;
    params->whole = (int64_t)floor(product) + (int64_t)floor(rest);
    params->fraction = rest - floor(rest);
}

/* Hormann's transformed rejection (BTRS, 1993), with the same safety margins as in poisson.h. */
GP_INLINE struct gp_poisson_hat gp_binomial_hat_for(const struct gp_binomial_params *params)
{
    const double sigma =
        sqrt((double)params->trials * params->probability * (1 - params->probability));
    const double peak =
        gp_exp(gp_binomial_log_mass_at(params, floor(params->fraction + params->probability)));
    struct gp_poisson_hat hat;
    hat.b = 1.15 + 2.53 * sigma;
    hat.a = -0.0873 + 0.0248 * hat.b + 0.01 * params->probability;
    hat.height = 1.01 * (2.83 + 5.1 / hat.b) * sigma * peak;
    hat.squeeze = 0.98 * (0.92 - 4.2 / hat.b);
    return hat;
}

GP_INLINE void gp_binomial_prepare(struct gp_binomial_params *params, int64_t trials,
                                   double probability)
{
    params->trials = trials;
    params->counts_failures = probability > 0.5;
    params->probability = probability > 0.5 ? 1 - probability : probability;
    gp_binomial_split_mean(params);
    if (params->whole < GP_BINOMIAL_INVERSION_BELOW) {
        params->mass_at_zero = gp_exp((double)trials * gp_log1p(-params->probability));
    } else {
        params->hat = gp_binomial_hat_for(params);
    }
}

/* Returns the count, or -1 if rounding has left the sum of the masses below the uniform. The
 * running difference is scaled by count!, so that it needs no division. */
GP_INLINE int64_t gp_binomial_by_inversion(const struct gp_binomial_params *params,
                                           struct gp_block block)
{
    const double odds = params->probability / (1 - params->probability);
    double term = params->mass_at_zero;
    double excess = gp_uniform(block.low) - term;
    int64_t count = 0;
    while (excess >= 0) {
        if (count == params->trials || count == GP_POISSON_SMALL_REACH) {
            return -1;
        }
        term *= (double)(params->trials - count) * odds;
        count++;
        excess = excess * (double)count - term;
    }
    return count;
}

/* One rejection trial. Returns the count, or -1 if it is rejected. */
GP_INLINE int64_t gp_binomial_trial(const struct gp_binomial_params *params, struct gp_block block)
{
    const struct gp_poisson_hat *hat = &params->hat;
    const double u = gp_uniform(block.low) - 0.5;
    const double v = gp_fine_uniform(block.high);
    const double margin = 0.5 - fabs(u);
    const double offset = floor((2 * hat->a / margin + hat->b) * u + (params->fraction + 0.5));
    if (margin >= 0.07 && v <= hat->squeeze) {
        return params->whole + (int64_t)offset;
    }
    /* Beyond 2^50 no mass is left, and the conversion might overflow. */
    if (!(fabs(offset) < 0x1p50 && offset >= (double)-params->whole &&
          offset <= (double)(params->trials - params->whole))) {
        return -1;
    }
    const double above = v * hat->height / (hat->a / (margin * margin) + hat->b);
    return gp_log(above) <= gp_binomial_log_mass_at(params, offset)
               ? params->whole + (int64_t)offset
               : -1;
}
