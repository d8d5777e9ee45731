/* Each family of emissions against its textbook density: the kernels' log-likelihoods and
 * statistics, the M step, and the draws. usage: hmm_emissions [DEVICE] */
#include "lib/base/simd.h"
#include "lib/jobs/hmm/train/counts.h"
#include "tests/unit/check.h"
#include "tests/unit/hmm_reference.h"

struct block_case {
    enum gp_hmm_family_id family;
    size_t size;
    size_t components;
    double scale; /* of counts, shapes and concentrations */
};

struct trial {
    struct gp_hmm_model model;
    struct gp_hmm_data data;
    struct gp_hmm_rules rules;
    uint16_t *labels;
};

/* A sum of random outer products, on top of a diagonal. */
static void make_covariance(double *matrix, size_t size)
{
    double vector[GP_HMM_MAX_MVNORMAL];
    for (size_t round = 0; round < size; round++) {
        for (size_t row = 0; row < size; row++) {
            vector[row] = 2 * check_uniform() - 1;
        }
        for (size_t index = 0; index < size * size; index++) {
            matrix[index] +=
                vector[index / size] * vector[index % size] + (index == round * (size + 1)) * 0.1;
        }
    }
}

static void make_parameters(const struct gp_hmm_block *block, size_t index, size_t state,
                            double scale)
{
    const struct gp_hmm_parameter *parameter = &block->family->parameters[index];
    const size_t length = gp_hmm_block_length(block, index);
    double *numbers = block->parameters[index] + state * length;
    if (parameter->extent == GP_HMM_BY_PAIR) {
        make_covariance(numbers, block->size);
        return;
    }
    for (size_t at = 0; at < length; at++) {
        numbers[at] = (0.2 + 0.7 * check_uniform()) *
                      (block->family->id == GP_HMM_MIXTURE && index == 1 ? 1 : scale);
    }
    if (!parameter->range) {
        gp_hmm_normalize(numbers, length);
    }
}

static struct gp_hmm_model make_model(const struct block_case *blocks, size_t count, size_t states)
{
    struct gp_hmm_model model = {.states = states};
    for (size_t at = 0; at < count; at++) {
        CHECK_OK(gp_hmm_model_add_block(&model, gp_hmm_families[blocks[at].family], blocks[at].size,
                                        blocks[at].components));
    }
    CHECK_OK(gp_hmm_model_allocate(&model));
    for (size_t state = 0; state < states; state++) {
        model.initial[state] = 1 / (double)states;
        for (size_t to = 0; to < states; to++) {
            model.transitions[state * states + to] =
                (0.2 + 0.8 * (to == state) * (double)states) / (double)states;
        }
        for (size_t at = 0; at < count; at++) {
            for (size_t index = 0;
                 index < GP_HMM_MAX_PARAMETERS && model.blocks[at].parameters[index]; index++) {
                make_parameters(&model.blocks[at], index, state, blocks[at].scale);
            }
        }
    }
    return model;
}

/* Only a family whose parameters need no preparing for draws is drawn from; others get noise. */
static void draw_row(const struct gp_hmm_model *model, size_t step, size_t state, double *row)
{
    for (size_t at = 0; at < model->block_count; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        const size_t component = check_random() % block->components;
        for (size_t column = 0; column < gp_hmm_block_width(block); column++, row++) {
            const struct gp_hmm_distribution law =
                gp_hmm_distribution_of(block, block->family->is_joint ? 0 : column, state);
            if (!block->family->is_joint) {
                block->family->draw(
                    &law, &(struct gp_hmm_stream){1, step, (uint64_t)at << 32, column}, row);
            } else if (block->family->id == GP_HMM_CATEGORICAL) {
                *row = (double)(check_random() % block->size);
            } else {
                *row = block->parameters[0][(state * block->components + component) * block->size +
                                            column] +
                       check_uniform() + check_uniform() - 1;
            }
        }
    }
}

