/* Property tests of every file reader, shared by tests/unit/readers.c and tests/fuzz/readers.c.
 *
 * A case starts as random data in a clean form: lines of words with tabs between. A slow parser
 * (split, then strtod) says what it holds. Then:
 *
 *   1. In its plainest spelling, the real reader must give those values.
 *   2. Respelt with comments, quotes, other delimiters and so on, it must give them or refuse.
 *   3. Respelt, and also when damaged, the outcome must not depend on how the bytes are delivered.
 *
 * To cover a new format, add a `struct reader` and list it in property.c. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/io/reader.h"
#include "tests/readers/choices.h"

struct sample {
    size_t rows;             /* roughly how much to generate */
    struct gp_buffer header; /* clean lines before the data, which the reader does not give back */
    struct gp_buffer data;
    struct gp_buffer footer;
    size_t width;
    size_t key_column; /* from 1, or 0 for none */
    size_t variant;    /* for a reader's own use */
    struct gp_input_options options;
};

typedef void respeller(struct sample *sample, struct choices *choices, struct gp_buffer *file);

struct reader {
    const char *name;
    void (*generate)(struct sample *sample, struct choices *choices);
    respeller *respell;
    /* Runs the real reader, and prints what it got in the clean form. */
    int (*read)(const struct sample *sample, const char *path, struct gp_buffer *values);
    /* Optional: what `read` should print, if that is not the data itself. */
    void (*expect)(const struct sample *sample, struct gp_buffer *values);
};

extern const struct reader table_reader, keyed_table_reader, binary_reader;
extern const struct reader symbols_reader, seq_reader, fasta_reader, named_rows_reader,
    numeric_rows_reader, model_reader;
extern const struct reader melt_input_reader, melt_restart_reader, melt_bias_reader,
    discrete_reader, mvnormal_reader, edges_reader, hist_edges_reader, partial_reader;
extern const struct reader counts_reader, factors_reader, covariance_reader, datacard_reader,
    workspace_reader, patch_reader;

/* property.c */

enum verdict { SAME_VALUES, RESPELLING_REFUSED, WRONG };

extern const struct reader *const readers[];
extern const size_t reader_count;

/* Runs one case. If it is WRONG, stderr shows the file and both results. */
enum verdict check_reader(const struct reader *reader, struct choices *choices, size_t rows);

/* generate.c */

/* A finite number in any of the usual notations, then `after`. */
void generate_number(struct gp_buffer *text, struct choices *choices, const char *after);

/* A key such as people write, different for each `ordinal`. */
void generate_key(struct gp_buffer *text, size_t ordinal, const char *after);

/* Half the time, a header that names `width` columns. The key's column is called "id". */
void generate_header(struct sample *sample, struct choices *choices);

/* Prints a value that was read, with NA for NaN. */
void print_value(struct gp_buffer *text, double value, const char *after);

/* respell.c and respell_binary.c. With null choices each gives the plainest spelling. */

respeller respell_table;   /* the lines are rows */
respeller respell_words;   /* line breaks are free, but in lines that start with # */
respeller respell_symbols; /* words, which commas and semicolons may part too */
respeller respell_letters; /* symbols of one letter, which may run together or change case */
respeller respell_fasta;
respeller respell_statements; /* words, each line of which stays one */
respeller respell_json;       /* words, without comments */
respeller respell_lines;      /* only the encoding and the line ends are free */
respeller respell_binary;     /* raw rows or .npy; sets the sample's options to match */

/* Inserts, deletes or changes a few bytes, most often near the start. */
void damage(struct gp_buffer *file, struct choices *choices);

/* delivery.c */

struct temporary_file {
    int descriptor;
    char path[32];
};

/* Close its descriptor after use. */
struct temporary_file make_file(const char *bytes, size_t length);

/* Has the reader read the bytes. The choices pick gzip or BGZF, a pipe that pauses, the size of a
 * read, the number of threads and the instruction set. Null choices are a plain file and one
 * thread. */
int read_delivered(const struct reader *reader, const struct sample *sample,
                   const struct gp_buffer *file, struct choices *choices, struct gp_buffer *values);

/* Between these two, stdout goes to a file, whose text is then appended to `text`. */
struct capture {
    struct temporary_file file;
    int saved_stdout;
};

struct capture start_capture(void);
void end_capture(struct capture *capture, struct gp_buffer *text);
