/* Run-time dispatch: each *_simd.c file is built once for each instruction set. */
#pragma once

#include "kernels/common/portable.h"

enum gp_simd_level { GP_BASELINE, GP_AVX2, GP_AVX512 };

/* Caps the level at baseline, avx2 or avx512; null or empty lifts the cap. */
int gp_simd_configure(const char *cap);
enum gp_simd_level gp_simd_level(void);
const char *gp_simd_name(void);

/* GP_SIMD_CHOOSE(name) points to the best of the tables that GP_SIMD_DECLARE(type, name) made. */
#ifdef __x86_64__
#define GP_SIMD_BUILT "baseline, avx2, avx512"
#define GP_SIMD_CHOOSE(name)                                                                       \
    (gp_simd_level() == GP_AVX512 ? &name##_avx512                                                 \
     : gp_simd_level() == GP_AVX2 ? &name##_avx2                                                   \
                                  : &name##_baseline)
#else
#define GP_SIMD_BUILT "baseline"
#define GP_SIMD_CHOOSE(name) (&name##_baseline)
#endif
