/* Macros and primitives that let one header serve gcc, clang, nvcc and NVRTC. */
#ifndef GP_COMMON_PORTABLE_H
#define GP_COMMON_PORTABLE_H

#ifdef __CUDACC_RTC__
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
typedef long long int64_t;
#define INFINITY __longlong_as_double(0x7ff0000000000000)
#define NAN __longlong_as_double(0x7ff8000000000000)
#else
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#endif

/* GP_INLINE for arithmetic in a hot loop; GP_RARE for a slow path that should stay out of one. */
#ifdef __CUDACC__
#define GP_INLINE static __device__ __forceinline__
#define GP_RARE inline __device__ __noinline__
#define GP_UNROLL _Pragma("unroll")
#define GP_EXTERN extern "C"
#else
#ifdef GP_SANITIZED /* forced inlining and unrolling make such a build many times slower */
#define GP_INLINE static inline
#define GP_UNROLL
#else
#define GP_INLINE static inline __attribute__((always_inline))
#define GP_UNROLL _Pragma("GCC unroll 16")
#endif
#define GP_RARE static __attribute__((noinline, unused))
#define GP_EXTERN extern
#endif

/* A *_simd.c file is compiled once for each instruction set, and ends by defining its table of
 * functions as `const type GP_SIMD_TABLE(name)`. Its header declares them all. */
#define GP_SIMD_DECLARE(type, name) extern const type name##_baseline, name##_avx2, name##_avx512
#define GP_SIMD_TABLE(name) GP_JOIN(name##_, GP_SIMD_LEVEL)
#define GP_JOIN(left, right) GP_JOIN_AS_WRITTEN(left, right)
#define GP_JOIN_AS_WRITTEN(left, right) left##right

/* The scalar primitives for generic.h. vector.h has a SIMD version of each, gp_vector_*. */

GP_INLINE double gp_splat(double value)
{
    return value;
}

GP_INLINE uint64_t gp_splat_bits(uint64_t bits)
{
    return bits;
}

GP_INLINE uint64_t gp_to_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

GP_INLINE double gp_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

GP_INLINE double gp_select(bool condition, double if_true, double if_false)
{
    return condition ? if_true : if_false;
}

/* A bit for each lane in which the condition holds, as movemask gives. */
GP_INLINE unsigned gp_which(bool condition)
{
    return condition;
}

GP_INLINE uint64_t gp_sequence(uint64_t first)
{
    return first;
}

GP_INLINE double gp_fma(double left, double right, double addend)
{
    return fma(left, right, addend);
}

GP_INLINE double gp_sqrt(double value)
{
    return sqrt(value);
}

GP_INLINE double gp_floor(double value)
{
    return floor(value);
}

GP_INLINE double gp_abs(double value)
{
    return fabs(value);
}

GP_INLINE double gp_gather(const double *table, uint64_t index)
{
    return table[index];
}

GP_INLINE double gp_sum_lanes(double value)
{
    return value;
}

/* Rounded to the nearest. */
GP_INLINE double gp_from_unsigned(uint64_t number)
{
    return (double)number;
}

#endif
