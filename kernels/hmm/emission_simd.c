/* The densities and statistics of emission.h, with an observation in each SIMD lane. */
#include "kernels/hmm/emission.h"

static void logs(const struct gp_hmm_emitter *emitter, const double *columns, size_t count,
                 double *results)
{
    gp_vector_hmm_emission_logs(emitter, (const gp_reals *)columns, (int)(count / GP_LANES), 0,
                                emitter->states, (gp_reals *)results);
}

static void accumulate(const struct gp_hmm_emitter *emitter, const double *columns,
                       const double *weights, size_t count, double *sums)
{
    for (int index = 0; index < emitter->term_count; index++) {
        const struct gp_hmm_term *term = &emitter->terms[index];
        const struct gp_vector_hmm_items items = {
            .emitter = emitter,
            .term = term,
            .values = (const gp_reals *)(columns + term->column * count),
            .count = (int)(count / GP_LANES),
            .state_count = emitter->states};
        gp_vector_hmm_sum_term(&items, (const gp_reals *)weights, sums);
    }
}

const struct gp_hmm_emission_kernels GP_SIMD_TABLE(gp_hmm_emission) = {logs, accumulate};
