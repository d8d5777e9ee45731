/* What the reader shares with its formats: one open file, and a chunk of it on its way to being a
 * batch. Not for use outside lib/io. */
#pragma once

#include "lib/io/bulk.h"
#include "lib/io/files.h"
#include "lib/io/findings.h"
#include "lib/io/selection.h"
#include "lib/io/source.h"

/* Small enough for a chunk and its values to stay in a core's cache. */
enum { GP_CHUNK_BYTES = 1 << 18 };

/* The hint for a row that passes GP_LONGEST_ROW. */
#define GP_ROW_TOO_LONG                                                                            \
    "the row is longer than 64 MiB; is a quote left open, or is this binary (-I)?"

struct gp_text_layout {
    struct gp_dialect dialect;
    size_t columns;        /* that each row must have */
    bool variable_tail;    /* words follow the last wanted column, in any number */
    bool header_is_longer; /* than the first row, which may then be a short one */
    bool comma_is_plain;   /* 1,5 is a number */
    bool never_thousands;  /* and so is 1,500 */
    char point;            /* the decimal mark that the fast path expects */
    size_t *left_out;      /* the columns that are not read because they start with text */
    size_t left_out_count;
};

struct gp_binary_layout {
    size_t columns;
    bool big_endian;
    bool is_npy;
    uint64_t rows; /* as a .npy header states */
    uint64_t rows_hint;
    struct gp_scratch columns_first; /* the data of a Fortran-order .npy */
};

struct gp_table {
    const struct gp_column_spec *spec;
    struct gp_source *source;
    const char *name;
    struct gp_type type;
    struct gp_selection selection;
    struct gp_text_layout text;
    struct gp_binary_layout binary;
    struct gp_findings findings;
    struct gp_buffer pending; /* read, but in no chunk yet */
    bool is_empty;            /* there are no data rows, and so no selection */
    bool has_failed;          /* a chunk holds a failure, so no more are filled */
    uint64_t first_line;      /* of the first data row */
    uint64_t rows_filled;     /* in binary input */
};

struct gp_chunk {
    struct gp_buffer bytes;
    size_t rows;
    size_t lines;
    double *values;
    size_t value_capacity;
    struct gp_row_origin *origins;
    size_t origin_capacity;
    struct gp_text *texts;
    size_t text_capacity;
    int32_t *offsets; /* of the fields in a block of text */
    size_t offset_capacity;
    struct gp_field *fields; /* of one record */
    size_t field_capacity;
    struct gp_buffer digits;        /* what `texts` point into, in binary input */
    uint64_t findings[GP_FINDINGS]; /* lines, as in gp_findings but within the chunk */
    uint64_t *left_out_lines;
    bool ends_blank;
    bool ends_in_total; /* its last row is labelled as a spreadsheet's sum is */
    /* Only the reader knows the line that a chunk starts on, so it completes the message. */
    bool too_long;
    char failure[GP_MESSAGE_SIZE]; /* empty, or what is wrong after `lines` lines */
};

/* A chunk of text starts with line ends that are no part of it. */
static inline const char *gp_chunk_text(const struct gp_chunk *chunk)
{
    return chunk->bytes.bytes + GP_BULK_LEAD;
}

static inline const char *gp_line_start(const char *at, const char *earliest)
{
    const char *line_end = memrchr(earliest, '\n', (size_t)(at - earliest));
    return line_end ? line_end + 1 : earliest;
}

/* Each format finds the layout and selection, then gives the two stages of a pipeline. */
int gp_text_open(struct gp_table *table);
int gp_text_fill(void *table, void *chunk, bool *ended);
int gp_text_parse(void *table, void *chunk);

/* The parsing of one chunk of text. */
struct gp_parser {
    const struct gp_table *table;
    struct gp_chunk *chunk;
    const char *at;
    const char *end;
    bool after_blank;
};

/* The general path, a record at a time, defines what is right, and needs room in the chunk for one
 * more row. The fast path takes a block of plain lines, and hands it any that it is unsure of. Both
 * pass at least one record. A failure is in the line after the chunk's `lines`. */
int gp_parse_record(struct gp_parser *parser);
int gp_parse_block(struct gp_parser *parser);

int gp_binary_open(struct gp_table *table, bool is_npy);
int gp_binary_fill(void *table, void *chunk, bool *ended);
int gp_binary_convert(void *table, void *chunk);
