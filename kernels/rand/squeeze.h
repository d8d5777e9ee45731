/* The table that speeds up a Poisson or binomial law. */
#ifndef GP_KERNELS_RAND_SQUEEZE_H
#define GP_KERNELS_RAND_SQUEEZE_H

#include "kernels/rand/params.h"

/* Fills GP_SQUEEZE_CELLS cells, and points the prepared law at them. */
void gp_squeeze_build(struct gp_sampler_params *params, struct gp_squeeze_cell *cells);

#endif
