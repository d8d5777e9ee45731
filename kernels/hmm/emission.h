/* The likelihood of one step's observation in each state. */
#pragma once

#include "kernels/common/poisson.h"
#include "kernels/hmm/extended.h"

enum gp_hmm_emission { GP_HMM_CATEGORICAL, GP_HMM_GAUSSIAN, GP_HMM_POISSON, GP_HMM_SUPPLIED };

/* Below this count the direct formula for a Poisson log mass has an error under 1e-12. */
enum { GP_HMM_SMALL_COUNTS = 256 };

struct gp_hmm_emitter {
    enum gp_hmm_emission kind;
    int states;
    int width;             /* values in one observation */
    const double *centres; /* [state][width]: means or rates */
    const double *slopes;  /* likewise: -1 / (2 variance), or ln rate */
    /* By kind: ln B as [symbol][state]; -ln sqrt(2 pi variance) as [state][width]; or ln n! */
    const double *logs;
};

GP_INLINE double gp_hmm_log_density(const struct gp_hmm_emitter *emitter, size_t index,
                                    double value)
{
    const double centre = emitter->centres[index];
    if (emitter->kind == GP_HMM_GAUSSIAN) {
        return emitter->logs[index] + (value - centre) * emitter->slopes[index] * (value - centre);
    }
    if (value == 0 || centre == 0) {
        return value == 0 ? -centre : -INFINITY;
    }
    return value < GP_HMM_SMALL_COUNTS
               ? value * emitter->slopes[index] - centre - emitter->logs[(int)value]
               : gp_poisson_log_mass(value, centre);
}

/* The log-likelihood of an observation in a state. NaN is a missing value; symbols count from 0. */
GP_INLINE double gp_hmm_log_emission(const struct gp_hmm_emitter *emitter, const double *row,
                                     int state)
{
    if (emitter->kind == GP_HMM_SUPPLIED) {
        return row[state] == row[state] ? row[state] : 0;
    }
    if (emitter->kind == GP_HMM_CATEGORICAL) {
        return row[0] == row[0] ? emitter->logs[(size_t)row[0] * emitter->states + state] : 0;
    }
    double sum = 0;
    for (int column = 0; column < emitter->width; column++) {
        if (row[column] == row[column]) {
            sum +=
                gp_hmm_log_density(emitter, (size_t)state * emitter->width + column, row[column]);
        }
    }
    return sum;
}

/* Writes a step's log-likelihoods less their maximum, and returns the maximum. */
GP_INLINE double gp_hmm_log_emissions(const struct gp_hmm_emitter *emitter, const double *row,
                                      double *logs)
{
    double top = -INFINITY;
    for (int state = 0; state < emitter->states; state++) {
        logs[state] = gp_hmm_log_emission(emitter, row, state);
        top = gp_larger(logs[state], top);
    }
    top = top > -INFINITY ? top : 0;
    for (int state = 0; state < emitter->states; state++) {
        logs[state] -= top;
    }
    return top;
}

/* Viterbi's scores are logarithms rounded to multiples of 2^-40. Their sums are then exact, so
 * paths with the same factors in another order tie, as they should. */
GP_INLINE double gp_hmm_score_of_log(double logarithm)
{
    return fabs(logarithm) < 0x1p12 ? rint(logarithm * 0x1p40) * 0x1p-40 : logarithm;
}

/* The exponent is scored separately, so that 0.5 * 0.2 ties with 0.1. */
GP_INLINE double gp_hmm_score(double probability)
{
    const struct gp_extended value = gp_extend(probability, 0);
    return value.exponent * gp_hmm_score_of_log(GP_LN2) +
           gp_hmm_score_of_log(gp_log(value.mantissa));
}
