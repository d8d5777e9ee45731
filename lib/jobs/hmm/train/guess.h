/* First guesses at a model, from the data alone or from the states that come with it. */
#pragma once

#include "lib/jobs/hmm/train/emissions.h"

enum { GP_HMM_GUESS_KINDS = 8 };

/* Sets the parameters of an allocated model by one of the kinds of guess. All probabilities come
 * out above 0. */
int gp_hmm_guess(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                 const struct gp_hmm_rules *rules, size_t kind, uint64_t key);

/* Sets them to those that best fit the data together with its labels. A fixed pi, and a row
 * with no counts, are uniform. */
int gp_hmm_count_labels(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                        const struct gp_hmm_rules *rules, uint64_t key,
                        enum gp_hmm_collapse *collapse);
