/* How blocks hand a field on through global memory with no barrier. The lowest bit of each value
 * says which use of its buffer it belongs to, and a reader waits until all of its values are fresh.
 * Two buffers take turns: no block can write one again before it has heard from all its readers. */
#ifndef GP_KERNELS_MELT_EPOCH_FLAGS_CUH
#define GP_KERNELS_MELT_EPOCH_FLAGS_CUH

/* The buffers start as zeros, so the first use of each is stamped 1. */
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

/* Relaxed and at the GPU's scope, so that they reach the cache that all blocks share. */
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

#endif
