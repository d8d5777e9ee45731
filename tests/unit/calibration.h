/* Judging error bars: how many estimates lie within 1.96 errors of the truth, and the furthest. */
#pragma once

#include "lib/jobs/toys/p_value.h"
#include "lib/stats/inference.h"
#include "tests/unit/check.h"

static inline double log_uniform(double low, double high)
{
    return low * pow(high / low, check_uniform());
}

struct tally {
    const char *name;
    int estimates;
    int covered;
    double worst; /* in errors */
    int bounds;
    int false_bounds;
};

/* Returns whether the estimate is near enough. */
static inline bool tally_pull(struct tally *tally, double pull)
{
    tally->estimates++;
    tally->covered += fabs(pull) <= 1.96;
    tally->worst = fmax(tally->worst, fabs(pull));
    return fabs(pull) <= 5;
}

/* The truth itself is good to a millionth. A 95% bound may fail, but not by a factor of 4. */
static inline bool tally_p(struct tally *tally, struct gp_toy_p_value found, double truth)
{
    if (found.kind == GP_TOY_UPPER_LIMIT) {
        tally->bounds++;
        tally->false_bounds += !(found.p >= truth);
        return 4 * found.p >= truth;
    }
    return tally_pull(tally, (found.p - truth) / (found.p * found.relative_error + 1e-6 * truth));
}

static inline void tally_add(struct tally *total, const struct tally *part)
{
    total->estimates += part->estimates;
    total->covered += part->covered;
    total->worst = fmax(total->worst, part->worst);
    total->bounds += part->bounds;
    total->false_bounds += part->false_bounds;
}

/* From 500 estimates on, 93% must be covered, and no more than 98%. With fewer, the share must be
 * one that a true 95% can give by luck. */
static inline void tally_check(const struct tally *tally, double max_bound_share)
{
    const uint64_t covered = (uint64_t)tally->covered;
    const uint64_t estimates = (uint64_t)tally->estimates;
    const double share = (double)covered / (double)estimates;
    fprintf(stderr,
            "%-16s %4d estimates, %5.1f%% covered, furthest %.1f errors; %d bounds, %d false\n",
            tally->name, tally->estimates, 100 * share, tally->worst, tally->bounds,
            tally->false_bounds);
    CHECK_THAT(estimates >= 500 ? share >= 0.93 && share <= 0.98
                                : gp_binomial_upper_bound(covered, estimates, 2e-4) >= 0.95,
               "%s: the error bars are wrong", tally->name);
    CHECK_THAT(tally->bounds <= max_bound_share * (tally->bounds + tally->estimates) &&
                   tally->false_bounds <= 1 + tally->bounds / 20,
               "%s: too many bounds, or false ones", tally->name);
}

struct trial_kind {
    const char *name;
    void (*try)(struct tally *tally, int index);
    int models; /* for each that is asked for */
    bool is_p;
};

static inline void calibrate(const struct trial_kind *kinds, size_t count, long models)
{
    struct tally all = {.name = "every p"};
    for (size_t kind = 0; kind < count; kind++) {
        struct tally tally = {.name = kinds[kind].name};
        for (int index = 0; index < models * kinds[kind].models; index++) {
            kinds[kind].try(&tally, index);
        }
        tally_check(&tally, 0.1);
        if (kinds[kind].is_p) {
            tally_add(&all, &tally);
        }
    }
    tally_check(&all, 0.05);
}

/* How many errors from `limit` the nearest strength lies at which the true CLs crosses the level,
 * to within 0.5; it is at most 1.96 just if the truth is. CLs jumps, and may cross several times.
 */
static inline double limit_pull(double (*true_cls)(void *problem, double strength), void *problem,
                                double limit, double error, double level)
{
    static const double pulls[] = {0.5, 1, 1.5, 1.96, 2.5, 3, 3.5, 4, 4.5, 5};
    const bool is_excluded = true_cls(problem, limit) < level;
    for (size_t index = 0; index < GP_COUNT_OF(pulls); index++) {
        for (int side = -1; side <= 1; side += 2) {
            const double strength = limit + side * pulls[index] * error;
            if ((strength > 0 && true_cls(problem, strength) < level) != is_excluded) {
                return pulls[index];
            }
        }
    }
    return INFINITY;
}
