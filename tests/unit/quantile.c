/* Selection, in memory, through a file and on the GPU, against sorting. */
#include "lib/base/memory.h"
#include "lib/base/simd.h"
#include "lib/jobs/quantile/bracket.h"
#include "lib/jobs/quantile/exact.h"
#include "tests/unit/check.h"

enum shape {
    SMOOTH,
    RISING,
    FALLING,
    CONSTANT,
    FEW,
    SPIKED,
    INFINITE,
    ANY_BITS,
    BIASED_SAMPLE,
    SHAPES
};

static struct gp_selector selector;

static double any_bits(void)
{
    const double value = gp_from_bits(check_random());
    return isnan(value) ? 0 : value;
}

static double draw(enum shape shape, size_t index)
{
    const double uniform = check_uniform();
    switch (shape) {
    case RISING:
        return (double)index;
    case FALLING:
        return -(double)index;
    case CONSTANT:
        return 0.1;
    case FEW:
        return floor(7 * uniform) - 3;
    case SPIKED:
        return uniform > 0.3 && uniform < 0.6 ? 0 : log(uniform / (1 - uniform));
    case INFINITE:
        return uniform < 0.3 ? -INFINITY : uniform > 0.6 ? INFINITY : uniform;
    case ANY_BITS:
        return any_bits();
    default:
        return log(uniform / (1 - uniform));
    }
}

static double *make_values(enum shape shape, size_t count, size_t size)
{
    double *values = NULL;
    CHECK_OK(GP_ALLOCATE(values, count));
    for (size_t index = 0; index < count; index++) {
        values[index] = draw(shape, index);
    }
    /* Large values exactly where the sample is drawn, so that the bracket filter misses the
     * ranks. */
    const size_t strides[] = {count / GP_SPLITTERS, (size_t)cbrt((double)count) / 2};
    for (size_t which = 0; shape == BIASED_SAMPLE && which < GP_COUNT_OF(strides); which++) {
        for (size_t index = 0; strides[which] > 0 && index < count / strides[which]; index++) {
            values[gp_sample_index(index, strides[which])] += 100;
        }
    }
    for (size_t index = 0; index < count; index++) {
        values[index] = (size == sizeof(float) ? (float)values[index] : values[index]) + 0.0;
    }
    return values;
}

static uint64_t count_of(double value, size_t size)
{
    return size == sizeof(struct gp_weighted) ? 1 + gp_to_bits(value) % 3 : 1;
}

static void fill_store(struct gp_store *store, const double *values, size_t count)
{
    CHECK_OK(gp_store_extend(store, 1));
    struct gp_series *series = store->series;
    for (size_t index = 0; index < count; index++) {
        const float single = (float)values[index];
        const struct gp_weighted item = {values[index], count_of(values[index], store->item_size)};
        if (gp_store_reserve(store, series, 1) != GP_OK) {
            CHECK_OK(GP_FAILED);
        }
        memcpy(series->bytes + series->count++ * store->item_size,
               store->item_size == sizeof single ? (const void *)&single : &item, store->item_size);
    }
}

static int compare_values(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void check_query(const struct gp_quantile_query *query, struct gp_store store,
                        const double *values, const double *sorted, size_t count)
{
    struct gp_rank_plan plan = {0};
    fill_store(&store, values, count);
    CHECK_OK(gp_exact_values(&store, 0, query, &plan, &selector));
    size_t place = 0;
    uint64_t covered = count_of(sorted[0], store.item_size);
    for (size_t index = 0; index < plan.rank_count; index++) {
        while (covered <= plan.ranks[index]) {
            covered += count_of(sorted[++place], store.item_size);
        }
        CHECK_THAT(gp_to_bits(plan.values[index]) == gp_to_bits(sorted[place]),
                   "%zu items of %zu bytes, budget %zu, place %zu: got %.17g, wanted %.17g", count,
                   store.item_size, store.budget, place, plan.values[index], sorted[place]);
    }
    gp_rank_plan_free(&plan);
    gp_store_free(&store);
}

static void check_data(enum shape shape, size_t count, size_t size, size_t budget)
{
    static const char *const lists[] = {"0.5", "0,0.25,0.5,0.75,1",
                                        "0.01,0.1,0.2,0.45,0.7,0.9,0.99"};
    double *values = make_values(shape, count, size);
    double *sorted = NULL;
    CHECK_OK(GP_ALLOCATE(sorted, count));
    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, compare_values);
    const struct gp_store store = {.item_size = size, .budget = budget};
    for (size_t list = 0; list < GP_COUNT_OF(lists); list++) {
        struct gp_quantile_query query = {.type = 7};
        CHECK_OK(gp_query_parse(&query, lists[list]));
        check_query(&query, store, values, sorted, count);
        gp_query_free(&query);
    }
    check_query(&(struct gp_quantile_query){.count = 1000}, store, values, sorted, count);
    free(values);
    free(sorted);
}

static void check_small_sizes(size_t size, bool use_gpu)
{
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        for (size_t count = 1; count < 40000; count += 1 + count / (use_gpu ? 1 : 2)) {
            check_data(shape, count, size, 0);
        }
    }
}

int main(int argument_count, char **arguments)
{
    static const char *const levels[] = {"baseline", "avx2", "avx512"};
    check_start(argument_count, arguments);
    CHECK_OK(gp_backend_open(&selector.backend, &selector, &(struct gp_cost){0},
                             &gp_quantile_cpu_backend.base, &gp_quantile_gpu_backend.base));
    const bool use_gpu = selector.backend == &gp_quantile_gpu_backend;
    const size_t largest = use_gpu ? sizeof(double) : sizeof(struct gp_weighted);
    for (size_t size = sizeof(float); size <= largest; size *= 2) {
        for (size_t level = use_gpu ? 2 : 0; level < GP_COUNT_OF(levels); level++) {
            CHECK_OK(gp_simd_configure(levels[level]));
            check_small_sizes(size, use_gpu);
        }
        for (enum shape shape = 0; shape < SHAPES; shape++) {
            CHECK_OK(gp_simd_configure(levels[(shape + size / 4) % GP_COUNT_OF(levels)]));
            check_data(shape, 30011, size, 2000);
            check_data(shape, size == sizeof(struct gp_weighted) ? 100003 : 1100003, size, 0);
        }
    }
    gp_backend_close(&selector.backend, &selector);
    return check_finish();
}
