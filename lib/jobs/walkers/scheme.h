/* The walkers' integration schemes, each written once as terms of the equation's graph. Those
 * compile for the CPU and for the GPU alike. gplangevin(1) has the formulas and their orders. */
#pragma once

#include "kernels/walkers/block.h"
#include "lib/jobs/walkers/equation.h"

/* Chooses the scheme. Sets the sizes in `sde`, whose dynamics must be set, and makes room in the
 * equation's layout for the step's inputs. */
void gp_scheme_prepare(struct gp_equation *equation, struct gp_sde *sde);

/* The results of one of the programs of gp_sde. */
struct gp_results {
    size_t count;
    gp_term terms[GP_MAX_STATE + GP_MAX_VARIABLES];
};

/* These make the results of the programs that they are named for, and mark in `sde` the noises that
 * are used. A failure may stay in the graph's status. */
int gp_scheme_step(struct gp_equation *equation, struct gp_sde *sde, struct gp_results *results);
int gp_scheme_start(struct gp_equation *equation, struct gp_sde *sde, struct gp_results *results);
int gp_scheme_carry(struct gp_equation *equation, struct gp_sde *sde, struct gp_results *results);

/* The condition for --cross: `surface` has reached 0, at this step or likely since the last. */
int gp_scheme_crossing(struct gp_equation *equation, struct gp_sde *sde, gp_term surface,
                       struct gp_results *results);
