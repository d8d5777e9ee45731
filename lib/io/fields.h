/* The field splitter. A record is a line, or several lines if quotes hold line ends. The text
 * always ends in LF. */
#pragma once

#include "lib/io/dialect.h"

struct gp_field {
    struct gp_text text; /* without blanks or quotes around it; inner quotes are still doubled */
    bool quoted;
};

struct gp_cursor {
    const char *at;  /* after the last field, the start of the next record */
    const char *end; /* of the text */
    struct gp_dialect dialect;
    size_t column; /* fields passed */
    size_t lines;  /* line ends passed */
    bool finished;
    bool unclosed;    /* a quote was still open at the end of the text */
    bool stray_quote; /* a field of several lines goes on after its closing quote */
};

/* A comment line gives a record of no fields. */
struct gp_cursor gp_record_start(const char *at, const char *end, const struct gp_dialect *dialect);

/* Past the last field it returns false, and gives an empty one. */
bool gp_record_next(struct gp_cursor *cursor, struct gp_field *field);

/* Passes over the rest of the record. Returns whether all of it was empty. */
bool gp_record_skip(struct gp_cursor *cursor);

/* The text after the comment character of a comment line, or null for any other line. */
const char *gp_comment_text(const struct gp_dialect *dialect, const char *line);

/* The quote that closes the one at `opening`, or null if there is none before `end`. */
const char *gp_closing_quote(const char *opening, const char *end);

/* Copies a field with its doubled quotes made single, and returns the length. May be in place. */
size_t gp_field_copy(const struct gp_field *field, char *copy);
