/* A guess clusters the observations, takes the clusters for states, and fits the model to those. No
 * one way suits all data, so there are several. */
#include "lib/jobs/hmm/train/guess.h"

#include "lib/base/memory.h"
#include "lib/jobs/hmm/train/clusters.h"

enum { LONGEST_RUN = 4096, RUNS_PER_STATE = 8, GUESS_ROUNDS = 4, LABELLED_ROUNDS = 1000 };

/* States that overlap show only in averages over runs of steps. The runs' length is that power of
 * the longest which the data allow, drawn from `smoothing`. */
static const struct kind {
    enum gp_hmm_clustering method;
    double smoothing[2];
    bool is_sticky; /* states are made to last, rather than change as often as the clusters do */
    bool is_broad;  /* each state takes in some of the others' steps */
} kinds[GP_HMM_GUESS_KINDS] = {
    {GP_HMM_KMEANS_PLUS_PLUS, {0, 0}, false, false},
    {GP_HMM_KMEANS_PLUS_PLUS, {0, 0}, true, false},
    {GP_HMM_FARTHEST_POINTS, {0, 0}, true, false},
    {GP_HMM_QUANTILES, {0, 0}, true, false},
    {GP_HMM_RANDOM_POINTS, {0, 0}, false, true},
    {GP_HMM_KMEANS_PLUS_PLUS, {0.1, 0.4}, false, false},
    {GP_HMM_KMEANS_PLUS_PLUS, {0.4, 0.7}, false, false},
    {GP_HMM_KMEANS_PLUS_PLUS, {0.7, 1}, false, false},
};

struct guesser {
    struct gp_hmm_model *model;
    const struct gp_hmm_data *data;
    const struct kind *kind;
    struct gp_hmm_draws draws;
    struct gp_hmm_points points;
    uint16_t *states; /* of each step */
};

/* Leaves in pi and A how often each state comes first, and follows each. */
static void count_moves(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                        const uint16_t *states)
{
    memset(model->initial, 0, model->states * sizeof(double));
    memset(model->transitions, 0, model->states * model->states * sizeof(double));
    for (size_t index = 0; index < data->count; index++) {
        double *row = model->initial;
        for (size_t step = data->sequences[index].first; step < gp_hmm_data_end(data, index);
             step++) {
            const bool is_known = states[step] != GP_HMM_NO_STATE;
            if (row && is_known) {
                row[states[step]]++;
            }
            row = is_known ? model->transitions + states[step] * model->states : NULL;
        }
    }
}

static void make_uniform(double *row, size_t length)
{
    for (size_t index = 0; index < length; index++) {
        row[index] = 1 / (double)length;
    }
}

static double random_factor(struct guesser *guesser)
{
    return 0.1 + gp_exponential(gp_hmm_random_bits(&guesser->draws));
}

/* Random counts, of about one move a row, keep every move possible and part states that are alike.
 */
static void guess_transitions(struct guesser *guesser)
{
    struct gp_hmm_model *model = guesser->model;
    const double staying =
        guesser->kind->is_sticky ? 0.6 + 0.39 * gp_hmm_random_uniform(&guesser->draws) : 0;
    count_moves(model, guesser->data, guesser->states);
    make_uniform(model->initial, model->states);
    for (size_t from = 0; from < model->states; from++) {
        double *row = model->transitions + from * model->states;
        for (size_t to = 0; to < model->states; to++) {
            row[to] = (guesser->kind->is_broad ? 0 : row[to]) +
                      random_factor(guesser) / (double)model->states;
        }
        gp_hmm_normalize(row, model->states);
        row[from] += staying / (1 - staying);
        gp_hmm_normalize(row, model->states);
    }
}

static size_t choose_run_length(struct guesser *guesser)
{
    const double *range = guesser->kind->smoothing;
    const size_t longest = guesser->data->length / (RUNS_PER_STATE * guesser->model->states);
    const double power = range[0] + (range[1] - range[0]) * gp_hmm_random_uniform(&guesser->draws);
    return power > 0
               ? (size_t)ceil(gp_exp(power * gp_log(fmin(fmax((double)longest, 2), LONGEST_RUN))))
               : 1;
}

