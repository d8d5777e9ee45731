/* A binned likelihood, whatever file it came from: gptools-model(5). Each bin has a Poisson term,
 * whose mean is the sum of the samples that cover the bin. A sample is (nominal + shifts) times
 * factors, and each shift or factor is a modifier that depends on one parameter x. */
#pragma once

#include "lib/base/keys.h"

enum {
    GP_LIKELIHOOD_MAX_BINS = 1000000,
    GP_LIKELIHOOD_MAX_PARAMETERS = 1000000,
    GP_LIKELIHOOD_MAX_TERMS = 50000000 /* pairs of a bin and a sample or modifier that acts on it */
};

enum gp_constraint {
    GP_UNCONSTRAINED,
    GP_NORMAL_CONSTRAINT,  /* auxiliary ~ Normal(x, sigma) */
    GP_POISSON_CONSTRAINT, /* auxiliary ~ Poisson(tau x) */
    GP_JOINT_CONSTRAINT    /* jointly normal about 0: see `covariance` below */
};

struct gp_nuisance_term {
    enum gp_constraint kind;
    double auxiliary;
    double sigma; /* for the joint kind, the root of the variance */
    double tau;
};

struct gp_model_parameter {
    double start; /* and the value, if it is fixed */
    double low;   /* the bounds may be infinite */
    double high;
    bool is_fixed;
    struct gp_nuisance_term constraint;
};

enum gp_modifier_kind {
    GP_FACTOR,     /* x */
    GP_BIN_FACTOR, /* in the sample's bin i, the parameter i places after `parameter` */
    GP_NORMSYS,    /* HistFactory's interpolation between the factors `down` and `up` */
    GP_LOGNORMAL,  /* Combine's; it is up^x where down = 1 / up */
    GP_HISTOSYS    /* a shift */
};

struct gp_modifier {
    enum gp_modifier_kind kind;
    uint32_t parameter;
    double down; /* the factors at x = -1 and x = 1, both above 0 */
    double up;
    size_t counts; /* histosys: where `counts` has the sample at x = -1, and after it at x = 1 */
};

struct gp_sample {
    uint32_t first_bin;
    uint32_t bins;
    size_t nominal; /* its place in `counts` */
    size_t first_modifier;
    size_t modifier_count;
};

/* All zeros is an empty likelihood. The capacities are for GP_RESERVE. */
struct gp_likelihood {
    struct gp_keys channel_names;
    uint32_t *channel_ends; /* one past each channel's last bin */
    uint32_t bins;
    double *observed; /* for each bin; null if there is no observation */

    struct gp_keys parameter_names; /* its count is the number of parameters */
    struct gp_model_parameter *parameters;
    uint32_t poi; /* the parameter of interest: the signal strength */

    /* The parameters with a joint constraint are the last `joint_count`, and each is the only
     * modifier, a GP_FACTOR, of a one-bin sample of nominal 1. The matrix is row-major. */
    uint32_t joint_count;
    double *covariance;

    struct gp_sample *samples;
    size_t sample_count;
    struct gp_modifier *modifiers;
    size_t modifier_count;
    double *counts;
    size_t count_total;

    size_t channel_capacity;
    size_t parameter_capacity;
    size_t sample_capacity;
    size_t modifier_capacity;
    size_t count_capacity;
    size_t term_count;
};

/* These build a likelihood, and fail past its limits. */

/* Appends `bins` bins. The name must be new. */
int gp_likelihood_add_channel(struct gp_likelihood *model, const char *name, uint32_t bins);

/* The name must be new. The parameter's index is the count of parameters before the call. */
int gp_likelihood_add_parameter(struct gp_likelihood *model, const char *name,
                                struct gp_model_parameter parameter);

int gp_likelihood_add_sample(struct gp_likelihood *model, uint32_t first_bin, uint32_t bins,
                             const double *nominal);

/* These two modify the sample that was added last. */
int gp_likelihood_add_factor(struct gp_likelihood *model, struct gp_modifier factor);
int gp_likelihood_add_shift(struct gp_likelihood *model, uint32_t parameter, const double *down,
                            const double *up);

void gp_likelihood_free(struct gp_likelihood *model);
