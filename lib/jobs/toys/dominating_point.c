#include "lib/jobs/toys/dominating_point.h"

#include "kernels/toys/toy.h"
#include "lib/base/status.h"

/* Factors stay finite and above 0, so that their logarithms are finite. */
#define MAX_EXPONENT 650

struct gp_toy_region gp_toy_linear_region(const struct gp_toy_job *job)
{
    const struct gp_toy_test *test = &job->test;
    struct gp_toy_region region = {
        .end = test->bins, .weights = test->scales, .target = job->threshold - test->offset};
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        region.target += test->centres[bin] ? test->scales[bin] * test->centres[bin] : 0;
    }
    return region;
}

static double weight_of(const struct gp_toy_region *region, uint32_t bin)
{
    return region->weights ? region->weights[bin] : 1;
}

static bool is_tiltable(const struct gp_toy_region *region, const double *means, uint32_t bin)
{
    return means[bin] > 0 && isfinite(weight_of(region, bin));
}

/* How far a tilt by theta moves the mean of the weighted sum, and the derivative of that. */
static double mean_shift(const struct gp_toy_region *region, const double *means, double theta,
                         double *slope)
{
    double shift = 0;
    *slope = 0;
    for (uint32_t bin = region->first; bin < region->end; bin++) {
        if (is_tiltable(region, means, bin)) {
            const double weight = weight_of(region, bin);
            const double growth = gp_expm1(fmin(theta * weight, MAX_EXPONENT));
            shift += weight * means[bin] * growth;
            *slope += weight * weight * means[bin] * (1 + growth);
        }
    }
    return shift;
}

/* The tilt whose mean sum is the target, to 1e-9, by Newton's method within a bracket. */
static double solve_theta(const struct gp_toy_region *region, const double *means)
{
    double gap = region->target;
    double largest = 0;
    for (uint32_t bin = region->first; bin < region->end; bin++) {
        if (is_tiltable(region, means, bin)) {
            gap -= weight_of(region, bin) * means[bin];
            largest = fmax(largest, fabs(weight_of(region, bin)));
        }
    }
    double theta = 0;
    double low = 0;
    double high = INFINITY;
    for (int iteration = 0; iteration < 200 && gap > 0 && largest > 0; iteration++) {
        double slope;
        const double residual = gap - mean_shift(region, means, theta, &slope);
        if (fabs(residual) <= 1e-9 * gap || slope == 0) {
            break;
        }
        *(residual > 0 ? &low : &high) = theta;
        const double next = fmin(theta + residual / slope, 2 * theta + 1 / largest);
        theta =
            residual > -gap && next > low && next < high ? next : (low + fmin(high, 4 * theta)) / 2;
    }
    return theta;
}

static double tilt_to_gof(const struct gp_toy_job *job, const double *means, double *factors)
{
    const struct gp_toy_test *test = &job->test;
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        factors[bin] = gp_toy_log_shift(test, bin, means[bin]);
    }
    const double dispersion = gp_toy_find_dispersion(job, factors, 1, 24);
    double rate = 0;
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        const double moved = gp_toy_dispersed_mean(test, bin, factors[bin], dispersion);
        factors[bin] = means[bin] > 0 ? moved / means[bin] : 1;
        rate += means[bin] > 0 ? gp_half_deviance(moved, means[bin]) +
                                     0.5 * (dispersion - 1 - gp_log(dispersion))
                               : 0;
    }
    return rate;
}

double gp_toy_tilt_to_region(const struct gp_toy_job *job, const struct gp_toy_region *region,
                             const double *means, double *factors, double *theta)
{
    if (region->is_gof) {
        *theta = 0;
        return tilt_to_gof(job, means, factors);
    }
    *theta = solve_theta(region, means);
    double rate = 0;
    for (uint32_t bin = region->first; bin < region->end; bin++) {
        const double weight = weight_of(region, bin);
        const double exponent = isfinite(weight) ? *theta * weight : weight < 0 ? -INFINITY : 0;
        factors[bin] = gp_exp(fmax(-MAX_EXPONENT, fmin(exponent, MAX_EXPONENT)));
        rate += gp_half_deviance(means[bin] * factors[bin], means[bin]);
    }
    return rate;
}

struct search {
    const struct gp_toy_job *job;
    const struct gp_toy_region *region;
    double *factors;
    double *means;
    double *point;
    double *direction;
    double *best_direction;
};

