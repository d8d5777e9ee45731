/* The Poisson distribution: its mass function, and an exact sampler for any mean up to 1e15. */
#pragma once

#include "kernels/common/variates.h"

#define GP_POISSON_MAX_MEAN 1e15

/* ln(n!) - ln(sqrt(2 pi n) (n/e)^n) for a whole n >= 1. */
GP_INLINE double gp_stirling_error(double n)
{
    static const double small[] = {
        0.08106146679532726,  0.0413406959554093,    0.02767792568499834,  0.020790672103765093,
        0.016644691189821193, 0.013876128823070748,  0.01189670994589177,  0.010411265261972096,
        0.009255462182712733, 0.00833056343336287,   0.007573675487951841, 0.00694284010720953,
        0.006408994188004207, 0.0059513701127588475, 0.005554733551962801};
    if (n < 16) {
        return small[(int)n - 1];
    }
    const double inverse = 1 / n;
    const double square = inverse * inverse;
    const double tail = 1.0 / 1260 - square * (1.0 / 1680 - square * (1.0 / 1188));
    return inverse * (1.0 / 12 - square * (1.0 / 360 - square * tail));
}

#define GP_GENERIC_BODY "kernels/common/poisson.inc"
#include "kernels/common/generic.h"

/* ln P(N = n), in Loader's form, which keeps its accuracy at large means. */
GP_RARE double gp_poisson_log_mass(double n, double mean)
{
    if (n == 0) {
        return -mean;
    }
    return -gp_half_deviance(n, mean) - gp_stirling_error(n) - 0.5 * gp_log(2 * GP_PI * n);
}

/* Means below 10 are sampled by inversion, and their counts stay below 80 at 64-bit resolution. */
enum { GP_POISSON_INVERSION_BELOW = 10, GP_POISSON_SMALL_REACH = 80 };

/* The count whose upper tail first reaches `tail`, summed from the far end so that nothing cancels.
 */
GP_RARE double gp_poisson_from_upper_tail(double tail, double mean)
{
    int n = GP_POISSON_SMALL_REACH + 20 * (int)(mean / GP_POISSON_INVERSION_BELOW);
    double sum = 0;
    for (; n > 0; n--) {
        sum += gp_exp(gp_poisson_log_mass(n, mean));
        if (sum >= tail) {
            break;
        }
    }
    return n;
}

/* Inversion, for a mean below 64. The top 2^-16 of the distribution takes 64 more bits. */
GP_INLINE double gp_poisson_by_inversion(struct gp_block block, double mean)
{
    if (block.low >> 48 == 0xffff) {
        return gp_poisson_from_upper_tail(0x1p-16 * gp_fine_uniform(block.high), mean);
    }
    /* Scaled by n!, the running difference needs no division. */
    double power = gp_exp(-mean);
    double excess = gp_uniform(block.low) - power;
    double n = 0;
    while (excess >= 0) {
        n++;
        power *= mean;
        excess = excess * n - power;
    }
    return n;
}

/* One trial of transformed rejection (PTRS): the count, or -1 if rejected. */
GP_INLINE double gp_poisson_trial(struct gp_block block, double mean)
{
    bool squeezed;
    const double n = gp_poisson_candidate(block, mean, &squeezed);
    if (squeezed) {
        return n;
    }
    const double margin = 0.5 - fabs(gp_uniform(block.low) - 0.5);
    const double v = gp_fine_uniform(block.high);
    if (n < 0 || (margin < 0.013 && v > margin)) {
        return -1;
    }
    const struct gp_poisson_hat hat = gp_poisson_hat_for(mean);
    const double hat_point = v * hat.height / (hat.a / (margin * margin) + hat.b);
    return gp_log(hat_point) <= gp_poisson_log_mass(n, mean) ? n : -1;
}

/* Draws a count. Each rejection moves on to the next attempt of `place`. */
GP_INLINE double gp_poisson_draw(uint64_t key, uint64_t item, uint64_t place, double mean)
{
    for (;; place += GP_PLACE(0, 1)) {
        const struct gp_block block = gp_philox(key, item, place);
        const double n = mean < GP_POISSON_INVERSION_BELOW ? gp_poisson_by_inversion(block, mean)
                                                           : gp_poisson_trial(block, mean);
        if (n >= 0) {
            return n;
        }
    }
}
