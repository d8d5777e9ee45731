/* A dominating point is found by alternating two steps. The log-likelihood ratio of two fixed
 * parameter points is linear in the data, so the tilt that brings it to the level follows from a
 * one-dimensional search. Refitting the tilted data then gives the next two points. */
#include "lib/jobs/toys/refit/proposal.h"

#include "kernels/toys/refit_toy.h"
#include "lib/base/memory.h"
#include "lib/jobs/toys/adaptation.h"
#include "lib/stats/bisection.h"

enum { MAX_ROUNDS = 12, EXPLORING_ROUNDS = 4, MAX_EXPLORED_BINS = 32, MAX_EXPLORED = 32 };

/* The first components' levels, over the observed statistic. The first is the model itself. */
static const struct {
    double level;
    double share;
} levels[] = {{0, 0.05}, {1, 0.45}, {1.25, 0.15}, {1.7, 0.1}, {0.75, 0.15}, {0.45, 0.1}};

#define RELEVANT_COST 10 /* how far above the best a point's cost may be */
#define LEAST_MEAN 0.3   /* to which a component lowers a count that was 0 */
#define MAX_LOG_FACTOR 60
#define MAX_TILT 64

struct search {
    struct gp_refit_source *source;
    struct gp_refit_job *job;
    double threshold;
    double best_cost;
    struct gp_profile_point *held; /* with the strength at the tested one */
    struct gp_profile_point *free;
    double *all_means;
    double *all_tilts;
    double shares[GP_REFIT_COMPONENTS];
    double *means; /* of the candidate for the next component */
    double *tilts;
    double *data;                  /* a data set to start from */
    struct gp_refit_job drawn_job; /* as the last pilot drew from it */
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

/* The Kullback-Leibler divergence of an item with the mean `to` from one with the mean `from`. */
static double divergence_of(double precision, double from, double to)
{
    if (from == to) {
        return 0;
    }
    return precision > 0 ? 0.5 * precision * (to - from) * (to - from) : gp_half_deviance(from, to);
}

/* The same for a whole data set. */
static double divergence(const struct search *search, const double *from, const double *to)
{
    double sum = 0;
    for (size_t item = 0; item < search->source->fitter.data_size; item++) {
        sum += divergence_of(precision_of(&search->job->plan, item), from[item], to[item]);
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

/* Makes the candidate a component, if there is room and it can be drawn from. */
static bool keep_candidate(struct search *search, double share)
{
    const size_t size = search->source->fitter.data_size;
    const uint32_t index = search->job->components;
    bool is_usable = index < GP_REFIT_COMPONENTS;
    for (size_t item = 0; item < size; item++) {
        is_usable &= search->means[item] <= GP_POISSON_MAX_MEAN;
    }
    if (is_usable) {
        memcpy(search->all_means + index * size, search->means, size * sizeof(double));
        memcpy(search->all_tilts + index * size, search->tilts, size * sizeof(double));
        search->shares[search->job->components++] = share;
    }
    return is_usable;
}

/* How far ln of the candidate's weight would be above that of the best point, at most. Its cost is
 * -ln of its probability. */
static double excess_weight(const struct search *search, double cost)
{
    const size_t size = search->source->fitter.data_size;
    double nearest = INFINITY;
    for (uint32_t index = 0; index < search->job->components; index++) {
        nearest =
            fmin(nearest, divergence(search, search->means, search->all_means + index * size));
    }
    return nearest - (cost - search->best_cost);
}

/* Follows the steps to a dominating point from `data`, and keeps those on the way that the mixture
 * would draw too seldom. */
static void explore(struct search *search)
{
    const struct gp_refit_job *job = search->job;
    bool goes_on = fit_both(search, search->data, job->low, job->high);
    for (int round = 0; goes_on && round < EXPLORING_ROUNDS; round++) {
        tilt_to_level(search, search->threshold);
        const double cost = divergence(search, search->means, job->means);
        goes_on = divergence(search, search->means,
                             search->all_means + search->source->fitter.data_size) > 0.5 &&
                  fit_both(search, search->means, job->low, job->high);
        if (goes_on && cost < search->best_cost + RELEVANT_COST &&
            search->held->deviance - search->free->deviance > 0.6 * search->threshold &&
            excess_weight(search, cost) > 0.5) {
            keep_candidate(search, 0.1 * gp_exp(-0.25 * fmax(cost - search->best_cost, 0)));
        }
    }
}

/* Starts from an excess in one bin alone, or for an exclusion a deficit. The bins are those that
 * the best point moves furthest. */
static int explore_bins(struct search *search)
{
    const struct gp_refit_job *job = search->job;
    const size_t size = search->source->fitter.data_size;
    const uint32_t bins = job->plan.bin_count;
    GP_SCOPED(gp_free_pointer) double *moves = NULL;
    GP_TRY(GP_ALLOCATE(moves, bins));
    for (uint32_t bin = 0; bin < bins; bin++) {
        moves[bin] = fabs(search->all_tilts[size + bin]);
    }
    for (int tried = 0; tried < MAX_EXPLORED_BINS && job->components < MAX_EXPLORED; tried++) {
        uint32_t bin = 0;
        for (uint32_t other = 1; other < bins; other++) {
            bin = moves[other] > moves[bin] ? other : bin;
        }
        if (!(moves[bin] > 0)) {
            break;
        }
        moves[bin] = 0;
        const double mean = job->means[bin];
        const double end = search->all_tilts[size + bin] < 0
                               ? 0
                               : mean + sqrt(mean * search->threshold) + search->threshold;
        struct gp_bisection count = {mean, end, .halvings = 12};
        while (gp_bisection_next(&count)) {
            gp_bisection_narrow(&count, gp_half_deviance(count.middle, mean) < search->threshold);
        }
        memcpy(search->data, job->means, size * sizeof(double));
        search->data[bin] = count.outside;
        explore(search);
    }
    return GP_OK;
}

/* Centres the candidate on `centre`, but for the items where that is within noise of `usual`. */
static void centre_candidate(const struct search *search, const double *centre, const double *usual)
{
    const size_t size = search->source->fitter.data_size;
    const double noise = gp_log((double)size / 4);
    for (size_t item = 0; item < size; item++) {
        const double own = search->job->means[item];
        const double precision = precision_of(&search->job->plan, item);
        const double mean = divergence_of(precision, centre[item], usual[item]) > noise
                                ? centre[item]
                                : usual[item];
        if (precision > 0 || own <= 0 || centre[item] == own) {
            search->means[item] = precision > 0 ? mean : own;
            search->tilts[item] = (mean - own) * precision;
        } else {
            search->tilts[item] = clamp_log(gp_log(fmax(mean, fmin(own, LEAST_MEAN)) / own));
            search->means[item] = own * gp_exp(search->tilts[item]);
        }
    }
}

static int cover_toy(void *context, size_t toy)
{
    struct search *search = context;
    const size_t origin = (size_t)gp_refit_component(&search->drawn_job, toy);
    gp_refit_draw(&search->drawn_job, toy, search->data, 1);
    centre_candidate(search, search->data,
                     search->all_means + origin * search->source->fitter.data_size);
    keep_candidate(search, GP_TOY_ADDED_SHARE);
    explore(search);
    return GP_OK;
}

static int draw_pilot(void *context, const struct gp_toy_pilot *pilot)
{
    struct search *search = context;
    struct gp_refit_job *job = search->job;
    const double total = gp_toy_total_of(search->shares, job->components);
    for (uint32_t index = 0; index < job->components; index++) {
        const double *means = search->all_means + index * search->source->fitter.data_size;
        search->shares[index] /= total;
        job->cumulative[index] = gp_toy_total_of(search->shares, index + 1);
        job->offsets[index] = gp_log(search->shares[index]) - search->best_cost -
                              divergence(search, job->means, means);
    }
    search->drawn_job = *job;
    search->drawn_job.key = gp_random_key(0, GP_DOMAIN_TOYS, pilot->stream);
    for (size_t toy = 0; toy < pilot->toys; toy++) {
        pilot->origins[toy] = (uint32_t)gp_refit_component(&search->drawn_job, toy);
    }
    const struct gp_refit_request request = {search->drawn_job, .threshold = search->threshold,
                                             .toys = {0, pilot->toys}, .weights = pilot->weights};
    struct gp_toy_engine engine = {.grace_until = pilot->deadline};
    return gp_refit_run(&search->source->runner, &engine, &request);
}

int gp_refit_propose(struct gp_toy_ensemble *ensemble, struct gp_refit_job *job, double threshold,
                     double *means, double *tilts)
{
    struct gp_refit_source *source = (struct gp_refit_source *)ensemble->source;
    const size_t size = source->fitter.data_size;
    GP_SCOPED(gp_free_pointer) double *memory = NULL;
    GP_TRY(GP_ALLOCATE(memory, 3 * size));
    struct search search = {source,
                            job,
                            threshold,
                            .held = &source->scratch[0],
                            .free = &source->scratch[1],
                            .all_means = means,
                            .all_tilts = tilts,
                            .shares = {levels[0].share},
                            .means = memory,
                            .tilts = memory + size,
                            .data = memory + 2 * size};
    const double alternative = first_alternative(&search, threshold);
    if (!(threshold > 0 && threshold < INFINITY && alternative < INFINITY)) {
        return GP_OK;
    }
    for (size_t index = 1; index < GP_COUNT_OF(levels); index++) {
        if (!find_dominating_point(&search, levels[index].level * threshold, alternative) ||
            !keep_candidate(&search, levels[index].share)) {
            return GP_OK;
        }
    }
    search.best_cost = divergence(&search, means + size, means);
    ensemble->log_unit = -search.best_cost;
    GP_TRY(explore_bins(&search));
    const struct gp_toy_adaptable mixture = {
        &search,          draw_pilot,    cover_toy,
        &job->components, search.shares, .toy_seconds = gp_refit_toy_seconds(&source->runner)};
    return gp_toy_adapt(&mixture, source->base.toys, &ensemble->weighted);
}
