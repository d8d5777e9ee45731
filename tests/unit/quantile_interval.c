/* The ranks of a quantile's confidence interval against sums of binomial masses. */
#include "lib/jobs/quantile/interval.h"
#include "tests/unit/check.h"

/* P(K <= k), from the mass at k downwards. */
static long double binomial_cdf(long double n, long double p, long double q, long double k)
{
    if (k < 0 || k >= n) {
        return k >= n;
    }
    long double term = expl(lgammal(n + 1) - lgammal(k + 1) - lgammal(n - k + 1) + k * logl(p) +
                            (n - k) * logl(q));
    long double sum = 0;
    for (int step = 0; term > sum * 1e-15L; step++) {
        sum += term;
        term *= (k - step) * q / ((n - k + step + 1) * p);
    }
    return sum;
}

static void check_depth(uint64_t count, long double p, long double q, double alpha, uint64_t depth)
{
    const long double last = (long double)depth - 1;
    CHECK_THAT(binomial_cdf(count, p, q, last) <= alpha &&
                   binomial_cdf(count, p, q, last + 1) > alpha,
               "%g values, p %Lg, alpha %g: depth %g", (double)count, p, alpha, (double)depth);
}

static struct gp_interval_depths depths_for(uint64_t count, const char *text, double alpha)
{
    struct gp_probability probability;
    CHECK_OK(gp_probability_parse(text, strlen(text), &probability));
    return gp_interval_depths(count, &probability, alpha);
}

int main(int argument_count, char **arguments)
{
    static const char *const texts[] = {"0.5", "0.25", "0.9", "0.003", "0.999999", "1e-9"};
    static const double alphas[] = {0.499, 0.16, 0.025, 1e-4, 5e-15};
    check_start(argument_count, arguments);
    for (uint64_t count = 1; count < 2000000000; count += 1 + count / 2) {
        for (size_t index = 0; index < GP_COUNT_OF(texts) * GP_COUNT_OF(alphas); index++) {
            const char *text = texts[index % GP_COUNT_OF(texts)];
            const double alpha = alphas[index / GP_COUNT_OF(texts)];
            const long double p = strtold(text, NULL);
            const struct gp_interval_depths depths = depths_for(count, text, alpha);
            check_depth(count, p, 1 - p, alpha, depths.low);
            check_depth(count, 1 - p, p, alpha, depths.high);
        }
    }
    /* Here K is as good as Poisson with a mean of 10, or normal, or certain. */
    const uint64_t most = UINT64_C(1000000000000000000);
    struct gp_interval_depths depths = depths_for(most, "1e-17", 0.025);
    CHECK(depths.low == 4 && most - depths.high == 17);
    depths = depths_for(most, "0.99999999999999999", 0.025);
    CHECK(depths.high == 4 && most - depths.low == 17);
    depths = depths_for(most, "0.5", 0.025);
    CHECK(depths.low == most / 2 - 979981992 && depths.high == depths.low);
    depths = depths_for(most, "1e-340", 0.025);
    CHECK(depths.low == 0 && depths.high == most);
    return check_finish();
}
