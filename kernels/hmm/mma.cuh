/* FP64 tile products on the tensor cores: 16 chunks by 8 states, times 8 states by 8.
 *
 * Lane 4 g + c holds columns 2 c and 2 c + 1 of rows g and g + 8, both in the accumulator and in
 * the left operand, so one step's result feeds the next without a shuffle. This works because the
 * inner index is permuted from the instruction's own order. Of a tile of A, the lane holds rows 2 c
 * and 2 c + 1 of column g. */
#pragma once

#include "kernels/hmm/device.cuh"

/* mma wants the accumulator's registers by row and the left operand's by column. Any other order in
 * memory costs eight moves per product. */
struct gp_tile {
    double2 row[2];
};

struct gp_left_tile {
    double2 column[2];
};

/* A tile of v o e: state vectors times emission likelihoods, entry by entry. */
__device__ inline gp_left_tile gp_apply_emissions(const gp_tile &vectors,
                                                  const gp_tile &likelihoods)
{
    return {{{vectors.row[0].x * likelihoods.row[0].x, vectors.row[1].x * likelihoods.row[1].x},
             {vectors.row[0].y * likelihoods.row[0].y, vectors.row[1].y * likelihoods.row[1].y}}};
}

/* The index of an entry of A in the packed matrix, which is [column / 8][row / 8][lane][2]. */
__device__ inline size_t gp_packed_index(size_t padded, size_t row, size_t column)
{
    return ((column / 8 * (padded / 8) + row / 8) * 32 + column % 8 * 4 + row % 8 / 2) * 2 +
           row % 2;
}

/* The range of slices (8 rows of A each) that are not all zero in some columns of tiles, rounded
 * out to multiples of `unit`. */
struct gp_slice_range {
    int first;
    int end;

    __device__ gp_slice_range(const gp_hmm_gpu_job &job, int first_tile, int tiles, int unit)
        : first(INT_MAX), end(0)
    {
        for (int band = 8 * first_tile / GP_HMM_BAND; band * GP_HMM_BAND < 8 * (first_tile + tiles);
             band++) {
            first = min(first, (int)job.bands[2 * band] / 8 / unit * unit);
            end = max(end, ((int)job.bands[2 * band + 1] + 7) / 8);
        }
        first = first < end ? first : 0;
    }
};

/* GPUs without FP64 tensor cores have slow FP64 anyway, so the shuffles cost them little. */
__device__ inline void gp_mma_by_shuffles(gp_tile &sum, const gp_left_tile &left, double2 right)
{
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (int inner = 0; inner < 4; inner++) {
        GP_UNROLL
        for (int column = 0; column < 2; column++) {
            const double entry = column ? right.y : right.x;
            const double even = __shfl_sync(GP_FULL_MASK, entry, lane % 4 * 8 + inner);
            const double odd = __shfl_sync(GP_FULL_MASK, entry, lane % 4 * 8 + inner + 4);
            const double upper = __shfl_sync(GP_FULL_MASK, left.column[column].x, inner, 4);
            const double lower = __shfl_sync(GP_FULL_MASK, left.column[column].y, inner, 4);
            sum.row[0] = {fma(upper, even, sum.row[0].x), fma(upper, odd, sum.row[0].y)};
            sum.row[1] = {fma(lower, even, sum.row[1].x), fma(lower, odd, sum.row[1].y)};
        }
    }
}

#if __CUDA_ARCH__ >= 900
__device__ inline void gp_mma(gp_tile &sum, const gp_left_tile &left, double2 right)
{
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
        "{%8,%9}, {%0,%1,%2,%3};"
        : "+d"(sum.row[0].x), "+d"(sum.row[0].y), "+d"(sum.row[1].x), "+d"(sum.row[1].y)
        : "d"(left.column[0].x), "d"(left.column[0].y), "d"(left.column[1].x),
          "d"(left.column[1].y), "d"(right.x), "d"(right.y));
}
#elif __CUDA_ARCH__ >= 800
/* The A100 has only the m8n8k4 shape, so a tile takes four instructions. */
__device__ inline void gp_mma_8x8x4(double2 &sum, double left, double right)
{
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(sum.x), "+d"(sum.y)
        : "d"(left), "d"(right));
}

__device__ inline void gp_mma(gp_tile &sum, const gp_left_tile &left, double2 right)
{
    gp_mma_8x8x4(sum.row[0], left.column[0].x, right.x);
    gp_mma_8x8x4(sum.row[1], left.column[0].y, right.x);
    gp_mma_8x8x4(sum.row[0], left.column[1].x, right.y);
    gp_mma_8x8x4(sum.row[1], left.column[1].y, right.y);
}
#else
__device__ inline void gp_mma(gp_tile &sum, const gp_left_tile &left, double2 right)
{
    gp_mma_by_shuffles(sum, left, right);
}
#endif

static inline bool gp_has_tensor_cores(const gp_gpu_properties *gpu)
{
    return gpu->capability >= 80;
}

template <bool TENSOR>
__device__ __forceinline__ void gp_multiply_tiles(gp_tile &sum, const gp_left_tile &left,
                                                  double2 right)
{
    if (TENSOR) {
        gp_mma(sum, left, right);
    } else {
        gp_mma_by_shuffles(sum, left, right);
    }
}

/* The maximum over the four lanes that hold a row. */
__device__ inline int gp_row_top(int top)
{
    top = max(top, __shfl_xor_sync(GP_FULL_MASK, top, 1));
    return max(top, __shfl_xor_sync(GP_FULL_MASK, top, 2));
}

/* `stride` and `column` are even, so the pair is aligned. */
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
