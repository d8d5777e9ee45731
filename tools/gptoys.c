/* gptoys: significance and limits for binned counts, by toy Monte Carlo. */
#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/cli/model_options.h"
#include "lib/jobs/toys/summary.h"

#include <unistd.h>

enum { DEFAULT_REFITTED_TOYS = 10000 };

static struct gp_toy_analysis analysis = {
    .spec.tested_mu = 1, .budget.toys = 1000000, .confidence = 0.95, .cls_strength = 1};
static struct {
    bool profile;
    bool dump;
    bool each_row;
    bool tails;
    int under_signal;
    struct gp_histogram histogram;
    double *strengths;
    uint32_t strength_count;
} settings;

static int parse_histogram(const struct gp_option *option, const char *text)
{
    gp_histogram_free(option->target);
    return gp_histogram_parse(option->target, text, GP_EVEN_EDGES);
}

static int parse_scan(const struct gp_option *option, const char *text)
{
    (void)option;
    free(settings.strengths);
    settings.strengths = NULL;
    return gp_parse_grid(text, 0, GP_EVEN_EDGES, &settings.strengths, &settings.strength_count);
}

static int parse_windows(const struct gp_option *option, const char *text)
{
    struct gp_toy_test_spec *spec = option->target;
    const char *colon = strchr(text, ':');
    uint64_t min_width = 0;
    uint64_t max_width = 0;
    if (!colon || !gp_parse_count(text, (size_t)(colon - text), &min_width) ||
        !gp_parse_count(colon + 1, strlen(colon + 1), &max_width) || min_width < 1 ||
        min_width > max_width || max_width > GP_TABLE_MAX_BINS) {
        return GP_FAIL_USAGE("%s is not MIN:MAX with 1 <= MIN <= MAX <= %d",
                             gp_quote_string(text).text, GP_TABLE_MAX_BINS);
    }
    spec->min_width = (uint32_t)min_width;
    spec->max_width = (uint32_t)max_width;
    return GP_OK;
}

/* clang-format off */
static const struct gp_option options[] = {
    GP_MODEL_OPTIONS,
    {0, "profile", NULL, "refit the nuisances of -b in every toy, as -m does",
        .parse = gp_option_flag, .target = &settings.profile},
    {'n', "toys", "N", "how many toys (default: 1e6, or 1e4 if refitted)",
        .parse = gp_option_count, .target = &analysis.budget.toys, .lowest = 1, .highest = 1e15},
    {'t', "statistic", GP_TOY_STATISTIC_NAMES, "default: deviance; llr with -s; profile if refitted",
        .parse = gp_option_choice, .target = &analysis.spec.statistic},
    {0, "windows", "MIN:MAX", "a bump's widths in bins (default: 1:half, up to 20)",
        .parse = parse_windows, .target = &analysis.spec},
    {0, "method", GP_TOY_METHOD_NAMES, "auto: importance sampling for far tails",
        .parse = gp_option_choice, .target = &analysis.budget.method},
    {0, "precision", "R", "stop at this relative error, or at -n",
        .parse = gp_option_real, .target = &analysis.budget.precision, .lowest = 1e-9, .highest = 1},
    {0, "cls", NULL, "add CLs+b, CLb and CLs to the report",
        .parse = gp_option_flag, .target = &analysis.wants_cls},
    {0, "mu", "X", "the strength of --cls and --under sb (default: 1)",
        .parse = gp_option_real, .target = &analysis.cls_strength, .lowest = 1e-300, .highest = 1e300},
    {0, "limit", NULL, "add the CLs upper limit and its expected band",
        .parse = gp_option_flag, .target = &analysis.wants_limit},
    {0, "interval", NULL, "add the Feldman-Cousins interval",
        .parse = gp_option_flag, .target = &analysis.wants_interval},
    {0, "cl", "C", "their confidence level (default: 0.95)",
        .parse = gp_option_real, .target = &analysis.confidence, .lowest = 0.01, .highest = 1 - 1e-12},
    {0, "scan", "LO:HI:POINTS", "print CLs and its band at each signal strength",
        .parse = parse_scan},
    {0, "each-row", NULL, "print a p-value for each row of the input",
        .parse = gp_option_flag, .target = &settings.each_row},
    {0, "dump", NULL, "print every toy's statistic",
        .parse = gp_option_flag, .target = &settings.dump},
    {0, "hist", "LO:HI:BINS", "print the histogram of the toys' statistic",
        .parse = parse_histogram, .target = &settings.histogram},
    {0, "tails", NULL, "add rows for the values outside the bins",
        .parse = gp_option_flag, .target = &settings.tails},
    {0, "under", "b|sb", "draw those toys without or with the signal",
        .parse = gp_option_choice, .target = &settings.under_signal},
};
/* clang-format on */

