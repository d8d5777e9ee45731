/* The categorical, Poisson and Bernoulli families. */
#include "lib/jobs/hmm/families/family.h"

static struct gp_hmm_sizes categorical_sizes(const struct gp_hmm_distribution *law)
{
    size_t possible = 0;
    for (size_t symbol = 0; symbol < law->size; symbol++) {
        possible += law->parameters[0][symbol] > 0;
    }
    return (struct gp_hmm_sizes){law->size, law->size, possible - (possible > 0)};
}

static void prepare_categorical(const struct gp_hmm_distribution *law, double *constants)
{
    for (size_t symbol = 0; symbol < law->size; symbol++) {
        constants[symbol] = gp_log(law->parameters[0][symbol]);
    }
}

static void guess_evenly(const struct gp_hmm_distribution *law, const struct gp_hmm_column *columns,
                         size_t component, const double *row)
{
    (void)columns;
    (void)component;
    (void)row;
    for (size_t index = 0; index < law->size; index++) {
        law->parameters[0][index] = 1 / (double)law->size;
    }
}

static int fit_categorical(const struct gp_hmm_distribution *law, struct gp_hmm_update *update)
{
    gp_hmm_fit_probabilities(law->parameters[0], law->size, update->sums, 1, update->pseudocount);
    return GP_OK;
}

static void draw_categorical(const struct gp_hmm_distribution *law,
                             const struct gp_hmm_stream *stream, double *values)
{
    values[0] = 1 + (double)gp_hmm_draw_index(stream, law->parameters[0], law->size);
}

const struct gp_hmm_family gp_hmm_categorical_family = {
    .name = "categorical",
    .id = GP_HMM_CATEGORICAL,
    .is_joint = true,
    .parameters = {{.keyword = "B:"}},
    .values = &gp_hmm_any_number,
    .is_discrete = true,
    .sizes = categorical_sizes,
    .prepare = prepare_categorical,
    .guess = guess_evenly,
    .fit = fit_categorical,
    .draw = draw_categorical,
};

static struct gp_hmm_sizes poisson_sizes(const struct gp_hmm_distribution *law)
{
    return (struct gp_hmm_sizes){2, 2, law->parameters[0][0] > 0};
}

static void prepare_poisson(const struct gp_hmm_distribution *law, double *constants)
{
    const double rate = law->parameters[0][0];
    *(struct gp_hmm_poisson *)constants = (struct gp_hmm_poisson){rate, gp_log(rate)};
}

static int fit_mean(const struct gp_hmm_distribution *law, struct gp_hmm_update *update)
{
    if (update->sums[0] > GP_HMM_MIN_COUNT) {
        law->parameters[0][0] = fmin(update->sums[1] / update->sums[0], update->columns->highest);
    }
    return GP_OK;
}

static void draw_poisson(const struct gp_hmm_distribution *law, const struct gp_hmm_stream *stream,
                         double *values)
{
    values[0] = gp_poisson_draw(stream->key, stream->item, stream->place + 1 + stream->column,
                                law->parameters[0][0]);
}

static const struct gp_hmm_range rates = {0, GP_POISSON_MAX_MEAN, "is not a rate from 0 to 1e15"};

const struct gp_hmm_family gp_hmm_poisson_family = {
    .name = "poisson",
    .id = GP_HMM_POISSON,
    .parameters = {{"rate:", .range = &rates}},
    .values = &gp_hmm_count_values,
    .is_discrete = true,
    .sizes = poisson_sizes,
    .prepare = prepare_poisson,
    .guess = guess_evenly,
    .fit = fit_mean,
    .mean = gp_hmm_first_parameter,
    .draw = draw_poisson,
};

static struct gp_hmm_sizes bernoulli_sizes(const struct gp_hmm_distribution *law)
{
    return (struct gp_hmm_sizes){2, 2, law->parameters[0][0] > 0 && law->parameters[0][0] < 1};
}

static void prepare_bernoulli(const struct gp_hmm_distribution *law, double *constants)
{
    const double probability = law->parameters[0][0];
    *(struct gp_hmm_bernoulli *)constants =
        (struct gp_hmm_bernoulli){gp_log1p(-probability), gp_log(probability)};
}

static void draw_bernoulli(const struct gp_hmm_distribution *law,
                           const struct gp_hmm_stream *stream, double *values)
{
    const uint64_t bits =
        gp_philox(stream->key, stream->item, stream->place + 1 + stream->column).low;
    values[0] = gp_uniform(bits) < law->parameters[0][0];
}

static const struct gp_hmm_range probabilities = {0, 1, "is not a probability from 0 to 1"};
static const struct gp_hmm_range marks = {0, 1, "is not 0 or 1, as a bernoulli value must be"};

const struct gp_hmm_family gp_hmm_bernoulli_family = {
    .name = "bernoulli",
    .id = GP_HMM_BERNOULLI,
    .parameters = {{"prob:", .range = &probabilities}},
    .values = &marks,
    .is_discrete = true,
    .sizes = bernoulli_sizes,
    .prepare = prepare_bernoulli,
    .guess = guess_evenly,
    .fit = fit_mean,
    .mean = gp_hmm_first_parameter,
    .draw = draw_bernoulli,
};
