#include "lib/jobs/quantile/missing.h"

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

uint64_t gp_count_missing(const struct gp_batch *batch)
{
    return count_nans(batch->values, batch->rows * batch->width);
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
