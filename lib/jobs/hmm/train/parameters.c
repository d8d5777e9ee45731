#include "lib/jobs/hmm/train/parameters.h"

#include "lib/base/memory.h"

/* A model's numbers are these arrays, each state by state: pi, A, and each block's parameters. */
enum { INITIAL, TRANSITIONS, FIRST_EMISSION };

struct array {
    double *numbers;
    size_t per_state; /* 0 where a family has no such parameter */
};

static size_t array_count(const struct gp_hmm_model *model)
{
    return FIRST_EMISSION + model->block_count * GP_HMM_MAX_PARAMETERS;
}

static struct array array_at(const struct gp_hmm_model *model, size_t index)
{
    if (index < FIRST_EMISSION) {
        return index == INITIAL ? (struct array){model->initial, 1}
                                : (struct array){model->transitions, model->states};
    }
    const struct gp_hmm_block *block =
        &model->blocks[(index - FIRST_EMISSION) / GP_HMM_MAX_PARAMETERS];
    const size_t parameter = (index - FIRST_EMISSION) % GP_HMM_MAX_PARAMETERS;
    return (struct array){block->parameters[parameter], gp_hmm_block_length(block, parameter)};
}

static size_t free_in_row(const double *row, size_t length)
{
    size_t possible = 0;
    for (size_t index = 0; index < length; index++) {
        possible += row[index] > 0;
    }
    return possible - (possible > 0);
}

size_t gp_hmm_count_free(const struct gp_hmm_model *model, const struct gp_hmm_rules *rules)
{
    size_t count = rules->fixes_initial ? 0 : free_in_row(model->initial, model->states);
    for (size_t from = 0; from < model->states && !rules->fixes_transitions; from++) {
        count += free_in_row(model->transitions + from * model->states, model->states);
    }
    return count + (rules->fixes_emissions ? 0 : gp_hmm_free_emissions(model));
}

void gp_hmm_fill(struct gp_hmm_model *model, double value)
{
    for (size_t index = 0; index < array_count(model); index++) {
        const struct array array = array_at(model, index);
        for (size_t at = 0; at < array.per_state * model->states; at++) {
            array.numbers[at] = value;
        }
    }
}

static double sum_logs(const double *probabilities, size_t count)
{
    double sum = 0;
    for (size_t index = 0; index < count; index++) {
        sum += probabilities[index] > 0 ? gp_log(probabilities[index]) : 0;
    }
    return sum;
}

double gp_hmm_log_prior(const struct gp_hmm_model *model, const struct gp_hmm_rules *rules)
{
    if (rules->pseudocount == 0) {
        return 0;
    }
    double sum = rules->fixes_initial ? 0 : sum_logs(model->initial, model->states);
    sum +=
        rules->fixes_transitions ? 0 : sum_logs(model->transitions, model->states * model->states);
    for (size_t at = 0; at < model->block_count && !rules->fixes_emissions; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        if (block->family->id == GP_HMM_CATEGORICAL) {
            sum += sum_logs(block->parameters[0], model->states * block->size);
        }
    }
    return rules->pseudocount * sum;
}

void gp_hmm_blend(struct gp_hmm_model *model, const struct gp_hmm_model *other, double share)
{
    for (size_t index = 0; index < array_count(model); index++) {
        const struct array array = array_at(model, index);
        const double *targets = array_at(other, index).numbers;
        for (size_t at = 0; at < array.per_state * model->states; at++) {
            array.numbers[at] += share * (targets[at] - array.numbers[at]);
        }
    }
}

struct rank {
    double mean;
    size_t state;
};

/* Means that are NaN leave the order as it is. */
static int compare_ranks(const void *left, const void *right)
{
    const struct rank *first = left;
    const struct rank *second = right;
    const int order = (first->mean > second->mean) - (first->mean < second->mean);
    return order ? order : (first->state > second->state) - (first->state < second->state);
}

int gp_hmm_sort_states(struct gp_hmm_model *model, struct gp_hmm_model *scratch)
{
    const size_t states = model->states;
    struct rank *ranks = NULL;
    GP_TRY(GP_ALLOCATE(ranks, states));
    for (size_t state = 0; state < states; state++) {
        ranks[state] = (struct rank){gp_hmm_state_mean(model, state), state};
    }
    qsort(ranks, states, sizeof *ranks, compare_ranks);
    gp_hmm_model_copy(scratch, model);
    for (size_t index = 0; index < array_count(model); index++) {
        const struct array array = array_at(model, index);
        for (size_t state = 0; state < states; state++) {
            for (size_t at = 0; at < array.per_state; at++) {
                const size_t column = index == TRANSITIONS ? ranks[at].state : at;
                array.numbers[state * array.per_state + at] =
                    array_at(scratch, index).numbers[ranks[state].state * array.per_state + column];
            }
        }
    }
    free(ranks);
    return GP_OK;
}
