/* A dominating point is found by alternating two steps. The log-likelihood ratio of two fixed
 * parameter points is linear in the data, so the tilt that brings it to the level follows from a
 * one-dimensional search. Refitting the tilted data then gives the next two points. */
#include "lib/jobs/toys/refit/proposal.h"

#include "kernels/common/poisson.h"
#include "lib/stats/bisection.h"

enum { MAX_ROUNDS = 12 };

/* Each component's level, as a share of the observed statistic. The first is the model itself,
 * which keeps every weight below GP_REFIT_COMPONENTS. */
static const double levels[GP_REFIT_COMPONENTS] = {0, 1, 1, 1, 1.25, 1.7, 0.75, 0.45};

#define MAX_LOG_FACTOR 60
#define MAX_TILT 64

struct search {
    struct gp_refit_source *source;
    const struct gp_refit_job *job;
    struct gp_profile_point *held; /* with the strength at the tested one */
    struct gp_profile_point *free;
    double *means; /* of the component in hand */
    double *tilts;
};

/* 1 / sigma^2 for a normal measurement, and 0 for a count or for no measurement. */
static double precision_of(const struct gp_fit_plan *plan, size_t item)
{
    return item >= plan->bin_count &&
                   plan->parameters[item - plan->bin_count].constraint == GP_FIT_NORMAL
               ? plan->parameters[item - plan->bin_count].weight
               : 0;
}

static double clamp_log(double value)
{
    return fmin(fmax(value, -MAX_LOG_FACTOR), MAX_LOG_FACTOR);
}

/* Tilts the model by `amount` times the log-likelihood ratio of the free point to the held one.
 * Returns twice that ratio for the tilted means. */
static double tilt(const struct search *search, double amount)
{
    double ratio = 0;
    for (size_t item = 0; item < search->source->fitter.data_size; item++) {
        const double own = search->job->means[item];
        const double from = search->held->means[item];
        const double to = search->free->means[item];
        const double precision = precision_of(&search->job->plan, item);
        if (precision > 0) {
            search->tilts[item] = amount * (to - from) * precision;
            search->means[item] = own + amount * (to - from);
            ratio += (to - from) * precision * (search->means[item] - (from + to) / 2);
        } else {
            const double slope =
                own > 0 && to != from ? clamp_log(gp_log1p((to - from) / from)) : 0;
            search->tilts[item] = clamp_log(amount * slope);
            search->means[item] = own * gp_exp(search->tilts[item]);
            ratio += slope * search->means[item] - (to - from);
        }
    }
    return 2 * ratio;
}

/* If the level is out of reach, as below a count of 0, this goes as far as it may. */
static void tilt_to_level(const struct search *search, double level)
{
    double enough = 1;
    while (enough < MAX_TILT && tilt(search, enough) < level) {
        enough *= 2;
    }
    struct gp_bisection amount = {0, enough, .halvings = 20};
    while (gp_bisection_next(&amount)) {
        gp_bisection_narrow(&amount, tilt(search, amount.middle) < level);
    }
    tilt(search, amount.outside);
}

static bool fit_both(const struct search *search, const double *data, double low, double high)
{
    search->held->deviance = INFINITY;
    search->free->deviance = INFINITY;
    gp_refit_improve(search->source, search->held, data, search->job->start, search->job->tested,
                     search->job->tested);
    gp_refit_improve(search->source, search->free, data, search->held->values, low, high);
    return search->held->deviance < INFINITY && search->free->deviance < INFINITY;
}

static bool find_dominating_point(const struct search *search, double level, double alternative)
{
    const struct gp_refit_job *job = search->job;
    if (!fit_both(search, job->means, alternative, alternative)) {
        return false;
    }
    for (int round = 0; round < MAX_ROUNDS; round++) {
        tilt_to_level(search, level);
        if (!fit_both(search, search->means, job->low, job->high)) {
            break;
        }
        const double reached = search->held->deviance - search->free->deviance;
        if (fabs(reached - level) < 0.003 * level || reached < 1e-6) {
            break;
        }
    }
    return true;
}

/* The Kullback-Leibler divergence of the data set with means `to` from that with means `from`. */
static double divergence(const struct search *search, const double *from, const double *to)
{
    double sum = 0;
    for (size_t item = 0; item < search->source->fitter.data_size; item++) {
        const double precision = precision_of(&search->job->plan, item);
        const double distance = to[item] - from[item];
        if (distance != 0) {
            sum += precision > 0 ? 0.5 * precision * distance * distance
                                 : gp_half_deviance(from[item], to[item]);
        }
    }
    return sum;
}

/* A strength on the extreme side of the tested one, where the search begins. */
static double first_alternative(const struct search *search, double value)
{
    struct gp_toy_source *source = &search->source->base;
    const double best = search->source->best.values[search->job->plan.poi];
    if (search->job->tested > 0) {
        return 0;
    }
    return best > 0 ? best : sqrt(value) * source->type->strength_scale(source, 0);
}

bool gp_refit_propose(struct gp_refit_source *source, struct gp_refit_job *job, double value,
                      double *means, double *tilts, double *log_unit)
{
    const size_t size = source->fitter.data_size;
    struct search search = {source, job, &source->scratch[0], .free = &source->scratch[1]};
    const double alternative = first_alternative(&search, value);
    if (!(value > 0 && value < INFINITY && alternative < INFINITY)) {
        return false;
    }
    for (int component = 1; component < GP_REFIT_COMPONENTS; component++) {
        search.means = means + component * size;
        search.tilts = tilts + component * size;
        if (levels[component] == levels[component - 1]) {
            memcpy(search.means, search.means - size, size * sizeof *means);
            memcpy(search.tilts, search.tilts - size, size * sizeof *tilts);
        } else if (!find_dominating_point(&search, levels[component] * value, alternative)) {
            return false;
        }
        for (size_t item = 0; item < size; item++) {
            if (!(search.means[item] <= GP_POISSON_MAX_MEAN)) {
                return false;
            }
        }
    }
    *log_unit = -divergence(&search, means + size, means);
    for (int component = 0; component < GP_REFIT_COMPONENTS; component++) {
        job->offsets[component] = *log_unit - divergence(&search, means, means + component * size);
    }
    job->components = GP_REFIT_COMPONENTS;
    return true;
}
