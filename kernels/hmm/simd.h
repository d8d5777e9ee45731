/* SIMD helpers for the HMM's CPU kernels. */
#pragma once

#include "kernels/common/vector.h"
#include "kernels/hmm/cpu.h"

/* Results need not match bit for bit across SIMD levels, so fma is used only where it is native. */
#ifdef GP_X86
#define GP_MULTIPLY_ADD(left, right, addend) GP_X86(fmadd_pd)(left, right, addend)
#else
#define GP_MULTIPLY_ADD(left, right, addend) ((left) * (right) + (addend))
#endif

/* In assembly because gcc's choice of fma form moves the sums between registers in the loop. */
GP_INLINE void gp_vector_accumulate(gp_reals *sum, gp_reals left, gp_reals right)
{
#ifdef GP_X86
    __asm__("vfmadd231pd %2, %1, %0" : "+v"(*sum) : "v"(left), "v"(right));
#else
    *sum += left * right;
#endif
}

/* Stops gcc from putting interleaved chains of arithmetic back one after the other. */
#ifdef GP_X86
#define GP_HMM_KEEP_ORDER(vector) __asm__ volatile("" : "+v"(vector))
#else
#define GP_HMM_KEEP_ORDER(vector) (void)0
#endif

/* Four doubles: one entry of a panel. */
typedef double gp_vec4 __attribute__((vector_size(8 * GP_HMM_PANEL), aligned(8), may_alias));
typedef uint64_t gp_vec4_bits __attribute__((vector_size(sizeof(gp_vec4))));

/* These are macros, and a gp_vec4 goes by address, since a build without AVX cannot pass one. */
#define GP_VEC4_SELECT(condition, left, right)                                                     \
    (gp_vec4)(((gp_vec4_bits)(condition) & (gp_vec4_bits)(left)) |                                 \
              (~(gp_vec4_bits)(condition) & (gp_vec4_bits)(right)))
#ifdef GP_X86
#define GP_VEC4_FMA _mm256_fmadd_pd
#define GP_VEC4_MAX _mm256_max_pd
#define GP_VEC4_MIN _mm256_min_pd
#else
#define GP_VEC4_FMA(left, right, addend) ((left) * (right) + (addend))
#define GP_VEC4_MAX(left, right) GP_VEC4_SELECT((left) > (right), left, right)
#define GP_VEC4_MIN(left, right) GP_VEC4_SELECT((left) < (right), left, right)
#endif

/* Both give `right` if `left` is NaN, as do GP_VEC4_MAX and GP_VEC4_MIN. */
GP_INLINE gp_reals gp_vector_larger(gp_reals left, gp_reals right)
{
#ifdef GP_X86
    return GP_X86(max_pd)(left, right);
#else
    return gp_vector_select(left > right, left, right);
#endif
}

GP_INLINE gp_reals gp_vector_smaller(gp_reals left, gp_reals right)
{
#ifdef GP_X86
    return GP_X86(min_pd)(left, right);
#else
    return gp_vector_select(left < right, left, right);
#endif
}

/* left > right ? if_true : if_false, in the two instructions that gcc does not find. */
GP_INLINE gp_reals gp_vector_if_greater(gp_reals left, gp_reals right, gp_reals if_true,
                                        gp_reals if_false)
{
#if GP_LANES == 8
    return _mm512_mask_mov_pd(if_false, _mm512_cmp_pd_mask(left, right, _CMP_GT_OQ), if_true);
#elif GP_LANES == 4
    return _mm256_blendv_pd(if_false, if_true, _mm256_cmp_pd(left, right, _CMP_GT_OQ));
#else
    return gp_vector_select(left > right, if_true, if_false);
#endif
}

/* Tracks the extreme entries. The bits of 0, less 1, are a NaN, which the minimum ignores. */
GP_INLINE void gp_hmm_track_range(gp_reals entry, gp_reals *top, gp_reals *least)
{
    *top = gp_vector_larger(entry, *top);
    *least = gp_vector_smaller(gp_vector_from_bits(gp_vector_to_bits(entry) - 1), *least);
}

/* The power of two that brings `top` to 2^TOP. Its exponent is subtracted from `power`. */
GP_INLINE gp_reals gp_hmm_rescale(gp_reals top, gp_reals *power)
{
    const gp_bits biased = gp_vector_to_bits(top) >> 52;
    *power += gp_vector_from_bits(biased | gp_to_bits(0x1p52)) - (0x1p52 + 1023 + GP_HMM_TOP);
    return gp_vector_from_bits((2046 + GP_HMM_TOP - biased) << 52);
}

GP_INLINE int gp_hmm_small_stride(int states)
{
    return states <= 2 ? 2 : states <= 4 ? 4 : GP_HMM_SMALL_N;
}

/* Where A[from][to] lies among the panels' values of a small N. */
GP_INLINE int gp_hmm_small_index(int states, int from, int to)
{
    return (to / GP_HMM_PANEL * gp_hmm_small_stride(states) + from) * GP_HMM_PANEL +
           to % GP_HMM_PANEL;
}

/* One entry of `row` times a small A, or with `transposed` of A times `row`. */
GP_INLINE gp_reals gp_hmm_small_product(const double *matrix, const gp_reals *row, int size,
                                        int entry, bool transposed)
{
    const int first =
        transposed ? gp_hmm_small_index(size, entry, 0) : gp_hmm_small_index(size, 0, entry);
    gp_reals sum = row[0] * matrix[first];
    GP_UNROLL
    for (int term = 1; term < size; term++) {
        const int index = transposed ? gp_hmm_small_index(size, entry, term)
                                     : gp_hmm_small_index(size, term, entry);
        sum = GP_MULTIPLY_ADD(row[term], gp_vector_splat(matrix[index]), sum);
    }
    return sum;
}
