#include "lib/stats/inference.h"

#include "kernels/common/tails.h"
#include "lib/stats/bisection.h"

double gp_significance(double log_p)
{
    if (log_p == 0 || isinf(log_p)) {
        return log_p == 0 ? -INFINITY : INFINITY;
    }
    if (fabs(log_p + GP_LN2) < 1e-15) {
        return 0;
    }
    const double sign = log_p > -GP_LN2 ? -1 : 1;
    const double log_tail = sign < 0 ? gp_log(-gp_expm1(log_p)) : log_p;
    /* The tail's logarithm is concave, so Newton's steps fall to the root from above. */
    double z = sqrt(-2 * log_tail);
    double step = 1;
    for (int iteration = 0; iteration < 50 && step > 1e-9; iteration++) {
        const double ratio = gp_mills_ratio(z);
        step = (log_tail - (gp_log(ratio / GP_ROOT_TWO_PI) - 0.5 * z * z)) * ratio;
        z = fmax(z - step, 0);
    }
    return sign * z;
}

double gp_normal_tail(double z)
{
    const double tail = gp_mills_ratio(fabs(z)) * gp_exp(-0.5 * z * z) / GP_ROOT_TWO_PI;
    return z == 0 ? 0.5 : z > 0 ? tail : 1 - tail;
}

double gp_normal_log_tail(double z)
{
    if (isinf(z)) {
        return z > 0 ? -INFINITY : 0;
    }
    return z > 0 ? gp_log(gp_mills_ratio(z) / GP_ROOT_TWO_PI) - 0.5 * z * z
                 : gp_log1p(-gp_normal_tail(-z));
}

/* Two more degrees of freedom add the term (x/2)^k exp(-x/2) / k!, where k is half the degrees. */
double gp_chi_squared_log_tail(double x, double degrees)
{
    if (degrees < 1 || x <= 0 || x == INFINITY) {
        return degrees < 1 || x <= 0 ? 0 : -INFINITY;
    }
    const bool is_odd = fmod(degrees, 2) == 1;
    double log_tail = is_odd ? GP_LN2 + gp_normal_log_tail(sqrt(x)) : -x / 2;
    double log_term = gp_log(is_odd ? sqrt(2 * x / GP_PI) : x / 2) - x / 2;
    for (int reached = is_odd ? 1 : 2; reached < degrees; reached += 2) {
        log_tail = fmax(log_tail, log_term) + gp_log1p(gp_exp(-fabs(log_tail - log_term)));
        log_term += gp_log(x / (reached + 2));
    }
    return fmin(log_tail, 0);
}

/* P(K >= k) if `upwards`, else P(K <= k), for 0 < k < n on that side of the mean. */
static double binomial_tail(double k, double n, double p, bool upwards)
{
    const double log_mass = gp_poisson_log_mass(k, n * p) + gp_poisson_log_mass(n - k, n - n * p) -
                            gp_poisson_log_mass(n, n);
    const double odds = p / (1 - p);
    double term = 1;
    double sum = 1;
    for (int step = 0; term > 1e-17 * sum; step++) {
        term *= upwards ? odds * (n - k - step) / (k + step + 1)
                        : (k - step) / (odds * (n - k + step + 1));
        sum += term;
    }
    return sum * gp_exp(log_mass);
}

/* A beta distribution's quantile at the normal deviate z, by Cornish and Fisher. With both
 * parameters over 1e6 it is right to 1e-9 of itself. */
static double large_beta_quantile(double a, double b, double z)
{
    const double mean = a / (a + b);
    const double deviation = sqrt(mean * (1 - mean) / (a + b + 1));
    const double skewness = 2 * (b - a) * sqrt(a + b + 1) / ((a + b + 2) * sqrt(a * b));
    return mean + deviation * (z + skewness * (z * z - 1) / 6);
}

static double clopper_pearson(uint64_t successes, uint64_t trials, double alpha, bool upper)
{
    const double k = (double)successes;
    const double n = (double)trials;
    if (successes > trials - successes) {
        return 1 - clopper_pearson(trials - successes, trials, alpha, !upper);
    }
    if (successes == 0) {
        return upper ? -gp_expm1(gp_log(alpha) / n) : 0;
    }
    if (k > 1e6) {
        const double z = gp_significance(gp_log(alpha));
        return upper ? large_beta_quantile(k + 1, n - k, z) : large_beta_quantile(k, n - k + 1, -z);
    }
    const double far = upper ? fmin(1, (k + 10 * sqrt(k) + 30) / n) : 0;
    struct gp_bisection p = {k / n, far, .halvings = 60};
    while (gp_bisection_next(&p)) {
        gp_bisection_narrow(&p, binomial_tail(k, n, p.middle, !upper) > alpha);
    }
    return p.outside;
}

double gp_binomial_lower_bound(uint64_t successes, uint64_t trials, double alpha)
{
    return clopper_pearson(successes, trials, alpha, false);
}

double gp_binomial_upper_bound(uint64_t successes, uint64_t trials, double alpha)
{
    return clopper_pearson(successes, trials, alpha, true);
}
