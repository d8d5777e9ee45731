/* Finds the slots of many values with SIMD. */
#include "kernels/common/vector.h"
#include "kernels/histogram/histogram.h"

/* The vector form of gp_bin_position, with values far outside clamped into the underflow and
 * overflow slots. `unresolved` gets a bit for each lane that is too near an edge to tell. */
GP_INLINE gp_bits slots_by_position(const struct gp_binning *binning, gp_reals values,
                                    unsigned *unresolved)
{
    const gp_reals below = gp_vector_splat(-0.5);
    const gp_reals above = gp_vector_splat(binning->bins + 0.5);
    gp_reals bins = (values - binning->low) * binning->scale;
    bins = gp_vector_select(bins < below, below, bins);
    /* A NaN is put on an edge, so that it comes out unresolved. */
    bins = gp_vector_select(bins <= above, bins,
                            gp_vector_select(bins > above, above, gp_vector_splat(0)));
    const gp_bits position =
        (gp_bits)(bins + (GP_POSITION_BASE + 1)) - gp_to_bits(GP_POSITION_BASE);
    const gp_bits distance = (position - binning->margin) & GP_POSITION_FRACTION;
    *unresolved = gp_vector_which((gp_mask)distance >= (int64_t)binning->safe_width);
    return position >> GP_POSITION_BITS;
}

/* A binary search in every lane. Values outside the edges come out unresolved. */
GP_INLINE gp_bits slots_by_search(const struct gp_binning *binning, gp_reals values,
                                  unsigned *unresolved)
{
    gp_bits bin = {0};
    for (uint64_t left = binning->bins; left > 1; left -= left / 2) {
        bin += (gp_bits)(values >= gp_vector_gather(binning->edges, bin + left / 2)) & left / 2;
    }
    *unresolved = gp_vector_which(~((values >= binning->low) & (values <= binning->high)));
    return bin + 1;
}

static void find_slots(const struct gp_binning *shared_binning, const double *values, size_t count,
                       size_t stride, uint64_t *slots)
{
    const struct gp_binning binning = *shared_binning;
    const gp_bits offsets = gp_vector_sequence(0) * stride;
    size_t index = 0;
    for (; index + GP_LANES <= count; index += GP_LANES) {
        const double *next = values + index * stride;
        const gp_reals lanes =
            stride == 1 ? *(const gp_reals *)next : gp_vector_gather(next, offsets);
        unsigned unresolved = 0;
        *(gp_bits *)&slots[index] = binning.safe_width
                                        ? slots_by_position(&binning, lanes, &unresolved)
                                        : slots_by_search(&binning, lanes, &unresolved);
        for (; unresolved; unresolved &= unresolved - 1) {
            const size_t lane = (size_t)__builtin_ctz(unresolved);
            slots[index + lane] = gp_bin_slot_by_edges(&binning, next[lane * stride]);
        }
    }
    for (; index < count; index++) {
        slots[index] = gp_bin_slot(&binning, values[index * stride]);
    }
}

const struct gp_histogram_functions GP_SIMD_TABLE(gp_histogram_cpu) = {find_slots};
