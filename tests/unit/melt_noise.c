/* The melt's noise, which no release may change. */
#include "kernels/melt/pointwise.h"
#include "tests/unit/check.h"

static double noise_at(uint64_t seed, int point, uint64_t step)
{
    double earlier = 0;
    double later = 0;
    gp_melt_noise(gp_random_key(seed, GP_DOMAIN_MELT_NOISE, 0), point, step + 1, &earlier, &later);
    return earlier;
}

static void test_permanence(void)
{
    CHECK_NEAR(noise_at(1, 0, 0), 0.24496027778756507, 0);
    CHECK_NEAR(noise_at(1, 0, 1), -1.2211649542245628, 0);
    CHECK_NEAR(noise_at(1, 1, 2), 0.58031701230474664, 0);
    CHECK_NEAR(noise_at(UINT64_MAX, 16777215, 9999999999999), 1.6523182486239352, 0);
}

static void test_steps(void)
{
    enum { POINTS = 315, STEPS = 300, DRAWS = POINTS * STEPS };
    const uint64_t key = gp_random_key(3, GP_DOMAIN_MELT_NOISE, 0);
    double sums[4] = {0};
    for (int point = 0; point < POINTS; point++) {
        for (uint64_t step = 1; step <= STEPS; step++) {
            double earlier = 0;
            double later = 0;
            gp_melt_noise(key, point, step, &earlier, &later);
            CHECK_NEAR(later, noise_at(3, point, step), 0);
            sums[0] += later;
            sums[1] += (later * later - 1) / sqrt(2);
            sums[2] += later * earlier;
            sums[3] += later * noise_at(3, point + 1, step);
        }
    }
    for (size_t index = 0; index < GP_COUNT_OF(sums); index++) {
        CHECK_NEAR(sums[index] / sqrt(DRAWS), 0, 4);
    }
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    test_permanence();
    test_steps();
    return check_finish();
}
