#include "lib/likelihood/read/covariance.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/likelihood/table_model.h"
#include "lib/stats/cholesky.h"

#include <math.h>
#include <string.h>

struct matrix {
    size_t size;
    size_t rows; /* read so far */
    double *entries;
};

/* Checks a row against those above it, and makes the matrix exactly symmetric. Sets `column` to the
 * one at fault. */
static int append_row(struct matrix *matrix, const double *values, size_t *column)
{
    const size_t size = matrix->size;
    const size_t row = matrix->rows++;
    for (*column = 0; *column < size; ++*column) {
        if (!isfinite(values[*column])) {
            return GP_FAIL("the covariance is %s", isnan(values[*column]) ? "missing" : "infinite");
        }
    }
    *column = row;
    if (values[row] <= 0) {
        return GP_FAIL("the variance is %s, so the matrix is not positive definite",
                       gp_show(values[row]).text);
    }
    memcpy(matrix->entries + row * size, values, size * sizeof *values);
    for (*column = 0; *column < row; ++*column) {
        double *mirrored = &matrix->entries[*column * size + row];
        const double scale = sqrt(values[row]) * sqrt(matrix->entries[*column * (size + 1)]);
        if (fabs(values[*column] - *mirrored) > GP_CORRELATION_TOLERANCE * scale) {
            return GP_FAIL("the covariance is not symmetric: %s stands opposite %s",
                           gp_show(values[*column]).text, gp_show(*mirrored).text);
        }
        *mirrored = values[*column];
    }
    return GP_OK;
}

static int append_batch(void *context, const struct gp_batch *batch)
{
    struct matrix *matrix = context;
    for (size_t row = 0; row < batch->rows; row++) {
        size_t column = 0;
        if (batch->width != matrix->size || matrix->rows == matrix->size) {
            return GP_FAIL("%s: the covariance should be %zu by %zu, a row and a column for each "
                           "bin, but this is row %zu, with %zu number%s",
                           gp_batch_place(batch, row, GP_WHOLE_ROW).text, matrix->size,
                           matrix->size, matrix->rows + 1, batch->width, gp_plural(batch->width));
        }
        if (append_row(matrix, batch->values + row * batch->width, &column) != GP_OK) {
            return GP_FAIL("%s: %s", gp_batch_place(batch, row, column).text, gp_message());
        }
    }
    return GP_OK;
}

static int check_definite(const struct matrix *matrix, const char *name)
{
    struct gp_cholesky cholesky;
    int status = gp_cholesky_factor(&cholesky, matrix->entries, matrix->size);
    if (status == GP_OK && cholesky.definiteness != GP_POSITIVE_DEFINITE) {
        status = GP_FAIL(
            "%s: the covariance is not positive definite: some sum of the bins has %s", name,
            cholesky.definiteness == GP_INDEFINITE ? "a negative variance" : "no variance");
    }
    gp_cholesky_free(&cholesky);
    return status;
}

int gp_covariance_read(const char *path, size_t bins, double **matrix)
{
    const char *name = strcmp(path, "-") == 0 ? "stdin" : path;
    if (bins > GP_COVARIANCE_MAX_BINS) {
        return GP_FAIL("%s: a covariance may have at most %d bins, not %zu", name,
                       GP_COVARIANCE_MAX_BINS, bins);
    }
    GP_TRY(GP_ALLOCATE(*matrix, bins * bins));
    struct matrix read = {.size = bins, .entries = *matrix};
    /* A column of text is taken for the rows' labels. */
    const struct gp_read_request request = {
        .paths = &path, .path_count = 1, .default_columns = GP_NUMERIC_COLUMNS};
    GP_TRY(gp_table_read_side_file(&request, append_batch, &read));
    if (read.rows < bins) {
        return GP_FAIL("%s: the covariance ends after %zu row%s, but there are %zu bins", name,
                       read.rows, gp_plural(read.rows), bins);
    }
    return check_definite(&read, name);
}
