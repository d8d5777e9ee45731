/* gplangevin: Langevin dynamics of independent walkers, or of a polymer melt's fields. */
#include "lib/base/numbers/parse.h"
#include "lib/cli/tool.h"
#include "lib/io/report.h"
#include "lib/jobs/melt/melt.h"
#include "lib/jobs/walkers/walkers.h"

#include <math.h>
#include <string.h>

static struct gp_walker_options walkers = {.temperature = 1, .mobility = 1, .sigma = -1};
static struct gp_melt_options melt = {.tolerance = 1e-4, .noise = 1};
static bool is_melt;
static const char *steps;

/* clang-format off */
static const struct gp_option options[] = {
    {'F', "force", "EXPR", "the force; once for each variable",
        .parse = gp_option_strings, .target = &walkers.forces},
    {'U', "potential", "EXPR", "the force is minus its gradient",
        .parse = gp_option_string, .target = &walkers.potential},
    {0, "bias", "EXPR", "taken from the force; once for each variable",
        .parse = gp_option_strings, .target = &walkers.biases},
    {'G', "diffusion", "EXPR", "dx = M F dt + G dW; once for each variable",
        .parse = gp_option_strings, .target = &walkers.diffusions},
    {0, "stratonovich", NULL, "read -G in Stratonovich's sense, not Ito's",
        .parse = gp_option_flag, .target = &walkers.is_stratonovich},
    {0, "correlation", "LIST", "of the dW: the lower triangle, row by row",
        .parse = gp_option_string, .target = &walkers.correlations},
    {0, "mass", "MASS", "inertia; the velocities are vx, vy...",
        .parse = gp_option_real, .target = &walkers.mass, .lowest = -INFINITY, .highest = INFINITY},
    {0, "wall", "VAR=LO:HI", "reflect there; either may be infinite",
        .parse = gp_option_strings, .target = &walkers.walls},
    {0, "periodic", "VAR=LO:HI", "wrap into these bounds",
        .parse = gp_option_strings, .target = &walkers.periods},
    {0, "vars", "LIST", "the variables (default: x,y,z, as many as needed)",
        .parse = gp_option_string, .target = &walkers.variables},
    {'P', "param", "NAME=VALUE", "a constant; NAME=@COL gives each walker its own",
        .parse = gp_option_strings, .target = &walkers.parameters},
    {0, "let", "NAME=EXPR", "a name for an expression; repeatable",
        .parse = gp_option_strings, .target = &walkers.lets},
    {0, "dt", "H", "the time step",
        .parse = gp_option_real, .target = &walkers.time_step, .lowest = -INFINITY, .highest = INFINITY},
    {'n', "steps", "N", "how many steps; with --melt, EQ,ST",
        .parse = gp_option_string, .target = &steps},
    {0, "kT", "T", "the temperature (default: 1)",
        .parse = gp_option_real, .target = &walkers.temperature, .highest = INFINITY},
    {0, "mobility", "M", "velocity over force (default: 1)",
        .parse = gp_option_real, .target = &walkers.mobility, .highest = INFINITY},
    {0, "sigma", "S", "the noise's size, in place of sqrt(2 M T H)",
        .parse = gp_option_real, .target = &walkers.sigma, .highest = INFINITY},
    {'k', "walkers", "K", "start K walkers, and read nothing",
        .parse = gp_option_count, .target = &walkers.walkers, .lowest = 1, .highest = GP_MAX_WALKERS},
    {0, "start", "X,...", "where they start (default: 0)",
        .parse = gp_option_string, .target = &walkers.start},
    {0, "from-step", "S", "continue a run that took S steps; needs its -S",
        .parse = gp_option_count, .target = &walkers.from_step, .highest = GP_MAX_STEP},
    {0, "stream", "K", "independent noise under one seed (default: 0)",
        .parse = gp_option_count, .target = &walkers.stream, .highest = GP_MAX_WALKERS},
    {0, "every", "K", "print every Kth step: t walker x...",
        .parse = gp_option_count, .target = &walkers.every, .lowest = 1, .highest = GP_MAX_STEP},
    {0, "mean", "EXPR", "print t mean stderr over the walkers; repeatable",
        .parse = gp_option_strings, .target = &walkers.means},
    {0, "hist", "LO:HI:BINS", "print the first variable's histogram at the end",
        .parse = gp_option_string, .target = &walkers.histogram},
    {0, "hist-of", "EXPR", "count this in place of the first variable",
        .parse = gp_option_string, .target = &walkers.histogram_of},
    {0, "tails", NULL, "add rows for the values outside the bins",
        .parse = gp_option_flag, .target = &walkers.tails},
    {0, "until", "EXPR", "stop a walker when this holds; print time x...",
        .parse = gp_option_string, .target = &walkers.until},
    {0, "cross", "EXPR", "stop when this reaches 0, between steps too",
        .parse = gp_option_string, .target = &walkers.cross},
    {0, "melt", NULL, "simulate the polymer melt of a field file",
        .parse = gp_option_flag, .target = &is_melt},
    {0, "chain", "SPEC[@FRACTION]", "a species, such as A20B50A20@0.8; repeatable",
        .parse = gp_option_strings, .target = &melt.chains},
    {0, "box", GP_MELT_BOX_NAMES, "relax moves it to zero stress; needs --noise 0",
        .parse = gp_option_choice, .target = &melt.box},
    {0, "print", GP_MELT_PRINT_NAMES, "what the melt prints (default: field)",
        .parse = gp_option_choice, .target = &melt.print},
    {0, "metad", "FILE", "well-tempered metadynamics, from a bias file",
        .parse = gp_option_string, .target = &melt.bias_path},
    {0, "save", "DIR", "write restarts, densities and S(k) or bias there",
        .parse = gp_option_string, .target = &melt.directory},
    {0, "tol", "E", "the greatest rms of phi+ - 1 (default: 1e-4)",
        .parse = gp_option_real, .target = &melt.tolerance, .lowest = 1e-15, .highest = 1},
    {0, "float", GP_MELT_PRECISION_NAMES, "the propagators' bits (default: to suit --tol)",
        .parse = gp_option_choice, .target = &melt.precision},
    {0, "noise", "SCALE", "scale the melt's noise; 0 for none (default: 1)",
        .parse = gp_option_real, .target = &melt.noise, .highest = INFINITY},
};
/* clang-format on */

