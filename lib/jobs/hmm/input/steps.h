/* What the parsers of each form of observations share: the state of reading, and the ways to add
 * steps and sequences to the data and to pass it on. */
#pragma once

#include "lib/base/log.h"
#include "lib/io/source.h"
#include "lib/jobs/hmm/input/input.h"
#include "lib/jobs/hmm/input/symbols.h"

/* This much of a line tells a comment from a value such as #N/A, or holds any symbol. */
enum { GP_HMM_LINE_PEEK = 2 * GP_HMM_LONGEST_NAME };

/* A stream that stops for this long is answered so far. */
enum { GP_HMM_PAUSE_MILLISECONDS = 5 };

struct gp_hmm_reader {
    const struct gp_hmm_source *options;
    struct gp_hmm_model *model;
    struct gp_hmm_sink *sink;
    struct gp_hmm_data *data;
    struct gp_hmm_symbols symbols; /* has a block only if a step is one symbol and nothing else */
    struct gp_hmm_symbols **column_symbols; /* otherwise, for each categorical column; or null */
    bool *holds_words; /* beside that: the column's symbols come as words in the current file */
    uint64_t bytes;    /* of text, parsed */
    double sink_seconds;
    double last_taken;
    bool sink_failed;
    bool lacks_labels;       /* some step has had none */
    bool has_learnt_n;       /* from FASTA, where it may stand for no observation */
    size_t first_line_steps; /* while learning the alphabet; 0 if that line cannot be a header */

    /* Of the current file. */
    const char *file;
    struct gp_source *source;
    struct gp_keys keys;
    struct gp_buffer text; /* read, and not yet parsed */
    uint64_t line;
    uint64_t steps_before_file;
    bool may_start_with_header; /* none was found, and no option says whether there is one */
    bool is_stream;
    bool has_ended;
    bool skips_line; /* the rest of it is a comment */
};

static inline uint64_t gp_hmm_steps_read(const struct gp_hmm_reader *reader)
{
    return reader->data->dropped + reader->data->length;
}

/* Whether the line from `at` has ended in the text read so far, or shows GP_HMM_LINE_PEEK bytes. */
static inline bool gp_hmm_can_peek(const char *at, const char *end)
{
    return end - at >= GP_HMM_LINE_PEEK || memchr(at, '\n', (size_t)(end - at));
}

/* Passes the data on to the sink, if there is enough or it is urgent. */
int gp_hmm_pass_on(struct gp_hmm_reader *reader, bool urgent);

/* Drops `parsed` bytes of `text`, passes the data on, and reads more, with room for a step a byte.
 * Sets `has_ended` if there is none. */
int gp_hmm_refill(struct gp_hmm_reader *reader, size_t parsed);

/* Takes a little of the text from `*at`, or leaves `at` alone if too little of it has come. */
typedef int gp_hmm_text_parser(void *parser, const char **at, const char *end);

/* Feeds it the rest of the file, but for the ends of lines that it skips. */
int gp_hmm_parse_text(struct gp_hmm_reader *reader, gp_hmm_text_parser *parse, void *parser);

/* Puts the file and `line` before the message of a failure. */
int gp_hmm_locate_failure(const struct gp_hmm_reader *reader, int status);

/* Starts a sequence if the row is the first, has another key, or follows a blank row that splits.
 */
int gp_hmm_start_row(struct gp_hmm_reader *reader, const struct gp_text *key, bool after_blank);

/* Appends a symbol; an unknown one is refused by its word, or is missing. */
int gp_hmm_add_symbol(struct gp_hmm_reader *reader, int symbol, const char *word, size_t length);

/* Takes the batch's fields of `key_list`, before its rows are added as `steps` steps each. */
int gp_hmm_add_texts(struct gp_hmm_reader *reader, const struct gp_batch *batch, size_t steps);

/* The parsers of each form, given `source` open. The first reads a table, of named symbols if
 * `has_names` and else of numbers. The others go on from the text that has been read. */
int gp_hmm_read_rows(struct gp_hmm_reader *reader, const char *path, bool has_names);
int gp_hmm_read_words(struct gp_hmm_reader *reader);
int gp_hmm_read_fasta(struct gp_hmm_reader *reader);

/* After learning from FASTA: unless that is protein, makes N a step with no observation. */
int gp_hmm_settle_n(struct gp_hmm_reader *reader);
