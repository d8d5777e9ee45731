/* Signs that a text file may not mean what it is read as. The threads that parse chunks record
 * where each first occurs, and the reader tells the user once for each file. */
#pragma once

#include "lib/io/fields.h"

enum gp_finding {
    GP_COMMENTED_ROW, /* a comment with the shape of a data row */
    GP_QUOTED_ROWS,   /* lines within quotes that look like rows */
    GP_UNEVEN_ROW,    /* a row of symbols that has another length, but was read */
    GP_EMPTY_ROW,     /* nothing but delimiters */
    GP_POINT_READ,    /* a decimal mark in a column that is read */
    GP_COMMA_READ,
    GP_POINT_SEEN, /* or in any column */
    GP_COMMA_SEEN,
    GP_FINDINGS
};

/* What a first row of numbers may be, other than data. */
enum gp_numeric_header { GP_NO_NUMERIC_HEADER, GP_YEARS, GP_EVEN_STEPS, GP_NAMES };

/* Of one file. Lines count from 1, and 0 is none. */
struct gp_findings {
    uint64_t lines[GP_FINDINGS];
    uint64_t *left_out_lines; /* for each column left out as text, the first with a number */
    uint64_t total_line;      /* the last row so far, if it is labelled as a sum */
    bool has_noted_empty_row;
    enum gp_numeric_header numeric_header;
    size_t rows_seen; /* to judge that, with the values in them and those unlike the first row's */
    size_t values_seen;
    size_t values_unlike;
};

struct gp_table;
struct gp_chunk;

void gp_suspect_numeric_header(struct gp_findings *findings, struct gp_cursor first_row);

/* Whether a first row is written as pandas and R write names that are numbers: after an empty
 * corner, above a label; or in quotes, above bare numbers. Without a second row, whether it may be.
 */
bool gp_is_written_as_header(struct gp_cursor first_row, const struct gp_cursor *second_row);

/* Looks through a chunk's text, before it is parsed, for decimal marks and a row of totals. */
void gp_scan_chunk(const struct gp_table *table, struct gp_chunk *chunk);

/* Records a finding, with a note if it is the file's first of its kind. */
void gp_report_finding(struct gp_table *table, enum gp_finding finding, uint64_t line);

/* Reports those of a parsed chunk. One that is an error cuts the chunk short, with a failure. */
void gp_report_chunk(struct gp_table *table, struct gp_chunk *chunk, uint64_t first_line);
void gp_report_end_of_file(struct gp_table *table);
