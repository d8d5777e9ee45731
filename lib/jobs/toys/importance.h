/* Importance sampling: toys drawn where the extreme ones are, and weighted back to the model. */
#ifndef GP_TOYS_IMPORTANCE_H
#define GP_TOYS_IMPORTANCE_H

#include "lib/jobs/toys/simulation.h"

/* Follows gp_toy_aim_at. If there is no way for this job, `job.weighted` stays false. `log_bound`
 * is ln of Chernoff's bound on p where the construction proves one, and else 0. */
int gp_toy_use_importance_sampling(struct gp_toy_simulation *simulation, double *log_bound);

/* Its construction for all but a sum with fixed means. */
int gp_toy_build_mixture(struct gp_toy_simulation *simulation, double *log_bound);

#endif
