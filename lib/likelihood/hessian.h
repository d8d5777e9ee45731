/* The exact gradient and Hessian of -2 ln L, indexed by the Jacobian's variables. */
#pragma once

#include "lib/likelihood/jacobian.h"

/* All zeros may be freed. */
struct gp_hessian {
    double *gradient;
    struct gp_arrowhead matrix;
};

/* At the Jacobian's point, where -2 ln L must be finite. The Jacobian must outlive the result,
 * which is to be freed even if this fails. */
int gp_hessian_compute(struct gp_hessian *hessian, const struct gp_jacobian *jacobian);
void gp_hessian_free(struct gp_hessian *hessian);
