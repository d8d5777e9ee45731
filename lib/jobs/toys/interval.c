/* Feldman and Cousins's interval: from the least to the greatest strength whose acceptance region
 * holds the observation. At low counts those strengths come in islands, so the search goes on past
 * the first that is refused. */
#include "kernels/toys/statistic.h"
#include "lib/jobs/toys/limit.h"

enum { STEPS_A_WIDTH = 100, MAX_STEPS = 400, TRIALS_EXPECTED = 12 };

struct search {
    struct gp_toy_analysis *analysis;
    struct gp_toy_effort effort;
    double fitted;
    double largest;
    struct gp_progress progress;
    double trials;
};

int gp_toy_fit_strength(const struct gp_toy_model *model, double *strength)
{
    struct gp_toy_simulation simulation;
    const int status =
        gp_toy_open(&simulation, model, &(struct gp_toy_question){.statistic = GP_FITMU});
    *strength = status == GP_OK ? gp_toy_fit(&simulation.job.test, model->observed, 1) : NAN;
    gp_toy_close(&simulation);
    return status;
}

/* The chance, at that strength, of an outcome that ranks no better than the observation. */
static int find_p(struct search *search, double strength, double *p)
{
    struct gp_toy_analysis *analysis = search->analysis;
    const struct gp_toy_question question = {GP_FITMU, GP_AGAINST_STRENGTH, strength,
                                             .truth = strength};
    struct gp_toy_tail tail;
    double value = 0;
    GP_TRY(gp_toy_observe(&analysis->model, &question, &value));
    GP_TRY(gp_toy_count_tail(&analysis->engine, &analysis->model, &question, value, &search->effort,
                             GP_FOR_INTERVAL, &tail));
    *p = (double)tail.tally.extreme / (double)tail.toys;
    gp_progress_update(&search->progress, ++search->trials);
    return GP_OK;
}

/* Moves `accepted` towards `refused` until they are within a thousandth of the way from the fit. */
static int close_in(struct search *search, double *accepted, double refused)
{
    for (int halving = 0;
         halving < 40 && fabs(refused - *accepted) > 1e-3 * fabs(refused - search->fitted);
         halving++) {
        const double middle = (*accepted + refused) / 2;
        double p = 0;
        GP_TRY(find_p(search, middle, &p));
        *(p > search->effort.level ? accepted : &refused) = middle;
    }
    return GP_OK;
}

/* One outcome that changes sides moves p by less than a factor of 4, so past that no island is
 * left. */
static int seek_islands(struct search *search, double *end)
{
    const double step = (*end - search->fitted) / STEPS_A_WIDTH;
    const double start = *end;
    double p = 1;
    for (int steps = 1; steps <= MAX_STEPS && p > search->effort.level / 4; steps++) {
        const double strength = start + steps * step;
        if (strength <= 0 || strength > search->largest) {
            break;
        }
        GP_TRY(find_p(search, strength, &p));
        *end = p > search->effort.level ? strength : *end;
    }
    return *end == start ? GP_OK : close_in(search, end, fmax(*end + step, 0));
}

static int find_end(struct search *search, double direction, double *end)
{
    double reach = gp_toy_strength_scale(&search->analysis->model, search->fitted);
    *end = search->fitted;
    for (;;) {
        const double strength = direction > 0 ? search->fitted + reach : 0;
        double p = 0;
        if (strength > search->largest) {
            *end = INFINITY;
            return GP_OK;
        }
        GP_TRY(find_p(search, strength, &p));
        if (p <= search->effort.level) {
            GP_TRY(close_in(search, end, strength));
            return seek_islands(search, end);
        }
        *end = strength;
        if (direction < 0) {
            return GP_OK;
        }
        reach *= 2;
    }
}

int gp_toy_find_interval(struct gp_toy_analysis *analysis, double ends[2])
{
    struct search search = {analysis, analysis->effort,
                            .largest = gp_toy_largest_strength(&analysis->model),
                            .progress = gp_progress_start("strengths tried", 0)};
    search.effort.method = GP_TOY_PLAIN;
    search.effort.level = 1 - analysis->confidence;
    if (search.effort.level * (double)search.effort.toys < 10) {
        return GP_FAIL_USAGE("at this --cl, --interval needs -n of at least %.0f",
                             ceil(10 / search.effort.level));
    }
    analysis->engine.toys_ahead =
        analysis->engine.toys +
        TRIALS_EXPECTED * (double)(search.effort.precision ? 0 : search.effort.toys);
    analysis->engine.hides_progress = true;
    GP_TRY(gp_toy_check_explicable(&analysis->model));
    GP_TRY(gp_toy_fit_strength(&analysis->model, &search.fitted));
    GP_TRY(find_end(&search, -1, &ends[0]));
    return find_end(&search, 1, &ends[1]);
}
