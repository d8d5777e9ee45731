/* Decoding under a hidden Markov model. */
#include "lib/cli/hmm_settings.h"

static bool score;
static bool segments;
static bool posterior;

static const struct gp_option options[] = {
    GP_HMM_OPTIONS,
    {0, "score", NULL, "each sequence: its best path's log-probability", .parse = gp_option_flag,
     .target = &score},
    {0, "segments", NULL, "the path's stretches in one state, as BED", .parse = gp_option_flag,
     .target = &segments},
    {0, "posterior", NULL, "each step: each state's chance, given all steps",
     .parse = gp_option_flag, .target = &posterior},
    {0, "path", "viterbi|posterior", "the likeliest path, or each step's likeliest state",
     .parse = gp_option_choice, .target = &gp_hmm_settings.report.decoder},
    {0, "positions", "START[,END]", "segments start and end as these columns say",
     .parse = gp_option_string, .target = &gp_hmm_settings.text_columns},
    GP_HMM_REPORT_OPTIONS,
};

static int run(const struct gp_command *command)
{
    const enum gp_hmm_report report = score       ? GP_HMM_SCORES
                                      : segments  ? GP_HMM_SEGMENTS
                                      : posterior ? GP_HMM_POSTERIOR
                                                  : GP_HMM_PATH;
    GP_TRY(gp_refuse_together(command, "score", "segments posterior"));
    GP_TRY(gp_refuse_together(command, "segments", "posterior"));
    GP_TRY(gp_refuse_together(command, "keep", "score segments"));
    GP_TRY(gp_require_with(command, "positions", "segments"));
    gp_note_no_effect(command, posterior, "path", "on --posterior, which prints no path");
    return gp_hmm_settings_report(command, report);
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        "gphmmdec",
        "usage: gphmmdec -m MODEL [OPTION]... [FILE]...\n"
        "Prints the likeliest path of hidden states, as rows: sequence, t, state.\n"
        "The input is symbols, UMDHMM's .seq, FASTA, or a row of numbers for each step.\n",
        "  gphmmdec -m weather.hmm < days.seq\n"
        "  gphmmdec -m cpg.hmm --segments --groups genome.fa.gz > islands.bed\n"
        "  gphmmdec -m depth.hmm -g 1 -c 4 --segments --positions 2,3 depth.bedgraph\n"
        "  gphmmdec -m regimes.hmm --posterior -c return --keep date prices.csv\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS,
        run};
    return gp_tool_main(&tool, argument_count, arguments);
}
