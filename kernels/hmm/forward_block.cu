/* The forward recurrence of hmm.h for up to 512 states, on the tensor cores. One thread block takes
 * its chunks through all their steps, in a single launch. */
#include "kernels/hmm/block_gemm.cuh"

/* A lane's bookkeeping for one chunk. A finished chunk repeats its last step, which is ignored. */
struct chunk_state {
    uint32_t first;
    uint32_t length;
    uint32_t emission_row; /* of the next step, fetched ahead */
    int excess;            /* the exponent scaled out so far; a chunk is too short to overflow it */
    double emitted_power;
    double next_power; /* the exponent scaled out of this step's emissions */
    unsigned least;

    __device__ uint32_t at(const gp_hmm_gpu_job &job, uint32_t step) const
    {
        return first + job.chain.increment * min(step, max(length, 1u) - 1);
    }

    __device__ void prefetch(const gp_hmm_gpu_job &job, uint32_t step)
    {
        const uint8_t *symbols = job.job.steps.symbols;
        emission_row = symbols ? __ldg(symbols + at(job, step)) : at(job, step);
    }
};

/* A lane's part of a block's chunks: 2 TM rows of v, of which it has two columns in each tile. */
template <int TM, int TN, int WARPS> struct lane_tiles {
    size_t first_index;
    int column;
    chunk_state chunks[2 * TM];
    gp_tile vectors[TM][TN];
    gp_tile likelihoods[TM][TN];
    gp_left_tile weighted[TM][TN];

    __device__ __forceinline__ lane_tiles(const gp_hmm_gpu_job &job, size_t first)
        : first_index(first + threadIdx.x % 32 / 4),
          column(threadIdx.x / 32 * (8 * TN) + threadIdx.x % 4 * 2)
    {
        GP_UNROLL
        for (int row = 0; row < 2 * TM; row++) {
            const size_t index = first_index + 8 * row;
            const gp_hmm_chunk chunk =
                index < job.job.count ? job.job.chunks[index] : gp_hmm_chunk{};
            chunks[row] = {chunk.first, chunk.length, 0, 0, 0, 0, ~0u};
            chunks[row].prefetch(job, 0);
            GP_UNROLL
            for (int tile = 0; tile < TN; tile++) {
                vectors[row / 2][tile].row[row % 2] =
                    gp_load_pair(job.job.vectors + (size_t)chunk.from * job.chain.stride,
                                 column + 8 * tile, job.chain.stride);
            }
        }
    }

    /* Loads a step's emissions. Past the stride v is 0, so reading the next row is harmless. */
    __device__ __forceinline__ void fetch(const gp_hmm_gpu_job &job, uint32_t step)
    {
        const uint32_t row_bytes = job.chain.stride * sizeof(double);
        GP_UNROLL
        for (int row = 0; row < 2 * TM; row++) {
            const double2 *emissions =
                (const double2 *)((const char *)(job.emissions + column) +
                                  (size_t)chunks[row].emission_row * row_bytes);
            GP_UNROLL
            for (int tile = 0; tile < TN; tile++) {
                likelihoods[row / 2][tile].row[row % 2] = __ldg(emissions + 4 * tile);
            }
            chunks[row].prefetch(job, step + 1);
        }
    }

    __device__ __forceinline__ void apply_emissions(gp_shared_tiles<TM, TN, WARPS> &out)
    {
        const int warp = threadIdx.x / 32;
        const int lane = threadIdx.x % 32;
        GP_UNROLL
        for (int m = 0; m < TM; m++) {
            gp_range_tracker ranges[2] = {{GP_LOW_HIWORD, chunks[2 * m].least},
                                          {GP_LOW_HIWORD, chunks[2 * m + 1].least}};
            GP_UNROLL
            for (int tile = 0; tile < TN; tile++) {
                weighted[m][tile] = gp_apply_emissions(vectors[m][tile], likelihoods[m][tile]);
                GP_UNROLL
                for (int half = 0; half < 2; half++) {
                    out.weighted[warp * TN + tile][m][half][lane] = weighted[m][tile].column[half];
                    ranges[half].update(vectors[m][tile].row[half].x);
                    ranges[half].update(vectors[m][tile].row[half].y);
                }
            }
            out.tops[warp][m][lane] = {ranges[0].top, ranges[1].top};
            chunks[2 * m].least = ranges[0].least;
            chunks[2 * m + 1].least = ranges[1].least;
        }
    }

    /* Turns a step's sums into the next v. */
    __device__ __forceinline__ void rescale(const gp_shared_tiles<TM, TN, WARPS> &in,
                                            const gp_tile (&sums)[TM][TN])
    {
        GP_UNROLL
        for (int row = 0; row < 2 * TM; row++) {
            const int top = in.top(row);
            const double scale = gp_scale_for(top);
            chunks[row].excess += gp_excess(top);
            GP_UNROLL
            for (int tile = 0; tile < TN; tile++) {
                const double2 sum = sums[row / 2][tile].row[row % 2];
                vectors[row / 2][tile].row[row % 2] = {sum.x * scale, sum.y * scale};
            }
        }
    }

    __device__ __forceinline__ void store(int row, double *to, int length) const
    {
        GP_UNROLL
        for (int tile = 0; tile < TN; tile++) {
            gp_store_pair(to, column + 8 * tile, length, vectors[row / 2][tile].row[row % 2]);
        }
    }

    /* Adds up the exponents scaled out of the emissions, and stores the step's trellis rows. */
    __device__ __forceinline__ void record(const gp_hmm_gpu_job &job, uint32_t step)
    {
        const gp_hmm_trellis &trellis = job.job.trellis;
        GP_UNROLL
        for (int row = 0; row < 2 * TM; row++) {
            chunk_state &chunk = chunks[row];
            const size_t at = chunk.at(job, step);
            chunk.emitted_power += chunk.next_power;
            chunk.next_power = job.powers ? __ldg(job.powers + at) : 0;
            if (step < chunk.length && trellis.rows) {
                store(row, trellis.rows + at * job.chain.states, job.chain.states);
            }
            if (step < chunk.length && trellis.powers && column == 0) {
                trellis.powers[at] = chunk.emitted_power + chunk.excess;
            }
        }
    }

    /* Writes the totals of chunks at their last step, and the other results of those just past it.
     * Returns the next step with such work, which is the same in all lanes, or else 0. */
    __device__ __forceinline__ uint32_t write_results(
        const gp_hmm_gpu_job &job, uint32_t step, const gp_shared_tiles<TM, TN, WARPS> &in) const
    {
        uint32_t next = ~0u;
        GP_UNROLL
        for (int row = 0; row < 2 * TM; row++) {
            const chunk_state &chunk = chunks[row];
            gp_hmm_result &result = job.job.results[first_index + 8 * row];
            if (threadIdx.x < 32 && __any_sync(GP_FULL_MASK, step + 1 == chunk.length)) {
                const double total = in.total(row) * gp_scale_for(in.top(row));
                if (step + 1 == chunk.length && column == 0) {
                    result.total = total;
                    result.underflow = gp_hmm_underflows(total);
                }
            }
            if (step == chunk.length && step > 0) {
                finish(job, row, result);
            }
            next = step < chunk.length ? min(next, max(chunk.length - 1, step + 1)) : next;
        }
        for (int distance = 4; distance < 32; distance *= 2) {
            next = min(next, __shfl_xor_sync(GP_FULL_MASK, next, distance));
        }
        return next == ~0u ? 0 : next;
    }

    __device__ __forceinline__ void finish(const gp_hmm_gpu_job &job, int row,
                                           gp_hmm_result &result) const
    {
        const int32_t to = job.job.chunks[first_index + 8 * row].to;
        if (to >= 0) {
            store(row, job.job.vectors + (size_t)to * job.chain.stride, job.chain.stride);
        }
        if (column == 0) {
            result.power = chunks[row].emitted_power + chunks[row].excess;
        }
        if (chunks[row].least < GP_LOW_HIWORD) {
            result.underflow = true;
        }
    }
};

