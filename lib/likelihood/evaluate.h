/* A likelihood's value at one point, term by term as gptools-model(5) gives it. `values` has one
 * number for each parameter. */
#pragma once

#include "lib/likelihood/likelihood.h"

/* Each bin's expected count. It has the same bits on every machine, since toys may rest on it. */
void gp_likelihood_expected(const struct gp_likelihood *model, const double *values,
                            double *expected);

/* -2 ln L for the model's observation, with every constant. */
int gp_likelihood_twice_nll(const struct gp_likelihood *model, const double *values,
                            double *twice_nll);
