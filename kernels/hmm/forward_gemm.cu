/* The forward recurrence of hmm.h for large N: each step of all the chunks is one GEMM, and one
 * launch. v o e and A are stored in mma.cuh's lane order, so tiles load straight into registers. */
#include "kernels/hmm/mma.cuh"

enum { THREADS = 256, CHUNK_UNIT = 32 };

/* A job's scratch memory. A step reads one buffer of v o e and one set of row maxima (`tops`),
 * fills the next of each, and clears the third set of maxima. */
struct buffers {
    size_t chunks;     /* rounded up to CHUNK_UNIT */
    int slices;        /* groups of 8 states */
    double2 *weighted; /* [step % 2][chunk / 16][slice][column of the lane's two][lane] */
    double *scales;    /* the scale factor of each chunk's last step */
    int *tops;         /* [step % 3][chunk] */

    /* The first column of a lane's tile; the second is 32 places on. */
    __device__ double2 *tile(uint32_t step, size_t chunk, int slice, int pair_index) const
    {
        return weighted + ((step % 2 * chunks + chunk) / 16 * slices + slice) * 64 + chunk % 8 * 4 +
               pair_index;
    }

    __device__ double &entry(uint32_t step, size_t chunk, int column) const
    {
        double2 &pair = tile(step, chunk, column / 8, column % 8 / 2)[column % 2 * 32];
        return chunk % 16 < 8 ? pair.x : pair.y;
    }
};

static __global__ void pack_panels(gp_hmm_chain chain, size_t padded, double *matrix)
{
    for (size_t panel = blockIdx.x; panel * GP_HMM_PANEL < (size_t)chain.stride;
         panel += gridDim.x) {
        const size_t end = (size_t)chain.panels.starts[panel + 1] * GP_HMM_PANEL;
        for (size_t index = (size_t)chain.panels.starts[panel] * GP_HMM_PANEL + threadIdx.x;
             index < end; index += THREADS) {
            matrix[gp_packed_index(padded, chain.panels.rows[index / GP_HMM_PANEL],
                                   panel * GP_HMM_PANEL + index % GP_HMM_PANEL)] =
                chain.panels.values[index];
        }
    }
}

static int pack(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    return gp_launch(gpu, pack_panels, job->chain.stride / GP_HMM_PANEL, THREADS, 0, job->chain,
                     gp_hmm_padded(job->chain.states), job->matrix);
}

static __device__ void store_row_pair(const gp_hmm_gpu_job &job, int64_t at, int column,
                                      double2 pair)
{
    if (job.job.trellis.rows) {
        gp_store_pair(job.job.trellis.rows + at * job.chain.states, column, job.chain.states, pair);
    }
}

/* Computes the first v o e. This kernel and finish_chunks use one warp per chunk. */
static __global__ void start_chunks(const __grid_constant__ gp_hmm_gpu_job job, buffers scratch)
{
    const int lane = threadIdx.x % 32;
    for (size_t index = gp_thread_index() / 32; index < job.job.count;
         index += gp_thread_count() / 32) {
        const gp_hmm_chunk chunk = job.job.chunks[index];
        const double *emissions = gp_emissions_at(job, chunk.first);
        gp_range_tracker seen;
        for (int column = 2 * lane; column < 8 * scratch.slices; column += 64) {
            const double2 pair = gp_load_pair(
                job.job.vectors + (size_t)chunk.from * job.chain.stride, column, job.chain.stride);
            const double2 likelihoods = gp_load_pair(emissions, column, job.chain.stride);
            seen.update(pair.x);
            seen.update(pair.y);
            store_row_pair(job, chunk.first, column, pair);
            scratch.entry(0, index, column) = pair.x * likelihoods.x;
            scratch.entry(0, index, column + 1) = pair.y * likelihoods.y;
        }
        for (int distance = 1; distance < 32; distance *= 2) {
            seen.top = max(seen.top, __shfl_xor_sync(GP_FULL_MASK, seen.top, distance));
        }
        if (lane == 0) {
            scratch.tops[index] = seen.top;
            scratch.tops[scratch.chunks + index] = GP_LOW_HIWORD;
            job.job.results[index] = {0, 0, false};
        }
        if (lane == 0 && job.job.trellis.powers) {
            job.job.trellis.powers[chunk.first] = 0;
        }
    }
}

static __global__ void finish_chunks(const __grid_constant__ gp_hmm_gpu_job job, buffers scratch)
{
    const int lane = threadIdx.x % 32;
    for (size_t index = gp_thread_index() / 32; index < job.job.count;
         index += gp_thread_count() / 32) {
        double total = 0;
        for (int column = lane; column < 8 * scratch.slices; column += 32) {
            total += scratch.entry(job.job.chunks[index].length - 1, index, column);
        }
        for (int distance = 1; distance < 32; distance *= 2) {
            total += __shfl_xor_sync(GP_FULL_MASK, total, distance);
        }
        if (lane == 0) {
            job.job.results[index].total = total * scratch.scales[index];
            job.job.results[index].underflow |= gp_hmm_underflows(total * scratch.scales[index]);
        }
    }
}

