#include "lib/jobs/melt/cpu_stress.h"

#include "lib/base/memory.h"
#include "lib/base/simd.h"

int gp_melt_cpu_stress_open(struct gp_melt_cpu_stress **opened, const struct gp_melt_layout *layout,
                            const struct gp_melt_model *model)
{
    GP_TRY(GP_ALLOCATE(*opened, 1));
    struct gp_melt_cpu_stress *stress = *opened;
    stress->layout = layout;
    stress->kernels = GP_SIMD_CHOOSE(gp_melt_fields);
    for (int axis = 0; axis < 3; axis++) {
        const int size = layout->size[axis];
        double weights[GP_MELT_MAX_AXIS_POINTS];
        GP_TRY(GP_ALLOCATE(stress->matrices[axis], (size_t)size * size));
        gp_melt_bond_slope(model, layout->axes[axis], weights);
        gp_melt_circulant(size, weights, false, stress->matrices[axis]);
    }
    return GP_OK;
}

void gp_melt_cpu_stress_close(struct gp_melt_cpu_stress *stress)
{
    for (int axis = 0; stress && axis < 3; axis++) {
        free(stress->matrices[axis]);
    }
    free(stress);
}

/* Writes to the scratch space, as doubles without padding, both propagators and then both times the
 * weights. `single` must be a constant, to specialise the loop. */
GP_INLINE void unpack(const struct gp_melt_layout *layout, const struct gp_melt_stress_plane *plane,
                      bool single)
{
    const size_t rows = (size_t)layout->size[1 - plane->odd];
    const size_t columns = (size_t)layout->size[2];
    const size_t pitch = layout->row_bytes / (single ? sizeof(float) : sizeof(double));
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            const size_t slot = row * pitch + (size_t)layout->positions[column];
            const double weight = gp_melt_load(single, plane->weights, slot);
            double *out = plane->scratch + row * columns + column;
            GP_UNROLL
            for (size_t end = 0; end < 2; end++) {
                const double value = gp_melt_load(single, plane->propagators[end], slot);
                out[end * rows * columns] = value;
                out[(2 + end) * rows * columns] = value * weight;
            }
        }
    }
}

void gp_melt_cpu_stress_add(struct gp_melt_cpu_stress *stress,
                            const struct gp_melt_stress_plane *plane)
{
    const struct gp_melt_layout *layout = stress->layout;
    const struct gp_melt_field_kernels *kernels = stress->kernels;
    const int rows = layout->size[1 - plane->odd];
    const int columns = layout->size[2];
    const int area = rows * columns;
    const double *propagators[2] = {plane->scratch, plane->scratch + area};
    const double *weighted[2] = {propagators[1] + area, propagators[1] + 2 * (size_t)area};
    double *product = plane->scratch + 4 * (size_t)area;
    double *sums = stress->sums[plane->end][plane->odd][plane->index];
    if (layout->single) {
        unpack(layout, plane, true);
    } else {
        unpack(layout, plane, false);
    }
    for (int end = 0; end < 2; end++) {
        kernels->multiply(&(struct gp_melt_product){stress->matrices[1 - plane->odd],
                                                    propagators[end], product, rows, rows, columns,
                                                    (size_t)columns});
        sums[0] += kernels->dot(weighted[1 - end], product, 0, area);
    }
    kernels->multiply(&(struct gp_melt_product){propagators[0], stress->matrices[2], product, rows,
                                                columns, columns, (size_t)columns});
    sums[1] += kernels->dot(weighted[1], product, 0, area);
}

void gp_melt_cpu_stress_take(struct gp_melt_cpu_stress *stress, double sums[3])
{
    const struct gp_melt_layout *layout = stress->layout;
    memset(sums, 0, 3 * sizeof *sums);
    for (int end = 0; end < 2; end++) {
        for (int odd = 0; odd < 2; odd++) {
            for (int plane = 0; plane < layout->size[odd]; plane++) {
                double *of_plane = stress->sums[end][odd][plane];
                sums[layout->axes[1 - odd]] += of_plane[0];
                sums[layout->axes[2]] += of_plane[1];
                memset(of_plane, 0, 2 * sizeof *of_plane);
            }
        }
    }
}
