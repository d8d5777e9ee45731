/* Sums over some hundreds of states at most: a block takes its runs from start to end. */
#include "kernels/hmm/block_gemm.cuh"

/* What a lane knows of one of its runs. A run that has ended repeats its last step, unheeded. */
struct progress {
    uint32_t first;
    uint32_t length;
    uint32_t factor_row; /* of the next step, fetched ahead */
    int excess;          /* a run is too short for this to overflow */
    double emitted_power;
    double next_power; /* that this step's likelihoods leave out */
    unsigned least;

    __device__ uint32_t at(const gp_hmm_gpu_job &job, uint32_t step) const
    {
        return first + job.chain.direction * min(step, max(length, 1u) - 1);
    }

    __device__ void look_ahead(const gp_hmm_gpu_job &job, uint32_t step)
    {
        const uint8_t *symbols = job.job.steps.symbols;
        factor_row = symbols ? __ldg(symbols + at(job, step)) : at(job, step);
    }
};

/* A lane's part of a block's runs: 2 HIGH rows of v, of which it has two columns in each tile. */
template <int HIGH, int WIDE, int WARPS> struct lane_share {
    size_t first_index;
    int column;
    progress runs[2 * HIGH];
    gp_tile vectors[HIGH][WIDE];
    gp_tile likelihoods[HIGH][WIDE];
    gp_left_tile weighted[HIGH][WIDE];

    __device__ __forceinline__ lane_share(const gp_hmm_gpu_job &job, size_t first)
        : first_index(first + threadIdx.x % 32 / 4),
          column(threadIdx.x / 32 * (8 * WIDE) + threadIdx.x % 4 * 2)
    {
        GP_UNROLL
        for (int row = 0; row < 2 * HIGH; row++) {
            const size_t index = first_index + 8 * row;
            const gp_hmm_run run = index < job.job.count ? job.job.runs[index] : gp_hmm_run{};
            runs[row] = {run.first, run.length, 0, 0, 0, 0, ~0u};
            runs[row].look_ahead(job, 0);
            GP_UNROLL
            for (int tile = 0; tile < WIDE; tile++) {
                vectors[row / 2][tile].row[row % 2] =
                    gp_load_pair(job.job.vectors + (size_t)run.from * job.chain.stride,
                                 column + 8 * tile, job.chain.stride);
            }
        }
    }

    /* Loads the likelihoods of a step. Past the stride v is 0, so those of the next row will do. */
    __device__ __forceinline__ void fetch(const gp_hmm_gpu_job &job, uint32_t step)
    {
        const uint32_t row_bytes = job.chain.stride * sizeof(double);
        GP_UNROLL
        for (int row = 0; row < 2 * HIGH; row++) {
            const double2 *factors = (const double2 *)((const char *)(job.factors + column) +
                                                       (size_t)runs[row].factor_row * row_bytes);
            GP_UNROLL
            for (int tile = 0; tile < WIDE; tile++) {
                likelihoods[row / 2][tile].row[row % 2] = __ldg(factors + 4 * tile);
            }

            runs[row].look_ahead(job, step + 1);
        }
    }

    __device__ __forceinline__ void weigh(gp_exchange<HIGH, WIDE, WARPS> &out)
    {
        const int warp = threadIdx.x / 32;
        const int lane = threadIdx.x % 32;
        GP_UNROLL
        for (int high = 0; high < HIGH; high++) {
            gp_watch watches[2] = {{GP_LOW_WORD, runs[2 * high].least},
                                   {GP_LOW_WORD, runs[2 * high + 1].least}};
            GP_UNROLL
            for (int tile = 0; tile < WIDE; tile++) {
                weighted[high][tile] = gp_weigh_tile(vectors[high][tile], likelihoods[high][tile]);
                GP_UNROLL
                for (int half = 0; half < 2; half++) {
                    out.weighted[warp * WIDE + tile][high][half][lane] =
                        weighted[high][tile].column[half];
                    watches[half].see(vectors[high][tile].row[half].x);
                    watches[half].see(vectors[high][tile].row[half].y);
                }
            }
            out.tops[warp][high][lane] = {watches[0].top, watches[1].top};
            runs[2 * high].least = watches[0].least;
            runs[2 * high + 1].least = watches[1].least;
        }
    }

    /* Turns a step's sums into the next v. */
    __device__ __forceinline__ void settle(const gp_exchange<HIGH, WIDE, WARPS> &in,
                                           const gp_tile (&sums)[HIGH][WIDE])
    {
        GP_UNROLL
        for (int row = 0; row < 2 * HIGH; row++) {
            const int top = in.top(row);
            const double scale = gp_scale_for(top);
            runs[row].excess += gp_excess(top);
            GP_UNROLL
            for (int tile = 0; tile < WIDE; tile++) {
                const double2 sum = sums[row / 2][tile].row[row % 2];
                vectors[row / 2][tile].row[row % 2] = {sum.x * scale, sum.y * scale};
            }
        }
    }

    __device__ __forceinline__ void store(int row, double *to, int length) const
    {
        GP_UNROLL
        for (int tile = 0; tile < WIDE; tile++) {
            gp_store_pair(to, column + 8 * tile, length, vectors[row / 2][tile].row[row % 2]);
        }
    }

    /* Counts the powers that the likelihoods leave out, and fills the trail. */
    __device__ __forceinline__ void record(const gp_hmm_gpu_job &job, uint32_t step)
    {
        const gp_hmm_trail &trail = job.job.trail;
        GP_UNROLL
        for (int row = 0; row < 2 * HIGH; row++) {
            progress &run = runs[row];
            const size_t at = run.at(job, step);
            run.emitted_power += run.next_power;
            run.next_power = job.powers ? __ldg(job.powers + at) : 0;
            if (step < run.length && trail.rows) {
                store(row, trail.rows + at * job.chain.states, job.chain.states);
            }
            if (step < run.length && trail.powers && column == 0) {
                trail.powers[at] = run.emitted_power + run.excess;
            }
        }
    }

    /* Writes the totals of the runs at their last step, and the rest of those just past it. Returns
     * the next step at which there is such work, which is the same in all lanes, or 0. */
    __device__ __forceinline__ uint32_t report(const gp_hmm_gpu_job &job, uint32_t step,
                                               const gp_exchange<HIGH, WIDE, WARPS> &in) const
    {
        uint32_t next = ~0u;
        GP_UNROLL
        for (int row = 0; row < 2 * HIGH; row++) {
            const progress &run = runs[row];
            gp_hmm_result &result = job.job.results[first_index + 8 * row];
            if (threadIdx.x < 32 && __any_sync(GP_WHOLE_WARP, step + 1 == run.length)) {
                const double total = in.total(row) * gp_scale_for(in.top(row));
                if (step + 1 == run.length && column == 0) {
                    result.total = total;
                    result.unsafe = gp_hmm_is_unsafe(total);
                }
            }
            if (step == run.length && step > 0) {
                finish(job, row, result);
            }
            next = step < run.length ? min(next, max(run.length - 1, step + 1)) : next;
        }
        for (int distance = 4; distance < 32; distance *= 2) {
            next = min(next, __shfl_xor_sync(GP_WHOLE_WARP, next, distance));
        }
        return next == ~0u ? 0 : next;
    }

    __device__ __forceinline__ void finish(const gp_hmm_gpu_job &job, int row,
                                           gp_hmm_result &result) const
    {
        const int32_t to = job.job.runs[first_index + 8 * row].to;
        if (to >= 0) {
            store(row, job.job.vectors + (size_t)to * job.chain.stride, job.chain.stride);
        }
        if (column == 0) {
            result.power = runs[row].emitted_power + runs[row].excess;
        }
        if (runs[row].least < GP_LOW_WORD) {
            result.unsafe = true;
        }
    }
};

