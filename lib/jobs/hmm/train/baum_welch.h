/* Baum-Welch's iteration, from one start to a local maximum. */
#pragma once

#include "lib/base/log.h"
#include "lib/jobs/hmm/train/counts.h"

/* Where training stands. The likelihood is NaN if it was interrupted before that was known. */
struct gp_hmm_outcome {
    double likelihood;
    double objective; /* with the prior of the pseudocounts */
    uint64_t iterations;
    bool has_converged;
    enum gp_hmm_collapse collapse;
};

/* All zeros may be closed. */
struct gp_hmm_trainer {
    struct gp_hmm_model *model;
    struct gp_hmm_model previous;
    struct gp_hmm_engine engine;
    struct gp_hmm_counts counts;
    double steps_expected; /* in all passes, for the choice of device */
    double steps_done;
    struct gp_progress progress; /* in steps */
    double progress_done;        /* with those of the passes that proved needless */
};

struct gp_hmm_run {
    struct gp_hmm_data *data;
    struct gp_hmm_rules rules;
    uint64_t iterations; /* the most */
    double tolerance;
    bool is_logged;
};

/* The model must have valid parameters. */
int gp_hmm_trainer_open(struct gp_hmm_trainer *trainer, struct gp_hmm_model *model);
void gp_hmm_trainer_close(struct gp_hmm_trainer *trainer);

/* Updates the model until it converges, the iterations are spent, or a signal comes. If some
 * sequence is impossible from the start, the likelihood is -inf and nothing is updated. */
int gp_hmm_train(struct gp_hmm_trainer *trainer, const struct gp_hmm_run *run,
                 struct gp_hmm_outcome *outcome);