static void add_steps(struct trial *trial, size_t length)
{
    struct gp_hmm_data *data = &trial->data;
    data->width = gp_hmm_model_width(&trial->model);
    trial->labels = calloc(length, sizeof *trial->labels);
    CHECK_OK(gp_hmm_data_begin(data, "test", NULL, 0));
    CHECK_OK(gp_hmm_data_reserve(data, length));
    for (size_t step = 0; step < length; step++) {
        double *row = data->values + data->length++ * data->width;
        const double missing = step % 50 == 7 ? 1 : step % 5 == 0 ? 0.4 : 0;
        trial->labels[step] = (uint16_t)(step / 9 % trial->model.states);
        draw_row(&trial->model, step, trial->labels[step], row);
        for (size_t column = 0; column < data->width; column++) {
            row[column] = check_uniform() < missing ? NAN : row[column];
        }
    }
    data->is_open = false;
    CHECK_OK(gp_hmm_survey(&trial->model, data, &trial->rules.columns));
}

static void check_densities(const struct trial *trial, const struct gp_hmm_emitter *emitter,
                            const real *wanted)
{
    enum { COUNT = 3 * GP_HMM_ITEM_MULTIPLE };
    const size_t width = trial->data.width;
    const size_t states = trial->model.states;
    double *columns = calloc(COUNT * (width + states), sizeof *columns);
    double *logs = columns + COUNT * width;
    for (size_t index = 0; index < COUNT * width; index++) {
        columns[index] = trial->data.values[index % COUNT * width + index / COUNT];
    }
    GP_SIMD_CHOOSE(gp_hmm_emission)->logs(emitter, columns, COUNT, logs);
    for (size_t index = 0; index < COUNT * states; index++) {
        const double want = (double)wanted[index % COUNT * states + index / COUNT];
        const double *row = trial->data.values + index % COUNT * width;
        CHECK_NEAR(logs[index], want, 2e-12 * (1 + fabs(want)));
        CHECK_NEAR(gp_hmm_log_emission(emitter, row, (int)(index / COUNT)), want,
                   2e-12 * (1 + fabs(want)));
    }
    free(columns);
}

/* The device's E step against the SIMD kernel, given the reference's posteriors. */
static void check_counts(struct trial *trial)
{
    const size_t states = trial->model.states;
    const struct reference reference = reference_make(&trial->model, &trial->data);
    struct gp_hmm_engine engine;
    struct gp_hmm_counts counts;
    CHECK_OK(gp_hmm_engine_open(&engine, &trial->model, GP_HMM_TRAINING));
    CHECK_OK(gp_hmm_engine_choose(&engine, 0));
    const struct gp_hmm_emitter *emitter = &engine.tables.chains[GP_HMM_FORWARD].emitter;
    check_densities(trial, emitter, reference.log_emissions);
    CHECK_OK(gp_hmm_count(&counts, &engine, &trial->data));
    CHECK_RELATIVE(trial->data.sequences[0].outcome, (double)reference.likelihoods[0], 1e-12);
    double *weights = calloc(trial->data.length * states, sizeof *weights);
    double *sums = calloc(emitter->statistic_count * states, sizeof *sums);
    double *work = calloc(gp_hmm_statistics_work(emitter), sizeof *work);
    for (size_t index = 0; index < trial->data.length * states; index++) {
        weights[index] = reference_posterior(&reference, 0, index);
    }
    gp_hmm_add_statistics(emitter, gp_hmm_data_steps(&trial->data, 0), trial->data.length, weights,
                          sums, work);
    for (size_t index = 0; index < emitter->statistic_count * states; index++) {
        CHECK_NEAR(counts.sums[0].emissions[index], sums[index], 1e-8 * (1 + fabs(sums[index])));
    }
    free(weights);
    free(sums);
    free(work);
    free(reference.log_transitions);
    gp_hmm_counts_free(&counts);
    gp_hmm_engine_close(&engine);
}

