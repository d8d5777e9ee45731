/* Which bin a value falls in. The stored edges alone decide; arithmetic only guesses. */
#ifndef GP_HISTOGRAM_KERNEL_H
#define GP_HISTOGRAM_KERNEL_H

#include "kernels/common/card.h"
#include "kernels/common/portable.h"

struct gp_binning {
    const double *edges; /* bins + 1 of them, rising */
    uint32_t bins;
    double low;
    double high;
    double scale; /* bins / (high - low) */
};

/* Counts stand in slots: one for below, the bins, one for above, and one for NaN. */
enum { GP_EXTRA_SLOTS = 3 };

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
GP_INLINE uint32_t gp_bin_slot(const struct gp_binning *binning, double value)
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

struct gp_histogram_launchers {
    /* Adds fewer than 2^32 values to the slots. All arrays are on the card. */
    int (*add)(const struct gp_card *card, struct gp_binning binning, const double *values,
               size_t count, uint64_t *slots);
};

GP_EXTERN const struct gp_histogram_launchers gp_histogram_gpu;

#endif
