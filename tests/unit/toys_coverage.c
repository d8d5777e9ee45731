/* Checks that p is unbiased and its error true: pulls over many seeds, against an enumerated p. */
#include "lib/jobs/toys/analysis.h"
#include "tests/unit/toys_reference.h"

enum { SEEDS = 60, TOYS = 20000, BINS = 3, MAX_COUNT = 56, NODES = 120 };

struct problem {
    const char *name;
    enum gp_toy_statistic statistic;
    enum gp_toy_test_kind kind;
    double true_mu;
    double observed[BINS];
    double factors[2][BINS]; /* of one nuisance, on the background and on the signal; 0 for 1 */
};

static double background[BINS] = {4.2, 2.5, 0.6};
static double signal[BINS] = {1, 6, 2};

/* Sums the probability of every extreme outcome, integrating the nuisance by the trapezoid rule. */
static double exact_p(const struct gp_table_model *model, const struct gp_toy_test_spec *spec)
{
    static long double masses[NODES][BINS][MAX_COUNT];
    const int nodes = model->factor_columns ? NODES : 1;
    double node_weights[NODES];
    for (int node = 0; node < nodes; node++) {
        const double x = nodes > 1 ? 0.2 * node - 12 : 0;
        node_weights[node] = nodes > 1 ? 0.2 * exp(-x * x / 2) / sqrt(2 * acos(-1)) : 1;
        for (int bin = 0; bin < BINS; bin++) {
            const double mean =
                background[bin] * exp(x * model->background.log_factors[bin]) +
                spec->true_mu * signal[bin] * exp(x * model->signal.log_factors[bin]);
            for (int count = 0; count < MAX_COUNT; count++) {
                masses[node][bin][count] = poisson_mass(count, mean);
            }
        }
    }
    struct gp_toy_simulation simulation;
    CHECK_OK(gp_toy_simulation_open(&simulation, model, spec));
    const double threshold = gp_toy_evaluate(&simulation, model->observed) - 1e-9;
    long double p = 0;
    for (int outcome = 0; outcome < MAX_COUNT * MAX_COUNT * MAX_COUNT; outcome++) {
        const int n[BINS] = {outcome % MAX_COUNT, outcome / MAX_COUNT % MAX_COUNT,
                             outcome / (MAX_COUNT * MAX_COUNT)};
        if (gp_toy_evaluate(&simulation, (double[]){n[0], n[1], n[2]}) >= threshold) {
            for (int node = 0; node < nodes; node++) {
                p += node_weights[node] * masses[node][0][n[0]] * masses[node][1][n[1]] *
                     masses[node][2][n[2]];
            }
        }
    }
    gp_toy_simulation_close(&simulation);
    return (double)p;
}

static void check_coverage(const char *name, const struct gp_table_model *model,
                           const struct gp_toy_test_spec *spec, double p)
{
    const struct gp_toy_budget budget = {.toys = TOYS};
    struct gp_toy_observed observed;
    double pulls = 0;
    double squares = 0;
    double errors = 0;
    struct gp_hybrid_source source = gp_hybrid_source_of(model);
    CHECK_OK(source.base.type->observe(&source.base, spec, &observed));
    struct gp_toy_engine engine = {0};
    for (; engine.seed < SEEDS; engine.seed++) {
        struct gp_toy_tail tail;
        CHECK_OK(gp_toy_count_tail(&engine, &source.base, spec, observed.value, &budget, GP_FOR_P,
                                   &tail));
        const struct gp_toy_p_value p_value = gp_toy_tail_p(&tail);
        const double pull = (p_value.p - p) / (p_value.p * p_value.relative_error);
        pulls += pull;
        squares += pull * pull;
        errors += p_value.relative_error;
    }
    gp_toy_engine_close(&engine);
    const double bias = pulls / sqrt(SEEDS);
    const double width = sqrt(squares / SEEDS);
    fprintf(stderr, "%s: p %.4g, error %.3f, bias %.2f, width %.2f\n", name, p, errors / SEEDS,
            bias, width);
    CHECK_THAT(fabs(bias) < 3.5 && fabs(width - 1) < 0.33 && errors / SEEDS < 0.08,
               "%s is biased, or its error is wrong", name);
}