/* The latency between two steps' products bounds the speed, so work that is not needed at every
 * step stays behind a branch. With a streamed A there is shared memory for only one set of tiles,
 * and there are no registers to prefetch emissions. */
template <int TM, int TN, int WARPS, typename Matrix>
static __global__ void __launch_bounds__(32 * WARPS)
    forward_chunks(const __grid_constant__ gp_hmm_gpu_job job)
{
    extern __shared__ __align__(16) unsigned char shared[];
    auto *const exchanges = (gp_shared_tiles<TM, TN, WARPS> *)shared;
    const uint32_t buffer_mask = Matrix::STREAMS ? 0 : 1;
    Matrix matrix(job);
    for (size_t first = 16 * TM * (size_t)blockIdx.x; first < job.job.count;
         first += 16 * TM * gridDim.x) {
        lane_tiles<TM, TN, WARPS> tiles(job, first);
        if (!Matrix::STREAMS) {
            tiles.fetch(job, 0);
        }
#pragma unroll 1
        for (uint32_t step = 0, next_result = 0;; step++) {
            auto &exchange = exchanges[step & buffer_mask];
            gp_tile sums[TM][TN] = {};
            if (Matrix::STREAMS) {
                tiles.fetch(job, step);
            }
            tiles.apply_emissions(exchange);
            matrix.multiply_own(tiles.weighted, sums);
            if (job.powers || job.job.trellis.rows) {
                tiles.record(job, step);
            }
            __syncthreads();
            if (step == next_result &&
                (next_result = tiles.write_results(job, step, exchange)) == 0) {
                break;
            }
            if (!Matrix::STREAMS) {
                tiles.fetch(job, step + 1);
            }
            matrix.multiply_others(exchange, sums);
            tiles.rescale(exchange, sums);
            if (Matrix::STREAMS) {
                __syncthreads();
            }
        }
        __syncthreads();
    }
}

