/* The multivariate normal family, with a full covariance matrix. */
#include "lib/base/memory.h"
#include "lib/jobs/hmm/families/gaussian.h"
#include "lib/stats/cholesky.h"

enum { MEAN, COVARIANCE };

/* A fitted correlation matrix has no eigenvalue below this, so that it can be factored. */
#define MIN_EIGENVALUE 1e-10

static struct gp_hmm_sizes sizes(const struct gp_hmm_distribution *law)
{
    const size_t size = law->size;
    return (struct gp_hmm_sizes){1 + 3 * size + 2 * GP_HMM_TRIANGLE(size),
                                 1 + size + GP_HMM_TRIANGLE(size), size + GP_HMM_TRIANGLE(size)};
}

static int test_definite(const double *matrix, size_t size, bool *is_definite)
{
    struct gp_cholesky cholesky;
    const int status = gp_cholesky_factor(&cholesky, matrix, size);
    *is_definite = cholesky.definiteness == GP_POSITIVE_DEFINITE;
    gp_cholesky_free(&cholesky);
    return status;
}

static int check_covariance(double *matrix, size_t size)
{
    bool is_definite = false;
    for (size_t row = 0; row < size; row++) {
        if (matrix[row * (size + 1)] < GP_HMM_MIN_VARIANCE) {
            return GP_FAIL("is not positive definite: its variance %zu is below 1e-300", row + 1);
        }
        for (size_t column = 0; column < row; column++) {
            const double scale = sqrt(matrix[row * (size + 1)]) * sqrt(matrix[column * (size + 1)]);
            if (fabs(matrix[row * size + column] - matrix[column * size + row]) >
                GP_CORRELATION_TOLERANCE * scale) {
                return GP_FAIL(
                    "is not symmetric: row %zu, column %zu differs from its mirror image", row + 1,
                    column + 1);
            }
            matrix[column * size + row] = matrix[row * size + column];
        }
    }
    GP_TRY(test_definite(matrix, size, &is_definite));
    return is_definite ? GP_OK : GP_FAIL("is not positive definite");
}

/* Overwrites the lower triangle with its Cholesky factor. The kernels need the columns in their own
 * order, which lib/stats/cholesky.h does not keep. */
static void factor_in_place(double *matrix, size_t size)
{
    for (size_t row = 0; row < size; row++) {
        for (size_t column = 0; column <= row; column++) {
            double *entry = &matrix[row * size + column];
            double rest = *entry;
            for (size_t inner = 0; inner < column; inner++) {
                rest -= matrix[row * size + inner] * matrix[column * size + inner];
            }
            *entry = column < row ? rest / matrix[column * (size + 1)]
                                  : sqrt(fmax(rest, 0x1p-52 * *entry));
        }
    }
}

/* In the order of struct gp_hmm_mvnormal. */
static void prepare(const struct gp_hmm_distribution *law, double *constants)
{
    const size_t size = law->size;
    const double *given = law->parameters[COVARIANCE];
    double *log_widths = constants + 1 + 2 * size;
    double *covariance = log_widths + size;
    double *whitening = covariance + GP_HMM_TRIANGLE(size);
    double factor[size * size];
    memcpy(constants + 1, law->parameters[MEAN], size * sizeof(double));
    memcpy(constants + 1 + size, law->origins, size * sizeof(double));
    memcpy(factor, given, sizeof factor);
    factor_in_place(factor, size);
    constants[0] = -0.5 * GP_HMM_LOG_TWO_PI * (double)size;
    for (size_t row = 0; row < size; row++) {
        constants[0] -= gp_log(factor[row * (size + 1)]);
        log_widths[row] = GP_HMM_LOG_TWO_PI + gp_log(given[row * (size + 1)]);
        for (size_t column = 0; column <= row; column++) {
            double rest = column == row;
            for (size_t inner = column; inner < row; inner++) {
                rest -= factor[row * size + inner] * whitening[GP_HMM_TRIANGLE(inner) + column];
            }
            whitening[GP_HMM_TRIANGLE(row) + column] = rest / factor[row * (size + 1)];
            covariance[GP_HMM_TRIANGLE(row) + column] = given[row * size + column];
        }
    }
}

