/* Cholesky factorisation of a covariance matrix, with pivoting, so that it also takes a singular
 * one. It works on the correlations, so that its tolerances hold in any units. */
#pragma once

#include <stddef.h>

/* How far a correlation may be from that of a positive semidefinite matrix. */
#define GP_CORRELATION_TOLERANCE 1e-8

enum gp_definiteness { GP_POSITIVE_DEFINITE, GP_POSITIVE_SEMIDEFINITE, GP_INDEFINITE };

/* The matrix is F F^T, unless it is indefinite. */
struct gp_cholesky {
    enum gp_definiteness definiteness;
    size_t size;
    size_t rank;
    double *factor; /* F: size by size, row-major; the columns from `rank` on are zero */
    size_t *pivots; /* `rank` row numbers: in this order, those rows of F are lower triangular */
};

/* Reads the lower triangle of a row-major `matrix`. One with a NaN or an infinity is indefinite.
 * Fails only for lack of memory. Free the result in either case. */
int gp_cholesky_factor(struct gp_cholesky *cholesky, const double *matrix, size_t size);

/* The same, with the first pivots given. */
int gp_cholesky_factor_from(struct gp_cholesky *cholesky, const double *matrix, size_t size,
                            const size_t *first_pivots, size_t first_count);

void gp_cholesky_free(struct gp_cholesky *cholesky);
