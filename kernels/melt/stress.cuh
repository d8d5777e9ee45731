/* The stress's sums over a chain's bonds, from its stored propagators. chain.h has the formula. */
#pragma once

#include "kernels/melt/planes.cuh"
#include "kernels/melt/reduce.cuh"

/* The lines along one axis, in the planes of the even or of the odd beads. */
struct gp_melt_stress_lines {
    const gp_melt_chain &chain;
    int axis;
    int odd;

    __device__ int slot_of(int line, int along) const
    {
        const int lines_in_plane = chain.mesh.size[axis == 2 ? 1 - odd : 2];
        const int other = line % lines_in_plane;
        return gp_melt_slot_of(chain, odd, line / lines_in_plane, axis == 2 ? other : along,
                               axis == 2 ? along : other);
    }
};

/* Adds to each block's partial sum the beads from `first`, which is even, up to `end_bead`. The
 * blocks of axis blockIdx.y / 2 form two rows. Along x and y, these apply D to the propagator from
 * the first end and from the last. Along z, they take the even beads and the odd.
 * A thread works on one point of four lines at a time. */
template <typename Real>
static __global__ void gp_melt_sum_stress(const __grid_constant__ gp_melt_chain chain, int first,
                                          int end_bead)
{
    __shared__ gp_melt_quad<double> values[GP_MELT_MAX_AXIS_POINTS];
    __shared__ double slope[GP_MELT_MAX_AXIS_POINTS];
    const int axis = blockIdx.y / 2;
    const int end = axis == 2 ? 0 : blockIdx.y % 2;
    const gp_melt_stress_lines lines = {chain, axis, axis == 2 ? (int)blockIdx.y % 2 : 1 - axis};
    const int size = chain.mesh.size[axis];
    const int line_count = chain.mesh.points / size;
    const int tile_lines = 4 * max(GP_MELT_THREADS / size, 1);
    const int tiles = (line_count + tile_lines - 1) / tile_lines;
    const int beads = (end_bead - first + 1 - lines.odd) / 2;
    const size_t slots = chain.slots;
    double sum = 0;
    for (int distance = threadIdx.x; distance < size; distance += GP_MELT_THREADS) {
        slope[distance] = chain.bond_slopes[axis * GP_MELT_MAX_AXIS_POINTS + distance];
    }
    for (int task = blockIdx.x; task < beads * tiles; task += gridDim.x) {
        const int bead = first + lines.odd + task / tiles * 2;
        const int kind = 2 * gp_melt_bead_type(&chain.sequence, bead) + lines.odd;
        const Real *stored = (const Real *)chain.propagators + bead * slots;
        const Real *own = stored + end * chain.sequence.beads * slots;
        const Real *opposite = stored + (1 - end) * chain.sequence.beads * slots;
        const Real *weights = (const Real *)chain.weights + kind * slots;
        for (int item = threadIdx.x; item < tile_lines / 4 * size; item += GP_MELT_THREADS) {
            GP_UNROLL
            for (int part = 0; part < 4; part++) {
                const int line = task % tiles * tile_lines + item / size * 4 + part;
                values[item].values[part] =
                    line < line_count ? own[lines.slot_of(line, item % size)] : 0;
            }
        }
        __syncthreads();
        for (int item = threadIdx.x; item < tile_lines / 4 * size; item += GP_MELT_THREADS) {
            const int along = item % size;
            double products[4] = {};
            for (int inner = 0; inner < size; inner++) {
                const gp_melt_quad<double> four = values[item - along + inner];
                GP_UNROLL
                for (int part = 0; part < 4; part++) {
                    products[part] =
                        fma(slope[abs(along - inner)], four.values[part], products[part]);
                }
            }
            GP_UNROLL
            for (int part = 0; part < 4; part++) {
                const int line = task % tiles * tile_lines + item / size * 4 + part;
                if (line < line_count) {
                    const int slot = lines.slot_of(line, along);
                    sum = fma(products[part] * weights[slot], (double)opposite[slot], sum);
                }
            }
        }
        __syncthreads();
    }
    sum = gp_melt_block_sum(sum);
    if (threadIdx.x == 0) {
        double *partial = chain.partials + blockIdx.y * gridDim.x + blockIdx.x;
        *partial = first == 0 ? sum : *partial + sum;
    }
}
