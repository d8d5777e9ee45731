/* Exact sums, against the processor's own correctly rounded arithmetic. */
#include "kernels/common/exact_sum.h"
#include "tests/unit/check.h"

#include <float.h>

static double sum_of(const double *values, size_t count)
{
    uint64_t sum[GP_EXACT_WORDS] = {0};
    for (size_t index = 0; index < count; index++) {
        gp_exact_add(sum, values[index]);
    }
    return gp_exact_value(sum);
}

#define SUM(...) sum_of((double[]){__VA_ARGS__}, GP_COUNT_OF(((double[]){__VA_ARGS__})))

/* Of either sign; subnormal if the exponent is low enough. */
static double random_near(int exponent)
{
    return ldexp(check_random() & 1 ? check_uniform() : -check_uniform(), exponent);
}

static int random_exponent(void)
{
    return (int)(check_random() % 2110) - 1085;
}

static void test_rounding(void)
{
    for (int trial = 0; trial < 100000; trial++) {
        const int exponent = random_exponent();
        const double first = random_near(exponent);
        const double second = random_near(exponent - (int)(check_random() % 70));
        CHECK_NEAR(SUM(first, 1e300, second, -1e300), first + second, 0);

        const uint64_t divisor = (check_random() >> (11 + check_random() % 53)) + 1;
        uint64_t sum[GP_EXACT_WORDS] = {0};
        gp_exact_add(sum, first);
        CHECK_NEAR(gp_exact_quotient(sum, divisor), first / (double)divisor, 0);
    }
}

static void test_edges(void)
{
    CHECK(gp_to_bits(SUM(1, -1)) == 0);
    CHECK(SUM(1, 0x1p-53) == 1);
    CHECK(SUM(1, 0x1p-53, 0x1p-1074) == 1 + 0x1p-52);
    CHECK(SUM(-1, -0x1p-52, -0x1p-53, 0x1p-1074) == -1 - 0x1p-52);
    CHECK(SUM(DBL_MAX, DBL_MAX, -DBL_MAX) == DBL_MAX);
    CHECK(SUM(-DBL_MAX, -0x1p970) == -INFINITY);
    CHECK(SUM(INFINITY, -DBL_MAX) == INFINITY && SUM(1, -INFINITY) == -INFINITY);
    CHECK(isnan(SUM(INFINITY, -INFINITY)) && isnan(SUM(1, NAN)));
}

static void test_order(void)
{
    enum { COUNT = 5000 };
    static double values[COUNT];
    uint64_t whole[GP_EXACT_WORDS] = {0};
    uint64_t parts[3][GP_EXACT_WORDS] = {{0}};
    for (int index = 0; index < COUNT; index++) {
        values[index] = random_near(random_exponent());
        gp_exact_add(whole, values[index]);
    }
    for (int index = COUNT - 1; index >= 0; index--) {
        gp_exact_add(parts[check_random() % 3], values[index]);
    }
    gp_exact_carry(whole);
    gp_exact_carry(parts[1]);
    gp_exact_merge(parts[0], parts[1]);
    gp_exact_merge(parts[0], parts[2]);
    CHECK(memcmp(whole, parts[0], sizeof whole) == 0);
    for (int index = 1; index < COUNT; index++) {
        gp_exact_add(whole, -values[index]);
    }
    CHECK_NEAR(gp_exact_value(whole), values[0], 0);
}

static void test_many_terms(void)
{
    uint64_t sum[GP_EXACT_WORDS] = {0};
    gp_exact_add(sum, -DBL_MAX);
    for (int doubling = 0; doubling < 63; doubling++) {
        gp_exact_merge(sum, sum);
    }
    CHECK(gp_exact_quotient(sum, (uint64_t)1 << 63) == -DBL_MAX);
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    test_rounding();
    test_edges();
    test_order();
    test_many_terms();
    return check_finish();
}
