#include "lib/likelihood/likelihood.h"

#include "lib/base/memory.h"
#include "lib/likelihood/names.h"

#include <string.h>

int gp_likelihood_add_channel(struct gp_likelihood *model, const char *name, uint32_t bins)
{
    const size_t index = model->channel_names.count;
    if (bins > GP_LIKELIHOOD_MAX_BINS - model->bins) {
        return GP_FAIL("a model may have at most %d bins", GP_LIKELIHOOD_MAX_BINS);
    }
    GP_TRY(GP_RESERVE(model->channel_ends, model->channel_capacity, index + 1));
    GP_TRY(gp_add_unique_name(&model->channel_names, "channels", name));
    model->bins += bins;
    model->channel_ends[index] = model->bins;
    return GP_OK;
}

int gp_likelihood_add_parameter(struct gp_likelihood *model, const char *name,
                                struct gp_model_parameter parameter)
{
    const size_t index = model->parameter_names.count;
    if (index == GP_LIKELIHOOD_MAX_PARAMETERS) {
        return GP_FAIL("a model may have at most %d parameters", GP_LIKELIHOOD_MAX_PARAMETERS);
    }
    GP_TRY(GP_RESERVE(model->parameters, model->parameter_capacity, index + 1));
    model->parameters[index] = parameter;
    return gp_add_unique_name(&model->parameter_names, "parameters", name);
}

static int count_terms(struct gp_likelihood *model, uint32_t bins)
{
    model->term_count += bins;
    return model->term_count <= GP_LIKELIHOOD_MAX_TERMS
               ? GP_OK
               : GP_FAIL("a model may have at most %d pairs of a bin and a sample or modifier",
                         GP_LIKELIHOOD_MAX_TERMS);
}

static int append_counts(struct gp_likelihood *model, const double *counts, uint32_t bins)
{
    GP_TRY(GP_RESERVE(model->counts, model->count_capacity, model->count_total + bins));
    memcpy(model->counts + model->count_total, counts, bins * sizeof *counts);
    model->count_total += bins;
    return GP_OK;
}

int gp_likelihood_add_sample(struct gp_likelihood *model, uint32_t first_bin, uint32_t bins,
                             const double *nominal)
{
    GP_TRY(count_terms(model, bins));
    GP_TRY(GP_RESERVE(model->samples, model->sample_capacity, model->sample_count + 1));
    model->samples[model->sample_count++] =
        (struct gp_sample){.first_bin = first_bin,
                           .bins = bins,
                           .nominal = model->count_total,
                           .first_modifier = model->modifier_count};
    return append_counts(model, nominal, bins);
}

int gp_likelihood_add_factor(struct gp_likelihood *model, struct gp_modifier factor)
{
    struct gp_sample *sample = &model->samples[model->sample_count - 1];
    GP_TRY(count_terms(model, sample->bins));
    GP_TRY(GP_RESERVE(model->modifiers, model->modifier_capacity, model->modifier_count + 1));
    model->modifiers[model->modifier_count++] = factor;
    sample->modifier_count++;
    return GP_OK;
}

int gp_likelihood_add_shift(struct gp_likelihood *model, uint32_t parameter, const double *down,
                            const double *up)
{
    const uint32_t bins = model->samples[model->sample_count - 1].bins;
    const struct gp_modifier shift = {GP_HISTOSYS, parameter, .counts = model->count_total};
    GP_TRY(gp_likelihood_add_factor(model, shift));
    GP_TRY(append_counts(model, down, bins));
    return append_counts(model, up, bins);
}

void gp_likelihood_free(struct gp_likelihood *model)
{
    gp_keys_free(&model->channel_names);
    gp_keys_free(&model->parameter_names);
    free(model->channel_ends);
    free(model->observed);
    free(model->parameters);
    free(model->covariance);
    free(model->samples);
    free(model->modifiers);
    free(model->counts);
    *model = (struct gp_likelihood){0};
}
