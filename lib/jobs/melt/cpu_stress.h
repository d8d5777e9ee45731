/* The stress on the CPU, summed plane by plane as the propagators pass. See kernels/melt/chain.h.
 */
#pragma once

#include "lib/jobs/melt/cpu_layout.h"

struct gp_melt_cpu_stress {
    const struct gp_melt_layout *layout;
    const struct gp_melt_field_kernels *kernels;
    double *matrices[3]; /* D along each of the layout's axes */
    /* By chain end, parity and plane, so that no two threads share one: down columns, along rows.
     */
    double sums[2][2][GP_MELT_MAX_AXIS_POINTS][2];
};

/* One bead on one plane. The arrays are in the layout's precision. */
struct gp_melt_stress_plane {
    int end; /* that reached this bead last */
    int odd;
    int index;
    const void *weights;
    const void *propagators[2]; /* from the first end and from the last */
    double *scratch;            /* GP_MELT_STRESS_PLANES planes */
};

enum { GP_MELT_STRESS_PLANES = 5 };

/* Close it even if this fails. */
int gp_melt_cpu_stress_open(struct gp_melt_cpu_stress **stress, const struct gp_melt_layout *layout,
                            const struct gp_melt_model *model);
void gp_melt_cpu_stress_close(struct gp_melt_cpu_stress *stress);

void gp_melt_cpu_stress_add(struct gp_melt_cpu_stress *stress,
                            const struct gp_melt_stress_plane *plane);

/* Gives the sums for the mesh's three axes, and clears them. */
void gp_melt_cpu_stress_take(struct gp_melt_cpu_stress *stress, double sums[3]);
