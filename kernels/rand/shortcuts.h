/* The table that speeds up a Poisson or binomial law. */
#ifndef GP_RAND_SHORTCUTS_H
#define GP_RAND_SHORTCUTS_H

#include "kernels/rand/law.h"

/* Fills GP_SHORTCUTS cells, and points the prepared law at them. */
void gp_law_add_shortcuts(struct gp_law *law, struct gp_shortcut *cells);

#endif
