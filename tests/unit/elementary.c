/* The project's log, exp, sine and cosine against the system's in long double. */
#include "kernels/common/elementary.h"
#include "tests/unit/check.h"

#include <float.h>

#define CHECK_CLOSE(got, want)                                                                     \
    CHECK_NEAR(got, (double)(want), 2 * fmax(DBL_TRUE_MIN, ldexp(DBL_EPSILON, ilogbl(want))))

static void check_special_values(void)
{
    CHECK(gp_log(1) == 0 && gp_log(0) == -INFINITY && gp_log(INFINITY) == INFINITY);
    CHECK(isnan(gp_log(-1)) && isnan(gp_log(NAN)) && isnan(gp_exp(NAN)) && isnan(gp_log1p(-2)));
    CHECK(gp_exp(0) == 1 && gp_exp(-INFINITY) == 0 && gp_exp(710) == INFINITY && gp_exp(-746) == 0);
    CHECK(gp_log1p(-1) == -INFINITY && gp_log1p(INFINITY) == INFINITY &&
          gp_log1p(1e-300) == 1e-300);
    CHECK(gp_expm1(-INFINITY) == -1 && gp_expm1(INFINITY) == INFINITY &&
          gp_expm1(1e-300) == 1e-300);
}

int main(int argument_count, char **arguments)
{
    const long double turn = 2 * acosl(-1);
    check_start(argument_count, arguments);
    check_special_values();
    for (int trial = 0; trial < 100000; trial++) {
        const double wide = ldexp(1 + check_uniform(), (int)(check_random() % 2097) - 1074);
        const double small = ldexp(2 * check_uniform() - 1, -(int)(check_random() % 30));
        const double exponent = 1454 * check_uniform() - 745;
        CHECK_CLOSE(gp_log(wide), logl(wide));
        CHECK_CLOSE(gp_log(1 + small), logl(1 + small));
        CHECK_CLOSE(gp_log1p(small), log1pl(small));
        CHECK_CLOSE(gp_log1p(wide), log1pl(wide));
        CHECK_CLOSE(gp_exp(exponent), expl(exponent));
        CHECK_CLOSE(gp_expm1(small), expm1l(small));
        CHECK_CLOSE(gp_expm1(exponent), expm1l(exponent));
        CHECK_CLOSE(gp_sin_eighth(small / 8), sinl(turn * small / 8));
        double sine;
        double cosine;
        gp_sincos_turns(exponent / 100, &sine, &cosine);
        CHECK_NEAR(sine, (double)sinl(turn * (exponent / 100)), 3e-16);
        CHECK_NEAR(cosine, (double)cosl(turn * (exponent / 100)), 3e-16);
    }
    return check_finish();
}
