/* The stages of one sweep. */
#ifndef GP_HMM_ENGINE_SWEEP_H
#define GP_HMM_ENGINE_SWEEP_H

#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/engine.h"

struct gp_hmm_sweep {
    struct gp_hmm_engine *engine;
    enum gp_hmm_way way;
    const struct gp_hmm_chain *chain;
    struct gp_hmm_steps steps;
    struct gp_hmm_trail trail;
    bool keeps;
    enum { GP_HMM_BY_NOTHING, GP_HMM_BY_RUNS, GP_HMM_BY_PRODUCTS } method; /* of the fast kernels */
    bool is_plain[GP_HMM_FIXED_VECTORS]; /* that vector is fit for them */
    double powers[GP_HMM_FIXED_VECTORS];
};

/* Whether a span starts from the opening vector in the sweep's direction, and whether its sequence
 * ends with it. */
static inline bool gp_hmm_span_starts(const struct gp_hmm_sweep *sweep,
                                      const struct gp_hmm_span *span)
{
    return sweep->way == GP_HMM_FORWARD ? span->opens : span->closes;
}

static inline bool gp_hmm_span_ends(const struct gp_hmm_sweep *sweep,
                                    const struct gp_hmm_span *span)
{
    return sweep->way == GP_HMM_FORWARD ? span->closes : span->opens;
}

/* The fast kernel of the CPU. */
static inline const struct gp_hmm_lanes_kernels *
gp_hmm_sweep_lanes(const struct gp_hmm_sweep *sweep)
{
    return sweep->chain->words && !sweep->keeps ? GP_SIMD_CHOOSE(gp_hmm_by_words)
                                                : GP_SIMD_CHOOSE(gp_hmm_lanes);
}

/* Writes a state as a vector times 2^power. Returns whether no entry was too small for that. */
bool gp_hmm_narrow_state(const struct gp_hmm_chain *chain, const struct gp_hmm_state *state,
                         double *vector, double *power);

/* Joins the runs of each span, and does again those that cannot be trusted. */
int gp_hmm_stitch(const struct gp_hmm_sweep *sweep);

/* Fills the plan's products on the CPU. */
int gp_hmm_multiply_out(const struct gp_hmm_sweep *sweep);

#endif