static void guess(const struct gp_hmm_distribution *law, const struct gp_hmm_column *columns,
                  size_t component, const double *row)
{
    (void)component;
    memset(law->parameters[COVARIANCE], 0, law->size * law->size * sizeof(double));
    for (size_t column = 0; column < law->size; column++) {
        law->parameters[MEAN][column] = isnan(row[column]) ? columns[column].mean : row[column];
        law->parameters[COVARIANCE][column * (law->size + 1)] = columns[column].variance;
    }
}

/* Rotates two vectors, whose entries are `stride` apart. */
static void rotate(double *first, double *second, size_t size, size_t stride, double cosine,
                   double sine)
{
    for (size_t index = 0; index < size * stride; index += stride) {
        const double kept = first[index];
        first[index] = cosine * kept - sine * second[index];
        second[index] = sine * kept + cosine * second[index];
    }
}

/* One sweep of Jacobi's method, which leaves the eigenvalues on the diagonal of `matrix` and the
 * eigenvectors in the rows of `vectors`. Returns whether it changed anything. */
static bool sweep(double *matrix, double *vectors, size_t size)
{
    bool has_rotated = false;
    for (size_t one = 0; one < size; one++) {
        for (size_t other = 0; other < one; other++) {
            const double first = matrix[one * (size + 1)];
            const double second = matrix[other * (size + 1)];
            const double shared = matrix[one * size + other];
            if (fabs(shared) > 0x1p-53 * sqrt(fabs(first)) * sqrt(fabs(second))) {
                const double angle = 0.5 * atan(2 * shared / (second - first));
                const double cosine = cos(angle);
                const double sine = sin(angle);
                rotate(matrix + one * size, matrix + other * size, size, 1, cosine, sine);
                rotate(matrix + one, matrix + other, size, size, cosine, sine);
                rotate(vectors + one * size, vectors + other * size, size, 1, cosine, sine);
                matrix[one * size + other] = matrix[other * size + one] = 0;
                has_rotated = true;
            }
        }
    }
    return has_rotated;
}

/* A covariance, to be measured in `units` of each column. */
struct clipping {
    double *covariance;
    size_t size;
    double units[GP_HMM_MAX_MVNORMAL];
    double *matrix; /* scratch, as is `vectors` */
    double *vectors;
};

static void load_scaled(const struct clipping *work, double shift)
{
    for (size_t row = 0; row < work->size; row++) {
        for (size_t column = 0; column < work->size; column++) {
            const size_t index = row * work->size + column;
            work->matrix[index] = work->covariance[index] / work->units[row] / work->units[column] -
                                  (row == column ? shift : 0);
            work->vectors[index] = row == column;
        }
    }
}

/* Raises the eigenvalues that are below `least` to it, which maximises the likelihood under that
 * bound. Sets `was_within` if there are none. */
static int raise_eigenvalues(const struct clipping *work, double least, bool *was_within)
{
    const size_t size = work->size;
    load_scaled(work, least);
    GP_TRY(test_definite(work->matrix, size, was_within));
    if (*was_within) {
        return GP_OK;
    }
    load_scaled(work, 0);
    for (int round = 0; round < 50 && sweep(work->matrix, work->vectors, size); round++) {
    }
    for (size_t axis = 0; axis < size; axis++) {
        const double lack = least - work->matrix[axis * (size + 1)];
        const double *vector = work->vectors + axis * size;
        for (size_t index = 0; index < size * size && lack > 0; index++) {
            const size_t row = index / size;
            const size_t column = index % size;
            work->covariance[index] +=
                lack * ((vector[row] * work->units[row]) * (vector[column] * work->units[column]));
        }
    }
    return GP_OK;
}

