/* Numbers to text. Each function needs GP_NUMBER_SIZE bytes, of which it may spoil all, and returns
 * the end of what it wrote, with no NUL. */
#pragma once

#include <stdint.h>

enum { GP_NUMBER_SIZE = 48, GP_MAX_DIGITS = 17 };

/* As printf's %.Ng for `digits` from 1 to 17. For 0, the fewest digits that read back exactly, with
 * an exponent only below 1e-4 and from 1e16. */
char *gp_format_real(char *text, double value, int digits);

char *gp_format_count(char *text, uint64_t count);
char *gp_format_integer(char *text, int64_t integer);

/* "e+05" */
char *gp_format_exponent(char *text, int exponent);

/* The shortest exact text as a string, for messages: gp_show(x).text. */
struct gp_shown {
    char text[GP_NUMBER_SIZE];
};

struct gp_shown gp_show(double value);
