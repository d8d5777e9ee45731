/* A part of a large data set, on which guesses can be made and tried cheaply. */
#pragma once

#include "lib/jobs/hmm/train/emissions.h"

/* Copies evenly spread stretches of the data into a zeroed `part`, each as a sequence. It stays
 * empty if the data is small enough as it is. Free it even if this fails. */
int gp_hmm_subsample(struct gp_hmm_data *part, const struct gp_hmm_data *data,
                     const struct gp_hmm_model *model);
