/* The test statistics of one histogram, whose counts are `stride` elements apart. */
#pragma once

#include "kernels/common/tails.h"
#include "kernels/toys/job.h"

/* The end of the widest window that starts at a bin. */
GP_INLINE uint32_t gp_toy_window_end(const struct gp_toy_test *test, uint32_t first)
{
    return test->bins - first < test->max_width ? test->bins : first + test->max_width;
}

/* count > mean, allowing for rounding in the sum: one count in ten bins of 0.1 is no excess. */
GP_INLINE bool gp_toy_is_excess(double count, double mean, uint32_t width)
{
    return count > mean * (1 + (width - 1) * 0x1p-52);
}

struct gp_toy_bump {
    double value; /* -ln of the local p */
    uint32_t first;
    uint32_t width;
};

/* The window with the smallest local p. Ties go to the first, then the narrowest. */
GP_RARE struct gp_toy_bump gp_toy_find_bump(const struct gp_toy_test *test, const double *counts,
                                            size_t stride)
{
    struct gp_toy_bump best = {0, 0, test->min_width};
    for (uint32_t first = 0; first < test->bins; first++) {
        double count = 0;
        double mean = 0;
        for (uint32_t width = 1; first + width <= gp_toy_window_end(test, first); width++) {
            count += counts[(first + width - 1) * stride];
            mean += test->centres[first + width - 1];
            if (width < test->min_width || !gp_toy_is_excess(count, mean, width)) {
                continue;
            }
            /* A Poisson's upper tail is above the normal's, which bounds the value cheaply. */
            const double z = (count - mean) / sqrt(mean);
            const double value =
                0.7 + z * (0.8 + 0.5 * z) > best.value ? -gp_poisson_log_tail(count, mean) : 0;
            if (value > best.value) {
                best.value = value;
                best.first = first;
                best.width = width;
            }
        }
    }
    return best;
}

#define GP_GENERIC_BODY "kernels/toys/statistic.inc"
#include "kernels/common/generic.h"
