/* gprand: random numbers. */
#include "lib/cli/tool.h"
#include "lib/jobs/hmm/output/sample.h"
#include "lib/jobs/rand/job.h"

#include <math.h>
#include <string.h>

static struct gp_rand_options settings = {.rows = GP_UNKNOWN_ROWS, .width = 1};
static bool with_states;

static const struct gp_option options[] = {
    {'n', "rows", "N", "how many rows (default: endless)", .parse = gp_option_count,
     .target = &settings.rows, .highest = 1e19},
    {'k', "width", "K", "draws in a row (default: 1)", .parse = gp_option_count,
     .target = &settings.width, .lowest = 1, .highest = GP_MAX_COLUMNS},
    {0, "stream", "K", "another independent stream of the same seed", .parse = gp_option_count,
     .target = &settings.stream, .highest = INFINITY},
    {0, "offset", "N", "start at row N, from 0", .parse = gp_option_count,
     .target = &settings.offset, .highest = INFINITY},
    {0, "hist", "LO:HI:BINS", "print a histogram of the values instead", .parse = gp_option_string,
     .target = &settings.hist},
    {0, "tails", NULL, "add rows for the values outside the bins", .parse = gp_option_flag,
     .target = &settings.tails},
    {0, "with-states", NULL, "for hmm: start each row with the hidden state",
     .parse = gp_option_flag, .target = &with_states},
};

/* The output needs a length, from --rows or from the input that holds parameters. */
static int check_length(const struct gp_command *command)
{
    GP_TRY(gp_require_with(command, "shard", "rows"));
    GP_TRY(gp_require_with(command, "hist", "rows"));
    if (command->common.output.format == GP_NPY && !gp_given(command, "rows")) {
        return GP_FAIL_USAGE("-O npy needs --rows");
    }
    return GP_OK;
}

static int run_distribution(struct gp_distribution *distribution, const struct gp_command *command)
{
    const struct gp_common_options *common = &command->common;
    GP_TRY(gp_distribution_parse(distribution, common->operands.items, common->operands.count,
                                 &common->input));
    if (!distribution->has_column_parameters) {
        GP_TRY(check_length(command));
    } else if (common->shard.count > 0) {
        return GP_FAIL_USAGE("--shard cannot go with a parameter from a column");
    }
    if (settings.hist && distribution->cell_kind == GP_TEXT) {
        return GP_FAIL_USAGE("--hist needs numbers, and the values in %s are text",
                             gp_distribution_file(distribution));
    }
    if (settings.width * distribution->size > GP_MAX_COLUMNS) {
        return GP_FAIL_USAGE("a row can have at most %d values", GP_MAX_COLUMNS);
    }
    GP_TRY(gp_require_with(command, "tails", "hist"));
    const bool reads_input = distribution->has_column_parameters || distribution->file_count > 0;
    gp_note_no_effect(command, !reads_input, GP_INPUT_OPTIONS, "without @COL or a table");
    return gp_rand_run(&settings, distribution, common);
}

static int run_hmm(const struct gp_command *command)
{
    if (command->common.operands.count != 2) {
        return GP_FAIL_USAGE("hmm takes one parameter, the model's file");
    }
    if (gp_given(command, "width shard")) {
        return GP_FAIL_USAGE("hmm draws one chain, so it cannot go with --width or --shard");
    }
    GP_TRY(gp_refuse_together(command, "hist", "with-states"));
    GP_TRY(gp_require_with(command, "tails", "hist"));
    GP_TRY(check_length(command));
    gp_note_no_effect(command, true, GP_INPUT_OPTIONS, "on a model");
    const struct gp_hmm_sample_options sample = {command->common.operands.items[1],
                                                 settings.rows,
                                                 settings.stream,
                                                 settings.offset,
                                                 settings.hist,
                                                 settings.tails,
                                                 with_states};
    return gp_hmm_sample(&sample, &command->common);
}

static int run(const struct gp_command *command)
{
    GP_TRY(gp_refuse_together(command, "merge", "rows width stream offset hist"));
    if (!command->merge && command->common.operands.count > 0 &&
        strcmp(command->common.operands.items[0], "hmm") == 0) {
        return run_hmm(command);
    }
    if (with_states) {
        return GP_FAIL_USAGE("--with-states is for the distribution hmm");
    }
    gp_note_no_effect(command, command->merge, GP_INPUT_OPTIONS, "with --merge");
    struct gp_distribution distribution = {0};
    const int status = command->merge ? gp_rand_merge(&settings, &command->common)
                                      : run_distribution(&distribution, command);
    gp_distribution_free(&distribution);
    return status;
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        "gprand",
        "usage: gprand [OPTION]... [DISTRIBUTION [PARAMETER]...]\n"
        "Prints random numbers, by default uniform on [0, 1). A PARAMETER may be @COL,\n"
        "that column of the input: then each input row gives one row of output.\n"
        "\n"
        "  uniform [LO HI]         normal [MEAN SD]        lognormal [MU SIGMA]\n"
        "  exponential [MEAN]      gamma SHAPE [SCALE]     beta A B\n"
        "  chisq DF                t DF                    cauchy [LOC SCALE]\n"
        "  laplace [LOC SCALE]     logistic [LOC SCALE]    weibull SHAPE [SCALE]\n"
        "  pareto SHAPE [MIN]      int LO HI               bernoulli P\n"
        "  binomial N P            poisson MEAN            geometric P\n"
        "  negbinomial N P         f DF1 DF2               vonmises MU KAPPA\n"
        "  triangular LO MODE HI   truncnormal MEAN SD LO HI\n"
        "  pdf EXPR LO HI          hypergeometric GOOD BAD DRAWS\n"
        "  sphere D                dirichlet A,B,...       multinomial N P,Q,...\n"
        "  discrete FILE           mvnormal FILE           hmm MODEL           bits\n",
        "  gprand int 1 6 -n 10 -k 2\n"
        "  gprand normal -1 2 -n 1e6 -k 3 -O f32 > points.bin\n"
        "  gprand normal -n 1e9 -S 1 --hist -6:6:120\n"
        "  gprand pdf 'x^2 * exp(-x)' 0 20 -n 1000\n"
        "  gprand poisson @1 < expected.txt\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS | GP_OFFERS_SEED | GP_OFFERS_SHARD |
            GP_OFFERS_MERGE,
        run};
    return gp_tool_main(&tool, argument_count, arguments);
}
