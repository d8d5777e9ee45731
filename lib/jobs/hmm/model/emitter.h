/* A model's emissions, laid out for the kernels as the terms of kernels/hmm/emission.h. */
#pragma once

#include "lib/jobs/hmm/model/model.h"

/* The terms follow the order of the blocks. Free the emitter even if this fails. */
int gp_hmm_emitter_make(struct gp_hmm_emitter *emitter, const struct gp_hmm_model *model);
void gp_hmm_emitter_free(struct gp_hmm_emitter *emitter);
