/* Counting into a histogram, on either device. */
#include "lib/stats/histogram/histogram.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/device/device.h"

/* Larger histograms are shared and updated atomically, since copies would take too much memory. */
enum { MAX_COPIED_SLOTS = 1 << 18 };

enum { CHUNK = 256 };

/* Finds the slots of up to CHUNK values, and returns how many it did. */
static size_t find_slots(const struct gp_histogram *histogram, const double *values, size_t count,
                         size_t stride, uint64_t found[CHUNK])
{
    count = count < CHUNK ? count : CHUNK;
    GP_SIMD_CHOOSE(gp_histogram_cpu)->find_slots(&histogram->binning, values, count, stride, found);
    return count;
}

int gp_histogram_add(struct gp_histogram *histogram, const double *values, size_t count,
                     size_t stride, int worker)
{
    const bool is_shared = histogram->slot_count > MAX_COPIED_SLOTS;
    if (!is_shared && !histogram->worker_slots[worker]) {
        /* The spare slots keep two workers off one cache line. */
        GP_TRY(GP_ALLOCATE(histogram->worker_slots[worker], histogram->slot_count + 16));
    }
    uint64_t *slots = is_shared ? histogram->slots : histogram->worker_slots[worker];
    _Alignas(64) uint64_t found[CHUNK];
    for (size_t done = 0; done < count; done += CHUNK) {
        const size_t taken =
            find_slots(histogram, values + done * stride, count - done, stride, found);
        for (size_t index = 0; is_shared && index < taken; index++) {
            __atomic_fetch_add(&slots[found[index]], 1, __ATOMIC_RELAXED);
        }
        for (size_t index = 0; !is_shared && index < taken; index++) {
            slots[found[index]]++;
        }
    }
    return GP_OK;
}

int gp_histogram_extend(struct gp_histogram *histogram, size_t groups)
{
    const size_t group_slots = gp_histogram_group_slots(histogram);
    const size_t count = groups * group_slots;
    if (count > GP_MAX_SLOTS) {
        return GP_FAIL("%zu groups have more than %d bins in all", groups, GP_MAX_SLOTS);
    }
    if (count > histogram->slot_count) {
        GP_TRY(GP_RESERVE(histogram->slots, histogram->slot_capacity, count));
        memset(histogram->slots + histogram->slot_count, 0,
               (count - histogram->slot_count) * sizeof *histogram->slots);
    }
    histogram->slot_count = count;
    GP_TRY(gp_exact_sums_extend(&histogram->weights, count));
    return gp_exact_sums_extend(&histogram->squares, count);
}

static int add_chunk(struct gp_histogram *histogram, const double *rows, size_t width, size_t count,
                     const size_t *groups)
{
    const size_t y_slots = gp_histogram_y_slots(histogram);
    const size_t group_slots = gp_histogram_group_slots(histogram);
    _Alignas(64) uint64_t found[CHUNK];
    _Alignas(64) uint64_t found_y[CHUNK];
    count = find_slots(histogram, rows, count, width, found);
    if (histogram->y) {
        find_slots(histogram->y, rows + 1, count, width, found_y);
        for (size_t index = 0; index < count; index++) {
            found[index] = found[index] * y_slots + found_y[index];
        }
    }
    for (size_t index = 0; index < count; index++) {
        found[index] += groups ? groups[index] * group_slots : 0;
        histogram->slots[found[index]]++;
    }
    const double *weights = rows + width - 1;
    if (histogram->has_weights) {
        GP_TRY(gp_exact_sums_add(&histogram->weights, found, weights, width, count, false));
    }
    return histogram->has_squares
               ? gp_exact_sums_add(&histogram->squares, found, weights, width, count, true)
               : GP_OK;
}

int gp_histogram_add_rows(struct gp_histogram *histogram, const double *rows, size_t count,
                          const size_t *groups)
{
    const size_t width = (histogram->y ? 2 : 1) + (size_t)histogram->has_weights;
    for (size_t done = 0; done < count; done += CHUNK) {
        GP_TRY(add_chunk(histogram, rows + done * width, width, count - done,
                         groups ? groups + done : NULL));
    }
    return GP_OK;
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

static void add_and_free(uint64_t *totals, uint64_t *words, size_t count)
{
    for (size_t index = 0; words && index < count; index++) {
        totals[index] += words[index];
    }
    free(words);
}

static int add_from_gpu(uint64_t *totals, uint64_t *gpu_words, size_t count)
{
    if (!gpu_words) {
        return GP_OK;
    }
    uint64_t *words = NULL;
    GP_TRY(GP_ALLOCATE(words, count));
    const int status = gp_gpu.copy(words, gpu_words, count * sizeof *words);
    add_and_free(totals, words, count);
    return status == GP_OK ? gp_gpu.zero(gpu_words, count * sizeof(uint64_t)) : status;
}

int gp_histogram_collect(struct gp_histogram *histogram)
{
    const size_t slots = histogram->slot_count;
    for (int worker = 0; worker < GP_MAX_THREADS; worker++) {
        add_and_free(histogram->slots, histogram->worker_slots[worker], slots);
        histogram->worker_slots[worker] = NULL;
    }
    return add_from_gpu(histogram->slots, histogram->gpu_slots, slots);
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
    for (int worker = 0; histogram->worker_slots && worker < GP_MAX_THREADS; worker++) {
        free(histogram->worker_slots[worker]);
    }
    free(histogram->worker_slots);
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
