/* Sampler parameters: a distribution's parameters, turned into the constants that its sampler
 * needs.
 *
 * The streams never change. A run's values are numbered from 0, row after row. An item is the 1, 2
 * or 4 values, or the vector, that are drawn together, and its number is the low half of a Philox
 * counter. The high half, the place, depends on the distribution, so that no two distributions
 * share bits. */
#pragma once

#include "kernels/common/gamma.h"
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
    GP_DIST_TRIANGULAR = 11,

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
    GP_DIST_DISCRETE = 70, /* its values may also be reals or text */
    GP_DIST_HYPERGEOMETRIC = 71,

    GP_DIST_TRUNCNORMAL = 96, /* one value an item, a real from rejection trials */
    GP_DIST_VONMISES = 97,
    GP_DIST_PDF = 98,
    GP_DIST_F = 99,

    GP_DIST_SPHERE = 128, /* one vector an item */
    GP_DIST_DIRICHLET = 129,
    GP_DIST_MULTINOMIAL = 130
};

/* The distributions of a family share their code, and their number of values in an item. */
enum gp_dist_family {
    GP_FAMILY_BITS,
    GP_FAMILY_DIRECT,
    GP_FAMILY_GAMMA,
    GP_FAMILY_DISCRETE,
    GP_FAMILY_TRIALS,
    GP_FAMILY_VECTOR
};

#define GP_DIST_FAMILY(kind)                                                                       \
    ((kind) == GP_DIST_BITS         ? GP_FAMILY_BITS                                               \
     : (kind) < GP_DIST_GAMMA       ? GP_FAMILY_DIRECT                                             \
     : (kind) < GP_DIST_INT         ? GP_FAMILY_GAMMA                                              \
     : (kind) < GP_DIST_TRUNCNORMAL ? GP_FAMILY_DISCRETE                                           \
     : (kind) < GP_DIST_SPHERE      ? GP_FAMILY_TRIALS                                             \
                                    : GP_FAMILY_VECTOR)

/* Not for GP_FAMILY_VECTOR. */
GP_INLINE unsigned gp_values_per_item(enum gp_dist_family family)
{
    return family == GP_FAMILY_BITS ? 4 : family >= GP_FAMILY_DISCRETE ? 1 : 2;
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
    int64_t integer; /* for a parameter that must be a whole number */
};

enum { GP_MAX_PARAMETERS = 4 };

/* A distribution's parameters, as the user gave them. */
struct gp_parameters {
    union gp_parameter items[GP_MAX_PARAMETERS];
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

/* A hypergeometric value is origin + sign * count, where the count is of the marked balls among
 * those drawn. Its mean is whole + fraction. */
struct gp_urn_params {
    int64_t total;
    int64_t marked;
    int64_t drawn;
    int64_t origin;
    int64_t sign;
    int64_t whole;
    double fraction;
    double mass_at_zero;       /* for a small mean */
    struct gp_poisson_hat hat; /* for a large one */
};

struct gp_triangular_params {
    double low;
    double high;
    double left; /* the probability below the mode */
    double right;
};

enum gp_proposal { GP_PROPOSE_NORMAL, GP_PROPOSE_UNIFORM, GP_PROPOSE_EXPONENTIAL };

/* A value is origin + scale z, for z from `start` to `width` further. */
struct gp_truncnormal_params {
    enum gp_proposal proposal;
    double low;
    double high;
    double origin;
    double scale;
    double start;
    double end; /* for the normal proposal */
    double width;
    double distance;  /* of the origin from the mean, in standard deviations */
    double mean_step; /* of the exponential proposal */
};

struct gp_vonmises_params {
    double scale; /* of the Cauchy proposal */
    double offset;
};

/* A density as cells, each with a straight line across it. */
struct gp_pdf_table {
    /* For each cell its lower edge and `left`, the density there over the sum of the densities at
     * its two edges; then the last upper edge. */
    const double *nodes;
    /* Walker's alias table. An entry's low bits are the alias, and its high bits the probability
     * that the cell itself is taken. */
    const uint64_t *aliases;
    uint64_t cells; /* a power of two */
};

/* A class of a multinomial, against all the later classes together. */
struct gp_class_params {
    double probability; /* of the rarer of the two */
    double odds;
    double log_complement;
    bool counts_others; /* the later classes are the rarer */
};

union gp_component_params {
    double given;
    struct gp_gamma_params gamma; /* of dirichlet */
    struct gp_class_params share; /* of multinomial */
};

struct gp_vector_params {
    const union gp_component_params *components; /* null for sphere */
    uint32_t size;
    bool has_small_shape; /* below 1 */
    bool counts_as_reals; /* for a histogram on the GPU */
};

enum { GP_MAX_VECTOR_SIZE = 100000 };

/* Inversion with a guide table: row i is drawn for positions from ends[i - 1] up to ends[i]. */
struct gp_discrete_table {
    const uint64_t *ends;
    const uint64_t *values;
    const uint32_t *guide; /* the row of each multiple of 2^shift, and one more */
    uint64_t total;
    int shift;
};

/* A squeeze table decides most Poisson, binomial or hypergeometric trials without computing a mass,
 * and changes no value. It has a cell for each range of the trial's first random word. For
 * inversion, `least` and `greatest` bound the count; for rejection, they bound the probability of
 * acceptance. */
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
        struct gp_urn_params urn;
        struct gp_triangular_params triangular;
        struct gp_truncnormal_params truncnormal;
        struct gp_vonmises_params vonmises;
        struct gp_pdf_table pdf;
        struct gp_vector_params vector;
        struct gp_parameters ends; /* of int */
    };
};

GP_INLINE bool gp_takes_squeeze(enum gp_dist_kind kind)
{
    return kind == GP_DIST_POISSON || kind == GP_DIST_BINOMIAL || kind == GP_DIST_HYPERGEOMETRIC;
}

/* Fills the GP_SQUEEZE_CELLS cells of a prepared sampler of such a kind, which keeps them. */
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
