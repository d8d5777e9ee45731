/* The fast ways of finding a value's slot against a linear search, and geometric edges. */
#include "lib/base/simd.h"
#include "lib/stats/histogram/histogram.h"
#include "tests/unit/check.h"

enum { VALUES = 6001 };

static size_t slot_by_linear_search(const struct gp_histogram *histogram, double value)
{
    const size_t bins = histogram->binning.bins;
    size_t slot = 0;
    while (slot < bins && value >= histogram->edges[slot]) {
        slot++;
    }
    return isnan(value) ? bins + 2 : slot + (value > histogram->edges[bins]);
}

/* On an edge, beside one, between two, far outside, or no number. */
static double pick_value(const struct gp_histogram *histogram)
{
    static const double strange[] = {NAN, -NAN, INFINITY, -INFINITY, 0, -0.0, 1e300, -1e300};
    const uint32_t bins = histogram->binning.bins;
    const double edge = histogram->edges[check_random() % (bins + 1)];
    const double step = histogram->edges[bins] / bins - histogram->edges[0] / bins;
    switch (check_random() % 5) {
    case 0:
        return edge;
    case 1:
        return nextafter(edge, check_random() % 2 ? INFINITY : -INFINITY);
    case 2:
        return edge + step * ldexp(check_uniform() - 0.5, 3 - (int)(check_random() % 40));
    case 3:
        return edge * (0.5 + check_uniform());
    default:
        return strange[check_random() % GP_COUNT_OF(strange)];
    }
}

static void check_slots(const char *range, enum gp_spacing spacing, bool on_gpu)
{
    static double values[VALUES];
    struct gp_histogram histogram;
    CHECK_OK(gp_histogram_parse(&histogram, range, spacing));
    uint64_t *wanted = calloc(histogram.slot_count, sizeof *wanted);
    for (size_t index = 0; index < VALUES; index++) {
        values[index] = pick_value(&histogram);
        const size_t slot = slot_by_linear_search(&histogram, values[index]);
        CHECK_THAT(gp_bin_slot(&histogram.binning, values[index]) == slot, "%s: %.17g", range,
                   values[index]);
        wanted[slot] += 1 + (index % 3 == 0) + on_gpu;
    }
    CHECK_OK(gp_histogram_add(&histogram, values, VALUES, 1, 0));
    CHECK_OK(gp_histogram_add(&histogram, values, (VALUES + 2) / 3, 3, 1));
    double *gpu_values = NULL;
    if (on_gpu) {
        CHECK_OK(gp_histogram_to_gpu(&histogram));
        CHECK_OK(gp_pool_upload(&histogram.pool, &gpu_values, values, sizeof values));
        CHECK_OK(gp_histogram_add_on_gpu(&histogram, gpu_values, VALUES));
    }
    CHECK_OK(gp_histogram_collect(&histogram));
    CHECK_THAT(memcmp(wanted, histogram.slots, histogram.slot_count * sizeof *wanted) == 0,
               "%s: the counts differ", range);
    free(wanted);
    gp_histogram_free(&histogram);
}

static void check_geometric_edges(void)
{
    struct gp_histogram histogram;
    CHECK_OK(gp_histogram_parse(&histogram, "1e-300:1e300:6000", GP_GEOMETRIC_EDGES));
    for (int edge = 0; edge <= 6000; edge++) {
        char power[16];
        snprintf(power, sizeof power, "1e%d", edge / 10 - 300);
        const double decade = strtod(power, NULL);
        CHECK_RELATIVE(histogram.edges[edge], (double)(decade * powl(10, edge % 10 / 10.0L)),
                       edge % 10 ? 3e-16 : 0);
    }
    gp_histogram_free(&histogram);
}

int main(int argument_count, char **arguments)
{
    static const char *const ranges[] = {"0:1:1",
                                         "0:1:10",
                                         "-6:6:1200",
                                         "0.1:0.7:20000",
                                         "1e9:1000000000.001:300",
                                         "1e15:1.000000000001e15:2999",
                                         "1e16:1.00000000000001e16:37",
                                         "-1.7e308:1.7e308:7",
                                         "0:1e-320:9"};
    bool on_gpu = false;
    check_start(argument_count, arguments);
    CHECK_OK(gp_simd_configure(getenv("GPTOOLS_SIMD")));
    CHECK_OK(gp_device_choose(&(struct gp_cost){0}, &on_gpu));
    for (size_t index = 0; index < GP_COUNT_OF(ranges); index++) {
        check_slots(ranges[index], GP_EVEN_EDGES, on_gpu);
    }
    check_slots("1:1.1:5", GP_GEOMETRIC_EDGES, on_gpu);
    check_slots("1e-3:1e6:91", GP_GEOMETRIC_EDGES, on_gpu);
    check_geometric_edges();
    return check_finish();
}
