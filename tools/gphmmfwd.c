/* Likelihood and filtering under a hidden Markov model. */
#include "lib/cli/hmm_settings.h"

static bool filter;
static bool alpha;

static const struct gp_option options[] = {
    GP_HMM_OPTIONS,
    {0, "filter", NULL, "each step: loglik so far, and each state's chance",
     .parse = gp_option_flag, .target = &filter},
    {0, "alpha", NULL, "each step: the logarithms of alpha", .parse = gp_option_flag,
     .target = &alpha},
    {0, "forecast", "K", "the states' chances in the K steps that follow", .parse = gp_option_count,
     .target = &gp_hmm_settings.report.horizon, .lowest = 1, .highest = 1e15},
    GP_HMM_REPORT_OPTIONS,
};

static int run(const struct gp_command *command)
{
    const enum gp_hmm_report report = filter                          ? GP_HMM_FILTER
                                      : alpha                         ? GP_HMM_ALPHA
                                      : gp_given(command, "forecast") ? GP_HMM_FORECAST
                                                                      : GP_HMM_LIKELIHOODS;
    GP_TRY(gp_refuse_together(command, "filter", "alpha"));
    GP_TRY(gp_refuse_together(command, "forecast", "filter alpha"));
    GP_TRY(gp_require_with(command, "keep", "filter alpha"));
    return gp_hmm_settings_report(command, report);
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        "gphmmfwd",
        "usage: gphmmfwd -m MODEL [OPTION]... [FILE]...\n"
        "Prints each sequence's length and log-likelihood under a hidden Markov model.\n"
        "The input is symbols, UMDHMM's .seq, FASTA, or a row of numbers for each step.\n",
        "  gphmmfwd -m weather.hmm < days.seq\n"
        "  gphmmfwd -m cpg.hmm genome.fa.gz\n"
        "  tail -f returns.txt | gphmmfwd -m regimes.hmm --filter\n"
        "  gphmmfwd -m regimes.hmm -c return --forecast 5 prices.csv\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS,
        run};
    return gp_tool_main(&tool, argument_count, arguments);
}
