/* The saddle point of w+, by Anderson mixing of preconditioned corrections. */
#pragma once

#include "lib/jobs/melt/fields.h"

/* Moves w+ until the root mean square of phi+ - 1 is within the tolerance, and leaves the densities
 * and ln Q of that w+. The result depends only on the fields and the propagators' precision, never
 * on an earlier solve's iterates. With `may_widen` it may change that precision to doubles. */
int gp_melt_solve(struct gp_melt_fields *fields, double tolerance);
