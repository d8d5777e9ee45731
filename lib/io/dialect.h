/* How a table is written: its delimiter, its comments, and its spellings of numbers and of missing
 * values. */
#pragma once

#include "lib/io/reader.h"

/* As a delimiter, a space stands for runs of spaces and tabs. */
enum { GP_BLANKS = ' ' };

struct gp_dialect {
    char delimiter; /* 0 until it is detected */
    char comment;
    char thousands; /* 0 for none */
    bool decimal_comma;
    const char *missing_marks; /* the list of --na, or null */
    size_t columns;            /* in a row, or 0 if unknown. A comment may follow the last. */
};

struct gp_dialect gp_dialect_of(const struct gp_input_options *options);

static inline bool gp_is_blank(char character)
{
    return character == ' ' || character == '\t';
}

/* Drops blanks, no-break spaces and byte order marks from both ends. */
struct gp_text gp_trim(struct gp_text text);

/* Whether the text starts with the comment character, and is not a value such as #N/A. */
bool gp_starts_comment(const struct gp_dialect *dialect, const char *text);

enum gp_field_kind {
    GP_FIELD_NUMBER,
    GP_FIELD_EMPTY,
    GP_FIELD_MISSING,
    GP_FIELD_MISSING_OR_WORD, /* such as None, which is missing only in a column of numbers */
    GP_FIELD_MALFORMED,       /* text that starts as a number does, such as 1.2.3 */
    GP_FIELD_WORD,
    GP_FIELD_KINDS
};

struct gp_value {
    enum gp_field_kind kind;
    double number; /* NaN if missing */
    char point;    /* the decimal mark that it has, which may be either; or 0 */
    bool overflows;
    bool has_currency;
};

/* Reads a field of a column of numbers. Numbers listed in --na are left to gp_mark_missing. */
struct gp_value gp_parse_value(const struct gp_dialect *dialect, struct gp_text text);

/* Fails unless the value is a number that the dialect allows, or missing. The message names the
 * option that would help. */
int gp_check_value(const struct gp_dialect *dialect, struct gp_text text, struct gp_value value);

/* Whether --na lists this very text. */
bool gp_is_listed_missing(const struct gp_dialect *dialect, struct gp_text text);

/* Turns the numbers that --na lists into NaN. `type` is how they were stored. */
void gp_mark_missing(const struct gp_dialect *dialect, struct gp_type type, double *values,
                     size_t count);

/* Whether the text is a number whose digits `thousands` groups by threes, as 1,500 is. */
bool gp_is_grouped(struct gp_text text, char thousands);

/* Whether a person would see a number in it, as in 12%, (1,500) or 5 kg, but not in a date. */
bool gp_resembles_number(struct gp_text text);
