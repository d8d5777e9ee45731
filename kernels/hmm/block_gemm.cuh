/* One step's product (v o e) A within a block. Each warp makes some columns, from the v o e that
 * all the warps have traded through shared memory. Its columns of A stay in its registers if they
 * fit, and otherwise stream past from the cache. */
#ifndef GP_KERNELS_HMM_BLOCK_GEMM_CUH
#define GP_KERNELS_HMM_BLOCK_GEMM_CUH

#include "kernels/hmm/mma.cuh"

/* A block has 16 HIGH runs, and each of its warps WIDE tiles across. */
template <int HIGH, int WIDE, int WARPS> struct gp_exchange {
    double2 weighted[WARPS * WIDE][HIGH][2][32];
    int2 tops[WARPS][HIGH][32]; /* of each lane's entries in its two rows */

    __device__ gp_left_tile tile(int slice, int high) const
    {
        return {{weighted[slice][high][0][threadIdx.x % 32],
                 weighted[slice][high][1][threadIdx.x % 32]}};
    }

    /* These two are of the lane's row `row`, of 2 HIGH. The whole warp must call them. */
    __device__ int top(int row) const
    {
        int top = GP_LOW_WORD;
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
        for (int slice = 0; slice < WARPS * WIDE; slice++) {
            const gp_left_tile left = tile(slice, row / 2);
            total +=
                row % 2 ? left.column[0].y + left.column[1].y : left.column[0].x + left.column[1].x;
        }
        total += __shfl_xor_sync(GP_WHOLE_WARP, total, 1);
        return total + __shfl_xor_sync(GP_WHOLE_WARP, total, 2);
    }
};

/* The lane's first entry in the warp's columns of A. */
template <int WIDE, int WARPS>
__device__ inline const double2 *gp_warp_columns(const gp_hmm_gpu_job &job)
{
    return (const double2 *)job.matrix + threadIdx.x / 32 * (WIDE * WARPS * WIDE * 32) +
           threadIdx.x % 32;
}

template <bool TENSOR, int WIDE>
__device__ __forceinline__ void gp_add_slice(gp_tile (&sums)[WIDE], const gp_left_tile &left,
                                             const double2 (&tiles)[WIDE])
{
    GP_UNROLL
    for (int tile = 0; tile < WIDE; tile++) {
        gp_multiply_tiles<TENSOR>(sums[tile], left, tiles[tile]);
    }
}

/* A warp starts on the slices that it made itself, while it waits for the others'. */
template <int HIGH, int WIDE, int WARPS, bool TENSOR> struct gp_held_matrix {
    enum { SLICES = WARPS * WIDE };
    static const bool STREAMS = false;
    double2 tiles[SLICES][WIDE]; /* in the order of use */

    static __device__ int slice(int turn)
    {
        return (threadIdx.x / 32 * WIDE + turn) % SLICES;
    }

    __device__ explicit gp_held_matrix(const gp_hmm_gpu_job &job)
    {
        const double2 *mine = gp_warp_columns<WIDE, WARPS>(job);
        GP_UNROLL
        for (int index = 0; index < SLICES * WIDE; index++) {
            tiles[index / WIDE][index % WIDE] =
                mine[32 * (index % WIDE * SLICES + slice(index / WIDE))];
        }
    }

    __device__ __forceinline__ void start(const gp_left_tile (&own)[HIGH][WIDE],
                                          gp_tile (&sums)[HIGH][WIDE])
    {
        GP_UNROLL
        for (int turn = 0; turn < WIDE; turn++) {
            GP_UNROLL
            for (int high = 0; high < HIGH; high++) {
                gp_add_slice<TENSOR>(sums[high], own[high][turn], tiles[turn]);
            }
        }
    }

    __device__ __forceinline__ void finish(const gp_exchange<HIGH, WIDE, WARPS> &in,
                                           gp_tile (&sums)[HIGH][WIDE])
    {
        GP_UNROLL
        for (int turn = WIDE; turn < SLICES; turn++) {
            GP_UNROLL
            for (int high = 0; high < HIGH; high++) {
                gp_add_slice<TENSOR>(sums[high], in.tile(slice(turn), high), tiles[turn]);
            }
        }
    }
};

/* Two sets of tiles take turns, so that loads run ahead, also from one step into the next. */
template <int HIGH, int WIDE, int WARPS, bool TENSOR> struct gp_streamed_matrix {
    static const bool STREAMS = true;
    const double2 *mine;
    gp_slice_range range;
    double2 even[WIDE];

    __device__ explicit gp_streamed_matrix(const gp_hmm_gpu_job &job)
        : mine(gp_warp_columns<WIDE, WARPS>(job)), range(job, threadIdx.x / 32 * WIDE, WIDE, 2)
    {
        load(range.first, even);
    }

    /* A passes by the first cache, where it would only push the likelihoods out. */
    __device__ __forceinline__ void load(int slice, double2 (&tiles)[WIDE]) const
    {
        GP_UNROLL
        for (int tile = 0; tile < WIDE; tile++) {
            tiles[tile] = __ldcg(mine + 32 * slice + 32 * WARPS * WIDE * tile);
        }
    }

    __device__ __forceinline__ void add(const gp_exchange<HIGH, WIDE, WARPS> &in, int slice,
                                        const double2 (&tiles)[WIDE], gp_tile (&sums)[HIGH][WIDE])
    {
        GP_UNROLL
        for (int high = 0; high < HIGH; high++) {
            gp_add_slice<TENSOR>(sums[high], in.tile(slice, high), tiles);
        }
    }

    __device__ void start(const gp_left_tile (&)[HIGH][WIDE], gp_tile (&)[HIGH][WIDE])
    {
    }

    __device__ __forceinline__ void finish(const gp_exchange<HIGH, WIDE, WARPS> &in,
                                           gp_tile (&sums)[HIGH][WIDE])
    {
#pragma unroll 1
        for (int slice = range.first; slice < range.end; slice += 2) {
            double2 odd[WIDE];
            load(slice + 1, odd);
            add(in, slice, even, sums);
            load(slice + 2 < range.end ? slice + 2 : range.first, even);
            add(in, slice + 1, odd, sums);
        }
    }
};

#endif
