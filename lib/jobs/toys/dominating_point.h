/* The likeliest way into a region of counts. A half-space is sum(weight n) >= target, and the
 * likeliest way there multiplies each mean by exp(theta weight). */
#ifndef GP_TOYS_DOMINATING_POINT_H
#define GP_TOYS_DOMINATING_POINT_H

#include "kernels/toys/job.h"

struct gp_toy_region {
    bool is_gof; /* in place of a half-space: a goodness of fit that reaches the job's threshold
                  */
    uint32_t first;
    uint32_t end;
    const double *weights; /* null for all 1; -inf for a bin that must be empty */
    double target;
};

/* Where a linear statistic reaches the threshold. */
struct gp_toy_region gp_toy_linear_region(const struct gp_toy_job *job);

/* Sets factors[first..end) and returns the rate: about -ln of the chance. 0 if the means are
 * inside. */
double gp_toy_tilt_to_region(const struct gp_toy_job *job, const struct gp_toy_region *region,
                             const double *means, double *factors, double *theta);

#define GP_TOY_SEARCH_SCRATCH(job) (3 * (size_t)(job)->nuisance_count + (job)->test.bins)

/* The same over the nuisances too, whose likeliest values go to `centre`. It follows the slope from
 * 0, or first the direction that `centre` holds if that is not 0, so it finds one local optimum. */
double gp_toy_dominating_point(const struct gp_toy_job *job, const struct gp_toy_region *region,
                               double *centre, double *factors, double *scratch);

#endif
