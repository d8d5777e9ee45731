/* The exact derivatives of a likelihood's expected counts by its parameters, held or not.
 *
 * They are indexed by variable: the parameters in another order, with those that act on one bin
 * first, bin by bin. In that order the Hessian is an arrowhead matrix, with a block for each bin.
 */
#pragma once

#include "lib/likelihood/likelihood.h"
#include "lib/stats/arrowhead.h"

/* All zeros may be freed. */
struct gp_jacobian {
    const struct gp_likelihood *model;
    const double *values;
    uint32_t size;       /* the number of parameters */
    uint32_t border;     /* the number of those that act on one bin */
    uint32_t *variables; /* for each parameter */
    double *expected;
    struct gp_sparse_vector *rows; /* for each bin, the slopes of its expected count */
    uint32_t *indices;             /* these two are the rows' storage */
    double *slopes;
};

/* Borrows the model and the values. Free the result even if this fails. */
int gp_jacobian_compute(struct gp_jacobian *jacobian, const struct gp_likelihood *model,
                        const double *values);
void gp_jacobian_free(struct gp_jacobian *jacobian);

/* A matrix of zeros with room for every pair of variables that share a bin. */
int gp_jacobian_create_matrix(const struct gp_jacobian *jacobian, struct gp_arrowhead *matrix);

/* Adds the matrix of second derivatives of the sum over bins of weight times expected count. */
int gp_jacobian_add_curvature(const struct gp_jacobian *jacobian, const double *weights,
                              struct gp_arrowhead *matrix);