static void check_problem(const struct problem *problem)
{
    double observed[BINS];
    double logarithms[2][BINS];
    struct gp_table_model model = {.bins = BINS,
                                   .observed = observed,
                                   .background = {background, logarithms[0]},
                                   .signal = {signal, logarithms[1]}};
    for (int bin = 0; bin < BINS; bin++) {
        observed[bin] = problem->observed[bin];
        for (int which = 0; which < 2; which++) {
            logarithms[which][bin] =
                problem->factors[which][bin] ? log(problem->factors[which][bin]) : 0;
            model.factor_columns |= problem->factors[which][bin] != 0;
        }
    }
    const struct gp_toy_test_spec spec = {problem->statistic, problem->kind,  1.5,
                                          problem->true_mu,   .min_width = 1, .max_width = 2};
    check_coverage(problem->name, &model, &spec, exact_p(&model, &spec));
}

/* With means this large the deviance is chi-squared, here of an even number of degrees. */
static void check_large_means(uint32_t bins, double sigmas)
{
    double means[20];
    double observed[20];
    double none[20] = {0};
    for (uint32_t bin = 0; bin < bins; bin++) {
        means[bin] = 1e12;
        observed[bin] = 1e12 + (bin % 2 ? 1e6 : -1e6) * sigmas;
    }
    double p = 0;
    for (uint32_t count = 0; count < bins / 2; count++) {
        p += (double)poisson_mass(count, bins * sigmas * sigmas / 2);
    }
    const struct gp_table_model model = {
        .bins = bins, .observed = observed, .background.counts = means, .signal.counts = none};
    check_coverage("large means", &model, &(struct gp_toy_test_spec){.statistic = GP_DEVIANCE}, p);
}

int main(int argument_count, char **arguments)
{
    static const struct problem problems[] = {
        {"plain deviance", GP_DEVIANCE, .observed = {7, 1, 1}},
        {"plain ad", GP_AD, .observed = {2, 3, 1}, .factors = {{1.3, 0.8, 1.1}}},
        {"deviance", GP_DEVIANCE, .observed = {25, 16, 9}},
        {"pearson", GP_PEARSON, .observed = {15, 10, 12}},
        {"llr", GP_LLR, .observed = {9, 22, 9}},
        {"fitmu", GP_FITMU, .observed = {9, 22, 9}},
        {"bump", GP_BUMP, .observed = {3, 21, 8}},
        {"ks", GP_KS, .observed = {0, 1, 9}},
        {"clsb", GP_LLR, GP_TOY_EXCLUSION, 1.5, .observed = {1, 1, 0}},
        {"clsb of fitmu", GP_FITMU, GP_TOY_EXCLUSION, 1.5, .observed = {1, 1, 0}},
        {"hybrid deviance", GP_DEVIANCE, .observed = {25, 16, 6}, .factors = {{1.15, 1.15, 1.15}}},
        {"hybrid deviance, tilted", GP_DEVIANCE, .observed = {22, 14, 6},
         .factors = {{0.85, 1.2, 1.4}}},
        {"hybrid pearson", GP_PEARSON, .observed = {15, 10, 11}, .factors = {{1.1, 1.1, 1.2}}},
        {"hybrid llr", GP_LLR, .observed = {9, 22, 9}, .factors = {{0.9, 1.2, 1.3}}},
        {"hybrid fitmu", GP_FITMU, .observed = {9, 22, 9}, .factors = {{0.9, 1.2, 1.3}}},
        {"hybrid bump", GP_BUMP, .observed = {3, 19, 7}, .factors = {{0.85, 1.2, 1.3}}},
        {"hybrid clsb", GP_LLR, GP_TOY_EXCLUSION, 1.5, .observed = {1, 1, 0},
         .factors = {{1.1, 1.1, 1.1}, {1.2, 1.2, 0.9}}},
    };
    check_start(argument_count, arguments);
    for (size_t index = 0; index < GP_COUNT_OF(problems); index++) {
        check_problem(&problems[index]);
    }
    check_large_means(2, 7);
    check_large_means(10, 3.5);
    return check_finish();
}
