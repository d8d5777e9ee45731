#include "lib/stats/arrowhead.h"

#include "lib/base/memory.h"

#include <math.h>

/* A pivot below this share of its diagonal entry may be rounding alone. */
#define MIN_PIVOT_SHARE 1e-11

static struct gp_sparse_vector from_place(struct gp_sparse_vector vector, size_t place)
{
    return (struct gp_sparse_vector){vector.indices + place, vector.values + place,
                                     vector.count - place};
}

double *gp_sparse_entry(struct gp_sparse_vector vector, uint32_t index)
{
    size_t low = 0;
    for (size_t span = vector.count; span > 1; span -= span / 2) {
        low += vector.indices[low + span / 2] <= index ? span / 2 : 0;
    }
    return vector.values + low;
}

static int allocate_entries(struct gp_arrowhead *matrix)
{
    size_t total = 0;
    for (uint32_t column = 0; column < matrix->size; column++) {
        total += matrix->columns[column].count;
    }
    GP_TRY(GP_ALLOCATE(matrix->entries, total));
    double *next = matrix->entries;
    for (uint32_t column = 0; column < matrix->size; column++) {
        matrix->columns[column].values = next;
        next += matrix->columns[column].count;
    }
    return GP_OK;
}

int gp_arrowhead_create(struct gp_arrowhead *matrix, uint32_t size, uint32_t border,
                        const struct gp_sparse_vector *patterns, size_t pattern_count)
{
    *matrix = (struct gp_arrowhead){.size = size, .border = border};
    GP_TRY(GP_ALLOCATE(matrix->columns, size));
    GP_TRY(GP_ALLOCATE(matrix->inverse_pivots, size));
    GP_TRY(GP_ALLOCATE(matrix->border_indices, size - border));
    for (size_t index = 0; index < pattern_count; index++) {
        const struct gp_sparse_vector pattern = patterns[index];
        for (size_t place = 0; place < pattern.count && pattern.indices[place] < border; place++) {
            matrix->columns[pattern.indices[place]] = from_place(pattern, place);
        }
    }
    for (uint32_t column = border; column < size; column++) {
        uint32_t *indices = matrix->border_indices + (column - border);
        *indices = column;
        matrix->columns[column] = (struct gp_sparse_vector){indices, NULL, size - column};
    }
    return allocate_entries(matrix);
}

void gp_arrowhead_free(struct gp_arrowhead *matrix)
{
    free(matrix->columns);
    free(matrix->inverse_pivots);
    free(matrix->border_indices);
    free(matrix->entries);
    *matrix = (struct gp_arrowhead){0};
}

double *gp_arrowhead_entry(const struct gp_arrowhead *matrix, uint32_t row, uint32_t column)
{
    const uint32_t first = row < column ? row : column;
    const uint32_t last = row < column ? column : row;
    return first < matrix->border ? gp_sparse_entry(matrix->columns[first], last)
                                  : matrix->columns[first].values + (last - first);
}

/* Where the column of v's first index keeps the row of its index at `place`. The column either has
 * just v's indices, or is dense. */
static size_t place_in_column(const struct gp_sparse_vector *column, struct gp_sparse_vector v,
                              size_t place)
{
    return column->count == v.count ? place : v.indices[place] - v.indices[0];
}

void gp_arrowhead_add_outer(struct gp_arrowhead *matrix, struct gp_sparse_vector v, double weight)
{
    for (; v.count > 0; v = from_place(v, 1)) {
        const struct gp_sparse_vector *column = &matrix->columns[v.indices[0]];
        const double scale = weight * v.values[0];
        for (size_t place = 0; place < v.count && scale != 0; place++) {
            column->values[place_in_column(column, v, place)] += scale * v.values[place];
        }
    }
}

