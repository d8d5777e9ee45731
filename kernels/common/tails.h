/* Logarithms of upper tails, which stay finite where the tails themselves underflow. */
#pragma once

#include "kernels/common/poisson.h"

#define GP_ROOT_TWO_PI 0x1.40d931ff62706p+1

/* Mills's ratio P(Z > z) / density(z), for z >= 0, to 1e-13. */
GP_RARE double gp_mills_ratio(double z)
{
    if (z < 2.5) {
        double term = z;
        double sum = z;
        for (int odd = 3; term > 1e-17 * sum; odd += 2) {
            term *= z * z / odd;
            sum += term;
        }
        return 0.5 * GP_ROOT_TWO_PI * gp_exp(0.5 * z * z) - sum;
    }
    double fraction = z;
    for (int depth = 10 + (int)(400 / (z * z)); depth > 0; depth--) {
        fraction = z + depth / fraction;
    }
    return 1 / fraction;
}

/* P(N >= n) / exp(-half deviance), by Temme's expansion of the incomplete gamma function. It is for
 * n over 1e4 and a mean within 5% below it, where the plain sum would be long. */
GP_INLINE double gp_scaled_poisson_tail(double n, double half_deviance)
{
    const double z = sqrt(2 * half_deviance);
    const double eta = -z / sqrt(n);
    const double first =
        -1.0 / 3 + eta * (1.0 / 12 + eta * (-2.0 / 135 + eta * (1.0 / 864 + eta / 2835)));
    const double second = -1.0 / 540 + eta * (-1.0 / 288 + eta / 378);
    return (gp_mills_ratio(z) - (first + second / n) / sqrt(n)) / GP_ROOT_TWO_PI;
}

/* ln P(N >= n), for n above the mean, to 1e-11. */
GP_RARE double gp_poisson_log_tail(double n, double mean)
{
    if (n > 1e4 && mean > 0.95 * n) {
        const double half_deviance = gp_half_deviance(n, mean);
        return gp_log(gp_scaled_poisson_tail(n, half_deviance)) - half_deviance;
    }
    double term = 1;
    double sum = 1;
    for (int step = 1; term > 1e-16 * sum; step++) {
        term *= mean / (n + step);
        sum += term;
    }
    return gp_poisson_log_mass(n, mean) + gp_log(sum);
}
