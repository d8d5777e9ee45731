#include "lib/cli/hmm_settings.h"

struct gp_hmm_settings gp_hmm_settings = {.split = GP_HMM_SPLIT_NONE,
                                          .unknown = GP_HMM_UNKNOWN_DEFAULT};

int gp_hmm_settings_source(const struct gp_command *command, struct gp_hmm_source *source)
{
    *source = (struct gp_hmm_source){.request = gp_main_input(&command->common),
                                     .split = gp_hmm_settings.split,
                                     .unknown = gp_hmm_settings.unknown};
    source->request.key = gp_hmm_settings.group;
    source->request.key_list = gp_hmm_settings.text_columns;
    if (command->common.input.raw.size > 0 && source->split == GP_HMM_SPLIT_BLANK) {
        return GP_FAIL_USAGE("--split blank needs text, since raw input has no blank lines");
    }
    return gp_refuse_together(command, "group", "split");
}

void gp_hmm_settings_note_needless(const struct gp_command *command,
                                   const struct gp_hmm_model *model)
{
    gp_note_no_effect(command, !gp_hmm_model_has(model, GP_HMM_CATEGORICAL), "unknown",
                      "on a model without symbols");
    gp_note_no_effect(command, gp_hmm_symbol_block(model), "decimal-comma", "on symbols");
}

int gp_hmm_settings_model(const struct gp_command *command, struct gp_hmm_model *model)
{
    const char *path = gp_hmm_settings.model;
    if (!path) {
        return GP_FAIL_USAGE("give a model with -m");
    }
    if (gp_reads_stdin(command->common.operands) && strcmp(path, "-") == 0) {
        return GP_FAIL_USAGE("the model and the observations cannot both come from stdin");
    }
    GP_TRY(gp_hmm_model_read(model, path, gp_hmm_settings.normalize));
    gp_hmm_settings_note_needless(command, model);
    return GP_OK;
}

int gp_hmm_settings_report(const struct gp_command *command, enum gp_hmm_report report)
{
    struct gp_hmm_source source;
    struct gp_hmm_model model = {0};
    struct gp_hmm_report_options options = gp_hmm_settings.report;
    const bool is_total = report == GP_HMM_LIKELIHOODS || report == GP_HMM_SCORES;
    GP_TRY(gp_hmm_settings_source(command, &source));
    if (gp_hmm_settings.text_columns && command->common.output.format >= GP_NPY) {
        return GP_FAIL_USAGE("--%s copies text, which needs -O tsv or csv",
                             report == GP_HMM_SEGMENTS ? "positions" : "keep");
    }
    gp_note_no_effect(command, is_total, "groups", "on the probability of a whole sequence");
    options.report = report;
    options.by_group &= !is_total;
    int status = gp_hmm_settings_model(command, &model);
    if (status == GP_OK && options.by_group && !model.group_of) {
        status = GP_FAIL_USAGE("--groups needs a model with a line such as \"groups: on on off\"");
    }
    if (status == GP_OK) {
        status = gp_hmm_report(&model, &source, &options, &command->common.output);
    }
    gp_hmm_model_free(&model);
    return status;
}
