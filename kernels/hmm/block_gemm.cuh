/* One step of the forward recurrence, (v o e) A in hmm.h, within a thread block. Each warp computes
 * some columns, from the tiles of v o e that all warps put in shared memory. A warp's columns of A
 * stay in its registers if they fit, and otherwise stream from the L2 cache. */
#pragma once

#include "kernels/hmm/mma.cuh"

/* The tiles of v o e in shared memory. A block has 16 TM chunks, and a warp TN tiles across. */
template <int TM, int TN, int WARPS> struct gp_shared_tiles {
    double2 weighted[WARPS * TN][TM][2][32];
    int2 tops[WARPS][TM]
             [32]; /* the largest high word of a lane's entries in each of its two rows */

    __device__ gp_left_tile tile(int slice, int m) const
    {
        return {{weighted[slice][m][0][threadIdx.x % 32], weighted[slice][m][1][threadIdx.x % 32]}};
    }

    /* The maximum and the sum over one of the lane's 2 TM rows. The whole warp must call them. */
    __device__ int top(int row) const
    {
        int top = GP_LOW_HIWORD;
        GP_UNROLL
        for (int warp = 0; warp < WARPS; warp++) {
            const int2 pair = tops[warp][row / 2][threadIdx.x % 32];
            top = max(top, row % 2 ? pair.y : pair.x);
        }
        return gp_row_top(top);
    }

    __device__ double total(int row) const
    {
        double total = 0;
#pragma unroll 2
        for (int slice = 0; slice < WARPS * TN; slice++) {
            const gp_left_tile left = tile(slice, row / 2);
            total +=
                row % 2 ? left.column[0].y + left.column[1].y : left.column[0].x + left.column[1].x;
        }
        total += __shfl_xor_sync(GP_FULL_MASK, total, 1);
        return total + __shfl_xor_sync(GP_FULL_MASK, total, 2);
    }
};

/* The lane's first entry in the warp's columns of A. */
template <int TN, int WARPS>
__device__ inline const double2 *gp_warp_columns(const gp_hmm_gpu_job &job)
{
    return (const double2 *)job.matrix + threadIdx.x / 32 * (TN * WARPS * TN * 32) +
           threadIdx.x % 32;
}

template <bool TENSOR, int TN>
__device__ __forceinline__ void gp_add_slice(gp_tile (&sums)[TN], const gp_left_tile &left,
                                             const double2 (&tiles)[TN])
{
    GP_UNROLL
    for (int tile = 0; tile < TN; tile++) {
        gp_multiply_tiles<TENSOR>(sums[tile], left, tiles[tile]);
    }
}

/* A in registers. Before the barrier, a warp multiplies the slices that it computed itself. */
template <int TM, int TN, int WARPS, bool TENSOR> struct gp_register_matrix {
    enum { SLICES = WARPS * TN };
    static const bool STREAMS = false;
    double2 tiles[SLICES][TN]; /* in the order of use */

    static __device__ int slice(int order)
    {
        return (threadIdx.x / 32 * TN + order) % SLICES;
    }

    __device__ explicit gp_register_matrix(const gp_hmm_gpu_job &job)
    {
        const double2 *columns = gp_warp_columns<TN, WARPS>(job);
        GP_UNROLL
        for (int index = 0; index < SLICES * TN; index++) {
            tiles[index / TN][index % TN] = columns[32 * (index % TN * SLICES + slice(index / TN))];
        }
    }

    __device__ __forceinline__ void multiply_own(const gp_left_tile (&own)[TM][TN],
                                                 gp_tile (&sums)[TM][TN])
    {
        GP_UNROLL
        for (int order = 0; order < TN; order++) {
            GP_UNROLL
            for (int m = 0; m < TM; m++) {
                gp_add_slice<TENSOR>(sums[m], own[m][order], tiles[order]);
            }
        }
    }

    __device__ __forceinline__ void multiply_others(const gp_shared_tiles<TM, TN, WARPS> &in,
                                                    gp_tile (&sums)[TM][TN])
    {
        GP_UNROLL
        for (int order = TN; order < SLICES; order++) {
            GP_UNROLL
            for (int m = 0; m < TM; m++) {
                gp_add_slice<TENSOR>(sums[m], in.tile(slice(order), m), tiles[order]);
            }
        }
    }
};

/* A streamed from the cache, double-buffered so that loads run ahead, also into the next step. */
template <int TM, int TN, int WARPS, bool TENSOR> struct gp_streamed_matrix {
    static const bool STREAMS = true;
    const double2 *columns;
    gp_slice_range range;
    double2 even[TN];

    __device__ explicit gp_streamed_matrix(const gp_hmm_gpu_job &job)
        : columns(gp_warp_columns<TN, WARPS>(job)), range(job, threadIdx.x / 32 * TN, TN, 2)
    {
        load(range.first, even);
    }

    /* Loads of A bypass L1, where they would evict the emission likelihoods. */
    __device__ __forceinline__ void load(int slice, double2 (&tiles)[TN]) const
    {
        GP_UNROLL
        for (int tile = 0; tile < TN; tile++) {
            tiles[tile] = __ldcg(columns + 32 * slice + 32 * WARPS * TN * tile);
        }
    }

    __device__ __forceinline__ void add(const gp_shared_tiles<TM, TN, WARPS> &in, int slice,
                                        const double2 (&tiles)[TN], gp_tile (&sums)[TM][TN])
    {
        GP_UNROLL
        for (int m = 0; m < TM; m++) {
            gp_add_slice<TENSOR>(sums[m], in.tile(slice, m), tiles);
        }
    }

    __device__ void multiply_own(const gp_left_tile (&)[TM][TN], gp_tile (&)[TM][TN])
    {
    }

    __device__ __forceinline__ void multiply_others(const gp_shared_tiles<TM, TN, WARPS> &in,
                                                    gp_tile (&sums)[TM][TN])
    {
#pragma unroll 1
        for (int slice = range.first; slice < range.end; slice += 2) {
            double2 odd[TN];
            load(slice + 1, odd);
            add(in, slice, even, sums);
            load(slice + 2 < range.end ? slice + 2 : range.first, even);
            add(in, slice + 1, odd, sums);
        }
    }
};
