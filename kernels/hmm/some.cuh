/* Up to GP_HMM_SOME_STATES: a warp keeps 16 runs in registers from start to end, with A in shared
 * memory. T is the number of tiles across. */
#ifndef GP_HMM_SOME_CUH
#define GP_HMM_SOME_CUH

#include "kernels/hmm/tiles.cuh"

enum { GP_SOME_THREADS = 64 };

/* A lane's view of one of its two runs. */
struct gp_some_run {
    gp_hmm_run run = {0, 0, 0, -1};
    size_t index;
    int64_t at;
    const double *factors; /* of the step at `at` */
    double power = 0;
    gp_watch watch;
};

template <int T>
__device__ __forceinline__ void gp_some_start(const gp_hmm_card_job &job, size_t index, int half,
                                              gp_some_run &mine, gp_tile (&vectors)[T])
{
    const int stride = job.chain.stride;
    if (index < job.job.count) {
        mine.run = job.job.runs[index];
    }
    mine.index = index;
    mine.at = mine.run.first;
    mine.factors = gp_factors_at(job, mine.at);
    GP_UNROLL
    for (int tile = 0; tile < T; tile++) {
        const double2 pair = gp_load_pair(job.job.vectors + (size_t)mine.run.from * stride,
                                          8 * tile + threadIdx.x % 4 * 2, stride);
        vectors[tile].half[half] = pair;
        mine.watch.top = max(mine.watch.top, max(__double2hiint(pair.x), __double2hiint(pair.y)));
    }
}

template <int T>
__device__ __forceinline__ void gp_some_store(double *row, int length, int half,
                                              const gp_tile (&vectors)[T])
{
    GP_UNROLL
    for (int tile = 0; tile < T; tile++) {
        gp_store_pair(row, 8 * tile + threadIdx.x % 4 * 2, length, vectors[tile].half[half]);
    }
}

/* Turns v into v o e, and moves on. A run that has ended stays at its last step. */
template <int T>
__device__ __forceinline__ void gp_some_weigh(const gp_hmm_card_job &job, uint32_t step, int half,
                                              gp_some_run &mine, gp_tile (&vectors)[T])
{
    const gp_hmm_trail &trail = job.job.trail;
    if (trail.rows && step < mine.run.length) {
        gp_some_store(trail.rows + mine.at * job.chain.states, job.chain.states, half, vectors);
        if (trail.powers && threadIdx.x % 4 == 0) {
            trail.powers[mine.at] = mine.power;
        }
    }
    GP_UNROLL
    for (int tile = 0; tile < T; tile++) {
        const double2 factors =
            gp_load_pair(mine.factors, 8 * tile + threadIdx.x % 4 * 2, job.chain.stride);
        vectors[tile].half[half].x *= factors.x;
        vectors[tile].half[half].y *= factors.y;
    }
    mine.power += job.powers ? job.powers[mine.at] : 0;
    mine.at += step + 1 < mine.run.length ? job.chain.direction : 0;
    mine.factors = gp_factors_at(job, mine.at);
}

template <int T>
__device__ __forceinline__ double gp_some_total(int half, const gp_tile (&vectors)[T])
{
    double total = 0;
    GP_UNROLL
    for (int tile = 0; tile < T; tile++) {
        total += vectors[tile].half[half].x + vectors[tile].half[half].y;
    }
    total += __shfl_xor_sync(GP_WHOLE_WARP, total, 1);
    return total + __shfl_xor_sync(GP_WHOLE_WARP, total, 2);
}

/* Turns the sums into the next v, and reports a run that ends. */
template <int T>
__device__ __forceinline__ void gp_some_scale(const gp_hmm_card_job &job, uint32_t step, int half,
                                              gp_some_run &mine, const gp_tile (&sums)[T],
                                              gp_tile (&vectors)[T])
{
    const bool ends = step + 1 == mine.run.length;
    const bool any_ends = __any_sync(GP_WHOLE_WARP, ends);
    const int top = gp_row_top(mine.watch.top);
    const double scale = gp_scale_for(top);
    const double total = any_ends ? gp_some_total(half, vectors) * scale : 0;
    mine.power += gp_excess(top);
    mine.watch.top = GP_LOW_WORD;
    GP_UNROLL
    for (int tile = 0; tile < T; tile++) {
        vectors[tile].half[half] =
            make_double2(sums[tile].half[half].x * scale, sums[tile].half[half].y * scale);
        mine.watch.see(vectors[tile].half[half].x);
        mine.watch.see(vectors[tile].half[half].y);
    }
    if (any_ends) {
        const bool unsafe = gp_row_top(mine.watch.unsafe()) || gp_hmm_is_unsafe(total);
        if (ends && mine.run.to >= 0) {
            gp_some_store(job.job.vectors + (size_t)mine.run.to * job.chain.stride,
                          job.chain.stride, half, vectors);
        }
        if (ends && threadIdx.x % 4 == 0) {
            job.job.results[mine.index] = {mine.power, total, unsafe};
        }
    }
}

template <int T, bool TENSOR>
static __global__ void __launch_bounds__(GP_SOME_THREADS)
    gp_sum_some(const __grid_constant__ gp_hmm_card_job job)
{
    __shared__ double2 matrix[T * T * 32];
    const int lane = threadIdx.x % 32;
    for (int index = threadIdx.x; index < T * T * 32; index += GP_SOME_THREADS) {
        matrix[index] = ((const double2 *)job.matrix)[index];
    }
    __syncthreads();
    for (size_t first = gp_thread_index() / 32 * 16; first < job.job.count;
         first += gp_thread_count() / 2) {
        gp_some_run mine[2];
        gp_tile vectors[T];
        gp_some_start(job, first + lane / 4, 0, mine[0], vectors);
        gp_some_start(job, first + lane / 4 + 8, 1, mine[1], vectors);
        for (uint32_t step = 0;
             __any_sync(GP_WHOLE_WARP, step < max(mine[0].run.length, mine[1].run.length));
             step++) {
            gp_tile sums[T] = {};
            gp_some_weigh(job, step, 0, mine[0], vectors);
            gp_some_weigh(job, step, 1, mine[1], vectors);
            GP_UNROLL
            for (int from = 0; from < T; from++) {
                GP_UNROLL
                for (int to = 0; to < T; to++) {
                    gp_multiply_tiles<TENSOR>(sums[to], vectors[from],
                                              matrix[(to * T + from) * 32 + lane]);
                }
            }
            gp_some_scale(job, step, 0, mine[0], sums, vectors);
            gp_some_scale(job, step, 1, mine[1], sums, vectors);
        }
    }
}

#endif
