/* Vectors as wide as the instruction set of this *_simd.c build. Each lane gives the bits that the
 * scalar version in portable.h gives. */
#pragma once

#include "kernels/common/portable.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#if defined(__AVX512DQ__)
#define GP_LANES 8
#define GP_X86(name) _mm512_##name
#define GP_X86_INTEGERS __m512i
#elif defined(__AVX2__) && defined(__FMA__)
#define GP_LANES 4
#define GP_X86(name) _mm256_##name
#define GP_X86_INTEGERS __m256i
#else
#define GP_LANES 2
#endif

/* Aligned as their elements are, so that a pointer into any array may be cast to them. */
#define GP_VECTOR_OF(type)                                                                         \
    type __attribute__((vector_size(8 * GP_LANES), aligned(sizeof(type)), may_alias))
typedef GP_VECTOR_OF(double) gp_reals;
typedef GP_VECTOR_OF(uint64_t) gp_bits;
typedef GP_VECTOR_OF(int64_t) gp_mask; /* what a comparison gives: all ones or all zeros */
typedef GP_VECTOR_OF(uint32_t) gp_words;

GP_INLINE gp_reals gp_vector_splat(double value)
{
    return value - (gp_reals){0};
}

GP_INLINE gp_bits gp_vector_splat_bits(uint64_t bits)
{
    return bits + (gp_bits){0};
}

/* first, first + 1, ... */
GP_INLINE gp_bits gp_vector_sequence(uint64_t first)
{
    static const uint64_t steps[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    return first + *(const gp_bits *)steps;
}

GP_INLINE gp_bits gp_vector_to_bits(gp_reals values)
{
    return (gp_bits)values;
}

GP_INLINE gp_reals gp_vector_from_bits(gp_bits bits)
{
    return (gp_reals)bits;
}

GP_INLINE gp_reals gp_vector_select(gp_mask condition, gp_reals if_true, gp_reals if_false)
{
    return (gp_reals)((condition & (gp_mask)if_true) | (~condition & (gp_mask)if_false));
}

GP_INLINE gp_reals gp_vector_abs(gp_reals values)
{
    return (gp_reals)((gp_bits)values & (UINT64_MAX >> 1));
}

/* Movemask: bit i is set if the condition holds in lane i. */
GP_INLINE unsigned gp_vector_which(gp_mask condition)
{
#if GP_LANES == 8
    return _mm512_movepi64_mask((__m512i)condition);
#elif GP_LANES == 4
    return (unsigned)_mm256_movemask_pd((__m256d)condition);
#else
    return (unsigned)((condition[0] & 1) | (condition[1] & 2));
#endif
}

GP_INLINE gp_reals gp_vector_fma(gp_reals left, gp_reals right, gp_reals addend)
{
#ifdef GP_X86
    return GP_X86(fmadd_pd)(left, right, addend);
#else
    return (gp_reals){fma(left[0], right[0], addend[0]), fma(left[1], right[1], addend[1])};
#endif
}

GP_INLINE gp_reals gp_vector_sqrt(gp_reals values)
{
#ifdef GP_X86
    return GP_X86(sqrt_pd)(values);
#else
    return (gp_reals){sqrt(values[0]), sqrt(values[1])};
#endif
}

GP_INLINE gp_reals gp_vector_floor(gp_reals values)
{
#ifdef GP_X86
    return GP_X86(floor_pd)(values);
#else
    return (gp_reals){floor(values[0]), floor(values[1])};
#endif
}

GP_INLINE gp_reals gp_vector_from_unsigned(gp_bits numbers)
{
#if GP_LANES == 8
    return _mm512_cvtepu64_pd((__m512i)numbers);
#else
    /* Each half is exact as the low bits of a large double, so only the sum rounds. */
    const gp_reals high = (gp_reals)(numbers >> 32 | gp_to_bits(0x1p84)) - (0x1p84 + 0x1p52);
    return high + (gp_reals)((numbers & UINT32_MAX) | gp_to_bits(0x1p52));
#endif
}

/* The order of the additions depends on the instruction set, so this is not for seeded output. */
GP_INLINE double gp_vector_sum_lanes(gp_reals values)
{
#if GP_LANES == 8
    return _mm512_reduce_add_pd(values);
#elif GP_LANES == 4
    return (values[0] + values[2]) + (values[1] + values[3]);
#else
    return values[0] + values[1];
#endif
}

/* The full products of the low 32 bits of each lane. */
GP_INLINE gp_bits gp_vector_multiply_halves(gp_bits left, gp_bits right)
{
#if defined(GP_X86)
    return (gp_bits)GP_X86(mul_epu32)((GP_X86_INTEGERS)left, (GP_X86_INTEGERS)right);
#elif defined(__x86_64__)
    return (gp_bits)_mm_mul_epu32((__m128i)left, (__m128i)right);
#else
    return (left & UINT32_MAX) * (right & UINT32_MAX);
#endif
}

GP_INLINE gp_reals gp_vector_gather(const double *table, gp_bits indices)
{
#if GP_LANES == 8 && defined(__OPTIMIZE__)
    return _mm512_i64gather_pd((__m512i)indices, table, 8);
#else
    gp_reals values = {0};
    GP_UNROLL
    for (int lane = 0; lane < GP_LANES; lane++) {
        values[lane] = table[indices[lane]];
    }
    return values;
#endif
}
