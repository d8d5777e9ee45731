/* Philox's known answers, and the shared samplers against their true distributions. */
#include "kernels/common/poisson.h"
#include "tests/unit/check.h"
#include "tests/unit/poisson_reference.h"

/* The vectors published with Random123, and one that cuRAND gives. */
static void check_philox(void)
{
    static const uint64_t cases[][5] = {
        {0, 0, 0, 0xe169c58d6627e8d5, 0x9b00dbd8bc57ac4c},
        {UINT64_MAX, UINT64_MAX, UINT64_MAX, 0x41c83b0e408f276d, 0x6d5451fda20bc7c6},
        {0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e, 0x94fdccebd16cfe09,
         0x24126ea15001e420},
        {1234, 0, 1, 0x52fc7c75d115a128, 0x0f1539dbc7f33f17}};
    for (size_t index = 0; index < GP_COUNT_OF(cases); index++) {
        const struct gp_block block = gp_philox(cases[index][0], cases[index][1], cases[index][2]);
        CHECK(block.low == cases[index][3] && block.high == cases[index][4]);
    }
}

static void check_extremes(void)
{
    double first;
    double second;
    CHECK(gp_uniform(UINT64_MAX) < 1 && gp_uniform(0) == 0 && gp_fine_uniform(0) == 0x1p-64);
    gp_normal_pair((struct gp_block){0, UINT64_C(1) << 51}, &first, &second);
    CHECK_NEAR(first, sqrt(128 * log(2)), 1e-14);
    CHECK_NEAR(second, 0, 0);
}

/* On a grid of both values at once, which tests their independence too. */
static void check_normals(void)
{
    enum { SIDE = 40, PAIRS = 1000000 };
    static double counts[SIDE * SIDE];
    static double expected[SIDE * SIDE];
    for (uint64_t item = 0; item < PAIRS; item++) {
        double first;
        double second;
        gp_normal_pair(gp_philox(1, item, 0), &first, &second);
        counts[SIDE * (int)(SIDE * erfc(first / sqrt(2)) / 2) +
               (int)(SIDE * erfc(second / sqrt(2)) / 2)]++;
    }
    for (size_t cell = 0; cell < GP_COUNT_OF(expected); cell++) {
        expected[cell] = (double)PAIRS / (SIDE * SIDE);
    }
    CHECK(check_misfit(counts, expected, GP_COUNT_OF(counts)) < 4);
}

static void check_poisson(double mean)
{
    enum { DRAWS = 300000 };
    static double draws[DRAWS];
    for (uint64_t item = 0; item < DRAWS; item++) {
        draws[item] = gp_poisson_draw(2, item, 0, mean);
    }
    const double misfit = poisson_misfit(draws, DRAWS, mean);
    CHECK_THAT(misfit < 4, "mean %g: misfit %g", mean, misfit);
}

/* The draw whose tail is t must be the count with P(N >= n) >= t > P(N > n), down to 2^-80. */
static void check_far_tail(double mean)
{
    for (int bits = 0; bits < 64; bits += 3) {
        const struct gp_block block = {UINT64_MAX, UINT64_C(1) << bits};
        const double tail = 0x1p-16 * gp_fine_uniform(block.high);
        const double n = gp_poisson_by_inversion(block, mean);
        long double above = 0;
        for (int more = 200; more > 0; more--) {
            above += poisson_mass(n + more, mean);
        }
        CHECK_THAT(above < tail && tail <= above + poisson_mass(n, mean), "mean %g: %g at 2^%d",
                   mean, n, bits);
    }
}

/* Rejection is exact if, for every u, the mass lies under the hat and over the squeeze. The worst
 * u of each count is at one of its ends. */
static void check_hat(double mean)
{
    const struct gp_poisson_hat hat = gp_poisson_hat_for(mean);
    const int step = 1 + (int)(sqrt(mean) / 20);
    for (int64_t n = (int64_t)fmax(0, mean - 10 * sqrt(mean));
         (double)n < mean + 12 * sqrt(mean) + 20; n += step) {
        const double mass = (double)poisson_mass((double)n, mean);
        for (int end = 0; end < 2; end++) {
            const double distance = fabs((double)(n + end) - mean - 0.43);
            const double sum = 2 * hat.a + hat.b / 2 + distance;
            const double margin = 0.5 - distance / (sum + sqrt(sum * sum - 2 * hat.b * distance));
            const double share = mass * (hat.a / (margin * margin) + hat.b) / hat.height;
            CHECK_THAT(share <= (margin < 0.013 ? margin : 1) &&
                           (margin < 0.07 || share >= hat.squeeze),
                       "mean %g, count %g: %g of the hat", mean, (double)n, share);
        }
    }
}

int main(int argument_count, char **arguments)
{
    static const double means[] = {1e-3, 0.3, 2,    9.99,      10,   14.04,
                                   28.4, 400, 4001, 1e6 + 0.5, 1e10, 1e15};
    check_start(argument_count, arguments);
    check_philox();
    check_extremes();
    check_normals();
    CHECK(gp_poisson_draw(1, 0, 0, 0) == 0 &&
          gp_poisson_by_inversion((struct gp_block){UINT64_MAX, 0}, 0) == 0);
    for (size_t index = 0; index < GP_COUNT_OF(means); index++) {
        const double mean = means[index];
        check_poisson(mean);
        (mean < GP_POISSON_INVERSION_BELOW ? check_far_tail : check_hat)(mean);
        for (int sigmas = -9; sigmas <= 9; sigmas++) {
            const double n = fmax(0, floor(mean + sigmas * sqrt(mean + 1)));
            CHECK_NEAR(gp_poisson_log_mass(n, mean), (double)logl(poisson_mass(n, mean)), 1e-9);
        }
    }
    for (int step = 0; step < 1500; step++) {
        check_hat(10 * pow(1.003, step));
    }
    return check_finish();
}
