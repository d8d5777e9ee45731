/* The state of one sweep, shared by its stages: planning, the backend's kernels, and joining. */
#pragma once

#include "lib/jobs/hmm/engine/engine.h"

/* What computes the chunks: the extended-range kernel alone, the fast kernels from each chunk's
 * starting vector, or the fast kernels as transfer matrices. */
enum gp_hmm_method { GP_HMM_BY_EXTENDED, GP_HMM_BY_CHUNKS, GP_HMM_BY_MATRICES };

struct gp_hmm_sweep {
    struct gp_hmm_engine *engine;
    enum gp_hmm_direction direction;
    const struct gp_hmm_chain *chain;
    struct gp_hmm_steps steps;
    struct gp_hmm_trellis trellis;
    bool stores;
    enum gp_hmm_method method;
    bool is_plain[GP_HMM_FIXED_VECTORS]; /* the fixed vector fits in plain doubles */
    double powers[GP_HMM_FIXED_VECTORS];
};

/* Whether the span's sequence starts in it, or ends in it, going in the sweep's direction. */
static inline bool gp_hmm_span_starts(const struct gp_hmm_sweep *sweep,
                                      const struct gp_hmm_span *span)
{
    return sweep->direction == GP_HMM_FORWARD ? span->has_first : span->has_last;
}

static inline bool gp_hmm_span_ends(const struct gp_hmm_sweep *sweep,
                                    const struct gp_hmm_span *span)
{
    return sweep->direction == GP_HMM_FORWARD ? span->has_last : span->has_first;
}

static inline size_t gp_hmm_larger(size_t left, size_t right)
{
    return left > right ? left : right;
}

/* Converts an extended-range vector to doubles times 2^power. Returns whether none underflowed. */
bool gp_hmm_vector_to_doubles(const struct gp_hmm_chain *chain,
                              const struct gp_hmm_vector *extended, double *vector, double *power);

/* Joins each span's chunks in order, redoing any that underflowed or whose warm-up failed. */
int gp_hmm_join_chunks(const struct gp_hmm_sweep *sweep);
