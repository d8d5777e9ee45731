/* Every use of the engine against the reference, for each shape of model and kind of emission, with
 * N on both sides of each kernel's bounds. usage: hmm [DEVICE [SCALE [STATES[:SEQUENCES]]...]],
 * where SCALE multiplies the lengths. */
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/checkpoint.h"
#include "lib/jobs/hmm/engine/traceback.h"
#include "lib/jobs/hmm/train/counts.h"
#include "tests/unit/hmm_cases.h"
#include "tests/unit/hmm_reference.h"

struct trial {
    struct hmm_case wanted;
    struct gp_hmm_model model;
    struct gp_hmm_data data;
    struct reference reference;
    struct gp_hmm_engine engine;
    size_t window;
    uint16_t *path;
    double tolerance; /* of probabilities: the reference's own logarithms are rounded */
};

static double all_steps;
static double fast_steps;

static void open_engine(struct trial *trial, enum gp_hmm_purpose purpose)
{
    gp_hmm_engine_close(&trial->engine);
    CHECK_OK(gp_hmm_engine_open(&trial->engine, &trial->model, purpose));
    CHECK_OK(gp_hmm_engine_choose(&trial->engine, 0));
    trial->engine.window_limit = trial->window;
}

static void check_likelihoods(const struct trial *trial)
{
    for (size_t index = 0; index < trial->data.count; index++) {
        const double want = (double)trial->reference.likelihoods[index];
        /* A likelihood near 1 shows the rounding of every step. */
        const double rounding = 0x1p-53 * (double)trial->wanted.length;
        CHECK_NEAR(trial->data.sequences[index].outcome, want,
                   1e-12 * fabs(want) + 1e-13 + rounding);
        trial->data.sequences[index].outcome = 0;
    }
}

/* Checks the window's filtered or smoothed probabilities. */
static int check_rows(void *context)
{
    const struct trial *trial = context;
    const struct gp_hmm_engine *engine = &trial->engine;
    const size_t states = trial->model.states;
    const bool smooths = engine->purpose == GP_HMM_SMOOTHING;
    double *rows = calloc(engine->length * (states + 2), sizeof *rows);
    struct gp_extended *totals = (struct gp_extended *)(rows + engine->length * states);
    gp_hmm_engine_posteriors(engine, 0, engine->length, smooths ? rows : NULL,
                             smooths ? NULL : rows, smooths ? NULL : totals,
                             gp_hmm_engine_work(engine, 0));
    for (size_t step = 0; step < engine->length; step++) {
        const size_t at = (engine->first + step) * states;
        const real so_far = log_sum(NULL, 0, trial->reference.log_alpha + at, states);
        const size_t sequence = gp_hmm_data_find(&trial->data, engine->first + step);
        if (!smooths) {
            CHECK_NEAR(gp_extended_log(totals[step], engine->trellises[0].powers[step]),
                       (double)so_far, 1e-12 * (1 - (double)so_far));
        }
        for (size_t state = 0; state < states; state++) {
            const double want =
                smooths ? reference_posterior(&trial->reference, sequence, at + state)
                        : exp((double)(trial->reference.log_alpha[at + state] - so_far));
            CHECK_NEAR(rows[step * states + state], want, trial->tolerance * want + 1e-300);
        }
    }
    free(rows);
    return GP_OK;
}

static void check_forward(struct trial *trial, enum gp_hmm_purpose purpose)
{
    open_engine(trial, purpose);
    for (size_t first = 0; first < trial->data.length; first += trial->window) {
        const size_t left = trial->data.length - first;
        CHECK_OK(gp_hmm_engine_load(&trial->engine, &trial->data, first,
                                    left < trial->window ? left : trial->window));
        CHECK_OK(gp_hmm_engine_sweep(&trial->engine, GP_HMM_FORWARD, purpose == GP_HMM_FILTERING));
        if (purpose == GP_HMM_FILTERING) {
            check_rows(trial);
            CHECK(trial->engine.tables.chains[GP_HMM_FORWARD].kmers == NULL);
        }
    }
    all_steps += (double)trial->data.length;
    fast_steps += (double)(trial->data.length - trial->engine.extended_steps);
    check_likelihoods(trial);
}

