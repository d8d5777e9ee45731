/* The likelihood of an observation in each state, and the statistics that training needs of it.
 *
 * Given the state, the likelihood is a product of terms. A term covers one column, or all the
 * columns of an mvnormal or mixture block. The .inc files have each family's
 * arithmetic, written once for SIMD vectors, scalars and the GPU. */
#pragma once

#include "kernels/common/poisson.h"
#include "kernels/hmm/extended.h"

enum gp_hmm_family_id {
    GP_HMM_CATEGORICAL,
    GP_HMM_GAUSSIAN,
    GP_HMM_POISSON,
    GP_HMM_MVNORMAL,
    GP_HMM_MIXTURE,
    GP_HMM_BERNOULLI,
    GP_HMM_NEGBINOMIAL,
    GP_HMM_GAMMA,
    GP_HMM_VONMISES,
    GP_HMM_SUPPLIED /* no block has this: the observations are log-likelihoods, one a state */
};

enum {
    GP_HMM_SMALL_COUNTS = 256, /* counts below this are looked up in tables */
    GP_HMM_MAX_MVNORMAL = 128, /* columns */
    GP_HMM_SMALL_MVNORMAL = 4,
    GP_HMM_ITEM_MULTIPLE = 32,
    GP_HMM_MAX_ITEMS = 256 /* observations in one call of the SIMD kernels */
};

#define GP_HMM_LOG_TWO_PI 1.8378770664093454836

/* A term's constants for one state, by family. `origin` is the point that moments are taken about:
 * it is near the mean, so that they stay accurate however far the values are from 0. */
struct gp_hmm_gaussian {
    double mean;
    double slope;    /* -1 / (2 variance) */
    double log_peak; /* -ln sqrt(2 pi variance) */
    double origin;
};

/* A mixture has, for each component, the log of its weight and then a Gaussian for each column. */
enum { GP_HMM_GAUSSIAN_CONSTANTS = sizeof(struct gp_hmm_gaussian) / sizeof(double) };

/* The entries of a lower triangle, which is stored row by row. */
#define GP_HMM_TRIANGLE(size) ((size) * ((size) + 1) / 2)

/* A view of an mvnormal's constants, which lie in this order. */
struct gp_hmm_mvnormal {
    int size;
    double log_peak;
    const double *means;
    const double *origins;
    const double *log_widths; /* ln(2 pi variance) of each column */
    const double *covariance; /* a triangle */
    const double *whitening;  /* likewise: the inverse of the Cholesky factor */
};

GP_INLINE struct gp_hmm_mvnormal gp_hmm_mvnormal_at(const double *constants, int size)
{
    const double *means = constants + 1;
    const struct gp_hmm_mvnormal normal = {size,
                                           constants[0],
                                           means,
                                           means + size,
                                           means + 2 * size,
                                           means + 3 * size,
                                           means + 3 * size + GP_HMM_TRIANGLE(size)};
    return normal;
}

#define GP_HMM_CONDITIONING_SIZE(size) (3 * (size) + GP_HMM_TRIANGLE(size))

struct gp_hmm_poisson {
    double rate;
    double log_rate;
};

struct gp_hmm_bernoulli {
    double log_zero;
    double log_one;
};

struct gp_hmm_negbinomial {
    double mean;
    double size;
    double offset; /* the part of a large count's log mass that does not depend on the count */
    double log_masses[GP_HMM_SMALL_COUNTS];
};

struct gp_hmm_gamma {
    double shape;
    double inverse_scale;
    double log_mean;
    double offset; /* shape ln(shape) - shape - ln Gamma(shape) */
};

struct gp_hmm_vonmises {
    double half_sine; /* of half the mean */
    double half_cosine;
    double kappa;
    double log_peak;
};

struct gp_hmm_term {
    enum gp_hmm_family_id family;
    int column; /* its first */
    int columns;
    int components;
    /* Where in the emitter's constants state 0's start, and how many each state has. A categorical
     * term has ln B as [symbol][state]. */
    size_t constants;
    size_t constant_count;
    size_t statistics; /* the number of its first statistic */
    size_t statistic_count;
    size_t levels; /* for negbinomial: where the count that each statistic stands for is listed */
};

struct gp_hmm_emitter {
    int states;
    int width; /* values in one observation */
    int term_count;
    const struct gp_hmm_term *terms;
    const double *constants; /* ln n! for the small counts, then those of the terms */
    size_t constant_count;
    size_t statistic_count; /* of each state; their sums are laid out as [statistic][state] */
    size_t scratch_size;    /* doubles that a GPU thread needs for an mvnormal or a mixture */
    double *scratch;        /* on the GPU, for every thread */
};

