#include "lib/jobs/toys/simulation.h"

#include "kernels/toys/statistic.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/stats/bisection.h"

#include <assert.h>
#include <float.h>

const char *const gp_toy_statistic_names[] = {"deviance", "pearson", "llr",     "fitmu",    "bump",
                                              "ks",       "ad",      "profile", "saturated"};

void *gp_toy_array(struct gp_toy_simulation *simulation, const void *field, size_t count,
                   size_t size)
{
    assert(simulation->array_count < GP_TOY_MAX_ARRAYS);
    void *memory = gp_allocate(count, size);
    const size_t offset = (size_t)((const char *)field - (const char *)&simulation->job);
    memcpy((char *)&simulation->job + offset, &memory, sizeof memory);
    simulation->arrays[simulation->array_count++] =
        (struct gp_toy_array){offset, memory, count * size};
    simulation->array_bytes += count * size;
    return memory;
}

void gp_toy_simulation_close(struct gp_toy_simulation *simulation)
{
    for (size_t index = 0; index < simulation->array_count; index++) {
        free(simulation->arrays[index].memory);
    }
    simulation->array_count = 0;
}

/* Large counts are taken relative to their mean, to avoid cancellation in the sum. */
static void make_likelihood_ratio(struct gp_toy_simulation *simulation, double *centres,
                                  double *scales)
{
    const struct gp_table_model *model = simulation->model;
    struct gp_toy_test *test = &simulation->job.test;
    const double factor = simulation->spec.kind == GP_TOY_EXCLUSION ? -2 : 2;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        const double b = fmax(model->background.counts[bin], simulation->spec.min_background);
        const double s = simulation->spec.tested_mu * model->signal.counts[bin];
        const double logarithm = b > 0 && isfinite(s / b) ? gp_log1p(s / b)
                                 : b > 0                  ? gp_log(s) - gp_log(b)
                                                          : INFINITY;
        scales[bin] = factor * logarithm;
        centres[bin] = b > 1e6 ? floor(b) : 0;
        test->offset += factor * (b > 1e6 ? centres[bin] * logarithm - s : -s);
        simulation->magnitude += b > 1e6 ? 40 * logarithm * sqrt(b) : 0;
    }
    simulation->magnitude += fabs(test->offset);
}

static void make_profile(struct gp_toy_simulation *simulation, double *centres)
{
    const struct gp_table_model *model = simulation->model;
    struct gp_toy_test *test = &simulation->job.test;
    test->tested_mu = simulation->spec.kind == GP_TOY_DISCOVERY ? 0 : simulation->spec.tested_mu;
    test->one_sided = simulation->spec.kind == GP_TOY_EXCLUSION;
    double events = 1;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        const double s = model->signal.counts[bin];
        centres[bin] = s > 0 ? model->background.counts[bin] / s : INFINITY;
        test->signal += s;
        events += model->background.counts[bin] + test->tested_mu * s;
    }
    simulation->magnitude = 20 * sqrt(events);
}

static int make_cumulative(struct gp_toy_simulation *simulation, double *centres, double *scales)
{
    const double *b = simulation->model->background.counts;
    const uint32_t bins = simulation->model->bins;
    /* 1 - F is summed from the far end, so that it is exactly 0 where nothing follows. */
    double total = 0;
    for (uint32_t bin = bins; bin-- > 0;) {
        scales[bin] = total;
        total += b[bin];
    }
    if (total == 0) {
        return GP_FAIL("ks and ad need a background that is not all 0");
    }
    double cumulative = 0;
    for (uint32_t bin = 0; bin < bins; bin++) {
        cumulative += b[bin];
        centres[bin] = cumulative / total;
        scales[bin] =
            b[bin] > 0 && scales[bin] > 0 ? b[bin] / cumulative * (total / scales[bin]) : 0;
    }
    const double *observed = simulation->model->observed;
    const double events = observed ? gp_toy_total_of(observed, bins) : total;
    simulation->job.has_fixed_total = observed != NULL;
    simulation->job.total = events;
    simulation->magnitude = simulation->spec.statistic == GP_KS ? 1 : 4 * sqrt(events);
    return !observed || events < 0x1p53 ? GP_OK
                                        : GP_FAIL("ks and ad need fewer than 2^53 events in all");
}

