/* The distribution functions of gprand's laws, the slow and obvious way. */
#ifndef GP_TESTS_LAWS_REFERENCE_H
#define GP_TESTS_LAWS_REFERENCE_H

#include "lib/jobs/rand/distribution.h"

static inline long double normal_below(long double z)
{
    return erfcl(-z / sqrtl(2)) / 2;
}

/* P(a, x) by its power series. Past a shape of 1e8 the skew is too small for a test to see. */
static inline long double gamma_below(long double a, long double x)
{
    if (a > 1e8) {
        return normal_below((x - a) / sqrtl(a));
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
static inline long double beta_below(long double a, long double b, long double x, long double y)
{
    if (x > 0.5) {
        return 1 - beta_below(b, a, y, x);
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

static inline long double binomial_below(long double n, long double p, long double k)
{
    if (n * p * (1 - p) > 1e8) {
        return normal_below((k + 0.5 - n * p) / sqrtl(n * p * (1 - p)));
    }
    if (n > 1e12) {
        return 1 - gamma_below(k + 1, n * p);
    }
    return k >= n ? 1 : beta_below(n - k, k + 1, 1 - p, p);
}

static inline long double t_below(long double freedom, long double x)
{
    const long double sum = freedom + x * x;
    const long double tail = freedom > 1e8
                                 ? normal_below(-fabsl(x))
                                 : beta_below(freedom / 2, 0.5, freedom / sum, x * x / sum) / 2;
    return x < 0 ? tail : 1 - tail;
}

/* P(X <= x) */
static inline long double law_below(const struct gp_distribution *distribution, long double x)
{
    const union gp_parameter *parameters = distribution->parameters.items;
    const long double a = parameters[0].real;
    const long double b = parameters[1].real;
    switch (distribution->kind) {
    case GP_LAW_BITS:
        return (x + 1) / 0x1p32;
    case GP_LAW_UNIFORM:
        return (nextafter((double)x, INFINITY) - a) / (b - a);
    case GP_LAW_NORMAL:
        return normal_below((x - a) / b);
    case GP_LAW_LOGNORMAL:
        return normal_below((logl(x) - a) / b);
    case GP_LAW_EXPONENTIAL:
        return -expm1l(-x / a);
    case GP_LAW_CAUCHY:
        return 0.5 + atanl((x - a) / b) / acosl(-1);
    case GP_LAW_LAPLACE:
        return x < a ? expl((x - a) / b) / 2 : 1 - expl((a - x) / b) / 2;
    case GP_LAW_LOGISTIC:
        return 1 / (1 + expl((a - x) / b));
    case GP_LAW_WEIBULL:
        return -expm1l(-powl(x / b, a));
    case GP_LAW_PARETO:
        return 1 - powl(b / x, a);
    case GP_LAW_GAMMA:
        return gamma_below(a, x / b);
    case GP_LAW_CHISQ:
        return gamma_below(a / 2, x / 2);
    case GP_LAW_BETA:
        return beta_below(a, b, x, 1 - x);
    case GP_LAW_T:
        return t_below(a, x);
    case GP_LAW_INT:
        return (x + 1 - parameters[0].integer) /
               (1.0L + parameters[1].integer - parameters[0].integer);
    case GP_LAW_BERNOULLI:
        return x < 1 ? 1 - a : 1;
    case GP_LAW_BINOMIAL:
        return binomial_below(parameters[0].integer, b, x);
    case GP_LAW_POISSON:
        return 1 - gamma_below(x + 1, a);
    case GP_LAW_GEOMETRIC:
        return -expm1l(x * log1pl(-a));
    case GP_LAW_NEGBINOMIAL:
        return beta_below(a, x + 1, b, 1 - b);
    default:
        return NAN;
    }
}

#endif
