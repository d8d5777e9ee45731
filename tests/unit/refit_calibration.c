/* The error bars of refitted toys, on random models whose fits and tails can be had directly. The
 * arguments are the device, the number of models of each kind, and the toys for each tail. */
#include "lib/base/memory.h"
#include "lib/jobs/toys/limit.h"
#include "tests/unit/calibration.h"

enum { MAX_CHANNELS = 2, MAX_COUNT = 600 };

static struct gp_toy_analysis analysis = {.spec.statistic = GP_PROFILE, .confidence = 0.95};

/* The on/off problem: in each channel, n ~ Poisson(mu s + b) and m ~ Poisson(tau b). */
struct on_off {
    int channels;
    double counts[2 * MAX_CHANNELS]; /* n and m of each */
    double signals[MAX_CHANNELS];
    double taus[MAX_CHANNELS];
};

static double log_poisson(double count, double mean)
{
    return (count > 0 ? count * log(mean) : 0) - mean - lgamma(count + 1);
}

/* The means of n and m that fit the counts best at that strength. */
static void fit_means(const struct on_off *problem, const double *counts, double mu, double *means)
{
    for (size_t channel = 0; channel < (size_t)problem->channels; channel++) {
        const double tau = problem->taus[channel];
        const double signal = mu * problem->signals[channel];
        const double m = counts[2 * channel + 1];
        const double linear = counts[2 * channel] + m - (1 + tau) * signal;
        const double b =
            (linear + sqrt(linear * linear + 4 * (1 + tau) * m * signal)) / (2 * (1 + tau));
        means[2 * channel] = signal + b;
        means[2 * channel + 1] = tau * b;
    }
}

static double profile(const struct on_off *problem, const double *counts, double mu)
{
    double means[2 * MAX_CHANNELS];
    double sum = 0;
    fit_means(problem, counts, mu, means);
    for (int item = 0; item < 2 * problem->channels; item++) {
        sum += means[item] - (counts[item] > 0 ? counts[item] * log(means[item]) : 0);
    }
    return 2 * sum;
}

/* q0 if `tested` is 0, and else qtilde. The best strength lies between those of the channels. */
static double statistic(const struct on_off *problem, const double *counts, double tested)
{
    double low = INFINITY;
    double high = 0;
    for (size_t channel = 0; channel < (size_t)problem->channels; channel++) {
        const double excess =
            counts[2 * channel] - counts[2 * channel + 1] / problem->taus[channel];
        low = fmin(low, fmax(excess / problem->signals[channel], 0));
        high = fmax(high, excess / problem->signals[channel]);
    }
    while (high - low > 1e-5 * (1 + high)) {
        double means[2 * MAX_CHANNELS];
        double slope = 0;
        fit_means(problem, counts, (low + high) / 2, means);
        for (size_t channel = 0; channel < (size_t)problem->channels; channel++) {
            slope += problem->signals[channel] * (1 - counts[2 * channel] / means[2 * channel]);
        }
        *(slope < 0 ? &low : &high) = (low + high) / 2;
    }
    return profile(problem, counts, tested) -
           profile(problem, counts, tested > 0 ? fmin(low, tested) : low);
}

struct enumeration {
    const struct on_off *problem;
    double tested;
    double threshold;
    double depth; /* ln of the least probability that matters */
    double means[2 * MAX_CHANNELS];
    double counts[2 * MAX_CHANNELS];
};

/* Sums over the counts from `item` on. */
static double sum_extreme(struct enumeration *sum, int item, double log_mass)
{
    if (item == 2 * sum->problem->channels) {
        return statistic(sum->problem, sum->counts, sum->tested) >= sum->threshold ? exp(log_mass)
                                                                                   : 0;
    }
    double total = 0;
    for (int count = 0;; count++) {
        const double next = log_mass + log_poisson(count, sum->means[item]);
        sum->counts[item] = count;
        total += next > sum->depth ? sum_extreme(sum, item + 1, next) : 0;
        if (!(next > sum->depth) && count > sum->means[item]) {
            return total;
        }
    }
}

static double exact_tail(const struct on_off *problem, double tested, double true_mu)
{
    const double observed = statistic(problem, problem->counts, tested);
    struct enumeration sum = {problem, tested, observed - 1e-5 * fmax(1, observed),
                              .depth = -observed / 2 - 22};
    fit_means(problem, problem->counts, true_mu, sum.means);
    return sum_extreme(&sum, 0, 0);
}

static double exact_cls(void *problem, double strength)
{
    return fmin(1, exact_tail(problem, strength, strength) / exact_tail(problem, strength, 0));
}