/* Observations side by side: `count` elements for each column, where an element is a double or a
 * SIMD vector. Log-likelihoods and weights likewise have `count` elements for each state. NaN is a
 * missing value, and symbols count from 0. */
#define GP_HMM_LANES(element) ((int)sizeof(element) / 8)
#define GP_HMM_MAX_COUNT(element)                                                                  \
    (GP_HMM_LANES(element) > 1 ? GP_HMM_MAX_ITEMS / GP_HMM_LANES(element) : 1)

/* Vectors go through a loop in groups, whose arithmetic can overlap. */
#define GP_HMM_GROUP(element) (GP_HMM_LANES(element) > 1 ? 4 : 1)

/* Declares an array whose size depends on the model. In a GPU thread's local memory the largest
 * would make the driver reserve gigabytes, so there it is the thread's part of the scratch. */
#ifdef __CUDACC__
#define GP_HMM_SCRATCH(emitter, element, name, count)                                              \
    element *name = (emitter)->scratch +                                                           \
                    ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * (emitter)->scratch_size
#define GP_HMM_UNROLL_SMALL
#else
#define GP_HMM_SCRATCH(emitter, element, name, count) element name[count]
#define GP_HMM_UNROLL_SMALL _Pragma("GCC unroll 4")
#endif

#define GP_GENERIC_BODY "kernels/hmm/items.inc"
#include "kernels/common/generic.h"

#define GP_GENERIC_BODY "kernels/hmm/mixture.inc"
#include "kernels/common/generic.h"

#define GP_GENERIC_BODY "kernels/hmm/mvnormal.inc"
#include "kernels/common/generic.h"

#define GP_GENERIC_BODY "kernels/hmm/densities.inc"
#include "kernels/common/generic.h"

#define GP_GENERIC_BODY "kernels/hmm/statistics.inc"
#include "kernels/common/generic.h"

/* For `count` observations as [column][count], in any order. `count` is at most GP_HMM_MAX_ITEMS,
 * and a multiple of four vectors, as GP_HMM_ITEM_MULTIPLE always is; pad with NaN. */
struct gp_hmm_emission_kernels {
    /* Writes [state][count], with the bits that gp_hmm_log_emission gives. */
    void (*logs)(const struct gp_hmm_emitter *emitter, const double *columns, size_t count,
                 double *logs);
    /* Adds their statistics, weighted by [state][count], to the sums. */
    void (*accumulate)(const struct gp_hmm_emitter *emitter, const double *columns,
                       const double *weights, size_t count, double *sums);
};

#ifndef __CUDACC__
GP_SIMD_DECLARE(struct gp_hmm_emission_kernels, gp_hmm_emission);
#endif

/* One observation's log-likelihoods in `count` states from `first`. */
GP_RARE void gp_hmm_row_logs(const struct gp_hmm_emitter *emitter, const double *row, int first,
                             int count, double *logs)
{
    gp_hmm_emission_logs(emitter, row, 1, first, count, logs);
}

GP_INLINE double gp_hmm_log_emission(const struct gp_hmm_emitter *emitter, const double *row,
                                     int state)
{
    double logarithm = 0;
    gp_hmm_row_logs(emitter, row, state, 1, &logarithm);
    return logarithm;
}

/* Writes a step's log-likelihoods less their maximum, and returns the maximum. */
GP_INLINE double gp_hmm_log_emissions(const struct gp_hmm_emitter *emitter, const double *row,
                                      double *logs)
{
    double top = -INFINITY;
    gp_hmm_row_logs(emitter, row, 0, emitter->states, logs);
    for (int state = 0; state < emitter->states; state++) {
        top = gp_larger(logs[state], top);
    }
    top = top > -INFINITY ? top : 0;
    for (int state = 0; state < emitter->states; state++) {
        logs[state] -= top;
    }
    return top;
}

/* Viterbi's scores are logarithms rounded to multiples of 2^-40. Their sums are then exact, so
 * paths with the same factors in another order tie, as they should. */
GP_INLINE double gp_hmm_score_of_log(double logarithm)
{
    return fabs(logarithm) < 0x1p12 ? rint(logarithm * 0x1p40) * 0x1p-40 : logarithm;
}

/* The exponent is scored separately, so that 0.5 * 0.2 ties with 0.1. */
GP_INLINE double gp_hmm_score(double probability)
{
    const struct gp_extended value = gp_extend(probability, 0);
    return value.exponent * gp_hmm_score_of_log(GP_LN2) +
           gp_hmm_score_of_log(gp_log(value.mantissa));
}
