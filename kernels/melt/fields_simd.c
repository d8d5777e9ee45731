#include "kernels/common/vector.h"
#include "kernels/melt/pointwise.h"

enum { TILE_ROWS = GP_LANES == 8 ? 8 : 4, TILE_VECTORS = 2 };

static void map_points(const struct gp_melt_map *given, int first, int end)
{
    const struct gp_melt_map map = *given;
    for (int point = first; point < end; point++) {
        gp_melt_apply(&map, point);
    }
}

static void combine(const struct gp_melt_terms *terms, double *out, int first, int end)
{
    int point = first;
    for (; point + GP_LANES <= end; point += GP_LANES) {
        gp_reals sum = {0};
        for (int term = 0; term < terms->count; term++) {
            sum += terms->weights[term] * *(const gp_reals *)(terms->fields[term] + point);
        }
        *(gp_reals *)(out + point) = sum;
    }
    for (; point < end; point++) {
        out[point] = gp_melt_combination(terms, point);
    }
}

static double dot(const double *left, const double *right, int first, int end)
{
    gp_reals sums = {0};
    double sum = 0;
    int point = first;
    for (; point + GP_LANES <= end; point += GP_LANES) {
        sums += *(const gp_reals *)(left + point) * *(const gp_reals *)(right + point);
    }
    for (; point < end; point++) {
        sum += left[point] * right[point];
    }
    for (int lane = 0; lane < GP_LANES; lane++) {
        sum += sums[lane];
    }
    return sum;
}

static void center(double *field, int points)
{
    const int vector_end = points - points % GP_LANES;
    gp_reals sums = {0};
    double mean = 0;
    for (int point = 0; point < vector_end; point += GP_LANES) {
        sums += *(gp_reals *)(field + point);
    }
    for (int lane = 0; lane < GP_LANES; lane++) {
        mean += (sums[lane] + (vector_end + lane < points ? field[vector_end + lane] : 0)) / points;
    }
    for (int point = 0; point < vector_end; point += GP_LANES) {
        *(gp_reals *)(field + point) -= mean;
    }
    for (int point = vector_end; point < points; point++) {
        field[point] -= mean;
    }
}

GP_INLINE gp_reals multiply_add(double left, gp_reals right, gp_reals addend)
{
#ifdef GP_X86
    return gp_vector_fma(gp_vector_splat(left), right, addend);
#else
    return left * right + addend;
#endif
}

GP_INLINE int min_int(int value, int limit)
{
    return value < limit ? value : limit;
}

/* A tile that would pass an edge recomputes the last row or vector instead. */
static void multiply_tile(const struct gp_melt_product *product, int first_row, int first_column)
{
    gp_reals sums[TILE_ROWS][TILE_VECTORS] = {0};
    size_t rows[TILE_ROWS];
    int columns[TILE_VECTORS];
    GP_UNROLL
    for (int row = 0; row < TILE_ROWS; row++) {
        rows[row] = (size_t)min_int(first_row + row, product->rows - 1);
    }
    GP_UNROLL
    for (int vector = 0; vector < TILE_VECTORS; vector++) {
        columns[vector] = min_int(first_column + vector * GP_LANES, product->columns - GP_LANES);
    }
    for (int inner = 0; inner < product->depth; inner++) {
        const double *right = product->right + inner * product->pitch;
        GP_UNROLL
        for (int row = 0; row < TILE_ROWS; row++) {
            const double left = product->left[rows[row] * product->depth + inner];
            GP_UNROLL
            for (int vector = 0; vector < TILE_VECTORS; vector++) {
                sums[row][vector] = multiply_add(left, *(const gp_reals *)(right + columns[vector]),
                                                 sums[row][vector]);
            }
        }
    }
    double *out = product->out;
    const size_t pitch = product->pitch;
    GP_UNROLL
    for (int row = 0; row < TILE_ROWS; row++) {
        GP_UNROLL
        for (int vector = 0; vector < TILE_VECTORS; vector++) {
            *(gp_reals *)(out + rows[row] * pitch + columns[vector]) = sums[row][vector];
        }
    }
}

static void multiply_narrow(const struct gp_melt_product *product)
{
    for (size_t row = 0; row < (size_t)product->rows; row++) {
        for (int column = 0; column < product->columns; column++) {
            double sum = 0;
            for (int inner = 0; inner < product->depth; inner++) {
                sum += product->left[row * product->depth + inner] *
                       product->right[inner * product->pitch + column];
            }
            product->out[row * product->pitch + column] = sum;
        }
    }
}

static void multiply(const struct gp_melt_product *product)
{
    if (product->columns < GP_LANES) {
        multiply_narrow(product);
        return;
    }
    for (int column = 0; column < product->columns; column += TILE_VECTORS * GP_LANES) {
        for (int row = 0; row < product->rows; row += TILE_ROWS) {
            multiply_tile(product, row, column);
        }
    }
}

const struct gp_melt_field_kernels GP_SIMD_TABLE(gp_melt_fields) = {map_points, combine, dot,
                                                                    center, multiply};
