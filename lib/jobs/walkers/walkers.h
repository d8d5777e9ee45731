/* The whole job of independent walkers under Langevin dynamics. */
#pragma once

#include "lib/io/common_options.h"

#define GP_MAX_WALKERS 1e15
#define GP_MAX_STEP 1e14

enum {
    GP_MAX_VARIABLES = 64,
    GP_MAX_STATE = 2 * GP_MAX_VARIABLES, /* with their velocities */
    GP_MAX_COLUMN_PARAMETERS = 256,
    GP_MAX_MEANS = 256,
    GP_MAX_MEAN_CELLS = 1 << 20 /* rows times means */
};

/* The options' values. Where one is not given, a text is null and `mass`, `walkers` or `every` is
 * 0. */
struct gp_walker_options {
    const struct gp_common_options *common;
    struct gp_strings forces;
    const char *potential;
    struct gp_strings biases;
    struct gp_strings diffusions;
    bool is_stratonovich;
    const char *correlations;
    double mass;
    struct gp_strings walls;
    struct gp_strings periods;
    const char *variables;
    struct gp_strings parameters;
    struct gp_strings lets;
    uint64_t stream;
    double time_step;
    uint64_t steps;
    uint64_t from_step;
    bool is_continued; /* --from-step is given, perhaps as 0 */
    double temperature;
    double mobility;
    double sigma; /* negative to derive it from the temperature */
    uint64_t walkers;
    const char *start;
    uint64_t every;
    struct gp_strings means;
    const char *histogram;
    const char *histogram_of;
    bool tails;
    const char *until;
    const char *cross;
};

int gp_walkers_run(const struct gp_walker_options *options);

/* Prints the means or the histogram of the partials in the operands. */
int gp_walkers_merge(const struct gp_common_options *common, bool tails);