double gp_arrowhead_quadratic(const struct gp_arrowhead *matrix, struct gp_sparse_vector v)
{
    double total = 0;
    for (; v.count > 0; v = from_place(v, 1)) {
        const struct gp_sparse_vector *column = &matrix->columns[v.indices[0]];
        double below = 0;
        for (size_t place = 1; place < v.count; place++) {
            below += column->values[place_in_column(column, v, place)] * v.values[place];
        }
        total += v.values[0] * (column->values[0] * v.values[0] + 2 * below);
    }
    return total;
}

int gp_arrowhead_factor(struct gp_arrowhead *matrix, const bool *left_out)
{
    double *min_pivots = NULL;
    GP_TRY(GP_ALLOCATE(min_pivots, matrix->size));
    for (uint32_t index = 0; index < matrix->size; index++) {
        min_pivots[index] = MIN_PIVOT_SHARE * fabs(matrix->columns[index].values[0]);
    }
    for (uint32_t index = 0; index < matrix->size; index++) {
        const double pivot = matrix->columns[index].values[0];
        const bool is_kept = !(left_out && left_out[index]) && pivot > min_pivots[index];
        const double inverse = is_kept ? 1 / pivot : 0;
        const struct gp_sparse_vector below = from_place(matrix->columns[index], 1);
        gp_arrowhead_add_outer(matrix, below, -inverse);
        for (size_t place = 0; place < below.count; place++) {
            below.values[place] *= inverse;
        }
        matrix->inverse_pivots[index] = inverse;
    }
    free(min_pivots);
    return GP_OK;
}

void gp_arrowhead_back_substitute(const struct gp_arrowhead *factors, double *x)
{
    for (uint32_t index = factors->size; index-- > 0;) {
        const struct gp_sparse_vector column = factors->columns[index];
        double sum = 0;
        for (size_t place = 1; place < column.count; place++) {
            sum += column.values[place] * x[column.indices[place]];
        }
        x[index] -= sum;
    }
}

void gp_arrowhead_solve(const struct gp_arrowhead *factors, double *x)
{
    for (uint32_t index = 0; index < factors->size; index++) {
        const struct gp_sparse_vector column = factors->columns[index];
        const double known = x[index];
        for (size_t place = 1; place < column.count && known != 0; place++) {
            x[column.indices[place]] -= column.values[place] * known;
        }
        x[index] *= factors->inverse_pivots[index];
    }
    gp_arrowhead_back_substitute(factors, x);
}

/* Subtracts M v, at v's own indices, from `result`. */
static void subtract_product(const struct gp_arrowhead *matrix, struct gp_sparse_vector v,
                             double *result)
{
    for (; v.count > 0; v = from_place(v, 1), result++) {
        const struct gp_sparse_vector *column = &matrix->columns[v.indices[0]];
        const double first = v.values[0];
        double sum = column->values[0] * first;
        for (size_t place = 1; place < v.count; place++) {
            const double entry = column->values[place_in_column(column, v, place)];
            sum += entry * v.values[place];
            result[place] -= entry * first;
        }
        result[0] -= sum;
    }
}

/* Takahashi's recurrence, from the last column to the first: with l the column of L below its
 * diagonal, and Z the inverse so far, the new column is -Z l below a diagonal of 1/D + l' Z l. */
int gp_arrowhead_invert(const struct gp_arrowhead *factors, struct gp_arrowhead *inverse)
{
    GP_TRY(gp_arrowhead_create(inverse, factors->size, factors->border, factors->columns,
                               factors->border));
    for (uint32_t index = inverse->size; index-- > 0;) {
        if (factors->inverse_pivots[index] == 0) {
            continue;
        }
        const struct gp_sparse_vector below = from_place(factors->columns[index], 1);
        double *column = inverse->columns[index].values;
        subtract_product(inverse, below, column + 1);
        column[0] = factors->inverse_pivots[index];
        for (size_t place = 0; place < below.count; place++) {
            column[0] -= below.values[place] * column[place + 1];
        }
    }
    return GP_OK;
}
