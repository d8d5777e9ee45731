/* Block reductions in a fixed order, so that a run repeats exactly. */
#pragma once

enum { GP_MELT_THREADS = 256 };

static inline unsigned gp_melt_blocks(int points)
{
    return (points + GP_MELT_THREADS - 1) / GP_MELT_THREADS;
}

/* Every thread of a block of GP_MELT_THREADS calls it, once a kernel, and gets the sum. */
__device__ inline double gp_melt_block_sum(double value)
{
    __shared__ double warp_sums[GP_MELT_THREADS / 32];
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_down_sync(0xffffffff, value, distance);
    }
    if (threadIdx.x % 32 == 0) {
        warp_sums[threadIdx.x / 32] = value;
    }
    __syncthreads();
    double sum = 0;
    for (int warp = 0; warp < GP_MELT_THREADS / 32; warp++) {
        sum += warp_sums[warp];
    }
    return sum;
}

__device__ inline void gp_melt_store_block_sum(double value, double *address)
{
    const double sum = gp_melt_block_sum(value);
    if (threadIdx.x == 0) {
        *address = sum;
    }
}

__device__ inline double gp_melt_sum_partials(const double *partials, int count)
{
    double sum = 0;
    for (int part = threadIdx.x; part < count; part += GP_MELT_THREADS) {
        sum += partials[part];
    }
    return gp_melt_block_sum(sum);
}
