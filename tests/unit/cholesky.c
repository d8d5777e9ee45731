/* The Cholesky factor multiplies back to its matrix, and tells the three kinds of matrix apart. */
#include "lib/stats/cholesky.h"
#include "tests/unit/check.h"

enum { SIZE = 7 };

static double dot(const double *rows, size_t one, size_t other)
{
    double sum = 0;
    for (size_t column = 0; column < SIZE; column++) {
        sum += rows[one * SIZE + column] * rows[other * SIZE + column];
    }
    return sum;
}

/* The matrix is R R^T for a random R with `rank` columns, and rows in very different units. */
static void check_rank(size_t rank)
{
    double root[SIZE * SIZE];
    double matrix[SIZE * SIZE];
    for (size_t index = 0; index < GP_COUNT_OF(root); index++) {
        const int row = (int)(index / SIZE);
        root[index] = index % SIZE < rank ? ldexp(check_uniform() - 0.5, 40 * row - 100) : 0;
    }
    for (size_t index = 0; index < GP_COUNT_OF(matrix); index++) {
        matrix[index] = dot(root, index / SIZE, index % SIZE);
    }
    struct gp_cholesky cholesky;
    CHECK_OK(gp_cholesky_factor(&cholesky, matrix, SIZE));
    CHECK(cholesky.rank == rank);
    CHECK(cholesky.definiteness ==
          (rank == SIZE ? GP_POSITIVE_DEFINITE : GP_POSITIVE_SEMIDEFINITE));
    for (size_t row = 0; row < SIZE; row++) {
        for (size_t column = 0; column < SIZE; column++) {
            const double unit = sqrt(dot(root, row, row) * dot(root, column, column));
            CHECK_NEAR(dot(cholesky.factor, row, column), matrix[row * SIZE + column],
                       1e-13 * unit);
            if (row < cholesky.rank && column > row) {
                CHECK(cholesky.factor[cholesky.pivots[row] * SIZE + column] == 0);
            }
        }
    }
    gp_cholesky_free(&cholesky);
}

static void check_indefinite(void)
{
    static const double matrices[][4] = {{1, 2, 2, 1},
                                         {-1, 0, 0, 1},
                                         {0, 1, 1, 1},
                                         {1, NAN, NAN, 1},
                                         {INFINITY, 0, 0, 1},
                                         {1, 0, 0, NAN},
                                         {1, INFINITY, INFINITY, 1}};
    for (size_t index = 0; index < GP_COUNT_OF(matrices); index++) {
        struct gp_cholesky cholesky;
        CHECK_OK(gp_cholesky_factor(&cholesky, matrices[index], 2));
        CHECK_THAT(cholesky.definiteness == GP_INDEFINITE, "matrix %zu passed", index);
        gp_cholesky_free(&cholesky);
    }
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    for (size_t rank = 0; rank <= SIZE; rank++) {
        check_rank(rank);
    }
    check_indefinite();
    return check_finish();
}