static real labelled_likelihood(const struct trial *trial)
{
    real sum = 0;
    for (size_t step = 0; step < trial->data.length; step++) {
        sum += trial->labels[step] ? 0 : reference_emission(&trial->model, &trial->data, step, 0);
    }
    return sum;
}

/* The likelihood of state 0's steps with one of its numbers moved. A covariance stays symmetric,
 * and probabilities keep their sum. */
static real moved_likelihood(const struct trial *trial, size_t index, size_t at, double change)
{
    const struct gp_hmm_block *block = trial->model.blocks;
    const struct gp_hmm_parameter *parameter = &block->family->parameters[index];
    const size_t partner = parameter->extent == GP_HMM_BY_PAIR
                               ? at % block->size * block->size + at / block->size
                           : parameter->range ? at
                                              : (at + 1) % gp_hmm_block_length(block, index);
    double *numbers = block->parameters[index];
    const double kept[2] = {numbers[at], numbers[partner]};
    numbers[partner] += parameter->range ? change : -change;
    numbers[at] = kept[0] + change;
    const real likelihood = labelled_likelihood(trial);
    numbers[at] = kept[0];
    numbers[partner] = kept[1];
    return likelihood;
}

/* A parabola through three likelihoods must peak at the fitted number. */
static void check_maximum(struct trial *trial)
{
    const struct gp_hmm_labelled steps = {&trial->data, trial->labels, .rounds = 2000};
    const struct gp_hmm_block *block = trial->model.blocks;
    CHECK_OK(gp_hmm_fit_labelled(&trial->model, &steps, &trial->rules, &(enum gp_hmm_collapse){0}));
    const real best = labelled_likelihood(trial);
    for (size_t index = 0; index < GP_HMM_MAX_PARAMETERS && block->parameters[index]; index++) {
        for (size_t at = 0; at < gp_hmm_block_length(block, index); at += 1 + at / 4) {
            const double change = 2e-4 * (0.05 + fabs(block->parameters[index][at]));
            const real above = moved_likelihood(trial, index, at, change);
            const real below = moved_likelihood(trial, index, at, -change);
            CHECK(above < best && below < best);
            CHECK_NEAR((double)((above - below) / (2 * best - above - below)), 0, 0.01);
        }
    }
}

static void try_blocks(const struct block_case *blocks, size_t count, size_t states, bool fits)
{
    const int failed_before = checks_failed;
    struct trial trial = {.model = make_model(blocks, count, states)};
    add_steps(&trial, fits ? 700 : 150);
    check_counts(&trial);
    if (fits) {
        check_maximum(&trial);
    }
    if (checks_failed > failed_before) {
        fprintf(stderr, "with %zu states and %zu blocks from %s %zu\n", states, count,
                gp_hmm_families[blocks->family]->name, blocks->size);
    }
    gp_hmm_model_free(&trial.model);
    gp_hmm_data_free(&trial.data);
    free(trial.rules.columns);
    free(trial.labels);
}

struct draw_case {
    enum gp_hmm_family_id family;
    double parameters[2];
    double lowest; /* of the bins; a last one takes the rest */
    double width;
};

/* A bin's share by the midpoint rule, which for counts is the sum of their masses. */
static double bin_share(const struct draw_case *wanted, const struct gp_hmm_distribution *law,
                        size_t bin)
{
    const bool is_discrete = gp_hmm_families[wanted->family]->is_discrete;
    const int points = is_discrete ? (int)wanted->width : 16;
    double sum = 0;
    for (int point = 0; point < points; point++) {
        const double value = wanted->lowest + wanted->width * (double)bin +
                             (is_discrete ? point : wanted->width * (point + 0.5) / points);
        sum += exp((double)reference_density(wanted->family, law, &value));
    }
    return sum * wanted->width / points;
}