/* The wait between two steps' products is what bounds the speed, so all that is not done at every
 * step stands behind a test. A streamed matrix leaves room for one exchange only, and no registers
 * to fetch likelihoods ahead. */
template <int HIGH, int WIDE, int WARPS, typename Matrix>
static __global__ void __launch_bounds__(32 * WARPS)
    sum_runs(const __grid_constant__ gp_hmm_gpu_job job)
{
    extern __shared__ __align__(16) unsigned char shared[];
    auto *const exchanges = (gp_exchange<HIGH, WIDE, WARPS> *)shared;
    const uint32_t turn = Matrix::STREAMS ? 0 : 1;
    Matrix matrix(job);
    for (size_t first = 16 * HIGH * (size_t)blockIdx.x; first < job.job.count;
         first += 16 * HIGH * gridDim.x) {
        lane_share<HIGH, WIDE, WARPS> mine(job, first);
        if (!Matrix::STREAMS) {
            mine.fetch(job, 0);
        }
#pragma unroll 1
        for (uint32_t step = 0, next_report = 0;; step++) {
            auto &traded = exchanges[step & turn];
            gp_tile sums[HIGH][WIDE] = {};
            if (Matrix::STREAMS) {
                mine.fetch(job, step);
            }
            mine.weigh(traded);
            matrix.start(mine.weighted, sums);
            if (job.powers || job.job.trail.rows) {
                mine.record(job, step);
            }
            __syncthreads();
            if (step == next_report && (next_report = mine.report(job, step, traded)) == 0) {
                break;
            }
            if (!Matrix::STREAMS) {
                mine.fetch(job, step + 1);
            }
            matrix.finish(traded, sums);
            mine.settle(traded, sums);
            if (Matrix::STREAMS) {
                __syncthreads();
            }
        }
        __syncthreads();
    }
}

