/* The likelihood of a model that is given as columns: -b, -s and their uncertainties. */
#pragma once

#include "lib/likelihood/load.h"

/* Fills an empty model. Free it even if this fails. */
int gp_table_likelihood_read(const struct gp_model_options *options,
                             const struct gp_read_request *input, struct gp_likelihood *model);
