/* The exact sum of some values and of their squares, for a mean and its standard error. */
#ifndef GP_WALKERS_MOMENTS_H
#define GP_WALKERS_MOMENTS_H

#include "kernels/common/exact_sum.h"
#include "kernels/common/gpu_properties.h"

/* The two sums stand one after the other. */
enum { GP_MOMENT_WORDS = 2 * GP_EXACT_WORDS };

/* Values go first into a few doubles that lose nothing between them, which is far quicker than an
 * exact sum. Only what falls off their end, or is so large that they might overflow, goes there. */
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

#endif
