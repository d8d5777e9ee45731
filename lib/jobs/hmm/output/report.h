/* The reports of gphmmfwd and gphmmdec: reads observations, and prints rows once they are known. */
#pragma once

#include "lib/io/writer.h"
#include "lib/jobs/hmm/input/input.h"

enum gp_hmm_report {
    GP_HMM_LIKELIHOODS,
    GP_HMM_FILTER,
    GP_HMM_ALPHA,
    GP_HMM_FORECAST,
    GP_HMM_PATH,
    GP_HMM_SCORES,
    GP_HMM_SEGMENTS,
    GP_HMM_POSTERIOR
};

enum gp_hmm_decoder { GP_HMM_VITERBI_PATH, GP_HMM_POSTERIOR_PATH };

/* The source's `key_list` gives the positions of segments, or else columns to end each step's row
 * with. */
struct gp_hmm_report_options {
    enum gp_hmm_report report;
    enum gp_hmm_decoder decoder;
    bool by_group;    /* the model must have groups */
    uint64_t horizon; /* the steps of a forecast */
};

int gp_hmm_report(struct gp_hmm_model *model, const struct gp_hmm_source *source,
                  const struct gp_hmm_report_options *options,
                  const struct gp_output_options *output);
