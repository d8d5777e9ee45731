/* Digits come from one 128-bit product with a power of ten. Whenever that leaves a rounding in
 * doubt, the C++ library decides. */
#include "lib/base/numbers/format.h"

#include "lib/base/numbers/charconv.h"
#include "lib/base/numbers/powers.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* number * 10^exponent */
struct digits {
    uint64_t number;
    int exponent;
};

/* significand * 2^exponent, with bit 52 set */
struct binary {
    uint64_t significand;
    int exponent;
};

#define HALF (UINT64_C(1) << 63)
#define IMPLICIT_BIT (UINT64_C(1) << 52)

/* floor(exponent * log10(2)), for magnitudes up to 1200. */
static int decimal_exponent_of(int exponent)
{
    return (exponent * 315653) >> 20;
}

/* Whether two fractions in units of 2^-64 are closer than the error of scale(). */
static bool too_close(uint64_t fraction, uint64_t other)
{
    return fraction - other + 1024 < 2048;
}

/* value * 10^exponent with 64 bits after the point, for results from 0.05 to 2^60. */
static gp_uint128 scale(struct binary value, int exponent)
{
    const struct gp_power *power = gp_power_of_ten(exponent);
    const uint64_t significand = value.significand << 11;
    const gp_uint128 product =
        (gp_uint128)significand * power->high + ((gp_uint128)significand * power->low >> 64);
    return product >> (11 - 64 - value.exponent - power->exponent);
}

/* Scaled so that the reals which round to `value` span from 1 to 10 units, they hold at most one
 * multiple of ten. That is the shortest if it exists, and else the nearest integer is. */
static bool shortest_digits(struct binary value, struct digits *digits)
{
    digits->exponent = decimal_exponent_of(value.exponent);
    const struct gp_power *power = gp_power_of_ten(-digits->exponent);
    const gp_uint128 middle = scale(value, -digits->exponent);
    const gp_uint128 reach = (gp_uint128)power->high << (value.exponent + power->exponent + 63);
    const gp_uint128 low = middle - reach;
    const gp_uint128 high = middle + reach;
    const uint64_t ten = (uint64_t)(high >> 64) / 10 * 10;
    digits->number = ten > (uint64_t)(low >> 64) ? ten : (uint64_t)((middle + HALF) >> 64);
    return value.significand != IMPLICIT_BIT && !too_close((uint64_t)low, 0) &&
           !too_close((uint64_t)high, 0) && !too_close((uint64_t)middle, HALF);
}

static bool rounded_digits(struct binary value, int count, struct digits *digits)
{
    digits->exponent = decimal_exponent_of(value.exponent + 52) + 1 - count;
    gp_uint128 scaled = scale(value, -digits->exponent);
    if ((uint64_t)(scaled >> 64) >= gp_integer_powers[count]) {
        scaled = scale(value, -++digits->exponent);
    }
    digits->number = (uint64_t)((scaled + HALF) >> 64);
    return !too_close((uint64_t)scaled, HALF);
}

static struct digits library_digits(double magnitude, int count)
{
    char text[GP_NUMBER_SIZE];
    *gp_charconv_write(text, magnitude, count) = '\0';
    struct digits digits = {0, 1};
    const char *next = text;
    for (; *next != 'e'; next++) {
        if (*next != '.') {
            digits.number = 10 * digits.number + (uint64_t)(*next - '0');
            digits.exponent--;
        }
    }
    digits.exponent += (int)strtol(next + 1, NULL, 10);
    return digits;
}

static struct digits digits_of(double magnitude, int count)
{
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    const struct binary value = {bits % IMPLICIT_BIT + IMPLICIT_BIT, (int)(bits >> 52) - 1075};
    struct digits digits;
    if (magnitude >= 1e-300 &&
        (count ? rounded_digits(value, count, &digits) : shortest_digits(value, &digits))) {
        return digits;
    }
    return library_digits(magnitude, count);
}

/* The eight digits of a number below 1e8, one a byte, the first in the lowest. */
static uint64_t spread_digits(uint64_t number)
{
    const uint64_t fours = number / 10000 | number % 10000 << 32;
    const uint64_t hundreds = (fours * 5243 >> 19) & 0x0000007f0000007f;
    const uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = (pairs * 103 >> 10) & 0x000f000f000f000f;
    return tens | (pairs - 10 * tens) << 8;
}

