/* Helpers for the launchers in .cu files. */
#pragma once

#include "kernels/common/gpu_properties.h"

#include <stdint.h>

#define GP_CUDA_TRY(call)                                                                          \
    do {                                                                                           \
        const int cuda_status = (call);                                                            \
        if (cuda_status != cudaSuccess) {                                                          \
            return cuda_status;                                                                    \
        }                                                                                          \
    } while (0)

/* Launches a grid-stride kernel with `wanted` blocks, or with as many as can be resident at once if
 * that is fewer. */
template <typename... Parameters, typename... Arguments>
static int gp_launch(const gp_gpu_properties *gpu, void (*kernel)(Parameters...), uint64_t wanted,
                     int threads, size_t shared_bytes, Arguments... arguments)
{
    int resident = 0;
    GP_CUDA_TRY(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     (int)shared_bytes));
    GP_CUDA_TRY(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, shared_bytes));
    const uint64_t max_blocks = (uint64_t)(resident > 0 ? resident : 1) * gpu->multiprocessors;
    const uint64_t blocks = wanted < 1 ? 1 : wanted < max_blocks ? wanted : max_blocks;
    kernel<<<(unsigned)blocks, threads, shared_bytes>>>(arguments...);
    return cudaGetLastError();
}

__device__ inline uint64_t gp_thread_index()
{
    return (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline uint64_t gp_thread_count()
{
    return (uint64_t)gridDim.x * blockDim.x;
}

__device__ inline void gp_atomic_add(uint64_t *total, uint64_t amount)
{
    atomicAdd((unsigned long long *)total, (unsigned long long)amount);
}

/* Adds every thread's amount to `total`. The whole warp must call it. */
__device__ inline void gp_warp_add(uint64_t *total, uint64_t amount)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        amount += __shfl_down_sync(0xffffffff, amount, distance);
    }
    if (threadIdx.x % 32 == 0 && amount != 0) {
        gp_atomic_add(total, amount);
    }
}
