/* Decimal numbers, held exactly as they were written. This is the one definition of a number's
 * syntax. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* More than the 768 digits that can bear on the rounding to a double. */
enum { GP_DECIMAL_DIGITS = 800 };

/* digits * 10^exponent, with no leading or trailing zero; 0 has no digits. */
struct gp_decimal {
    bool negative;
    int count;
    int exponent;
    char digits[GP_DECIMAL_DIGITS];
};

/* Reads the whole of [sign]digits[POINTdigits][e|d[sign]digits], in either case. */
bool gp_decimal_parse(const char *text, size_t length, char point, struct gp_decimal *decimal);

/* The nearest double; infinite on overflow. */
double gp_decimal_value(const struct gp_decimal *decimal);

/* The magnitude times 10^shift, if that is a whole number below 2^64. */
bool gp_decimal_whole(const struct gp_decimal *decimal, int shift, uint64_t *whole);

/* Sets points[i], for i from 0 to `steps`, to the double nearest low + (high - low) i / steps.
 * Both ends must be within the range of doubles. */
void gp_decimal_divide_range(const struct gp_decimal *low, const struct gp_decimal *high,
                             uint32_t steps, double *points);
