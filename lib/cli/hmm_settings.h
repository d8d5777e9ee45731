/* The options that the HMM tools have in common. */
#pragma once

#include "lib/cli/tool.h"
#include "lib/jobs/hmm/output/report.h"

struct gp_hmm_settings {
    const char *model;
    bool normalize;
    const char *group;
    enum gp_hmm_split split;
    enum gp_hmm_unknown unknown;
    const char *text_columns; /* of --keep, --positions or --labels */
    struct gp_hmm_report_options report;
};

extern struct gp_hmm_settings gp_hmm_settings;

/* clang-format off */
#define GP_HMM_OPTIONS \
    {'m', "model", "FILE", "the model; see gptools-hmm(5)", \
        .parse = gp_option_string, .target = &gp_hmm_settings.model}, \
    {0, "normalize", NULL, "rescale the model's rows to sum to 1", \
        .parse = gp_option_flag, .target = &gp_hmm_settings.normalize}, \
    {0, "split", "line|blank", "each line, or each blank line, starts a sequence", \
        .parse = gp_option_choice, .target = &gp_hmm_settings.split}, \
    {'g', "group", "COL", "rows with one key in this column are a sequence", \
        .parse = gp_option_string, .target = &gp_hmm_settings.group}, \
    {0, "unknown", "missing|error", "what a symbol outside the alphabet is", \
        .parse = gp_option_choice, .target = &gp_hmm_settings.unknown}

#define GP_HMM_REPORT_OPTIONS \
    {0, "groups", NULL, "results by the model's groups of states", \
        .parse = gp_option_flag, .target = &gp_hmm_settings.report.by_group}, \
    {0, "keep", "LIST", "end each step's row with these input columns", \
        .parse = gp_option_string, .target = &gp_hmm_settings.text_columns}
/* clang-format on */

/* Checks the options, and says where the observations come from. */
int gp_hmm_settings_source(const struct gp_command *command, struct gp_hmm_source *source);

/* Notes the options that have no effect on such a model. gp_hmm_settings_model calls it. */
void gp_hmm_settings_note_needless(const struct gp_command *command,
                                   const struct gp_hmm_model *model);

/* Reads the model of -m. Free it even if this fails. */
int gp_hmm_settings_model(const struct gp_command *command, struct gp_hmm_model *model);

/* Reads the model and the observations, and prints the report. */
int gp_hmm_settings_report(const struct gp_command *command, enum gp_hmm_report report);
