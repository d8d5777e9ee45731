/* The fitter against a derivative-free pattern search on the plainly evaluated likelihood, and the
 * toys' vector or GPU kernel against single fits of the same data. */
#include "kernels/toys/refit_toy.h"
#include "lib/jobs/toys/refit/source.h"
#include "tests/unit/refit_models.h"

enum { TOYS = 67 };

static const struct shape shapes[] = {{"a core of parameters", 2, 6, 4, 0, true, false, 40},
                                      {"a core of bins", 3, 1, 10, 0, false, false, 30},
                                      {"a banded core", 6, 4, 1, 1, false, false, 200},
                                      {"empty bins", 1, 4, 2, 0, true, false, 0.7},
                                      {"a covariance", 1, 4, 2, 0, false, true, 60}};

struct reference {
    const struct gp_likelihood *model;
    size_t count;
    double values[MAX_PARAMETERS];
    double lowest;
};

/* Moves by `step` times the direction, as far as the bounds allow, if that lowers twice_nll. */
static bool try_step(struct reference *search, const double *direction, double step)
{
    double values[MAX_PARAMETERS];
    double twice_nll = NAN;
    for (size_t index = 0; index < search->count; index++) {
        const struct gp_model_parameter *parameter = &search->model->parameters[index];
        values[index] = fmin(fmax(search->values[index] + step * direction[index], parameter->low),
                             parameter->high);
    }
    CHECK_OK(gp_likelihood_twice_nll(search->model, values, &twice_nll));
    if (!(twice_nll < search->lowest)) {
        return false;
    }
    memcpy(search->values, values, search->count * sizeof *values);
    search->lowest = twice_nll;
    return true;
}

static void search_line(struct reference *search, const double *direction, double *step)
{
    for (int tries = 0; tries < 6; tries++) {
        const bool gained =
            try_step(search, direction, *step) || try_step(search, direction, -*step);
        *step = gained ? *step * 2 : fmax(*step / 4, 1e-7);
    }
}

/* Searches along each parameter in turn, and then along the way that the round has come. */
static double reference_minimum(const struct gp_likelihood *model, const double *from,
                                uint32_t held)
{
    struct reference search = {model, model->parameter_names.count, .lowest = INFINITY};
    double steps[MAX_PARAMETERS] = {0};
    memcpy(search.values, from, search.count * sizeof *from);
    try_step(&search, steps, 0);
    for (int idle = 0; idle < 3;) {
        const struct reference before = search;
        double direction[MAX_PARAMETERS] = {0};
        for (size_t index = 0; index < search.count; index++) {
            direction[index] = index != held && !model->parameters[index].is_fixed;
            steps[index] = steps[index] ? steps[index] : 0.1;
            search_line(&search, direction, &steps[index]);
            direction[index] = 0;
        }
        for (size_t index = 0; index < search.count; index++) {
            direction[index] = search.values[index] - before.values[index];
        }
        search_line(&search, direction, &(double){2});
        idle = before.lowest - search.lowest < 1e-8 ? idle + 1 : 0;
    }
    return search.lowest;
}

/* Returns the fit's deviance less its twice_nll, which must be one constant for a model. */
static double check_fit(const struct gp_likelihood *model, const char *name, uint32_t held,
                        double held_value)
{
    double values[MAX_PARAMETERS];
    struct gp_fit_result result;
    double twice_nll = NAN;
    start_values(model, values);
    if (held != GP_HOLD_NONE) {
        values[held] = held_value;
    }
    const double wanted = reference_minimum(model, values, held);
    start_values(model, values);
    CHECK_OK(gp_likelihood_fit(model, held, held_value, values, &result));
    CHECK_OK(gp_likelihood_twice_nll(model, values, &twice_nll));
    CHECK(result.converged && (held == GP_HOLD_NONE || values[held] == held_value));
    CHECK_THAT(twice_nll < wanted + 1e-6 && twice_nll > wanted - 1e-4,
               "%s: the fit has %.9f, and the reference %.9f", name, twice_nll, wanted);
    return result.deviance - twice_nll;
}

