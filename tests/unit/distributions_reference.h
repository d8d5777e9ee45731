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

/* P(Z > start + z) / P(Z > start), for start >= 0. Past 100 by the series of Mills's ratio. */
static inline long double normal_tail_ratio(long double start, long double z)
{
    if (start < 100) {
        return normal_cdf(-start - z) / normal_cdf(-start);
    }
    const long double end = start + z;
    return isinf(z) ? 0 : expl(-z * (start + z / 2)) * (start + 1 / start) / (end + 1 / end);
}

static inline long double truncnormal_cdf(long double mean, long double deviation, long double low,
                                          long double high, long double x)
{
    if (high <= mean) {
        return 1 - truncnormal_cdf(-mean, deviation, -high, -low, -x);
    }
    const long double start = (low - mean) / deviation;
    const long double width = (high - low) / deviation;
    if (width * (1 + fabsl(start)) < 1e-9) {
        return (x - low) / (high - low);
    }
    if (start >= 0) {
        return (1 - normal_tail_ratio(start, (x - low) / deviation)) /
               (1 - normal_tail_ratio(start, width));
    }
    return (normal_cdf((x - mean) / deviation) - normal_cdf(start)) /
           (normal_cdf((high - mean) / deviation) - normal_cdf(start));
}

/* The integral of exp(kappa (cos t - 1)) from 0 to `angle`, by the midpoint rule. */
static inline long double vonmises_integral(double kappa, double angle)
{
    enum { STEPS = 4000 };
    const double step = copysign(fmin(fabs(angle), 20 / sqrt(kappa)), angle) / STEPS;
    long double sum = 0;
    for (int point = 0; point < STEPS; point++) {
        const double sine = sin((point + 0.5) * step / 2);
        sum += exp(-2 * kappa * sine * sine);
    }
    return sum * step;
}

/* The masses follow from the one at the mean by their ratios, out to 12 sigma and more. */
static inline long double hypergeometric_cdf(long double good, long double bad, long double draws,
                                             long double x)
{
    const long double total = good + bad;
    const long double mean = draws * good / total;
    const long double sigma = sqrtl(mean * bad / total * (total - draws) / (total - 1));
    if (sigma > 1e4) {
        return normal_cdf((x + 0.5 - mean) / sigma);
    }
    const int64_t first = (int64_t)fmaxl(fmaxl(0, draws - bad), mean - 12 * sigma - 20);
    const int64_t last = (int64_t)fminl(fminl(good, draws), mean + 12 * sigma + 20);
    long double mass = 1;
    long double below = 0;
    long double all = 0;
    for (int64_t count = first; count <= last; count++) {
        below += count <= x ? mass : 0;
        all += mass;
        mass *= (good - count) * (draws - count) / ((count + 1) * (bad - draws + count + 1));
    }
    return below / all;
}

/* An integral of each density that the tests give to pdf. */
static inline long double pdf_integral(const char *density, long double x)
{
    if (strcmp(density, "x^2*exp(-x)") == 0) {
        return -(x * x + 2 * x + 2) * expl(-x);
    }
    if (strcmp(density, "x<0.3?2:x>0.7") == 0) {
        return 2 * fminl(x, 0.3) + fmaxl(x - 0.7, 0);
    }
    if (strcmp(density, "1+4e4*exp(-((x-37.3)/0.001)^2/2)") == 0) {
        return x + 40 * sqrtl(2 * acosl(-1)) * normal_cdf((x - 37.3) / 0.001);
    }
    if (strcmp(density, "1e-290/sqrt(x)") == 0) {
        return sqrtl(x);
    }
    if (strcmp(density, "1/(1+x^2)") == 0) {
        return atanl(x);
    }
    return strcmp(density, "sin(x)^2") == 0 ? x - sinl(2 * x) / 2 : NAN;
}

/* One item of a list such as 1,2,3, and the sum of the others. */
static inline void split_list(const char *list, size_t item, long double *own, long double *others)
{
    *own = 0;
    *others = 0;
    for (size_t index = 0; list; index++) {
        *(index == item ? own : others) += strtod(list, NULL);
        list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    }
}

static inline long double component_cdf(const struct gp_distribution *distribution,
                                        size_t component, long double x)
{
    if (distribution->kind == GP_DIST_SPHERE) {
        return t_cdf(distribution->size - 1, x * sqrtl((distribution->size - 1) / (1 - x * x)));
    }
    long double own;
    long double others;
    split_list(distribution->text, component, &own, &others);
    if (distribution->kind == GP_DIST_DIRICHLET) {
        return beta_cdf(own, others, x, 1 - x);
    }
    const long double trials = distribution->parameters.items[0].integer;
    return own <= others ? binomial_cdf(trials, own / (own + others), x)
           : x < trials  ? 1 - binomial_cdf(trials, others / (own + others), trials - x - 1)
                         : 1;
}

/* P(X <= x), for one component if a draw is a vector. */
static inline long double distribution_cdf(const struct gp_distribution *distribution,
                                           size_t component, long double x)
{
    const union gp_parameter *parameters = distribution->parameters.items;
    const long double a = parameters[0].real;
    const long double b = parameters[1].real;
    const long double c = parameters[2].real;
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
    case GP_DIST_HYPERGEOMETRIC:
        return hypergeometric_cdf(parameters[0].integer, parameters[1].integer,
                                  parameters[2].integer, x);
    case GP_DIST_TRIANGULAR:
        return x < b ? (x - a) * (x - a) / ((c - a) * (b - a))
                     : 1 - (c - x) * (c - x) / ((c - a) * (c - b));
    case GP_DIST_TRUNCNORMAL:
        return truncnormal_cdf(a, b, c, parameters[3].real, x);
    case GP_DIST_VONMISES:
        return 0.5 + vonmises_integral((double)b, (double)(x - a)) /
                         (2 * vonmises_integral((double)b, GP_PI));
    case GP_DIST_F:
        return b > 1e12 ? gamma_cdf(a / 2, x * a / 2)
                        : beta_cdf(a / 2, b / 2, a * x / (a * x + b), b / (a * x + b));
    case GP_DIST_PDF:
        return (pdf_integral(distribution->text, x) - pdf_integral(distribution->text, b)) /
               (pdf_integral(distribution->text, c) - pdf_integral(distribution->text, b));
    default:
        return component_cdf(distribution, component, x);
    }
}
