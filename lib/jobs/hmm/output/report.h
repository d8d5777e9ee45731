/* The reports of gphmmfwd and gphmmdec: reads observations, and prints rows once they are known. */
#pragma once

#include "lib/io/writer.h"
#include "lib/jobs/hmm/input/input.h"

enum gp_hmm_report {
    GP_HMM_LIKELIHOODS,
    GP_HMM_FILTER,
    GP_HMM_ALPHA,
    GP_HMM_PATH,
    GP_HMM_SCORES,
    GP_HMM_SEGMENTS,
    GP_HMM_POSTERIOR
};

int gp_hmm_report(struct gp_hmm_model *model, const struct gp_hmm_source *source,
                  enum gp_hmm_report report, const struct gp_output_options *output);
