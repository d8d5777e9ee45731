#include "lib/jobs/quantile/missing.h"

#include <math.h>

/* The inner loop has a constant length and no branch, so that the compiler vectorizes it. */
uint64_t gp_count_missing(const struct gp_batch *batch)
{
    enum { STEP = 16 };
    const double *values = batch->values;
    size_t count = batch->rows * batch->width;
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

static size_t find_nan(const double *values)
{
    size_t index = 0;
    while (!isnan(values[index])) {
        index++;
    }
    return index;
}

size_t gp_count_complete_rows(const struct gp_batch *batch)
{
    return gp_count_missing(batch) ? find_nan(batch->values) / batch->width : batch->rows;
}

int gp_refuse_missing(const struct gp_batch *batch, size_t row)
{
    return GP_FAIL("%s: the value is missing",
                   gp_batch_place(batch, row, find_nan(batch->values + row * batch->width)).text);
}
