/* Viterbi's recurrence (see hmm.h) for over 8 states: one block per chunk, one thread per state. */
#include "kernels/hmm/device.cuh"

enum { MAX_THREADS = 512 };

static __device__ double block_max(double top, double *tops)
{
    for (int distance = 1; distance < 32; distance *= 2) {
        top = gp_larger(top, __shfl_xor_sync(GP_FULL_MASK, top, distance));
    }
    if (threadIdx.x % 32 == 0) {
        tops[threadIdx.x / 32] = top;
    }
    __syncthreads();
    for (unsigned warp = 0; warp < blockDim.x / 32; warp++) {
        top = gp_larger(top, tops[warp]);
    }
    return top;
}

static __device__ double best_predecessor(const gp_hmm_panels &panels, const double *weighted,
                                          int to, uint16_t *backpointers)
{
    const uint32_t end = panels.starts[to / GP_HMM_PANEL + 1];
    double best = -INFINITY;
    uint32_t backpointer = 0;
#pragma unroll 8
    for (uint32_t entry = panels.starts[to / GP_HMM_PANEL]; entry < end; entry++) {
        const uint32_t row = __ldg(panels.rows + entry);
        const double score =
            weighted[row] + __ldg(panels.values + (size_t)entry * GP_HMM_PANEL + to % GP_HMM_PANEL);
        backpointer = score > best ? row : backpointer;
        best = gp_larger(score, best);
    }
    if (backpointers) {
        backpointers[to] = (uint16_t)backpointer;
    }
    return best;
}

static __device__ int best_state(const double *weighted, int states)
{
    int best = 0;
    for (int state = 1; state < states; state++) {
        best = weighted[state] > weighted[best] ? state : best;
    }
    return weighted[best] > -INFINITY ? best : -1;
}

/* Scores are normalized by their maximum, `top`, which the next step subtracts. */
static __device__ void viterbi_chunk(const gp_hmm_gpu_job &job, size_t index, double *vector,
                                     double *weighted, double *tops)
{
    const gp_hmm_chunk chunk = job.job.chunks[index];
    const int states = job.chain.states;
    uint16_t *const all_backpointers = (uint16_t *)job.job.trellis.backpointers;
    double top = 0;
    for (int state = threadIdx.x; state < states; state += blockDim.x) {
        vector[state] = job.job.vectors[(size_t)chunk.from * job.chain.stride + state];
    }
    for (int64_t at = chunk.first; at < (int64_t)chunk.first + chunk.length; at++) {
        const double *scores = gp_emissions_at(job, at);
        uint16_t *backpointers = all_backpointers ? all_backpointers + at * states : nullptr;
        for (int state = threadIdx.x; state < states; state += blockDim.x) {
            weighted[state] = (vector[state] - top) + scores[state];
        }
        __syncthreads();
        top = -INFINITY;
        for (int state = threadIdx.x; state < states; state += blockDim.x) {
            vector[state] = best_predecessor(job.chain.panels, weighted, state, backpointers);
            top = gp_larger(vector[state], top);
        }
        top = block_max(top, tops);
        top = top > -INFINITY ? top : 0;
    }
    for (int state = threadIdx.x; state < states && chunk.to >= 0; state += blockDim.x) {
        job.job.vectors[(size_t)chunk.to * job.chain.stride + state] = vector[state] - top;
    }
    if (threadIdx.x == 0) {
        job.job.results[index] = {0, (double)best_state(weighted, states), false};
    }
    __syncthreads();
}

template <bool IN_SHARED>
static __global__ void __launch_bounds__(MAX_THREADS)
    viterbi_chunks(const __grid_constant__ gp_hmm_gpu_job job)
{
    extern __shared__ double shared[];
    __shared__ double tops[MAX_THREADS / 32];
    double *vector = IN_SHARED ? shared : job.scratch + (size_t)blockIdx.x * 2 * job.chain.states;
    for (size_t index = blockIdx.x; index < job.job.count; index += gridDim.x) {
        viterbi_chunk(job, index, vector, vector + job.chain.states, tops);
    }
}

static int advance(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    const int threads = min((job->chain.states + 31) / 32 * 32, (int)MAX_THREADS);
    const size_t bytes = 2 * job->chain.states * sizeof(double);
    const bool in_shared = bytes <= gpu->shared_bytes / 4;
    return gp_launch(gpu, in_shared ? viterbi_chunks<true> : viterbi_chunks<false>, job->job.count,
                     threads, in_shared ? bytes : 0, *job);
}

const gp_hmm_launchers gp_hmm_viterbi_gpu = {advance, nullptr, nullptr};
