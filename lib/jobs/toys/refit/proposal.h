/* Importance sampling for refitted toys. The proposal is a mixture of the model and of exponential
 * tilts of it, counts and auxiliary measurements alike. Each tilt is centred on a dominating point:
 * the likeliest data set whose statistic has a given level. The levels spread around the observed
 * one, because at low counts the shape of an extreme data set changes with the fitted strength. */
#pragma once

#include "lib/jobs/toys/refit/source.h"

/* Fills the job's other components, through `means` and `tilts`, which are its arrays. The weights
 * are in units of exp(`log_unit`). Returns false, and leaves the job plain, if there is no
 * proposal.
 */
bool gp_refit_propose(struct gp_refit_source *source, struct gp_refit_job *job, double value,
                      double *means, double *tilts, double *log_unit);
