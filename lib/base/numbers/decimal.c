#include "lib/base/numbers/decimal.h"

#include "lib/base/numbers/charconv.h"
#include "lib/base/numbers/scan.h"

#include <stdio.h>
#include <stdlib.h>

/* Exponents saturate here, which no number of digits can bring back into the range of doubles. */
enum { EXPONENT_CAP = 200000000 };

/* Once the array is full, its last digit is a sticky digit: any later one but 0 sets it to 1, so
 * the number still rounds correctly. */
static void append_digit(struct gp_decimal *decimal, char digit)
{
    if (decimal->count == GP_DECIMAL_DIGITS) {
        decimal->exponent++;
        if (digit != '0') {
            decimal->digits[GP_DECIMAL_DIGITS - 1] = '1';
        }
    } else if (decimal->count > 0 || digit != '0') {
        decimal->digits[decimal->count++] = digit;
    }
}

static void start_decimal(struct gp_decimal *decimal, bool negative, int exponent)
{
    decimal->negative = negative;
    decimal->count = 0;
    decimal->exponent = exponent;
}

static void drop_trailing_zeros(struct gp_decimal *decimal)
{
    while (decimal->count > 0 && decimal->digits[decimal->count - 1] == '0') {
        decimal->count--;
        decimal->exponent++;
    }
    if (decimal->count == 0) {
        decimal->exponent = 0;
    }
}

/* Typesetting and some spreadsheets turn the hyphen into U+2212. */
static bool take_sign(const char **text, const char *end)
{
    if (end - *text >= 3 && memcmp(*text, "\xe2\x88\x92", 3) == 0) {
        *text += 3;
        return true;
    }
    if (*text < end && (**text == '+' || **text == '-')) {
        return *(*text)++ == '-';
    }
    return false;
}

static bool parse_exponent(const char *text, const char *end, int *exponent)
{
    const char letter = (char)(*text++ | 0x20);
    const bool negative = take_sign(&text, end);
    if ((letter != 'e' && letter != 'd') || text == end) {
        return false;
    }
    int magnitude = 0;
    for (; text < end && gp_is_digit(*text); text++) {
        magnitude = magnitude < EXPONENT_CAP / 2 ? 10 * magnitude + (*text - '0') : EXPONENT_CAP;
    }
    *exponent += negative ? -magnitude : magnitude;
    return text == end;
}

bool gp_decimal_parse(const char *text, size_t length, char point, struct gp_decimal *decimal)
{
    const char *end = text + length;
    start_decimal(decimal, take_sign(&text, end), 0);
    bool saw_digit = false;
    bool saw_point = false;
    for (; text < end; text++) {
        if (gp_is_digit(*text)) {
            append_digit(decimal, *text);
            decimal->exponent -= saw_point;
            saw_digit = true;
        } else if (*text == point && !saw_point) {
            saw_point = true;
        } else {
            break;
        }
    }
    if (!saw_digit || (text < end && !parse_exponent(text, end, &decimal->exponent))) {
        return false;
    }
    drop_trailing_zeros(decimal);
    return true;
}

