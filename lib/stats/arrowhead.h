/* A symmetric block-arrowhead matrix: blocks along the diagonal, then a dense border, and nothing
 * else. Eliminating the blocks first fills in no entry, so L D L' and the inverse's entries at the
 * same places take time in proportion to the number of blocks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The indices ascend. In the functions below, they are a block with the part of the border that it
 * is coupled to, or the end of such a list, or they are all in the border. */
struct gp_sparse_vector {
    const uint32_t *indices;
    double *values;
    size_t count;
};

/* The place of `index`, which must be one of the vector's. */
double *gp_sparse_entry(struct gp_sparse_vector vector, uint32_t index);

/* All zeros may be freed. */
struct gp_arrowhead {
    uint32_t size;
    uint32_t border;                  /* the first of the dense columns */
    struct gp_sparse_vector *columns; /* each from the diagonal down */
    double *inverse_pivots;           /* 1 / D, once factorised; 0 for a variable left out */
    uint32_t *border_indices;
    double *entries;
};

/* A matrix of zeros. The indices below `border` of each pattern are one block, and the rest are
 * what the block is coupled to. The patterns' indices must outlive the matrix. */
int gp_arrowhead_create(struct gp_arrowhead *matrix, uint32_t size, uint32_t border,
                        const struct gp_sparse_vector *patterns, size_t pattern_count);
void gp_arrowhead_free(struct gp_arrowhead *matrix);

/* The entry must be one that the matrix stores. */
double *gp_arrowhead_entry(const struct gp_arrowhead *matrix, uint32_t row, uint32_t column);

/* Adds weight v v'. */
void gp_arrowhead_add_outer(struct gp_arrowhead *matrix, struct gp_sparse_vector v, double weight);

/* v' M v. */
double gp_arrowhead_quadratic(const struct gp_arrowhead *matrix, struct gp_sparse_vector v);

/* Replaces the matrix by L D L' of its rows and columns that are not `left_out`, which may be null.
 * A variable whose pivot is not clearly positive is left out too, so that the rest is positive
 * definite. */
int gp_arrowhead_factor(struct gp_arrowhead *matrix, const bool *left_out);

/* These take the factors, and work in place on `size` numbers. The first gives M^-1 x, with 0 for
 * the variables left out. The second gives L'^-1 x: if x is 0 but at variables whose pivots failed,
 * that is a direction along which the quadratic form does not rise. */
void gp_arrowhead_solve(const struct gp_arrowhead *factors, double *x);
void gp_arrowhead_back_substitute(const struct gp_arrowhead *factors, double *x);

/* Fills a new matrix of the same pattern with those entries of M^-1. */
int gp_arrowhead_invert(const struct gp_arrowhead *factors, struct gp_arrowhead *inverse);
