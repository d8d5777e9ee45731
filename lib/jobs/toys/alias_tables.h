/* Alias tables for toys whose means are the same in every toy. */
#pragma once

#include "lib/jobs/toys/simulation.h"

/* The largest table fits the shared memory of any GPU, and serves means up to about 1e5. */
enum { GP_TOY_MAX_SLOTS = 4096 };

/* An exponential tilt of the tables' probabilities, for importance sampling. */
struct gp_toy_tilt {
    const double *means; /* null for the model's */
    double theta;        /* each probability is multiplied by exp(theta min(term, cap)) */
    double cap;
    const double *log_norms; /* ln of each bin's normaliser; null if theta is 0 */
    double depth;            /* with log_norms: counts less likely than exp(-depth) are left out */
};

struct gp_toy_support {
    double lowest;
    double count;
};

/* The range of counts whose Poisson probability is at least exp(-depth). */
struct gp_toy_support gp_toy_support(double mean, double depth);

/* Untilted bins that are too wide, past 1 GiB of tables, or in a large job of few toys, get none
 * and are drawn directly. */
int gp_toy_build_tables(struct gp_toy_simulation *simulation, const struct gp_toy_tilt *tilt);

/* Prepares for unweighted toys: builds the tables, unless nuisances vary the means. */
int gp_toy_use_plain_sampling(struct gp_toy_simulation *simulation);
