#include "lib/quantile/missing.h"

#include <math.h>

/* A loop of constant length with no branch is one that the compiler vectorizes. */
static uint64_t count_nans(const double *values, size_t count)
{
    enum { STEP = 16 };
    double lanes[STEP] = {0};
    uint64_t total = 0;
    for (; count >= STEP; values += STEP, count -= STEP) {
        for (int lane = 0; lane < STEP; lane++) {
            lanes[lane] += isnan(values[lane]) ? 1.0 : 0.0;
        }
    }
    for (size_t lane = 0; lane < STEP; lane++) {
        total += (uint64_t)lanes[lane] + (lane < count && isnan(values[lane]));
    }
    return total;
}

int gp_count_missing(const struct gp_batch *batch, size_t first, size_t rows, bool refuse,
                     uint64_t *count)
{
    const double *values = batch->values + first * batch->width;
    const uint64_t missing = count_nans(values, rows * batch->width);
    *count += missing;
    if (missing == 0 || !refuse) {
        return GP_OK;
    }
    size_t index = 0;
    while (!isnan(values[index])) {
        index++;
    }
    return GP_FAIL("%s: the value is missing",
                   gp_batch_place(batch, first + index / batch->width, index % batch->width).text);
}
