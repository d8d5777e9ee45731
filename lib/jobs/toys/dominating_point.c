#include "lib/jobs/toys/dominating_point.h"

#include "kernels/toys/toy.h"
#include "lib/base/memory.h"
#include "lib/jobs/toys/simulation.h"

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

void gp_toy_clear_target(const struct gp_toy_job *job, struct gp_toy_region *region,
                         double *weights)
{
    for (uint32_t bin = 0; job->has_fixed_total && bin < job->test.bins; bin++) {
        weights[bin] -= region->target / job->total;
    }
    region->target = job->has_fixed_total ? 0 : region->target;
}

struct gp_span gp_toy_bins_at_play(const struct gp_toy_job *job, const struct gp_toy_region *region)
{
    return job->has_fixed_total ? (struct gp_span){0, job->test.bins}
                                : (struct gp_span){region->first, region->end - region->first};
}

void gp_toy_means_at(const struct gp_toy_job *job, struct gp_span bins, const double *point,
                     double *means)
{
    for (size_t bin = bins.first; bin < bins.first + bins.count; bin++) {
        means[bin] = gp_toy_mean(job, (uint32_t)bin, point, 1);
    }
    if (job->has_fixed_total) {
        gp_toy_scale_to_total(job, means, 1);
    }
}

static bool is_tiltable(const struct gp_toy_region *region, const double *means, uint32_t bin)
{
    return means[bin] > 0 && isfinite(region->weights[bin]);
}

