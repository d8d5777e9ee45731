/* Training of a hidden Markov model. */
#include "lib/base/memory.h"
#include "lib/cli/hmm_settings.h"
#include "lib/io/selection.h"
#include "lib/jobs/hmm/train/fit.h"

static struct gp_hmm_training training = {.iterations = 100, .tolerance = 1e-6, .restarts = 1};
static uint64_t states;
static const char *emission;

static int parse_fixed(const struct gp_option *option, const char *text)
{
    struct gp_hmm_rules *rules = option->target;
    bool *const parts[] = {&rules->fixes_initial, &rules->fixes_transitions,
                           &rules->fixes_emissions};
    GP_SCOPED(gp_free_pointer) char *list = NULL;
    GP_TRY(gp_copy_text(&list, text, strlen(text)));
    rules->fixes_initial = rules->fixes_transitions = rules->fixes_emissions = false;
    for (char *rest = list; rest;) {
        int part = 0;
        GP_TRY(gp_parse_choice("pi|A|emissions", strsep(&rest, ","), &part));
        *parts[part] = true;
    }
    return GP_OK;
}

static const struct gp_option options[] = {
    GP_HMM_OPTIONS,
    {0, "states", "N", "start from the data alone, with N states", .parse = gp_option_count,
     .target = &states, .lowest = 1, .highest = GP_HMM_MAX_STATES},
    {0, "labels", "COL", "count the states that this column gives", .parse = gp_option_string,
     .target = &gp_hmm_settings.text_columns},
    {0, "emission", "LIST", "what they emit: one kind, or one for each column",
     .parse = gp_option_string, .target = &emission},
    {0, "restarts", "R", "keep the best of R starts (default: 1)", .parse = gp_option_count,
     .target = &training.restarts, .lowest = 1, .highest = INFINITY},
    {'n', "iterations", "N", "the most updates (default: 100)", .parse = gp_option_count,
     .target = &training.iterations, .highest = INFINITY},
    {0, "tol", "R", "stop at a relative gain under R (default: 1e-6)", .parse = gp_option_real,
     .target = &training.tolerance, .highest = 1},
    {0, "fix", "LIST", "of pi, A and emissions, those not to train", .parse = parse_fixed,
     .target = &training.rules},
    {0, "pseudocount", "C", "added to the counts of pi, A and B", .parse = gp_option_real,
     .target = &training.rules.pseudocount, .highest = 1e15},
    {0, "min-var", "V", "the least variance, or eigenvalue of a covariance",
     .parse = gp_option_real, .target = &training.rules.min_variance, .highest = 1e300},
};

static int check_options(const struct gp_command *command)
{
    GP_TRY(gp_refuse_together(command, "model", "states labels"));
    GP_TRY(gp_refuse_together(command, "states", "labels"));
    GP_TRY(gp_require_with(command, "states", "emission"));
    GP_TRY(gp_require_with(command, "labels", "emission"));
    GP_TRY(gp_require_with(command, "emission", "states labels"));
    GP_TRY(gp_require_with(command, "restarts", "states"));
    GP_TRY(gp_require_with(command, "normalize", "model"));
    if (!gp_given(command, "model states labels")) {
        return GP_FAIL_USAGE(
            "give a model to start from with -m, or --emission with --states or --labels");
    }
    if (emission && (training.rules.fixes_transitions || training.rules.fixes_emissions)) {
        return GP_FAIL_USAGE("--fix A or emissions needs their values, from a model given with -m");
    }
    return GP_OK;
}

/* These depend on the kinds of emission. */
static void note_needless(const struct gp_command *command, const struct gp_hmm_model *model)
{
    const struct gp_hmm_rules *rules = &training.rules;
    const bool trains_symbols =
        !rules->fixes_emissions && gp_hmm_model_has(model, GP_HMM_CATEGORICAL);
    const bool has_labels = gp_given(command, "labels");
    gp_note_no_effect(command, !emission, "seed", "on a start from -m");
    gp_note_no_effect(command, has_labels,
                      gp_hmm_model_has(model, GP_HMM_MIXTURE) ? "iterations tol"
                                                              : "iterations tol seed",
                      "with --labels");
    gp_note_no_effect(command, rules->fixes_emissions || !gp_hmm_model_has_variance(model),
                      "min-var", "unless gaussian, mvnormal or mixture emissions are trained");
    gp_note_no_effect(command, rules->fixes_initial && rules->fixes_transitions && !trains_symbols,
                      "pseudocount", "unless pi, A or B is trained");
}

static int choose_emissions(const struct gp_command *command, const struct gp_hmm_source *source,
                            struct gp_hmm_model *model)
{
    /* Where a row is a sequence, its columns are successive steps. */
    size_t columns = 0;
    if (source->split != GP_HMM_SPLIT_LINE) {
        GP_TRY(gp_count_chosen_columns(&source->request, &columns));
    }
    if (gp_hmm_model_add_kinds(model, emission, columns) != GP_OK) {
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
    source.has_labels = gp_given(command, "labels");
    int status = emission ? choose_emissions(command, &source, &model)
                          : gp_hmm_settings_model(command, &model);
    if (status == GP_OK) {
        note_needless(command, &model);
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
        "       gphmmfit --states N --emission LIST [OPTION]... [FILE]...\n"
        "       gphmmfit --labels COL --emission LIST [OPTION]... [FILE]...\n"
        "Trains a hidden Markov model on the sequences by Baum-Welch, and prints it.\n"
        "The kinds of emission are categorical, gaussian, mvnormal, mixture:K, poisson,\n"
        "negbinomial, bernoulli, gamma and vonmises.\n",
        "  gphmmfit -m start.hmm -n 50 < days.seq > fitted.hmm\n"
        "  gphmmfit --states 3 --emission gaussian --restarts 10 series.txt\n"
        "  gphmmfit --states 2 --emission gamma,vonmises -g id -c step,turn tracks.csv\n"
        "  gphmmfit --labels tag --emission categorical -c word --pseudocount 1 tagged\n",
        options,
        GP_COUNT_OF(options),
        GP_OFFERS_INPUT | GP_OFFERS_COLUMNS | GP_OFFERS_SEED,
        run};
    return gp_tool_main(&tool, argument_count, arguments);
}
