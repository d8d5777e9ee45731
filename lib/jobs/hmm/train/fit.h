/* The job of gphmmfit: reads the data, trains a model and prints it. */
#pragma once

#include "lib/jobs/hmm/input/input.h"
#include "lib/jobs/hmm/train/emissions.h"

struct gp_hmm_training {
    struct gp_hmm_rules rules; /* without their columns */
    uint64_t iterations;
    double tolerance;
    uint64_t restarts; /* starts from guesses; 0 starts from the model's own parameters */
    uint64_t seed;
};

/* For starts from guesses, the model needs only its states and the families of its blocks. If the
 * source has labels, it needs only the families. */
int gp_hmm_fit(struct gp_hmm_model *model, const struct gp_hmm_source *source,
               const struct gp_hmm_training *training);
