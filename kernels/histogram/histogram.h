/* Finds a value's bin. The stored edges define it; arithmetic only saves looking at them. */
#pragma once

#include "kernels/common/gpu_properties.h"
#include "kernels/common/portable.h"

struct gp_binning {
    const double *edges; /* bins + 1 of them, rising */
    uint32_t bins;
    double low;
    double high;
    double scale; /* bins / (high - low) */
    /* If a position's fraction is in [margin, margin + safe_width), its whole part is the slot, and
     * the edges need not be read. With uneven edges, safe_width is 0. */
    uint32_t margin;
    uint32_t safe_width;
};

/* The counts are in slots: underflow, one for each bin, overflow, and NaN. */
enum { GP_EXTRA_SLOTS = 3 };

/* A position is a slot number in fixed point, with this many bits of fraction. Adding
 * GP_POSITION_BASE to a double puts the position in its low bits. */
enum { GP_POSITION_BITS = 24, GP_POSITION_FRACTION = (1 << GP_POSITION_BITS) - 1 };
#define GP_POSITION_BASE 0x1p28

/* The position is monotonic in the value, up to far beyond the last slot. */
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

/* A bin includes its lower edge. The last bin includes its upper edge too. */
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
    /* Counts fewer than 2^32 values. All arrays are on the GPU. */
    int (*add)(const struct gp_gpu_properties *gpu, struct gp_binning binning, const double *values,
               size_t count, uint64_t *slots);
};

GP_EXTERN const struct gp_histogram_launchers gp_histogram_gpu;
