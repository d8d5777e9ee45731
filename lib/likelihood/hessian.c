#include "lib/likelihood/hessian.h"

#include "lib/base/memory.h"
#include "lib/likelihood/interpolation.h"

/* The derivatives of 2 (mean - n ln mean) by the mean, which may be 0 if n is. */
static struct gp_effect poisson_derivatives(double n, double mean)
{
    if (n == 0) {
        return (struct gp_effect){.slope = 2};
    }
    return (struct gp_effect){.slope = 2 * (mean - n) / mean, .curvature = 2 * (n / mean) / mean};
}

static int add_bins(struct gp_hessian *hessian, const struct gp_jacobian *jacobian)
{
    const struct gp_likelihood *model = jacobian->model;
    double *slopes = NULL;
    GP_TRY(GP_ALLOCATE(slopes, model->bins));
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        const struct gp_sparse_vector row = jacobian->rows[bin];
        const struct gp_effect term =
            poisson_derivatives(model->observed[bin], jacobian->expected[bin]);
        for (size_t place = 0; place < row.count; place++) {
            hessian->gradient[row.indices[place]] += term.slope * row.values[place];
        }
        gp_arrowhead_add_outer(&hessian->matrix, row, term.curvature);
        slopes[bin] = term.slope;
    }
    const int status = gp_jacobian_add_curvature(jacobian, slopes, &hessian->matrix);
    free(slopes);
    return status;
}

static void add_constraints(struct gp_hessian *hessian, const struct gp_jacobian *jacobian)
{
    for (uint32_t parameter = 0; parameter < jacobian->size; parameter++) {
        const struct gp_nuisance_term *term = &jacobian->model->parameters[parameter].constraint;
        const uint32_t variable = jacobian->variables[parameter];
        const double x = jacobian->values[parameter];
        double *diagonal = gp_arrowhead_entry(&hessian->matrix, variable, variable);
        if (term->kind == GP_NORMAL_CONSTRAINT) {
            const double curvature = 2 / (term->sigma * term->sigma);
            hessian->gradient[variable] += curvature * (x - term->auxiliary);
            *diagonal += curvature;
        } else if (term->kind == GP_POISSON_CONSTRAINT) {
            const struct gp_effect by_mean = poisson_derivatives(term->auxiliary, term->tau * x);
            hessian->gradient[variable] += by_mean.slope * term->tau;
            *diagonal += by_mean.curvature * term->tau * term->tau;
        }
    }
}

/* `factors` is room for the work. The caller frees both matrices. */
static int invert_joint_covariance(const struct gp_likelihood *model, struct gp_arrowhead *factors,
                                   struct gp_arrowhead *inverse)
{
    const uint32_t size = model->joint_count;
    GP_TRY(gp_arrowhead_create(factors, size, 0, NULL, 0));
    for (uint32_t row = 0; row < size; row++) {
        for (uint32_t column = 0; column <= row; column++) {
            *gp_arrowhead_entry(factors, row, column) =
                model->covariance[(size_t)row * size + column];
        }
    }
    GP_TRY(gp_arrowhead_factor(factors, NULL));
    for (uint32_t row = 0; row < size; row++) {
        if (factors->inverse_pivots[row] == 0) {
            return GP_FAIL("the background's covariance matrix is too near singular to invert");
        }
    }
    return gp_arrowhead_invert(factors, inverse);
}

/* The term x' V^-1 x. Its parameters are the last ones, and so the last variables too. */
static int add_joint_constraint(struct gp_hessian *hessian, const struct gp_jacobian *jacobian)
{
    const uint32_t count = jacobian->model->joint_count;
    const uint32_t first = jacobian->size - count;
    struct gp_arrowhead factors = {0};
    struct gp_arrowhead inverse = {0};
    const int status = invert_joint_covariance(jacobian->model, &factors, &inverse);
    for (uint32_t row = 0; row < count && status == GP_OK; row++) {
        for (uint32_t column = 0; column < count; column++) {
            const double curvature = 2 * *gp_arrowhead_entry(&inverse, row, column);
            hessian->gradient[first + row] += curvature * jacobian->values[first + column];
            if (column <= row) {
                *gp_arrowhead_entry(&hessian->matrix, first + row, first + column) += curvature;
            }
        }
    }
    gp_arrowhead_free(&factors);
    gp_arrowhead_free(&inverse);
    return status;
}

int gp_hessian_compute(struct gp_hessian *hessian, const struct gp_jacobian *jacobian)
{
    *hessian = (struct gp_hessian){0};
    GP_TRY(GP_ALLOCATE(hessian->gradient, jacobian->size));
    GP_TRY(gp_jacobian_create_matrix(jacobian, &hessian->matrix));
    GP_TRY(add_bins(hessian, jacobian));
    add_constraints(hessian, jacobian);
    return add_joint_constraint(hessian, jacobian);
}

void gp_hessian_free(struct gp_hessian *hessian)
{
    free(hessian->gradient);
    gp_arrowhead_free(&hessian->matrix);
    *hessian = (struct gp_hessian){0};
}
