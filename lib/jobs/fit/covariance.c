#include "lib/jobs/fit/covariance.h"

#include "lib/base/memory.h"

#include <math.h>

/* A change of -2 ln L that a converged fit cannot have left undone. */
#define SIGNIFICANT_FALL 1e-4

/* An expected count that stopped at 0 is held there by a parabola this many times steeper than the
 * likelihood's own. */
#define STIFFNESS 1e7

/* A variable or count takes part in a direction if it moves by this share of the motion's scale. */
#define MIN_SHARE 1e-5

/* Room for the work. `multipliers` is for each bin, and the other arrays for each variable. */
struct scratch {
    double *diagonal; /* of the Hessian, before anything is added to it or eliminated */
    double *vector;
    double *scales;
    bool *left_out;
    double *multipliers;
    struct gp_arrowhead information;
};

/* A parameter that just happens to have its minimum at a bound, as the strength has for the Asimov
 * data of the background, keeps its error. */
static bool presses_on_bound(const struct gp_model_parameter *parameter, double x, double slope,
                             double curvature)
{
    const double distance = fmin(x - parameter->low, parameter->high - x);
    return distance <= 1e-6 * fmax(1, fabs(x)) && slope != 0 &&
           slope * slope > 2 * curvature * SIGNIFICANT_FALL;
}

static void find_held(struct gp_covariance *covariance, struct scratch *scratch)
{
    const struct gp_jacobian *jacobian = &covariance->jacobian;
    for (uint32_t index = 0; index < jacobian->size; index++) {
        const struct gp_model_parameter *parameter = &jacobian->model->parameters[index];
        const uint32_t variable = jacobian->variables[index];
        const double slope = covariance->hessian.gradient[variable];
        const double curvature = covariance->hessian.matrix.columns[variable].values[0];
        scratch->diagonal[variable] = curvature;
        if (parameter->is_fixed) {
            covariance->kinds[variable] = GP_ERROR_HELD;
        } else if (presses_on_bound(parameter, jacobian->values[index], slope, curvature)) {
            covariance->kinds[variable] = GP_ERROR_ON_BOUND;
        }
    }
}

/* Expected counts that stopped at 0. */

/* The scale of a count's variance: what the free variables would give it, each moving alone. */
static double rough_variance(const struct gp_covariance *covariance, const struct scratch *scratch,
                             struct gp_sparse_vector row)
{
    double variance = 0;
    for (size_t place = 0; place < row.count; place++) {
        const double curvature = scratch->diagonal[row.indices[place]];
        if (covariance->kinds[row.indices[place]] == GP_ERROR_KNOWN) {
            variance += row.values[place] * row.values[place] * (curvature > 0 ? 2 / curvature : 1);
        }
    }
    return variance;
}

/* At the minimum the gradient is the sum of the stopped counts' gradients, each times its Lagrange
 * multiplier. So the multiplier can be read off any free variable that moves this count and no
 * other stopped one. The one that moves it most is taken, and one of the bin's own if possible. */
static double lagrange_multiplier(const struct gp_covariance *covariance,
                                  struct gp_sparse_vector row)
{
    double steepest = 0;
    double multiplier = 0;
    for (size_t place = 0; place < row.count; place++) {
        const uint32_t variable = row.indices[place];
        if (variable >= covariance->jacobian.border && steepest > MIN_SHARE &&
            row.indices[place - 1] < covariance->jacobian.border) {
            break;
        }
        if (covariance->kinds[variable] == GP_ERROR_KNOWN && fabs(row.values[place]) > steepest) {
            steepest = fabs(row.values[place]);
            multiplier = covariance->hessian.gradient[variable] / row.values[place];
        }
    }
    return multiplier;
}

/* Makes the Hessian that of -2 ln L on the surface where those counts stay at 0. */
static int hold_stopped_counts(struct gp_covariance *covariance, struct scratch *scratch)
{
    const struct gp_jacobian *jacobian = &covariance->jacobian;
    bool is_any = false;
    for (uint32_t bin = 0; bin < jacobian->model->bins; bin++) {
        const struct gp_sparse_vector row = jacobian->rows[bin];
        const double count = jacobian->expected[bin];
        const double variance = rough_variance(covariance, scratch, row);
        if (jacobian->model->observed[bin] == 0 && count < SIGNIFICANT_FALL &&
            count * count < 1e-6 * variance && variance > 1e-12) {
            gp_arrowhead_add_outer(&covariance->hessian.matrix, row, 2 * STIFFNESS / variance);
            scratch->multipliers[bin] = -lagrange_multiplier(covariance, row);
            covariance->bins[bin].is_stopped = true;
            is_any = true;
        }
    }
    return is_any ? gp_jacobian_add_curvature(jacobian, scratch->multipliers,
                                              &covariance->hessian.matrix)
                  : GP_OK;
}

