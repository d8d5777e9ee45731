/* Random likelihoods for the fitter's tests, in each shape that its solver treats differently. */
#pragma once

#include "lib/base/memory.h"
#include "lib/likelihood/evaluate.h"
#include "tests/unit/check.h"

enum { MAX_BINS = 64, MAX_PARAMETERS = 128 };

struct shape {
    const char *name;
    uint32_t channels;
    uint32_t bins;   /* of each */
    uint32_t shared; /* nuisances that act on every channel */
    uint32_t local;  /* for each channel, nuisances that act on it and the next */
    bool per_bin;    /* each bin has a nuisance of its own */
    bool is_joint;   /* the bins have a covariance */
    double size;     /* about a bin's count */
};

static inline uint32_t add_nuisance(struct gp_likelihood *model,
                                    struct gp_model_parameter parameter)
{
    char name[16];
    snprintf(name, sizeof name, "x%zu", model->parameter_names.count);
    CHECK_OK(gp_likelihood_add_parameter(model, name, parameter));
    return (uint32_t)model->parameter_names.count - 1;
}

/* A normsys, a log-normal factor or a histosys, by turns. */
static inline void add_systematic(struct gp_likelihood *model, uint32_t parameter,
                                  const double *nominal, uint32_t bins)
{
    double down[MAX_BINS] = {0};
    double up[MAX_BINS] = {0};
    for (uint32_t bin = 0; bin < bins; bin++) {
        const double size = 0.2 * (check_uniform() - 0.3);
        down[bin] = nominal[bin] * (1 - size);
        up[bin] = nominal[bin] * (1 + size * (0.7 + 0.6 * check_uniform()));
    }
    const struct gp_modifier factor = {parameter % 3 ? GP_NORMSYS : GP_LOGNORMAL, parameter,
                                       down[0] / nominal[0], .up = up[0] / nominal[0]};
    CHECK_OK(parameter % 3 == 2 ? gp_likelihood_add_shift(model, parameter, down, up)
                                : gp_likelihood_add_factor(model, factor));
}

/* Sample 0 is the signal, 1 has a free normalisation, and 2 has the bins' own nuisances. */
static inline void add_sample(struct gp_likelihood *model, const struct shape *shape,
                              uint32_t channel, uint32_t sample)
{
    double nominal[MAX_BINS] = {0};
    for (uint32_t bin = 0; bin < shape->bins; bin++) {
        nominal[bin] =
            (sample ? shape->size / 2 : sqrt(shape->size)) * (0.2 + 1.6 * check_uniform());
    }
    CHECK_OK(gp_likelihood_add_sample(model, channel * shape->bins, shape->bins, nominal));
    if (sample < 2) {
        CHECK_OK(
            gp_likelihood_add_factor(model, (struct gp_modifier){GP_FACTOR, .parameter = sample}));
    } else if (shape->per_bin) {
        const uint32_t first = (uint32_t)model->parameter_names.count;
        for (uint32_t bin = 0; bin < shape->bins; bin++) {
            const struct gp_nuisance_term normal = {GP_NORMAL_CONSTRAINT, 1, .sigma = 0.1};
            const struct gp_nuisance_term poisson = {GP_POISSON_CONSTRAINT, 4, .tau = 4};
            add_nuisance(model, (struct gp_model_parameter){
                                    1, 1e-10, 10, .constraint = bin % 2 ? normal : poisson});
        }
        CHECK_OK(gp_likelihood_add_factor(model,
                                          (struct gp_modifier){GP_BIN_FACTOR, .parameter = first}));
    }
    for (uint32_t index = 0; index < shape->shared + 2 * shape->local; index++) {
        const uint32_t skipped = index < shape->shared ? 0 : channel * shape->local;
        add_systematic(model, 2 + index + skipped, nominal, shape->bins);
    }
}

static inline void add_covariance(struct gp_likelihood *model, double variance)
{
    const double one = 1;
    const uint32_t bins = model->bins;
    model->joint_count = bins;
    CHECK_OK(GP_ALLOCATE(model->covariance, (size_t)bins * bins));
    for (uint32_t bin = 0; bin < bins; bin++) {
        const struct gp_nuisance_term term = {GP_JOINT_CONSTRAINT, .sigma = sqrt(variance)};
        const uint32_t shift = add_nuisance(
            model, (struct gp_model_parameter){0, -INFINITY, INFINITY, .constraint = term});
        CHECK_OK(gp_likelihood_add_sample(model, bin, 1, &one));
        CHECK_OK(
            gp_likelihood_add_factor(model, (struct gp_modifier){GP_FACTOR, .parameter = shift}));
        for (uint32_t other = 0; other < bins; other++) {
            model->covariance[bin * bins + other] = variance * pow(0.5, abs((int)bin - (int)other));
        }
    }
}

static inline void start_values(const struct gp_likelihood *model, double *values)
{
    for (size_t index = 0; index < model->parameter_names.count; index++) {
        values[index] = model->parameters[index].start;
    }
}

/* One nuisance is fixed away from its centre. The observation is near the expectation. */
static inline struct gp_likelihood random_model(const struct shape *shape)
{
    struct gp_likelihood model = {0};
    add_nuisance(&model, (struct gp_model_parameter){1, 0, .high = INFINITY});
    add_nuisance(&model, (struct gp_model_parameter){1, 0.5, .high = 1.3});
    for (uint32_t index = 0; index < shape->shared + (shape->channels + 1) * shape->local;
         index++) {
        add_nuisance(&model,
                     (struct gp_model_parameter){
                         index ? 0 : 0.4, -5, 5, index == 0, {GP_NORMAL_CONSTRAINT, .sigma = 1}});
    }
    CHECK_OK(gp_likelihood_add_channel(&model, "all", shape->channels * shape->bins));
    for (uint32_t sample = 0; sample < 3 * shape->channels; sample++) {
        add_sample(&model, shape, sample / 3, sample % 3);
    }
    if (shape->is_joint) {
        add_covariance(&model, shape->size / 4);
    }
    double values[MAX_PARAMETERS];
    start_values(&model, values);
    CHECK_OK(GP_ALLOCATE(model.observed, model.bins));
    gp_likelihood_expected(&model, values, model.observed);
    for (uint32_t bin = 0; bin < model.bins; bin++) {
        const double noise = 3 * (check_uniform() - 0.5) * sqrt(model.observed[bin]);
        model.observed[bin] = fmax(0, round(model.observed[bin] + noise));
    }
    return model;
}
