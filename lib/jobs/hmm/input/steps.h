/* What the readers of each form of observations share. */
#ifndef GP_HMM_INPUT_STEPS_H
#define GP_HMM_INPUT_STEPS_H

#include "lib/base/log.h"
#include "lib/io/source.h"
#include "lib/jobs/hmm/input/input.h"
#include "lib/jobs/hmm/input/symbols.h"

/* A stream that stops for this long is answered so far. */
enum { GP_HMM_PAUSE_MILLISECONDS = 5 };

struct gp_hmm_reading {
    const struct gp_hmm_source *options;
    struct gp_hmm_model *model;
    struct gp_hmm_sink *sink;
    struct gp_hmm_data *data;
    struct gp_hmm_symbols symbols;
    struct gp_progress progress;
    uint64_t bytes; /* of text, parsed */
    double sink_seconds;
    double last_taken;
    bool sink_failed;

    /* Of the file in hand. */
    const char *file;
    struct gp_source *source;
    struct gp_keys keys;
    struct gp_buffer text; /* read, and not yet parsed */
    uint64_t line;
    bool is_stream;
    bool has_ended;
};

/* The readers of a file, by its form. Each is given `source` open. */
int gp_hmm_read_rows(struct gp_hmm_reading *reading, const char *path); /* of numbers */
int gp_hmm_read_named_rows(struct gp_hmm_reading *reading);             /* with a column of words */
int gp_hmm_read_words(struct gp_hmm_reading *reading);
int gp_hmm_read_fasta(struct gp_hmm_reading *reading);

/* Offers the data to the sink, if there is enough or it is urgent. */
int gp_hmm_reading_offer(struct gp_hmm_reading *reading, bool urgent);

/* Drops `parsed` bytes of `text`, offers the data, and reads more, with room for a step a byte.
 * Sets `has_ended` if there is none. */
int gp_hmm_reading_refill(struct gp_hmm_reading *reading, size_t parsed);

/* Puts the file and `line` before the message of a failure. */
int gp_hmm_reading_place(const struct gp_hmm_reading *reading, int status);

/* Starts a sequence if the row is the first, has another key, or follows a blank row that splits.
 */
int gp_hmm_reading_row(struct gp_hmm_reading *reading, const struct gp_text *key, bool after_blank);

/* Appends a symbol; an unknown one is refused by its word, or is missing. */
int gp_hmm_reading_symbol(struct gp_hmm_reading *reading, int symbol, const char *word,
                          size_t length);

/* Fails if a step's values do not suit the model, setting `column` to the one at fault. */
int gp_hmm_reading_check(const struct gp_hmm_reading *reading, const double *values,
                         size_t *column);

#endif