/* Alone, a variable has the variance 2 / diagonal, and its correlations only add to that. One with
 * far less is set by a stopped count. */
static void find_pinned(struct gp_covariance *covariance, const struct scratch *scratch)
{
    for (uint32_t bin = 0; bin < covariance->jacobian.model->bins; bin++) {
        const struct gp_sparse_vector row = covariance->jacobian.rows[bin];
        for (size_t place = 0; place < row.count && covariance->bins[bin].is_stopped; place++) {
            const uint32_t variable = row.indices[place];
            const double ratio =
                covariance->inverse.columns[variable].values[0] * scratch->diagonal[variable];
            if (covariance->kinds[variable] == GP_ERROR_KNOWN && ratio < 1e-3) {
                covariance->kinds[variable] = GP_ERROR_PINNED;
            }
        }
    }
}

/* Directions without curvature. */

static void mark_moved_counts(struct gp_covariance *covariance, const double *direction)
{
    for (uint32_t bin = 0; bin < covariance->jacobian.model->bins; bin++) {
        const struct gp_sparse_vector row = covariance->jacobian.rows[bin];
        double motion = 0;
        double scale = 0;
        for (size_t place = 0; place < row.count; place++) {
            motion += row.values[place] * direction[row.indices[place]];
            scale += fabs(row.values[place] * direction[row.indices[place]]);
        }
        covariance->bins[bin].is_undetermined |= fabs(motion) > MIN_SHARE * scale;
    }
}

/* Factorises a matrix. Each pivot that fails stands for a direction without upward curvature, and
 * whatever moves along it is marked as `kind`. One sum of all those directions shows that; its
 * irregular weights keep them from cancelling. */
static int factor_and_mark(struct gp_covariance *covariance, struct scratch *scratch,
                           struct gp_arrowhead *matrix, enum gp_error_kind kind)
{
    double *direction = scratch->vector;
    for (uint32_t variable = 0; variable < matrix->size; variable++) {
        const double diagonal = fabs(matrix->columns[variable].values[0]);
        scratch->scales[variable] = diagonal > 0 ? 1 / sqrt(diagonal) : 1;
    }
    GP_TRY(gp_arrowhead_factor(matrix, scratch->left_out));
    for (uint32_t variable = 0; variable < matrix->size; variable++) {
        const bool failed = !scratch->left_out[variable] && matrix->inverse_pivots[variable] == 0;
        const double weight = 1 + fmod(sqrt(2 + M_PI * variable), 1);
        direction[variable] = failed ? weight * scratch->scales[variable] : 0;
    }
    gp_arrowhead_back_substitute(matrix, direction);
    for (uint32_t variable = 0; variable < matrix->size; variable++) {
        if (!(fabs(direction[variable]) > MIN_SHARE * scratch->scales[variable])) {
            direction[variable] = 0;
        } else if (covariance->kinds[variable] == GP_ERROR_KNOWN) {
            covariance->kinds[variable] = kind;
        }
    }
    mark_moved_counts(covariance, direction);
    return GP_OK;
}

/* A flat direction moves only unconstrained parameters, and no expected count. The Hessian would
 * show it only at an exact minimum, but J' W J is singular there at any point, for any positive
 * weights W. */
static int find_flat(struct gp_covariance *covariance, struct scratch *scratch)
{
    const struct gp_jacobian *jacobian = &covariance->jacobian;
    for (uint32_t index = 0; index < jacobian->size; index++) {
        const uint32_t variable = jacobian->variables[index];
        scratch->left_out[variable] =
            covariance->kinds[variable] != GP_ERROR_KNOWN ||
            jacobian->model->parameters[index].constraint.kind != GP_UNCONSTRAINED;
    }
    GP_TRY(gp_jacobian_create_matrix(jacobian, &scratch->information));
    for (uint32_t bin = 0; bin < jacobian->model->bins; bin++) {
        const struct gp_sparse_vector row = jacobian->rows[bin];
        const struct gp_sparse_vector kept = {row.indices, scratch->vector, row.count};
        for (size_t place = 0; place < row.count; place++) {
            kept.values[place] = scratch->left_out[row.indices[place]] ? 0 : row.values[place];
        }
        gp_arrowhead_add_outer(&scratch->information, kept, 1 / fmax(1, jacobian->expected[bin]));
    }
    return factor_and_mark(covariance, scratch, &scratch->information, GP_ERROR_FLAT);
}

/* Holding one variable of each flat direction changes the error of nothing that is determined. */
static int factor_hessian(struct gp_covariance *covariance, struct scratch *scratch)
{
    for (uint32_t variable = 0; variable < covariance->jacobian.size; variable++) {
        const enum gp_error_kind kind = covariance->kinds[variable];
        scratch->left_out[variable] = kind == GP_ERROR_FLAT
                                          ? scratch->information.inverse_pivots[variable] == 0
                                          : kind != GP_ERROR_KNOWN;
    }
    gp_arrowhead_free(&scratch->information);
    return factor_and_mark(covariance, scratch, &covariance->hessian.matrix, GP_ERROR_NOT_CONVEX);
}

