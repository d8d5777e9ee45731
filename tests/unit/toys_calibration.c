/* The error bars of p, CLs and limits, on random models with up to 20 nuisances and factors up
 * to 3. The arguments are the device, the number of models of each kind, and the toys for each
 * tail. */
#include "kernels/common/tails.h"
#include "lib/jobs/toys/limit.h"
#include "lib/stats/inference.h"
#include "tests/unit/calibration.h"
#include "tests/unit/toys_truth.h"

static struct gp_toy_analysis analysis = {.confidence = 0.95};
static struct outcomes outcomes;
static struct random_model model;
static double smallest_p = 1;

static int random_nuisances(void)
{
    return check_uniform() < 0.15 ? 0 : 1 + random_below(check_uniform() < 0.4 ? 3 : MAX_NUISANCES);
}

static double random_factor(void)
{
    return check_uniform() < 0.3 ? 3 : exp(log_uniform(0.05, log(3)));
}

/* Makes `model` the analysis's, under a new seed. */
static void use_model(enum gp_toy_statistic statistic)
{
    analysis.hybrid = gp_hybrid_source_of(&model.table);
    analysis.source = &analysis.hybrid.base;
    analysis.spec.statistic = statistic;
    analysis.source->toys = analysis.budget.toys;
    analysis.engine.seed++;
}

static void judge_tail(struct tally *tally, const struct gp_toy_test_spec *spec, double value,
                       double truth)
{
    struct gp_toy_tail tail;
    use_model(spec->statistic);
    CHECK_OK(gp_toy_count_tail(&analysis.engine, analysis.source, spec, value, &analysis.budget,
                               GP_FOR_P, &tail));
    const struct gp_toy_p_value found = gp_toy_tail_p(&tail);
    smallest_p = fmin(smallest_p, truth);
    CHECK_THAT(tally_p(tally, found, truth), "seed %d, %s: p is %g +- %g for %g",
               (int)analysis.engine.seed, gp_toy_statistic_names[spec->statistic], found.p,
               found.p * found.relative_error, truth);
}

/* Finds the statistic of every cell. Returns the largest threshold that is safe from the cells
 * which stand for many outcomes. */
static double evaluate_outcomes(const struct gp_toy_test_spec *spec)
{
    const bool is_multinomial = spec->statistic == GP_KS || spec->statistic == GP_AD;
    struct gp_toy_simulation simulation;
    double safe = INFINITY;
    CHECK_OK(gp_toy_simulation_open(&simulation, &model.table, spec));
    for (int cell = 0; cell < outcomes.cells; cell++) {
        double counts[MAX_BINS];
        const bool is_many =
            counts_of(&outcomes, model.table.bins, cell, counts) == outcomes.counts - 1;
        if (is_multinomial) {
            multinomial_counts(&outcomes, model.table.bins, cell, counts);
        }
        const bool exists = counts[model.table.bins - 1] >= 0;
        outcomes.values[cell] = exists ? gp_toy_evaluate(&simulation, counts) : -INFINITY;
        safe = is_many && !is_multinomial ? fmin(safe, outcomes.values[cell]) : safe;
    }
    gp_toy_simulation_close(&simulation);
    return safe;
}

static double tie_threshold(double value)
{
    return value - 1e-11 * (1 + fabs(value));
}

/* Judges the outcome whose p is nearest below a random one, from 1e-2 to 1e-30, or else the most
 * extreme that is safe. */
static void judge_an_outcome(struct tally *tally, const struct gp_toy_test_spec *spec)
{
    const double safe = evaluate_outcomes(spec);
    const double wanted = log_uniform(1e-30, 1e-2);
    double low = -INFINITY;
    double high = INFINITY;
    for (int cell = 0; cell < outcomes.cells; cell++) {
        /* A stride that is prime to the cells visits them in no order, which makes this a search.
         */
        const double value = outcomes.values[(int64_t)cell * 40507 % outcomes.cells];
        if (value > low && value < high && value <= safe) {
            *(tail_of(&outcomes, tie_threshold(value)) >= wanted ? &low : &high) = value;
        }
    }
    judge_tail(tally, spec, low, tail_of(&outcomes, tie_threshold(low)));
}

/* Backgrounds are small where factors are large, so that far tails stay within `counts`. */
static void make_few_bins(uint32_t bins, int counts, double factor, int nuisances)
{
    const double scale = counts / 12.0 / (nuisances ? pow(factor, 10 * check_uniform()) : 1);
    const int shared = random_below(3) > 0;
    model = (struct random_model){.table.bins = bins};
    for (uint32_t bin = 0; bin < bins; bin++) {
        model.nominal[BACKGROUND][bin] = scale * log_uniform(0.03, 1);
        model.nominal[SIGNAL][bin] = scale * log_uniform(0.3, 3);
    }
    deal_nuisances(&model, nuisances, shared, !shared || random_below(2) ? (int)bins : 0, factor);
    outcomes.counts = counts;
}

