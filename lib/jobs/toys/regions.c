#include "lib/jobs/toys/regions.h"

#include "kernels/toys/toy.h"
#include "lib/base/memory.h"
#include "lib/stats/bisection.h"

enum {
    MAX_REGIONS = 200000,
    MAX_CUT_BINS = 2000,
    MAX_SINGLE_BIN_REGIONS = 2000,
    TANGENT_STEPS = 4
};

static int add_region(struct gp_toy_regions *regions, struct gp_toy_region region)
{
    GP_TRY(GP_RESERVE(regions->items, regions->capacity, regions->count + 1));
    regions->items[regions->count++] = region;
    return GP_OK;
}

static int list_windows(const struct gp_toy_test *test, struct gp_toy_regions *regions)
{
    const double *critical_counts = test->scales;
    for (uint32_t first = 0; first + test->min_width <= test->bins; first++) {
        for (uint32_t end = first + test->min_width; end <= gp_toy_window_end(test, first); end++) {
            GP_TRY(add_region(
                regions,
                (struct gp_toy_region){.first = first, .end = end, .target = *critical_counts++}));
        }
    }
    return GP_OK;
}

/* How far the share of the events below an edge must move to reach the threshold. For ad, the bins
 * on either side keep their proportions. */
static double gap_needed(const struct gp_toy_job *job, uint32_t edge)
{
    const struct gp_toy_test *test = &job->test;
    const double below = test->centres[edge - 1];
    double sum = 0;
    for (uint32_t bin = 0; test->formula == GP_TOY_AD && bin + 1 < test->bins; bin++) {
        const double gap =
            bin < edge ? test->centres[bin] / below : (1 - test->centres[bin]) / (1 - below);
        sum += test->scales[bin] > 0 ? test->scales[bin] * gap * gap : 0;
    }
    return test->formula == GP_TOY_AD ? sqrt(job->threshold / (job->total * sum)) : job->threshold;
}

/* Too many of the events lie below some bin edge, or too many above it. Each window holds the one
 * before, so that the kernel can reuse its sums. */
static int list_cuts(const struct gp_toy_job *job, struct gp_toy_regions *regions)
{
    const uint32_t bins = job->test.bins;
    for (int above = 0; above < 2; above++) {
        for (uint32_t width = 1; width < bins; width++) {
            const uint32_t edge = above ? bins - width : width;
            const uint32_t first = above ? edge : 0;
            const double below = job->test.centres[edge - 1];
            const double count =
                ceil(((above ? 1 - below : below) + gap_needed(job, edge)) * job->total);
            /* A tilt cannot put all of the events in the window. */
            const double target = fmin(count, job->total * (1 - 0x1p-50) - 0.1);
            const struct gp_toy_region region = {
                .first = first, .end = first + width, .target = target};
            GP_TRY(count <= job->total && target > 0 ? add_region(regions, region) : GP_OK);
        }
    }
    return GP_OK;
}

/* Sets `counts` to the background tilted along the weights, which are at most 0, and returns ad. */
static double tilted_ad(const struct gp_toy_job *job, const double *weights, double theta,
                        double *counts)
{
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        counts[bin] = job->background.nominal[bin] * gp_exp(theta * weights[bin]);
    }
    gp_toy_scale_to_total(job, counts, 1);
    return gp_toy_cumulative(&job->test, counts, 1);
}

/* Tilts the background until ad reaches the threshold, and replaces the weights by the gradient of
 * ad there, scaled to run from -1 to 0. False if no tilt reaches it. */
static bool step_to_tangent(const struct gp_toy_job *job, double *weights, double *counts)
{
    const struct gp_toy_test *test = &job->test;
    struct gp_bisection log_theta = {-25, 12, .halvings = 30};
    while (gp_bisection_next(&log_theta)) {
        gp_bisection_narrow(&log_theta, tilted_ad(job, weights, gp_exp(log_theta.middle), counts) <
                                            job->threshold);
    }
    const bool reaches =
        tilted_ad(job, weights, gp_exp(log_theta.outside), counts) >= job->threshold;
    double cumulative = 0;
    double slope = 0;
    double low = 0;
    double high = 0;
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        weights[bin] = slope;
        low = fmin(low, slope);
        high = fmax(high, slope);
        cumulative += counts[bin] / job->total;
        slope -= test->scales[bin] * (cumulative - test->centres[bin]);
    }
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        weights[bin] = (weights[bin] - high) / (high - low);
    }
    return reaches && high > low && isfinite(high - low);
}

/* ad is convex in the counts, so all beyond a tangent plane is extreme. At high counts the
 * likeliest of those half-spaces are two smooth shifts of the events, down and up. */
static int list_ad_shifts(const struct gp_toy_job *job, struct gp_toy_regions *regions)
{
    const uint32_t bins = job->test.bins;
    GP_TRY(GP_ALLOCATE(regions->weights, 3 * (size_t)bins));
    double *counts = regions->weights + 2 * (size_t)bins;
    for (size_t up = 0; up < 2; up++) {
        double *weights = regions->weights + up * bins;
        for (uint32_t bin = 0; bin < bins; bin++) {
            weights[bin] =
                up ? job->test.centres[bin] - 1 : job->test.centres[0] - job->test.centres[bin];
        }
        bool is_found = true;
        for (int step = 0; is_found && step < TANGENT_STEPS; step++) {
            is_found = step_to_tangent(job, weights, counts);
        }
        struct gp_toy_region region = {.end = bins, .weights = weights};
        for (uint32_t bin = 0; bin < bins; bin++) {
            region.target += weights[bin] * counts[bin];
        }
        gp_toy_clear_target(job, &region, weights);
        GP_TRY(is_found ? add_region(regions, region) : GP_OK);
    }
    return GP_OK;
}