#define WALKER_OPTIONS                                                                             \
    "force potential bias vars param dt kT mobility sigma walkers start from-step every mean "     \
    "hist until diffusion stratonovich correlation mass wall periodic let stream hist-of cross"

static int check_walker_options(const struct gp_command *command)
{
    if (!gp_given(command, "force potential")) {
        return GP_FAIL_USAGE("give a force with -F or a potential with -U, or use --melt");
    }
    GP_TRY(gp_refuse_together(command, "force", "potential"));
    GP_TRY(gp_require_with(command, "force potential", "dt"));
    GP_TRY(gp_require_with(command, "force potential", "steps"));
    GP_TRY(gp_refuse_together(command, "sigma", "kT mass"));
    GP_TRY(gp_refuse_together(command, "diffusion", "kT sigma mass"));
    GP_TRY(gp_require_with(command, "stratonovich correlation", "diffusion"));
    GP_TRY(gp_refuse_together(command, "cross", "until"));
    GP_TRY(gp_refuse_together(command, "hist", "mean every"));
    GP_TRY(gp_refuse_together(command, "walkers", GP_INPUT_OPTIONS));
    GP_TRY(gp_require_with(command, "tails hist-of", "hist"));
    GP_TRY(gp_require_with(command, "start shard", "walkers"));
    GP_TRY(gp_require_with(command, "from-step", "seed"));
    if (gp_given(command, "mass") && walkers.mass <= 0) {
        return GP_FAIL_USAGE("--mass must be above 0");
    }
    if (walkers.walkers && command->common.operands.count > 0) {
        return GP_FAIL_USAGE("--walkers reads no input, so %s has no use",
                             gp_quote_string(command->common.operands.items[0]).text);
    }
    const struct gp_option count = {.target = &walkers.steps, .highest = GP_MAX_STEP};
    return gp_option_count(&count, steps) ? GP_FAIL_USAGE("--steps: %s", gp_message()) : GP_OK;
}