/* Records a step's rescaling. One lane of each chunk calls it. */
static __device__ void update_scale(const gp_hmm_gpu_job &job, const buffers &scratch,
                                    uint32_t step, size_t index, gp_hmm_chunk chunk, int top)
{
    const int64_t at = chunk.first + (int64_t)step * job.chain.increment;
    const double power =
        job.job.results[index].power + gp_excess(top) + (job.powers ? job.powers[at] : 0);
    job.job.results[index].power = power;
    scratch.scales[index] = gp_scale_for(top);
    scratch.tops[(step + 2) % 3 * scratch.chunks + index] = GP_LOW_HIWORD;
    if (job.job.trellis.powers && step + 1 < chunk.length) {
        job.job.trellis.powers[at + job.chain.increment] = power;
    }
}

/* What a lane needs about a chunk after a step's product. */
struct epilogue {
    gp_hmm_chunk chunk;
    int top;
    const double *emissions; /* of the next step, if there is one */

    __device__ void fetch(const gp_hmm_gpu_job &job, const buffers &scratch, uint32_t step,
                          size_t index)
    {
        chunk = index < job.job.count ? job.job.chunks[index] : gp_hmm_chunk{0, 0, 0, -1};
        top = step < chunk.length ? scratch.tops[step % 3 * scratch.chunks + index] : GP_LOW_HIWORD;
        emissions =
            step + 1 < chunk.length
                ? gp_emissions_at(job, chunk.first + (int64_t)(step + 1) * job.chain.increment)
                : nullptr;
    }
};

/* The epilogue for one of the tiles' two rows: rescales the sums into the next v, then v o e. */
template <int TN>
static __device__ __forceinline__ void
finish_row(const gp_hmm_gpu_job &job, const buffers &scratch, uint32_t step, size_t index,
           int first_slice, const epilogue &own, gp_tile (&sums)[TN], int half)
{
    const int pair_index = threadIdx.x % 4;
    const double scale = gp_scale_for(own.top);
    const int64_t next = own.chunk.first + (int64_t)(step + 1) * job.chain.increment;
    gp_range_tracker seen;
    double2 likelihoods[TN];
    GP_UNROLL
    for (int tile = 0; tile < TN; tile++) {
        likelihoods[tile] = gp_load_pair(own.emissions, 8 * (first_slice + tile) + 2 * pair_index,
                                         own.emissions ? job.chain.stride : 0);
    }
    GP_UNROLL
    for (int tile = 0; tile < TN; tile++) {
        const int column = 8 * (first_slice + tile) + 2 * pair_index;
        const double2 pair = {sums[tile].row[half].x * scale, sums[tile].row[half].y * scale};
        seen.update(pair.x);
        seen.update(pair.y);
        if (own.emissions) {
            store_row_pair(job, next, column, pair);
        } else if (step + 1 == own.chunk.length && own.chunk.to >= 0) {
            gp_store_pair(job.job.vectors + (size_t)own.chunk.to * job.chain.stride, column,
                          job.chain.stride, pair);
        }
        sums[tile].row[half] = {pair.x * likelihoods[tile].x, pair.y * likelihoods[tile].y};
    }
    const int top = gp_row_top(seen.top);
    if (step < own.chunk.length && seen.underflow()) {
        job.job.results[index].underflow = true;
    }
    if (step < own.chunk.length && pair_index == 0) {
        atomicMax(&scratch.tops[(step + 1) % 3 * scratch.chunks + index], top);
        if (first_slice == 0) {
            update_scale(job, scratch, step, index, own.chunk, own.top);
        }
    }
}

/* Stores the rows of unfinished chunks. finish_chunks still needs the last v o e of the others. */
static __device__ void store_tile(double2 *to, const gp_tile &tile, bool upper, bool lower)
{
    if (upper && lower) {
        to[0] = {tile.row[0].x, tile.row[1].x};
        to[32] = {tile.row[0].y, tile.row[1].y};
    } else if (upper) {
        to[0].x = tile.row[0].x;
        to[32].x = tile.row[0].y;
    } else if (lower) {
        to[0].y = tile.row[1].x;
        to[32].y = tile.row[1].y;
    }
}

/* TK slices of both operands, in registers. */
template <int TM, int TN, int TK> struct operands {
    gp_left_tile left[TK][TM];
    double2 right[TK][TN];

    __device__ __forceinline__ void load(const double2 *vectors, const double2 *matrix, int slices,
                                         int first)
    {
        GP_UNROLL
        for (int k = 0; k < TK; k++) {
            GP_UNROLL
            for (int m = 0; m < TM; m++) {
                left[k][m].column[0] = __ldg(vectors + (m * slices + first + k) * 64);
                left[k][m].column[1] = __ldg(vectors + (m * slices + first + k) * 64 + 32);
            }
            GP_UNROLL
            for (int n = 0; n < TN; n++) {
                right[k][n] = __ldg(matrix + (n * slices + first + k) * 32);
            }
        }
    }

    template <bool TENSOR> __device__ __forceinline__ void add_to(gp_tile (&sums)[TM][TN]) const
    {
        GP_UNROLL
        for (int k = 0; k < TK; k++) {
            GP_UNROLL
            for (int n = 0; n < TN; n++) {
                GP_UNROLL
                for (int m = 0; m < TM; m++) {
                    gp_multiply_tiles<TENSOR>(sums[m][n], left[k][m], right[k][n]);
                }
            }
        }
    }
};

