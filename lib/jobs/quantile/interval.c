#include "lib/jobs/quantile/interval.h"

#include "kernels/common/elementary.h"
#include "lib/stats/inference.h"

/* Above this standard deviation an expansion, whose error falls as its inverse square, is right to
 * 1e-5 of a rank. Below it the masses are added up. */
enum { MAX_SUMMED_SIGMA = 3000 };

struct binomial {
    uint64_t trials;
    double p;
    double q;
    uint64_t whole; /* the mean is whole + fraction */
    double fraction;
};

/* P(K = k + 1) / P(K = k) */
static double mass_ratio(const struct binomial *law, uint64_t k)
{
    return (double)(law->trials - k) * law->p / ((double)(k + 1) * law->q);
}

/* The masses are relative to the mode's. The slack lets a tail of exactly alpha count as within. */
static uint64_t depth_by_sums(const struct binomial *law, double alpha)
{
    const uint64_t mode = law->whole + (law->whole < law->trials && law->fraction > law->q);
    const double negligible = alpha * 1e-17;
    double total = 1;
    double mass = 1;
    for (uint64_t k = mode; k < law->trials && mass > negligible; k++) {
        mass *= mass_ratio(law, k);
        total += mass;
    }
    uint64_t k = mode;
    for (mass = 1; k > 0; k--) {
        const double lower = mass / mass_ratio(law, k - 1);
        if (lower < negligible) {
            break;
        }
        mass = lower;
        total += mass;
    }
    double tail = mass;
    while (tail <= alpha * total * (1 + 1e-12)) {
        mass *= mass_ratio(law, k++);
        tail += mass;
    }
    return k;
}

/* Cornish and Fisher's quantile to the second order, with Sheppard's correction for the lattice. */
static uint64_t depth_by_expansion(const struct binomial *law, double sigma, double alpha)
{
    const double z = -gp_significance(gp_log(alpha));
    const double skew = law->q - law->p;
    const double second = (1 - 6 * law->p * law->q) * (z * z - 3) / 24 -
                          skew * skew * (2 * z * z - 5) / 36 - 1.0 / 24;
    const double offset = sigma * z + skew * (z * z - 1) / 6 + z * second / sigma;
    return law->whole + (uint64_t)(int64_t)floor(law->fraction + offset + 0.5);
}

/* The least k with P(K <= k) > alpha. */
static uint64_t depth(const struct binomial *law, double alpha)
{
    const double sigma = sqrt((double)law->trials * law->p * law->q);
    return sigma > MAX_SUMMED_SIGMA ? depth_by_expansion(law, sigma, alpha)
                                    : depth_by_sums(law, alpha);
}

struct gp_interval_depths gp_interval_depths(uint64_t count,
                                             const struct gp_probability *probability, double alpha)
{
    const struct gp_mixed_number one = gp_probability_position(probability, 1, 0, 1);
    const struct gp_mixed_number mean = gp_probability_position(probability, count, 0, 1);
    const double p = probability->value;
    const double q = one.whole ? 0 : one.complement / GP_LIMB_BASE;
    const struct binomial below = {count, p, q, mean.whole, mean.fraction / GP_LIMB_BASE};
    const struct binomial above = {count, q, p, count - mean.whole - !mean.is_whole,
                                   mean.is_whole ? 0 : mean.complement / GP_LIMB_BASE};
    return (struct gp_interval_depths){depth(&below, alpha), depth(&above, alpha)};
}
