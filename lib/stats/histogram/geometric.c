#include "lib/stats/histogram/geometric.h"

#include "lib/base/numbers/powers.h"

#include <math.h>

/* The value significand * 2^(exponent - 127), with the top bit set. Operations round down. */
struct float128 {
    gp_uint128 significand;
    int64_t exponent;
};

#define TOP_BIT ((gp_uint128)1 << 127)

static struct float128 normalized(gp_uint128 significand, int64_t exponent)
{
    for (; significand < TOP_BIT; exponent--) {
        significand <<= 1;
    }
    return (struct float128){significand, exponent};
}

static struct float128 product(struct float128 left, struct float128 right)
{
    const gp_uint128 left_high = left.significand >> 64;
    const gp_uint128 right_high = right.significand >> 64;
    return normalized(left_high * right_high + (left_high * (uint64_t)right.significand >> 64) +
                          (right_high * (uint64_t)left.significand >> 64),
                      left.exponent + right.exponent + 1);
}

static struct float128 power_of_ten(int exponent)
{
    const struct gp_power *power = gp_power_of_ten(exponent);
    return (struct float128){(gp_uint128)power->high << 64 | power->low, power->exponent + 63};
}

static struct float128 from_decimal(const struct gp_decimal *decimal)
{
    enum { DIGITS_THAT_FIT = 38 };
    const int kept = decimal->count < DIGITS_THAT_FIT ? decimal->count : DIGITS_THAT_FIT;
    const int exponent = decimal->exponent + decimal->count - kept;
    gp_uint128 digits = 0;
    for (int index = 0; index < kept; index++) {
        digits = 10 * digits + (unsigned)(decimal->digits[index] - '0');
    }
    return product(product(normalized(digits, 127), power_of_ten(exponent / 2)),
                   power_of_ten(exponent - exponent / 2));
}

/* Whether start * ratio^steps passes `end`. */
static bool overshoots(struct float128 start, struct float128 ratio, uint32_t steps,
                       struct float128 end)
{
    for (; steps > 0; steps /= 2) {
        start = steps % 2 ? product(start, ratio) : start;
        ratio = product(ratio, ratio);
    }
    return start.exponent != end.exponent ? start.exponent > end.exponent
                                          : start.significand > end.significand;
}

/* The greatest ratio that does not overshoot, found bit by bit. */
static struct float128 find_ratio(struct float128 start, struct float128 end, uint32_t steps)
{
    struct float128 ratio = {TOP_BIT, 0};
    while (!overshoots(start, (struct float128){TOP_BIT, ratio.exponent + 1}, steps, end)) {
        ratio.exponent++;
    }
    for (gp_uint128 bit = TOP_BIT >> 1; bit; bit >>= 1) {
        const struct float128 greater = {ratio.significand | bit, ratio.exponent};
        ratio = overshoots(start, greater, steps, end) ? ratio : greater;
    }
    return ratio;
}

void gp_geometric_points(const struct gp_decimal *low, const struct gp_decimal *high,
                         uint32_t steps, double *points)
{
    struct float128 point = from_decimal(low);
    const struct float128 ratio = find_ratio(point, from_decimal(high), steps);
    points[0] = gp_decimal_value(low);
    for (uint32_t step = 1; step < steps; step++) {
        point = product(point, ratio);
        points[step] = ldexp((double)point.significand, (int)point.exponent - 127);
    }
    points[steps] = gp_decimal_value(high);
}