template <int HIGH, int WIDE, int WARPS, typename Matrix>
static int launch(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    return gp_launch(gpu, sum_runs<HIGH, WIDE, WARPS, Matrix>,
                     (job->job.count + 16 * HIGH - 1) / (16 * HIGH), 32 * WARPS,
                     (Matrix::STREAMS ? 1 : 2) * sizeof(gp_exchange<HIGH, WIDE, WARPS>), *job);
}

template <int WARPS> static int hold(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    return (gp_has_tensor_cores(gpu)
                ? launch<1, 2, WARPS, gp_held_matrix<1, 2, WARPS, true>>
                : launch<1, 2, WARPS, gp_held_matrix<1, 2, WARPS, false>>)(gpu, job);
}

template <int WIDE> static int stream(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    return launch<2, WIDE, 8, gp_streamed_matrix<2, WIDE, 8, true>>(gpu, job);
}

/* With fewer runs, many.cu does better: it shares out the columns too. */
static bool takes(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    const size_t padded = gp_hmm_padded(job->chain.states);
    const size_t max_bytes = padded / 64 * sizeof(gp_exchange<2, 1, 8>);
    return padded <= GP_HMM_SOME_STATES ||
           (padded <= GP_HMM_STREAMED_STATES && gp_has_tensor_cores(gpu) &&
            max_bytes <= gpu->shared_bytes && job->job.count >= 7 * (size_t)gpu->multiprocessors);
}

static int advance(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    switch (gp_hmm_padded(job->chain.states)) {
    case 16:
        return hold<1>(gpu, job);
    case 32:
        return hold<2>(gpu, job);
    case 48:
        return hold<3>(gpu, job);
    case 64:
        return hold<4>(gpu, job);
    case 96:
        return hold<6>(gpu, job);
    case 128:
        return hold<8>(gpu, job);
    case 192:
        return stream<3>(gpu, job);
    case 256:
        return stream<4>(gpu, job);
    case 320:
        return stream<5>(gpu, job);
    case 384:
        return stream<6>(gpu, job);
    case 448:
        return stream<7>(gpu, job);
    default:

        return stream<8>(gpu, job);
    }
}

const gp_hmm_some_launchers gp_hmm_some_gpu = {takes, advance};
