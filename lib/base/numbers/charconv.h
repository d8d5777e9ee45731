/* The C++ library's exact conversions, for the values that the fast paths cannot handle. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Reads digits[.digits][e[sign]digits]. False if the value overflows or rounds to 0. */
bool gp_charconv_read(const char *text, size_t length, double *value);

/* As gp_format_real, for a finite magnitude above 0. Needs 32 bytes. */
char *gp_charconv_write(char *text, double magnitude, int digits);
char *gp_charconv_write_count(char *text, uint64_t count);

#ifdef __cplusplus
}
#endif
