/* The column reader: text, raw rows and .npy, plain or gzipped, as batches of doubles in input
 * order. Other threads parse ahead while the caller works on a batch. */
#pragma once

#include "lib/base/status.h"
#include "lib/io/types.h"

#include <stdint.h>

enum { GP_MAX_COLUMNS = 1 << 22, GP_LONGEST_ROW = 1 << 26 };

/* As the comment character, this allows no comments: the text never holds a CR. */
enum { GP_NO_COMMENTS = '\r' };

/* What the shared options say of an input. All zeros detects everything. */
struct gp_input_options {
    const char *columns;       /* -c */
    char delimiter;            /* ' ' is runs of blanks */
    char comment;              /* 0 is # */
    char thousands;            /* the mark that groups digits, or 0 */
    const char *missing_marks; /* --na */
    bool decimal_comma;
    bool has_header;
    bool no_header;
    bool ragged;
    uint64_t skip_lines;
    struct gp_type raw;
    size_t raw_columns;
};

struct gp_text {
    const char *bytes; /* not terminated */
    size_t length;
};

/* Tells the reader what counts as data in a table of symbols, which may have no numbers. */
struct gp_alphabet {
    bool (*knows)(const void *context, struct gp_text word); /* called on many threads */
    const void *context;
    bool is_open;         /* it is being learnt: any word is a symbol, though none is known */
    bool accepts_unknown; /* a word that is not known will make no error */
    bool has_blanks;      /* within some symbol */
};

/* The main columns when there is no -c. Extras and keys are never among them. */
enum gp_default_columns {
    GP_ALL_COLUMNS,
    GP_NUMERIC_COLUMNS, /* those that hold no text in the first data row */
    GP_NO_COLUMNS
};

struct gp_source;
struct gp_batch;

enum { GP_MAX_ABSORBERS = 32 };

/* For a consumer whose result does not depend on the order of rows. Once it has taken a first batch
 * in the usual way, later ones are offered to `absorb` on the threads that parse them, and several
 * gzipped files are read at once. Calls that overlap have different workers, below gp_threads() and
 * GP_MAX_ABSORBERS, and none runs while the caller holds a batch. It must leave the values as they
 * are, and knows no lines. A batch for which it does not set `taken`, as one with a fault to
 * report, comes in the usual way and order. */
struct gp_absorber {
    int (*absorb)(void *context, const struct gp_batch *batch, int worker, bool *taken);
    void *context;
};

/* The strings must outlive the reader. */
struct gp_read_request {
    struct gp_input_options options;
    const char *const *paths; /* none is stdin */
    size_t path_count;
    enum gp_default_columns default_columns;
    size_t max_default_columns; /* the first so many of them; 0 for all */
    const char *preferred;      /* without -c, the one main column if the header has this name */
    /* Optional: a first column of text is no default column if its header passes this. */
    bool (*is_label_name)(const char *name);
    /* More numeric columns, each a name or a number, as in @COL or -w COL. */
    const char *const *extras;
    size_t extra_count;
    const char *key;              /* a column wanted as text, as in -g COL */
    const char *key_list;         /* more, as for -c; a column named as the whole list wins */
    const char *const *more_keys; /* further columns wanted as text */
    size_t more_key_count;
    /* Optional: the one main column holds these symbols. It comes as the last key, not as values.
     */
    const struct gp_alphabet *alphabet;
    /* Optional: the number of main columns, and whether each holds words. Those come as the last
     * keys, not as values. With an alphabet, it must be all of them. */
    const bool *holds_words;
    size_t holds_words_count;
    bool key_may_be_alone; /* a table of one column gives that key, and no values */
    bool rows_are_steps;   /* of a series, so that a row with no value matters too */
    /* Optional: a row whose first field is this word is the header, whatever else it holds. */
    const char *header_label;
    /* Optional: the first file, which the caller has opened and peeked at. The reader takes it. */
    struct gp_source **source;
    struct gp_absorber absorber; /* optional */
};

struct gp_row_origin {
    uint32_t line;    /* counted from the batch's `first_line` */
    bool after_blank; /* a blank row stands between this row and the one before */
};

/* One or more rows of one file, valid until the next call of the reader. Every batch of a reader
 * has the same `width` and `main_width`. */
struct gp_batch {
    size_t rows;
    size_t width;               /* the main columns, then the extras */
    size_t main_width;          /* of those, the main ones */
    double *values;             /* row-major, NaN where missing; the caller may change them */
    size_t key_width;           /* the columns read as text */
    size_t listed_key_count;    /* of those, the ones from `key_list` */
    size_t word_count;          /* and the main columns that hold words or symbols */
    const struct gp_text *keys; /* row-major; null if there are none */
    const char *const *names; /* of the values, then the keys; a column with none has its number */
    const char *key_name;     /* the first key's */
    const size_t *columns;    /* where each stands in the file, from 0 */
    bool has_header;
    struct gp_type type; /* as stored */
    uint64_t rows_hint;  /* the file's rows if it is binary and they are known, or 0 */
    bool starts_file;
    const char *file;
    uint64_t first_line;                 /* or the first row's number, in binary input */
    const struct gp_row_origin *origins; /* null in binary input */
};

struct gp_reader;

/* Close the reader even if this fails. */
int gp_reader_open(struct gp_reader **reader, const struct gp_read_request *request);

/* Null at the end. The rows before a bad one all come first. */
int gp_reader_next(struct gp_reader *reader, const struct gp_batch **batch);
void gp_reader_close(struct gp_reader *reader);

/* Whether more rows of the same file are at hand within `seconds`. A tool that gathers batches asks
 * this, so that it never sits on rows while a slow stream pauses. */
bool gp_reader_has_more(struct gp_reader *reader, double seconds);

/* Opens, hands every batch to `consume`, and closes. */
typedef int gp_batch_consumer(void *context, const struct gp_batch *batch);
int gp_read_batches(const struct gp_read_request *request, gp_batch_consumer *consume,
                    void *context);

/* Where a value came from: "data.txt:7: column 2", or "data.bin: row 7: column 2". */
struct gp_place {
    char text[GP_MESSAGE_SIZE / 2];
};

#define GP_WHOLE_ROW SIZE_MAX

/* `column` counts within the batch, as `names` does, or is GP_WHOLE_ROW. */
struct gp_place gp_batch_place(const struct gp_batch *batch, size_t row, size_t column);
