/* Warns of training data that would give meaningless emission parameters: a column with no value,
 * in all or in a labelled state, and angles in degrees. */
#pragma once

#include "lib/jobs/hmm/train/emissions.h"

/* `columns` has each column's count and range, from gp_hmm_survey. */
int gp_hmm_note_data(const struct gp_hmm_model *model, const struct gp_hmm_data *data,
                     const struct gp_hmm_column *columns);
