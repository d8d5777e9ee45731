/* Counts values on the CPU's threads. */
#include "lib/base/parallel.h"
#include "lib/jobs/hist/backend.h"

struct loop {
    struct gp_histogram *histogram;
    const double *values;
};

static int count_range(void *context, size_t first, size_t end, int worker)
{
    const struct loop *loop = context;
    return gp_histogram_add(loop->histogram, loop->values + first, end - first, 1, worker);
}

static int count(struct gp_hist_counter *counter, const double *values, size_t rows)
{
    struct loop loop = {counter->histogram, values};
    return gp_parallel_ranges(rows, GP_HIST_BLOCK_ROWS, count_range, &loop);
}

const struct gp_hist_backend gp_hist_cpu_backend = {.count = count};
