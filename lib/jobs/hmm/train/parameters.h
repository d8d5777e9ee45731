/* Operations on all of a model's parameters, whatever their families. */
#pragma once

#include "lib/jobs/hmm/train/emissions.h"

/* How many parameters training can move. One that is 0, or the only one in its row, cannot. */
size_t gp_hmm_count_free(const struct gp_hmm_model *model, const struct gp_hmm_rules *rules);

/* Sets every parameter to that value. */
void gp_hmm_fill(struct gp_hmm_model *model, double value);

/* The logarithm of the prior that the rules' pseudocount stands for, but for a constant. */
double gp_hmm_log_prior(const struct gp_hmm_model *model, const struct gp_hmm_rules *rules);

/* Moves each parameter that share of the way to its value in another model of the same shape. */
void gp_hmm_blend(struct gp_hmm_model *model, const struct gp_hmm_model *other, double share);

/* Renumbers the states by ascending mean, if they have one. `scratch` has the same shape. */
int gp_hmm_sort_states(struct gp_hmm_model *model, struct gp_hmm_model *scratch);
