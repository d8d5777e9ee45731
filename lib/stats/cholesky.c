/* Seeded output depends on the order of this arithmetic. */
#include "lib/stats/cholesky.h"

#include "lib/base/memory.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

struct variable {
    double sigma;
    double unexplained; /* the share of its variance that the factor does not yet account for */
    bool was_pivot;
};

/* Until the last step, the result's factor is that of the correlation matrix. */
struct factorisation {
    const double *matrix;
    struct variable *variables;
    struct gp_cholesky *result;
    const size_t *first_pivots;
    size_t first_count;
};

/* The correlation of two variables, less what the factor's columns so far account for. */
static double residual(const struct factorisation *work, size_t one, size_t other)
{
    const size_t size = work->result->size;
    const double *factor = work->result->factor;
    const double given = work->matrix[one > other ? one * size + other : other * size + one];
    double rest =
        given == 0 ? 0 : given / work->variables[one].sigma / work->variables[other].sigma;
    for (size_t column = 0; column < work->result->rank; column++) {
        rest -= factor[one * size + column] * factor[other * size + column];
    }
    return rest;
}

/* Pivots on the variable with the most unexplained variance. False if only rounding is left. */
static bool add_column(const struct factorisation *work)
{
    struct gp_cholesky *result = work->result;
    struct variable *variables = work->variables;
    size_t pivot = 0;
    for (size_t row = 1; row < result->size; row++) {
        pivot = variables[row].unexplained > variables[pivot].unexplained ? row : pivot;
    }
    pivot = result->rank < work->first_count ? work->first_pivots[result->rank] : pivot;
    if (!(variables[pivot].unexplained > 8 * DBL_EPSILON * (double)result->size)) {
        return false;
    }
    const double root = sqrt(variables[pivot].unexplained);
    for (size_t row = 0; row < result->size; row++) {
        if (!variables[row].was_pivot) {
            const double entry = row == pivot ? root : residual(work, row, pivot) / root;
            result->factor[row * result->size + result->rank] = entry;
            variables[row].unexplained -= entry * entry;
        }
    }
    variables[pivot].unexplained = 0;
    variables[pivot].was_pivot = true;
    result->pivots[result->rank++] = pivot;
    return true;
}

/* A matrix is semidefinite if nothing is left among the variables that were never pivots. */
static enum gp_definiteness classify(const struct factorisation *work)
{
    for (size_t row = 0; row < work->result->size; row++) {
        for (size_t other = 0; other <= row && !work->variables[row].was_pivot; other++) {
            if (!work->variables[other].was_pivot &&
                !(fabs(residual(work, row, other)) <= GP_CORRELATION_TOLERANCE)) {
                return GP_INDEFINITE;
            }
        }
    }
    return work->result->rank == work->result->size ? GP_POSITIVE_DEFINITE
                                                    : GP_POSITIVE_SEMIDEFINITE;
}

int gp_cholesky_factor(struct gp_cholesky *cholesky, const double *matrix, size_t size)
{
    return gp_cholesky_factor_from(cholesky, matrix, size, NULL, 0);
}

int gp_cholesky_factor_from(struct gp_cholesky *cholesky, const double *matrix, size_t size,
                            const size_t *first_pivots, size_t first_count)
{
    struct factorisation work = {matrix, NULL, cholesky, first_pivots, first_count};
    *cholesky = (struct gp_cholesky){.size = size};
    GP_TRY(GP_ALLOCATE(cholesky->factor, size * size));
    GP_TRY(GP_ALLOCATE(cholesky->pivots, size));
    GP_TRY(GP_ALLOCATE(work.variables, size));
    for (size_t row = 0; row < size; row++) {
        const double sigma = sqrt(matrix[row * size + row]);
        work.variables[row].sigma = sigma;
        work.variables[row].unexplained = sigma > 0 && isfinite(sigma);
    }
    while (cholesky->rank < size && add_column(&work)) {
    }
    cholesky->definiteness = classify(&work);
    for (size_t row = 0; row < size; row++) {
        for (size_t column = 0; column < cholesky->rank; column++) {
            cholesky->factor[row * size + column] *= work.variables[row].sigma;
        }
    }
    free(work.variables);
    return GP_OK;
}

void gp_cholesky_free(struct gp_cholesky *cholesky)
{
    free(cholesky->factor);
    free(cholesky->pivots);
    *cholesky = (struct gp_cholesky){0};
}