/* The statistic of the Asimov data set, whose counts equal their means at strength `mu`. */
static double asimov_value(const struct gp_toy_job *job, const double *signal, double mu)
{
    double sum = 0;
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        const double b = job->background.nominal[bin];
        sum += b + job->test.tested_mu * signal[bin] > 0
                   ? gp_half_deviance(b + mu * signal[bin], b + job->test.tested_mu * signal[bin])
                   : 0;
    }
    return 2 * sum;
}

/* mu - tested_mu, for the mu whose Asimov data set just reaches the threshold. */
static double asimov_distance(const struct gp_toy_job *job, const double *signal)
{
    const struct gp_toy_test *test = &job->test;
    const double direction = test->one_sided ? -1 : 1;
    double high = test->one_sided ? test->tested_mu : 1 / test->signal;
    for (int doubling = 0;
         !test->one_sided && doubling < 200 && asimov_value(job, signal, high) < job->threshold;
         doubling++) {
        high *= 2;
    }
    struct gp_bisection distance = {0, high, .halvings = 50};
    while (gp_bisection_next(&distance)) {
        const double mu = test->tested_mu + direction * distance.middle;
        gp_bisection_narrow(&distance, asimov_value(job, signal, mu) < job->threshold);
    }
    return direction * distance.outside;
}

/* fitmu is the maximum over mu of linear statistics; a few values of mu stand for them all. */
static int list_strengths(const struct gp_toy_job *job, const double *signal,
                          struct gp_toy_regions *regions)
{
    static const double multiples[] = {0.5, 0.75, 1, 1.4, 2};
    const struct gp_toy_test *test = &job->test;
    const double distance = asimov_distance(job, signal);
    GP_TRY(GP_ALLOCATE(regions->weights, GP_COUNT_OF(multiples) * test->bins));
    double change = 0;
    for (size_t index = 0;
         index < GP_COUNT_OF(multiples) && (index == 0 || change > -test->tested_mu); index++) {
        double *weights = regions->weights + index * test->bins;
        change = fmax(multiples[index] * distance, -test->tested_mu);
        for (uint32_t bin = 0; bin < test->bins; bin++) {
            weights[bin] = 2 * gp_log1p(change / (test->centres[bin] + test->tested_mu));
        }
        GP_TRY(add_region(
            regions, (struct gp_toy_region){.end = test->bins,
                                            .weights = weights,
                                            .target = job->threshold + 2 * change * test->signal}));
    }
    return GP_OK;
}

/* A bad fit may come from small deviations in all bins or, at low counts, from one bin alone. */
static int list_gof_regions(const struct gp_toy_job *job, struct gp_toy_regions *regions)
{
    const struct gp_toy_test *test = &job->test;
    const double term_needed = fmax(job->threshold - (test->bins - 1), 0.5 * job->threshold);
    GP_TRY(add_region(regions, (struct gp_toy_region){.is_gof = true, .end = test->bins}));
    for (uint32_t bin = 0; bin < test->bins && test->bins <= MAX_SINGLE_BIN_REGIONS; bin++) {
        const double b = test->centres[bin];
        struct gp_bisection count = {b, b + sqrt(b * term_needed) + term_needed + 1,
                                     .halvings = 40};
        while (gp_bisection_next(&count)) {
            gp_bisection_narrow(&count, gp_toy_term(test, bin, count.middle) < term_needed);
        }
        const struct gp_toy_region region = {
            .first = bin, .end = bin + 1, .target = ceil(count.inside)};
        GP_TRY(add_region(regions, region));
    }
    return GP_OK;
}

int gp_toy_list_regions(const struct gp_toy_simulation *simulation, struct gp_toy_regions *regions)
{
    const struct gp_toy_job *job = &simulation->job;
    const enum gp_toy_formula formula = job->test.formula;
    *regions = (struct gp_toy_regions){.is_complete = formula == GP_TOY_LINEAR ||
                                                      formula == GP_TOY_BUMP_MARGIN ||
                                                      formula == GP_TOY_KS};
    switch (formula) {
    case GP_TOY_LINEAR:
        return add_region(regions, gp_toy_linear_region(job));
    case GP_TOY_PROFILE:
        return job->test.signal > 0 ? list_strengths(job, simulation->model->signal.counts, regions)
                                    : GP_OK;
    case GP_TOY_BUMP_MARGIN:
        return gp_toy_window_count(&job->test) <= MAX_REGIONS ? list_windows(&job->test, regions)
                                                              : GP_OK;
    case GP_TOY_KS:
    case GP_TOY_AD:
        if (job->test.bins > MAX_CUT_BINS || !job->has_fixed_total) {
            return GP_OK;
        }
        GP_TRY(formula == GP_TOY_AD ? list_ad_shifts(job, regions) : GP_OK);
        return list_cuts(job, regions);
    case GP_TOY_DEVIANCE:
    case GP_TOY_PEARSON:
        return list_gof_regions(job, regions);
    default:
        return GP_OK;
    }
}
