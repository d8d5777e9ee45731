/* A tiled matrix product that applies a symmetric matrix along one axis of a field of any size. */
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/melt/fields.h"

/* One pass along an axis: out = matrix (factor in). */
template <typename Real> struct gp_melt_pass {
    const Real *matrix;
    const Real *in;
    const Real *factor; /* null for 1 */
    Real *out;
    int size;
    int stride; /* between a line's points */
    int lines;

    __device__ int start_of(int line) const
    {
        return stride == 1 ? line * size : line + line / stride * stride * (size - 1);
    }
};

enum { GP_PASS_TILE = 32, GP_PASS_OUTPUTS = 4, GP_PASS_WARPS = GP_PASS_TILE / GP_PASS_OUTPUTS };

/* A thread's fragment of an input tile and a matrix tile, prefetched into registers on its way to
 * shared memory. Loads are coalesced whichever axis the lines follow. */
template <typename Real, int LINES> struct gp_melt_tile_fragment {
    Real values[LINES][GP_PASS_OUTPUTS];
    Real factors[LINES][GP_PASS_OUTPUTS];
    Real entries[GP_PASS_OUTPUTS];

    __device__ void load(const gp_melt_pass<Real> &pass, const int *starts, int first)
    {
        const int output = blockIdx.y * GP_PASS_TILE + threadIdx.x;
        GP_UNROLL
        for (int round = 0; round < GP_PASS_OUTPUTS; round++) {
            const int across = threadIdx.y + round * GP_PASS_WARPS;
            const bool in_matrix = first + across < pass.size && output < pass.size;
            entries[round] =
                in_matrix ? __ldg(pass.matrix + (first + across) * pass.size + output) : 0;
            GP_UNROLL
            for (int part = 0; part < LINES; part++) {
                const bool by_rows = pass.stride == 1;
                const int inner = first + (by_rows ? threadIdx.x : across);
                const int line =
                    (blockIdx.x * LINES + part) * GP_PASS_TILE + (by_rows ? across : threadIdx.x);
                const int point = (by_rows ? line * pass.size : starts[part]) + inner * pass.stride;
                const bool inside = line < pass.lines && inner < pass.size;
                values[part][round] = inside ? __ldg(pass.in + point) : 0;
                factors[part][round] = inside && pass.factor ? __ldg(pass.factor + point) : 1;
            }
        }
    }

    __device__ void store(bool by_rows, Real (*to_values)[LINES * GP_PASS_TILE + 1],
                          Real (*to_entries)[GP_PASS_TILE]) const
    {
        GP_UNROLL
        for (int round = 0; round < GP_PASS_OUTPUTS; round++) {
            const int across = threadIdx.y + round * GP_PASS_WARPS;
            to_entries[across][threadIdx.x] = entries[round];
            GP_UNROLL
            for (int part = 0; part < LINES; part++) {
                to_values[by_rows ? threadIdx.x : across]
                         [part * GP_PASS_TILE + (by_rows ? across : threadIdx.x)] =
                             values[part][round] * factors[part][round];
            }
        }
    }
};

template <typename Real> struct __align__(16) gp_melt_quad
{
    Real values[4];
};

