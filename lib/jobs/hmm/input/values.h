/* Steps that are rows of values: the checks on each column, and the symbols among them. */
#pragma once

#include "lib/jobs/hmm/input/steps.h"

/* Sets up `column_symbols` and `holds_words`. Free them even if this fails. */
int gp_hmm_columns_start(struct gp_hmm_reader *reader);
void gp_hmm_columns_free(struct gp_hmm_reader *reader);

/* Gives the model the sizes and alphabets that were left to the data. */
int gp_hmm_columns_finish(struct gp_hmm_reader *reader);

/* Sets `holds_words` for a file: in text, the columns whose symbols have names or are learnt. */
void gp_hmm_choose_word_columns(struct gp_hmm_reader *reader, bool is_text);

/* The value of a word in a column that holds words: its symbol from 0, or NaN. */
int gp_hmm_value_of_word(struct gp_hmm_reader *reader, size_t column, struct gp_text word,
                         double *value);

/* Adds the steps that were written after the data's last, up to the first that does not suit the
 * model. On failure, `fault` is the index of the bad value among all of theirs. */
int gp_hmm_accept_steps(struct gp_hmm_reader *reader, size_t count, size_t *fault);
