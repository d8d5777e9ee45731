/* The exact sum of some values and of their squares, for a mean and its standard error. */
#pragma once

#include "kernels/common/exact_sum.h"
#include "kernels/common/gpu_properties.h"

/* The sum of the values, then that of the squares. */
enum { GP_MOMENT_WORDS = 2 * GP_EXACT_WORDS };

/* Values are first added to a floating-point expansion: a few doubles whose sum is exact, and quick
 * to update. Only what that cannot hold, or what might overflow it, goes to the exact sum. */
enum { GP_VALUE_DEPTH = 2, GP_SQUARE_DEPTH = 3 };
#define GP_MAX_EXPANSION_VALUE 0x1p480

#define GP_GENERIC_BODY "kernels/walkers/moments.inc"
#include "kernels/common/generic.h"

struct gp_moment_launchers {
    /* Adds `count` values, fewer than 2^28, from each of `series` runs that start `stride` apart,
     * to that run's GP_MOMENT_WORDS. Both arrays are on the GPU. */
    int (*add)(const struct gp_gpu_properties *gpu, const double *values, size_t series,
               size_t stride, size_t count, uint64_t *sums);
};

GP_EXTERN const struct gp_moment_launchers gp_moments_gpu;