static int cluster_steps(struct guesser *guesser, const struct gp_hmm_column *columns,
                         size_t run_length)
{
    GP_TRY(
        gp_hmm_points_make(&guesser->points, guesser->model, columns, guesser->data, run_length));
    if (guesser->kind->is_sticky) {
        gp_hmm_points_favour_lasting(&guesser->points);
    }
    GP_TRY(gp_hmm_cluster(&guesser->points, guesser->model->states, guesser->kind->method,
                          &guesser->draws, guesser->states));
    for (size_t step = guesser->data->length; step-- > 0;) {
        guesser->states[step] = guesser->states[step / run_length];
    }
    return GP_OK;
}

static void scatter_symbols(struct guesser *guesser, const struct gp_hmm_block *block)
{
    for (size_t state = 0; state < guesser->model->states; state++) {
        double *row = block->parameters[0] + state * block->size;
        for (size_t symbol = 0; symbol < block->size; symbol++) {
            row[symbol] *= random_factor(guesser);
        }
        gp_hmm_normalize(row, block->size);
    }
}

/* Single symbols have no distances to cluster by. Their states are drawn at random, which gives
 * each the overall frequencies, and those are multiplied by random factors. */
static int guess(struct guesser *guesser, const struct gp_hmm_rules *given)
{
    struct gp_hmm_model *model = guesser->model;
    const size_t length = guesser->data->length;
    const size_t run_length = choose_run_length(guesser);
    const struct gp_hmm_block *symbols = run_length == 1 ? gp_hmm_symbol_block(model) : NULL;
    GP_TRY(GP_ALLOCATE(guesser->states, length));
    for (size_t step = 0; step < length && symbols; step++) {
        guesser->states[step] = (uint16_t)gp_hmm_random_index(&guesser->draws, model->states);
    }
    GP_TRY(symbols ? GP_OK : cluster_steps(guesser, given->columns, run_length));
    guess_transitions(guesser);

    /* A small share of every step keeps each state from a variance or a rate of 0. */
    const struct gp_hmm_labelled steps = {
        .data = guesser->data,
        .states = guesser->states,
        .blur = guesser->kind->is_broad ? 0.2 / (double)model->states : 0.3 / (double)length,
        .rounds = GUESS_ROUNDS,
        .key = gp_hmm_random_bits(&guesser->draws)};
    struct gp_hmm_rules rules = *given;
    enum gp_hmm_collapse collapse = GP_HMM_NO_COLLAPSE;
    rules.pseudocount = fmax(rules.pseudocount, 0.5);
    GP_TRY(gp_hmm_fit_labelled(model, &steps, &rules, &collapse));
    if (symbols) {
        scatter_symbols(guesser, symbols);
    }
    return GP_OK;
}

int gp_hmm_guess(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                 const struct gp_hmm_rules *rules, size_t kind, uint64_t key)
{
    struct guesser guesser = {
        .model = model, .data = data, .kind = &kinds[kind], .draws = {.key = key, .place = kind}};
    const int status = guess(&guesser, rules);
    free(guesser.points.coordinates);
    free(guesser.states);
    return status;
}

static void fit_row(double *row, size_t length, double pseudocount)
{
    for (size_t index = 0; index < length; index++) {
        row[index] += pseudocount;
    }
    if (gp_hmm_normalize(row, length) == 0) {
        make_uniform(row, length);
    }
}

int gp_hmm_count_labels(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                        const struct gp_hmm_rules *rules, uint64_t key,
                        enum gp_hmm_collapse *collapse)
{
    const struct gp_hmm_labelled steps = {
        .data = data, .states = data->labels, .rounds = LABELLED_ROUNDS, .key = key};
    count_moves(model, data, data->labels);
    fit_row(model->initial, model->states, rules->pseudocount);
    if (rules->fixes_initial) {
        make_uniform(model->initial, model->states);
    }
    for (size_t from = 0; from < model->states; from++) {
        fit_row(model->transitions + from * model->states, model->states, rules->pseudocount);
    }
    return gp_hmm_fit_labelled(model, &steps, rules, collapse);
}
