#include "lib/cli/hmm_settings.h"

struct gp_hmm_settings gp_hmm_settings = {.split = GP_HMM_SPLIT_NONE,
                                          .unknown = GP_HMM_UNKNOWN_DEFAULT};

int gp_hmm_settings_source(const struct gp_command *command, struct gp_hmm_source *source)
{
    *source = (struct gp_hmm_source){gp_main_input(&command->common), gp_hmm_settings.split,
                                     gp_hmm_settings.unknown};
    source->request.key = gp_hmm_settings.group;
    if (command->common.input.raw.size > 0 && source->split == GP_HMM_SPLIT_BLANK) {
        return GP_FAIL_USAGE("--split blank needs text, since raw input has no blank lines");
    }
    return gp_refuse_together(command, "group", "split");
}

void gp_hmm_settings_note_needless(const struct gp_command *command, enum gp_hmm_emission emission)
{
    const bool has_symbols = emission == GP_HMM_CATEGORICAL;
    gp_note_no_effect(command, !has_symbols, "unknown", "on a model without symbols");
    gp_note_no_effect(command, has_symbols, "decimal-comma", "on symbols");
}

int gp_hmm_settings_model(const struct gp_command *command, struct gp_hmm_model *model)
{
    const char *path = gp_hmm_settings.model;
    bool reads_stdin = command->common.operands.count == 0;
    for (size_t index = 0; index < command->common.operands.count; index++) {
        reads_stdin |= strcmp(command->common.operands.items[index], "-") == 0;
    }
    if (!path) {
        return GP_FAIL_USAGE("give a model with -m");
    }
    if (reads_stdin && strcmp(path, "-") == 0) {
        return GP_FAIL_USAGE("the model and the observations cannot both come from stdin");
    }
    GP_TRY(gp_hmm_model_read(model, path, gp_hmm_settings.normalize));
    gp_hmm_settings_note_needless(command, model->emission);
    return GP_OK;
}

int gp_hmm_settings_report(const struct gp_command *command, enum gp_hmm_report report)
{
    struct gp_hmm_source source;
    GP_SCOPED(gp_hmm_model_free) struct gp_hmm_model model = {0};
    GP_TRY(gp_hmm_settings_source(command, &source));
    GP_TRY(gp_hmm_settings_model(command, &model));
    return gp_hmm_report(&model, &source, report, &command->common.output);
}