template <int TM, int TN, int WARPS, typename Matrix>
static int launch(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    return gp_launch(gpu, forward_chunks<TM, TN, WARPS, Matrix>,
                     (job->job.count + 16 * TM - 1) / (16 * TM), 32 * WARPS,
                     (Matrix::STREAMS ? 1 : 2) * sizeof(gp_shared_tiles<TM, TN, WARPS>), *job);
}

template <int WARPS>
static int launch_in_registers(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    return (gp_has_tensor_cores(gpu)
                ? launch<1, 2, WARPS, gp_register_matrix<1, 2, WARPS, true>>
                : launch<1, 2, WARPS, gp_register_matrix<1, 2, WARPS, false>>)(gpu, job);
}

template <int TN>
static int launch_streamed(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    return launch<2, TN, 8, gp_streamed_matrix<2, TN, 8, true>>(gpu, job);
}

/* With few chunks forward_gemm.cu is faster, since it splits the columns among blocks too. */
static bool accepts(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    const size_t padded = gp_hmm_padded(job->chain.states);
    const size_t max_bytes = padded / 64 * sizeof(gp_shared_tiles<2, 1, 8>);
    return padded <= GP_HMM_MEDIUM_N ||
           (padded <= GP_HMM_STREAMED_N && gp_has_tensor_cores(gpu) &&
            max_bytes <= gpu->shared_bytes && job->job.count >= 7 * (size_t)gpu->multiprocessors);
}

static int advance(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    /* Indexed by the padded N: in steps of 16 up to 128 (never 80 or 112), then of 64. */
    static gp_hmm_launcher *const in_registers[] = {launch_in_registers<1>,
                                                    launch_in_registers<2>,
                                                    launch_in_registers<3>,
                                                    launch_in_registers<4>,
                                                    nullptr,
                                                    launch_in_registers<6>,
                                                    nullptr,
                                                    launch_in_registers<8>};
    static gp_hmm_launcher *const streamed[] = {launch_streamed<3>, launch_streamed<4>,
                                                launch_streamed<5>, launch_streamed<6>,
                                                launch_streamed<7>, launch_streamed<8>};
    const size_t padded = gp_hmm_padded(job->chain.states);
    return (padded <= GP_HMM_MEDIUM_N ? in_registers[padded / 16 - 1]
                                      : streamed[padded / 64 - 3])(gpu, job);
}

const gp_hmm_launchers gp_hmm_block_gpu = {advance, accepts, nullptr};
