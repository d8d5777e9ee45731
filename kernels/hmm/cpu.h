/* The HMM kernels for the CPU. `work` is a thread's own scratch of gp_hmm_work_size doubles,
 * aligned to 64 bytes. */
#pragma once

#include "kernels/hmm/hmm.h"

enum { GP_HMM_MAX_LANES = 16, GP_HMM_BLOCK = 8 };

/* The steps whose emissions are computed at once, from observations that are numbers. */
static inline int gp_hmm_value_block(const struct gp_hmm_chain *chain)
{
    return chain->states + chain->emitter.width <= 16 ? 4 * GP_HMM_BLOCK : GP_HMM_BLOCK;
}

static inline size_t gp_hmm_work_size(const struct gp_hmm_chain *chain)
{
    const size_t block = (size_t)gp_hmm_value_block(chain);
    return GP_HMM_MAX_LANES * ((chain->stride + 8) * (block + 4) + chain->emitter.width * block);
}

struct gp_hmm_fast_kernels {
    int lanes;
    /* Runs the job's chunks in plain doubles, `lanes` at a time. */
    void (*advance)(const struct gp_hmm_chain *chain, const struct gp_hmm_job *job, double *work);
};

GP_SIMD_DECLARE(struct gp_hmm_fast_kernels, gp_hmm_forward);
GP_SIMD_DECLARE(struct gp_hmm_fast_kernels, gp_hmm_kmer);

/* An extended-range state vector: entries times 2^power. For Viterbi, exponents are scores. */
struct gp_hmm_vector {
    double power;
    struct gp_extended *entries;
};

struct gp_hmm_extended_kernels {
    /* Advances the vector through a chunk. Returns ln of the last total, or the best state. */
    double (*advance)(const struct gp_hmm_chain *chain, struct gp_hmm_steps steps,
                      struct gp_hmm_chunk chunk, struct gp_hmm_vector *vector,
                      const struct gp_hmm_trellis *trellis, double *work);
    /* The ratio of `exact` to `guess` if the two vectors are proportional, else 0. */
    double (*compare)(const struct gp_hmm_chain *chain, const double *exact, const double *guess);
};

GP_SIMD_DECLARE(struct gp_hmm_extended_kernels, gp_hmm_extended);

/* Consecutive steps, with their rows of the forward and backward trellises. */
struct gp_hmm_trellis_slice {
    struct gp_hmm_steps steps;
    size_t count;
    const double *forward;
    const double *backward; /* null for filtering */
};

/* What is left of a slice from one of its steps on. */
static inline struct gp_hmm_trellis_slice
gp_hmm_slice_from(const struct gp_hmm_chain *chain, struct gp_hmm_trellis_slice slice, size_t step)
{
    if (slice.steps.symbols) {
        slice.steps.symbols += step;
    } else {
        slice.steps.values += step * chain->emitter.width;
    }
    slice.count -= step;
    slice.forward += step * chain->states;
    slice.backward = slice.backward ? slice.backward + step * chain->states : NULL;
    return slice;
}

struct gp_hmm_posterior_kernels {
    /* Writes the state probabilities as [step][state], all 0 for an impossible step: `smoothed`
     * given the whole sequence, `filtered` given the steps so far. `totals` are the normalizers of
     * the filtered ones. Any of the three may be null. */
    void (*posteriors)(const struct gp_hmm_chain *chain, const struct gp_hmm_trellis_slice *slice,
                       double *smoothed, double *filtered, struct gp_extended *totals,
                       double *work);
    /* sums[i][j] += before[step][i] * after[step][j], for each entry of A's panels. `sums` is laid
     * out like the panels' values, and `after` is padded by GP_HMM_PANEL doubles. */
    void (*count_pairs)(const struct gp_hmm_chain *chain, const double *before, const double *after,
                        size_t count, double *sums);
};

GP_SIMD_DECLARE(struct gp_hmm_posterior_kernels, gp_hmm_posterior);

/* A step's emission likelihoods in extended range, over 2^power. `scratch`: 3 * stride doubles. */
GP_INLINE const struct gp_extended *gp_hmm_exact_emissions(const struct gp_hmm_chain *chain,
                                                           struct gp_hmm_steps steps,
                                                           ptrdiff_t step, double *scratch,
                                                           double *power)
{
    *power = 0;
    if (steps.symbols) {
        return chain->exact_by_symbol + (size_t)steps.symbols[step] * chain->states;
    }
    struct gp_extended *emissions = (struct gp_extended *)(scratch + chain->stride);
    *power = gp_hmm_scaled_logs(chain, steps.values + step * chain->emitter.width, scratch);
    for (int state = 0; state < chain->states; state++) {
        emissions[state] = gp_extended_exp(scratch[state]);
    }
    return emissions;
}
