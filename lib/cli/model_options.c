#include "lib/cli/model_options.h"

#include <string.h>

struct gp_model_options gp_model_options;

static size_t count_stdin(const char *const *paths, size_t count)
{
    size_t found = 0;
    for (size_t index = 0; index < count; index++) {
        found += paths[index] && strcmp(paths[index], "-") == 0;
    }
    return found;
}

static bool is_column(const char *counts)
{
    return counts && *counts == '@';
}

static bool main_input_is_stdin(const struct gp_strings *operands)
{
    const struct gp_model_options *options = &gp_model_options;
    if (operands->count > 0 || options->model) {
        return count_stdin(operands->items, operands->count) > 0;
    }
    return !(options->is_asimov || options->observation_is_optional) ||
           is_column(options->columns.background) || is_column(options->columns.signal) ||
           is_column(options->background_errors);
}

static int check_stdin(const struct gp_command *command)
{
    const struct gp_model_options *options = &gp_model_options;
    const char *const paths[] = {options->model,
                                 options->patch,
                                 options->columns.background,
                                 options->columns.signal,
                                 options->columns.background_factors,
                                 options->columns.signal_factors,
                                 options->background_errors,
                                 options->background_covariance};
    const size_t count = count_stdin(paths, GP_COUNT_OF(paths));
    if (count > 0 && main_input_is_stdin(&command->common.operands)) {
        return GP_FAIL_USAGE("stdin cannot hold the observation and another input too");
    }
    return count > 1 ? GP_FAIL_USAGE("stdin cannot hold two inputs") : GP_OK;
}

int gp_model_options_check(const struct gp_command *command)
{
    const bool has_operands = command->common.operands.count > 0;
    gp_model_options.is_asimov = gp_given(command, "asimov");
    GP_TRY(gp_refuse_together(command, "model",
                              "background signal kappa bkg-syst sig-syst bkg-err bkg-cov"));
    GP_TRY(gp_require_with(command, "measurement poi patch", "model"));
    GP_TRY(gp_require_with(command, "patch-name", "patch"));
    GP_TRY(gp_require_with(command, "sig-syst", "signal"));
    if (!gp_given(command, "model background")) {
        return GP_FAIL_USAGE("the expected counts are needed: give -b, or a model with -m");
    }
    if (gp_model_options.asimov_strength != 0 && !gp_given(command, "model signal")) {
        return GP_FAIL_USAGE("--asimov with a strength other than 0 needs a signal: give -s");
    }
    if (gp_model_options.model && gp_model_options.is_asimov && has_operands) {
        return GP_FAIL_USAGE("--asimov and a FILE cannot both replace the model's observation");
    }
    return check_stdin(command);
}

int gp_model_options_open(const struct gp_command *command, struct gp_model_source **source)
{
    const struct gp_read_request observation = gp_main_input(&command->common);
    *source = NULL;
    GP_TRY(gp_model_options_check(command));
    gp_note_no_effect(command, gp_model_options.model && observation.path_count == 0,
                      GP_INPUT_OPTIONS,
                      "without a FILE, since the model brings its own observation");
    return gp_model_source_open(source, &gp_model_options, &observation);
}