/* The path must be a best one, and the very one that a single extended-range chunk finds. */
static void check_path(struct trial *trial, size_t first, size_t end)
{
    struct gp_hmm_engine *engine = &trial->engine;
    const size_t states = trial->model.states;
    const struct gp_hmm_trellis trellis = {.backpointers =
                                               calloc(end, gp_hmm_backpointer_bytes((int)states))};
    const double best = (double)reference_path(&trial->reference, first, end, NULL);
    CHECK_NEAR((double)reference_path(&trial->reference, first, end, trial->path), best,
               1e-12 * (1 - best));
    gp_hmm_vector_copy(&engine->carry_in, &engine->initial[0], states);
    size_t state =
        (size_t)GP_SIMD_CHOOSE(gp_hmm_extended)
            ->advance(&engine->tables.chains[0], gp_hmm_data_steps(&trial->data, 0),
                      (struct gp_hmm_chunk){(uint32_t)first, (uint32_t)(end - first), 0, -1},
                      &engine->carry_in, &trellis, gp_hmm_engine_work(engine, 0));
    for (size_t step = end; step-- > first && CHECK(trial->path[step] == state);) {
        state = step > first
                    ? gp_hmm_backpointer(trellis.backpointers, (int)states, step - 1, state)
                    : 0;
    }
    free(trellis.backpointers);
}

static void check_paths(struct trial *trial)
{
    trial->path = calloc(trial->data.length, sizeof *trial->path);
    open_engine(trial, GP_HMM_DECODING);
    CHECK_OK(gp_hmm_best_paths(&trial->engine, &trial->data, trial->path));
    for (size_t index = 0; index < trial->data.count; index++) {
        if (gp_hmm_data_end(&trial->data, index) > trial->data.sequences[index].first) {
            check_path(trial, trial->data.sequences[index].first,
                       gp_hmm_data_end(&trial->data, index));
        }
    }
    free(trial->path);
}

static void check_new_emission(const struct trial *trial, const struct gp_hmm_model *fitted,
                               size_t state, size_t column)
{
    const bool has_symbols = trial->wanted.emission == GP_HMM_CATEGORICAL;
    real sums[3] = {0};
    for (size_t step = 0; step < trial->data.length; step++) {
        const real value =
            observed(&trial->data, trial->wanted.size, step, has_symbols ? 0 : column);
        const real weight = reference_posterior(
            &trial->reference, gp_hmm_data_find(&trial->data, step), step * fitted->states + state);
        if (!isnan(value)) {
            sums[0] += weight;
            sums[1] += weight * (has_symbols ? value == column : value);
            sums[2] += weight * value * value;
        }
    }
    const real mean = sums[1] / sums[0];
    if (sums[0] > 1e-200) {
        CHECK_NEAR(fitted->blocks->parameters[0][state * trial->wanted.size + column], (double)mean,
                   trial->tolerance * (1 + (double)mean));
    }
    if (sums[0] > 1e-200 && fitted->blocks->parameters[1]) {
        CHECK_NEAR(fitted->blocks->parameters[1][state * trial->wanted.size + column],
                   (double)(sums[2] / sums[0] - mean * mean),
                   trial->tolerance * (1 + (double)(mean * mean)));
    }
}

static void check_new_state(const struct trial *trial, const struct gp_hmm_model *fitted,
                            size_t state)
{
    const struct gp_hmm_data *data = &trial->data;
    double *row = calloc(fitted->states, sizeof *row);
    double initial = 0;
    double sequences = 0;
    reference_transitions(&trial->reference, state, row);
    for (size_t to = gp_hmm_normalize(row, fitted->states) > 1e-100 ? 0 : fitted->states;
         to < fitted->states; to++) {
        CHECK_NEAR(fitted->transitions[state * fitted->states + to], row[to],
                   trial->tolerance * row[to] + 1e-60);
    }
    for (size_t index = 0; index < data->count; index++) {
        if (gp_hmm_data_end(data, index) > data->sequences[index].first) {
            initial += reference_posterior(&trial->reference, index,
                                           data->sequences[index].first * fitted->states + state);
            sequences++;
        }
    }
    CHECK_NEAR(fitted->initial[state], initial / sequences, trial->tolerance);
    for (size_t column = 0; column < trial->wanted.size && column < 5; column++) {
        check_new_emission(trial, fitted, state, column);
    }
    free(row);
}

/* Updates the trial's model, so it comes last. */
static void check_training(struct trial *trial)
{
    struct gp_hmm_model *model = &trial->model;
    struct gp_hmm_rules rules = {0};
    struct gp_hmm_counts counts;
    CHECK_OK(gp_hmm_survey(model, &trial->data, &rules.columns));
    open_engine(trial, GP_HMM_TRAINING);
    CHECK_OK(gp_hmm_count(&counts, &trial->engine, &trial->data));
    CHECK_OK(gp_hmm_maximize(&counts, model, &rules, &(enum gp_hmm_collapse){0}));
    for (size_t state = 0; state < model->states; state += model->states / 8 + 1) {
        check_new_state(trial, model, state);
    }
    gp_hmm_counts_free(&counts);
    free(rules.columns);
}