/* How far a tilt by theta moves the mean of the weighted sum, and the derivative of that. */
static double mean_shift(const struct gp_toy_region *region, const double *means, double theta,
                         double *slope)
{
    double shift = 0;
    *slope = 0;
    for (uint32_t bin = region->first; bin < region->end; bin++) {
        if (is_tiltable(region, means, bin)) {
            const double weight = region->weights[bin];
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
            gap -= region->weights[bin] * means[bin];
            largest = fmax(largest, fabs(region->weights[bin]));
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

/* Six halvings bracket ln c, and secant steps on ln of the mean statistic make it smooth. */
static double solve_dispersion(const struct gp_toy_job *job, const double *log_shifts)
{
    enum { HALVINGS = 6, SECANTS = 3 };
    const double width = gp_log(fmax(job->threshold, 1)) / (1 << HALVINGS);
    const double low = gp_log(gp_toy_find_dispersion(job, log_shifts, 1, HALVINGS));
    double last = 0;
    double last_gap = 0;
    double next = low;
    for (int step = 0; step <= SECANTS; step++) {
        const double gap = gp_log(
            gp_toy_dispersed_statistic(&job->test, log_shifts, 1, gp_exp(next)) / job->threshold);
        const double secant = step ? next - gap * (next - last) / (gap - last_gap) : low + width;
        if (!isfinite(secant) || (step == 0 && gap >= 0)) {
            break;
        }
        last = next;
        last_gap = gap;
        next = fmin(fmax(secant, low), low + width);
    }
    return gp_exp(next);
}

static double tilt_to_gof(const struct gp_toy_job *job, const double *means, double *factors)
{
    const struct gp_toy_test *test = &job->test;
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        factors[bin] = gp_toy_log_shift(test, bin, means[bin]);
    }
    const double dispersion = solve_dispersion(job, factors);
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

static double tilt_to_window(const struct gp_toy_job *job, const struct gp_toy_region *region,
                             const double *means, double *factors, double *theta)
{
    const double mean = gp_toy_total_of(means + region->first, region->end - region->first);
    const struct gp_toy_mean_tilt tilt = gp_toy_window_tilt(job, region->target, mean);
    /* With a fixed total, the other bins lose what the window gains. */
    const double log_others = job->has_fixed_total ? -tilt.log_norm / job->total : 0;
    const double inside = gp_exp(tilt.theta + log_others);
    const double outside = gp_exp(log_others);
    const struct gp_span bins = gp_toy_bins_at_play(job, region);
    for (size_t bin = bins.first; bin < bins.first + bins.count; bin++) {
        factors[bin] = bin >= region->first && bin < region->end ? inside : outside;
    }
    *theta = tilt.theta;
    /* A window with no mean can never reach its target. */
    return mean > 0 || region->target <= 0 ? fmax(tilt.theta * region->target - tilt.log_norm, 0)
                                           : INFINITY;
}

double gp_toy_tilt_to_region(const struct gp_toy_job *job, const struct gp_toy_region *region,
                             const double *means, double *factors, double *theta)
{
    if (region->is_gof) {
        *theta = 0;
        return tilt_to_gof(job, means, factors);
    }
    if (!region->weights) {
        return tilt_to_window(job, region, means, factors, theta);
    }
    *theta = solve_theta(region, means);
    double total = 0;
    double rate = 0;
    for (uint32_t bin = region->first; bin < region->end; bin++) {
        const double weight = region->weights[bin];
        const double exponent = isfinite(weight) ? *theta * weight : weight < 0 ? -INFINITY : 0;
        factors[bin] = gp_exp(fmax(-MAX_EXPONENT, fmin(exponent, MAX_EXPONENT)));
        rate += gp_half_deviance(means[bin] * factors[bin], means[bin]);
        total += means[bin] * factors[bin];
    }
    for (uint32_t bin = region->first; job->has_fixed_total && bin < region->end; bin++) {
        factors[bin] *= job->total / total;
    }
    return job->has_fixed_total ? fmax(-job->total * gp_log(total / job->total), rate) : rate;
}

int gp_toy_search_open(struct gp_toy_search *search, const struct gp_toy_job *job)
{
    const size_t count = job->nuisance_count;
    *search = (struct gp_toy_search){.job = job};
    GP_TRY(GP_ALLOCATE(search->point, 3 * count + 2 * (size_t)job->test.bins));
    search->direction = search->point + count;
    search->best_direction = search->direction + count;
    search->means = search->best_direction + count;
    search->factors = search->means + job->test.bins;
    return GP_OK;
}

void gp_toy_search_close(struct gp_toy_search *search)
{
    free(search->point);
}

double gp_toy_cost_at(struct gp_toy_search *search, const double *direction, double distance)
{
    const struct gp_toy_job *job = search->job;
    const struct gp_span bins = gp_toy_bins_at_play(job, search->region);
    double square = 0;
    for (uint32_t index = 0; index < job->nuisance_count; index++) {
        search->point[index] = distance * direction[index];
        square += search->point[index] * search->point[index];
    }
    gp_toy_means_at(job, bins, search->point, search->means);
    return 0.5 * square + gp_toy_tilt_to_region(job, search->region, search->means, search->factors,
                                                &search->theta);
}

/* Golden-section search. Returns the lower end, where the means are still outside the region and so
 * the gradient is not 0. */
double gp_toy_line_search(struct gp_toy_search *search, const double *direction, double low,
                          double high)
{
    const double golden = 0.6180339887498949;
    double near_cost = gp_toy_cost_at(search, direction, high - golden * (high - low));
    double far_cost = gp_toy_cost_at(search, direction, low + golden * (high - low));
    while (high - low > 0.003 + 1e-12 * high) {
        if (!(far_cost < near_cost)) {
            high = low + golden * (high - low);
            far_cost = near_cost;
            near_cost = gp_toy_cost_at(search, direction, high - golden * (high - low));
        } else {
            low = high - golden * (high - low);
            near_cost = far_cost;
            far_cost = gp_toy_cost_at(search, direction, low + golden * (high - low));
        }
    }
    return low;
}

bool gp_toy_normalise(double *vector, uint32_t count)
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

/* Sets `direction` to the steepest descent of the rate at the last point that was costed. */
static bool find_descent(const struct gp_toy_search *search)
{
    const struct gp_toy_job *job = search->job;
    const struct gp_toy_template *const templates[] = {&job->background, &job->signal};
    const struct gp_span bins = gp_toy_bins_at_play(job, search->region);
    memset(search->direction, 0, job->nuisance_count * sizeof(double));
    for (size_t which = 0; which < GP_COUNT_OF(templates); which++) {
        const struct gp_toy_template *expected = templates[which];
        for (uint32_t bin = (uint32_t)bins.first; bin < bins.first + bins.count; bin++) {
            const double pull =
                (search->factors[bin] - 1) * gp_toy_expectation(expected, bin, search->point, 1);
            for (uint32_t entry = expected->starts[bin]; entry < expected->starts[bin + 1];
                 entry++) {
                search->direction[expected->nuisances[entry]] +=
                    pull * expected->log_factors[entry];
            }
        }
    }
    return gp_toy_normalise(search->direction, job->nuisance_count);
}

/* The optimum is parallel to its own gradient, so turn towards that and search again. */
double gp_toy_dominating_point(struct gp_toy_search *search, const double *direction,
                               double distance)
{
    const uint32_t count = search->job->nuisance_count;
    memset(search->best_direction, 0, count * sizeof(double));
    if (direction) {
        memcpy(search->best_direction, direction, count * sizeof(double));
    }
    double best = gp_toy_cost_at(search, search->best_direction, distance);
    double damping = 1;
    for (int round = 0; round < 20 && isfinite(best) && damping > 0.05 && find_descent(search);
         round++) {
        for (uint32_t index = 0; index < count; index++) {
            search->direction[index] =
                damping * search->direction[index] + (1 - damping) * search->best_direction[index];
        }
        gp_toy_normalise(search->direction, count);
        const double tried = gp_toy_line_search(search, search->direction, 0, sqrt(2 * best));
        const double gain = best - gp_toy_cost_at(search, search->direction, tried);
        if (gain > 0) {
            memcpy(search->best_direction, search->direction, count * sizeof(double));
            distance = tried;
        }
        best = gp_toy_cost_at(search, search->best_direction, distance);
        if (fabs(gain) < 0.01) {
            break;
        }
        damping *= gain > 0 ? 1 : 0.5;
    }
    return best;
}
