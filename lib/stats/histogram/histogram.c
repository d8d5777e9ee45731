/* Counting into a histogram, on either device. */
#include "lib/stats/histogram/histogram.h"

#include "kernels/common/exact_sum.h"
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

int gp_histogram_check_weighted(uint32_t bins)
{
    if (bins > GP_MAX_WEIGHTED_BINS) {
        return GP_FAIL_USAGE("with weights there can be at most %d bins", GP_MAX_WEIGHTED_BINS);
    }
    return GP_OK;
}

int gp_histogram_enable_weights(struct gp_histogram *histogram)
{
    GP_TRY(gp_histogram_check_weighted(histogram->binning.bins));
    return GP_ALLOCATE(histogram->weights, histogram->slot_count * GP_EXACT_WORDS);
}

/* Propagates the exact sums' carries before `count` more terms could overflow their words. */
static int carry_if_needed(struct gp_histogram *histogram, size_t count)
{
    if (histogram->uncarried_weights + count >= GP_EXACT_MAX_TERMS) {
        GP_TRY(gp_histogram_collect(histogram));
    }
    histogram->uncarried_weights += count;
    return GP_OK;
}

int gp_histogram_add_weighted(struct gp_histogram *histogram, const double *pairs, size_t count)
{
    _Alignas(64) uint64_t found[CHUNK];
    for (size_t done = 0; done < count; done += CHUNK) {
        const size_t taken = find_slots(histogram, pairs + 2 * done, count - done, 2, found);
        GP_TRY(carry_if_needed(histogram, taken));
        for (size_t index = 0; index < taken; index++) {
            histogram->slots[found[index]]++;
            gp_exact_add(histogram->weights + found[index] * GP_EXACT_WORDS,
                         pairs[2 * (done + index) + 1]);
        }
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
    GP_TRY(gp_pool_reserve(pool, &histogram->gpu_slots, bytes));
    return histogram->weights
               ? gp_pool_reserve(pool, &histogram->gpu_weights, bytes * GP_EXACT_WORDS)
               : GP_OK;
}

int gp_histogram_add_on_gpu(struct gp_histogram *histogram, const double *gpu_values, size_t count)
{
    GP_TRY(histogram->weights ? carry_if_needed(histogram, count) : GP_OK);
    return gp_gpu.launched(gp_histogram_gpu.add(gp_device_properties(), histogram->gpu_binning,
                                                gpu_values, count, histogram->gpu_slots,
                                                histogram->gpu_weights),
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
    GP_TRY(add_from_gpu(histogram->slots, histogram->gpu_slots, slots));
    GP_TRY(add_from_gpu(histogram->weights, histogram->gpu_weights, slots * GP_EXACT_WORDS));
    for (size_t slot = 0; histogram->weights && slot < slots; slot++) {
        if (histogram->slots[slot] > 0) {
            gp_exact_carry(histogram->weights + slot * GP_EXACT_WORDS);
        }
    }
    histogram->uncarried_weights = 0;
    return GP_OK;
}

void gp_histogram_free(struct gp_histogram *histogram)
{
    for (int worker = 0; histogram->worker_slots && worker < GP_MAX_THREADS; worker++) {
        free(histogram->worker_slots[worker]);
    }
    free(histogram->worker_slots);
    free(histogram->slots);
    free(histogram->weights);
    free(histogram->edges);
    free(histogram->range);
    gp_pool_free(&histogram->pool);
    *histogram = (struct gp_histogram){0};
}