static int check_combinations(const struct gp_command *command)
{
    GP_TRY(gp_refuse_together(command, "dump", "hist"));
    GP_TRY(gp_refuse_together(command, "dump hist", "each-row"));
    GP_TRY(gp_refuse_together(command, "dump hist each-row", "scan cls limit interval precision"));
    GP_TRY(gp_refuse_together(command, "scan", "cls limit interval"));
    GP_TRY(gp_refuse_together(command, "shard", "precision limit interval each-row"));
    GP_TRY(gp_require_with(command, "under", "dump hist"));
    GP_TRY(gp_require_with(command, "tails", "hist"));
    GP_TRY(gp_require_with(command, "cl", "limit interval scan"));
    GP_TRY(gp_require_with(command, "cls limit interval scan", "signal model"));
    GP_TRY(gp_require_with(command, "fix asimov", "profile " GP_PROFILE_OPTION_NAMES));
    GP_TRY(gp_refuse_together(command, "each-row", "profile " GP_PROFILE_OPTION_NAMES));
    if (analysis.budget.method >= GP_TOY_IMPORTANCE && gp_given(command, "dump hist each-row")) {
        return GP_FAIL_USAGE(
            "--dump, --hist and --each-row use plain toys, not --method importance or asymptotic");
    }
    const char *const counts[] = {gp_model_options.columns.background,
                                  gp_model_options.columns.signal};
    for (size_t index = 0; index < GP_COUNT_OF(counts); index++) {
        if (counts[index] && *counts[index] == '@' && settings.each_row) {
            return GP_FAIL_USAGE("with --each-row every column is a bin, so @COL cannot be used");
        }
    }
    return GP_OK;
}

static int choose_statistic(const struct gp_command *command)
{
    struct gp_toy_test_spec *spec = &analysis.spec;
    const bool has_signal = gp_given(command, "signal model");
    if (!gp_given(command, "statistic")) {
        spec->statistic = settings.profile               ? (has_signal ? GP_PROFILE : GP_SATURATED)
                          : gp_given(command, "windows") ? GP_BUMP
                          : has_signal                   ? GP_LLR
                                                         : GP_DEVIANCE;
    }
    const bool is_ratio =
        spec->statistic == GP_LLR || spec->statistic == GP_FITMU || spec->statistic == GP_PROFILE;
    spec->true_mu = settings.under_signal ? analysis.cls_strength : 0;
    if (settings.profile && !gp_toy_is_refitted(spec->statistic)) {
        return GP_FAIL_USAGE("a model that is refitted takes -t profile or saturated");
    }
    if (!settings.profile &&
        (gp_toy_is_refitted(spec->statistic) || analysis.budget.method == GP_TOY_BY_FORMULA)) {
        return GP_FAIL_USAGE(
            "-t profile, -t saturated and --method asymptotic need --profile or -m");
    }
    if ((is_ratio || settings.under_signal) && !has_signal) {
        return GP_FAIL_USAGE("llr, fitmu, profile and --under sb need a signal: give -s");
    }
    if (!is_ratio && gp_given(command, "cls limit interval scan")) {
        return GP_FAIL_USAGE("--cls, --limit, --interval and --scan need -t llr, fitmu or profile");
    }
    return spec->statistic != GP_BUMP && gp_given(command, "windows")
               ? GP_FAIL_USAGE("--windows needs -t bump")
               : GP_OK;
}

static void note_needless_options(const struct gp_command *command)
{
    const bool draws_signal = settings.under_signal || gp_given(command, "cls limit interval scan");
    const bool is_ratio = analysis.spec.statistic == GP_LLR || analysis.spec.statistic == GP_FITMU;
    const bool by_formula = analysis.budget.method == GP_TOY_BY_FORMULA;
    const bool uses_signal = draws_signal || settings.profile;
    gp_note_no_effect(command, !is_ratio && !uses_signal, "signal", "on this statistic");
    gp_note_no_effect(command, !uses_signal, "sig-syst", "on toys of the background alone");
    gp_note_no_effect(command, gp_given(command, "scan"), "cl", "with --scan");
    gp_note_no_effect(command, by_formula, "toys precision", "with --method asymptotic");
    gp_note_no_effect(command, !settings.under_signal && !analysis.wants_cls, "mu",
                      "without --cls or --under sb");
}

