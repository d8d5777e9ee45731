#include "lib/base/numbers/charconv.h"

#include <charconv>

bool gp_charconv_read(const char *text, size_t length, double *value)
{
    return std::from_chars(text, text + length, *value).ec == std::errc();
}

char *gp_charconv_write(char *text, double magnitude, int digits)
{
    char *end = text + 32;
    if (digits > 0) {
        return std::to_chars(text, end, magnitude, std::chars_format::general, digits).ptr;
    }
    const bool is_plain = magnitude >= 1e-4 && magnitude < 1e16;
    const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
    return std::to_chars(text, end, magnitude, format).ptr;
}

char *gp_charconv_write_count(char *text, uint64_t count)
{
    return std::to_chars(text, text + 32, count).ptr;
}
