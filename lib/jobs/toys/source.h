/* Where toys come from. p-values, limits, intervals and distributions are all computed through this
 * interface. hybrid.c fills it for toys that are not refitted, and refit/ for those that are. */
#pragma once

#include "lib/jobs/toys/engine.h"

/* The observed statistic. Members that belong to another statistic are 0. */
struct gp_toy_observed {
    double value;
    bool is_impossible; /* the hypothesis under test cannot give the observation */
    double mu_hat;      /* fitmu and profile */
    uint64_t first_bin; /* bump, from 1 */
    uint64_t width;
};

/* The toys of one test. It is the first member of the source's own, larger struct. */
struct gp_toy_ensemble {
    struct gp_toy_source *source;
    struct gp_toy_test_spec spec;
    bool weighted;
    double log_unit;  /* of the weights */
    double log_bound; /* ln of a proven upper bound on p, or 0 */
};

enum gp_toy_sampling { GP_SAMPLE_PLAIN, GP_SAMPLE_BY_IMPORTANCE };

struct gp_toy_source_type {
    int (*observe)(struct gp_toy_source *source, const struct gp_toy_test_spec *spec,
                   struct gp_toy_observed *observed);

    /* Toys that reach `value` are extreme; it is NaN if they are not to be counted. If importance
     * sampling has no proposal for the test, the ensemble is not `weighted`, and cannot be run.
     * Close it even if this fails. */
    int (*open)(struct gp_toy_source *source, const struct gp_toy_test_spec *spec, double value,
                enum gp_toy_sampling sampling, struct gp_toy_ensemble **ensemble);
    void (*close)(struct gp_toy_ensemble *ensemble);

    /* As gp_toy_run. */
    int (*run)(struct gp_toy_engine *engine, const struct gp_toy_ensemble *ensemble,
               uint64_t stream, struct gp_span toys, struct gp_toy_sink sink);

    /* `value` less its numerical error, so that toys that tie with it count as extreme. */
    double (*tie_threshold)(const struct gp_toy_ensemble *ensemble, double value);

    /* Fails if no signal strength could give the observation. */
    int (*check_fittable)(const struct gp_toy_source *source);

    /* About the standard error of the strength, near that strength. Infinite with no signal. */
    double (*strength_scale)(struct gp_toy_source *source, double strength);

    /* These two are null if there are no asymptotic formulae. They give ln P(statistic >= value),
     * and ln CLs at `sigmas` in the background's band. */
    double (*asymptotic_log_p)(struct gp_toy_source *source, const struct gp_toy_test_spec *spec,
                               double value);
    double (*asymptotic_log_cls)(struct gp_toy_source *source, double strength, int sigmas);
};

/* The first member of each source's own struct. */
struct gp_toy_source {
    const struct gp_toy_source_type *type;
    uint32_t bins;
    uint32_t parameters;  /* that are fitted; 0 if toys are not refitted */
    double max_strength;  /* at which a bin's signal is the largest mean that can be drawn */
    uint32_t digest;      /* of the inputs, for partials */
    double toy_draws;     /* the work of a toy, roughly, in draws of one bin */
    uint64_t toys;        /* of a run, over all shards, for weighing a costly set-up */
    uint64_t failed_fits; /* outside the tails of the report, which count their own */
};

static inline void gp_toy_ensemble_close(struct gp_toy_ensemble *ensemble)
{
    if (ensemble) {
        ensemble->source->type->close(ensemble);
    }
}
