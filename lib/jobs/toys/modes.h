/* The nuisance values at which each region of extreme toys is likeliest. Large nuisances give a
 * region several such modes, as when any one of many bins may carry an excess, and ridges between
 * them. */
#pragma once

#include "lib/jobs/toys/regions.h"

/* A point that costs this much more than the best is a million times less likely. */
#define GP_TOY_NEGLIGIBLE_COST 14

/* Point i of region r has the index r * capacity + i. Its cost is as in dominating_point.h. */
struct gp_toy_modes {
    size_t capacity;
    size_t *counts; /* for each region */
    double *costs;
    double *centres;      /* a row of nuisances for each point */
    double best_costs[2]; /* by `is_gof`, since the two kinds of rate are not comparable */
    bool is_incomplete;   /* there are more modes or regions than could be looked for */
};

/* `allowed_work` is in operations on a bin or a factor. Free the result even if this fails. */
int gp_toy_find_modes(const struct gp_toy_job *job, const struct gp_toy_regions *regions,
                      double allowed_work, struct gp_toy_modes *modes);
void gp_toy_modes_free(struct gp_toy_modes *modes);
