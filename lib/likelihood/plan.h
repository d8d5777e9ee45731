/* Compiles a likelihood into the lists of kernels/likelihood/plan.h.
 *
 * The kernels know only independent constraints, so parameters with a joint one are replaced by
 * independent standard normals z, through the covariance's Cholesky factor. Fixed ones and `poi`
 * come first in that factor, so that holding one of them is holding its z. */
#pragma once

#include "kernels/likelihood/plan.h"
#include "lib/likelihood/likelihood.h"
#include "lib/stats/cholesky.h"

/* In doubles, for one toy. */
enum { GP_FIT_MAX_WORKSPACE = 1 << 27 };

/* The plan's lists, in the order of its pointers. */
enum gp_fit_list {
    GP_LIST_PARAMETERS,
    GP_LIST_FIRST_FACTORS,
    GP_LIST_FACTORS,
    GP_LIST_BINS,
    GP_LIST_CELLS,
    GP_LIST_CELL_SHIFTS,
    GP_LIST_BIN_FACTORS,
    GP_LIST_EDGES,
    GP_LIST_EDGE_SHIFTS,
    GP_LIST_TERMS,
    GP_LIST_LEAF_BINS,
    GP_LIST_PANELS,
    GP_LIST_PANEL_COLUMNS,
    GP_LIST_ROWS,
    GP_FIT_LISTS
};

/* All zeros may be freed. */
struct gp_compiled_likelihood {
    const struct gp_likelihood *model;
    struct gp_fit_plan plan;
    struct gp_buffer lists[GP_FIT_LISTS];
    struct gp_cholesky joint;
    size_t jacobian_size;
    size_t core_entries;
    double operations; /* about the multiply-adds of one iteration */
};

/* `poi` is the parameter whose bounds each fit sets; it is not fixed, whatever the model says. Free
 * the result even if this fails. */
int gp_likelihood_compile(struct gp_compiled_likelihood *compiled,
                          const struct gp_likelihood *model, uint32_t poi);
void gp_compiled_likelihood_free(struct gp_compiled_likelihood *compiled);

/* Points a plan at copies of its lists, such as those on a GPU. */
void gp_fit_plan_attach(struct gp_fit_plan *plan, void *const lists[GP_FIT_LISTS]);

/* The model's starts, as the kernels' values. */
void gp_compiled_starts(const struct gp_compiled_likelihood *compiled, double *values);

/* Convert all the parameters' values, in place, between the model's and the kernels'. */
void gp_whiten_values(const struct gp_compiled_likelihood *compiled, double *values);
void gp_unwhiten_values(const struct gp_compiled_likelihood *compiled, double *values);

/* For plan.c: once the edges are listed, chooses the order of elimination, and fills in the nodes,
 * the slots and the last four lists. */
int gp_plan_elimination(struct gp_compiled_likelihood *compiled);
