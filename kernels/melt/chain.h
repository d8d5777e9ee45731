/* The propagators of a polymer chain, and the densities that they give.
 *
 * From either end, the propagator is v = 1 at the first bead and v' = B[e v] at the next, where e
 * is the bead's Boltzmann weight. A bead's density is e times the product of the two ends' v.
 *
 * The bond step B is a separable convolution, along each axis in any order. So a bead is handled
 * plane by plane: a convolution down the plane's columns completes v; then come the weight, a
 * convolution along the rows, and another down the columns. The next bead takes planes
 * perpendicular to these, and begins with the third axis. Each bond thus costs one sweep over the
 * field and one exchange between the workers. Even beads have planes at fixed x, odd at fixed y.
 *
 * The stress needs dQ/dL, in which a bond's B becomes D B, with D a convolution along that axis
 * alone. The bond's term is <e v' D v> at either of its beads, where v is the propagator that has
 * crossed it and v' the other. So a bead serves both its bonds along the axis down its planes'
 * columns, and the bond before it along the rows. D is applied in doubles, as its terms cancel. */
#pragma once

#include "kernels/melt/fields.h"
#include "kernels/melt/sequence.h"

/* A bead's kind is twice its type, 0 for A and 1 for B, plus its parity. */
enum { GP_MELT_KINDS = 4 };

/* A convolution down columns, folded about the middle to halve the work: with s and d the sum and
 * difference of rows k and size - 1 - k, row i becomes even s + odd d, and its mirror image
 * even s - odd d. For each tile of i, then each k, `entries` has the tile's even, then its odd. */
struct gp_melt_columns {
    void *entries;
    int size;
};

/* A convolution along rows of `vectors` SIMD vectors. If `split`, each half of a row starts on a
 * vector, and the halves' sum and difference, `depth` long, each multiply half of the matrix. */
struct gp_melt_rows {
    void *entries; /* depth rows */
    int depth;
    int vectors;
    bool split;
};

enum gp_melt_sweep { GP_MELT_STORE, GP_MELT_ACCUMULATE };

/* One bead on one plane, on the CPU. Arrays hold floats or doubles, and are aligned for vectors. */
struct gp_melt_plane {
    const struct gp_melt_columns *columns;
    const struct gp_melt_rows *rows;
    void *exchange; /* the previous bead's output, replaced by this one's */
    size_t exchange_pitch;
    const void *weights;
    /* GP_MELT_STORE writes v to `stored`. GP_MELT_ACCUMULATE adds v times `stored` to `sums`. */
    enum gp_melt_sweep sweep;
    void *stored;
    void *sums;
    bool is_first;
    bool is_last;
    void *scratch; /* space for three planes and GP_MELT_SPARE_ROWS rows more */
};

enum { GP_MELT_SPARE_ROWS = 16 };

struct gp_melt_chain_kernels {
    int vector_bytes;
    int tile; /* of gp_melt_columns */
    void (*process_floats)(const struct gp_melt_plane *plane);
    void (*process_doubles)(const struct gp_melt_plane *plane);
    /* values = exp(values), rounding `count` up to whole vectors */
    void (*exponentiate)(double *values, int count);
};

GP_SIMD_DECLARE(struct gp_melt_chain_kernels, gp_melt_chain);

/* A chain's arrays on the GPU. Those of void hold floats if `single`, and else doubles. */
struct gp_melt_chain {
    struct gp_melt_mesh mesh;
    int unit_beads; /* N: a bead feels the fields over this */
    bool single;

    /* From `configure`. */
    int line_length; /* of the plane kernel; 0 if a plane does not fit in shared memory */
    int pairs;       /* of outputs that each of its threads makes at a time */
    int slots;       /* values in a field, with its padding */
    int exchange_slots;

    void *bonds[3];      /* each axis's matrix */
    double *bond_slopes; /* each axis's kernel of D, GP_MELT_MAX_AXIS_POINTS apart */
    void *weights;       /* a field for each kind */
    void *exchange;      /* 4 buffers, which start as zeros */
    void *propagators;   /* a field for each bead: v from the first end, then from the last */
    double *densities;   /* an ordinary field for each kind */
    double *partials;    /* GP_MELT_MAX_PARTIALS */

    /* The species to propagate. The first computes the weights, and the others use them. */
    bool is_first;
    double fraction;
    double *scaled_q; /* pinned: gets Q times the chain's beads */
    struct gp_melt_sequence sequence;
};

enum { GP_MELT_STRESS_PARTIALS = GP_MELT_MAX_PARTIALS / 6 * 2 };

struct gp_melt_chain_launchers {
    void (*configure)(const struct gp_gpu_properties *gpu, struct gp_melt_chain *chain);
    /* Adds the species' densities to those of the ones before it. `residual` is phi+ - 1. */
    int (*propagate)(const struct gp_gpu_properties *gpu, const struct gp_melt_chain *chain,
                     const double *w_minus, const double *w_plus, double *phi_minus,
                     double *residual);
    /* Leaves in `partials`, for each length, GP_MELT_STRESS_PARTIALS parts of M dQ/dL. */
    int (*differentiate)(const struct gp_gpu_properties *gpu, const struct gp_melt_chain *chain,
                         const double *w_minus, const double *w_plus);
};

GP_EXTERN const struct gp_melt_chain_launchers gp_melt_chain_gpu;
