/* Products of tiles on the tensor cores: 16 runs by 8 states, times 8 states by 8.
 *
 * Lane 4 g + c holds the columns 2 c and 2 c + 1 of the rows g and g + 8 of a tile of vectors, in a
 * product just as in its left factor, so one step's result feeds the next without a shuffle. That
 * holds because the sum is taken in another order than the instruction's own. Of a tile of A, the
 * lane holds the rows 2 c and 2 c + 1 of the column g. */
#ifndef GP_HMM_TILES_CUH
#define GP_HMM_TILES_CUH

#include "kernels/hmm/device.cuh"

struct gp_tile {
    double2 half[2];
};

/* Where an entry of A stands in the spread matrix, which is [column / 8][row / 8][lane][2]. */
__device__ inline size_t gp_spread_place(size_t padded, size_t row, size_t column)
{
    return ((column / 8 * (padded / 8) + row / 8) * 32 + column % 8 * 4 + row % 8 / 2) * 2 +
           row % 2;
}

/* Cards without double tensor cores have slow doubles too, so the shuffles cost them little. */
__device__ inline void gp_multiply_by_shuffles(gp_tile &sum, const gp_tile &left, double2 right)
{
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (int inner = 0; inner < 4; inner++) {
        const int source = lane % 4 * 8 + inner;
        const double2 even = {__shfl_sync(GP_WHOLE_WARP, right.x, source),
                              __shfl_sync(GP_WHOLE_WARP, right.y, source)};
        const double2 odd = {__shfl_sync(GP_WHOLE_WARP, right.x, source + 4),
                             __shfl_sync(GP_WHOLE_WARP, right.y, source + 4)};
        GP_UNROLL
        for (int half = 0; half < 2; half++) {
            const double first = __shfl_sync(GP_WHOLE_WARP, left.half[half].x, inner, 4);
            const double second = __shfl_sync(GP_WHOLE_WARP, left.half[half].y, inner, 4);
            sum.half[half].x = fma(second, even.y, fma(first, even.x, sum.half[half].x));
            sum.half[half].y = fma(second, odd.y, fma(first, odd.x, sum.half[half].y));
        }
    }
}

template <bool TENSOR>
__device__ __forceinline__ void gp_multiply_tiles(gp_tile &sum, const gp_tile &left, double2 right)
{
#if __CUDA_ARCH__ >= 900
    if (TENSOR) {
        asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
            "{%8,%9}, {%0,%1,%2,%3};"
            : "+d"(sum.half[0].x), "+d"(sum.half[0].y), "+d"(sum.half[1].x), "+d"(sum.half[1].y)
            : "d"(left.half[0].x), "d"(left.half[1].x), "d"(left.half[0].y), "d"(left.half[1].y),
              "d"(right.x), "d"(right.y));
        return;
    }
#endif
    gp_multiply_by_shuffles(sum, left, right);
}

/* Over the four lanes that hold a row. */
__device__ inline int gp_row_top(int top)
{
    top = max(top, __shfl_xor_sync(GP_WHOLE_WARP, top, 1));
    return max(top, __shfl_xor_sync(GP_WHOLE_WARP, top, 2));
}

/* Rows have an even stride, and a column is even. */
__device__ inline double2 gp_load_pair(const double *row, int column, int stride)
{
    return column < stride ? __ldg((const double2 *)(row + column)) : make_double2(0, 0);
}

__device__ inline void gp_store_pair(double *row, int column, int length, double2 pair)
{
    if (column < length) {
        row[column] = pair.x;
    }
    if (column + 1 < length) {
        row[column + 1] = pair.y;
    }
}

#endif
