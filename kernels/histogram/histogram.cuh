/* Counting inside a kernel: in shared memory if the slots fit there, else in global memory. */
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/histogram/histogram.h"

enum { GP_MAX_SHARED_SLOTS = 12 << 10 };

/* The dynamic shared memory to launch with. */
__host__ __device__ inline size_t gp_block_counts_bytes(const gp_binning &binning)
{
    const size_t slots = binning.bins + GP_EXTRA_SLOTS;
    return slots <= GP_MAX_SHARED_SLOTS ? slots * sizeof(uint32_t) : 0;
}

/* The whole block must call start and finish, and add fewer than 2^32 values between them. */
struct gp_block_counts {
    uint32_t *shared;
    uint32_t shared_slots;
    uint64_t *slots;

    __device__ void start(const gp_binning &binning, uint32_t *shared_memory, uint64_t *gpu_slots)
    {
        shared = shared_memory;
        shared_slots = gp_block_counts_bytes(binning) / sizeof(uint32_t);
        slots = gpu_slots;
        for (uint32_t slot = threadIdx.x; slot < shared_slots; slot += blockDim.x) {
            shared[slot] = 0;
        }
        __syncthreads();
    }

    __device__ void add(uint32_t slot)
    {
        if (shared_slots) {
            atomicAdd(&shared[slot], 1u);
        } else {
            gp_atomic_add(&slots[slot], 1);
        }
    }

    __device__ void finish()
    {
        __syncthreads();
        for (uint32_t slot = threadIdx.x; slot < shared_slots; slot += blockDim.x) {
            if (shared[slot]) {
                gp_atomic_add(&slots[slot], shared[slot]);
            }
        }
    }
};
