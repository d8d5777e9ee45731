/* The errors of a fit: twice the inverse of the Hessian of -2 ln L, as far as that means anything.
 * Where it does not, an error is NaN, and the other errors are those with the cause held. */
#pragma once

#include "lib/likelihood/hessian.h"

enum gp_error_kind {
    GP_ERROR_KNOWN,
    GP_ERROR_HELD,       /* the error is 0 */
    GP_ERROR_ON_BOUND,   /* the fit would go on past the bound */
    GP_ERROR_FLAT,       /* the data do not determine the parameter */
    GP_ERROR_NOT_CONVEX, /* -2 ln L does not curve upwards along some direction that moves it */
    GP_ERROR_PINNED      /* it is set by an expected count that stopped at 0 */
};

struct gp_bin_state {
    bool is_stopped; /* its expected count would go on below 0 */
    bool is_undetermined;
};

/* All zeros may be freed. */
struct gp_covariance {
    struct gp_jacobian jacobian;
    struct gp_hessian hessian; /* its matrix is factorised */
    struct gp_arrowhead inverse;
    enum gp_error_kind *kinds; /* for each variable of the Jacobian */
    struct gp_bin_state *bins;
};

/* `values` is a minimum. It is borrowed, like the model. Free the result even if this fails. */
int gp_covariance_compute(struct gp_covariance *covariance, const struct gp_likelihood *model,
                          const double *values);
void gp_covariance_free(struct gp_covariance *covariance);

enum gp_error_kind gp_covariance_kind(const struct gp_covariance *covariance, uint32_t parameter);
double gp_covariance_error(const struct gp_covariance *covariance, uint32_t parameter);

/* The error of a bin's expected count, by linear propagation. */
double gp_covariance_count_error(const struct gp_covariance *covariance, uint32_t bin);

/* The parameter's correlation with each one. A held parameter's is 0, but 1 with itself. */
int gp_covariance_correlations(const struct gp_covariance *covariance, uint32_t parameter,
                               double *correlations);
