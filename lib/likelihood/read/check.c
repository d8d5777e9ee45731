#include "lib/likelihood/read/check.h"

#include "kernels/common/poisson.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/likelihood/evaluate.h"

static int check_parameter(const struct gp_model_parameter *parameter)
{
    const struct gp_nuisance_term *term = &parameter->constraint;
    if (!(parameter->low <= parameter->start && parameter->start <= parameter->high)) {
        return GP_FAIL("starts at %s, outside its bounds of %s and %s",
                       gp_show(parameter->start).text, gp_show(parameter->low).text,
                       gp_show(parameter->high).text);
    }
    if (term->kind == GP_NORMAL_CONSTRAINT && !(term->sigma > 0 && isfinite(term->sigma))) {
        return GP_FAIL("has a sigma of %s, which must be finite and above 0",
                       gp_show(term->sigma).text);
    }
    if (term->kind != GP_POISSON_CONSTRAINT) {
        return GP_OK;
    }
    if (!(term->tau > 0 && isfinite(term->tau) && term->auxiliary >= 0)) {
        return GP_FAIL("has a Poisson constraint with the count %s and the factor %s",
                       gp_show(term->auxiliary).text, gp_show(term->tau).text);
    }
    return parameter->start > 0 || (parameter->start == 0 && term->auxiliary == 0)
               ? GP_OK
               : GP_FAIL("is at %s, which its Poisson constraint rules out",
                         gp_show(parameter->start).text);
}

int gp_check_parameters(const struct gp_likelihood *model)
{
    for (size_t index = 0; index < model->parameter_names.count; index++) {
        if (check_parameter(&model->parameters[index]) != GP_OK) {
            return GP_FAIL("the parameter %s %s",
                           gp_quote_string(gp_keys_text(&model->parameter_names, index)).text,
                           gp_message());
        }
    }
    return GP_OK;
}

/* Puts the bin's number and its channel before the current message. */
static int fail_in_bin(const struct gp_likelihood *model, uint32_t bin)
{
    size_t channel = 0;
    while (model->channel_ends[channel] <= bin) {
        channel++;
    }
    const char *name = gp_keys_text(&model->channel_names, channel);
    const uint32_t number = bin + 1 - (channel ? model->channel_ends[channel - 1] : 0);
    return strcmp(name, "-") == 0
               ? GP_FAIL("bin %u: %s", number, gp_message())
               : GP_FAIL("bin %u of %s: %s", number, gp_quote_string(name).text, gp_message());
}

int gp_checked_expected_counts(const struct gp_likelihood *model, double strength,
                               double **expected)
{
    double *values = NULL;
    GP_TRY(GP_ALLOCATE(*expected, model->bins));
    GP_TRY(GP_ALLOCATE(values, model->parameter_names.count));
    for (size_t index = 0; index < model->parameter_names.count; index++) {
        values[index] = index == model->poi ? strength : model->parameters[index].start;
    }
    gp_likelihood_expected(model, values, *expected);
    free(values);
    for (uint32_t bin = 0; bin < model->bins; bin++) {
        const double count = (*expected)[bin];
        if (!(count >= 0 && count <= GP_POISSON_MAX_MEAN)) {
            gp_set_message("at strength %s the expected count is %s, which is %s",
                           gp_show(strength).text, gp_show(count).text,
                           count < 0 ? "negative" : "not within 1e15");
            return fail_in_bin(model, bin);
        }
    }
    return GP_OK;
}

static void mark_nonzero(bool *marks, const double *counts, uint32_t bins)
{
    for (uint32_t bin = 0; bin < bins; bin++) {
        marks[bin] |= counts[bin] != 0;
    }
}

/* Marks the bins in which some sample, or a variation of it, is not 0. */
static void mark_filled_bins(const struct gp_likelihood *model, bool *is_filled)
{
    for (size_t index = 0; index < model->sample_count; index++) {
        const struct gp_sample *sample = &model->samples[index];
        bool *marks = is_filled + sample->first_bin;
        mark_nonzero(marks, model->counts + sample->nominal, sample->bins);
        for (size_t offset = 0; offset < sample->modifier_count; offset++) {
            const struct gp_modifier *modifier = &model->modifiers[sample->first_modifier + offset];
            if (modifier->kind == GP_HISTOSYS) {
                mark_nonzero(marks, model->counts + modifier->counts, sample->bins);
                mark_nonzero(marks, model->counts + modifier->counts + sample->bins, sample->bins);
            }
        }
    }
}

int gp_check_observation(const struct gp_likelihood *model)
{
    bool *is_filled = NULL;
    GP_TRY(GP_ALLOCATE(is_filled, model->bins));
    mark_filled_bins(model, is_filled);
    int status = GP_OK;
    for (uint32_t bin = 0; status == GP_OK && bin < model->bins; bin++) {
        const double count = model->observed[bin];
        if (count > 0x1p53 || (count > 0 && !is_filled[bin])) {
            gp_set_message("the count %s is %s", gp_show(count).text,
                           is_filled[bin] ? "over 2^53"
                                          : "impossible, as nothing is expected there");
            status = fail_in_bin(model, bin);
        }
    }
    free(is_filled);
    return status;
}
