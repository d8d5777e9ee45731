/* The forward recurrence of hmm.h in plain doubles, with one chunk in each SIMD lane. */
#include "kernels/hmm/chunk_lanes.inc"

/* Stores the rows of the lanes that are due. */
GP_RARE void store_rows(struct lanes *lanes)
{
    const struct gp_hmm_trellis *trellis = &lanes->job->trellis;
    const int states = lanes->chain->states;
    const uint64_t now = lanes->next_due;
    uint64_t next_due = UINT64_MAX;
    for (int lane = 0; lane < LANES; lane++) {
        if (lanes->remaining[lane] && lanes->due[lane] == now) {
            const int64_t row = lanes->row[lane];
            for (int state = 0; state < states; state++) {
                trellis->rows[row * states + state] = lanes->vector[state].lane[lane];
            }
            if (trellis->powers) {
                trellis->powers[row] = lanes->power.lane[lane];
            }
            lanes->row[lane] += lanes->chain->increment;
            lanes->due[lane] += trellis->spacing ? trellis->spacing : 1;
        }
        if (lanes->remaining[lane] && lanes->due[lane] < next_due) {
            next_due = lanes->due[lane];
        }
    }
    lanes->next_due = next_due;
}

GP_INLINE gp_reals rescale(struct lanes *lanes, int part)
{
    lanes->scale.part[part] = gp_hmm_rescale(lanes->top.part[part], &lanes->power.part[part]);
    return lanes->scale.part[part];
}

/* `size` is a constant from N up to the stride, so that a whole step stays in registers. */
GP_INLINE void step_small(struct lanes *lanes, const struct lookup *lookup, int step, int size)
{
    const double *matrix = lanes->chain->panels.values;
    union across_lanes *const vector = lanes->vector;
    union across_lanes *const last_weighted = lanes->weighted;
    GP_UNROLL
    for (int part = 0; part < VECTORS; part++) {
        const struct emissions found =
            find_emissions(lookup, part, step, gp_hmm_small_stride(size));
        const gp_reals scale = rescale(lanes, part);
        gp_reals weighted[GP_HMM_SMALL_N];
        gp_reals top = gp_vector_splat(GP_HMM_LOW);
        gp_reals least = lanes->least.part[part];
        GP_UNROLL
        for (int state = 0; state < size; state++) {
            weighted[state] = vector[state].part[part] * look_up(lookup, &found, state);
            last_weighted[state].part[part] = weighted[state];
        }
        GP_UNROLL
        for (int to = 0; to < size; to++) {
            const gp_reals entry = gp_hmm_small_product(matrix, weighted, size, to, false) * scale;
            vector[to].part[part] = entry;
            gp_hmm_track_range(entry, &top, &least);
        }
        lanes->top.part[part] = top;
        lanes->least.part[part] = least;
    }
}

GP_INLINE void sum_panel(const struct gp_hmm_panels *panels, const union across_lanes *weighted,
                         int panel, gp_reals *sums)
{
#pragma GCC unroll 4
    for (size_t entry = panels->starts[panel]; entry < panels->starts[panel + 1]; entry++) {
        const union across_lanes *row = &weighted[panels->rows[entry]];
        const double *values = panels->values + entry * GP_HMM_PANEL;
        GP_UNROLL
        for (int index = 0; index < GP_HMM_PANEL * VECTORS; index++) {
            gp_vector_accumulate(&sums[index], row->part[index % VECTORS],
                                 gp_vector_splat(values[index / VECTORS]));
        }
    }
}

/* Works on copies of the lanes' members, which any store to the vector would force to memory. */
GP_INLINE void step_panels(struct lanes *lanes, const struct lookup *lookup, int step)
{
    const struct gp_hmm_panels panels = lanes->chain->panels;
    const int states = lanes->chain->states;
    const union across_lanes *const weighted = lanes->weighted;
    union across_lanes *const vector = lanes->vector;
    gp_reals scale[VECTORS];
    gp_reals top[VECTORS];
    gp_reals least[VECTORS];
    apply_emissions(lanes, lookup, step, false);
    GP_UNROLL
    for (int part = 0; part < VECTORS; part++) {
        scale[part] = rescale(lanes, part);
        top[part] = gp_vector_splat(GP_HMM_LOW);
        least[part] = lanes->least.part[part];
    }
    for (int panel = 0; panel * GP_HMM_PANEL < states; panel++) {
        gp_reals sums[GP_HMM_PANEL * VECTORS] = {0};
        sum_panel(&panels, weighted, panel, sums);
        GP_UNROLL
        for (int index = 0; index < GP_HMM_PANEL * VECTORS; index++) {
            const int part = index % VECTORS;
            const gp_reals entry = sums[index] * scale[part];
            vector[panel * GP_HMM_PANEL + index / VECTORS].part[part] = entry;
            gp_hmm_track_range(entry, &top[part], &least[part]);
        }
    }
    GP_UNROLL
    for (int part = 0; part < VECTORS; part++) {
        lanes->top.part[part] = top[part];
        lanes->least.part[part] = least[part];
    }
}

GP_INLINE void run_block(struct lanes *lanes, const struct lookup *lookup, int count, int size)
{
    for (int step = 0; step < count; step++) {
        if (lanes->clock + step == lanes->next_due) {
            store_rows(lanes);
        }
        for (int part = 0; part < VECTORS && !lookup->has_symbols; part++) {
            lanes->power.part[part] +=
                lanes->emitted_scales[part].powers[lookup->first_step + step * lookup->increment];
        }
        if (size) {
            step_small(lanes, lookup, step, size);
        } else {
            step_panels(lanes, lookup, step);
        }
    }
}

const struct gp_hmm_fast_kernels GP_SIMD_TABLE(gp_hmm_forward) = {LANES, advance};
