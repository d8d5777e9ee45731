/* Text to numbers, in every notation that the tools accept, whatever the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum gp_parsed {
    GP_PARSED_NUMBER,   /* the infinities too */
    GP_PARSED_MISSING,  /* empty, NA, NaN or null; the value is NaN */
    GP_PARSED_OVERFLOW, /* a number too large for a double */
    GP_PARSED_TEXT
};

/* The whole of `text`, with `point` as its decimal mark. */
enum gp_parsed gp_parse_real(const char *text, size_t length, char point, double *value);

/* Whether the whole string is a finite number. */
bool gp_parse_finite(const char *text, double *value);

/* Whether the whole string is exactly a whole number of that type. 1e9 and 2.5e3 are. */
bool gp_parse_count(const char *text, size_t length, uint64_t *count);
bool gp_parse_integer(const char *text, size_t length, int64_t *integer);

/* Whether `text` is `word`, in any case. */
bool gp_is_word(const char *text, size_t length, const char *word);
