/* Counting into a histogram, on either device. */
#include "lib/stats/histogram/histogram.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/device/device.h"

#include <pthread.h>
#include <sys/param.h>

/* Each worker counts into its own copy of a histogram, unless that has more slots than these. */
enum { MAX_COPIED_SLOTS = 1 << 18, MAX_COPIED_WEIGHTED_SLOTS = 1 << 16 };

enum { CHUNK = 256, SLOTS_PER_CACHE_LINE = 16 };

int gp_histogram_extend(struct gp_histogram *histogram, size_t groups)
{
    const size_t count = groups * gp_histogram_group_slots(histogram);
    if (count > GP_MAX_SLOTS) {
        return GP_FAIL("%zu groups have more than %d bins in all", groups, GP_MAX_SLOTS);
    }
    if (count > histogram->slot_count) {
        /* The spare slots keep two workers' copies off one cache line. */
        GP_TRY(
            GP_RESERVE(histogram->slots, histogram->slot_capacity, count + SLOTS_PER_CACHE_LINE));
        memset(histogram->slots + histogram->slot_count, 0,
               (count - histogram->slot_count) * sizeof *histogram->slots);
    }
    histogram->slot_count = count;
    GP_TRY(gp_exact_sums_extend(&histogram->weights, count));
    return gp_exact_sums_extend(&histogram->squares, count);
}

/* Every `stride`th value starts a row. */
struct rows {
    const double *values;
    size_t stride;
    size_t count;
    const size_t *groups;
};

static void find_slots(const struct gp_histogram *histogram, struct rows rows, uint64_t *found)
{
    const struct gp_histogram_functions *cpu = GP_SIMD_CHOOSE(gp_histogram_cpu);
    const size_t y_slots = gp_histogram_y_slots(histogram);
    const size_t group_slots = gp_histogram_group_slots(histogram);
    cpu->find_slots(&histogram->binning, rows.values, rows.count, rows.stride, found);
    if (histogram->y) {
        _Alignas(64) uint64_t found_y[CHUNK];
        cpu->find_slots(&histogram->y->binning, rows.values + 1, rows.count, rows.stride, found_y);
        for (size_t row = 0; row < rows.count; row++) {
            found[row] = found[row] * y_slots + found_y[row];
        }
    }
    for (size_t row = 0; rows.groups && row < rows.count; row++) {
        found[row] += rows.groups[row] * group_slots;
    }
}

static int add_chunk(struct gp_histogram *histogram, struct rows rows, bool atomically)
{
    _Alignas(64) uint64_t found[CHUNK];
    uint64_t *slots = histogram->slots;
    find_slots(histogram, rows, found);
    for (size_t row = 0; atomically && row < rows.count; row++) {
        __atomic_fetch_add(&slots[found[row]], 1, __ATOMIC_RELAXED);
    }
    for (size_t row = 0; !atomically && row < rows.count; row++) {
        slots[found[row]]++;
    }
    const double *weights = rows.values + rows.stride - 1;
    if (histogram->has_weights) {
        GP_TRY(
            gp_exact_sums_add(&histogram->weights, found, weights, rows.stride, rows.count, false));
    }
    return histogram->has_squares ? gp_exact_sums_add(&histogram->squares, found, weights,
                                                      rows.stride, rows.count, true)
                                  : GP_OK;
}

static int add_chunks(struct gp_histogram *histogram, struct rows rows, bool atomically)
{
    for (size_t done = 0; done < rows.count; done += CHUNK) {
        const struct rows chunk = {rows.values + done * rows.stride, rows.stride,
                                   MIN(rows.count - done, CHUNK),
                                   rows.groups ? rows.groups + done : NULL};
        GP_TRY(add_chunk(histogram, chunk, atomically));
    }
    return GP_OK;
}

/* A copy borrows the histogram's edges. */
static int add_to_copy(struct gp_histogram *histogram, struct rows rows, int worker)
{
    struct gp_histogram **copy = &histogram->copies[worker];
    if (!*copy) {
        GP_TRY(GP_ALLOCATE(*copy, 1));
        **copy = (struct gp_histogram){.binning = histogram->binning,
                                       .y = histogram->y,
                                       .has_weights = histogram->has_weights,
                                       .has_squares = histogram->has_squares};
    }
    if ((*copy)->slot_count < histogram->slot_count) {
        GP_TRY(gp_histogram_extend(*copy,
                                   histogram->slot_count / gp_histogram_group_slots(histogram)));
    }
    return add_chunks(*copy, rows, false);
}

