/* A likelihood in the form that the fitter's kernels read: flat lists, the same for every toy.
 * lib/likelihood/plan.c makes it. Where a record has a `first_` field, its part of that list ends
 * where the next record's begins, and one more record follows the last. */
#pragma once

#include "kernels/common/portable.h"

/* Matrices are multiplied in square tiles of this size, which fit the registers. */
enum { GP_FIT_TILE = 3 };

/* A GPU block's toys, and the most threads that may share one. See team.h. */
enum { GP_FIT_LANES = 32, GP_FIT_MAX_TEAM = 32 };

/* What each member of a team reports of its share. */
enum gp_fit_extreme { GP_FIT_FIRST_BOUND, GP_FIT_SHRINKAGE, GP_FIT_GROWTH, GP_FIT_EXTREMES };

/* An iteration's results: the whole team's extremes, and then these sums. */
enum gp_fit_total {
    GP_FIT_BINS_NLL = GP_FIT_EXTREMES,
    GP_FIT_CONSTRAINTS_NLL,
    GP_FIT_DECREMENT,
    GP_FIT_POI_SLOPE,
    GP_FIT_TOTALS
};

#define GP_FIT_MIN_MEAN 1e-45 /* a smaller mean is 0, and allows no count */

/* A fixed parameter has no constraint here, since its term is constant. */
enum gp_fit_constraint { GP_FIT_FREE, GP_FIT_NORMAL, GP_FIT_POISSON };

struct gp_fit_parameter {
    double low;
    double high;
    double weight; /* 1 / sigma^2, or tau */
    double sigma;
    uint32_t constraint;
    uint32_t node;
    uint32_t first_edge;
};

enum gp_fit_factor_kind { GP_FIT_LINEAR, GP_FIT_NORMSYS, GP_FIT_LOGNORMAL };

/* A factor on a whole sample. Number 0 belongs to none: in a term it stands for the linear
 * parameter in hand. */
struct gp_fit_factor {
    uint32_t kind;
    uint32_t parameter;
    double slope_below; /* of its logarithm, beyond the interpolation */
    double slope_above;
    double polynomial[6]; /* normsys: the coefficients of x to x^6 */
};

/* One sample in one bin. */
struct gp_fit_cell {
    double nominal;
    uint32_t sample;
    uint32_t first_shift;
    uint32_t first_bin_factor;
};

/* Adds odd x + even g(x) to a cell, where g is histosys's smooth |x|. */
struct gp_fit_shift {
    double odd;
    double even;
    uint32_t index; /* the parameter in a cell's list, and the cell in an edge's */
};

struct gp_fit_bin {
    uint32_t first_cell;
    uint32_t node;
};

/* A nonzero entry of the Jacobian: a bin that a parameter acts on. This and the next are aligned so
 * that a GPU loads each whole. */
struct __attribute__((aligned(16))) gp_fit_edge {
    uint32_t bin;
    uint32_t slot; /* in the workspace's `jacobian` */
    uint32_t first_shift;
    uint32_t first_term;
};

/* A cell with one of its factors. */
struct __attribute__((aligned(8))) gp_fit_term {
    uint32_t cell;
    uint32_t factor;
};

/* The Newton system has a node for each parameter and bin, in the order of elimination: leaves,
 * then the rows of the panels, then the core. A leaf is a parameter that acts on at most one bin;
 * leaf i is node i, and has slot i. solve.inc has the algebra. */

/* Consecutive nodes with much the same neighbours in the core. Their Jacobian is a dense block,
 * column after column, with columns of zeros up to a whole number of tiles. */
struct gp_fit_panel {
    uint32_t first_node;
    uint32_t rows;
    uint32_t first_column; /* in `panel_columns`, which holds rising rows of the core */
    uint32_t columns;
    uint32_t first_slot;
};

/* A row of the core's lower triangle, stored from `first` to the end of its diagonal tile. The rows
 * of a tile share `first`, which starts a tile. Column j lies at `origin` + j. */
struct gp_fit_row {
    uint32_t first;
    uint32_t origin;
};

/* Where each array of one toy's workspace starts, in doubles. It must begin as zeros. */
struct gp_fit_layout {
    uint32_t data; /* the counts, then each parameter's auxiliary measurement */
    uint32_t point;
    uint32_t direction;
    uint32_t trial;
    uint32_t smooth; /* g(trial) */
    uint32_t gradient;
    uint32_t slopes;     /* f'/f of each factor */
    uint32_t curvatures; /* f''/f */
    uint32_t sample_scales;
    uint32_t cell_scales;
    uint32_t cell_values;
    uint32_t expected;
    uint32_t residuals;   /* 1 - count / expected */
    uint32_t multipliers; /* the residuals that the last Newton step predicted */
    uint32_t leverages;   /* expected / count */
    uint32_t nlls;        /* of each bin, then of each constraint */
    uint32_t extremes;    /* member after member */
    uint32_t totals;
    uint32_t jacobian;
    uint32_t pivots;
    uint32_t solution;
    uint32_t core;
    uint32_t size;
};

struct gp_fit_plan {
    uint32_t parameter_count;
    uint32_t bin_count;
    uint32_t sample_count;
    uint32_t poi; /* the parameter whose bounds each fit sets for itself */
    uint32_t leaf_count;
    uint32_t panel_count;
    uint32_t first_core_node;
    uint32_t core_size; /* with padding to whole tiles */
    struct gp_fit_layout at;

    const struct gp_fit_parameter *parameters;
    const uint32_t *first_factors; /* of each sample */
    const struct gp_fit_factor *factors;
    const struct gp_fit_bin *bins;
    const struct gp_fit_cell *cells;
    const struct gp_fit_shift *cell_shifts;
    const uint32_t *bin_factors; /* parameters */
    const struct gp_fit_edge *edges;
    const struct gp_fit_shift *edge_shifts;
    const struct gp_fit_term *terms;
    const uint32_t *leaf_bins; /* as nodes */
    const struct gp_fit_panel *panels;
    const uint32_t *panel_columns;
    const struct gp_fit_row *rows;
};
