/* The fast path from text to a double, inline because it is most of the time of reading. */
#pragma once

#include "lib/base/numbers/powers.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* gp_scan_number may read this far past the character that ends a number. */
enum { GP_SCAN_PADDING = 8 };

static inline bool gp_is_digit(char character)
{
    return (unsigned char)(character - '0') < 10;
}

/* The value of eight digits, one a byte, the first in the lowest. */
static inline uint64_t gp_eight_digits(uint64_t digits)
{
    const uint64_t pairs = (digits * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    const uint64_t fours = (pairs * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return fours * (1 + (UINT64_C(10000) << 32)) >> 32;
}

/* Appends a run of digits to `number`, eight at a time. It wraps past 19 digits. */
static inline const char *gp_scan_digits(const char *text, uint64_t *number)
{
    for (;;) {
        uint64_t digits;
        memcpy(&digits, text, sizeof digits);
        digits ^= 0x3030303030303030;
        const uint64_t non_digits = ((digits + 0x7676767676767676) | digits) & 0x8080808080808080;
        if (non_digits) {
            const int count = __builtin_ctzll(non_digits) / 8;
            const uint64_t last = digits << (56 - 8 * count) << 8;
            *number = *number * gp_integer_powers[count] + gp_eight_digits(last);
            return text + count;
        }
        *number = *number * 100000000 + gp_eight_digits(digits);
        text += 8;
    }
}

/* The bits of the double nearest number * 10^exponent, by the Eisel-Lemire method with only the top
 * 64 bits of the power. False if those cannot decide the rounding, about once in 700, or the result
 * might not be normal. */
static inline bool gp_decimal_to_bits(uint64_t number, int exponent, uint64_t *bits)
{
    if (number == 0) {
        *bits = 0;
        return true;
    }
    if (exponent < -300 || exponent > 280) {
        return false;
    }
    const struct gp_power *power = gp_power_of_ten(exponent);
    const int zeros = __builtin_clzll(number);
    const uint64_t product = (uint64_t)((gp_uint128)(number << zeros) * power->high >> 64);
    const int dropped_bits = 10 + (int)(product >> 63);
    const uint64_t rounded_down = (product >> 1) + (UINT64_C(1) << (dropped_bits - 2));
    const uint64_t past_half = (product + 1) & ((UINT64_C(1) << dropped_bits) - 1);
    const int biased = power->exponent + 64 - zeros + dropped_bits + 1074;
    *bits = ((uint64_t)biased << 52) + (rounded_down >> (dropped_bits - 1));
    return past_half - (UINT64_C(1) << (dropped_bits - 1)) > 1;
}

static inline const char *gp_scan_exponent(const char *text, int *exponent)
{
    const bool negative = *text == '-';
    text += negative || *text == '+';
    const char *first = text;
    int magnitude = 0;
    for (; gp_is_digit(*text) && text - first < 4; text++) {
        magnitude = 10 * magnitude + (*text - '0');
    }
    *exponent += negative ? -magnitude : magnitude;
    return text > first ? text : NULL;
}

static inline ptrdiff_t gp_leading_zeros(const char *text, char point)
{
    ptrdiff_t zeros = 0;
    for (; *text == '0' || *text == point; text++) {
        zeros += *text == '0';
    }
    return zeros;
}

/* Reads [-]digits[.digits][e[sign]digits] of up to 19 significant digits, correctly rounded, and
 * returns its end. Null means only that gp_parse_real must decide. */
static inline const char *gp_scan_number(const char *text, char point, double *value,
                                         bool *saw_point)
{
    const uint64_t negative = *text == '-';
    const char *first = text + negative;
    const char *end = first;
    uint64_t number = 0;
    if (gp_is_digit(end[0]) && end[1] == point) {
        number = (uint64_t)(*end++ - '0');
    } else {
        end = gp_scan_digits(first, &number);
    }
    ptrdiff_t digits = end - first;
    ptrdiff_t decimals = 0;
    if (*end == point) {
        const char *fraction = end + 1;
        end = gp_scan_digits(fraction, &number);
        decimals = end - fraction;
        digits += decimals;
        *saw_point = true;
    }
    if (digits == 0 || (digits > 19 && digits - gp_leading_zeros(first, point) > 19)) {
        return NULL;
    }
    int exponent = -(int)decimals;
    if ((*end | 0x20) == 'e') {
        end = gp_scan_exponent(end + 1, &exponent);
    }
    uint64_t bits;
    if (!gp_decimal_to_bits(number, exponent, &bits)) {
        return NULL;
    }
    bits |= negative << 63;
    memcpy(value, &bits, sizeof bits);
    return end;
}
