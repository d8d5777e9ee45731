#include "lib/stats/histogram/geometric.h"

#include <float.h>

/* IEEE quadruple precision rounds alike everywhere, and has 60 bits to spare for many steps. */
#if LDBL_MANT_DIG == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

static quad power(quad base, uint32_t exponent)
{
    quad result = 1;
    for (; exponent > 0; exponent /= 2) {
        result *= exponent % 2 ? base : 1;
        base *= base;
    }
    return result;
}

static quad from_decimal(const struct gp_decimal *decimal)
{
    quad digits = 0;
    for (int index = 0; index < decimal->count; index++) {
        digits = 10 * digits + (decimal->digits[index] - '0');
    }
    return decimal->exponent < 0 ? digits / power(10, (uint32_t)-decimal->exponent)
                                 : digits * power(10, (uint32_t)decimal->exponent);
}

/* The greatest root that does not overshoot, found bit by bit. */
static quad root(quad number, uint32_t degree)
{
    quad found = 1;
    while (power(2 * found, degree) <= number) {
        found *= 2;
    }
    for (quad bit = found / 2; found + bit > found; bit /= 2) {
        found += power(found + bit, degree) <= number ? bit : 0;
    }
    return found;
}

void gp_geometric_points(const struct gp_decimal *low, const struct gp_decimal *high,
                         uint32_t steps, double *points)
{
    quad point = from_decimal(low);
    const quad ratio = root(from_decimal(high) / point, steps);
    points[0] = gp_decimal_value(low);
    for (uint32_t step = 1; step < steps; step++) {
        point *= ratio;
        points[step] = (double)point;
    }
    points[steps] = gp_decimal_value(high);
}
