/* How the CUDA generated from a program uses its fallback. */
#ifndef GP_EXPRESSION_REPAIR_CUH
#define GP_EXPRESSION_REPAIR_CUH

#include "kernels/common/portable.h"

/* Replaces the results that are not finite by the fallback's. That is a real call, so it gets
 * copies, and the caller's arrays can stay in registers. */
template <int INPUTS, int RESULTS, void fallback(const double *, double, double *)>
GP_INLINE void gp_repair(const double *inputs, double time, double *results)
{
    bool finite = true;
    GP_UNROLL
    for (int index = 0; index < RESULTS; index++) {
        finite &= isfinite(results[index]);
    }
    if (finite) {
        return;
    }
    double copies[INPUTS];
    double others[RESULTS];
    GP_UNROLL
    for (int index = 0; index < INPUTS; index++) {
        copies[index] = inputs[index];
    }
    fallback(copies, time, others);
    GP_UNROLL
    for (int index = 0; index < RESULTS; index++) {
        results[index] = isfinite(results[index]) ? results[index] : others[index];
    }
}

#endif