double gp_toy_total_of(const double *counts, uint32_t bins)
{
    double total = 0;
    for (uint32_t bin = 0; bin < bins; bin++) {
        total += counts[bin];
    }
    return total;
}

size_t gp_toy_window_count(const struct gp_toy_test *test)
{
    const size_t widths = test->max_width - test->min_width + 1;
    return widths * (test->bins - test->min_width + 1) - widths * (widths - 1) / 2;
}

static int make_bump(struct gp_toy_simulation *simulation)
{
    struct gp_toy_test *test = &simulation->job.test;
    test->min_width = simulation->spec.min_width;
    test->max_width =
        simulation->spec.max_width < test->bins ? simulation->spec.max_width : test->bins;
    if (test->min_width > test->bins) {
        return GP_FAIL_USAGE("--windows: there is no window of %u bins among %u", test->min_width,
                             test->bins);
    }
    if (gp_toy_window_count(test) > GP_TOY_MAX_WINDOWS) {
        return GP_FAIL_USAGE("--windows: %zu windows are more than %d", gp_toy_window_count(test),
                             GP_TOY_MAX_WINDOWS);
    }
    simulation->rounding = 1e-10;
    return GP_OK;
}

static int make_test(struct gp_toy_simulation *simulation)
{
    static const enum gp_toy_formula formulas[] = {GP_TOY_DEVIANCE, GP_TOY_PEARSON, GP_TOY_LINEAR,
                                                   GP_TOY_PROFILE,  GP_TOY_BUMP,    GP_TOY_KS,
                                                   GP_TOY_AD};
    const struct gp_table_model *model = simulation->model;
    double *centres = NULL;
    double *scales = NULL;
    simulation->job.test =
        (struct gp_toy_test){formulas[simulation->spec.statistic], .bins = model->bins};
    simulation->rounding = (model->bins + 32) * DBL_EPSILON;
    GP_TRY(GP_TOY_ARRAY(simulation, simulation->job.test.centres, centres, model->bins));
    GP_TRY(GP_TOY_ARRAY(simulation, simulation->job.test.scales, scales, model->bins));
    memcpy(centres, model->background.counts, model->bins * sizeof *centres);
    switch (simulation->spec.statistic) {
    case GP_LLR:
        make_likelihood_ratio(simulation, centres, scales);
        return GP_OK;
    case GP_FITMU:
        make_profile(simulation, centres);
        return GP_OK;
    case GP_BUMP:
        return make_bump(simulation);
    case GP_KS:
    case GP_AD:
        return make_cumulative(simulation, centres, scales);
    default:
        /* This allows for the rounding of b itself, when it was read. */
        for (uint32_t bin = 0; bin < model->bins; bin++) {
            simulation->magnitude += centres[bin];
        }
        simulation->magnitude = sqrt(simulation->magnitude);
        return GP_OK;
    }
}

struct template_source {
    const struct gp_table_sample *expected;
    double strength;
    double log_kappa;
};

/* Fills a template's CSR arrays, or only `starts` if the others are null. Returns their length. */
static uint32_t list_factors(const struct gp_table_model *model,
                             const struct template_source *source, uint32_t *starts,
                             uint32_t *nuisances, double *log_factors)
{
    const size_t columns = model->factor_columns;
    const double *table = source->expected->log_factors;
    uint32_t count = 0;
    for (size_t bin = 0; bin < model->bins; bin++) {
        for (uint32_t column = 0; column <= columns && source->strength > 0; column++) {
            const double factor = column == columns ? source->log_kappa
                                  : table           ? table[bin * columns + column]
                                                    : 0;
            if (factor != 0 && nuisances) {
                nuisances[count] = column;
                log_factors[count] = factor;
            }
            count += factor != 0;
        }
        starts[bin + 1] = count;
    }
    return count;
}

