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

/* gp_hmm_floored_exp in place, rounding `count` up to whole vectors. */
GP_INLINE void gp_hmm_floored_exps(double *logs, size_t count)
{
    for (size_t index = 0; index < count; index += GP_LANES) {
        const gp_reals logarithm = *(gp_reals *)(logs + index);
        const gp_reals factor = gp_vector_exp(gp_vector_larger(logarithm, gp_vector_splat(-500)));
        *(gp_reals *)(logs + index) = gp_vector_select(
            logarithm > -INFINITY, gp_vector_larger(factor, gp_vector_splat(GP_HMM_FLOOR)),
            gp_vector_splat(0));
    }
}
