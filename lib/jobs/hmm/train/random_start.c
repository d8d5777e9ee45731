/* Random models to start training from. */
#include "lib/base/memory.h"
#include "lib/jobs/hmm/train/fit.h"

enum { SAMPLES_PER_STATE = 32, MAX_TRIES = 64 };

struct rng {
    uint64_t key;
    uint64_t item;
};

static uint64_t random_bits(struct rng *rng)
{
    return gp_philox(rng->key, rng->item++, 0).low;
}

static size_t random_index(struct rng *rng, size_t count)
{
    return (size_t)(gp_uniform(random_bits(rng)) * (double)count);
}

/* Real states tend to persist, so the diagonal gets a random extra weight. */
static void start_transitions(struct gp_hmm_model *model, struct rng *rng)
{
    const double staying = 0.3 + 0.6 * gp_uniform(random_bits(rng));
    for (size_t from = 0; from < model->states; from++) {
        double *row = model->transitions + from * model->states;
        for (size_t to = 0; to < model->states; to++) {
            row[to] = 0.1 + gp_exponential(random_bits(rng));
        }
        gp_hmm_normalize(row, model->states);
        row[from] += staying / (1 - staying);
        gp_hmm_normalize(row, model->states);
        model->initial[from] = 1 / (double)model->states;
    }
}

/* Each state gets the symbol counts times random factors. Row 0 holds the counts, so it is last. */
static void start_symbols(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                          struct rng *rng)
{
    const struct gp_hmm_block *block = model->blocks;
    double *counts = memset(block->parameters[0], 0, block->size * sizeof *counts);
    for (size_t step = 0; step < data->length; step++) {
        const double symbol = gp_hmm_data_symbol(data, step);
        if (symbol < (double)block->size) {
            counts[(size_t)symbol]++;
        }
    }
    for (size_t state = model->states; state-- > 0;) {
        double *row = block->parameters[0] + state * block->size;
        for (size_t symbol = 0; symbol < block->size; symbol++) {
            row[symbol] = counts[symbol] * (0.1 + gp_exponential(random_bits(rng)));
        }
        gp_hmm_normalize(row, block->size);
    }
}

struct sample {
    double value;
    size_t step;
};

static struct sample find_observed(const struct gp_hmm_data *data, size_t column, size_t step,
                                   struct rng *rng)
{
    for (int tries = 0; tries < MAX_TRIES && isnan(data->values[step * data->width + column]);
         tries++) {
        step = random_index(rng, data->length);
    }
    const double value = data->values[step * data->width + column];
    return (struct sample){isnan(value) ? 0 : value, step};
}

static int compare_samples(const void *left, const void *right)
{
    const struct sample *first = left;
    const struct sample *second = right;
    return first->value != second->value
               ? (first->value > second->value) - (first->value < second->value)
               : (first->step > second->step) - (first->step < second->step);
}

/* Each state starts at an observation drawn from its own quantile range of the first column, and
 * is fitted to the steps nearest to that. */
static void label_steps(const struct gp_hmm_data *data, size_t states, struct sample *samples,
                        uint16_t *labels, struct rng *rng)
{
    for (size_t index = 0; index < states * SAMPLES_PER_STATE; index++) {
        samples[index] = find_observed(data, 0, random_index(rng, data->length), rng);
    }
    qsort(samples, states * SAMPLES_PER_STATE, sizeof *samples, compare_samples);
    for (size_t state = 0; state < states; state++) {
        samples[state] = samples[state * SAMPLES_PER_STATE + random_index(rng, SAMPLES_PER_STATE)];
    }
    for (size_t step = 0; step < data->length; step++) {
        const double value = data->values[step * data->width];
        size_t state = isnan(value) ? random_index(rng, states) : 0;
        while (state + 1 < states && 2 * value > samples[state].value + samples[state + 1].value) {
            state++;
        }
        labels[step] = (uint16_t)state;
    }
}

static int start_values(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                        const struct gp_hmm_rules *rules, struct rng *rng)
{
    struct sample *samples = gp_allocate(model->states * SAMPLES_PER_STATE, sizeof *samples);
    uint16_t *labels = gp_allocate(data->length, sizeof *labels);
    enum gp_hmm_collapse collapse = GP_HMM_NO_COLLAPSE;
    int status = GP_FAILED;
    if (samples && labels) {
        label_steps(data, model->states, samples, labels, rng);
        const struct gp_hmm_labelled steps = {data, labels, .blur = 0.05, .rounds = 2,
                                              .key = random_bits(rng)};
        status = gp_hmm_fit_labelled(model, &steps, rules, &collapse);
    }
    free(samples);
    free(labels);
    return status;
}

int gp_hmm_start_at_random(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                           const struct gp_hmm_rules *rules, uint64_t key)
{
    struct rng rng = {key, 0};
    start_transitions(model, &rng);
    if (!gp_hmm_symbol_block(model)) {
        return start_values(model, data, rules, &rng);
    }
    start_symbols(model, data, &rng);
    return GP_OK;
}
