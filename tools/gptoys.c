/* gptoys: significance and limits for binned counts, by toy Monte Carlo. */
#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/cli/tool.h"
#include "lib/jobs/toys/analysis.h"

#include <unistd.h>

static struct gp_toy_analysis analysis = {
    .spec.tested_mu = 1, .budget.toys = 1000000, .confidence = 0.95};
static struct gp_table_sources sources;
static struct {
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
    return gp_histogram_parse(option->target, text);
}

static int parse_scan(const struct gp_option *option, const char *text)
{
    (void)option;
    free(settings.strengths);
    settings.strengths = NULL;
    return gp_parse_grid(text, 0, &settings.strengths, &settings.strength_count);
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
    {'b', "background", "COUNTS", "expected counts: a file, @COL, or numbers and commas",
        .parse = gp_option_string, .target = &sources.background},
    {'s', "signal", "COUNTS", "the signal's expected counts, likewise",
        .parse = gp_option_string, .target = &sources.signal},
    {'n', "toys", "N", "how many toys (default: 1e6)",
        .parse = gp_option_count, .target = &analysis.budget.toys, .lowest = 1, .highest = 1e15},
    {'t', "statistic", GP_TOY_STATISTIC_NAMES, "default: deviance, or llr with -s",
        .parse = gp_option_choice, .target = &analysis.spec.statistic},
    {0, "windows", "MIN:MAX", "a bump's widths in bins (default: 1:half, up to 20)",
        .parse = parse_windows, .target = &analysis.spec},
    {0, "method", GP_TOY_METHOD_NAMES, "auto: importance sampling for far tails",
        .parse = gp_option_choice, .target = &analysis.budget.method},
    {0, "precision", "R", "stop at this relative error, or at -n",
        .parse = gp_option_real, .target = &analysis.budget.precision, .lowest = 1e-9, .highest = 1},
    {0, "kappa", "K", "log-normal factor on all the background; 1.2 is 20%",
        .parse = gp_option_real, .target = &sources.kappa, .lowest = 1, .highest = GP_TABLE_FACTOR_LIMIT},
    {0, "bkg-syst", "FILE", "factors: a row a bin, a column a nuisance",
        .parse = gp_option_string, .target = &sources.background_factors},
    {0, "sig-syst", "FILE", "the same nuisances' factors on the signal",
        .parse = gp_option_string, .target = &sources.signal_factors},
    {0, "cls", NULL, "add CLs+b, CLb and CLs to the report",
        .parse = gp_option_flag, .target = &analysis.wants_cls},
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
    GP_TRY(gp_require_with(command, "cls limit interval scan sig-syst", "signal"));
    if (analysis.budget.method == GP_TOY_IMPORTANCE && gp_given(command, "dump hist each-row")) {
        return GP_FAIL_USAGE(
            "--dump, --hist and --each-row use plain toys, not --method importance");
    }
    return sources.background ? GP_OK : GP_FAIL_USAGE("the expected counts are needed: give -b");
}

static int check_sources(const struct gp_command *command)
{
    const char *const files[] = {sources.background, sources.signal, sources.background_factors,
                                 sources.signal_factors};
    for (size_t index = 0; index < GP_COUNT_OF(files); index++) {
        if (files[index] && strcmp(files[index], "-") == 0 && command->common.operands.count == 0 &&
            !gp_given(command, "dump hist")) {
            return GP_FAIL_USAGE("stdin cannot hold the observation and another input too");
        }
        if (files[index] && *files[index] == '@' && settings.each_row) {
            return GP_FAIL_USAGE("with --each-row every column is a bin, so @COL cannot be used");
        }
    }
    return GP_OK;
}

static int choose_statistic(const struct gp_command *command)
{
    struct gp_toy_test_spec *spec = &analysis.spec;
    if (!gp_given(command, "statistic")) {
        spec->statistic = gp_given(command, "windows") ? GP_BUMP
                          : sources.signal             ? GP_LLR
                                                       : GP_DEVIANCE;
    }
    const bool is_ratio = spec->statistic == GP_LLR || spec->statistic == GP_FITMU;
    spec->true_mu = settings.under_signal;
    if ((is_ratio || settings.under_signal) && !sources.signal) {
        return GP_FAIL_USAGE("llr, fitmu and --under sb need a signal: give -s");
    }
    if (!is_ratio && gp_given(command, "cls limit interval scan")) {
        return GP_FAIL_USAGE("--cls, --limit, --interval and --scan need -t llr or fitmu");
    }
    return spec->statistic != GP_BUMP && gp_given(command, "windows")
               ? GP_FAIL_USAGE("--windows needs -t bump")
               : GP_OK;
}

static int analyse(const struct gp_command *command)
{
    if (settings.each_row) {
        GP_TRY(gp_toy_analysis_read(&analysis, &sources, GP_OBSERVATION_NONE));
        return gp_toy_print_each_row(&analysis);
    }
    if (gp_given(command, "dump hist")) {
        /* These need no observation, so a terminal is not asked for one. */
        const bool has_input = command->common.operands.count > 0 || !isatty(STDIN_FILENO);
        GP_TRY(gp_toy_analysis_read(&analysis, &sources,
                                    has_input ? GP_OBSERVATION_OPTIONAL : GP_OBSERVATION_NONE));
        return settings.dump
                   ? gp_toy_print_values(&analysis)
                   : gp_toy_print_histogram(&analysis, &settings.histogram, settings.tails);
    }
    GP_TRY(gp_toy_analysis_read(&analysis, &sources, GP_OBSERVATION_REQUIRED));
    return settings.strengths
               ? gp_toy_print_scan(&analysis, settings.strengths, settings.strength_count)
               : gp_toy_print_report(&analysis);
}

static int run(const struct gp_command *command)
{
    if (command->merge) {
        GP_TRY(gp_refuse_together(
            command, "merge",
            "background signal toys statistic windows method precision kappa bkg-syst sig-syst cls "
            "limit interval cl scan each-row dump hist under"));
        return gp_toy_print_merged(&command->common, settings.tails);
    }
    GP_TRY(check_combinations(command));
    GP_TRY(check_sources(command));
    GP_TRY(choose_statistic(command));
    analysis.common = &command->common;
    const int status = analyse(command);
    gp_toy_analysis_close(&analysis);
    return status;
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        .name = "gptoys",
        .usage = "usage: gptoys -b COUNTS [OPTION]... [FILE]...\n"
                 "How surprising is an observed histogram? Counts the toy experiments that are\n"
                 "as extreme, and prints a p-value, CLs, a limit or an interval.\n",
        .examples = "  cat obs.txt | gptoys -b bkg.txt                 # goodness of fit\n"
                    "  gptoys -b bkg.txt -s sig.txt -n 1e9 obs.txt     # discovery\n"
                    "  gptoys -c obs -b @bkg -t bump table.csv         # bump hunt\n"
                    "  echo 4 | gptoys -b 3.2 -s 1 --kappa 1.2 --limit # upper limit\n",
        .options = options,
        .option_count = GP_COUNT_OF(options),
        .offers = GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS |
                  GP_OFFERS_SEED | GP_OFFERS_SHARD | GP_OFFERS_MERGE,
        .run = run};
    return gp_tool_main(&tool, argument_count, arguments);
}