/* Sets the means, and the sample covariance with no floor but that of rounding. */
static void fit_moments(const struct gp_hmm_distribution *law, struct gp_hmm_update *update)
{
    const size_t size = law->size;
    const double weight = update->sums[0];
    const double *sums = update->sums + 1;
    double *covariance = law->parameters[COVARIANCE];
    double shifts[GP_HMM_MAX_MVNORMAL];
    bool is_flat[GP_HMM_MAX_MVNORMAL];
    struct gp_hmm_update unbounded = {.columns = update->columns};
    for (size_t row = 0; row < size; sums += row + 2, row++) {
        const struct gp_hmm_moments moments =
            gp_hmm_fit_moments(&unbounded, row, law->origins[row], covariance[row * (size + 1)],
                               (double[]){weight, sums[0], sums[row + 1]});
        shifts[row] = sums[0] / weight;
        is_flat[row] = moments.is_floored || isinf(sums[row + 1]);
        for (size_t column = 0; column < row; column++) {
            const double entry = sums[column + 1] / weight - shifts[row] * shifts[column];
            covariance[row * size + column] = covariance[column * size + row] =
                is_flat[row] || is_flat[column] ? 0 : entry;
        }
        /* With missing values, a mean may lie outside the range of those observed. */
        law->parameters[MEAN][row] = is_flat[row] ? moments.mean : law->origins[row] + shifts[row];
        covariance[row * (size + 1)] = moments.variance;
        if (moments.is_floored && moments.variance > update->min_variance) {
            gp_hmm_record_collapse(update, row, moments.mean, weight, 1);
        }
    }
    update->is_coarse |= unbounded.is_coarse;
}

static int bound_covariance(struct clipping *work, struct gp_hmm_update *update)
{
    bool was_within = true;
    for (size_t column = 0; column < work->size; column++) {
        work->units[column] = 1;
    }
    GP_TRY(update->min_variance > 0 ? raise_eigenvalues(work, update->min_variance, &was_within)
                                    : GP_OK);
    size_t varying = 0;
    for (size_t column = 0; column < work->size; column++) {
        work->units[column] = sqrt(work->covariance[column * (work->size + 1)]);
        varying =
            update->columns[column].lowest < update->columns[column].highest ? column : varying;
    }
    GP_TRY(raise_eigenvalues(work, MIN_EIGENVALUE, &was_within));
    if (!was_within) {
        gp_hmm_record_collapse(update, varying, NAN, update->sums[0], 1);
    }
    return GP_OK;
}

static int fit(const struct gp_hmm_distribution *law, struct gp_hmm_update *update)
{
    struct clipping work = {.covariance = law->parameters[COVARIANCE], .size = law->size};
    if (update->sums[0] > GP_HMM_MIN_COUNT) {
        fit_moments(law, update);
    }
    GP_TRY(GP_ALLOCATE(work.matrix, 2 * law->size * law->size));
    work.vectors = work.matrix + law->size * law->size;
    const int status = bound_covariance(&work, update);
    free(work.matrix);
    return status;
}

static void prepare_draws(const struct gp_hmm_distribution *law)
{
    factor_in_place(law->parameters[COVARIANCE], law->size);
}

/* From the last column back, so that each standard normal is overwritten after its last use. */
static void draw(const struct gp_hmm_distribution *law, const struct gp_hmm_stream *stream,
                 double *values)
{
    for (size_t column = 0; column < law->size; column++) {
        values[column] = gp_hmm_draw_normal(stream, column);
    }
    for (size_t row = law->size; row-- > 0;) {
        double deviation = 0;
        for (size_t column = 0; column <= row; column++) {
            deviation += law->parameters[COVARIANCE][row * law->size + column] * values[column];
        }
        values[row] = law->parameters[MEAN][row] + deviation;
    }
}

const struct gp_hmm_family gp_hmm_mvnormal_family = {
    .name = "mvnormal",
    .id = GP_HMM_MVNORMAL,
    .is_joint = true,
    .has_variance = true,
    .max_size = GP_HMM_MAX_MVNORMAL,
    .parameters = {{"mean:", .range = &gp_hmm_real_values},
                   {"cov:", GP_HMM_BY_PAIR, &gp_hmm_any_number, check_covariance}},
    .values = &gp_hmm_real_values,
    .sizes = sizes,
    .prepare = prepare,
    .guess = guess,
    .fit = fit,
    .mean = gp_hmm_first_parameter,
    .prepare_draws = prepare_draws,
    .draw = draw,
};
