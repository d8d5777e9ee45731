/* Which bin a value falls in. The stored edges alone decide; arithmetic only guesses. */
#ifndef GP_HISTOGRAM_KERNEL_H
#define GP_HISTOGRAM_KERNEL_H

#include "kernels/common/gpu_properties.h"
#include "kernels/common/portable.h"

struct gp_binning {
    const double *edges; /* bins + 1 of them, rising */
    uint32_t bins;
    double low;
    double high;
    double scale; /* bins / (high - low) */
    /* A position whose fraction is among the `safe_width` from `margin` is too far from the edges'
     * positions to need the edges themselves. With uneven edges, none is. */
    uint32_t margin;
    uint32_t safe_width;
};

/* Counts stand in slots: one for below, the bins, one for above, and one for NaN. */
enum { GP_EXTRA_SLOTS = 3 };

/* A position is a slot's number with this many bits after the point. They are the low bits of a
 * double just above GP_POSITION_BASE. */
enum { GP_POSITION_BITS = 24, GP_POSITION_FRACTION = (1 << GP_POSITION_BITS) - 1 };
#define GP_POSITION_BASE 0x1p28

/* It never falls as the value rises, until it is far past the last slot. */
GP_INLINE uint64_t gp_bin_position(const struct gp_binning *binning, double value)
{
    return gp_to_bits((value - binning->low) * binning->scale + (GP_POSITION_BASE + 1)) -
           gp_to_bits(GP_POSITION_BASE);
}

GP_RARE uint32_t gp_bin_by_search(const double *edges, uint32_t bins, double value)
{
    uint32_t bin = 0;
    for (uint32_t past = bins; past - bin > 1;) {
        const uint32_t middle = bin + (past - bin) / 2;
        if (value >= edges[middle]) {
            bin = middle;
        } else {
            past = middle;
        }
    }
    return bin;
}

/* A bin holds its lower edge, and the last its upper one too. */
GP_INLINE uint32_t gp_bin_slot_by_edges(const struct gp_binning *binning, double value)
{
    if (!(value >= binning->low && value <= binning->high)) {
        return value < binning->low ? 0 : binning->bins + (value > binning->high ? 1 : 2);
    }
    const double position = (value - binning->low) * binning->scale;
    const uint32_t guess = position < binning->bins ? (uint32_t)position : binning->bins - 1;
    if (value >= binning->edges[guess] && value < binning->edges[guess + 1]) {
        return guess + 1;
    }
    return gp_bin_by_search(binning->edges, binning->bins, value) + 1;
}

GP_INLINE uint32_t gp_bin_slot(const struct gp_binning *binning, double value)
{
    const uint64_t position = gp_bin_position(binning, value);
    if (position < (uint64_t)(binning->bins + 2) << GP_POSITION_BITS &&
        ((uint32_t)position & GP_POSITION_FRACTION) - binning->margin < binning->safe_width) {
        return (uint32_t)(position >> GP_POSITION_BITS);
    }
    return gp_bin_slot_by_edges(binning, value);
}

struct gp_histogram_functions {
    /* gp_bin_slot of every `stride`th value. */
    void (*find_slots)(const struct gp_binning *binning, const double *values, size_t count,
                       size_t stride, uint64_t *slots);
};

GP_SIMD_DECLARE(struct gp_histogram_functions, gp_histogram_cpu);

struct gp_histogram_launchers {
    /* Adds fewer than 2^32 values to the slots. All arrays are on the GPU. */
    int (*add)(const struct gp_gpu_properties *gpu, struct gp_binning binning, const double *values,
               size_t count, uint64_t *slots);
    /* The same for pairs of a value and its weight, which goes into the slot's exact sum. */
    int (*add_weighted)(const struct gp_gpu_properties *gpu, struct gp_binning binning,
                        const double *pairs, size_t count, uint64_t *slots, uint64_t *weights);
};

GP_EXTERN const struct gp_histogram_launchers gp_histogram_gpu;

#endif
