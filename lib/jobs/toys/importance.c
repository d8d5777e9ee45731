/* Exponential tilting of a sum with fixed means. Each bin's probabilities are multiplied by
 * exp(theta term), with theta such that the mean sum is the threshold. A toy's weight then depends
 * on its sum alone, and that of an extreme toy is at most the Chernoff bound. */
#include "lib/jobs/toys/importance.h"
#include "kernels/toys/counts.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/toys/alias_tables.h"
#include "lib/jobs/toys/mixture.h"

enum { MAX_OUTCOMES = 20000000, BINS_PER_TASK = 64 };

/* Sets the weights' formula and builds the tilted tables. `log_norm` is summed over the bins. */
static int use_tilt(struct gp_toy_simulation *simulation, const struct gp_toy_tilt *tilt,
                    double theta, double log_norm)
{
    struct gp_toy_job *job = &simulation->job;
    job->weighted = true;
    job->log_unit = fmin(0, log_norm - theta * job->threshold);
    job->weight_offset = log_norm - job->log_unit;
    job->weight_slope = theta;
    return gp_toy_build_tables(simulation, tilt);
}

/* Tilting by a linear term leaves each bin a Poisson, with another mean. */
static int tilt_linear(struct gp_toy_simulation *simulation, double *means, double *factors)
{
    const struct gp_toy_job *job = &simulation->job;
    const struct gp_toy_test *test = &job->test;
    const struct gp_toy_region region = gp_toy_linear_region(job);
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        means[bin] = job->background.nominal[bin] + job->signal.nominal[bin];
    }
    double theta = 0;
    gp_toy_tilt_to_region(job, &region, means, factors, &theta);
    double log_norm = theta * test->offset;
    for (uint32_t bin = 0; bin < test->bins; bin++) {
        const double exponent = isfinite(test->scales[bin]) ? theta * test->scales[bin] : -INFINITY;
        if (means[bin] > 0) {
            log_norm += means[bin] * gp_expm1(exponent) -
                        (test->centres[bin] ? exponent * test->centres[bin] : 0);
            means[bin] *= gp_exp(exponent);
        }
    }
    return isfinite(log_norm) ? use_tilt(simulation, &(struct gp_toy_tilt){means, .cap = INFINITY},
                                         theta, log_norm)
                              : GP_OK;
}

struct outcome {
    double log_mass;
    double term; /* as a share of `unit` */
};

struct gof {
    const struct gp_toy_job *job;
    struct gp_toy_tilt tilt;
    double unit;  /* about the threshold, so that a term's square cannot overflow */
    double theta; /* for terms in that unit */
    size_t *starts;
    struct outcome *outcomes;
    size_t capacity;
    double *log_norms;
    double *term_means;
    double *term_variances;
};

struct moments {
    double log_norm;
    double mean;
    double variance;
};

static void tilt_bin(const struct gof *gof, size_t bin)
{
    const struct outcome *first = gof->outcomes + gof->starts[bin];
    const struct outcome *end = gof->outcomes + gof->starts[bin + 1];
    double top = -INFINITY;
    for (const struct outcome *outcome = first; outcome < end; outcome++) {
        top = fmax(top, outcome->log_mass + gof->theta * outcome->term);
    }
    double sums[3] = {0};
    for (const struct outcome *outcome = first; outcome < end; outcome++) {
        const double mass = gp_exp(outcome->log_mass + gof->theta * outcome->term - top);
        sums[0] += mass;
        sums[1] += mass * outcome->term;
        sums[2] += mass * outcome->term * outcome->term;
    }
    gof->log_norms[bin] = top + gp_log(sums[0]);
    gof->term_means[bin] = sums[1] / sums[0];
    gof->term_variances[bin] = sums[2] / sums[0] - gof->term_means[bin] * gof->term_means[bin];
}

static int tilt_bins(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    for (size_t bin = first; bin < end; bin++) {
        tilt_bin(context, bin);
    }
    return GP_OK;
}

static struct moments tilted_moments(struct gof *gof)
{
    const uint32_t bins = gof->job->test.bins;
    struct moments total = {0};
    gp_parallel_ranges(bins, BINS_PER_TASK, tilt_bins, gof);
    for (uint32_t bin = 0; bin < bins; bin++) {
        total.log_norm += gof->log_norms[bin];
        total.mean += gof->term_means[bin];
        total.variance += gof->term_variances[bin];
    }
    return total;
}

/* Lists each bin's counts. Capping terms at the threshold changes no toy's verdict, and tames
 * Pearson's heavy tail. `max_sum` is the largest sum, or -1 if the tables would be too large. */
