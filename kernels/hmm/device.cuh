/* Rescaling and underflow checks for the GPU's HMM kernels (hmm.h explains TOP and LOW). They use
 * integer operations on the high 32 bits of doubles, leaving the FP64 units to the products. */
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/hmm/gpu.h"

enum { GP_LOW_HIWORD = (1023 + GP_HMM_LOW_EXPONENT) << 20 };

#define GP_FULL_MASK 0xffffffffu

struct gp_range_tracker {
    int top = GP_LOW_HIWORD;
    unsigned least =
        ~0u; /* the least high word less 1, so that a zero wraps round and is ignored */

    __device__ void update(double entry)
    {
        top = max(top, __double2hiint(entry));
        least = min(least, (unsigned)__double2hiint(entry) - 1);
    }

    __device__ bool underflow() const
    {
        return least < GP_LOW_HIWORD;
    }
};

/* The exponent of a double with this high word, less TOP. */
__device__ inline int gp_excess(int top)
{
    return (top >> 20) - (1023 + GP_HMM_TOP);
}

__device__ inline double gp_scale_for(int top)
{
    return __hiloint2double((1023 - gp_excess(top)) << 20, 0);
}

/* The emission likelihoods of step `at`, one for each state. */
__device__ inline const double *gp_emissions_at(const gp_hmm_gpu_job &job, int64_t at)
{
    const uint8_t *symbols = job.job.steps.symbols;
    return job.emissions + (symbols ? symbols[at] : at) * job.chain.stride;
}

/* One emission likelihood over 2^powers[at], from its logarithm if it was floored. */
__device__ inline gp_extended gp_exact_emission(const gp_hmm_gpu_job &job, int64_t at, int state)
{
    const gp_hmm_chain &chain = job.chain;
    if (job.job.steps.symbols) {
        return chain.exact_by_symbol[job.job.steps.symbols[at] * chain.states + state];
    }
    const double factor = job.emissions[at * chain.stride + state];
    return factor == GP_HMM_FLOOR ? gp_extended_exp(job.logs[at * chain.stride + state])
                                  : gp_extend(factor, 0);
}
