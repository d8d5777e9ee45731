/* The forward recurrence of hmm.h for a few long chunks of a large N, where the latency of a step
 * is all that counts. A is split by columns among blocks, which keep it in registers and take a
 * chunk through all its steps in one launch. They exchange v through the L2 cache as in
 * epoch_flags.cuh, but with the flag in the sign bit, since no entry is negative. */
#include "kernels/common/epoch_flags.cuh"
#include "kernels/hmm/mma.cuh"

#include <algorithm>

enum {
    THREADS = 256,
    WARPS = THREADS / 32,
    COLUMNS = 8, /* of A, for a block */
    ROWS = 4,    /* of A, for a thread */
    MAX_LAUNCHES = 4,
    MAX_STEPS = 1 << 19 /* about half a second */
};

/* What a block's warps pass on to its first threads. */
struct warp_results {
    double sums[WARPS][COLUMNS];
    int tops[WARPS];

    __device__ double sum(int column) const
    {
        return ((sums[0][column] + sums[1][column]) + (sums[2][column] + sums[3][column])) +
               ((sums[4][column] + sums[5][column]) + (sums[6][column] + sums[7][column]));
    }

    __device__ int top() const
    {
        int top = tops[0];
        GP_UNROLL
        for (int warp = 1; warp < WARPS; warp++) {
            top = max(top, tops[warp]);
        }
        return top;
    }
};

/* Sums each column over the warp. A lane gives away half of its columns at each of the first three
 * exchanges, so lanes 4 c to 4 c + 3 end with column c. */
static __device__ __forceinline__ void reduce(double (&sums)[COLUMNS], int top, warp_results &out)
{
    const int lane = threadIdx.x % 32;
    GP_UNROLL
    for (int distance = 16; distance > 0; distance /= 2) {
        const int half = distance / 4;
        const bool is_upper = half > 0 && lane & distance;
        GP_UNROLL
        for (int column = 0; column < max(half, 1); column++) {
            const double kept = is_upper ? sums[column + half] : sums[column];
            const double given = is_upper ? sums[column] : sums[column + half];
            sums[column] = kept + __shfl_xor_sync(GP_FULL_MASK, given, distance);
        }
        top = max(top, __shfl_xor_sync(GP_FULL_MASK, top, distance));
    }
    if (lane % 4 == 0) {
        out.sums[threadIdx.x / 32][lane / 4] = sums[0];
    }
    if (lane == 0) {
        out.tops[threadIdx.x / 32] = top;
    }
}

/* A thread has the entries THREADS apart from its own index. Those from `length` on are 0. */
static __device__ __forceinline__ void load_entries(double (&entries)[ROWS], const double *from,
                                                    int length)
{
    GP_UNROLL
    for (int row = 0; row < ROWS; row++) {
        const int index = row * THREADS + threadIdx.x;
        entries[row] = index < length ? from[index] : 0;
    }
}

static __device__ __forceinline__ void store_entries(const double (&entries)[ROWS], double *to,
                                                     int length)
{
    GP_UNROLL
    for (int row = 0; row < ROWS; row++) {
        const int index = row * THREADS + threadIdx.x;
        if (index < length) {
            to[index] = entries[row];
        }
    }
}

static __device__ __forceinline__ void await_entries(double (&entries)[ROWS], const double *from,
                                                     int length, unsigned epoch)
{
    unsigned stale;
    do {
        stale = 0;
        GP_UNROLL
        for (int row = 0; row < ROWS; row++) {
            const int index = row * THREADS + threadIdx.x;
            entries[row] = index < length ? gp_load_relaxed(from + index) : epoch ? -0.0 : 0.0;
        }
        GP_UNROLL
        for (int row = 0; row < ROWS; row++) {
            stale |= (unsigned)__double2hiint(entries[row]) >> 31 ^ epoch;
            entries[row] = fabs(entries[row]);
        }
    } while (stale);
}

/* The first block of a chunk writes its results. `weighted` is v o e at the last step. */
static __device__ void write_total(gp_hmm_result &result, const double (&weighted)[ROWS], int top,
                                   bool underflow, warp_results &shared)
{
    double sums[COLUMNS] = {(weighted[0] + weighted[1]) + (weighted[2] + weighted[3])};
    reduce(sums, top, shared);
    underflow = __syncthreads_or(underflow);
    if (threadIdx.x == 0) {
        result.total = shared.sum(0) * gp_scale_for(top);
        result.underflow = underflow || gp_hmm_underflows(result.total);
    }
}