static void try_few_bins(struct tally *tally, int index)
{
    static const int counts[] = {400, 120, 36, 16};
    const uint32_t bins = 1 + (uint32_t)random_below(4);
    const struct gp_toy_test_spec spec = {(enum gp_toy_statistic)(index % (GP_BUMP + 1)),
                                          .tested_mu = 1, .min_width = 1, .max_width = 3};
    make_few_bins(bins, counts[bins - 1], random_factor(), random_nuisances());
    enumerate_poisson(&model, 0, &outcomes);
    judge_an_outcome(tally, &spec);
}

static void try_shape(struct tally *tally, int index)
{
    static const int events[] = {120, 50, 22, 12};
    const uint32_t bins = 2 + (uint32_t)random_below(4);
    const int total = events[(bins - 2) % GP_COUNT_OF(events)];
    model = (struct random_model){.table.bins = bins};
    for (uint32_t bin = 0; bin < bins; bin++) {
        model.nominal[BACKGROUND][bin] = log_uniform(0.01, 1);
    }
    deal_nuisances(&model, random_nuisances(), 1 + random_below(2), 0, random_factor());
    model.observed[0] = total;
    outcomes.counts = total + 1;
    enumerate_multinomial(&model, &outcomes);
    judge_an_outcome(tally, &(struct gp_toy_test_spec){.statistic = index % 2 ? GP_AD : GP_KS});
}

/* Gives the bin a background and a signal for which the statistic is a function of the sum of whole
 * scores. A bump is in one bin, and scores only from the level on. */
static void set_scores(enum gp_toy_statistic statistic, uint32_t bin, double scale, double level,
                       int *scores)
{
    const int weight = statistic == GP_LLR ? 1 + random_below(3) : 1;
    const double b = statistic == GP_PEARSON ? 0.5 : scale * log_uniform(0.3, 1);
    model.nominal[BACKGROUND][bin] = b;
    model.nominal[SIGNAL][bin] = b * expm1(0.5 * weight);
    for (int count = 0; count <= MAX_SCORE; count++) {
        const bool is_bump = count > b && -gp_poisson_log_tail(count, b) >= level;
        scores[count] = statistic == GP_PEARSON ? count * (count - 1) / 2
                        : statistic == GP_BUMP  ? is_bump * MAX_SCORE
                                                : weight * count;
    }
}

static double value_of_score(const struct gp_toy_test_spec *spec, int score, double level)
{
    const double b = gp_toy_total_of(model.nominal[BACKGROUND], model.table.bins);
    const double s = gp_toy_total_of(model.nominal[SIGNAL], model.table.bins);
    return spec->statistic == GP_PEARSON ? 4 * score + b
           : spec->statistic == GP_LLR   ? score - 2 * s
           : spec->statistic == GP_FITMU ? 2 * (b - score + score * log(score / b))
                                         : level;
}

static void try_many_bins(struct tally *tally, int index)
{
    static int scores[MAX_BINS][MAX_SCORE + 1];
    const struct gp_toy_test_spec spec = {(enum gp_toy_statistic)(GP_PEARSON + index % 4),
                                          .tested_mu = 1, .min_width = 1, .max_width = 1};
    const uint32_t bins = 5 + (uint32_t)random_below(MAX_BINS - 4);
    const double factor = random_factor();
    const double scale = 20.0 / bins / pow(factor, 2 + 6 * check_uniform());
    const double level = log_uniform(10, 300);
    model = (struct random_model){.table.bins = bins};
    for (uint32_t bin = 0; bin < bins; bin++) {
        set_scores(spec.statistic, bin, scale, level, scores[bin]);
    }
    deal_nuisances(&model, random_below(8) ? 4 + random_below(MAX_NUISANCES - 3) : 0,
                   random_below(4) == 0, (int)bins, factor);
    double masses[MAX_SCORE + 1];
    convolve_scores(&model, scores, masses);
    const double wanted = spec.statistic == GP_BUMP ? 0 : log_uniform(1e-30, 1e-2);
    int score = MAX_SCORE;
    double p = masses[score];
    while (p < wanted) {
        p += masses[--score];
    }
    /* The quadrature leaves out 1e-41. */
    if (p > 1e-33) {
        judge_tail(tally, &spec, value_of_score(&spec, score, level), p);
    }
}

/* With means of 1e12, a goodness of fit is chi-squared. A nuisance in each of `wide` bins
 * multiplies that part of it by `variance`. */
