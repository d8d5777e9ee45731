/* The Feldman-Cousins interval: from the least to the greatest signal strength whose acceptance
 * region holds the observation. At low counts the accepted strengths can have gaps, so the search
 * goes on past the first rejection. */

#include "lib/jobs/toys/limit.h"
#include "lib/stats/bisection.h"

enum { STEPS_PER_WIDTH = 100, MAX_STEPS = 400, TRIALS_EXPECTED = 12 };

struct search {
    struct gp_toy_analysis *analysis;
    struct gp_toy_budget budget;
    enum gp_toy_statistic statistic;
    double fitted;
    double max_strength;
    struct gp_progress progress;
    double trials;
};

/* The p-value of the observation at that strength, under likelihood-ratio ordering. */
static int find_p(struct search *search, double strength, double *p)
{
    struct gp_toy_analysis *analysis = search->analysis;
    struct gp_toy_source *source = analysis->source;
    const struct gp_toy_test_spec spec = {search->statistic, GP_TOY_TWO_SIDED, strength,
                                          .true_mu = strength};
    struct gp_toy_tail tail = {.impossible = true};
    struct gp_toy_observed observed;
    GP_TRY(source->type->observe(source, &spec, &observed));
    if (!observed.is_impossible) {
        gp_progress_enter(&search->progress, search->trials, search->trials);
        const int status = gp_toy_count_tail(&analysis->engine, source, &spec, observed.value,
                                             &search->budget, GP_FOR_INTERVAL, &tail);
        gp_progress_leave(&search->progress);
        GP_TRY(status);
    }
    source->failed_fits += tail.failed.extreme;
    *p = tail.toys ? (double)tail.counts.extreme / (double)tail.toys : gp_toy_tail_p(&tail).p;
    search->trials++;
    return GP_OK;
}

/* Bisects until the bracket is a thousandth of its distance from the fitted strength, or for a
 * formula a millionth. */
static int refine_end(struct search *search, double *accepted, double rejected)
{
    struct gp_bisection mu = {*accepted, rejected, .halvings = 40};
    const double share = search->budget.method == GP_TOY_BY_FORMULA ? 1e-6 : 1e-3;
    while (gp_bisection_next(&mu) &&
           fabs(mu.outside - mu.inside) > share * fabs(mu.outside - search->fitted)) {
        double p = 0;
        GP_TRY(find_p(search, mu.middle, &p));
        gp_bisection_narrow(&mu, p > search->budget.level);
    }
    *accepted = mu.inside;
    return GP_OK;
}

/* Looks for accepted strengths past `end`. One outcome entering the tail changes p by less than a
 * factor of 4, so the scan stops once p is below a quarter of the level. */
static int scan_beyond_end(struct search *search, double *end)
{
    const double step = (*end - search->fitted) / STEPS_PER_WIDTH;
    const double start = *end;
    double p = 1;
    for (int steps = 1; steps <= MAX_STEPS && p > search->budget.level / 4; steps++) {
        const double strength = start + steps * step;
        if (strength <= 0 || strength > search->max_strength) {
            break;
        }
        GP_TRY(find_p(search, strength, &p));
        *end = p > search->budget.level ? strength : *end;
    }
    return *end == start ? GP_OK : refine_end(search, end, fmax(*end + step, 0));
}

static int find_end(struct search *search, double direction, double *end)
{
    struct gp_toy_source *source = search->analysis->source;
    double distance = source->type->strength_scale(source, search->fitted);
    *end = search->fitted;
    for (;;) {
        const double strength = direction > 0 ? search->fitted + distance : 0;
        double p = 0;
        if (strength > search->max_strength) {
            *end = INFINITY;
            return GP_OK;
        }
        GP_TRY(find_p(search, strength, &p));
        if (p <= search->budget.level) {
            GP_TRY(refine_end(search, end, strength));
            return search->budget.method == GP_TOY_BY_FORMULA ? GP_OK
                                                              : scan_beyond_end(search, end);
        }
        *end = strength;
        if (direction < 0) {
            return GP_OK;
        }
        distance *= 2;
    }
}

int gp_toy_find_interval(struct gp_toy_analysis *analysis, double ends[2])
{
    struct gp_toy_source *source = analysis->source;
    const bool by_formula = analysis->budget.method == GP_TOY_BY_FORMULA;
    struct search search = {
        analysis, analysis->budget, analysis->spec.statistic == GP_PROFILE ? GP_PROFILE : GP_FITMU,
        .max_strength = source->max_strength, .progress = gp_progress_start("strengths tried", 0)};
    search.budget.method = by_formula ? GP_TOY_BY_FORMULA : GP_TOY_PLAIN;
    search.budget.level = 1 - analysis->confidence;
    if (!by_formula && search.budget.level * (double)search.budget.toys < 10) {
        return GP_FAIL_USAGE("at this --cl, --interval needs -n of at least %.0f",
                             ceil(10 / search.budget.level));
    }
    analysis->engine.planned_toys =
        analysis->engine.toys +
        TRIALS_EXPECTED * (double)(search.budget.precision ? 0 : search.budget.toys);
    GP_TRY(source->type->check_fittable(source));
    struct gp_toy_observed observed;
    GP_TRY(source->type->observe(source, &(struct gp_toy_test_spec){.statistic = search.statistic},
                                 &observed));
    search.fitted = observed.mu_hat;
    for (int side = 0; side < 2; side++) {
        double end = 0;
        GP_TRY(find_end(&search, side ? 1 : -1, &end));
        ends[side] = end;
    }
    return GP_OK;
}