/* A warp computes TM by TN tiles. A block's warps form two columns, and share their loads through
 * the cache. The operands are double-buffered, so that loads run ahead. */
template <int TM, int TN, int TK, int WARPS, bool TENSOR>
static __global__ void __launch_bounds__(32 * WARPS)
    step_chunks(const __grid_constant__ gp_hmm_gpu_job job, const __grid_constant__ buffers scratch,
                uint32_t step)
{
    const int lane = threadIdx.x % 32;
    const size_t first_chunk = ((size_t)blockIdx.x * (WARPS / 2) + threadIdx.x / 64) * (16 * TM);
    const int first_slice = (blockIdx.y * 2 + threadIdx.x / 32 % 2) * TN;
    const size_t checked = first_chunk + lane % (16 * TM);
    if (first_slice >= scratch.slices ||
        !__any_sync(GP_FULL_MASK,
                    checked < job.job.count && step < job.job.chunks[checked].length)) {
        return;
    }
    const gp_slice_range range(job, first_slice, TN, 2 * TK);
    const double2 *vectors = scratch.tile(step, first_chunk, 0, lane);
    const double2 *matrix =
        (const double2 *)job.matrix + (size_t)first_slice * scratch.slices * 32 + lane;
    gp_tile sums[TM][TN] = {};
    operands<TM, TN, TK> even;
    operands<TM, TN, TK> odd;
    even.load(vectors, matrix, scratch.slices, range.first);
#pragma unroll 1
    for (int from = range.first; from < range.end; from += 2 * TK) {
        odd.load(vectors, matrix, scratch.slices, from + TK);
        even.template add_to<TENSOR>(sums);
        even.load(vectors, matrix, scratch.slices,
                  from + 2 * TK < range.end ? from + 2 * TK : from);
        odd.template add_to<TENSOR>(sums);
    }
    epilogue epilogues[2 * TM];
    GP_UNROLL
    for (int row = 0; row < 2 * TM; row++) {
        epilogues[row].fetch(job, scratch, step, first_chunk + 8 * row + lane / 4);
    }
    GP_UNROLL
    for (int row = 0; row < 2 * TM; row++) {
        finish_row(job, scratch, step, first_chunk + 8 * row + lane / 4, first_slice,
                   epilogues[row], sums[row / 2], row % 2);
        GP_UNROLL
        for (int tile = 0; tile < TN && row % 2; tile++) {
            store_tile(
                scratch.tile(step + 1, first_chunk + 16 * (row / 2), first_slice + tile, lane),
                sums[row / 2][tile], epilogues[row / 2 * 2].emissions, epilogues[row].emissions);
        }
    }
}

template <int TM, int TN, int TK, int WARPS, bool TENSOR>
static int launch_steps(const gp_hmm_gpu_job *job, const buffers &scratch)
{
    const size_t height = 16 * TM * WARPS / 2;
    const dim3 grid((unsigned)((job->job.count + height - 1) / height),
                    (scratch.slices + 2 * TN - 1) / (2 * TN));
    for (uint32_t step = 0; step < job->longest; step++) {
        step_chunks<TM, TN, TK, WARPS, TENSOR><<<grid, 32 * WARPS>>>(*job, scratch, step);
    }
    return cudaGetLastError();
}

static int advance(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    const size_t chunks = (job->job.count + CHUNK_UNIT - 1) / CHUNK_UNIT * CHUNK_UNIT;
    const size_t padded = gp_hmm_padded(job->chain.states);
    double *const scales = job->scratch + 2 * chunks * padded;
    const buffers scratch = {chunks, (int)padded / 8, (double2 *)job->scratch, scales,
                             (int *)(scales + chunks)};
    const size_t per_sm = chunks * padded / gpu->multiprocessors; /* entries */
    const size_t blocks = (job->job.count * 32 + THREADS - 1) / THREADS;
    GP_CUDA_TRY(gp_launch(gpu, start_chunks, blocks, THREADS, 0, *job, scratch));
    GP_CUDA_TRY((!gp_has_tensor_cores(gpu) ? launch_steps<1, 2, 1, 4, false>
                 : per_sm >= 12000         ? launch_steps<2, 8, 1, 8, true>
                 : per_sm >= 3000          ? launch_steps<2, 4, 2, 4, true>
                                           : launch_steps<1, 2, 4, 4, true>)(job, scratch));
    return gp_launch(gpu, finish_chunks, blocks, THREADS, 0, *job, scratch);
}

const gp_hmm_launchers gp_hmm_gemm_gpu = {advance, nullptr, pack};
