#include "lib/base/simd.h"

#include "lib/base/status.h"

static const char *const names[] = {"baseline", "avx2", "avx512"};
static enum gp_simd_level highest = GP_AVX512;

int gp_simd_configure(const char *cap)
{
    cap = cap && *cap ? cap : names[GP_AVX512];
    for (size_t level = 0; level < GP_COUNT_OF(names); level++) {
        if (strcmp(cap, names[level]) == 0) {
            highest = (enum gp_simd_level)level;
            return GP_OK;
        }
    }
    return GP_FAIL_USAGE("GPTOOLS_SIMD: %s is not baseline, avx2 or avx512",
                         gp_quote_string(cap).text);
}

/* These tests must match the Makefile's flags for each level. */
enum gp_simd_level gp_simd_level(void)
{
#ifdef __x86_64__
    if (highest >= GP_AVX2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2")) {
        const int has_avx512 =
            __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
            __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
        return has_avx512 ? highest : GP_AVX2;
    }
#endif
    return GP_BASELINE;
}

const char *gp_simd_name(void)
{
    return names[gp_simd_level()];
}
