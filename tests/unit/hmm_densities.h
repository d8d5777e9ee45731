/* The textbook density of each family of emissions, in long doubles. */
#pragma once

#include "lib/jobs/hmm/model/model.h"

#include <stdlib.h>

typedef long double real;

/* Stands for ln 0, since long doubles are very slow with infinities. */
#define LOG_ZERO (-1e200L)

static inline real log_of(double probability)
{
    return probability > 0 ? logl(probability) : LOG_ZERO;
}

static inline real reference_gaussian(real value, real mean, real variance)
{
    return isnan(value)
               ? 0
               : -(logl(2 * M_PIl * variance) + (value - mean) * (value - mean) / variance) / 2;
}

static inline real reference_mixture(const struct gp_hmm_distribution *law, const double *values)
{
    real sum = LOG_ZERO;
    bool has_value = false;
    for (size_t component = 0; component < law->components; component++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a mixture has all three */
        real term = log_of(law->parameters[2][component]);
        for (size_t column = 0; column < law->size; column++) {
            const size_t index = component * law->size + column;
            term += reference_gaussian(values[column], law->parameters[0][index],
                                       law->parameters[1][index]);
            has_value |= !isnan(values[column]);
        }
        sum = fmaxl(sum, term) + log1pl(expl(-fabsl(sum - term)));
    }
    return has_value ? sum : 0;
}

/* Gaussian elimination on the observed columns' covariance, with their deviations beside it. */
static inline real reference_mvnormal(const struct gp_hmm_distribution *law, const double *values)
{
    const size_t size = law->size;
    real(*rows)[size + 1] = calloc(size, sizeof *rows);
    real sum = 0;
    for (size_t row = 0; row < size; row++) {
        for (size_t column = 0; column < size; column++) {
            rows[row][column] = law->parameters[1][row * size + column];
        }
        rows[row][size] = isnan(values[row]) ? 0 : (real)values[row] - law->parameters[0][row];
    }
    for (size_t pivot = 0; pivot < size; pivot++) {
        if (isnan(values[pivot])) {
            continue;
        }
        sum += reference_gaussian(rows[pivot][size], 0, rows[pivot][pivot]);
        for (size_t row = pivot + 1; row < size; row++) {
            for (size_t column = pivot + 1; column <= size; column++) {
                rows[row][column] -= rows[row][pivot] / rows[pivot][pivot] * rows[pivot][column];
            }
        }
    }
    free(rows);
    return sum;
}

/* The integral of e^(kappa (cos d - 1)) round the circle. The trapezoid rule converges
 * geometrically on a periodic function. */
static inline real vonmises_integral(real kappa)
{
    const int points = 24 + (int)(10 * sqrtl(kappa));
    real sum = 0;
    for (int point = 0; point < points; point++) {
        sum += expl(kappa * (cosl(2 * M_PIl * point / points) - 1));
    }
    return sum * 2 * M_PIl / points;
}

static inline real reference_density(enum gp_hmm_family_id family,
                                     const struct gp_hmm_distribution *law, const double *values)
{
    if (family == GP_HMM_MVNORMAL || family == GP_HMM_MIXTURE) {
        return (family == GP_HMM_MIXTURE ? reference_mixture : reference_mvnormal)(law, values);
    }
    if (isnan(values[0])) {
        return 0;
    }
    const real x = values[0];
    const real first = law->parameters[0][0];
    const real second = law->parameters[1] ? law->parameters[1][0] : 0;
    switch (family) {
    case GP_HMM_CATEGORICAL:
        return log_of(law->parameters[0][(size_t)x]);
    case GP_HMM_GAUSSIAN:
        return reference_gaussian(x, first, second);
    case GP_HMM_POISSON:
        return (x ? x * logl(first) : 0) - first - lgammal(x + 1);
    case GP_HMM_BERNOULLI:
        return logl(x ? first : 1 - first);
    case GP_HMM_NEGBINOMIAL:
        return lgammal(x + second) - lgammal(second) - lgammal(x + 1) -
               second * log1pl(first / second) + (x ? x * logl(first / (first + second)) : 0);
    case GP_HMM_GAMMA:
        return (first - 1) * logl(x) - x / second - lgammal(first) - first * logl(second);
    case GP_HMM_VONMISES:
        return second * (cosl(x - first) - 1) - logl(vonmises_integral(second));
    default:
        return NAN;
    }
}

static inline real reference_log_emission(const struct gp_hmm_model *model, const double *row,
                                          size_t state)
{
    real sum = model->block_count == 0 && !isnan(row[state]) ? row[state] : 0;
    for (size_t at = 0; at < model->block_count; at++) {
        const struct gp_hmm_block *block = &model->blocks[at];
        for (size_t term = 0; term < gp_hmm_block_terms(block); term++) {
            const struct gp_hmm_distribution law = gp_hmm_distribution_of(block, term, state);
            sum += reference_density(block->family->id, &law, row + term);
        }
        row += gp_hmm_block_width(block);
    }
    return sum;
}
