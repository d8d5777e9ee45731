/* Notes on training data from which some parameters cannot be learnt as the user means. */
#pragma once

#include "lib/jobs/hmm/train/emissions.h"

/* `columns` is the survey of the data. */
int gp_hmm_note_data(const struct gp_hmm_model *model, const struct gp_hmm_data *data,
                     const struct gp_hmm_column *columns);