/* A block makes 32 outputs on each of 32 LINES lines. */
template <typename Real, int LINES>
static __global__ void __launch_bounds__(GP_PASS_TILE *GP_PASS_WARPS, 2)
    gp_melt_along_axis(const gp_melt_pass<Real> pass)
{
    __shared__ Real values[GP_PASS_TILE][LINES * GP_PASS_TILE + 1];
    __shared__ __align__(16) Real entries[GP_PASS_TILE][GP_PASS_TILE];
    const int first_line = blockIdx.x * LINES * GP_PASS_TILE + threadIdx.x;
    const int first_output = blockIdx.y * GP_PASS_TILE + threadIdx.y * GP_PASS_OUTPUTS;
    gp_melt_tile_fragment<Real, LINES> fragment;
    Real sums[LINES][GP_PASS_OUTPUTS] = {};
    int starts[LINES];
    GP_UNROLL
    for (int part = 0; part < LINES; part++) {
        starts[part] = pass.start_of(first_line + part * GP_PASS_TILE);
    }
    fragment.load(pass, starts, 0);
    for (int first = 0; first < pass.size; first += GP_PASS_TILE) {
        fragment.store(pass.stride == 1, values, entries);
        __syncthreads();
        fragment.load(pass, starts, first + GP_PASS_TILE);
        const int depth = first_output < pass.size ? min(pass.size - first, GP_PASS_TILE) : 0;
#pragma unroll 8
        for (int inner = 0; inner < depth; inner++) {
            const auto quad = ((const gp_melt_quad<Real> *)entries[inner])[threadIdx.y];
            GP_UNROLL
            for (int index = 0; index < LINES * GP_PASS_OUTPUTS; index++) {
                const int part = index / GP_PASS_OUTPUTS;
                Real &sum = sums[part][index % GP_PASS_OUTPUTS];
                sum = fma(quad.values[index % GP_PASS_OUTPUTS],
                          values[inner][part * GP_PASS_TILE + threadIdx.x], sum);
            }
        }
        __syncthreads();
    }
    /* Along the last axis, the outputs are transposed in shared memory so that stores coalesce. */
    GP_UNROLL
    for (int index = 0; index < LINES * GP_PASS_OUTPUTS; index++) {
        const int part = index / GP_PASS_OUTPUTS;
        const int output = index % GP_PASS_OUTPUTS;
        if (pass.stride == 1) {
            values[threadIdx.y * GP_PASS_OUTPUTS + output][part * GP_PASS_TILE + threadIdx.x] =
                sums[part][output];
        } else if (first_line + part * GP_PASS_TILE < pass.lines &&
                   first_output + output < pass.size) {
            pass.out[starts[part] + (first_output + output) * pass.stride] = sums[part][output];
        }
    }
    __syncthreads();
    const int output = blockIdx.y * GP_PASS_TILE + threadIdx.x;
    GP_UNROLL
    for (int round = 0; round < LINES * GP_PASS_OUTPUTS; round++) {
        const int local_line = threadIdx.y + round * GP_PASS_WARPS;
        const int line = blockIdx.x * LINES * GP_PASS_TILE + local_line;
        if (pass.stride == 1 && line < pass.lines && output < pass.size) {
            pass.out[line * pass.size + output] = values[threadIdx.x][local_line];
        }
    }
}

template <typename Real> static int gp_melt_launch_pass(const gp_melt_pass<Real> &pass)
{
    enum { MANY_LINES = 8192, WIDE = 4 };
    const dim3 threads(GP_PASS_TILE, GP_PASS_WARPS);
    const unsigned down = (pass.size + GP_PASS_TILE - 1) / GP_PASS_TILE;
    const unsigned across = (pass.lines + GP_PASS_TILE - 1) / GP_PASS_TILE;
    if (pass.lines >= MANY_LINES) {
        gp_melt_along_axis<Real, WIDE><<<dim3((across + WIDE - 1) / WIDE, down), threads>>>(pass);
    } else {
        gp_melt_along_axis<Real, 1><<<dim3(across, down), threads>>>(pass);
    }
    return cudaGetLastError();
}

/* Applies a matrix along each axis of `count` consecutive fields. `scratch` holds twice as many. */
template <typename Real>
static int gp_melt_along_axes(gp_melt_mesh mesh, Real *const matrices[3], int count, const Real *in,
                              const Real *factor, Real *out, Real *scratch)
{
    const int values = count * mesh.points;
    Real *const stages[3] = {scratch, scratch + values, out};
    int stride = mesh.points;
    for (int axis = 0; axis < 3; axis++) {
        const int size = mesh.size[axis];
        stride /= size;
        GP_CUDA_TRY(gp_melt_launch_pass<Real>(
            {matrices[axis], in, factor, stages[axis], size, stride, values / size}));
        in = stages[axis];
        factor = nullptr;
    }
    return cudaSuccess;
}
