/* A kernel's job with the memory behind it: one statistic, and one hypothesis to draw toys from. */
#ifndef GP_TOYS_SIMULATION_H
#define GP_TOYS_SIMULATION_H

#include "kernels/toys/job.h"
#include "lib/likelihood/table_model.h"

/* The order is that of GP_TOY_STATISTIC_NAMES. */
enum gp_toy_statistic { GP_DEVIANCE, GP_PEARSON, GP_LLR, GP_FITMU, GP_BUMP, GP_KS, GP_AD };

#define GP_TOY_STATISTIC_NAMES "deviance|pearson|llr|fitmu|bump|ks|ad"

extern const char *const gp_toy_statistic_names[];

/* For llr and fitmu: what large values speak against. */
enum gp_toy_test_kind {
    GP_TOY_DISCOVERY, /* q, or q0 */
    GP_TOY_EXCLUSION, /* -q, or qtilde */
    GP_TOY_TWO_SIDED  /* fitmu alone: Feldman and Cousins's ordering, two-sided */
};

struct gp_toy_test_spec {
    enum gp_toy_statistic statistic;
    enum gp_toy_test_kind kind;
    double tested_mu; /* the signal strength in the statistic */
    double true_mu;   /* that in the toys */
    uint32_t min_width;
    uint32_t max_width;
    double min_background; /* in llr's formula; the toys keep the true one */
};

enum { GP_TOY_MAX_ARRAYS = 24, GP_TOY_MAX_WINDOWS = 20000000 };

/* An array that a pointer of the job leads to. The list is what the GPU needs a copy of. */
struct gp_toy_array {
    size_t pointer_offset;
    void *memory;
    size_t bytes;
};

/* All zeros may be closed. */
struct gp_toy_simulation {
    const struct gp_table_model *model;
    struct gp_toy_test_spec spec;
    struct gp_toy_job job;
    struct gp_toy_array arrays[GP_TOY_MAX_ARRAYS];
    size_t array_count;
    size_t array_bytes; /* of them all */
    /* Two equal values can differ by rounding * (|value| + magnitude) as computed. */
    double rounding;
    double magnitude;
};

/* Makes the statistic and the means. A way of sampling must be chosen before toys are drawn. */
int gp_toy_simulation_open(struct gp_toy_simulation *simulation, const struct gp_table_model *model,
                           const struct gp_toy_test_spec *spec);
void gp_toy_simulation_close(struct gp_toy_simulation *simulation);

/* Points `field`, a pointer of the job, and `writable` at `count` zeroed elements. */
#define GP_TOY_ARRAY(simulation, field, writable, count)                                           \
    (((writable) = gp_toy_array(simulation, &(simulation)->job.field, count, sizeof *(writable)))  \
         ? GP_OK                                                                                   \
         : GP_FAILED)
void *gp_toy_array(struct gp_toy_simulation *simulation, const void *field, size_t count,
                   size_t size);

/* The statistic of a histogram of the model's bins. */
double gp_toy_evaluate(const struct gp_toy_simulation *simulation, const double *counts);

/* The least computed value that may be a tie with `value`. */
double gp_toy_tie_threshold(const struct gp_toy_simulation *simulation, double value);

/* From now on toys are only tested for reaching `value`, which can be quicker than finding theirs.
 */
int gp_toy_set_threshold(struct gp_toy_simulation *simulation, double value);

size_t gp_toy_window_count(const struct gp_toy_test *test);

#endif