/* Frees the last model, and starts one with only its strength. */
static struct gp_likelihood *start_model(uint32_t bins)
{
    struct gp_likelihood *model = &analysis.likelihood;
    gp_refit_source_close(&analysis.refit);
    gp_likelihood_free(model);
    *model = (struct gp_likelihood){0};
    CHECK_OK(gp_likelihood_add_channel(model, "on", bins));
    CHECK_OK(GP_ALLOCATE(model->observed, bins));
    CHECK_OK(
        gp_likelihood_add_parameter(model, "mu", (struct gp_model_parameter){1, .high = INFINITY}));
    return model;
}

static void add_sample(struct gp_likelihood *model, uint32_t bin, double count, uint32_t parameter)
{
    CHECK_OK(gp_likelihood_add_sample(model, bin, 1, &count));
    CHECK_OK(
        gp_likelihood_add_factor(model, (struct gp_modifier){GP_FACTOR, .parameter = parameter}));
}

static void open_source(void)
{
    CHECK_OK(gp_refit_source_open(&analysis.refit, &analysis.likelihood));
    analysis.source = &analysis.refit.base;
    analysis.source->toys = analysis.budget.toys;
    analysis.engine.seed++;
}

static void open_on_off(const struct on_off *problem)
{
    struct gp_likelihood *model = start_model((uint32_t)problem->channels);
    for (size_t channel = 0; channel < (size_t)problem->channels; channel++) {
        const struct gp_nuisance_term off = {
            GP_POISSON_CONSTRAINT, problem->counts[2 * channel + 1], .tau = problem->taus[channel]};
        CHECK_OK(gp_likelihood_add_parameter(
            model, channel ? "b2" : "b1",
            (struct gp_model_parameter){1, .high = INFINITY, .constraint = off}));
        add_sample(model, (uint32_t)channel, problem->signals[channel], 0);
        add_sample(model, (uint32_t)channel, 1, (uint32_t)channel + 1);
        model->observed[channel] = problem->counts[2 * channel];
    }
    open_source();
}

/* Its counts are near the background's. */
static struct on_off random_on_off(int channels)
{
    struct on_off problem = {.channels = channels};
    for (size_t channel = 0; channel < (size_t)channels; channel++) {
        problem.taus[channel] = log_uniform(0.5, 20);
        problem.signals[channel] = log_uniform(0.3, 1);
        const double m = floor(log_uniform(0.7, channels == 1 ? 40 : 5));
        problem.counts[2 * channel] = floor(m / problem.taus[channel] * 1.5 * check_uniform());
        problem.counts[2 * channel + 1] = m;
    }
    return problem;
}

static void judge_discovery(struct tally *tally, double value, double truth)
{
    struct gp_toy_observed observed;
    struct gp_toy_tail tail;
    struct gp_toy_source *source = &analysis.refit.base;
    CHECK_OK(source->type->observe(source, &analysis.spec, &observed));
    CHECK_NEAR(observed.value, value, 1e-5);
    CHECK_OK(gp_toy_count_tail(&analysis.engine, analysis.source, &analysis.spec, observed.value,
                               &analysis.budget, GP_FOR_P, &tail));
    const struct gp_toy_p_value found = gp_toy_tail_p(&tail);
    CHECK_THAT(tally_p(tally, found, truth) && gp_toy_failed_share(&tail) <= 0.002 * truth,
               "seed %d: p is %g +- %g for %g, with %d failed fits", (int)analysis.engine.seed,
               found.p, found.p * found.relative_error, truth, (int)tail.failed.extreme);
}

/* Adds events until q0 is that of a p from 1e-2 to 1e-30, or with two channels to 1e-12. */
static void try_on_off(struct tally *tally, int index)
{
    struct on_off problem = random_on_off(1 + (index % 3 == 2));
    const double wanted = 5 + (problem.channels == 1 ? 125 : 45) * check_uniform();
    const double first_share = problem.channels == 1 ? 1 : check_uniform();
    while (statistic(&problem, problem.counts, 0) < wanted) {
        problem.counts[check_uniform() < first_share ? 0 : 2]++;
    }
    open_on_off(&problem);
    judge_discovery(tally, statistic(&problem, problem.counts, 0), exact_tail(&problem, 0, 0));
}

/* One bin whose background is b exp(slope x), where x is measured as a unit normal. Returns q0 for
 * an excess, and the x that fits without a signal. */
static double lognormal_q0(double b, double slope, double n, double measured, double *fitted)
{
    double low = measured;
    double high = log(n / b) / slope;
    for (int halving = 0; halving < 60; halving++) {
        *fitted = (low + high) / 2;
        *(*fitted - measured < slope * (n - b * exp(slope * *fitted)) ? &low : &high) = *fitted;
    }
    const double mean = b * exp(slope * *fitted);
    return 2 * (mean - n + n * log(n / mean)) + pow(*fitted - measured, 2);
}

