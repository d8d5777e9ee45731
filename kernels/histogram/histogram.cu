/* The kernel that counts an array of values into a histogram. */
#include "kernels/histogram/histogram.cuh"

enum { THREADS = 512 };

static __global__ void count_values(gp_binning binning, const double *values, size_t count,
                                    uint64_t *slots)
{
    extern __shared__ uint32_t shared[];
    gp_block_counts counts;
    counts.start(binning, shared, slots);
    for (size_t index = gp_thread_index(); index < count; index += gp_thread_count()) {
        counts.add(gp_bin_slot(&binning, values[index]));
    }
    counts.finish();
}

static int add(const gp_gpu_properties *gpu, gp_binning binning, const double *values, size_t count,
               uint64_t *slots)
{
    return gp_launch(gpu, count_values, count / (8 * THREADS), THREADS,
                     gp_block_counts_bytes(binning), binning, values, count, slots);
}

const gp_histogram_launchers gp_histogram_gpu = {add};
