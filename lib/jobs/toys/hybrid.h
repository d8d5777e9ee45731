/* The source of toys that are not refitted: any nuisances are drawn from their priors, and the
 * statistic keeps the nominal expectations. */
#pragma once

#include "lib/jobs/toys/source.h"

struct gp_hybrid_source {
    struct gp_toy_source base;
    const struct gp_table_model *model;
};

/* It borrows the model. */
struct gp_hybrid_source gp_hybrid_source_of(const struct gp_table_model *model);

/* Whether an infinite value comes from a count where the background expects none. */
bool gp_toy_is_impossible(const struct gp_table_model *model, const double *counts, double value);

/* Gives a note that names --profile if the data would at least halve a nuisance's width. */
void gp_hybrid_note_constraints(const struct gp_table_model *model);
