/* Baum-Welch training. */
#pragma once

#include "lib/jobs/hmm/input/input.h"
#include "lib/jobs/hmm/train/emissions.h"

struct gp_hmm_training {
    uint64_t iterations;
    double tolerance;
    uint64_t restarts; /* random starts; 0 starts from the model's own parameters */
    uint64_t seed;
    double min_variance;
};

/* Reads the data, trains the model and prints it. For random starts, the model needs only its
 * states and its kind of emission. */
int gp_hmm_fit(struct gp_hmm_model *model, const struct gp_hmm_source *source,
               const struct gp_hmm_training *training);

/* Draws starting parameters that suit the data. */
int gp_hmm_start_at_random(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                           const struct gp_hmm_rules *rules, uint64_t key);
