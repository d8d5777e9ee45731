#include "kernels/melt/chain.h"

#include "kernels/common/elementary.h"

/* A tile's accumulators fill half of the vector registers. */
enum { TILE = GP_LANES == 8 ? 4 : 2, ROW_TILE = 2 * TILE };

typedef GP_VECTOR_OF(float) gp_floats;

#ifdef GP_X86
#define MULTIPLY_ADD(left, right, addend) GP_X86_FMA((left) - (VECTOR){0}, right, addend)
#else
#define MULTIPLY_ADD(left, right, addend) ((left) * (right) + (addend))
#endif

#define SCALAR float
#define VECTOR gp_floats
#define GP_X86_FMA GP_X86(fmadd_ps)
#define NAME(name) name##_floats
#include "kernels/melt/plane.inc"
#undef SCALAR
#undef VECTOR
#undef GP_X86_FMA
#undef NAME

#define SCALAR double
#define VECTOR gp_reals
#define GP_X86_FMA GP_X86(fmadd_pd)
#define NAME(name) name##_doubles
#include "kernels/melt/plane.inc"

static void exponentiate(double *values, int count)
{
#ifdef GP_X86
    for (int index = 0; index < count; index += GP_LANES) {
        *(gp_reals *)(values + index) = gp_vector_exp(*(gp_reals *)(values + index));
    }
#else
    /* Without a fused multiply-add in hardware, the system's is much the faster. */
    for (int index = 0; index < count; index++) {
        values[index] = exp(values[index]);
    }
#endif
}

const struct gp_melt_chain_kernels GP_SIMD_TABLE(gp_melt_chain) = {
    sizeof(gp_reals), TILE, process_floats, process_doubles, exponentiate};
