/* The column writer: rows to stdout as tsv, csv, raw values or .npy. Large blocks are formatted on
 * all threads and written in order. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/io/types.h"

#include <stdint.h>

enum gp_format { GP_TSV, GP_CSV, GP_JSON, GP_NPY, GP_RAW };

extern const char *const gp_format_names[GP_RAW];

/* What the shared options say of the output. All zeros is plain tsv. */
struct gp_output_options {
    enum gp_format format;
    struct gp_type raw;
    bool header;
    int digits; /* 0 for the shortest exact text */
};

#define GP_RAW_TYPE_NAMES "f64, f32, i64, i32, u32, u8"

/* One of gp_format_names or GP_RAW_TYPE_NAMES. */
bool gp_format_parse(const char *name, size_t length, struct gp_output_options *options);

/* Each comment starts with the member of gp_cell that holds the value. */
enum gp_column_kind {
    GP_REAL,        /* `real` */
    GP_PROBABILITY, /* `real`; below 1e-307 its text is 0, since some awks read subnormals as
                       strings */
    GP_WHOLE,       /* `real` that holds a whole number; --digits leaves it whole */
    GP_INTEGER,     /* `integer` */
    GP_TEXT         /* `text`, terminated; only tsv and csv can hold it */
};

/* An array of doubles or of int64_t is an array of cells too. */
union __attribute__((may_alias)) gp_cell {
    double real;
    int64_t integer;
    const char *text;
};

struct gp_column {
    const char *name;
    enum gp_column_kind kind;
};

#define GP_UNKNOWN_ROWS UINT64_MAX

struct gp_writer {
    struct gp_output_options options;
    struct gp_type type; /* size 0 for text */
    enum gp_column_kind *kinds;
    size_t width;
    uint64_t rows_promised;
    uint64_t rows;
    bool is_part;          /* of a shard, which writes only some of the promised rows */
    int64_t header_offset; /* of a .npy header whose row count is filled in on closing */
    struct gp_buffer pending;
    double seconds;
};

/* Refuses a format that cannot hold rows. gp_writer_open does so too, but only after the work. */
int gp_writer_check_format(const struct gp_output_options *options);

/* `rows` is how many will come, or GP_UNKNOWN_ROWS. The header is written at the first flush. Close
 * the writer even if this fails; all zeros may be closed too. */
int gp_writer_open(struct gp_writer *writer, const struct gp_output_options *options,
                   const struct gp_column *columns, size_t width, uint64_t rows);

/* Buffers one row. It is written when the buffer fills, or by gp_writer_flush. */
int gp_writer_row(struct gp_writer *writer, const union gp_cell *cells);
int gp_writer_flush(struct gp_writer *writer);

/* Row-major cells. They have all been written when this returns. */
int gp_writer_rows(struct gp_writer *writer, const void *cells, size_t rows);

/* The same for rows that are made on demand, so that a block is computed and formatted while it is
 * in one core's cache. `make` runs on many threads at once; `first` counts from 0. */
typedef int gp_row_maker(void *context, uint64_t first, size_t rows, union gp_cell *cells);
int gp_writer_generate(struct gp_writer *writer, uint64_t rows, gp_row_maker *make, void *context);

/* Completes the output if `status`, that of the work so far, is GP_OK. Returns the first failure.
 */
int gp_writer_close(struct gp_writer *writer, int status);
