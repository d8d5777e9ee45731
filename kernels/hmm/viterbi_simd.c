/* Viterbi's recurrence (see hmm.h), with one chunk in each SIMD lane. */
#include "kernels/hmm/chunk_lanes.inc"

#include <float.h>

/* Rows are in ascending order and only a better score wins, so a tie goes to the lowest state. */
GP_INLINE gp_reals best_of_panel(struct lanes *lanes, int panel, int part, gp_reals top)
{
    const struct gp_hmm_panels panels = lanes->chain->panels;
    const gp_reals none = gp_vector_splat(-INFINITY);
    gp_reals best[GP_HMM_PANEL] = {none, none, none, none};
    gp_reals backpointers[GP_HMM_PANEL] = {0};
    for (size_t entry = panels.starts[panel]; entry < panels.starts[panel + 1]; entry++) {
        const gp_reals weighted = lanes->weighted[panels.rows[entry]].part[part];
        const gp_reals row = gp_vector_splat(panels.rows[entry]);
        GP_UNROLL
        for (int column = 0; column < GP_HMM_PANEL; column++) {
            const gp_reals score = weighted + panels.values[entry * GP_HMM_PANEL + column];
            backpointers[column] =
                gp_vector_if_greater(score, best[column], row, backpointers[column]);
            best[column] = gp_vector_larger(score, best[column]);
        }
    }
    GP_UNROLL
    for (int column = 0; column < GP_HMM_PANEL; column++) {
        lanes->vector[panel * GP_HMM_PANEL + column].part[part] = best[column];
        lanes->backpointers[panel * GP_HMM_PANEL + column].part[part] = backpointers[column];
        top = gp_vector_larger(best[column], top);
    }
    return top;
}

GP_INLINE void step_viterbi(struct lanes *lanes, const struct lookup *lookup, int step)
{
    const int states = lanes->chain->states;
    apply_emissions(lanes, lookup, step, true);
    for (int part = 0; part < VECTORS; part++) {
        gp_reals top = gp_vector_splat(-INFINITY);
        for (int panel = 0; panel * GP_HMM_PANEL < states; panel++) {
            top = best_of_panel(lanes, panel, part, top);
        }
        top = gp_vector_select(top > -INFINITY, top, gp_vector_splat(0));
        for (int state = 0; state < states; state++) {
            lanes->vector[state].part[part] -= top;
        }
    }
}

/* The best score into a state, and in `packed` its backpointer. Ties go as in best_of_panel. */
GP_INLINE gp_reals best_of_small(const double *matrix, const gp_reals *weighted, int size, int to,
                                 gp_bits *packed)
{
    gp_reals best = weighted[0] + matrix[gp_hmm_small_index(size, 0, to)];
    gp_reals backpointer = {0};
    GP_UNROLL
    for (int from = 1; from < size; from++) {
        const gp_reals score = weighted[from] + matrix[gp_hmm_small_index(size, from, to)];
        backpointer = gp_vector_if_greater(
            score, best, gp_vector_from_bits(gp_vector_splat_bits(from)), backpointer);
        best = gp_vector_larger(score, best);
    }
    *packed |= gp_vector_to_bits(backpointer) << 4 * to;
    return best;
}

GP_INLINE void step_viterbi_small(struct lanes *lanes, const struct lookup *lookup, int step,
                                  int size)
{
    const double *matrix = lanes->chain->panels.values;
    union across_lanes *const vector = lanes->vector;
    union across_lanes *const last_weighted = lanes->weighted;
    for (int part = 0; part < VECTORS; part++) {
        const struct emissions found =
            find_emissions(lookup, part, step, gp_hmm_small_stride(size));
        gp_reals weighted[GP_HMM_SMALL_N];
        gp_reals best[GP_HMM_SMALL_N];
        gp_reals top = gp_vector_splat(-DBL_MAX); /* finite, so that -inf less it stays -inf */
        gp_bits packed = {0};
        GP_UNROLL
        for (int state = 0; state < size; state++) {
            weighted[state] = vector[state].part[part] + look_up(lookup, &found, state);
            last_weighted[state].part[part] = weighted[state];
        }
        GP_UNROLL
        for (int to = 0; to < size; to++) {
            best[to] = best_of_small(matrix, weighted, size, to, &packed);
            top = gp_vector_larger(best[to], top);
        }
        GP_UNROLL
        for (int state = 0; state < size; state++) {
            vector[state].part[part] = best[state] - top;
        }
        lanes->packed[step].part[part] = packed;
    }
}

static void store_backpointers(const struct lanes *lanes, int step)
{
    const int states = lanes->chain->states;
    uint16_t *backpointers = (uint16_t *)lanes->job->trellis.backpointers;
    for (int lane = 0; lane < LANES; lane++) {
        for (int state = 0; state < states && lanes->remaining[lane]; state++) {
            backpointers[(lanes->at[lane] + step) * states + state] =
                (uint16_t)lanes->backpointers[state].lane[lane];
        }
    }
}

static void store_packed(const struct lanes *lanes, int count)
{
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t *words = (uint32_t *)lanes->job->trellis.backpointers + lanes->at[lane];
        if (lanes->remaining[lane]) {
#pragma GCC unroll 8
            for (int step = 0; step < count; step++) {
                words[step] = (uint32_t)lanes->packed[step].lane[lane];
            }
        }
    }
}

GP_INLINE void run_block(struct lanes *lanes, const struct lookup *lookup, int count, int size)
{
    const bool stores = lanes->job->trellis.backpointers != NULL;
    for (int step = 0; step < count; step++) {
        if (size) {
            step_viterbi_small(lanes, lookup, step, size);
        } else {
            step_viterbi(lanes, lookup, step);
        }
        if (stores && !size) {
            store_backpointers(lanes, step);
        }
    }
    if (stores && size) {
        store_packed(lanes, count);
    }
}

const struct gp_hmm_fast_kernels GP_SIMD_TABLE(gp_hmm_viterbi) = {LANES, advance};