static double magnitude_of(const struct gp_decimal *decimal)
{
    uint64_t number = 0;
    uint64_t bits = 0;
    double value = 0;
    if (gp_decimal_whole(decimal, -decimal->exponent, &number) && decimal->count <= 19 &&
        gp_decimal_to_bits(number, decimal->exponent, &bits)) {
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    char text[GP_DECIMAL_DIGITS + 16];
    const int length =
        snprintf(text, sizeof text, "%.*se%d", decimal->count, decimal->digits, decimal->exponent);
    /* strtod settles the ends of the range, where gcc 11's from_chars refuses subnormal numbers
     * too. The text has no decimal mark, so the locale cannot matter. */
    return gp_charconv_read(text, (size_t)length, &value) ? value : strtod(text, NULL);
}

double gp_decimal_value(const struct gp_decimal *decimal)
{
    const double magnitude = magnitude_of(decimal);
    return decimal->negative ? -magnitude : magnitude;
}

bool gp_decimal_whole(const struct gp_decimal *decimal, int shift, uint64_t *whole)
{
    const int zeros = decimal->count > 0 ? decimal->exponent + shift : 0;
    if (zeros < 0 || decimal->count + zeros > 20) {
        return false;
    }
    gp_uint128 number = 0;
    for (int index = 0; index < decimal->count; index++) {
        number = 10 * number + (gp_uint128)(decimal->digits[index] - '0');
    }
    number *= gp_integer_powers[zeros];
    *whole = (uint64_t)number;
    return number <= UINT64_MAX;
}

/* The signed digit that multiplies 10^place. */
static int64_t digit_at(const struct gp_decimal *decimal, int place)
{
    const int index = decimal->count - 1 - (place - decimal->exponent);
    const int digit = index >= 0 && index < decimal->count ? decimal->digits[index] - '0' : 0;
    return decimal->negative ? -digit : digit;
}

/* The decimal places that a number within the range of doubles can use, and ten for carries. */
enum { MAX_PLACES = 310 + 325 + GP_DECIMAL_DIGITS + 10 };

/* A weighted sum of the two ends of a range, in exact decimal digits. */
struct weighted_sum {
    const struct gp_decimal *low;
    const struct gp_decimal *high;
    int lowest_place;
    int places;
    char digits[MAX_PLACES]; /* lowest first */
};

/* The digits of low * low_weight + high * high_weight. False if that is negative. */
static bool add_weighted(struct weighted_sum *sum, int64_t low_weight, int64_t high_weight)
{
    int64_t carry = 0;
    for (int index = 0; index < sum->places; index++) {
        const int place = sum->lowest_place + index;
        carry += digit_at(sum->low, place) * low_weight;
        carry += digit_at(sum->high, place) * high_weight;
        const int64_t digit = (carry % 10 + 10) % 10;
        sum->digits[index] = (char)digit;
        carry = (carry - digit) / 10;
    }
    return carry == 0;
}

/* Long division, to 60 more places than the dividend has. */
static double divide_by_digits(struct weighted_sum *sum, int64_t step, int64_t steps)
{
    enum { EXTRA_PLACES = 60 };
    const bool negative = !add_weighted(sum, steps - step, step);
    if (negative) {
        add_weighted(sum, step - steps, -step);
    }
    struct gp_decimal quotient;
    start_decimal(&quotient, negative, sum->lowest_place - EXTRA_PLACES - 1);
    int64_t remainder = 0;
    for (int index = sum->places - 1; index >= -EXTRA_PLACES; index--) {
        remainder = 10 * remainder + (index >= 0 ? sum->digits[index] : 0);
        append_digit(&quotient, (char)('0' + remainder / steps));
        remainder %= steps;
    }
    append_digit(&quotient, remainder ? '1' : '0');
    drop_trailing_zeros(&quotient);
    return gp_decimal_value(&quotient);
}

/* If numerators and denominator are exact as doubles, one division rounds each point correctly. */
static bool divide_in_doubles(const struct weighted_sum *sum, uint32_t steps, double *points)
{
    const int shift = sum->lowest_place < 0 ? -sum->lowest_place : 0;
    const uint64_t max_exact = (UINT64_C(1) << 53) / steps;
    uint64_t low = 0;
    uint64_t high = 0;
    if (shift > 15 || gp_integer_powers[shift] > max_exact ||
        !gp_decimal_whole(sum->low, shift, &low) || low > max_exact ||
        !gp_decimal_whole(sum->high, shift, &high) || high > max_exact) {
        return false;
    }
    const int64_t signed_low = sum->low->negative ? -(int64_t)low : (int64_t)low;
    const int64_t signed_high = sum->high->negative ? -(int64_t)high : (int64_t)high;
    const double denominator = (double)(gp_integer_powers[shift] * steps);
    for (int64_t step = 0; step <= steps; step++) {
        points[step] = (double)(signed_low * (steps - step) + signed_high * step) / denominator;
    }
    return true;
}

void gp_decimal_divide_range(const struct gp_decimal *low, const struct gp_decimal *high,
                             uint32_t steps, double *points)
{
    const int low_top = low->exponent + low->count;
    const int high_top = high->exponent + high->count;
    struct weighted_sum sum = {.low = low, .high = high};
    sum.lowest_place = low->exponent < high->exponent ? low->exponent : high->exponent;
    sum.places = (low_top > high_top ? low_top : high_top) - sum.lowest_place + 10;
    if (divide_in_doubles(&sum, steps, points)) {
        return;
    }
    for (int64_t step = 0; step <= steps; step++) {
        points[step] = divide_by_digits(&sum, step, steps);
    }
}
