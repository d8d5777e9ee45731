#include "lib/base/numbers/format.h"

#include "lib/base/numbers/charconv.h"
#include "lib/base/numbers/powers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

char *gp_format_count(char *text, uint64_t count)
{
    if (count >= 100) {
        return gp_charconv_write_count(text, count);
    }
    /* Small counts are the commonest, and a branch on their length would mispredict. */
    const unsigned tens = (unsigned)count / 10;
    text[0] = (char)('0' + tens);
    text += tens > 0;
    *text = (char)('0' + count - 10 * tens);
    return text + 1;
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