/* The rate with the nuisances at `distance` along the direction, plus their Gaussian penalty. */
static double cost_at(const struct search *search, const double *direction, double distance)
{
    for (uint32_t index = 0; index < search->job->nuisance_count; index++) {
        search->point[index] = distance * direction[index];
    }
    for (uint32_t bin = search->region->first; bin < search->region->end; bin++) {
        search->means[bin] = gp_toy_mean(search->job, bin, search->point, 1);
    }
    double theta;
    return 0.5 * distance * distance + gp_toy_tilt_to_region(search->job, search->region,
                                                             search->means, search->factors,
                                                             &theta);
}

/* Golden-section search. Returns the lower end, where the means are still outside the region and so
 * the gradient is not 0. */
static double line_search(const struct search *search, double max_distance)
{
    const double golden = 0.6180339887498949;
    double low = 0;
    double high = max_distance;
    double near_cost = cost_at(search, search->direction, high * (1 - golden));
    double far_cost = cost_at(search, search->direction, high * golden);
    while (high - low > 0.003) {
        if (!(far_cost < near_cost)) {
            high = low + golden * (high - low);
            far_cost = near_cost;
            near_cost = cost_at(search, search->direction, high - golden * (high - low));
        } else {
            low = high - golden * (high - low);
            near_cost = far_cost;
            far_cost = cost_at(search, search->direction, low + golden * (high - low));
        }
    }
    return low;
}

static bool normalise(double *vector, uint32_t count)
{
    double square = 0;
    for (uint32_t index = 0; index < count; index++) {
        square += vector[index] * vector[index];
    }
    const bool has_length = square > 0 && isfinite(square);
    for (uint32_t index = 0; has_length && index < count; index++) {
        vector[index] /= sqrt(square);
    }
    return has_length;
}

/* Sets `direction` to the steepest descent of the rate at the last point given to cost_at. */
static bool find_descent(const struct search *search)
{
    const struct gp_toy_template *const templates[] = {&search->job->background,
                                                       &search->job->signal};
    memset(search->direction, 0, search->job->nuisance_count * sizeof(double));
    for (size_t which = 0; which < GP_COUNT_OF(templates); which++) {
        const struct gp_toy_template *expected = templates[which];
        for (uint32_t bin = search->region->first; bin < search->region->end; bin++) {
            const double pull =
                (search->factors[bin] - 1) * gp_toy_expectation(expected, bin, search->point, 1);
            for (uint32_t entry = expected->starts[bin]; entry < expected->starts[bin + 1];
                 entry++) {
                search->direction[expected->nuisances[entry]] +=
                    pull * expected->log_factors[entry];
            }
        }
    }
    return normalise(search->direction, search->job->nuisance_count);
}

/* The optimum is parallel to its own gradient, so turn towards that and search again. */
static double search_rays(const struct search *search, const double *start)
{
    const uint32_t count = search->job->nuisance_count;
    double best = cost_at(search, search->best_direction, 0);
    double distance = 0;
    double damping = 1;
    memcpy(search->direction, start, count * sizeof(double));
    bool has_direction = normalise(search->direction, count) || find_descent(search);
    for (int round = 0; round < 20 && has_direction && isfinite(best) && damping > 0.05; round++) {
        const double tried = line_search(search, sqrt(2 * best));
        const double gain = best - cost_at(search, search->direction, tried);
        if (gain > 0) {
            memcpy(search->best_direction, search->direction, count * sizeof(double));
            distance = tried;
        }
        best = cost_at(search, search->best_direction, distance);
        if (fabs(gain) < 0.01 && round > 0) {
            break;
        }
        damping *= gain > 0 ? 1 : 0.5;
        has_direction = find_descent(search);
        for (uint32_t index = 0; index < count; index++) {
            search->direction[index] =
                damping * search->direction[index] + (1 - damping) * search->best_direction[index];
        }
        has_direction = has_direction && normalise(search->direction, count);
    }
    return best;
}

double gp_toy_dominating_point(const struct gp_toy_job *job, const struct gp_toy_region *region,
                               double *centre, double *factors, double *scratch)
{
    const size_t count = job->nuisance_count;
    const struct search search = {.job = job,
                                  .region = region,
                                  .factors = factors,
                                  .point = scratch,
                                  .direction = scratch + count,
                                  .best_direction = scratch + 2 * count,
                                  .means = scratch + 3 * count};
    memset(search.best_direction, 0, count * sizeof *search.best_direction);
    const double rate = search_rays(&search, centre);
    memcpy(centre, search.point, count * sizeof *centre);
    return rate;
}
