/* Compiles the file that GP_GENERIC_BODY names for scalars and, in a *_simd.c file, once more for
 * vectors, so that the arithmetic is written once. The body may use:
 *
 *     REAL, BITS, MASK    double, uint64_t and bool, or vectors of them
 *     NAME(log)           gp_log, or gp_vector_log
 *     K(2.5)              a constant in every lane
 *
 * It cannot branch on a value: it computes both sides and calls NAME(select). There is no include
 * guard, since each body includes this file anew. */
#include "kernels/common/portable.h"
#ifdef GP_SIMD_LEVEL
#include "kernels/common/vector.h"
#endif

#define K(constant) NAME(splat)(constant)

#define REAL double
#define BITS uint64_t
#define MASK bool
#define NAME(name) gp_##name
#include GP_GENERIC_BODY
#undef REAL
#undef BITS
#undef MASK
#undef NAME

#ifdef GP_SIMD_LEVEL
#define REAL gp_reals
#define BITS gp_bits
#define MASK gp_mask
#define NAME(name) gp_vector_##name
#include GP_GENERIC_BODY
#undef REAL
#undef BITS
#undef MASK
#undef NAME
#endif

#undef K
#undef GP_GENERIC_BODY
