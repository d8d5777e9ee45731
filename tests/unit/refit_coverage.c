/* Refitted toys in far tails, against enumeration. The model is the on/off problem: n ~ Poisson(mu
 * + b) and m ~ Poisson(tau b), whose fits have closed forms. */
#include "lib/base/memory.h"
#include "lib/jobs/toys/p_value.h"
#include "lib/jobs/toys/refit/source.h"
#include "tests/unit/check.h"

enum { SEEDS = 12, TOYS = 4000, MAX_COUNT = 400 };

struct on_off {
    double n;
    double m;
    double tau;
    struct gp_toy_test_spec spec;
};

static double log_poisson(double count, double mean)
{
    return (count > 0 ? count * log(mean) : 0) - mean - lgamma(count + 1);
}

static double fitted_background(double n, double m, double tau, double mu)
{
    const double linear = n + m - (1 + tau) * mu;
    return (linear + sqrt(linear * linear + 4 * (1 + tau) * m * mu)) / (2 * (1 + tau));
}

static double profile(double n, double m, double tau, double mu)
{
    const double b = fitted_background(n, m, tau, mu);
    return -2 * (log_poisson(n, mu + b) + log_poisson(m, tau * b));
}

static double statistic(const struct on_off *problem, double n, double m)
{
    const double tested = problem->spec.tested_mu;
    const double best = fmin(fmax(n - m / problem->tau, 0), tested > 0 ? tested : INFINITY);
    return profile(n, m, problem->tau, tested) - profile(n, m, problem->tau, best);
}

static double exact_tail(const struct on_off *problem)
{
    const double mu = problem->spec.true_mu;
    const double b = fitted_background(problem->n, problem->m, problem->tau, mu);
    const double observed = statistic(problem, problem->n, problem->m);
    double p = 0;
    for (int n = 0; n < MAX_COUNT; n++) {
        for (int m = 0; m < MAX_COUNT; m++) {
            if (statistic(problem, n, m) >= observed * (1 - 1e-5)) {
                p += exp(log_poisson(n, mu + b) + log_poisson(m, problem->tau * b));
            }
        }
    }
    return p;
}

static struct gp_likelihood model_of(const struct on_off *problem)
{
    const double one = 1;
    const struct gp_nuisance_term off = {GP_POISSON_CONSTRAINT, problem->m, .tau = problem->tau};
    struct gp_likelihood model = {0};
    CHECK_OK(gp_likelihood_add_channel(&model, "on", 1));
    CHECK_OK(gp_likelihood_add_parameter(&model, "mu",
                                         (struct gp_model_parameter){1, .high = INFINITY}));
    CHECK_OK(gp_likelihood_add_parameter(
        &model, "b", (struct gp_model_parameter){1, .high = INFINITY, .constraint = off}));
    for (uint32_t sample = 0; sample < 2; sample++) {
        CHECK_OK(gp_likelihood_add_sample(&model, 0, 1, &one));
        CHECK_OK(
            gp_likelihood_add_factor(&model, (struct gp_modifier){GP_FACTOR, .parameter = sample}));
    }
    CHECK_OK(GP_ALLOCATE(model.observed, 1));
    model.observed[0] = problem->n;
    return model;
}

static void check_problem(const struct on_off *problem)
{
    const double p = exact_tail(problem);
    const struct gp_toy_budget budget = {.toys = TOYS, .method = GP_TOY_IMPORTANCE};
    struct gp_likelihood model = model_of(problem);
    struct gp_refit_source source;
    struct gp_toy_observed observed;
    CHECK_OK(gp_refit_source_open(&source, &model));
    CHECK_OK(source.base.type->observe(&source.base, &problem->spec, &observed));
    CHECK_NEAR(observed.value, statistic(problem, problem->n, problem->m), 1e-6);
    double pulls = 0;
    double squares = 0;
    for (struct gp_toy_engine engine = {0}; engine.seed < SEEDS; engine.seed++) {
        struct gp_toy_tail tail;
        CHECK_OK(gp_toy_count_tail(&engine, &source.base, &problem->spec, observed.value, &budget,
                                   GP_FOR_P, &tail));
        const struct gp_toy_p_value found = gp_toy_tail_p(&tail);
        const double pull = (found.p - p) / (found.p * found.relative_error);
        CHECK_THAT(found.kind == GP_TOY_ESTIMATE && found.relative_error < 0.1 &&
                       tail.failed.extreme == 0,
                   "n = %g: p = %g +- %g%% for %g, with %d failed fits", problem->n, found.p,
                   100 * found.relative_error, p, (int)tail.failed.extreme);
        pulls += pull;
        squares += pull * pull;
    }
    CHECK_THAT(fabs(pulls) < 3.5 * sqrt(SEEDS) && squares < 3 * SEEDS && squares > SEEDS / 8.0,
               "n = %g: the pulls on p = %g have mean %g and mean square %g", problem->n, p,
               pulls / SEEDS, squares / SEEDS);
    gp_refit_source_close(&source);
    gp_likelihood_free(&model);
}

int main(int argument_count, char **arguments)
{
    static const struct on_off problems[] = {
        {22, 16, 4, {GP_PROFILE, .kind = GP_TOY_DISCOVERY}},
        {6, 1, 20, {GP_PROFILE, .kind = GP_TOY_DISCOVERY}},
        {130, 12, 0.7, {GP_PROFILE, .kind = GP_TOY_DISCOVERY}},
        {25, 0, 1, {GP_PROFILE, .kind = GP_TOY_DISCOVERY}},
        {3, 12, 3, {GP_PROFILE, GP_TOY_EXCLUSION, 20, .true_mu = 20}},
        {0, 8, 2, {GP_PROFILE, GP_TOY_EXCLUSION, 12, .true_mu = 12}},
        {15, 110, 2, {GP_PROFILE, GP_TOY_EXCLUSION, 10, .true_mu = 0}}};
    check_start(argument_count, arguments);
    for (size_t index = 0; index < GP_COUNT_OF(problems); index++) {
        check_problem(&problems[index]);
    }
    return check_finish();
}