/* A count is extreme if its measurement is low enough. */
static double lognormal_tail(double b, double slope, double true_x, double threshold)
{
    double p = 0;
    for (int n = 1; n < MAX_COUNT; n++) {
        double high = log(n / b) / slope;
        double low = high - 1000;
        for (int halving = 0; halving < 50; halving++) {
            double fitted = 0;
            const double middle = (low + high) / 2;
            *(lognormal_q0(b, slope, n, middle, &fitted) >= threshold ? &low : &high) = middle;
        }
        p += exp(log_poisson(n, b * exp(slope * true_x))) * erfc((true_x - low) / sqrt(2)) / 2;
    }
    return p;
}

/* Up to 20 nuisances, with factors up to 3, act as one. */
static void try_lognormal(struct tally *tally, int index)
{
    struct gp_likelihood *model = start_model(1);
    const double one = 1;
    const int nuisances = 1 + index % 20;
    const double largest = log_uniform(0.05, log(3)) / pow(nuisances, 0.25);
    double slopes[20];
    double slope = 0;
    for (int nuisance = 0; nuisance < nuisances; nuisance++) {
        slopes[nuisance] = largest * (nuisance ? 2 * check_uniform() - 1 : 1);
        slope = hypot(slope, slopes[nuisance]);
    }
    const double wanted = 5 + 125 * check_uniform();
    const double b = log_uniform(0.1, 20) * exp(-0.8 * slope * sqrt(wanted));
    double fitted = 0;
    double n = ceil(b);
    while (lognormal_q0(b, slope, n, 0, &fitted) < wanted && n < MAX_COUNT / 3.0) {
        n++;
    }
    add_sample(model, 0, one, 0);
    CHECK_OK(gp_likelihood_add_sample(model, 0, 1, &b));
    for (int nuisance = 0; nuisance < nuisances; nuisance++) {
        const struct gp_model_parameter normal = {0, -INFINITY, INFINITY,
                                                  .constraint = {GP_NORMAL_CONSTRAINT, .sigma = 1}};
        const char name[] = {(char)('a' + nuisance), 0};
        CHECK_OK(gp_likelihood_add_parameter(model, name, normal));
        CHECK_OK(gp_likelihood_add_factor(
            model, (struct gp_modifier){GP_LOGNORMAL, (uint32_t)nuisance + 1,
                                        exp(-slopes[nuisance]), .up = exp(slopes[nuisance])}));
    }
    model->observed[0] = n;
    open_source();
    const double value = lognormal_q0(b, slope, n, 0, &fitted);
    judge_discovery(tally, value, lognormal_tail(b, slope, fitted, value * (1 - 1e-5)));
}

static void try_cls(struct tally *tally, int index)
{
    struct on_off problem = random_on_off(1);
    const double strength = log_uniform(4, index % 2 ? 20 : 70) / problem.signals[0];
    struct gp_toy_tail tails[2];
    open_on_off(&problem);
    CHECK_OK(gp_toy_count_cls_tail(&analysis, &analysis.budget, strength, GP_FOR_CLSB, &tails[0]));
    CHECK_OK(gp_toy_count_cls_tail(&analysis, &analysis.budget, strength, GP_FOR_CLB, &tails[1]));
    const struct gp_toy_p_value cls = gp_toy_cls(gp_toy_tail_p(tails), gp_toy_tail_p(tails + 1));
    const double truth = exact_cls(&problem, strength);
    CHECK_THAT(tally_p(tally, cls, truth), "seed %d: CLs is %g +- %g for %g",
               (int)analysis.engine.seed, cls.p, cls.p * cls.relative_error, truth);
}

static void try_limit(struct tally *tally, int index)
{
    struct on_off problem = random_on_off(1);
    struct gp_toy_limit limit;
    (void)index;
    open_on_off(&problem);
    CHECK_OK(gp_toy_find_limits(&analysis, &limit, 1));
    const double pull = limit_pull(exact_cls, &problem, limit.strength, limit.error, 0.05);
    CHECK_THAT(tally_pull(tally, pull) && limit.error < 0.1 * limit.strength,
               "seed %d: the limit %g +- %g is far from the truth, or vague",
               (int)analysis.engine.seed, limit.strength, limit.error);
}

int main(int argument_count, char **arguments)
{
    static const struct trial_kind kinds[] = {{"on/off", try_on_off, 6, true},
                                              {"log-normal", try_lognormal, 4, true},
                                              {"cls", try_cls, 5, false},
                                              {"limit", try_limit, 5, false}};
    check_start(argument_count, arguments);
    analysis.budget.toys = argument_count > 3 ? strtoull(arguments[3], NULL, 10) : 10000;
    calibrate(kinds, GP_COUNT_OF(kinds), argument_count > 2 ? strtol(arguments[2], NULL, 10) : 2);
    gp_toy_analysis_close(&analysis);
    return check_finish();
}
