/* Epoch flags let blocks exchange a field through global memory with no grid barrier. The lowest
 * bit of each value says which use of its buffer it belongs to, and a reader spins until all match.
 * Two buffers alternate, so no block can overwrite one before its readers have finished. */
#pragma once

/* The buffers start as zeros, so the first use of each has epoch 1. */
__device__ inline unsigned gp_epoch_of(int step)
{
    return ~step >> 1 & 1;
}

__device__ inline float gp_with_epoch(float value, unsigned epoch)
{
    return __uint_as_float((__float_as_uint(value) & ~1u) | epoch);
}

__device__ inline double gp_with_epoch(double value, unsigned epoch)
{
    return __hiloint2double(__double2hiint(value), (__double2loint(value) & ~1u) | epoch);
}

__device__ inline unsigned gp_low_word(float value)
{
    return __float_as_uint(value);
}

__device__ inline unsigned gp_low_word(double value)
{
    return __double2loint(value);
}

/* Relaxed accesses at GPU scope, which bypass L1 and reach the L2 cache that all blocks share. */
__device__ inline float gp_load_relaxed(const float *address)
{
    float value;
    asm volatile("ld.relaxed.gpu.global.f32 %0, [%1];" : "=f"(value) : "l"(address));
    return value;
}

__device__ inline double gp_load_relaxed(const double *address)
{
    double value;
    asm volatile("ld.relaxed.gpu.global.f64 %0, [%1];" : "=d"(value) : "l"(address));
    return value;
}

__device__ inline void gp_store_relaxed(float *address, float value)
{
    asm volatile("st.relaxed.gpu.global.f32 [%0], %1;" : : "l"(address), "f"(value));
}

__device__ inline void gp_store_relaxed(double *address, double value)
{
    asm volatile("st.relaxed.gpu.global.f64 [%0], %1;" : : "l"(address), "d"(value));
}
