/* What the targets for models share: whatever loads must be safe to evaluate. */
#pragma once

#include "lib/likelihood/evaluate.h"
#include "lib/likelihood/load.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

static inline void fuzz_check_model(const struct gp_likelihood *model)
{
    double *values = calloc(model->parameter_names.count, sizeof *values);
    double *expected = calloc(model->bins, sizeof *expected);
    fuzz_require(values && expected && model->poi == 0 && model->observed);
    for (size_t index = 1; index < model->parameter_names.count; index++) {
        const struct gp_model_parameter *parameter = &model->parameters[index];
        fuzz_require(parameter->low <= parameter->start && parameter->start <= parameter->high);
        values[index] = parameter->start;
    }
    gp_likelihood_expected(model, values, expected);
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        fuzz_require(expected[bin] >= 0 && isfinite(expected[bin]) && model->observed[bin] >= 0);
    }
    double twice_nll = 0;
    fuzz_require(gp_likelihood_twice_nll(model, values, &twice_nll) == GP_OK && !isnan(twice_nll));
    free(values);
    free(expected);
}

/* Builds the model, or one for each patch of a set. */
static inline void fuzz_models(const struct gp_model_options *options)
{
    struct gp_model_source *source = NULL;
    if (fuzz_succeeded(gp_model_source_open(&source, options, &(struct gp_read_request){0}))) {
        const size_t count = gp_model_source_patches(source)->count;
        for (size_t patch = 0; patch < (count ? count : 1); patch++) {
            struct gp_likelihood model;
            if (fuzz_succeeded(gp_model_source_build(source, patch, &model))) {
                fuzz_check_model(&model);
            }
            gp_likelihood_free(&model);
        }
    }
    gp_model_source_close(source);
}
