/* Sequences of observations, end to end in one array. */
#pragma once

#include "kernels/hmm/hmm.h"
#include "lib/base/buffer.h"

/* Up to this many symbols are kept as bytes, with one more code for no observation. */
enum { GP_HMM_BYTE_SYMBOLS = 255 };

/* The label of a step whose state is not known. */
enum { GP_HMM_NO_STATE = UINT16_MAX };

struct gp_hmm_sequence {
    size_t first;    /* it ends where the next begins */
    uint64_t passed; /* its steps that were answered and dropped */
    uint64_t ordinal;
    size_t name; /* in `names` */
    const char *file;
    double outcome; /* of the latest sweep: the log-likelihood so far, or the best last state */
};

/* Columns of the input that are kept as text. Steps that come from one row share its fields. */
struct gp_hmm_texts {
    size_t width;
    struct gp_buffer names;  /* of the columns, each with a NUL after it */
    struct gp_buffer fields; /* likewise, row by row */
    size_t *starts;          /* of each step's first field */
    size_t capacity;
};

/* Set `has_symbols` and `width`; the rest starts as zeros. */
struct gp_hmm_data {
    bool has_symbols;
    size_t width; /* values a step */
    uint8_t *symbols;
    double *values;
    size_t length; /* in steps */
    size_t capacity;
    struct gp_hmm_sequence *sequences;
    size_t count;
    size_t sequence_capacity;
    bool is_open;   /* the last sequence may yet grow */
    bool has_names; /* some sequence has had a name other than its ordinal */
    struct gp_buffer names;
    struct gp_hmm_texts texts;
    uint16_t *labels; /* each step's state, where the input gives it; never dropped */
    size_t label_capacity;
    uint64_t begun;   /* sequences, those dropped too */
    uint64_t dropped; /* steps */
};

/* Starts a sequence. A null name is its ordinal. */
int gp_hmm_data_begin(struct gp_hmm_data *data, const char *file, const char *name, size_t length);

/* Makes room for more steps. */
int gp_hmm_data_reserve(struct gp_hmm_data *data, size_t more);

/* Turns bytes into values, and the code `missing` into NaN. */
int gp_hmm_data_widen(struct gp_hmm_data *data, uint8_t missing);

/* Forgets the sequences that have ended, and perhaps the steps of the one that has not. */
void gp_hmm_data_drop(struct gp_hmm_data *data, bool open_steps_too);
void gp_hmm_data_free(struct gp_hmm_data *data);

/* The sequence that a step belongs to. */
size_t gp_hmm_data_find(const struct gp_hmm_data *data, size_t step);

static inline size_t gp_hmm_data_end(const struct gp_hmm_data *data, size_t sequence)
{
    return sequence + 1 < data->count ? data->sequences[sequence + 1].first : data->length;
}

static inline size_t gp_hmm_data_ended(const struct gp_hmm_data *data)
{
    return data->count - data->is_open;
}

/* The steps of the sequences that have ended. */
static inline size_t gp_hmm_data_ended_steps(const struct gp_hmm_data *data)
{
    return data->is_open ? data->sequences[data->count - 1].first : data->length;
}

static inline struct gp_hmm_steps gp_hmm_data_steps(const struct gp_hmm_data *data, size_t first)
{
    if (!data->symbols && !data->values) {
        return (struct gp_hmm_steps){0};
    }
    return data->has_symbols ? (struct gp_hmm_steps){.symbols = data->symbols + first}
                             : (struct gp_hmm_steps){.values = data->values + first * data->width};
}

/* A step's first kept field. */
static inline const char *gp_hmm_data_text(const struct gp_hmm_data *data, size_t step)
{
    return data->texts.fields.bytes + data->texts.starts[step];
}

static inline const char *gp_hmm_next_text(const char *text)
{
    return text + strlen(text) + 1;
}

/* In categorical data. It is below M unless nothing was observed. */
static inline double gp_hmm_data_symbol(const struct gp_hmm_data *data, size_t step)
{
    return data->has_symbols ? (double)data->symbols[step] : data->values[step];
}

/* Fails, saying that no path explains the sequence. */
int gp_hmm_data_impossible(const struct gp_hmm_data *data, size_t sequence);