/* blockIdx.y picks the chunk, from `first` on. All blocks must be resident at once. */
static __global__ void __launch_bounds__(THREADS, 2)
    forward_split(const __grid_constant__ gp_hmm_gpu_job job, size_t first)
{
    __shared__ warp_results shared[2];
    const gp_hmm_chunk chunk = job.job.chunks[first + blockIdx.y];
    const gp_hmm_trellis &trellis = job.job.trellis;
    const int padded = gridDim.x * COLUMNS;
    const int stride = job.chain.stride;
    double *const exchange = job.scratch + (first + blockIdx.y) * 2 * padded;
    const auto place_of = [&](uint32_t step) {
        return chunk.first + (int64_t)min(step, chunk.length - 1) * job.chain.increment;
    };

    double matrix[ROWS][COLUMNS];
    GP_UNROLL
    for (int entry = 0; entry < ROWS * COLUMNS; entry++) {
        const int row = entry / COLUMNS * THREADS + threadIdx.x;
        const int column = blockIdx.x * COLUMNS + entry % COLUMNS;
        matrix[entry / COLUMNS][entry % COLUMNS] =
            row < padded ? job.matrix[gp_packed_index(padded, row, column)] : 0;
    }
    double vector[ROWS];
    double likelihoods[ROWS];
    double weighted[ROWS];
    load_entries(vector, job.job.vectors + (size_t)chunk.from * stride, stride);
    load_entries(likelihoods, gp_emissions_at(job, place_of(0)), stride);
    double emitted_power = job.powers ? job.powers[place_of(0)] : 0;
    double power = 0;
    int top = 0;
    gp_range_tracker seen;

    for (uint32_t step = 0; step < chunk.length; step++) {
        const double *next_emissions = gp_emissions_at(job, place_of(step + 1));
        double sums[COLUMNS] = {};
        seen.top = GP_LOW_HIWORD;
        GP_UNROLL
        for (int row = 0; row < ROWS; row++) {
            seen.update(vector[row]);
            weighted[row] = vector[row] * likelihoods[row];
            GP_UNROLL
            for (int column = 0; column < COLUMNS; column++) {
                sums[column] = fma(weighted[row], matrix[row][column], sums[column]);
            }
        }
        reduce(sums, seen.top, shared[step % 2]);
        __syncthreads();
        top = shared[step % 2].top();
        double *const next = exchange + step % 2 * padded;
        if (threadIdx.x < COLUMNS) {
            const double entry = shared[step % 2].sum(threadIdx.x) * gp_scale_for(top);
            gp_store_relaxed(next + blockIdx.x * COLUMNS + threadIdx.x,
                             copysign(entry, gp_epoch_of(step) ? -1.0 : 1.0));
        }
        /* The rest overlaps the exchange. */
        if (blockIdx.x == 0 && trellis.rows) {
            store_entries(vector, trellis.rows + place_of(step) * job.chain.states,
                          job.chain.states);
        }
        if (blockIdx.x == 0 && threadIdx.x == 0 && trellis.powers) {
            trellis.powers[place_of(step)] = power;
        }
        power += gp_excess(top) + emitted_power;
        emitted_power = job.powers ? job.powers[place_of(step + 1)] : 0;
        load_entries(likelihoods, next_emissions, stride);
        await_entries(vector, next, padded, gp_epoch_of(step));
    }

    if (blockIdx.x == 0) {
        gp_hmm_result &result = job.job.results[first + blockIdx.y];
        GP_UNROLL
        for (int row = 0; row < ROWS; row++) {
            seen.update(vector[row]);
        }
        if (chunk.to >= 0) {
            store_entries(vector, job.job.vectors + (size_t)chunk.to * stride, stride);
        }
        if (threadIdx.x == 0) {
            result.power = power;
        }
        write_total(result, weighted, top, seen.underflow(), shared[chunk.length % 2]);
    }
}

/* How many chunks' blocks can be resident at once. */
static size_t chunks_per_launch(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    int resident = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, forward_split, THREADS, 0);
    return (size_t)resident * gpu->multiprocessors / (gp_hmm_padded(job->chain.states) / COLUMNS);
}

static bool accepts(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    return job->chain.states > GP_HMM_MEDIUM_N && job->chain.states <= ROWS * THREADS &&
           job->longest <= MAX_STEPS &&
           job->job.count <= MAX_LAUNCHES * chunks_per_launch(gpu, job);
}

static int advance(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    const size_t padded = gp_hmm_padded(job->chain.states);
    const size_t group = chunks_per_launch(gpu, job);
    GP_CUDA_TRY(cudaMemsetAsync(job->scratch, 0, job->job.count * 2 * padded * sizeof(double)));
    for (size_t first = 0; first < job->job.count; first += group) {
        const dim3 blocks(padded / COLUMNS, std::min(group, job->job.count - first));
        void *arguments[] = {(void *)job, &first};
        GP_CUDA_TRY(
            cudaLaunchCooperativeKernel((const void *)forward_split, blocks, THREADS, arguments));
    }
    return cudaSuccess;
}

const gp_hmm_launchers gp_hmm_split_gpu = {advance, accepts, nullptr};
