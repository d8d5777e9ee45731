/* gprand hmm: a random sequence from a model. */
#ifndef GP_HMM_OUTPUT_SAMPLE_H
#define GP_HMM_OUTPUT_SAMPLE_H

#include "lib/jobs/rand/job.h"

/* The command's operands are "hmm" and the model's file. */
int gp_hmm_sample(const struct gp_rand_settings *settings, const struct gp_command *command,
                  bool with_states);

#endif
