/* From the words of the input to a model's symbols. */
#pragma once

#include "lib/io/dialect.h"
#include "lib/jobs/hmm/input/data.h"
#include "lib/jobs/hmm/model/model.h"

/* Symbols count from 0. These stand where there is none. */
enum { GP_HMM_MISSING = -1, GP_HMM_UNKNOWN = -2 };

struct gp_hmm_symbols {
    struct gp_hmm_block *block;
    size_t column; /* its place in a step */
    struct gp_dialect dialect;
    bool learns;          /* the block has no symbols yet, so every new word is one */
    bool ignores_case;    /* unless two names differ by nothing else */
    bool are_letters;     /* each name is one byte */
    bool have_digits;     /* some name starts with one, so a number cannot stand for a symbol */
    bool have_blanks;     /* some name does */
    uint8_t missing;      /* the byte that is stored for no observation */
    struct gp_keys words; /* the names, folded; or those seen so far */
    int by_byte[256];     /* the symbol of each word of one byte */
};

static inline char gp_hmm_upper(char letter)
{
    return (char)(letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter);
}

/* Set `dialect` first. Free them even if this fails. */
int gp_hmm_symbols_start(struct gp_hmm_symbols *symbols, struct gp_hmm_block *block, size_t column);

/* Whether the word is NA or the like, or is listed by --na. */
bool gp_hmm_is_missing(const struct gp_dialect *dialect, struct gp_text word);

/* The symbol of that name, GP_HMM_MISSING or GP_HMM_UNKNOWN. It learns nothing. */
int gp_hmm_symbol_find(const struct gp_hmm_symbols *symbols, struct gp_text word);

/* With `numbered`, a number stands for a symbol even if they have names. */
int gp_hmm_symbol_of_word(struct gp_hmm_symbols *symbols, const char *word, size_t length,
                          bool numbered, int *symbol);
int gp_hmm_symbol_of_number(struct gp_hmm_symbols *symbols, double number, int *symbol);

/* Fails, saying why the word is no symbol. */
int gp_hmm_symbol_refuse(const struct gp_hmm_symbols *symbols, const char *word, size_t length);

/* Appends a step, for which there is room. */
int gp_hmm_symbol_store(const struct gp_hmm_symbols *symbols, struct gp_hmm_data *data, int symbol);

/* After learning: gives the block its size and alphabet, and renumbers the data to suit. */
int gp_hmm_symbols_finish(struct gp_hmm_symbols *symbols, struct gp_hmm_data *data);
