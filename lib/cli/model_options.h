/* The options that describe a model, which gptoys and gpfit have in common. */
#pragma once

#include "lib/cli/tool.h"
#include "lib/likelihood/load.h"

#include <math.h>

extern struct gp_model_options gp_model_options;

/* Long names, for gp_given and its like: all the options, and those that only a refitted model has,
 * any of which implies --profile. */
#define GP_PROFILE_OPTION_NAMES "model bkg-err bkg-cov"
#define GP_MODEL_OPTION_NAMES                                                                      \
    GP_PROFILE_OPTION_NAMES " measurement poi patch patch-name fix asimov background signal "      \
                            "kappa bkg-syst sig-syst"

/* clang-format off */
#define GP_MODEL_OPTIONS \
    {'m', "model", "FILE", "a pyhf workspace or a Combine datacard", \
        .parse = gp_option_string, .target = &gp_model_options.model}, \
    {0, "measurement", "NAME", "the workspace's measurement (default: the first)", \
        .parse = gp_option_string, .target = &gp_model_options.measurement}, \
    {0, "poi", "NAME", "the parameter of interest (default: the model's)", \
        .parse = gp_option_string, .target = &gp_model_options.poi}, \
    {0, "patch", "FILE", "a JSON Patch or a patch set for the workspace", \
        .parse = gp_option_string, .target = &gp_model_options.patch}, \
    {0, "patch-name", "NAME", "the one patch of the set to apply", \
        .parse = gp_option_string, .target = &gp_model_options.patch_name}, \
    {'b', "background", "COUNTS", "expected counts: a file, @COL, or numbers and commas", \
        .parse = gp_option_string, .target = &gp_model_options.columns.background}, \
    {'s', "signal", "COUNTS", "the signal's expected counts, likewise", \
        .parse = gp_option_string, .target = &gp_model_options.columns.signal}, \
    {0, "kappa", "K", "log-normal factor on all the background; 1.2 is 20%", \
        .parse = gp_option_real, .target = &gp_model_options.columns.kappa, \
        .lowest = 1, .highest = GP_TABLE_FACTOR_LIMIT}, \
    {0, "bkg-syst", "FILE", "factors: a row a bin, a column a nuisance", \
        .parse = gp_option_string, .target = &gp_model_options.columns.background_factors}, \
    {0, "sig-syst", "FILE", "the same nuisances' factors on the signal", \
        .parse = gp_option_string, .target = &gp_model_options.columns.signal_factors}, \
    {0, "bkg-err", "COUNTS", "each bin's own absolute error on the background", \
        .parse = gp_option_string, .target = &gp_model_options.background_errors}, \
    {0, "bkg-cov", "FILE", "the background's covariance matrix", \
        .parse = gp_option_string, .target = &gp_model_options.background_covariance}, \
    {0, "fix", "NAME[=VALUE]", "hold parameters; wildcards match; repeatable", \
        .parse = gp_option_strings, .target = &gp_model_options.fixes}, \
    {0, "asimov", "MU", "observe the counts expected at this strength", \
        .parse = gp_option_real, .target = &gp_model_options.asimov_strength, \
        .lowest = -INFINITY, .highest = INFINITY}
/* clang-format on */

/* Checks their combinations, and completes gp_model_options. Set its `observation_is_optional`
 * first. Whether --fix and --asimov suit the method is left to the tool. */
int gp_model_options_check(const struct gp_command *command);

/* Checks them, and opens the model with the operands as its observation. Close the source even if
 * this fails. */
int gp_model_options_open(const struct gp_command *command, struct gp_model_source **source);
