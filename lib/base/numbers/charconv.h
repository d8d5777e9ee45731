/* The C++ library's exact conversions, for the cases that the fast paths hand on. */
#ifndef GP_BASE_NUMBERS_CHARCONV_H
#define GP_BASE_NUMBERS_CHARCONV_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Reads digits[.digits][e[sign]digits]. False if the value overflows or rounds to 0. */
bool gp_charconv_read(const char *text, size_t length, double *value);

/* Writes d[.ddd]e+dd with `digits` digits, or the fewest that read back if 0. Needs 32 bytes. */
char *gp_charconv_write(char *text, double value, int digits);

#ifdef __cplusplus
}
#endif

#endif