static int list_outcomes(struct gof *gof, double *max_sum)
{
    const struct gp_toy_job *job = gof->job;
    *max_sum = 0;
    for (uint32_t bin = 0; bin < job->test.bins; bin++) {
        const double mean = job->background.nominal[bin];
        const struct gp_toy_support support = gp_toy_support(mean, gof->tilt.depth);
        if (support.count >= GP_TOY_MAX_SLOTS || gof->starts[bin] > MAX_OUTCOMES) {
            *max_sum = -1;
            return GP_OK;
        }
        gof->starts[bin + 1] = gof->starts[bin] + (size_t)support.count;
        GP_TRY(GP_RESERVE(gof->outcomes, gof->capacity, gof->starts[bin + 1]));
        double largest = 0;
        for (int index = 0; index < support.count; index++) {
            const double term =
                fmin(gp_toy_term(&job->test, bin, support.lowest + index), gof->tilt.cap) /
                gof->unit;
            gof->outcomes[gof->starts[bin] + (size_t)index] =
                (struct outcome){gp_poisson_log_mass(support.lowest + index, mean), term};
            largest = fmax(largest, term);
        }
        *max_sum += largest;
    }
    return GP_OK;
}

static struct moments solve_theta(struct gof *gof, double target)
{
    /* A tilt by the depth already brings the least likely count to the fore. */
    const double stride = fmin(0.25 * gof->unit, gof->tilt.depth);
    double low = 0;
    double high = INFINITY;
    gof->theta = 0;
    struct moments moments = tilted_moments(gof);
    for (int iteration = 0; iteration < 100 && (iteration > 0 || moments.mean < target);
         iteration++) {
        const double theta = gof->theta;
        const double residual = target - moments.mean;
        if (residual * residual <= 1e-4 * moments.variance) {
            break;
        }
        *(residual > 0 ? &low : &high) = theta;
        const double next = fmin(theta + residual / moments.variance, 2 * theta + stride);
        gof->theta = iteration % 3 != 2 && next > low && next < high
                         ? next
                         : (low + fmin(high, 3 * theta + 2 * stride)) / 2;
        moments = tilted_moments(gof);
    }
    gof->tilt.theta = gof->theta / gof->unit;
    return moments;
}

/* Tilts a goodness of fit. Counts far less likely than p are left out, and since p is not known at
 * first, the cut is deepened until it suffices. */
static int tilt_gof(struct gp_toy_simulation *simulation, struct gof *gof)
{
    const double threshold = simulation->job.threshold;
    const double margin = 30 + gp_log(simulation->job.test.bins);
    gof->tilt = (struct gp_toy_tilt){
        .cap = fmax(threshold, 0), .log_norms = gof->log_norms, .depth = 30 + margin};
    gof->unit = fmax(threshold, 1);
    while (gof->tilt.depth < 1e6) {
        double max_sum = 0;
        GP_TRY(list_outcomes(gof, &max_sum));
        if (max_sum < 0) {
            return GP_OK;
        }
        double needed = 2 * gof->tilt.depth;
        if (max_sum >= threshold / gof->unit) {
            const struct moments moments =
                solve_theta(gof, fmin(threshold / gof->unit, 0.99 * max_sum));
            needed = gof->tilt.theta * threshold - moments.log_norm + margin;
            if (needed <= gof->tilt.depth) {
                return use_tilt(simulation, &gof->tilt, gof->tilt.theta, moments.log_norm);
            }
        }
        gof->tilt.depth = fmin(2 * gof->tilt.depth, needed + 1);
    }
    return GP_OK;
}

static int tilt_tables(struct gp_toy_simulation *simulation)
{
    const size_t bins = simulation->job.test.bins;
    struct gof gof = {.job = &simulation->job};
    GP_TRY(GP_ALLOCATE(gof.log_norms, 3 * bins));
    gof.term_means = gof.log_norms + bins;
    gof.term_variances = gof.term_means + bins;
    int status = GP_ALLOCATE(gof.starts, bins + 1);
    if (status == GP_OK) {
        status = simulation->job.test.formula == GP_TOY_LINEAR
                     ? tilt_linear(simulation, gof.log_norms, gof.term_means)
                     : tilt_gof(simulation, &gof);
    }
    free(gof.log_norms);
    free(gof.starts);
    free(gof.outcomes);
    return status;
}

int gp_toy_use_importance_sampling(struct gp_toy_simulation *simulation, double *log_bound)
{
    const struct gp_toy_job *job = &simulation->job;
    *log_bound = 0;
    if (!isfinite(job->threshold)) {
        return GP_OK;
    }
    if (job->nuisance_count == 0 && job->test.formula <= GP_TOY_LINEAR) {
        GP_TRY(tilt_tables(simulation));
        *log_bound = job->log_unit;
    }
    return job->weighted ? GP_OK : gp_toy_build_mixture(simulation, log_bound);
}
