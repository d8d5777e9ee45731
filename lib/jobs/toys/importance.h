/* Importance sampling: toys are drawn near the extreme region, and weighted back to the model. */
#pragma once

#include "lib/jobs/toys/simulation.h"

/* Call after gp_toy_set_threshold. If the job has no usable proposal, `job.weighted` stays false.
 * `log_bound` is ln of the Chernoff bound on p if the proposal proves one, and else 0. */
int gp_toy_use_importance_sampling(struct gp_toy_simulation *simulation, double *log_bound);
