/* gprand hmm: a random sequence from a model. */
#pragma once

#include "lib/io/common_options.h"

struct gp_hmm_sample_options {
    const char *model_path;
    uint64_t rows; /* GP_UNKNOWN_ROWS for an endless sequence */
    uint64_t stream;
    uint64_t offset;
    const char *hist; /* LO:HI:BINS, or null for rows */
    bool tails;
    bool with_states;
};

int gp_hmm_sample(const struct gp_hmm_sample_options *options,
                  const struct gp_common_options *common);
