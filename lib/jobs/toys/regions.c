#include "lib/jobs/toys/regions.h"

#include "kernels/toys/statistic.h"
#include "lib/base/memory.h"
#include "lib/stats/bisection.h"

enum { MAX_REGIONS = 200000, MAX_KS_BINS = 500, MAX_SINGLE_BIN_REGIONS = 2000 };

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

/* Kolmogorov-Smirnov: too many of the events lie below some bin edge, or too many above it. Each
 * window holds the one before, so that the kernel can reuse its sums. */
static int list_cuts(const struct gp_toy_job *job, struct gp_toy_regions *regions)
{
    const uint32_t bins = job->test.bins;
    for (int above = 0; above < 2; above++) {
        for (uint32_t width = 1; width < bins; width++) {
            const uint32_t first = above ? bins - width : 0;
            const double share =
                above ? 1 - job->test.centres[first - 1] : job->test.centres[width - 1];
            const double count = ceil((share + job->threshold) * job->total);
            /* A tilt cannot put all of the events in the window. */
            const double target = fmin(count, job->total * (1 - 0x1p-50) - 0.1);
            const struct gp_toy_region region = {
                .first = first, .end = first + width, .target = target};
            GP_TRY(count <= job->total && target > 0 ? add_region(regions, region) : GP_OK);
        }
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
        return job->test.bins <= MAX_KS_BINS && job->has_fixed_total ? list_cuts(job, regions)
                                                                     : GP_OK;
    case GP_TOY_DEVIANCE:
    case GP_TOY_PEARSON:
        return list_gof_regions(job, regions);
    default:
        return GP_OK;
    }
}
