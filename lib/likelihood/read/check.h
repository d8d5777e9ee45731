/* The checks that every model must pass, whatever its form. The caller adds the file's name to a
 * failure. */
#pragma once

#include "lib/likelihood/likelihood.h"

/* Starts lie within bounds, and constraints are proper distributions. */
int gp_check_parameters(const struct gp_likelihood *model);

/* The expected counts at a strength, with the nuisances at their starts. Fails if one is negative
 * or too large. Free them even then. */
int gp_checked_expected_counts(const struct gp_likelihood *model, double strength,
                               double **expected);

/* No count is too large, or lies in a bin where nothing can be expected. */
int gp_check_observation(const struct gp_likelihood *model);
