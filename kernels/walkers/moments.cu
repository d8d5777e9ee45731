#include "kernels/common/launch.cuh"
#include "kernels/walkers/moments.h"

/* A warp sums one slice of one series. */
enum { THREADS = 256, WARP = 32, SLICE = 4096, LOADS = 4 };

static __device__ void spill(uint64_t *sum, double value)
{
    if (value != 0) {
        gp_exact_add_atomically(sum, value);
    }
}

static __device__ void add_value(gp_expansions &expansions, double value, uint64_t *sum)
{
    double overflow[3];
    gp_accumulate_moments(&expansions, value, overflow);
    if (overflow[0] != 0 || overflow[1] != 0 || overflow[2] != 0) {
        spill(sum, overflow[0]);
        spill(sum + GP_EXACT_WORDS, overflow[1]);
        spill(sum + GP_EXACT_WORDS, overflow[2]);
    }
}

/* Reduces the lanes' expansions into lane 0, which adds them to the exact sum. */
template <int depth> static __device__ void warp_reduce(double *parts, uint64_t *sum)
{
    const int lane = threadIdx.x % WARP;
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        GP_UNROLL
        for (int level = 0; level < depth; level++) {
            const double other = __shfl_down_sync(0xffffffff, parts[level], distance);
            if (lane < distance) {
                spill(sum, gp_grow_expansion(parts + level, depth - level, other));
            }
        }
    }
    GP_UNROLL
    for (int level = 0; level < depth; level++) {
        spill(sum, lane == 0 ? parts[level] : 0);
    }
}

static __global__ void add_slices(const double *__restrict__ values, size_t series, size_t stride,
                                  size_t count, uint64_t *sums)
{
    const size_t slices = (count + SLICE - 1) / SLICE;
    for (size_t task = gp_thread_index() / WARP; task < series * slices;
         task += gp_thread_count() / WARP) {
        const double *run = values + task / slices * stride;
        uint64_t *sum = sums + task / slices * GP_MOMENT_WORDS;
        const size_t first = task % slices * SLICE;
        const size_t end = min(first + SLICE, count);
        gp_expansions expansions = {};
        for (size_t index = first + threadIdx.x % WARP; index < end; index += LOADS * WARP) {
            double loaded[LOADS];
            GP_UNROLL
            for (int load = 0; load < LOADS; load++) {
                loaded[load] = index + load * WARP < end ? run[index + load * WARP] : 0;
            }
            GP_UNROLL
            for (int load = 0; load < LOADS; load++) {
                add_value(expansions, loaded[load], sum);
            }
        }
        warp_reduce<GP_VALUE_DEPTH>(expansions.values, sum);
        warp_reduce<GP_SQUARE_DEPTH>(expansions.squares, sum + GP_EXACT_WORDS);
    }
}

static int add(const gp_gpu_properties *gpu, const double *values, size_t series, size_t stride,
               size_t count, uint64_t *sums)
{
    const size_t warps = series * ((count + SLICE - 1) / SLICE);
    return gp_launch(gpu, add_slices, warps * WARP / THREADS + 1, THREADS, 0, values, series,
                     stride, count, sums);
}

const gp_moment_launchers gp_moments_gpu = {add};
