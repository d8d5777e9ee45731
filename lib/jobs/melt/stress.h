/* The stress on the melt's box, and the move of the box that relaxes it. */
#pragma once

#include "lib/jobs/melt/fields.h"

/* dH/dL for each length, at fixed mesh values and bare XN. Call it after a solve. */
int gp_melt_stress(const struct gp_melt_fields *fields, double stress[3]);

/* Moves the lengths a step down the stress. The model's XN must be the bare one. */
int gp_melt_relax_box(struct gp_melt_model *model, const double stress[3]);
