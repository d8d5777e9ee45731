/* The Hartley transform of a mesh with at most 64 points a side, in two launches. A block holds
 * both factors of a matrix product whole in shared memory, so it waits for global memory only once.
 */
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/melt/fields.h"

#include <initializer_list>

enum { GP_SMALL_SIDE = 64, GP_SMALL_WARPS = 8 };

/* A thread's part of a 64 by 64 matrix: two columns, in each of its warp's rows. */
struct gp_melt_fragment {
    enum { ROWS = GP_SMALL_SIDE / GP_SMALL_WARPS, COUNT = 2 * ROWS };
    double values[COUNT] = {};

    __device__ static int row_of(int index)
    {
        return threadIdx.y * ROWS + index / 2;
    }

    __device__ static int column_of(int index)
    {
        return threadIdx.x + index % 2 * 32;
    }

    /* Zeros pad a smaller matrix. */
    __device__ static gp_melt_fragment load(const double *matrix, int rows, int columns, int pitch)
    {
        gp_melt_fragment fragment;
        GP_UNROLL
        for (int index = 0; index < COUNT; index++) {
            if (row_of(index) < rows && column_of(index) < columns) {
                fragment.values[index] = __ldg(matrix + row_of(index) * pitch + column_of(index));
            }
        }
        return fragment;
    }

    __device__ void store(double *matrix, int rows, int columns, int pitch) const
    {
        GP_UNROLL
        for (int index = 0; index < COUNT; index++) {
            if (row_of(index) < rows && column_of(index) < columns) {
                matrix[row_of(index) * pitch + column_of(index)] = values[index];
            }
        }
    }

    /* With a STRIDE of 2, only the thread's first column. */
    template <int STRIDE>
    __device__ void accumulate(const double (*left)[GP_SMALL_SIDE],
                               const double (*right)[GP_SMALL_SIDE], int depth)
    {
#pragma unroll 4
        for (int inner = 0; inner < depth; inner += 2) {
            GP_UNROLL
            for (int index = 0; index < COUNT; index += STRIDE) {
                const double2 pair = *(const double2 *)&left[row_of(index)][inner];
                values[index] = fma(pair.x, right[inner][column_of(index)], values[index]);
                values[index] = fma(pair.y, right[inner + 1][column_of(index)], values[index]);
            }
        }
    }

    /* This matrix, rows by depth, times `right`, depth by columns. All threads call it. */
    __device__ gp_melt_fragment times(const gp_melt_fragment &right, int rows, int depth,
                                      int columns) const
    {
        extern __shared__ __align__(16) double factors[][GP_SMALL_SIDE][GP_SMALL_SIDE];
        gp_melt_fragment product;
        store(factors[0][0], GP_SMALL_SIDE, GP_SMALL_SIDE, GP_SMALL_SIDE);
        right.store(factors[1][0], GP_SMALL_SIDE, GP_SMALL_SIDE, GP_SMALL_SIDE);
        __syncthreads();
        const int own_depth = row_of(0) < rows ? depth : 0;
        if (columns > 32) {
            product.accumulate<1>(factors[0], factors[1], own_depth);
        } else {
            product.accumulate<2>(factors[0], factors[1], own_depth);
        }
        __syncthreads();
        return product;
    }
};

/* Along x, for 64 lines of the field blockIdx.y. */
static __global__ void __launch_bounds__(32 * GP_SMALL_WARPS)
    gp_melt_transform_lines(gp_melt_mesh mesh, const double *matrix, const double *in,
                            const double *factor, double *out)
{
    const int size = mesh.size[0];
    const int area = mesh.size[1] * mesh.size[2];
    const int lines = area - blockIdx.x * GP_SMALL_SIDE;
    const int start = blockIdx.y * mesh.points + blockIdx.x * GP_SMALL_SIDE;
    const auto along_x = gp_melt_fragment::load(matrix, size, size, size);
    auto tile = gp_melt_fragment::load(in + start, size, lines, area);
    if (factor) {
        const auto factors = gp_melt_fragment::load(factor + start, size, lines, area);
        GP_UNROLL
        for (int index = 0; index < gp_melt_fragment::COUNT; index++) {
            tile.values[index] *= factors.values[index];
        }
    }
    along_x.times(tile, size, size, lines).store(out + start, size, lines, area);
}

/* Along y and then z, for the plane blockIdx.x. */
static __global__ void __launch_bounds__(32 * GP_SMALL_WARPS)
    gp_melt_transform_planes(int rows, int columns, const double *y_matrix, const double *z_matrix,
                             const double *in, double *out)
{
    const int start = blockIdx.x * rows * columns;
    const auto plane = gp_melt_fragment::load(in + start, rows, columns, columns);
    const auto along_y = gp_melt_fragment::load(y_matrix, rows, rows, rows);
    const auto along_z = gp_melt_fragment::load(z_matrix, columns, columns, columns);
    const auto between = along_y.times(plane, rows, rows, columns);
    between.times(along_z, rows, columns, columns).store(out + start, rows, columns, columns);
}

static int gp_melt_transform_small(gp_melt_mesh mesh, double *const matrices[3],
                                   const gp_melt_transform &job, double *scratch)
{
    const int bytes = 2 * GP_SMALL_SIDE * GP_SMALL_SIDE * sizeof(double);
    const int *size = mesh.size;
    const dim3 threads(32, GP_SMALL_WARPS);
    const dim3 tiles((size[1] * size[2] + GP_SMALL_SIDE - 1) / GP_SMALL_SIDE, job.count);
    for (const void *kernel :
         {(const void *)gp_melt_transform_lines, (const void *)gp_melt_transform_planes}) {
        GP_CUDA_TRY(
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    }
    gp_melt_transform_lines<<<tiles, threads, bytes>>>(mesh, matrices[0], job.in, job.factor,
                                                       scratch);
    gp_melt_transform_planes<<<job.count * size[0], threads, bytes>>>(
        size[1], size[2], matrices[1], matrices[2], scratch, job.out);
    return cudaGetLastError();
}
