/* The cumulative distribution functions of gprand's distributions, the slow and obvious way. */
#pragma once

#include "lib/jobs/rand/distribution.h"

static inline long double normal_cdf(long double z)
{
    return erfcl(-z / sqrtl(2)) / 2;
}

/* P(a, x) by its power series. Past a shape of 1e8 the skew is too small for a test to see. */
static inline long double gamma_cdf(long double a, long double x)
{
    if (a > 1e8) {
        return normal_cdf((x - a) / sqrtl(a));
    }
    long double term = expl(a * logl(x) - x - lgammal(a + 1));
    long double sum = 0;
    for (int n = 1; term > sum * 1e-20L; n++) {
        sum += term;
        term *= x / (a + n);
    }
    return sum;
}

/* I_x(a, b) by its hypergeometric series. `y` is 1 - x. */
static inline long double beta_cdf(long double a, long double b, long double x, long double y)
{
    if (x > 0.5) {
        return 1 - beta_cdf(b, a, y, x);
    }
    long double term =
        expl(a * logl(x) + b * logl(y) + lgammal(a + b) - lgammal(a + 1) - lgammal(b));
    long double sum = 0;
    for (int n = 0; term > sum * 1e-20L; n++) {
        sum += term;
        term *= x * (a + b + n) / (a + 1 + n);
    }
    return sum;
}

static inline long double binomial_cdf(long double n, long double p, long double k)
{
    if (n * p * (1 - p) > 1e8) {
        return normal_cdf((k + 0.5 - n * p) / sqrtl(n * p * (1 - p)));
    }
    if (n > 1e12) {
        return 1 - gamma_cdf(k + 1, n * p);
    }
    return k >= n ? 1 : beta_cdf(n - k, k + 1, 1 - p, p);
}

static inline long double t_cdf(long double freedom, long double x)
{
    const long double sum = freedom + x * x;
    const long double tail = freedom > 1e8
                                 ? normal_cdf(-fabsl(x))
                                 : beta_cdf(freedom / 2, 0.5, freedom / sum, x * x / sum) / 2;
    return x < 0 ? tail : 1 - tail;
}

/* P(X <= x) */
static inline long double distribution_cdf(const struct gp_distribution *distribution,
                                           long double x)
{
    const union gp_parameter *parameters = distribution->parameters.items;
    const long double a = parameters[0].real;
    const long double b = parameters[1].real;
    switch (distribution->kind) {
    case GP_DIST_BITS:
        return (x + 1) / 0x1p32;
    case GP_DIST_UNIFORM:
        return (nextafter((double)x, INFINITY) - a) / (b - a);
    case GP_DIST_NORMAL:
        return normal_cdf((x - a) / b);
    case GP_DIST_LOGNORMAL:
        return normal_cdf((logl(x) - a) / b);
    case GP_DIST_EXPONENTIAL:
        return -expm1l(-x / a);
    case GP_DIST_CAUCHY:
        return 0.5 + atanl((x - a) / b) / acosl(-1);
    case GP_DIST_LAPLACE:
        return x < a ? expl((x - a) / b) / 2 : 1 - expl((a - x) / b) / 2;
    case GP_DIST_LOGISTIC:
        return 1 / (1 + expl((a - x) / b));
    case GP_DIST_WEIBULL:
        return -expm1l(-powl(x / b, a));
    case GP_DIST_PARETO:
        return 1 - powl(b / x, a);
    case GP_DIST_GAMMA:
        return gamma_cdf(a, x / b);
    case GP_DIST_CHISQ:
        return gamma_cdf(a / 2, x / 2);
    case GP_DIST_BETA:
        return beta_cdf(a, b, x, 1 - x);
    case GP_DIST_T:
        return t_cdf(a, x);
    case GP_DIST_INT:
        return (x + 1 - parameters[0].integer) /
               (1.0L + parameters[1].integer - parameters[0].integer);
    case GP_DIST_BERNOULLI:
        return x < 1 ? 1 - a : 1;
    case GP_DIST_BINOMIAL:
        return binomial_cdf(parameters[0].integer, b, x);
    case GP_DIST_POISSON:
        return 1 - gamma_cdf(x + 1, a);
    case GP_DIST_GEOMETRIC:
        return -expm1l(x * log1pl(-a));
    case GP_DIST_NEGBINOMIAL:
        return beta_cdf(a, x + 1, b, 1 - b);
    default:
        return NAN;
    }
}