static int parse_melt_steps(const char *text)
{
    static uint64_t counts[2];
    const char *comma = strchr(text, ',');
    if (!comma || !gp_parse_count(text, (size_t)(comma - text), &counts[0]) ||
        !gp_parse_count(comma + 1, strlen(comma + 1), &counts[1]) ||
        counts[0] > GP_MELT_MAX_STEPS || counts[1] > GP_MELT_MAX_STEPS) {
        return GP_FAIL_USAGE("--steps: %s is not EQ,ST, two whole numbers up to 1e13",
                             gp_quote_string(text).text);
    }
    melt.steps = counts;
    return GP_OK;
}

static int check_melt_output(const struct gp_output_options *output)
{
    if (melt.print == GP_MELT_PRINT_REPORT || melt.print == GP_MELT_PRINT_STRESS) {
        return gp_report_check(output);
    }
    if (melt.print == GP_MELT_PRINT_FIELD || melt.print == GP_MELT_PRINT_BIAS) {
        return output->format == GP_TSV && !output->header
                   ? GP_OK
                   : GP_FAIL_USAGE("-O and -H do not apply to a field or bias file; see --print");
    }
    return output->format == GP_JSON ? GP_FAIL_USAGE("-O json is for --print report or stress")
                                     : GP_OK;
}

static int run_melt(const struct gp_command *command)
{
    GP_TRY(gp_refuse_together(command, "melt",
                              "shard merge tails " WALKER_OPTIONS " " GP_INPUT_OPTIONS));
    if (command->common.operands.count > 1) {
        return GP_FAIL_USAGE("--melt reads one file, not %zu", command->common.operands.count);
    }
    if (melt.box == GP_MELT_BOX_RELAX && melt.noise != 0) {
        return GP_FAIL_USAGE(
            "--box relax needs --noise 0: with noise the stress is not the slope of a free energy");
    }
    GP_TRY(steps ? parse_melt_steps(steps) : GP_OK);
    GP_TRY(check_melt_output(&command->common.output));
    gp_note_no_effect(command, melt.print == GP_MELT_PRINT_BIAS && !melt.directory, "digits",
                      "on a bias file");
    melt.path = command->common.operands.count > 0 ? command->common.operands.items[0] : "-";
    melt.seed = command->common.seed;
    melt.seed_is_given = gp_given(command, "seed");
    melt.output = command->common.output;
    return gp_melt_simulate(&melt);
}

static int run(const struct gp_command *command)
{
    if (is_melt) {
        return run_melt(command);
    }
    GP_TRY(gp_require_with(command, "print metad save tol float noise chain box", "melt"));
    if (command->merge) {
        GP_TRY(gp_refuse_together(command, "merge", "steps " WALKER_OPTIONS " " GP_INPUT_OPTIONS));
        return gp_walkers_merge(&command->common, walkers.tails);
    }
    GP_TRY(check_walker_options(command));
    /* --shard and --from-step insist on a seed, with noise or without. */
    const bool is_noiseless = walkers.sigma == 0 || walkers.temperature == 0;
    gp_note_no_effect(command, is_noiseless && !gp_given(command, "shard from-step"), "seed",
                      "without noise");
    gp_note_no_effect(command, is_noiseless, "stream", "without noise");
    walkers.is_continued = gp_given(command, "from-step");
    walkers.common = &command->common;
    return gp_walkers_run(&walkers);
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        "gplangevin",
        "usage: gplangevin -F EXPR... | -U EXPR  --dt H -n N [OPTION]... [FILE]...\n"
        "       gplangevin --melt [OPTION]... [FILE]\n"
        "Langevin dynamics. Each input row starts a walker; the final rows are printed.\n"
        "Expressions have awk's operators, t, pi, and the functions in gplangevin(1).\n"
        "With --melt, a field simulation of a polymer melt; see gptools-melt(7).\n",
        "  gplangevin -U '(x^2-1)^2' --kT 0.3 --dt 0.01 -n 1e4 -k 1e6 --hist -2:2:80\n"
        "  gplangevin -F x/20 -G x/5 --dt 0.01 -n 500 --every 50 < starts.txt\n"
        "  gplangevin -F 1 --dt 1e-3 -n 1e6 -k 1e4 --cross x-2 --mean t\n"
        "  gplangevin --melt < input > restart\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_OUTPUT | GP_OFFERS_DIGITS | GP_OFFERS_SEED |
            GP_OFFERS_SHARD | GP_OFFERS_MERGE,
        run};
    return gp_tool_main(&tool, argument_count, arguments);
}
