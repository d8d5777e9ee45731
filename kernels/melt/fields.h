/* The melt's kernels on whole fields of doubles: pointwise maps, transforms and dot products. */
#pragma once

#include "kernels/common/gpu_properties.h"
#include "kernels/common/portable.h"

enum { GP_MELT_MAX_AXIS_POINTS = 1024, GP_MELT_MAX_POINTS = 1 << 27 };

/* Point (i, j, l) has index (i size[1] + j) size[2] + l. */
struct gp_melt_mesh {
    int size[3];
    int points;
};

/* The pointwise operations, which pointwise.h defines. */
enum gp_melt_operation {
    GP_MELT_STEP,
    GP_MELT_LINEAR_RESPONSE,
    GP_MELT_SUM_RESPONSES,
    GP_MELT_DEMODULATE,
    GP_MELT_MODULATE,
    GP_MELT_COUPLE_AXES,
    GP_MELT_WEIGHT_MODES
};

struct gp_melt_map {
    enum gp_melt_operation operation;
    struct gp_melt_mesh mesh;
    const double *in;
    double *out; /* one field, or two consecutive ones */
    const double *table;
    double *w_minus;
    const double *phi_minus;
    double fraction; /* of A beads */
    double chi;      /* bare, times N */
    double time_step;
    double sigma;
    double bias_scale;
    double exponent;
    uint64_t key;
    uint64_t step; /* from 1 */
};

enum { GP_MELT_MAX_TERMS = 20 };

/* The terms of a linear combination, or the right-hand sides of dot products. */
struct gp_melt_terms {
    int count;
    const double *fields[GP_MELT_MAX_TERMS];
    double weights[GP_MELT_MAX_TERMS];
};

/* out = transform(factor in), on `count` consecutive fields. It is the Hartley transform along each
 * axis, which is its own inverse up to a factor of `points`, and which diagonalises any convolution
 * that is even in each axis. `out` may be `in`. */
struct gp_melt_transform {
    const double *in;
    double *out;
    int count;
    const double *factor; /* null for 1 */
};

/* A row-major product: out (rows by columns) = left (rows by depth) right (depth by columns). The
 * rows of `right` and of `out` are `pitch` apart. */
struct gp_melt_product {
    const double *left;
    const double *right;
    double *out;
    int rows;
    int depth;
    int columns;
    size_t pitch;
};

/* `first` and `end` bound the points to work on. */
struct gp_melt_field_kernels {
    void (*map)(const struct gp_melt_map *map, int first, int end);
    void (*combine)(const struct gp_melt_terms *terms, double *out, int first, int end);
    double (*dot)(const double *left, const double *right, int first, int end);
    void (*center)(double *field, int points);
    void (*multiply)(const struct gp_melt_product *product);
};

GP_SIMD_DECLARE(struct gp_melt_field_kernels, gp_melt_fields);

enum { GP_MELT_MAX_PARTIALS = 1024 };

/* All arrays are on the GPU, except `partials`, which is pinned host memory. */
struct gp_melt_field_launchers {
    int (*map)(const struct gp_melt_map *map);
    /* The terms' weighted sum, less its mean. `sums` is scratch space for GP_MELT_MAX_PARTIALS. */
    int (*combine)(const struct gp_melt_terms *terms, double *out, int points, double *sums);
    /* The dot product with term i is the sum of row i of `partials`, `partial_count` long. */
    int (*dots)(const double *left, const struct gp_melt_terms *terms, int points,
                int partial_count, double *partials);
    /* `scratch` holds twice as many fields as are transformed. */
    int (*transform)(struct gp_melt_mesh mesh, double *const matrices[3],
                     const struct gp_melt_transform *transform, double *scratch);
    /* Waits for the last `dots`, and not for what was launched after it. */
    int (*await_dots)(void);
};

GP_EXTERN const struct gp_melt_field_launchers gp_melt_fields_gpu;
