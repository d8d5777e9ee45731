/* An exact binomial sampler for any number of trials below 2^63. Every operation here is part of a
 * permanent stream. */
#ifndef GP_RAND_BINOMIAL_H
#define GP_RAND_BINOMIAL_H

#include "kernels/rand/law.h"

enum { GP_BINOMIAL_INVERSION_BELOW = 10 };

/* gp_half_deviance, given count - mean too, which a large count has lost in its rounding. */
GP_INLINE double gp_half_deviance_at(double count, double mean, double excess)
{
    if (mean < 1e8) {
        return gp_half_deviance(count, mean);
    }
    const double x = excess / mean;
    return excess * x * (0.5 - x * (1.0 / 6 - x * (1.0 / 12 - x * (1.0 / 20 - x * (1.0 / 30)))));
}

/* ln P(N = count), in Loader's form. Past a mean of 1e8 it holds within 100 sigma. */
GP_RARE double gp_binomial_log_mass(int64_t trials, double chance, int64_t count, double excess)
{
    const double all = (double)trials;
    if (count == 0 || count == trials) {
        return all * (count == 0 ? gp_log1p(-chance) : gp_log(chance));
    }
    const double hits = (double)count;
    const double misses = (double)(trials - count);
    return gp_stirling_error(all) - gp_stirling_error(hits) - gp_stirling_error(misses) -
           gp_half_deviance_at(hits, all * chance, excess) -
           gp_half_deviance_at(misses, all * (1 - chance), -excess) -
           0.5 * gp_log(2 * GP_PI * hits * (misses / all));
}

GP_INLINE double gp_binomial_log_mass_at(const struct gp_binomial_law *law, double offset)
{
    return gp_binomial_log_mass(law->trials, law->chance, law->whole + (int64_t)offset,
                                offset - law->fraction);
}

/* The product of trials and chance has more bits than a double, and all of them count. */
GP_INLINE void gp_binomial_split_mean(struct gp_binomial_law *law)
{
    const double most = (double)(law->trials >> 10 << 10);
    const double product = most * law->chance;
    const double rest = (product - floor(product)) + fma(most, law->chance, -product) +
                        (double)(law->trials & 1023) * law->chance;
    law->whole = (int64_t)floor(product) + (int64_t)floor(rest);
    law->fraction = rest - floor(rest);
}

/* Hormann's transformed rejection (BTRS, 1993), with the same safety margins as in poisson.h. */
GP_INLINE struct gp_poisson_hat gp_binomial_hat_for(const struct gp_binomial_law *law)
{
    const double sigma = sqrt((double)law->trials * law->chance * (1 - law->chance));
    const double peak = gp_exp(gp_binomial_log_mass_at(law, floor(law->fraction + law->chance)));
    struct gp_poisson_hat hat;
    hat.b = 1.15 + 2.53 * sigma;
    hat.a = -0.0873 + 0.0248 * hat.b + 0.01 * law->chance;
    hat.height = 1.01 * (2.83 + 5.1 / hat.b) * sigma * peak;
    hat.squeeze = 0.98 * (0.92 - 4.2 / hat.b);
    return hat;
}

GP_INLINE void gp_binomial_prepare(struct gp_binomial_law *law, int64_t trials, double chance)
{
    law->trials = trials;
    law->counts_failures = chance > 0.5;
    law->chance = chance > 0.5 ? 1 - chance : chance;
    gp_binomial_split_mean(law);
    if (law->whole < GP_BINOMIAL_INVERSION_BELOW) {
        law->chance_of_none = gp_exp((double)trials * gp_log1p(-law->chance));
    } else {
        law->hat = gp_binomial_hat_for(law);
    }
}

/* The count, or -1 if rounding has left the masses' sum short of the uniform. Scaled by count!, the
 * running difference needs no division. */
GP_INLINE int64_t gp_binomial_by_inversion(const struct gp_binomial_law *law, struct gp_block block)
{
    const double odds = law->chance / (1 - law->chance);
    double term = law->chance_of_none;
    double excess = gp_uniform(block.low) - term;
    int64_t count = 0;
    while (excess >= 0) {
        if (count == law->trials || count == GP_POISSON_SMALL_REACH) {
            return -1;
        }
        term *= (double)(law->trials - count) * odds;
        count++;
        excess = excess * (double)count - term;
    }
    return count;
}

/* The count, or -1. */
GP_INLINE int64_t gp_binomial_trial(const struct gp_binomial_law *law, struct gp_block block)
{
    const struct gp_poisson_hat *hat = &law->hat;
    const double u = gp_uniform(block.low) - 0.5;
    const double v = gp_fine_uniform(block.high);
    const double margin = 0.5 - fabs(u);
    const double offset = floor((2 * hat->a / margin + hat->b) * u + (law->fraction + 0.5));
    if (margin >= 0.07 && v <= hat->squeeze) {
        return law->whole + (int64_t)offset;
    }
    /* Beyond 2^50 no mass is left, and the conversion might overflow. */
    if (!(fabs(offset) < 0x1p50 && offset >= (double)-law->whole &&
          offset <= (double)(law->trials - law->whole))) {
        return -1;
    }
    const double above = v * hat->height / (hat->a / (margin * margin) + hat->b);
    return gp_log(above) <= gp_binomial_log_mass_at(law, offset) ? law->whole + (int64_t)offset
                                                                 : -1;
}

#endif
