/* The memory layout of the CPU's propagators, with the bond's matrices packed to match. Rows follow
 * whichever axis fills SIMD vectors best, and are padded to whole vectors. */
#pragma once

#include "kernels/melt/chain.h"
#include "lib/jobs/melt/model.h"

struct gp_melt_layout {
    const struct gp_melt_chain_kernels *kernels;
    bool single;
    int axes[3]; /* the mesh's, reordered: the last is along the rows */
    int size[3];
    int stride[3];                          /* in an ordinary field */
    int positions[GP_MELT_MAX_AXIS_POINTS]; /* of each point in its row */
    size_t row_bytes;
    struct gp_melt_columns columns[2];
    struct gp_melt_rows rows;
};

/* Free it even if this fails. */
int gp_melt_layout_make(struct gp_melt_layout *layout, const struct gp_melt_model *model,
                        bool single);
void gp_melt_layout_free(struct gp_melt_layout *layout);

/* Zeros that start on a cache line. It takes the address of a pointer; release with free(). */
int gp_melt_allocate_aligned(void *pointer_address, size_t bytes);
