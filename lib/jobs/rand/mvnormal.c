/* Reads the file of mvnormal, a row of means and then a covariance matrix, and factors it. */
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/jobs/rand/distribution.h"
#include "lib/stats/cholesky.h"

struct matrix {
    size_t size;
    size_t rows;
    double *numbers; /* the means, then the covariances */
    struct gp_cholesky cholesky;
};

static int start_matrix(struct matrix *matrix, const struct gp_batch *batch)
{
    const size_t size = batch->width;
    if (size > GP_MAX_MVNORMAL_SIZE) {
        return GP_FAIL("%s: mvnormal takes at most %d variables, not %zu",
                       gp_batch_place(batch, 0, GP_WHOLE_ROW).text, GP_MAX_MVNORMAL_SIZE, size);
    }
    matrix->size = size;
    return GP_ALLOCATE(matrix->numbers, (size + 1) * size);
}

static double covariance(const struct matrix *matrix, size_t row, size_t column)
{
    return matrix->numbers[(row + 1) * matrix->size + column];
}

/* Checks a row of the covariance against the rows above. Sets `column` to the one at fault. */
static int check_row(const struct matrix *matrix, size_t variable, size_t *column)
{
    *column = variable;
    if (covariance(matrix, variable, variable) < 0) {
        return GP_FAIL("a variance cannot be negative");
    }
    const double sigma = sqrt(covariance(matrix, variable, variable));
    for (*column = 0; *column < variable; ++*column) {
        const double here = covariance(matrix, variable, *column);
        const double mirrored = covariance(matrix, *column, variable);
        const double largest = sigma * sqrt(covariance(matrix, *column, *column));
        if (fabs(here - mirrored) > GP_CORRELATION_TOLERANCE * largest) {
            return GP_FAIL("the covariance is not symmetric: %s stands opposite %s",
                           gp_show(here).text, gp_show(mirrored).text);
        }
        if (fabs(here) > (1 + GP_CORRELATION_TOLERANCE) * largest) {
            return GP_FAIL("a covariance of %s is more than the two variances allow",
                           gp_show(here).text);
        }
    }
    return GP_OK;
}

static int take_row(struct matrix *matrix, const double *values, size_t *column)
{
    *column = GP_WHOLE_ROW;
    if (matrix->rows > matrix->size) {
        return GP_FAIL("the means and the covariance of %zu variable%s end before this row",
                       matrix->size, gp_plural(matrix->size));
    }
    for (*column = 0; *column < matrix->size; ++*column) {
        if (!isfinite(values[*column])) {
            return GP_FAIL("the number is %s", isnan(values[*column]) ? "missing" : "infinite");
        }
        matrix->numbers[matrix->rows * matrix->size + *column] = values[*column];
    }
    matrix->rows++;
    return matrix->rows > 1 ? check_row(matrix, matrix->rows - 2, column) : GP_OK;
}

static int take_batch(void *context, const struct gp_batch *batch)
{
    struct matrix *matrix = context;
    if (matrix->size == 0) {
        GP_TRY(start_matrix(matrix, batch));
    }
    for (size_t row = 0; row < batch->rows; row++) {
        size_t column = 0;
        if (take_row(matrix, batch->values + row * batch->width, &column) != GP_OK) {
            return GP_FAIL("%s: %s", gp_batch_place(batch, row, column).text, gp_message());
        }
    }
    return GP_OK;
}

static int store_factor(const struct matrix *matrix, struct gp_mvnormal_params *mvnormal)
{
    const size_t stride = (matrix->size + 7) / 8 * 8;
    double *means = NULL;
    double *factor = NULL;
    *mvnormal = (struct gp_mvnormal_params){.size = (uint32_t)matrix->size,
                                            .rank = (uint32_t)matrix->cholesky.rank,
                                            .stride = (uint32_t)stride};
    GP_TRY(GP_ALLOCATE(means, stride));
    mvnormal->means = means;
    GP_TRY(GP_ALLOCATE(factor, stride * (matrix->cholesky.rank + 1)));
    mvnormal->factor = factor;
    for (size_t row = 0; row < matrix->size; row++) {
        means[row] = matrix->numbers[row];
        for (size_t column = 0; column < matrix->cholesky.rank; column++) {
            factor[column * stride + row] = matrix->cholesky.factor[row * matrix->size + column];
        }
    }
    return GP_OK;
}

static int finish_matrix(struct matrix *matrix, struct gp_distribution *distribution)
{
    const char *file = gp_distribution_file(distribution);
    if (matrix->size == 0 || matrix->rows <= matrix->size) {
        return GP_FAIL("%s: mvnormal takes a row of means and a row of the covariance for each, "
                       "and has %zu row%s of %zu",
                       file, matrix->rows, gp_plural(matrix->rows), matrix->size);
    }
    GP_TRY(gp_cholesky_factor(&matrix->cholesky, matrix->numbers + matrix->size, matrix->size));
    if (matrix->cholesky.definiteness == GP_INDEFINITE) {
        return GP_FAIL("%s: the covariance is not positive semidefinite", file);
    }
    distribution->size = matrix->size;
    distribution->nanoseconds += 0.2 * (double)matrix->cholesky.rank;
    return store_factor(matrix, &distribution->mvnormal);
}

int gp_mvnormal_read(struct gp_distribution *distribution, const struct gp_input_options *input)
{
    const struct gp_read_request request = {
        .options = *input, .paths = distribution->files, .path_count = 1};
    struct matrix matrix = {0};
    int status = gp_read_batches(&request, take_batch, &matrix);
    if (status == GP_OK) {
        status = finish_matrix(&matrix, distribution);
    }
    distribution->parameters.items[1].real = 1; /* the SD of the normals that are correlated */
    free(matrix.numbers);
    gp_cholesky_free(&matrix.cholesky);
    return status;
}
