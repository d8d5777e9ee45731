/* The dominating point of a region of counts: its most likely point, on which importance sampling
 * centres a proposal. For a half-space, it multiplies each mean by exp(theta weight). */
#pragma once

#include "kernels/toys/job.h"

/* The half-space sum(weight n) >= target, over bins [first, end). */
struct gp_toy_region {
    bool is_gof; /* instead: all counts whose goodness of fit reaches the threshold */
    uint32_t first;
    uint32_t end;
    const double *weights; /* null for all 1; -inf for a bin that must be empty */
    double target;
};

/* The half-space in which a linear statistic reaches the threshold. */
struct gp_toy_region gp_toy_linear_region(const struct gp_toy_job *job);

/* Sets factors[first..end) to move the means to the dominating point, and returns the
 * large-deviation rate, about -ln P(region). That is 0 if the means lie in the region. */
double gp_toy_tilt_to_region(const struct gp_toy_job *job, const struct gp_toy_region *region,
                             const double *means, double *factors, double *theta);

#define GP_TOY_SEARCH_SCRATCH(job) (3 * (size_t)(job)->nuisance_count + (job)->test.bins)

/* The same, but also optimises the nuisances, which go to `centre`. The search is local: it starts
 * from 0, along `centre` if that is not 0 and else by steepest descent. */
double gp_toy_dominating_point(const struct gp_toy_job *job, const struct gp_toy_region *region,
                               double *centre, double *factors, double *scratch);
