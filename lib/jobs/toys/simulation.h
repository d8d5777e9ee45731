/* Builds a gp_toy_job and owns its arrays: one statistic, and one hypothesis to draw toys from. */
#pragma once

#include "kernels/toys/job.h"
#include "lib/likelihood/table_model.h"

/* The order is that of GP_TOY_STATISTIC_NAMES. The last two are those of refitted toys. */
enum gp_toy_statistic {
    GP_DEVIANCE,
    GP_PEARSON,
    GP_LLR,
    GP_FITMU,
    GP_BUMP,
    GP_KS,
    GP_AD,
    GP_PROFILE,
    GP_SATURATED
};

#define GP_TOY_STATISTIC_NAMES "deviance|pearson|llr|fitmu|bump|ks|ad|profile|saturated"

extern const char *const gp_toy_statistic_names[];

/* For llr, fitmu and profile: which hypothesis a large value rejects. */
enum gp_toy_test_kind {
    GP_TOY_DISCOVERY, /* background only: q, or q0 */
    GP_TOY_EXCLUSION, /* signal at tested_mu: -q, or qtilde */
    GP_TOY_TWO_SIDED  /* tested_mu from either side: Feldman-Cousins ordering; not llr */
};

struct gp_toy_test_spec {
    enum gp_toy_statistic statistic;
    enum gp_toy_test_kind kind;
    double tested_mu;   /* the signal strength that the statistic tests */
    double true_mu;     /* the signal strength that toys are drawn with */
    uint32_t min_width; /* of a bump's windows, in bins */
    uint32_t max_width;
    double min_background; /* floor on b in llr's formula; toys use the true b */
};

enum { GP_TOY_MAX_ARRAYS = 24, GP_TOY_MAX_WINDOWS = 20000000 };

/* An array that the job points to. The GPU backend uploads each, and patches the pointer. */
struct gp_toy_array {
    size_t pointer_offset;
    void *memory;
    size_t bytes;
};

/* A zeroed simulation is safe to close. */
struct gp_toy_simulation {
    const struct gp_table_model *model;
    struct gp_toy_test_spec spec;
    struct gp_toy_job job;
    struct gp_toy_array arrays[GP_TOY_MAX_ARRAYS];
    size_t array_count;
    size_t array_bytes; /* of them all */
    uint64_t toys; /* that a run will draw, for weighing a costly set-up; UINT64_MAX on opening */
    /* Rounding can make two equal statistics differ by rounding * (|value| + magnitude). */
    double rounding;
    double magnitude;
};

/* ks and ad test the shape alone, so their toys have the total of the observation, if there is one.
 * Before drawing toys, call gp_toy_use_plain_sampling or gp_toy_use_importance_sampling. */
int gp_toy_simulation_open(struct gp_toy_simulation *simulation, const struct gp_table_model *model,
                           const struct gp_toy_test_spec *spec);
void gp_toy_simulation_close(struct gp_toy_simulation *simulation);

double gp_toy_total_of(const double *counts, uint32_t bins);

/* Points `field`, a pointer of the job, and `writable` at `count` zeroed elements. */
#define GP_TOY_ARRAY(simulation, field, writable, count)                                           \
    (((writable) = gp_toy_array(simulation, &(field), count, sizeof *(writable))) ? GP_OK          \
                                                                                  : GP_FAILED)
void *gp_toy_array(struct gp_toy_simulation *simulation, const void *field, size_t count,
                   size_t size);

/* The statistic of a histogram of the model's bins. */
double gp_toy_evaluate(const struct gp_toy_simulation *simulation, const double *counts);

/* `value` less its rounding error, so that toys that tie with it count as extreme. */
double gp_toy_tie_threshold(const struct gp_toy_simulation *simulation, double value);

/* Sets the value from which toys are extreme. Bump toys then give a margin, not their value. */
int gp_toy_set_threshold(struct gp_toy_simulation *simulation, double value);

size_t gp_toy_window_count(const struct gp_toy_test *test);