static double single_statistic(struct gp_refit_source *source, const struct gp_refit_job *job,
                               uint64_t toy)
{
    double data[MAX_BINS + MAX_PARAMETERS];
    double values[MAX_PARAMETERS];
    gp_refit_draw(job, toy, data, 1);
    memcpy(values, job->start, job->plan.parameter_count * sizeof *values);
    const struct gp_fit_result held =
        gp_fitter_minimise(&source->fitter, data, job->tested, job->tested, values, NULL);
    const struct gp_fit_result best =
        gp_fitter_minimise(&source->fitter, data, job->low, job->high, values, NULL);
    CHECK(held.converged && best.converged);
    return held.deviance - (job->is_saturated ? 0 : best.deviance);
}

/* Completes the job, fits its toys, and returns how many failed. */
static uint64_t run_toys(struct gp_refit_source *source, struct gp_refit_job *job, double *values)
{
    struct gp_toy_engine engine = {0};
    struct gp_toy_tail_counts failed = {0};
    job->plan = source->fitter.compiled.plan;
    job->key = check_random();
    job->start = source->background.values;
    job->components = 1;
    job->means = source->background.means;
    job->tilts = job->means;
    const struct gp_refit_request request = {*job, .toys = {5, TOYS},
                                             .sink = {.values = values, .failed = &failed}};
    CHECK_OK(gp_refit_run(&source->runner, &engine, &request));
    return failed.extreme;
}

/* No fit can converge on auxiliary measurements that are NaN. */
static void check_failures_are_counted(struct gp_refit_source *source)
{
    double values[TOYS];
    const struct gp_fit_plan *plan = &source->fitter.compiled.plan;
    for (size_t index = 0; index < plan->parameter_count; index++) {
        if (plan->parameters[index].constraint == GP_FIT_NORMAL) {
            source->background.means[plan->bin_count + index] = NAN;
        }
    }
    CHECK(run_toys(source, &(struct gp_refit_job){.high = INFINITY}, values) == TOYS);
}

static void check_toys(struct gp_refit_source *source, const char *name, struct gp_refit_job job)
{
    double values[TOYS];
    CHECK(run_toys(source, &job, values) == 0);
    for (uint64_t toy = 0; toy < TOYS; toy++) {
        const double wanted = single_statistic(source, &job, 5 + toy);
        CHECK_THAT(fabs(values[toy] - wanted) < 2e-6, "%s: toy %d has %.9f, and alone %.9f", name,
                   (int)toy, values[toy], wanted);
    }
}

int main(int argument_count, char **arguments)
{
    check_start(argument_count, arguments);
    for (size_t index = 0; index < GP_COUNT_OF(shapes); index++) {
        const char *name = shapes[index].name;
        struct gp_likelihood model = random_model(&shapes[index]);
        const uint32_t last = (uint32_t)model.parameter_names.count - 1;
        const double constant = check_fit(&model, name, GP_HOLD_NONE, 0);
        CHECK_NEAR(check_fit(&model, name, model.poi, 2.5), constant, 1e-6);
        CHECK_NEAR(check_fit(&model, name, last, 1.2), constant, 1e-6);

        struct gp_refit_source source;
        CHECK_OK(gp_refit_source_open(&source, &model));
        check_toys(&source, name, (struct gp_refit_job){.high = INFINITY});
        check_toys(&source, name, (struct gp_refit_job){.tested = 0.7, .high = 0.7});
        check_toys(&source, name, (struct gp_refit_job){.tested = 0.4, .high = INFINITY});
        check_toys(&source, name, (struct gp_refit_job){.is_saturated = true});
        check_failures_are_counted(&source);
        gp_refit_source_close(&source);
        gp_likelihood_free(&model);
    }
    return check_finish();
}
