#include "lib/base/numbers/parse.h"

#include "lib/base/numbers/decimal.h"

#include <math.h>
#include <string.h>
#include <strings.h>

bool gp_is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

static enum gp_parsed parse_word(const char *text, size_t length, double *value)
{
    *value = NAN;
    if (length == 0 || gp_is_word(text, length, "na") || gp_is_word(text, length, "null")) {
        return GP_PARSED_MISSING;
    }
    const bool negative = *text == '-';
    const size_t sign = negative || *text == '+';
    text += sign;
    length -= sign;
    if (gp_is_word(text, length, "inf") || gp_is_word(text, length, "infinity")) {
        *value = negative ? -INFINITY : INFINITY;
        return GP_PARSED_NUMBER;
    }
    /* C's printf writes -nan. */
    return gp_is_word(text, length, "nan") ? GP_PARSED_MISSING : GP_PARSED_TEXT;
}

enum gp_parsed gp_parse_real(const char *text, size_t length, char point, double *value)
{
    struct gp_decimal decimal;
    if (!gp_decimal_parse(text, length, point, &decimal)) {
        return parse_word(text, length, value);
    }
    *value = gp_decimal_value(&decimal);
    return isinf(*value) ? GP_PARSED_OVERFLOW : GP_PARSED_NUMBER;
}

bool gp_parse_finite(const char *text, double *value)
{
    return gp_parse_real(text, strlen(text), '.', value) == GP_PARSED_NUMBER && isfinite(*value);
}

bool gp_parse_count(const char *text, size_t length, uint64_t *count)
{
    struct gp_decimal decimal;
    return gp_decimal_parse(text, length, '.', &decimal) && gp_decimal_whole(&decimal, 0, count) &&
           (!decimal.negative || *count == 0);
}

bool gp_parse_integer(const char *text, size_t length, int64_t *integer)
{
    struct gp_decimal decimal;
    uint64_t magnitude = 0;
    if (!gp_decimal_parse(text, length, '.', &decimal) ||
        !gp_decimal_whole(&decimal, 0, &magnitude) ||
        magnitude > (uint64_t)INT64_MAX + decimal.negative) {
        return false;
    }
    *integer = (int64_t)(decimal.negative ? 0 - magnitude : magnitude);
    return true;
}
