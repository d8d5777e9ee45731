/* Random models to start training from. */
#include "lib/base/memory.h"
#include "lib/jobs/hmm/train/fit.h"

enum { SAMPLES_A_STATE = 32, TRIES = 64 };

struct dice {
    uint64_t key;
    uint64_t item;
};

static uint64_t roll(struct dice *dice)
{
    return gp_philox(dice->key, dice->item++, 0).low;
}

static size_t pick(struct dice *dice, size_t count)
{
    return (size_t)(gp_uniform(roll(dice)) * (double)count);
}

/* Regimes tend to last, so the start leans that way by a random amount. */
static void start_transitions(struct gp_hmm_model *model, struct dice *dice)
{
    const double staying = 0.3 + 0.6 * gp_uniform(roll(dice));
    for (size_t from = 0; from < model->states; from++) {
        double *row = model->transitions + from * model->states;
        for (size_t to = 0; to < model->states; to++) {
            row[to] = 0.1 + gp_exponential(roll(dice));
        }
        gp_hmm_normalize(row, model->states);
        row[from] += staying / (1 - staying);
        gp_hmm_normalize(row, model->states);
        model->initial[from] = 1 / (double)model->states;
    }
}

/* Each state gets the symbols' frequencies, well shaken. The first row holds them until the last.
 */
static void start_symbols(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                          struct dice *dice)
{
    double *counts = memset(model->emissions, 0, model->size * sizeof *counts);
    for (size_t step = 0; step < data->length; step++) {
        const double symbol = gp_hmm_data_symbol(data, step);
        if (symbol < (double)model->size) {
            counts[(size_t)symbol]++;
        }
    }
    for (size_t state = model->states; state-- > 0;) {
        double *row = model->emissions + state * model->size;
        for (size_t symbol = 0; symbol < model->size; symbol++) {
            row[symbol] = counts[symbol] * (0.1 + gp_exponential(roll(dice)));
        }
        gp_hmm_normalize(row, model->size);
    }
}

struct sample {
    double value;
    size_t step;
};

static struct sample find_observed(const struct gp_hmm_data *data, size_t column, size_t step,
                                   struct dice *dice)
{
    for (int tries = 0; tries < TRIES && isnan(data->values[step * data->width + column]);
         tries++) {
        step = pick(dice, data->length);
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

/* The states start at observations from successive ranges of the first column. */
static int start_values(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                        const double *variances, struct dice *dice)
{
    struct sample *samples = NULL;
    const size_t count = model->states * SAMPLES_A_STATE;
    GP_TRY(GP_ALLOCATE(samples, count));
    for (size_t index = 0; index < count; index++) {
        samples[index] = find_observed(data, 0, pick(dice, data->length), dice);
    }
    qsort(samples, count, sizeof *samples, compare_samples);
    for (size_t state = 0; state < model->states; state++) {
        const size_t step = samples[state * SAMPLES_A_STATE + pick(dice, SAMPLES_A_STATE)].step;
        for (size_t column = 0; column < model->size; column++) {
            const double value = find_observed(data, column, step, dice).value;
            const double shake = 0.25 + gp_uniform(roll(dice));
            model->emissions[state * model->size + column] =
                model->variances ? value : fmin(value + shake, GP_POISSON_MAX_MEAN);
            if (model->variances) {
                model->variances[state * model->size + column] =
                    fmax(variances[column] * shake, GP_HMM_MIN_VARIANCE);
            }
        }
    }
    free(samples);
    return GP_OK;
}

int gp_hmm_start_at_random(struct gp_hmm_model *model, const struct gp_hmm_data *data,
                           const double *variances, uint64_t key)
{
    struct dice dice = {key, 0};
    start_transitions(model, &dice);
    if (model->emission != GP_HMM_CATEGORICAL) {
        return start_values(model, data, variances, &dice);
    }
    start_symbols(model, data, &dice);
    return GP_OK;
}
