/* The launchers of emission.cu, and the memory that they need. */
#pragma once

#include "kernels/hmm/hmm.h"

enum {
    GP_HMM_EMISSION_BLOCK = 128,
    GP_HMM_EMISSION_THREADS = 1 << 18,
    GP_HMM_EMISSION_DOUBLES = 1 << 24 /* bounds the scratch, and the partial sums */
};

/* Whole blocks, and fewer if each thread needs much scratch. */
static inline size_t gp_hmm_emission_threads(const struct gp_hmm_emitter *emitter)
{
    const size_t most = GP_HMM_EMISSION_DOUBLES / (emitter->scratch_size + 1);
    return most < GP_HMM_EMISSION_THREADS ? most - most % GP_HMM_EMISSION_BLOCK
                                          : (size_t)GP_HMM_EMISSION_THREADS;
}

/* The doubles of the emitter's scratch. */
static inline size_t gp_hmm_emission_scratch(const struct gp_hmm_emitter *emitter)
{
    return emitter->scratch_size * gp_hmm_emission_threads(emitter);
}

/* The most parts into which the steps are divided for summing; 0 if not even one has room. */
static inline size_t gp_hmm_statistic_parts(const struct gp_hmm_emitter *emitter)
{
    const size_t states = (size_t)emitter->states;
    const size_t by_memory = GP_HMM_EMISSION_DOUBLES / ((emitter->statistic_count + 1) * states);
    const size_t by_threads = GP_HMM_EMISSION_THREADS / states;
    return by_memory < by_threads ? by_memory : by_threads;
}

static inline size_t gp_hmm_partial_sums(const struct gp_hmm_emitter *emitter)
{
    return gp_hmm_statistic_parts(emitter) * (emitter->statistic_count + 1) * emitter->states;
}

struct gp_hmm_gpu_statistics {
    struct gp_hmm_steps steps;
    size_t length;
    const double *weights;   /* [step][state] */
    const uint8_t *is_first; /* for each step: a sequence starts there */
    double *partial_sums;    /* scratch */
    double *sums; /* the result: [statistic][state], then each state's weight at first steps */
};

struct gp_hmm_emission_launchers {
    /* Writes each step's floored emissions over 2^power as [step][stride], or its Viterbi scores.
     * An entry that was floored has its logarithm written to the same place in `logs`. */
    int (*emit)(const struct gp_gpu_properties *gpu, const struct gp_hmm_chain *chain,
                const double *values, size_t length, double *emissions, double *logs,
                double *powers);
    int (*accumulate)(const struct gp_gpu_properties *gpu, const struct gp_hmm_emitter *emitter,
                      const struct gp_hmm_gpu_statistics *statistics);
};

GP_EXTERN const struct gp_hmm_emission_launchers gp_hmm_emission_gpu;
