/* Splits a record of text into fields. A record is a line, or several if quotes hold line ends.
 * The text always ends in LF. */
#ifndef GP_IO_FIELDS_H
#define GP_IO_FIELDS_H

#include <stdbool.h>
#include <stddef.h>

enum { GP_BLANKS = ' ' };

struct gp_field {
    const char *text; /* without blanks or quotes around it; inner quotes are still doubled */
    size_t length;
    bool quoted;
};

struct gp_cursor {
    const char *at;  /* after the last field, the start of the next record */
    const char *end; /* of the text */
    char delimiter;
    size_t lines; /* line ends passed */
    bool finished;
    bool unclosed; /* a quote was still open at the end of the text */
};

static inline bool gp_is_blank(char character)
{
    return character == ' ' || character == '\t';
}

/* A comment line gives a record of no fields. */
struct gp_cursor gp_record_start(const char *at, const char *end, char delimiter);
bool gp_record_next(struct gp_cursor *cursor, struct gp_field *field);

/* Passes over the rest of the record. Returns whether all of it was empty. */
bool gp_record_skip(struct gp_cursor *cursor);

/* The text after the # of a comment line, or null for any other line. */
const char *gp_comment_text(const char *line);

/* Drops blanks and no-break spaces from both ends. */
void gp_field_trim(struct gp_field *field);

/* Copies a field with its doubled quotes made single, and returns the length. May be in place. */
size_t gp_field_copy(const struct gp_field *field, char *copy);

#endif
