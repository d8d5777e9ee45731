/* How one iteration's loops are shared out. On the GPU a block fits GP_FIT_LANES toys together: x
 * picks the toy, and the threads along y are its team. That keeps few enough workspaces in use for
 * the caches to hold them. On the CPU a team has one member. No result depends on a team's size. */
#pragma once

#include "kernels/likelihood/plan.h"

#ifdef __CUDACC__
#define GP_TEAM_RANK threadIdx.y
#define GP_TEAM_SIZE blockDim.y /* a power of two, up to GP_FIT_MAX_TEAM */
#define GP_TEAM_WAIT() __syncthreads()
#elif !defined(GP_TEAM_SIZE) /* a test makes a team of threads */
#define GP_TEAM_RANK 0u
#define GP_TEAM_SIZE 1u
#define GP_TEAM_WAIT() ((void)0)
#endif

/* The members take the indices below `count` in turn. */
#define GP_TEAM_FOR(index, count)                                                                  \
    for (uint32_t index = GP_TEAM_RANK; (index) < (count); (index) += GP_TEAM_SIZE)

/* A block's workspaces are interleaved, so that its loads coalesce. AT(i) is where element i lies.
 */
#ifdef __CUDACC__
#define AT(index) ((size_t)(index)*GP_FIT_LANES)
#else
#define AT(index) ((size_t)(index))
#endif