static int print_result(const struct gp_command *command)
{
    if (settings.each_row) {
        return gp_toy_print_each_row(&analysis);
    }
    if (settings.dump) {
        return gp_toy_print_values(&analysis);
    }
    if (gp_given(command, "hist")) {
        return gp_toy_print_histogram(&analysis, &settings.histogram, settings.tails);
    }
    return settings.strengths
               ? gp_toy_print_scan(&analysis, settings.strengths, settings.strength_count)
               : gp_toy_print_report(&analysis);
}

static int analyse_hybrid(const struct gp_command *command)
{
    enum gp_observation observation =
        settings.each_row ? GP_OBSERVATION_NONE : GP_OBSERVATION_REQUIRED;
    if (gp_model_options.observation_is_optional) {
        /* No observation is needed, so a terminal is not asked for one. */
        const bool has_input = command->common.operands.count > 0 || !isatty(STDIN_FILENO);
        observation = has_input ? GP_OBSERVATION_OPTIONAL : GP_OBSERVATION_NONE;
    }
    GP_TRY(gp_model_options_check(command));
    GP_TRY(gp_toy_analysis_read(&analysis, &gp_model_options.columns, observation));
    return print_result(command);
}

static int analyse_refitted(const struct gp_command *command, struct gp_model_source **models)
{
    const bool by_formula = analysis.budget.method == GP_TOY_BY_FORMULA;
    analysis.budget.toys = gp_given(command, "toys") ? analysis.budget.toys : DEFAULT_REFITTED_TOYS;
    gp_model_options.signal_is_optional = analysis.spec.statistic == GP_SATURATED;
    GP_TRY(gp_model_options_open(command, models));
    if (gp_model_source_patches(*models)->count > 0) {
        return gp_given(command, "scan dump hist")
                   ? GP_FAIL_USAGE(
                         "--scan, --dump and --hist take one patch of a set: give --patch-name")
                   : gp_toy_print_patches(&analysis, *models);
    }
    if (by_formula && gp_given(command, "shard") && !settings.strengths) {
        return GP_FAIL_USAGE("--method asymptotic has no toys for --shard to share out");
    }
    GP_TRY(gp_toy_analysis_fit(&analysis, *models, 0));
    return print_result(command);
}

static int run(const struct gp_command *command)
{
    if (command->merge) {
        GP_TRY(gp_refuse_together(command, "merge",
                                  GP_MODEL_OPTION_NAMES
                                  " profile toys statistic windows method precision cls mu limit "
                                  "interval cl scan each-row dump hist under"));
        gp_note_no_effect(command, true, GP_INPUT_OPTIONS, "with --merge");
        return gp_toy_print_merged(&command->common, settings.tails);
    }
    settings.profile |= gp_given(command, GP_PROFILE_OPTION_NAMES);
    gp_model_options.observation_is_optional = gp_given(command, "dump hist");
    GP_TRY(check_combinations(command));
    GP_TRY(choose_statistic(command));
    note_needless_options(command);
    analysis.common = &command->common;
    analysis.engine.seed = command->common.seed;
    analysis.budget.shard = command->common.shard;
    struct gp_model_source *models = NULL;
    const int status =
        settings.profile ? analyse_refitted(command, &models) : analyse_hybrid(command);
    gp_toy_analysis_close(&analysis);
    gp_model_source_close(models);
    return status;
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        .name = "gptoys",
        .usage = "usage: gptoys -m MODEL | -b COUNTS [OPTION]... [FILE]...\n"
                 "How surprising is an observed histogram? Counts the toy experiments that are\n"
                 "as extreme, and prints a p-value, CLs, a limit or an interval.\n",
        .examples = "  gptoys -m workspace.json -n 1e6                 # discovery, refitted\n"
                    "  cat obs.txt | gptoys -b bkg.txt                 # goodness of fit\n"
                    "  gptoys -c obs -b @bkg -t bump table.csv         # bump hunt\n"
                    "  echo 4 | gptoys -b 3.2 -s 1 --kappa 1.2 --limit # upper limit\n",
        .options = options,
        .option_count = GP_COUNT_OF(options),
        .offers = GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS |
                  GP_OFFERS_SEED | GP_OFFERS_SHARD | GP_OFFERS_MERGE,
        .run = run};
    return gp_tool_main(&tool, argument_count, arguments);
}