static int make_template(struct gp_toy_simulation *simulation, const struct gp_toy_template *means,
                         struct template_source source)
{
    const struct gp_table_model *model = simulation->model;
    double *nominal = NULL;
    uint32_t *starts = NULL;
    GP_TRY(GP_TOY_ARRAY(simulation, means->nominal, nominal, model->bins));
    GP_TRY(GP_TOY_ARRAY(simulation, means->starts, starts, (size_t)model->bins + 1));
    /* With a fixed total only shares matter, and these leave the nuisances the most room. */
    const double unit =
        simulation->job.has_fixed_total
            ? gp_toy_total_of(model->background.counts, model->bins) +
                  simulation->spec.true_mu * gp_toy_total_of(model->signal.counts, model->bins)
            : 1;
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        nominal[bin] = source.strength * source.expected->counts[bin] / unit;
    }
    const uint32_t count = list_factors(model, &source, starts, NULL, NULL);
    uint32_t *nuisances = NULL;
    double *log_factors = NULL;
    GP_TRY(GP_TOY_ARRAY(simulation, means->nuisances, nuisances, count));
    GP_TRY(GP_TOY_ARRAY(simulation, means->log_factors, log_factors, count));
    if (list_factors(model, &source, starts, nuisances, log_factors) > 0) {
        simulation->job.nuisance_count = model->factor_columns + (model->log_kappa != 0);
    }
    return GP_OK;
}

int gp_toy_simulation_open(struct gp_toy_simulation *simulation, const struct gp_table_model *model,
                           const struct gp_toy_test_spec *spec)
{
    *simulation = (struct gp_toy_simulation){.model = model, .spec = *spec, .toys = UINT64_MAX};
    GP_TRY(make_test(simulation));
    GP_TRY(make_template(simulation, &simulation->job.background,
                         (struct template_source){&model->background, 1, model->log_kappa}));
    return make_template(simulation, &simulation->job.signal,
                         (struct template_source){&model->signal, spec->true_mu, 0});
}

double gp_toy_evaluate(const struct gp_toy_simulation *simulation, const double *counts)
{
    const struct gp_table_model *model = simulation->model;
    /* A count where b = s = 0 is impossible at any strength, but the fit ignores that bin. */
    for (uint32_t bin = 0; simulation->spec.statistic == GP_FITMU && bin < model->bins; bin++) {
        if (counts[bin] > 0 && model->background.counts[bin] + model->signal.counts[bin] == 0) {
            return INFINITY;
        }
    }
    return gp_toy_statistic(&simulation->job.test, counts, 1);
}

double gp_toy_tie_threshold(const struct gp_toy_simulation *simulation, double value)
{
    return isinf(value) ? value
                        : value - simulation->rounding * (fabs(value) + simulation->magnitude);
}

/* The smallest count in a window whose -ln(local p) reaches the threshold. */
static double critical_count(double mean, uint32_t width, double threshold)
{
    if (threshold <= 0) {
        return 0;
    }
    const double high = floor(mean + sqrt(2 * mean * threshold) + threshold) + 2;
    struct gp_bisection count = {high, floor(mean), .integers = true};
    while (high < 0x1p53 && gp_bisection_next(&count)) {
        gp_bisection_narrow(&count, gp_toy_is_excess(count.middle, mean, width) &&
                                        -gp_poisson_log_tail(count.middle, mean) >= threshold);
    }
    return count.inside;
}

struct critical {
    const struct gp_toy_test *test;
    double threshold;
    double *critical_counts;
};

static int set_critical_counts(void *context, size_t first, int worker)
{
    const struct critical *critical = context;
    const struct gp_toy_test *test = critical->test;
    struct gp_toy_test rest = *test;
    rest.bins -= (uint32_t)first;
    rest.max_width = rest.max_width < rest.bins ? rest.max_width : rest.bins;
    double *next =
        critical->critical_counts + gp_toy_window_count(test) - gp_toy_window_count(&rest);
    double mean = 0;
    (void)worker;
    for (uint32_t width = 1; width <= rest.max_width; width++) {
        mean += test->centres[first + width - 1];
        if (width >= test->min_width) {
            *next++ = critical_count(mean, width, critical->threshold);
        }
    }
    return GP_OK;
}

int gp_toy_set_threshold(struct gp_toy_simulation *simulation, double value)
{
    struct gp_toy_job *job = &simulation->job;
    job->threshold = gp_toy_tie_threshold(simulation, value);
    if (job->test.formula != GP_TOY_BUMP) {
        return GP_OK;
    }
    struct critical critical = {&job->test, job->threshold, NULL};
    GP_TRY(GP_TOY_ARRAY(simulation, job->test.scales, critical.critical_counts,
                        gp_toy_window_count(&job->test)));
    job->test.formula = GP_TOY_BUMP_MARGIN;
    job->threshold = 0;
    return gp_parallel_for(job->test.bins - job->test.min_width + 1, set_critical_counts,
                           &critical);
}
