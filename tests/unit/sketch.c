/* The sketch's bound on its error, at every rank and over the whole range of doubles. */
#include "lib/jobs/quantile/sketch.h"
#include "tests/unit/check.h"

enum { COUNT = 3000 };

static int compare_values(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double draw(int kind)
{
    static const double ends[] = {0, INFINITY, 0x1.fffffffffffffp1023, 0x1p-1022, 0x1p-1074, 1};
    const double sign = check_random() % 2 ? 1 : -1;
    switch (kind) {
    case 0:
        return sign * exp2(2090 * check_uniform() - 1070);
    case 1:
        return sign * gp_from_bits(check_random() >> (11 + check_random() % 53));
    case 2:
        return sign * ends[check_random() % GP_COUNT_OF(ends)];
    default:
        return 1 + check_uniform();
    }
}

static void estimate(const double *values, double error, double *estimates)
{
    const struct gp_quantile_query every_rank = {.count = COUNT};
    struct gp_sketch sketch = {0};
    struct gp_rank_plan plan = {0};
    CHECK_OK(gp_sketch_add(&sketch, gp_sketch_precision(error), values, 1, NULL, COUNT));
    gp_sketch_close(&sketch);
    CHECK_OK(gp_sketch_values(&sketch, gp_sketch_precision(error), &every_rank, &plan));
    for (size_t index = 0; index < every_rank.count; index++) {
        estimates[index] = gp_rank_plan_quantile(&plan, index);
    }
    gp_rank_plan_free(&plan);
    gp_sketch_free(&sketch);
}

static void check_kind(int kind, double error)
{
    double values[COUNT];
    double estimates[COUNT];
    double from_sorted[COUNT];
    for (size_t index = 0; index < COUNT; index++) {
        values[index] = draw(kind);
    }
    estimate(values, error, estimates);
    qsort(values, COUNT, sizeof *values, compare_values);
    estimate(values, error, from_sorted);
    for (size_t rank = 0; rank < COUNT; rank++) {
        const bool is_extreme =
            rank == 0 || rank + 1 == COUNT || (values[rank - 1] < 0) != (values[rank] < 0);
        CHECK_THAT(estimates[rank] == values[rank] ||
                       (!is_extreme && fabs(estimates[rank] / values[rank] - 1) <= error),
                   "%.17g for %.17g, within %g", estimates[rank], values[rank], error);
        CHECK(gp_to_bits(estimates[rank]) == gp_to_bits(from_sorted[rank]));
        CHECK(rank == 0 || estimates[rank] >= estimates[rank - 1]);
    }
}

int main(int argument_count, char **arguments)
{
    static const double errors[] = {1, 0.3, 0.0625, 0.01, 1e-4, GP_MIN_APPROXIMATION};
    check_start(argument_count, arguments);
    for (int kind = 0; kind < 4; kind++) {
        for (size_t index = 0; index < GP_COUNT_OF(errors); index++) {
            check_kind(kind, errors[index]);
        }
    }
    return check_finish();
}
