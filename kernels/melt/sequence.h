/* The sequence of A and B beads along a linear chain, small enough to be a kernel's argument. */
#pragma once

#include "kernels/common/portable.h"

#ifdef __CUDACC__
#define GP_HOST_DEVICE static inline __host__ __device__
#else
#define GP_HOST_DEVICE static inline
#endif

enum { GP_MELT_MAX_BEADS = 10000 };

struct gp_melt_sequence {
    int beads;
    uint32_t types[GP_MELT_MAX_BEADS / 32 + 1]; /* a bit for each bead; zeros past the end */
};

/* 0 for A and 1 for B. */
GP_HOST_DEVICE int gp_melt_bead_type(const struct gp_melt_sequence *sequence, int bead)
{
    return (int)(sequence->types[(unsigned)bead / 32] >> (unsigned)bead % 32 & 1);
}
