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

static int run_hmm(const struct gp_command *command)
{
    if (command->common.operands.count != 2) {
        return GP_FAIL_USAGE("hmm takes one parameter, the model's file");
    }
    if (gp_given(command, "width shard")) {
        return GP_FAIL_USAGE("hmm draws one chain, so it cannot go with --width or --shard");
    }
    if (command->common.output.format == GP_NPY && !gp_given(command, "rows")) {
        return GP_FAIL_USAGE("-O npy needs --rows");
    }
    GP_TRY(gp_refuse_together(command, "hist", "with-states"));
    GP_TRY(gp_require_with(command, "tails", "hist"));
    GP_TRY(gp_require_with(command, "hist", "rows"));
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
    return command->merge ? gp_rand_merge(&settings, command) : gp_rand_run(&settings, command);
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
        "  negbinomial N P         discrete FILE           mvnormal FILE\n"
        "  hmm MODEL               bits\n",
        "  gprand int 1 6 -n 10 -k 2\n"
        "  gprand normal -1 2 -n 1e6 -k 3 -O f32 > points.bin\n"
        "  gprand normal -n 1e9 -S 1 --hist -6:6:120\n"
        "  gprand poisson @1 < expected.txt\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS | GP_OFFERS_SEED | GP_OFFERS_SHARD |
            GP_OFFERS_MERGE,
        run};
    return gp_tool_main(&tool, argument_count, arguments);
}