static void try_draws(struct draw_case wanted)
{
    enum { BINS = 40, DRAWS = 50000 };
    const struct gp_hmm_distribution law = {
        .size = 1, .components = 1, .parameters = {&wanted.parameters[0], &wanted.parameters[1]}};
    double counts[BINS + 1] = {0};
    double expected[BINS + 1] = {[BINS] = DRAWS};
    for (size_t bin = 0; bin < BINS; bin++) {
        expected[bin] = DRAWS * bin_share(&wanted, &law, bin);
        expected[BINS] = fmax(expected[BINS] - expected[bin], 0);
    }
    for (uint64_t item = 0; item < DRAWS; item++) {
        double value = 0;
        gp_hmm_families[wanted.family]->draw(&law, &(struct gp_hmm_stream){7, item, 0, item % 3},
                                             &value);
        const double bin = (value - wanted.lowest) / wanted.width;
        counts[bin >= 0 && bin < BINS ? (size_t)bin : BINS]++;
    }
    const double misfit = check_misfit(counts, expected, BINS + 1);
    CHECK_THAT(misfit < 4, "draws from %s %g %g are off by %g",
               gp_hmm_families[wanted.family]->name, wanted.parameters[0], wanted.parameters[1],
               misfit);
}

int main(int argument_count, char **arguments)
{
    static const struct block_case fitted[] = {
        {GP_HMM_GAUSSIAN, 2, 1, 3},    {GP_HMM_MVNORMAL, 1, 1, 3},
        {GP_HMM_MVNORMAL, 2, 1, 3},    {GP_HMM_CATEGORICAL, 300, 1, 1},
        {GP_HMM_MVNORMAL, 3, 1, 3},    {GP_HMM_MVNORMAL, 4, 1, 3},
        {GP_HMM_MVNORMAL, 5, 1, 3},    {GP_HMM_MIXTURE, 2, 2, 9},
        {GP_HMM_MIXTURE, 3, 3, 9},     {GP_HMM_POISSON, 2, 1, 4},
        {GP_HMM_POISSON, 1, 1, 400},   {GP_HMM_BERNOULLI, 3, 1, 1},
        {GP_HMM_NEGBINOMIAL, 2, 1, 4}, {GP_HMM_NEGBINOMIAL, 2, 1, 400},
        {GP_HMM_GAMMA, 2, 1, 0.5},     {GP_HMM_GAMMA, 1, 1, 3000},
        {GP_HMM_VONMISES, 2, 1, 3},    {GP_HMM_VONMISES, 1, 1, 60}};
    static const struct block_case wide[] = {{GP_HMM_MVNORMAL, 35, 1, 3},
                                             {GP_HMM_MIXTURE, 9, 11, 2}};
    static const struct draw_case draws[] = {
        {GP_HMM_GAMMA, {0.4, 3}, 0.2, 0.2},          {GP_HMM_GAMMA, {50, 0.1}, 3, 0.1},
        {GP_HMM_NEGBINOMIAL, {4, 0.6}, 0, 1},        {GP_HMM_NEGBINOMIAL, {300, 9}, 0, 16},
        {GP_HMM_VONMISES, {1, 0}, -3.14, 0.157},     {GP_HMM_VONMISES, {3, 0.45}, -3.14, 0.157},
        {GP_HMM_VONMISES, {-3, 0.55}, -3.14, 0.157}, {GP_HMM_VONMISES, {0.5, 100}, 0.1, 0.02}};
    check_start(argument_count, arguments);
    CHECK_OK(gp_simd_configure(getenv("GPTOOLS_SIMD")));
    for (size_t index = 0; index < GP_COUNT_OF(fitted); index++) {
        try_blocks(&fitted[index], 1, 2 + index % 2, fitted[index].family != GP_HMM_CATEGORICAL);
    }
    try_blocks(fitted, GP_COUNT_OF(fitted), 3, false);
    try_blocks(fitted + 2, 12, 11, false);
    try_blocks(wide, GP_COUNT_OF(wide), 2, false);
    for (size_t index = 0; index < GP_COUNT_OF(draws); index++) {
        try_draws(draws[index]);
    }
    return check_finish();
}
