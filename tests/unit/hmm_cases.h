/* Random models and sequences, of the shapes that take different paths through the kernels. */
#pragma once

#include "lib/jobs/hmm/input/data.h"
#include "lib/jobs/hmm/model/model.h"
#include "tests/unit/check.h"

enum shape { DENSE, SPARSE, STICKY, BANDED, LEFT_RIGHT, PERIODIC, TINY, SHAPES };

struct hmm_case {
    size_t states;
    enum shape shape;
    enum gp_hmm_family_id emission;
    size_t size;
    size_t sequences;
    size_t length; /* of the first; the others have up to that, unless they are even */
    bool is_even;
};

static inline double transition_weight(enum shape shape, size_t from, size_t to, size_t states)
{
    const double weight = check_uniform();
    const bool is_next = to == (from + 1) % states;
    switch (shape) {
    case SPARSE:
        return is_next || from == to || check_uniform() < 0.2 ? weight : 0;
    case STICKY:
        return from == to ? 1 : weight * 1e-9;
    case BANDED:
        return to + 2 >= from && to <= from + 2 ? weight : 0;
    case LEFT_RIGHT:
        return from == to ? 1 : to == from + 1 ? weight / 10 : 0;
    case PERIODIC:
        return is_next;
    case TINY:
        return from == to || check_uniform() < 0.3 ? weight : weight * 1e-250;
    default:
        return weight;
    }
}

/* A left-right model has sharp emissions, so that the weights of states left behind underflow. */
static inline void make_emissions(const struct hmm_case *wanted, struct gp_hmm_model *model)
{
    const struct gp_hmm_block *block = model->blocks;
    const bool is_sharp = wanted->shape == LEFT_RIGHT || wanted->shape == TINY;
    for (size_t state = 0; state < model->states && block; state++) {
        double *row = block->parameters[0] + state * block->size;
        for (size_t column = 0; column < block->size; column++) {
            const double uniform = check_uniform();
            const bool is_zero = wanted->shape == SPARSE && state > 0 && uniform < 0.3;
            row[column] = wanted->emission != GP_HMM_CATEGORICAL ? uniform * (is_sharp ? 400 : 4)
                          : is_zero                              ? 0
                                                                 : pow(uniform, is_sharp ? 30 : 1);
            if (block->parameters[1]) {
                block->parameters[1][state * block->size + column] = 0.5 + check_uniform();
            }
        }
        if (wanted->emission == GP_HMM_CATEGORICAL) {
            gp_hmm_normalize(row, block->size);
        }
    }
}

static inline struct gp_hmm_model make_model(const struct hmm_case *wanted)
{
    const size_t states = wanted->states;
    struct gp_hmm_model model = {.states = states};
    if (wanted->emission != GP_HMM_SUPPLIED) {
        CHECK_OK(
            gp_hmm_model_add_block(&model, gp_hmm_families[wanted->emission], wanted->size, 1));
    }
    CHECK_OK(gp_hmm_model_allocate(&model));
    for (size_t from = 0; from < states; from++) {
        for (size_t to = 0; to < states; to++) {
            model.transitions[from * states + to] =
                transition_weight(wanted->shape, from, to, states);
        }
        gp_hmm_normalize(model.transitions + from * states, states);
        model.initial[from] = wanted->shape == LEFT_RIGHT && from > 0 ? 0 : check_uniform();
    }
    gp_hmm_normalize(model.initial, states);
    make_emissions(wanted, &model);
    return model;
}

/* Observations are drawn independently of the model, so they often have tiny likelihoods. */
static inline void add_step(const struct hmm_case *wanted, struct gp_hmm_data *data)
{
    const size_t symbols = wanted->size ? wanted->size : 1;
    const bool is_missing = !wanted->is_even && check_uniform() < 0.03;
    const double spread = wanted->shape == LEFT_RIGHT || wanted->shape == TINY ? 400 : 4;
    if (data->has_symbols) {
        data->symbols[data->length] =
            (uint8_t)(is_missing ? wanted->size : check_random() % symbols);
    }
    for (size_t column = 0; column < data->width && !data->has_symbols; column++) {
        const double value = check_uniform() * spread;
        data->values[data->length * data->width + column] =
            is_missing && (column == 0 || wanted->emission == GP_HMM_SUPPLIED) ? NAN
            : wanted->emission == GP_HMM_CATEGORICAL ? (double)(check_random() % symbols)
            : wanted->emission == GP_HMM_POISSON     ? floor(value)
            : wanted->emission == GP_HMM_SUPPLIED    ? -2 * value
                                                     : value;
    }
    data->length++;
}

static inline struct gp_hmm_data make_data(const struct hmm_case *wanted)
{
    const bool is_categorical = wanted->emission == GP_HMM_CATEGORICAL;
    struct gp_hmm_data data = {.has_symbols = is_categorical && wanted->size <= GP_HMM_BYTE_SYMBOLS,
                               .width = is_categorical                        ? 1
                                        : wanted->emission == GP_HMM_SUPPLIED ? wanted->states
                                                                              : wanted->size};
    for (size_t index = 0; index < wanted->sequences; index++) {
        const size_t length =
            index == 0 || wanted->is_even ? wanted->length : check_random() % (wanted->length + 1);
        CHECK_OK(gp_hmm_data_begin(&data, "test", NULL, 0));
        CHECK_OK(gp_hmm_data_reserve(&data, length));
        for (size_t step = 0; step < length; step++) {
            add_step(wanted, &data);
        }
    }
    data.is_open = false;
    return data;
}