static int add_rows(struct gp_histogram *histogram, struct rows rows, int worker)
{
    static pthread_mutex_t sums_lock = PTHREAD_MUTEX_INITIALIZER;
    if (histogram->slot_count <=
        (histogram->has_weights ? MAX_COPIED_WEIGHTED_SLOTS : MAX_COPIED_SLOTS)) {
        return add_to_copy(histogram, rows, worker);
    }
    if (!histogram->has_weights) {
        return add_chunks(histogram, rows, gp_threads() > 1);
    }
    pthread_mutex_lock(&sums_lock);
    const int status = add_chunks(histogram, rows, false);
    pthread_mutex_unlock(&sums_lock);
    return status;
}

int gp_histogram_add(struct gp_histogram *histogram, const double *values, size_t count,
                     size_t stride, int worker)
{
    return add_rows(histogram, (struct rows){values, stride, count, NULL}, worker);
}

int gp_histogram_add_rows(struct gp_histogram *histogram, const double *rows, size_t count,
                          const size_t *groups, int worker)
{
    return add_rows(histogram,
                    (struct rows){rows, gp_histogram_row_width(histogram), count, groups}, worker);
}

int gp_histogram_to_gpu(struct gp_histogram *histogram)
{
    struct gp_gpu_pool *pool = &histogram->pool;
    const size_t bytes = histogram->slot_count * sizeof(uint64_t);
    if (histogram->gpu_slots) {
        return GP_OK;
    }
    histogram->gpu_binning = histogram->binning;
    GP_TRY(gp_pool_upload(pool, &histogram->gpu_binning.edges, histogram->edges,
                          (histogram->binning.bins + 1) * sizeof(double)));
    return gp_pool_reserve(pool, &histogram->gpu_slots, bytes);
}

int gp_histogram_add_on_gpu(struct gp_histogram *histogram, const double *gpu_values, size_t count)
{
    return gp_gpu.launched(gp_histogram_gpu.add(gp_device_properties(), histogram->gpu_binning,
                                                gpu_values, count, histogram->gpu_slots),
                           "counting");
}

static void add_counts(uint64_t *totals, const uint64_t *counts, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        totals[index] += counts[index];
    }
}

static void free_copies(struct gp_histogram *histogram)
{
    for (int worker = 0; histogram->copies && worker < GP_MAX_THREADS; worker++) {
        struct gp_histogram *copy = histogram->copies[worker];
        if (copy) {
            copy->y = NULL;
            gp_histogram_free(copy);
            free(copy);
            histogram->copies[worker] = NULL;
        }
    }
}

static int add_from_gpu(uint64_t *totals, uint64_t *gpu_words, size_t count)
{
    if (!gpu_words) {
        return GP_OK;
    }
    GP_SCOPED(gp_free_pointer) uint64_t *words = NULL;
    GP_TRY(GP_ALLOCATE(words, count));
    GP_TRY(gp_gpu.copy(words, gpu_words, count * sizeof *words));
    add_counts(totals, words, count);
    return gp_gpu.zero(gpu_words, count * sizeof *words);
}

int gp_histogram_collect(struct gp_histogram *histogram)
{
    for (int worker = 0; worker < GP_MAX_THREADS; worker++) {
        const struct gp_histogram *copy = histogram->copies[worker];
        if (copy) {
            add_counts(histogram->slots, copy->slots, copy->slot_count);
            GP_TRY(gp_exact_sums_merge(&histogram->weights, &copy->weights));
            GP_TRY(gp_exact_sums_merge(&histogram->squares, &copy->squares));
        }
    }
    free_copies(histogram);
    return add_from_gpu(histogram->slots, histogram->gpu_slots, histogram->slot_count);
}

uint64_t gp_histogram_missing(const struct gp_histogram *histogram)
{
    const size_t group_slots = gp_histogram_group_slots(histogram);
    uint64_t missing = 0;
    for (size_t end = group_slots; end <= histogram->slot_count; end += group_slots) {
        missing += histogram->slots[end - 1];
    }
    return missing;
}

void gp_histogram_free(struct gp_histogram *histogram)
{
    free_copies(histogram);
    free(histogram->copies);
    free(histogram->slots);
    gp_exact_sums_free(&histogram->weights);
    gp_exact_sums_free(&histogram->squares);
    gp_groups_free(&histogram->groups);
    if (histogram->y) {
        gp_histogram_free(histogram->y);
        free(histogram->y);
    }
    free(histogram->edges);
    free(histogram->range);
    gp_pool_free(&histogram->pool);
    *histogram = (struct gp_histogram){0};
}