static void store_digits(char *text, uint64_t spread)
{
    spread |= 0x3030303030303030;
    memcpy(text, &spread, sizeof spread);
}

static int count_digits(uint64_t number)
{
    const int at_min = decimal_exponent_of(64 - __builtin_clzll(number | 1));
    return at_min + ((number | 1) >= gp_integer_powers[at_min]);
}

char *gp_format_count(char *text, uint64_t count)
{
    const uint64_t eight_digits = 100000000;
    if (count < 100) {
        const unsigned tens = (unsigned)count / 10;
        text[0] = (char)('0' + tens);
        text += tens > 0;
        *text = (char)('0' + count - 10 * tens);
        return text + 1;
    }
    if (count >= eight_digits) {
        text = gp_format_count(text, count / eight_digits);
        store_digits(text, spread_digits(count % eight_digits));
        return text + 8;
    }
    const int length = count_digits(count);
    store_digits(text, spread_digits(count) >> (64 - 8 * length));
    return text + length;
}

char *gp_format_integer(char *text, int64_t integer)
{
    *text = '-';
    const uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    return gp_format_count(text + (integer < 0), magnitude);
}

/* Writes 17 digits, padded with zeros, leaving `gap` bytes after the first. Returns how many count.
 */
static int write_significand(char *text, uint64_t number, int length, int gap)
{
    number *= gp_integer_powers[GP_MAX_DIGITS - length];
    const uint64_t first_nine = number / 100000000;
    const uint64_t middle = spread_digits(first_nine % 100000000);
    const uint64_t last = spread_digits(number % 100000000);
    text[0] = (char)('0' + first_nine / 100000000);
    store_digits(text + gap + 1, middle);
    store_digits(text + gap + 9, last);
    if (last) {
        return 17 - __builtin_clzll(last) / 8;
    }
    return middle ? 9 - __builtin_clzll(middle) / 8 : 1;
}

char *gp_format_exponent(char *text, int exponent)
{
    *text++ = 'e';
    *text++ = exponent < 0 ? '-' : '+';
    *text = '0';
    return gp_format_count(text + (abs(exponent) < 10), (uint64_t)abs(exponent));
}

static char *write_digits(char *text, struct digits digits, int longest_whole)
{
    if (digits.number == gp_integer_powers[GP_MAX_DIGITS]) {
        digits = (struct digits){1, digits.exponent + GP_MAX_DIGITS};
    }
    const int length = count_digits(digits.number);
    const int leading = digits.exponent + length - 1;
    if (leading < 0 && leading >= -4) {
        store_digits(text, 0);
        text[1] = '.';
        text += 1 - leading;
        return text + write_significand(text, digits.number, length, 0);
    }
    const int kept = write_significand(text, digits.number, length, 1);
    const bool plain = leading >= 0 && leading < longest_whole;
    const int whole = plain ? leading + 1 : 1;
    for (int place = 1; place < whole; place++) {
        text[place] = text[place + 1];
    }
    text[whole] = '.';
    text += kept > whole ? kept + 1 : whole;
    return plain ? text : gp_format_exponent(text, leading);
}

char *gp_format_real(char *text, double value, int digits)
{
    if (isnan(value)) {
        return stpcpy(text, "nan");
    }
    *text = '-';
    text += signbit(value) != 0;
    const double magnitude = fabs(value);
    if (isinf(magnitude)) {
        return stpcpy(text, "inf");
    }
    const int longest_whole = digits ? digits : 16;
    if (magnitude < 0x1p53 && magnitude == (double)(int64_t)magnitude &&
        (uint64_t)magnitude < gp_integer_powers[longest_whole]) {
        return gp_format_count(text, (uint64_t)magnitude);
    }
    return write_digits(text, digits_of(magnitude, digits), longest_whole);
}

struct gp_shown gp_show(double value)
{
    struct gp_shown shown;
    *gp_format_real(shown.text, value, 0) = '\0';
    return shown;
}
