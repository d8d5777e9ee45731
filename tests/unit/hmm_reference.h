/* The textbook recurrences on logarithms, in long doubles, one sequence at a time. */
#pragma once

#include "lib/jobs/hmm/engine/tables.h"
#include "lib/jobs/hmm/input/data.h"
#include "tests/unit/hmm_densities.h"

#include <stdlib.h>

/* Rows are [step][state], over all the data. */
struct reference {
    const struct gp_hmm_model *model;
    const struct gp_hmm_data *data;
    real *log_transitions;
    real *log_emissions;
    real *log_alpha;
    real *log_beta;
    real *likelihoods; /* of each sequence */
};

static inline double observed(const struct gp_hmm_data *data, size_t symbols, size_t step,
                              size_t column)
{
    if (data->has_symbols) {
        return data->symbols[step] == symbols ? NAN : (double)data->symbols[step];
    }
    return data->values[step * data->width + column];
}

static inline real reference_emission(const struct gp_hmm_model *model,
                                      const struct gp_hmm_data *data, size_t step, size_t state)
{
    const double symbol = data->has_symbols ? observed(data, model->blocks->size, step, 0) : 0;
    const double *row = data->has_symbols ? &symbol : data->values + step * data->width;
    return reference_log_emission(model, row, state);
}

/* ln sum exp(left[i * stride] + right[i]); `left` may be null. */
static inline real log_sum(const real *left, size_t stride, const real *right, size_t count)
{
    real top = LOG_ZERO;
    real sum = 0;
    for (size_t index = 0; index < count; index++) {
        const real term = (left ? left[index * stride] : 0) + right[index];
        top = term > top ? term : top;
    }
    for (size_t index = 0; index < count && top > LOG_ZERO; index++) {
        const real term = (left ? left[index * stride] : 0) + right[index];
        sum += term - top > -50 ? exp((double)(term - top)) : 0;
    }
    return top + log((double)(sum + (sum == 0)));
}

static inline real sweep_sequence(const struct reference *reference, size_t first, size_t end,
                                  real *row)
{
    const size_t states = reference->model->states;
    for (size_t at = first * states; at < end * states; at++) {
        const size_t state = at % states;
        reference->log_alpha[at] =
            reference->log_emissions[at] +
            (at / states == first ? log_of(reference->model->initial[state])
                                  : log_sum(reference->log_transitions + state, states,
                                            reference->log_alpha + at - state - states, states));
    }
    for (size_t step = end; step-- > first;) {
        for (size_t state = 0; state < states; state++) {
            reference->log_beta[step * states + state] =
                step + 1 == end
                    ? 0
                    : log_sum(reference->log_transitions + state * states, 1, row, states);
        }
        for (size_t state = 0; state < states; state++) {
            row[state] = reference->log_beta[step * states + state] +
                         reference->log_emissions[step * states + state];
        }
    }
    return end > first ? log_sum(NULL, 0, reference->log_alpha + (end - 1) * states, states) : 0;
}

static inline struct reference reference_make(const struct gp_hmm_model *model,
                                              const struct gp_hmm_data *data)
{
    const size_t states = model->states;
    const size_t entries = data->length * states;
    real *memory = calloc(states * states + 3 * entries + data->count + states, sizeof *memory);
    real *rows = memory + states * states;
    const struct reference reference = {
        model, data, memory, rows, rows + entries, rows + 2 * entries, rows + 3 * entries};
    for (size_t index = 0; index < states * states; index++) {
        reference.log_transitions[index] = log_of(model->transitions[index]);
    }
    for (size_t step = 0; step < data->length; step++) {
        for (size_t state = 0; state < states; state++) {
            reference.log_emissions[step * states + state] =
                reference_emission(model, data, step, state);
        }
    }
    for (size_t index = 0; index < data->count; index++) {
        reference.likelihoods[index] =
            sweep_sequence(&reference, data->sequences[index].first, gp_hmm_data_end(data, index),
                           reference.likelihoods + data->count);
    }
    return reference;
}

static inline double reference_posterior(const struct reference *reference, size_t sequence,
                                         size_t at)
{
    return exp((double)(reference->log_alpha[at] + reference->log_beta[at] -
                        reference->likelihoods[sequence]));
}

/* The expected counts of transitions out of a state. */
static inline void reference_transitions(const struct reference *reference, size_t from,
                                         double *counts)
{
    const struct gp_hmm_data *data = reference->data;
    const size_t states = reference->model->states;
    memset(counts, 0, states * sizeof *counts);
    for (size_t index = 0; index < data->count; index++) {
        for (size_t step = data->sequences[index].first + 1; step < gp_hmm_data_end(data, index);
             step++) {
            for (size_t to = 0; to < states; to++) {
                const size_t at = step * states + to;
                counts[to] += exp((double)(reference->log_alpha[(step - 1) * states + from] +
                                           reference->log_transitions[from * states + to] +
                                           reference->log_emissions[at] + reference->log_beta[at] -
                                           reference->likelihoods[index]));
            }
        }
    }
}

/* The log-probability of the best path through some steps, or of `path` if there is one. */
static inline real reference_path(const struct reference *reference, size_t first, size_t end,
                                  const uint16_t *path)
{
    const size_t states = reference->model->states;
    real *rows = calloc(2 * states, sizeof *rows);
    real best = 0;
    for (size_t step = first; step < end; step++) {
        const real *before = rows + (step + 1) % 2 * states;
        best = LOG_ZERO;
        for (size_t to = 0; to < states; to++) {
            real score = step == first ? log_of(reference->model->initial[to]) : LOG_ZERO;
            for (size_t from = 0; from < states && step > first && (!path || path[step] == to);
                 from++) {
                const real candidate =
                    before[from] + reference->log_transitions[from * states + to];
                score = candidate > score ? candidate : score;
            }
            score = path && path[step] != to ? LOG_ZERO
                                             : score + reference->log_emissions[step * states + to];
            rows[step % 2 * states + to] = score;
            best = score > best ? score : best;
        }
    }
    free(rows);
    return best;
}
