/* Counts rows on the CPU's threads. */
#include "lib/base/parallel.h"
#include "lib/jobs/hist/backend.h"

struct loop {
    struct gp_histogram *histogram;
    const double *values;
    const size_t *groups;
};

static int count_range(void *context, size_t first, size_t end, int worker)
{
    const struct loop *loop = context;
    const double *rows = loop->values + first * gp_histogram_row_width(loop->histogram);
    return gp_histogram_add_rows(loop->histogram, rows, end - first,
                                 loop->groups ? loop->groups + first : NULL, worker);
}

static int count(struct gp_hist_counter *counter, const double *values, size_t rows,
                 const size_t *groups)
{
    struct loop loop = {counter->histogram, values, groups};
    return gp_parallel_ranges(rows, GP_HIST_BLOCK_ROWS, count_range, &loop);
}

const struct gp_hist_backend gp_hist_cpu_backend = {.count = count};
