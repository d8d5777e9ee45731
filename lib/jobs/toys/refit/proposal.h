/* Importance sampling for refitted toys. The proposal is a mixture of the model and of exponential
 * tilts of it, counts and auxiliary measurements alike. Each tilt is centred on a dominating point:
 * the likeliest data set whose statistic has a given level. The levels spread around the observed
 * one, because at low counts the shape of an extreme data set changes with the fitted strength.
 * Other ways of being extreme are looked for bin by bin, and then by pilot toys. */
#pragma once

#include "lib/jobs/toys/refit/source.h"

/* Fills the job's other components, through `means` and `tilts`, which are its arrays, and sets the
 * ensemble's `weighted` and `log_unit`. */
int gp_refit_propose(struct gp_toy_ensemble *ensemble, struct gp_refit_job *job, double threshold,
                     double *means, double *tilts);
