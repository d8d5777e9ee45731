/* A statistic's extreme region, as a union of simpler regions. Each gets one component of the
 * mixture proposal for importance sampling. */
#pragma once

#include "lib/jobs/toys/dominating_point.h"
#include "lib/jobs/toys/simulation.h"

struct gp_toy_regions {
    struct gp_toy_region *items;
    size_t count;
    size_t capacity;
    double *weights;
    bool is_complete; /* every extreme toy lies in one of them */
};

/* Lists none if there is no such union, or it is too large. The caller frees both arrays. */
int gp_toy_list_regions(const struct gp_toy_simulation *simulation, struct gp_toy_regions *regions);