static void try_large_means(struct tally *tally, int index)
{
    enum { STEPS = 4000 };
    const uint32_t bins = 2 + (uint32_t)random_below(MAX_BINS - 1);
    const uint32_t wide = (uint32_t)random_below((int)bins);
    const double variance = wide ? log_uniform(1.2, 30) : 1;
    const double value = variance * (wide + 12 + 110 * check_uniform()) + bins - wide;
    model = (struct random_model){.table.bins = bins};
    deal_nuisances(&model, (int)wide, 0, 0, 1);
    for (uint32_t bin = 0; bin < bins; bin++) {
        model.nominal[BACKGROUND][bin] = 1e12;
        model.log_factors[BACKGROUND][bin * wide + bin] =
            bin < wide ? 1e-6 * sqrt(variance - 1) : 0;
    }
    /* The midpoint rule, over the root of the other bins' part. */
    const double others = bins - wide;
    const double step = sqrt(value) / STEPS;
    double p = exp(gp_chi_squared_log_tail(value, others));
    for (int node = 0; wide && node < STEPS; node++) {
        const double root = (node + 0.5) * step;
        p += step * exp((others - 1) * log(root) - root * root / 2 - (others / 2 - 1) * log(2) -
                        lgamma(others / 2) +
                        gp_chi_squared_log_tail((value - root * root) / variance, wide));
    }
    judge_tail(tally, &(struct gp_toy_test_spec){.statistic = index % 2 ? GP_PEARSON : GP_DEVIANCE},
               value, p);
}

static double true_cls(void *statistic, double strength)
{
    const struct gp_toy_test_spec spec = {*(enum gp_toy_statistic *)statistic, GP_TOY_EXCLUSION,
                                          .tested_mu = strength};
    double tails[2];
    for (int with_signal = 0; with_signal < 2; with_signal++) {
        enumerate_poisson(&model, with_signal * strength, &outcomes);
        if (!with_signal) {
            evaluate_outcomes(&spec);
        }
        const int cell = (int)(model.observed[0] + model.observed[1] * outcomes.counts);
        tails[with_signal] = tail_of(&outcomes, tie_threshold(outcomes.values[cell]));
    }
    return fmin(1, tails[1] / tails[0]);
}

/* One or two bins of like purity, with few enough events that no cell at the edge is extreme. */
static void make_search(enum gp_toy_statistic statistic, double factor)
{
    const uint32_t bins = 1 + (uint32_t)random_below(2);
    const int shared = random_below(2);
    model = (struct random_model){.table.bins = bins};
    for (uint32_t bin = 0; bin < bins; bin++) {
        const double b = (bin ? model.nominal[BACKGROUND][0] : 3) * log_uniform(0.4, 1.6);
        model.nominal[BACKGROUND][bin] = b;
        model.nominal[SIGNAL][bin] = b * log_uniform(0.5, 1);
        model.observed[bin] = floor(b * 1.4 * check_uniform());
    }
    deal_nuisances(&model, random_nuisances(), shared, shared ? 0 : (int)bins, factor);
    outcomes.counts = 44;
    use_model(statistic);
}

static void try_cls(struct tally *tally, int index)
{
    make_search(index % 2 ? GP_FITMU : GP_LLR, random_factor());
    const double strength = log_uniform(1.5, 40);
    const double truth = true_cls(&analysis.spec.statistic, strength);
    struct gp_toy_tail tails[2];
    CHECK_OK(gp_toy_count_cls_tail(&analysis, &analysis.budget, strength, GP_FOR_CLSB, &tails[0]));
    CHECK_OK(gp_toy_count_cls_tail(&analysis, &analysis.budget, strength, GP_FOR_CLB, &tails[1]));
    const struct gp_toy_p_value cls = gp_toy_cls(gp_toy_tail_p(tails), gp_toy_tail_p(tails + 1));
    CHECK_THAT(truth < 1e-33 || tally_p(tally, cls, truth), "seed %d: CLs is %g +- %g for %g",
               (int)analysis.engine.seed, cls.p, cls.p * cls.relative_error, truth);
}

static void try_limit(struct tally *tally, int index)
{
    struct gp_toy_limit limit;
    make_search(index % 2 ? GP_FITMU : GP_LLR, random_factor());
    CHECK_OK(gp_toy_find_limits(&analysis, &limit, 1));
    const double pull =
        limit_pull(true_cls, &analysis.spec.statistic, limit.strength, limit.error, 0.05);
    CHECK_THAT(tally_pull(tally, pull) && limit.error < 0.1 * limit.strength,
               "seed %d: the limit %g +- %g is far from the truth, or vague",
               (int)analysis.engine.seed, limit.strength, limit.error);
}

int main(int argument_count, char **arguments)
{
    static const struct trial_kind kinds[] = {{"few bins", try_few_bins, 4, true},
                                              {"shapes", try_shape, 2, true},
                                              {"many bins", try_many_bins, 3, true},
                                              {"large means", try_large_means, 1, true},
                                              {"cls", try_cls, 5, false},
                                              {"limit", try_limit, 5, false}};
    check_start(argument_count, arguments);
    analysis.budget.toys = argument_count > 3 ? strtoull(arguments[3], NULL, 10) : 20000;
    calibrate(kinds, GP_COUNT_OF(kinds), argument_count > 2 ? strtol(arguments[2], NULL, 10) : 4);
    CHECK(smallest_p < 1e-25);
    gp_toy_engine_close(&analysis.engine);
    return check_finish();
}
