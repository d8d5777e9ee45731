/* Sampler parameters: a distribution's parameters, turned into the constants that its sampler
 * needs.
 *
 * The streams never change. A run's values are numbered from 0, row after row. An item is the 1, 2
 * or 4 values that are drawn together, and its number is the low half of a Philox counter. The high
 * half, the place, depends on the distribution, so that no two distributions share bits. */
#pragma once

#include "kernels/common/poisson.h"

/* These numbers go into the Philox counters, so they must never change. */
enum gp_dist_kind {
    GP_DIST_BITS = 0, /* four values an item */

    GP_DIST_UNIFORM = 1, /* two values an item */
    GP_DIST_NORMAL = 2,
    GP_DIST_LOGNORMAL = 3,
    GP_DIST_EXPONENTIAL = 4,
    GP_DIST_CAUCHY = 5,
    GP_DIST_LAPLACE = 6,
    GP_DIST_LOGISTIC = 7,
    GP_DIST_WEIBULL = 8,
    GP_DIST_PARETO = 9,
    GP_DIST_MVNORMAL = 10, /* standard normals, which are correlated afterwards */

    GP_DIST_GAMMA = 32, /* two values an item, made of gamma variates */
    GP_DIST_CHISQ = 33,
    GP_DIST_BETA = 34,
    GP_DIST_T = 35,

    GP_DIST_INT = 64, /* one value an item, an integer */
    GP_DIST_BERNOULLI = 65,
    GP_DIST_BINOMIAL = 66,
    GP_DIST_POISSON = 67,
    GP_DIST_GEOMETRIC = 68,
    GP_DIST_NEGBINOMIAL = 69,
    GP_DIST_DISCRETE = 70 /* its values may also be reals or text */
};

/* The distributions of a family share their code, and their number of values in an item. */
enum gp_dist_family { GP_FAMILY_BITS, GP_FAMILY_DIRECT, GP_FAMILY_GAMMA, GP_FAMILY_DISCRETE };

#define GP_DIST_FAMILY(kind)                                                                       \
    ((kind) == GP_DIST_BITS   ? GP_FAMILY_BITS                                                     \
     : (kind) < GP_DIST_GAMMA ? GP_FAMILY_DIRECT                                                   \
     : (kind) < GP_DIST_INT   ? GP_FAMILY_GAMMA                                                    \
                              : GP_FAMILY_DISCRETE)

GP_INLINE unsigned gp_values_per_item(enum gp_dist_family family)
{
    return family == GP_FAMILY_BITS ? 4 : family == GP_FAMILY_DISCRETE ? 1 : 2;
}

/* Everything that determines a stream, except the distribution's parameters. */
struct gp_stream {
    enum gp_dist_kind kind;
    uint64_t key;
    uint64_t place;  /* of an item's first block; more blocks take the next places */
    bool for_floats; /* uniform values are to be stored as floats */
};

GP_INLINE struct gp_stream gp_stream_for(enum gp_dist_kind kind, uint64_t seed, uint64_t number)
{
    struct gp_stream stream = {kind, seed, number, false};
    if (kind != GP_DIST_BITS) {
        stream.key = gp_random_key(seed, GP_DOMAIN_RAND, number);
        stream.place = 256 * (uint64_t)kind;
    }
    return stream;
}

union gp_parameter {
    double real;
    int64_t integer; /* the ends of int, and binomial's N */
};

/* A distribution's one or two parameters, as the user gave them. */
struct gp_parameters {
    union gp_parameter items[2];
};

/* A value is factor (low + u width), where `factor` is 2 if the whole width would overflow. */
struct gp_uniform_params {
    double low;
    double width;
    double factor;
    double least;
    double greatest;
    uint64_t dropped; /* the bits that a float lacks, or 0 */
};

/* Marsaglia and Tsang's d and c. A shape below 1 is drawn as shape + 1, times u^(1 / shape). */
struct gp_gamma_params {
    double shape;
    double d;
    double c;
};

/* The sampler counts the rarer outcome, whose mean is whole + fraction. */
struct gp_binomial_params {
    int64_t trials;
    bool counts_failures;
    double probability;
    int64_t whole;
    double fraction;
    double mass_at_zero;       /* for a small mean */
    struct gp_poisson_hat hat; /* for a large one */
};

/* Inversion with a guide table: row i is drawn for positions from ends[i - 1] up to ends[i]. */
struct gp_discrete_table {
    const uint64_t *ends;
    const uint64_t *values;
    const uint32_t *guide; /* the row of each multiple of 2^shift, and one more */
    uint64_t total;
    int shift;
};

/* A squeeze table decides most Poisson or binomial trials without computing a mass, and changes no
 * value. It has a cell for each range of the trial's first random word. For inversion, `least` and
 * `greatest` bound the count; for rejection, they bound the probability of acceptance. */
struct gp_squeeze_cell {
    float least;
    float greatest;
};

enum { GP_SQUEEZE_BITS = 11, GP_SQUEEZE_CELLS = 1 << GP_SQUEEZE_BITS };

struct gp_squeeze_table {
    const struct gp_squeeze_cell *cells; /* null if there is no table */
    bool inverts;
    struct gp_poisson_hat hat;
    int64_t whole; /* a trial's count is this plus an offset */
    double shift;
};

struct gp_sampler_params {
    struct gp_stream stream;
    double first; /* the real parameters, as gp_params_prepare leaves them */
    double second;
    struct gp_squeeze_table squeeze;
    union {
        struct gp_uniform_params uniform;
        struct gp_gamma_params gammas[2];
        struct gp_binomial_params binomial;
        struct gp_discrete_table discrete;
        struct gp_parameters ends; /* of int */
    };
};

/* Fills the GP_SQUEEZE_CELLS cells of a prepared Poisson or binomial sampler, which keeps them. */
void gp_squeeze_build(struct gp_sampler_params *params, struct gp_squeeze_cell *cells);

/* A multivariate normal vector is means + factor z, for standard normal z. */
struct gp_mvnormal_params {
    const double *means;
    const double *factor; /* `rank` columns of `stride` each, padded with zeros as `means` is */
    uint32_t size;
    uint32_t rank;
    uint32_t stride; /* a multiple of 8 */
};

enum { GP_MAX_MVNORMAL_SIZE = 2048 };
