/* The kernel that counts an array of values into a histogram. */
#include "kernels/common/exact_sum.h"
#include "kernels/histogram/histogram.cuh"

enum { THREADS = 512 };

template <bool WEIGHTED>
static __global__ void count_values(gp_binning binning, const double *values, size_t count,
                                    uint64_t *slots, uint64_t *weights)
{
    extern __shared__ uint32_t shared[];
    gp_block_counts counts;
    counts.start(binning, shared, slots);
    for (size_t index = gp_thread_index(); index < count; index += gp_thread_count()) {
        const uint32_t slot = gp_bin_slot(&binning, values[WEIGHTED ? 2 * index : index]);
        counts.add(slot);
        if (WEIGHTED) {
            gp_exact_add_atomically(weights + (size_t)slot * GP_EXACT_WORDS, values[2 * index + 1]);
        }
    }
    counts.finish();
}

static int add(const gp_gpu_properties *gpu, gp_binning binning, const double *values, size_t count,
               uint64_t *slots, uint64_t *weights)
{
    return gp_launch(gpu, weights ? count_values<true> : count_values<false>, count / (8 * THREADS),
                     THREADS, gp_block_counts_bytes(binning), binning, values, count, slots,
                     weights);
}

const gp_histogram_launchers gp_histogram_gpu = {add};