static int compute(struct gp_covariance *covariance, struct scratch *scratch)
{
    const uint32_t size = covariance->jacobian.size;
    const uint32_t bins = covariance->jacobian.model->bins;
    GP_TRY(GP_ALLOCATE(covariance->kinds, size));
    GP_TRY(GP_ALLOCATE(covariance->bins, bins));
    GP_TRY(GP_ALLOCATE(scratch->diagonal, size));
    GP_TRY(GP_ALLOCATE(scratch->vector, size));
    GP_TRY(GP_ALLOCATE(scratch->scales, size));
    GP_TRY(GP_ALLOCATE(scratch->left_out, size));
    GP_TRY(GP_ALLOCATE(scratch->multipliers, bins));
    GP_TRY(gp_hessian_compute(&covariance->hessian, &covariance->jacobian));
    find_held(covariance, scratch);
    GP_TRY(hold_stopped_counts(covariance, scratch));
    GP_TRY(find_flat(covariance, scratch));
    GP_TRY(factor_hessian(covariance, scratch));
    GP_TRY(gp_arrowhead_invert(&covariance->hessian.matrix, &covariance->inverse));
    find_pinned(covariance, scratch);
    return GP_OK;
}

int gp_covariance_compute(struct gp_covariance *covariance, const struct gp_likelihood *model,
                          const double *values)
{
    *covariance = (struct gp_covariance){0};
    GP_TRY(gp_jacobian_compute(&covariance->jacobian, model, values));
    struct scratch scratch = {0};
    const int status = compute(covariance, &scratch);
    free(scratch.diagonal);
    free(scratch.vector);
    free(scratch.scales);
    free(scratch.left_out);
    free(scratch.multipliers);
    gp_arrowhead_free(&scratch.information);
    return status;
}

void gp_covariance_free(struct gp_covariance *covariance)
{
    gp_arrowhead_free(&covariance->inverse);
    gp_hessian_free(&covariance->hessian);
    gp_jacobian_free(&covariance->jacobian);
    free(covariance->kinds);
    free(covariance->bins);
    *covariance = (struct gp_covariance){0};
}

enum gp_error_kind gp_covariance_kind(const struct gp_covariance *covariance, uint32_t parameter)
{
    return covariance->kinds[covariance->jacobian.variables[parameter]];
}

double gp_covariance_error(const struct gp_covariance *covariance, uint32_t parameter)
{
    const uint32_t variable = covariance->jacobian.variables[parameter];
    if (covariance->kinds[variable] == GP_ERROR_KNOWN) {
        return sqrt(2 * covariance->inverse.columns[variable].values[0]);
    }
    return covariance->kinds[variable] == GP_ERROR_HELD ? 0 : NAN;
}

double gp_covariance_count_error(const struct gp_covariance *covariance, uint32_t bin)
{
    const struct gp_sparse_vector row = covariance->jacobian.rows[bin];
    if (covariance->bins[bin].is_stopped || covariance->bins[bin].is_undetermined) {
        return NAN;
    }
    /* A count that only parameters without an error can move is not known exactly. */
    bool is_moved_by_known = false;
    bool is_moved_by_unknown = false;
    for (size_t place = 0; place < row.count; place++) {
        const enum gp_error_kind kind = covariance->kinds[row.indices[place]];
        if (fabs(row.values[place]) > 1e-6) {
            is_moved_by_unknown |= kind == GP_ERROR_ON_BOUND || kind == GP_ERROR_PINNED;
            is_moved_by_known |= kind == GP_ERROR_KNOWN || kind == GP_ERROR_FLAT;
        }
    }
    if (is_moved_by_unknown && !is_moved_by_known) {
        return NAN;
    }
    return sqrt(2 * fmax(0, gp_arrowhead_quadratic(&covariance->inverse, row)));
}

int gp_covariance_correlations(const struct gp_covariance *covariance, uint32_t parameter,
                               double *correlations)
{
    const struct gp_jacobian *jacobian = &covariance->jacobian;
    const double error = gp_covariance_error(covariance, parameter);
    double *column = NULL;
    GP_TRY(GP_ALLOCATE(column, jacobian->size));
    column[jacobian->variables[parameter]] = 2;
    gp_arrowhead_solve(&covariance->hessian.matrix, column);
    for (uint32_t other = 0; other < jacobian->size; other++) {
        const double other_error = gp_covariance_error(covariance, other);
        const bool is_held = error == 0 || other_error == 0;
        correlations[other] =
            is_held ? 0 : column[jacobian->variables[other]] / (error * other_error);
    }
    correlations[parameter] = isnan(error) ? NAN : 1;
    free(column);
    return GP_OK;
}
