/* The dominating point of a region of counts: its most likely point, on which importance sampling
 * centres a proposal. For a half-space, it multiplies each mean by exp(theta weight). */
#pragma once

#include "kernels/toys/job.h"
#include "lib/io/shard/shard.h"

/* The half-space sum(weight n) >= target, over bins [first, end). With a fixed total, weights must
 * be shifted to make the target 0. */
struct gp_toy_region {
    bool is_gof; /* instead: all counts whose goodness of fit reaches the threshold */
    uint32_t first;
    uint32_t end;
    const double *weights; /* null for all 1; -inf for a bin that must be empty */
    double target;
};

/* The half-space in which a linear statistic reaches the threshold. */
struct gp_toy_region gp_toy_linear_region(const struct gp_toy_job *job);

/* If the total is fixed, shifts the region's `weights` so that it is the same with a target of 0.
 */
void gp_toy_clear_target(const struct gp_toy_job *job, struct gp_toy_region *region,
                         double *weights);

/* The bins whose means decide how likely the region is: its own, or all if the total is fixed. */
struct gp_span gp_toy_bins_at_play(const struct gp_toy_job *job,
                                   const struct gp_toy_region *region);

/* Sets those bins' means at a point of the nuisances. */
void gp_toy_means_at(const struct gp_toy_job *job, struct gp_span bins, const double *point,
                     double *means);

/* Sets those bins' factors to move the means to the dominating point, and returns the
 * large-deviation rate, about -ln P(region). That is 0 if the means lie in the region. */
double gp_toy_tilt_to_region(const struct gp_toy_job *job, const struct gp_toy_region *region,
                             const double *means, double *factors, double *theta);

/* A search over the nuisances. The cost of a point is the region's rate there, plus the nuisances'
 * Gaussian penalty. Set `region` before each use. */
struct gp_toy_search {
    const struct gp_toy_job *job;
    const struct gp_toy_region *region;
    double *point; /* the last that was costed, and the next three at it */
    double *means;
    double *factors;
    double theta;
    double *direction;
    double *best_direction;
};

int gp_toy_search_open(struct gp_toy_search *search, const struct gp_toy_job *job);
void gp_toy_search_close(struct gp_toy_search *search);

/* The cost with the nuisances at `distance` times `direction`. */
double gp_toy_cost_at(struct gp_toy_search *search, const double *direction, double distance);

/* The distance from `low` to `high` along a unit vector at which the cost is least. */
double gp_toy_line_search(struct gp_toy_search *search, const double *direction, double low,
                          double high);

/* Descends to a local minimum of the cost, and leaves it in `point`. It starts at that distance
 * along a unit vector, or at 0 if `direction` is null. */
double gp_toy_dominating_point(struct gp_toy_search *search, const double *direction,
                               double distance);

/* Scales to unit length. False if there is no length. */
bool gp_toy_normalise(double *vector, uint32_t count);
