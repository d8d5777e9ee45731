/* Training of a hidden Markov model. */
#include "lib/cli/hmm_settings.h"
#include "lib/jobs/hmm/train/fit.h"

static struct gp_hmm_training training = {.iterations = 100, .tolerance = 1e-6, .restarts = 1};
static uint64_t states;
static const char *emission;

static const struct gp_option options[] = {
    GP_HMM_OPTIONS,
    {'n', "iterations", "N", "the most updates (default: 100)", .parse = gp_option_count,
     .target = &training.iterations, .highest = INFINITY},
    {0, "tol", "R", "stop at a relative gain under R (default: 1e-6)", .parse = gp_option_real,
     .target = &training.tolerance, .highest = 1},
    {0, "states", "N", "start at random with N states, in place of -m", .parse = gp_option_count,
     .target = &states, .lowest = 1, .highest = GP_HMM_MAX_STATES},
    {0, "emission", "LIST", "what they emit: one kind, or one for each column",
     .parse = gp_option_string, .target = &emission},
    {0, "restarts", "R", "keep the best of R random starts (default: 1)", .parse = gp_option_count,
     .target = &training.restarts, .lowest = 1, .highest = INFINITY},
    {0, "min-var", "V", "the least variance, or eigenvalue of a covariance",
     .parse = gp_option_real, .target = &training.min_variance, .highest = 1e300},
};

static int check_options(const struct gp_command *command)
{
    GP_TRY(gp_refuse_together(command, "model", "states"));
    GP_TRY(gp_require_with(command, "states", "emission"));
    GP_TRY(gp_require_with(command, "emission", "states"));
    GP_TRY(gp_require_with(command, "restarts", "states"));
    GP_TRY(gp_require_with(command, "normalize", "model"));
    return gp_given(command, "model states")
               ? GP_OK
               : GP_FAIL_USAGE("give a model to start from with -m, or --states and --emission");
}

static int choose_emissions(const struct gp_command *command, struct gp_hmm_model *model)
{
    if (gp_hmm_model_add_kinds(model, emission) != GP_OK) {
        return GP_FAIL_USAGE("--emission: %s", gp_message());
    }
    gp_hmm_settings_note_needless(command, model);
    return GP_OK;
}

static int run(const struct gp_command *command)
{
    struct gp_hmm_source source;
    struct gp_hmm_model model = {.states = states};
    GP_TRY(check_options(command));
    GP_TRY(gp_hmm_settings_source(command, &source));
    training.seed = command->common.seed;
    training.restarts = states ? training.restarts : 0;
    gp_note_no_effect(command, !states, "seed", "on a start from -m");
    int status =
        states ? choose_emissions(command, &model) : gp_hmm_settings_model(command, &model);
    if (status == GP_OK) {
        gp_note_no_effect(command, !gp_hmm_model_has_variance(&model), "min-var",
                          "without gaussian, mvnormal or mixture emissions");
        status = gp_hmm_fit(&model, &source, &training);
    }
    gp_hmm_model_free(&model);
    return status;
}

int main(int argument_count, char **arguments)
{
    static const struct gp_tool tool = {
        "gphmmfit",
        "usage: gphmmfit -m MODEL [OPTION]... [FILE]...\n"
        "       gphmmfit --states N --emission KIND [OPTION]... [FILE]...\n"
        "Trains a hidden Markov model on the sequences by Baum-Welch, and prints it.\n",
        "  gphmmfit -m start.hmm -n 50 < days.seq > fitted.hmm\n"
        "  gphmmfit --states 3 --emission gaussian --restarts 10 series.txt\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_SEED,
        run};
    return gp_tool_main(&tool, argument_count, arguments);
}
