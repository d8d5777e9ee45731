/* An exact hypergeometric sampler for up to 1e15 balls of each kind, by the methods of binomial.h.
 * Seeded output depends on every operation here. */
#pragma once

#include "kernels/rand/binomial.h"

/* From this mean on the variance is at least 5, as it is wherever a binomial uses its hat. */
enum { GP_URN_INVERSION_BELOW = 20 };

GP_INLINE double gp_urn_part_log_mass(int64_t balls, int64_t drawn, double share)
{
    return gp_binomial_log_mass(balls, share, drawn, fma(-(double)balls, share, (double)drawn));
}

/* ln P(N = count), for a count from 0 to `marked`: two binomial masses over a third, all at the
 * probability that a given ball is drawn. */
GP_INLINE double gp_urn_log_mass(const struct gp_urn_params *urn, int64_t count)
{
    const double share = (double)urn->drawn / (double)urn->total;
    return gp_urn_part_log_mass(urn->marked, count, share) +
           gp_urn_part_log_mass(urn->total - urn->marked, urn->drawn - count, share) -
           gp_urn_part_log_mass(urn->total, urn->drawn, share);
}

/* The hat of a binomial with the same variance and skewness, raised by 2%. */
GP_INLINE struct gp_poisson_hat gp_urn_hat_for(const struct gp_urn_params *urn, double mean)
{
    const double total = (double)urn->total;
    const double marked = (double)urn->marked / total;
    const double drawn = (double)urn->drawn / total;
    const double sigma = sqrt(mean * (1 - marked) * (1 - drawn) * (total / (total - 1)));
    const double mode = floor((double)(urn->marked + 1) * ((double)(urn->drawn + 1) / (total + 2)));
    struct gp_poisson_hat hat;
    hat.b = 1.15 + 2.53 * sigma;
    hat.a = -0.0873 + 0.0248 * hat.b + 0.005 * (1 - (1 - 2 * marked) * (1 - 2 * drawn));
    hat.height = 1.02 * (2.83 + 5.1 / hat.b) * sigma * gp_exp(gp_urn_log_mass(urn, (int64_t)mode));
    hat.squeeze = 0.96 * (0.92 - 4.2 / hat.b);
    return hat;
}

/* The distribution's symmetries make marked <= drawn <= total / 2. */
GP_INLINE void gp_urn_reduce(struct gp_urn_params *urn, int64_t good, int64_t bad, int64_t draws)
{
    urn->total = good + bad;
    urn->origin = 0;
    urn->sign = 1;
    if (good > bad) { /* count the bad balls */
        urn->origin = draws;
        urn->sign = -1;
        good = bad;
    }
    if (2 * draws > urn->total) { /* count those that stay in the urn */
        urn->origin += urn->sign * good;
        urn->sign = -urn->sign;
        draws = urn->total - draws;
    }
    urn->marked = good < draws ? good : draws;
    urn->drawn = good < draws ? draws : good;
}

GP_INLINE void gp_urn_prepare(struct gp_urn_params *urn, int64_t good, int64_t bad, int64_t draws)
{
    gp_urn_reduce(urn, good, bad, draws);
    const double mean =
        urn->marked ? (double)urn->marked * ((double)urn->drawn / (double)urn->total) : 0;
    urn->whole = (int64_t)mean;
    urn->fraction = mean - floor(mean);
    if (urn->whole < GP_URN_INVERSION_BELOW) {
        urn->mass_at_zero = urn->marked ? gp_exp(gp_urn_log_mass(urn, 0)) : 1;
    } else {
        urn->hat = gp_urn_hat_for(urn, mean);
    }
}

/* Returns the count, or -1 if rounding has left the sum of the masses below the uniform. */
GP_INLINE int64_t gp_urn_by_inversion(const struct gp_urn_params *urn, struct gp_block block)
{
    const int64_t others = urn->total - urn->marked - urn->drawn;
    double mass = urn->mass_at_zero;
    double excess = gp_uniform(block.low) - mass;
    int64_t count = 0;
    while (excess >= 0) {
        if (count == urn->marked || count == GP_POISSON_SMALL_REACH) {
            return -1;
        }
        mass *= (double)(urn->marked - count) * (double)(urn->drawn - count) /
                ((double)(count + 1) * (double)(others + count + 1));
        count++;
        excess -= mass;
    }
    return count;
}

/* One trial. Returns the count of marked balls, or -1 if it is rejected. */
GP_INLINE int64_t gp_urn_trial(const struct gp_urn_params *urn, struct gp_block block)
{
    if (urn->whole < GP_URN_INVERSION_BELOW) {
        return gp_urn_by_inversion(urn, block);
    }
    const struct gp_poisson_hat *hat = &urn->hat;
    const double u = gp_uniform(block.low) - 0.5;
    const double v = gp_fine_uniform(block.high);
    const double margin = 0.5 - fabs(u);
    const double count =
        (double)urn->whole + floor((2 * hat->a / margin + hat->b) * u + (urn->fraction + 0.5));
    if (!(count >= 0 && count <= (double)urn->marked)) {
        return -1;
    }
    const double above = v * hat->height / (hat->a / (margin * margin) + hat->b);
    return (margin >= 0.07 && v <= hat->squeeze) ||
                   gp_log(above) <= gp_urn_log_mass(urn, (int64_t)count)
               ? (int64_t)count
               : -1;
}