static void close_trial(struct trial *trial)
{
    gp_hmm_engine_close(&trial->engine);
    free(trial->reference.log_transitions);
    gp_hmm_data_free(&trial->data);
    gp_hmm_model_free(&trial->model);
}

static void try_case(struct hmm_case wanted, size_t windows)
{
    const int failed_before = checks_failed;
    struct trial trial = {
        .wanted = wanted, .model = make_model(&wanted), .data = make_data(&wanted)};
    trial.reference = reference_make(&trial.model, &trial.data);
    trial.window = trial.data.length / windows + 1;
    trial.tolerance = 1e-10 + 2e-15 * fabs((double)trial.reference.likelihoods[0]);
    check_forward(&trial, GP_HMM_SCORING);
    check_forward(&trial, GP_HMM_FILTERING);
    open_engine(&trial, GP_HMM_SMOOTHING);
    CHECK_OK(gp_hmm_each_window(&trial.engine, &trial.data, false, check_rows, &trial));
    check_likelihoods(&trial);
    check_paths(&trial);
    check_training(&trial);
    if (checks_failed > failed_before) {
        fprintf(stderr,
                "with %zu states, shape %d, emission %d of size %zu, %zu sequences of %zu, %zu "
                "windows\n",
                wanted.states, wanted.shape, wanted.emission, wanted.size, wanted.sequences,
                wanted.length, windows);
    }
    close_trial(&trial);
}

static void try_batch(size_t states, size_t sequences, double scale)
{
    static const struct {
        enum gp_hmm_family_id emission;
        size_t size;
    } kinds[] = {{GP_HMM_CATEGORICAL, 4},  {GP_HMM_GAUSSIAN, 2},      {GP_HMM_CATEGORICAL, 15},
                 {GP_HMM_POISSON, 1},      {GP_HMM_CATEGORICAL, 255}, {GP_HMM_SUPPLIED, 0},
                 {GP_HMM_CATEGORICAL, 16}, {GP_HMM_CATEGORICAL, 256}};
    const size_t steps = (size_t)(scale * (1e5 / (double)(states * states + 12) + 100));
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        const size_t kind = check_random() % GP_COUNT_OF(kinds);
        try_case((struct hmm_case){states, shape, kinds[kind].emission, kinds[kind].size, sequences,
                                   steps / sequences + 2, false},
                 check_random() % 3 ? 1 : 3);
    }
}

static void try_states(size_t states, double scale)
{
    try_batch(states, 1, scale);
    try_batch(states, 41, scale);
}

/* Scoring a small model with few symbols uses the k-mer table. The lengths reach past the GPU's
 * parts, and end at every offset within a k-mer. */
static void try_kmers(double scale)
{
    for (size_t index = 0; index < (size_t)4 * SHAPES; index++) {
        const bool is_long = index % 3 == 0;
        struct trial trial = {.wanted = {.states = 1 + index % 4,
                                         .shape = index / 4,
                                         .emission = GP_HMM_CATEGORICAL,
                                         .size = index % 5 ? 4 : 1 + index / 5 % 3,
                                         .sequences = is_long ? 3 : 60,
                                         .length = (size_t)(scale * (is_long ? 12000 : 70)) + index,
                                         .is_even = index % 2 == index / 4 % 2}};
        trial.model = make_model(&trial.wanted);
        trial.data = make_data(&trial.wanted);
        trial.reference = reference_make(&trial.model, &trial.data);
        trial.window = trial.data.length / (1 + index % 2) + 1;
        check_forward(&trial, GP_HMM_SCORING);
        CHECK(trial.engine.tables.chains[GP_HMM_FORWARD].kmers != NULL);
        close_trial(&trial);
    }
}

int main(int argument_count, char **arguments)
{
    static const size_t sizes[] = {1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 48, 49, 64, 65};
    const double scale = argument_count > 2 ? strtod(arguments[2], NULL) : 1;
    check_start(argument_count, arguments);
    CHECK_OK(gp_simd_configure(getenv("GPTOOLS_SIMD")));
    gp_set_threads(3);
    for (int index = 3; index < argument_count; index++) {
        char *rest = NULL;
        const size_t states = strtoul(arguments[index], &rest, 10);
        if (*rest == ':') {
            try_batch(states, strtoul(rest + 1, NULL, 10), scale);
        } else {
            try_states(states, scale);
        }
    }
    for (size_t index = 0; index < GP_COUNT_OF(sizes) && argument_count <= 3; index++) {
        try_states(sizes[index], scale);
    }
    try_kmers(scale);
    CHECK_THAT(fast_steps > all_steps / 4, "the fast kernels took only %g of %g steps", fast_steps,
               all_steps);
    return check_finish();
}
