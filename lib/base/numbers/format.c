/* Integers are formatted here, eight digits at a time. Other reals go to std::to_chars. */
#include "lib/base/numbers/format.h"

#include "lib/base/numbers/charconv.h"
#include "lib/base/numbers/powers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* floor(exponent * log10(2)), for magnitudes up to 1200. */
static int decimal_exponent_of(int exponent)
{
    return (exponent * 315653) >> 20;
}

/* The eight digits of a number below 1e8, one a byte, the first in the lowest. */
static uint64_t unpack_8_digits(uint64_t number)
{
    const uint64_t fours = number / 10000 | number % 10000 << 32;
    const uint64_t hundreds = (fours * 5243 >> 19) & 0x0000007f0000007f;
    const uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = (pairs * 103 >> 10) & 0x000f000f000f000f;
    return tens | (pairs - 10 * tens) << 8;
}

static void store_digits(char *text, uint64_t digits)
{
    digits |= 0x3030303030303030;
    memcpy(text, &digits, sizeof digits);
}

static int count_digits(uint64_t number)
{
    const int at_least = decimal_exponent_of(64 - __builtin_clzll(number | 1));
    return at_least + ((number | 1) >= gp_integer_powers[at_least]);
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
        store_digits(text, unpack_8_digits(count % eight_digits));
        return text + 8;
    }
    const int length = count_digits(count);
    store_digits(text, unpack_8_digits(count) >> (64 - 8 * length));
    return text + length;
}

char *gp_format_integer(char *text, int64_t integer)
{
    *text = '-';
    const uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    return gp_format_count(text + (integer < 0), magnitude);
}

char *gp_format_exponent(char *text, int exponent)
{
    *text++ = 'e';
    *text++ = exponent < 0 ? '-' : '+';
    *text = '0';
    return gp_format_count(text + (abs(exponent) < 10), (uint64_t)abs(exponent));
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
    const int max_plain_digits = digits ? digits : 16;
    if (magnitude < 0x1p53 && magnitude == (double)(int64_t)magnitude &&
        (uint64_t)magnitude < gp_integer_powers[max_plain_digits]) {
        return gp_format_count(text, (uint64_t)magnitude);
    }
    return gp_charconv_write(text, magnitude, digits);
}

struct gp_shown gp_show(double value)
{
    struct gp_shown shown;
    *gp_format_real(shown.text, value, 0) = '\0';
    return shown;
}
