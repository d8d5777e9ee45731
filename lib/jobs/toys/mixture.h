/* The mixture proposal for importance sampling, while it is built and adapted. */
#pragma once

#include "lib/jobs/toys/adaptation.h"
#include "lib/jobs/toys/dominating_point.h"
#include "lib/jobs/toys/simulation.h"

/* Room for the components and half-spaces that adaptation adds. */
enum { GP_TOY_MAX_ADDED = 2 * GP_TOY_MAX_COVERED, GP_TOY_MAX_ADDED_HALF_SPACES = 24 };

/* The writable arrays of the job's proposal. */
struct gp_toy_mixture {
    struct gp_toy_job *job;
    struct gp_toy_search search;
    struct gp_toy_component *components;
    double *weights;
    double *centres;
    double *widths;
    double *shares; /* of the components; they need not sum to 1 */
};

/* Adds a component that draws its counts as `like` does, with the nuisances around `centre`. */
void gp_toy_mixture_add_like(struct gp_toy_mixture *mixture, const struct gp_toy_component *like,
                             const double *centre, double share);

/* Adds one that draws them for a region of its own. */
void gp_toy_mixture_add(struct gp_toy_mixture *mixture, const struct gp_toy_region *region,
                        const double *centre, double share);

/* Makes the proposal ready to draw from, after its components or shares have changed. */
void gp_toy_mixture_normalise(struct gp_toy_mixture *mixture);

/* Adapts it, and leaves the job `weighted` only if it can be trusted. Its last components must be
 * any wide one, and the model. `has_all_regions` if every extreme toy lies in some component's
 * region, so that only the nuisances can be missed. */
int gp_toy_mixture_adapt(struct gp_toy_mixture *mixture, bool has_all_regions, uint64_t toys);

/* Builds the proposal, which serves every job but a sum with fixed means. See importance.h. */
int gp_toy_build_mixture(struct gp_toy_simulation *simulation, double *log_bound);
