#include "lib/base/numbers/charconv.h"

#include <charconv>

bool gp_charconv_read(const char *text, size_t length, double *value)
{
    return std::from_chars(text, text + length, *value).ec == std::errc();
}

char *gp_charconv_write(char *text, double value, int digits)
{
    const auto format = std::chars_format::scientific;
    char *end = text + 32;
    return digits == 0 ? std::to_chars(text, end, value, format).ptr
                       : std::to_chars(text, end, value, format, digits - 1).ptr;
}
