/* Up to GP_HMM_SOME_STATES: a block takes 16 runs from start to end. Each warp keeps 16 columns of
 * A in registers and makes those of v, and the warps trade v o e through shared memory. T is the
 * number of tiles across. */
#ifndef GP_HMM_SOME_CUH
#define GP_HMM_SOME_CUH

#include "kernels/hmm/tiles.cuh"

/* What the warps trade in one step. */
template <int T> struct gp_exchange {
    double2 weighted[T][2][32];
    int tops[T / 2][16];
};

/* A lane's four columns of one of its two runs. The next step's likelihoods, and the symbol after
 * that, are fetched ahead. A run that has ended stays at its last step. */
struct gp_some_run {
    gp_hmm_run run = {0, 0, 0, -1};
    size_t index;
    int column;
    double2 vector[2];
    double2 factors[2];
    double emitted_power = 0;
    uint32_t next_row;
    double power = 0;
    gp_watch watch;

    __device__ uint32_t at(const gp_hmm_card_job &job, uint32_t step) const
    {
        return run.first + job.chain.direction * min(step, max(run.length, 1u) - 1);
    }

    __device__ uint32_t row(const gp_hmm_card_job &job, uint32_t step) const
    {
        const uint8_t *symbols = job.job.steps.symbols;
        return symbols ? __ldg(symbols + at(job, step)) : at(job, step);
    }

    __device__ void load(const double *from, int stride, double2 (&pairs)[2]) const
    {
        pairs[0] = gp_load_pair(from, column, stride);
        pairs[1] = gp_load_pair(from, column + 8, stride);
    }

    __device__ void store(double *to, int length) const
    {
        gp_store_pair(to, column, length, vector[0]);
        gp_store_pair(to, column + 8, length, vector[1]);
    }

    __device__ void fetch(const gp_hmm_card_job &job, uint32_t step)
    {
        load(job.factors + (size_t)next_row * job.chain.stride, job.chain.stride, factors);
        if (job.powers) {
            emitted_power = job.powers[next_row];
        }
        next_row = row(job, step + 1);
    }

    __device__ void see()
    {
        watch.top = GP_LOW_WORD;
        GP_UNROLL
        for (int tile = 0; tile < 2; tile++) {
            watch.see(vector[tile].x);
            watch.see(vector[tile].y);
        }
    }

    __device__ void start(const gp_hmm_card_job &job, size_t which)
    {
        index = which;
        column = threadIdx.x / 32 * 16 + threadIdx.x % 4 * 2;
        if (index < job.job.count) {
            run = job.job.runs[index];
        }
        if (index < job.job.count && column == 0) {
            job.job.results[index].unsafe = false;
        }
        load(job.job.vectors + (size_t)run.from * job.chain.stride, job.chain.stride, vector);
        see();
        watch.least = ~0u;
        next_row = row(job, 0);
        fetch(job, 0);
    }

    template <int T>
    __device__ void weigh(const gp_hmm_card_job &job, uint32_t step, int half,
                          gp_exchange<T> &exchange)
    {
        const gp_hmm_trail &trail = job.job.trail;
        const int top = gp_row_top(watch.top);
        if (trail.rows && step < run.length) {
            store(trail.rows + (size_t)at(job, step) * job.chain.states, job.chain.states);
            if (trail.powers && column == 0) {
                trail.powers[at(job, step)] = power;
            }
        }
        GP_UNROLL
        for (int tile = 0; tile < 2; tile++) {
            exchange.weighted[threadIdx.x / 32 * 2 + tile][half][threadIdx.x % 32] =
                make_double2(vector[tile].x * factors[tile].x, vector[tile].y * factors[tile].y);
        }
        if (threadIdx.x % 4 == 0) {
            exchange.tops[threadIdx.x / 32][8 * half + threadIdx.x % 32 / 4] = top;
        }
        power += emitted_power;
        fetch(job, step + 1);
    }

    template <int T>
    __device__ void finish(const gp_hmm_card_job &job, int half, const gp_exchange<T> &exchange,
                           double scale) const
    {
        gp_hmm_result &result = job.job.results[index];
        double total = 0;
        if (run.to >= 0) {
            store(job.job.vectors + (size_t)run.to * job.chain.stride, job.chain.stride);
        }
        if (column == 0) {
#pragma unroll 1
            for (int place = 0; place < 4 * T; place++) {
                const double2 pair = exchange.weighted[place / 4][half][threadIdx.x + place % 4];
                total += pair.x + pair.y;
            }
            result.power = power;
            result.total = total * scale;
        }
        if (watch.unsafe() || gp_hmm_is_unsafe(total * scale)) {
            result.unsafe = true;
        }
    }

    /* Turns the sums into the next v. */
    template <int T>
    __device__ void settle(const gp_hmm_card_job &job, uint32_t step, int half,
                           const gp_exchange<T> &exchange, const gp_tile (&sums)[2])
    {
        int top = GP_LOW_WORD;
        GP_UNROLL
        for (int warp = 0; warp < T / 2; warp++) {
            top = max(top, exchange.tops[warp][8 * half + threadIdx.x % 32 / 4]);
        }
        const double scale = gp_scale_for(top);
        power += gp_excess(top);
        GP_UNROLL
        for (int tile = 0; tile < 2; tile++) {
            vector[tile] =
                make_double2(sums[tile].half[half].x * scale, sums[tile].half[half].y * scale);
        }
        see();
        if (step + 1 == run.length) {
            finish(job, half, exchange, scale);
        }
    }
};

template <int T, bool TENSOR>
static __global__ void __launch_bounds__(16 * T)
    gp_sum_some(const __grid_constant__ gp_hmm_card_job job)
{
    __shared__ gp_exchange<T> exchanges[2];
    const int lane = threadIdx.x % 32;
    double2 matrix[2 * T];
    GP_UNROLL
    for (int tile = 0; tile < 2 * T; tile++) {
        matrix[tile] = ((const double2 *)job.matrix)[(threadIdx.x / 32 * 2 * T + tile) * 32 + lane];
    }
    for (size_t first = 16 * (size_t)blockIdx.x; first < job.job.count; first += 16 * gridDim.x) {
        gp_some_run mine[2];
        mine[0].start(job, first + lane / 4);
        mine[1].start(job, first + lane / 4 + 8);
        uint32_t longest = max(mine[0].run.length, mine[1].run.length);
        for (int distance = 4; distance < 32; distance *= 2) {
            longest = max(longest, __shfl_xor_sync(GP_WHOLE_WARP, longest, distance));
        }
        for (uint32_t step = 0; step < longest; step++) {
            gp_exchange<T> &exchange = exchanges[step % 2];
            gp_tile sums[2] = {};
            mine[0].weigh(job, step, 0, exchange);
            mine[1].weigh(job, step, 1, exchange);
            __syncthreads();
            GP_UNROLL
            for (int from = 0; from < T; from++) {
                const gp_tile left = {
                    {exchange.weighted[from][0][lane], exchange.weighted[from][1][lane]}};
                gp_multiply_tiles<TENSOR>(sums[0], left, matrix[from]);
                gp_multiply_tiles<TENSOR>(sums[1], left, matrix[T + from]);
            }
            mine[0].settle(job, step, 0, exchange, sums);
            mine[1].settle(job, step, 1, exchange, sums);
        }
        __syncthreads();
    }
}

#endif
