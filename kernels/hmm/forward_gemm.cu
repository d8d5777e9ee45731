/* Many states: each step of all the runs is one matrix product, and one launch. The vectors v o e
 * and A are stored in the lanes' own order, so a warp loads its tiles straight into registers. */
#include "kernels/hmm/mma.cuh"

enum { THREADS = 256, RUN_UNIT = 32 };

/* The scratch of a job. A step reads one buffer and one set of tops, fills the next of each, and
 * clears the third set. */
struct room {
    size_t runs;       /* rounded up */
    int slices;        /* of 8 states */
    double2 *weighted; /* [step % 2][run / 16][slice][column of the lane's two][lane] */
    double *scales;    /* of each run's last step */
    int *tops;         /* [step % 3][run] */

    /* The first column of a lane's tile; the second is 32 places on. */
    __device__ double2 *tile(uint32_t step, size_t run, int slice, int place) const
    {
        return weighted + ((step % 2 * runs + run) / 16 * slices + slice) * 64 + run % 8 * 4 +
               place;
    }

    __device__ double &entry(uint32_t step, size_t run, int column) const
    {
        double2 &pair = tile(step, run, column / 8, column % 8 / 2)[column % 2 * 32];
        return run % 16 < 8 ? pair.x : pair.y;
    }
};

static __global__ void spread_panels(gp_hmm_chain chain, size_t padded, double *matrix)
{
    for (size_t panel = blockIdx.x; panel * GP_HMM_PANEL < (size_t)chain.stride;
         panel += gridDim.x) {
        const size_t end = (size_t)chain.panels.starts[panel + 1] * GP_HMM_PANEL;
        for (size_t index = (size_t)chain.panels.starts[panel] * GP_HMM_PANEL + threadIdx.x;
             index < end; index += THREADS) {
            matrix[gp_spread_place(padded, chain.panels.rows[index / GP_HMM_PANEL],
                                   panel * GP_HMM_PANEL + index % GP_HMM_PANEL)] =
                chain.panels.values[index];
        }
    }
}

static int spread(const gp_gpu_properties *gpu, const gp_hmm_chain *chain, double *matrix)
{
    return gp_launch(gpu, spread_panels, chain->stride / GP_HMM_PANEL, THREADS, 0, *chain,
                     gp_hmm_padded(chain->states), matrix);
}

static __device__ void keep_pair(const gp_hmm_gpu_job &job, int64_t at, int column, double2 pair)
{
    if (job.job.trail.rows) {
        gp_store_pair(job.job.trail.rows + at * job.chain.states, column, job.chain.states, pair);
    }
}

/* This and finish_runs give a warp to each run. */
static __global__ void start_runs(const __grid_constant__ gp_hmm_gpu_job job, room room)
{
    const int lane = threadIdx.x % 32;
    for (size_t index = gp_thread_index() / 32; index < job.job.count;
         index += gp_thread_count() / 32) {
        const gp_hmm_run run = job.job.runs[index];
        const double *factors = gp_factors_at(job, run.first);
        gp_watch watch;
        for (int column = 2 * lane; column < 8 * room.slices; column += 64) {
            const double2 pair = gp_load_pair(job.job.vectors + (size_t)run.from * job.chain.stride,
                                              column, job.chain.stride);
            const double2 likelihoods = gp_load_pair(factors, column, job.chain.stride);
            watch.see(pair.x);
            watch.see(pair.y);
            keep_pair(job, run.first, column, pair);
            room.entry(0, index, column) = pair.x * likelihoods.x;
            room.entry(0, index, column + 1) = pair.y * likelihoods.y;
        }
        for (int distance = 1; distance < 32; distance *= 2) {
            watch.top = max(watch.top, __shfl_xor_sync(GP_WHOLE_WARP, watch.top, distance));
        }
        if (lane == 0) {
            room.tops[index] = watch.top;
            room.tops[room.runs + index] = GP_LOW_WORD;
            job.job.results[index] = {0, 0, false};
        }
        if (lane == 0 && job.job.trail.powers) {
            job.job.trail.powers[run.first] = 0;
        }
    }
}

static __global__ void finish_runs(const __grid_constant__ gp_hmm_gpu_job job, room room)
{
    const int lane = threadIdx.x % 32;
    for (size_t index = gp_thread_index() / 32; index < job.job.count;
         index += gp_thread_count() / 32) {
        double total = 0;
        for (int column = lane; column < 8 * room.slices; column += 32) {
            total += room.entry(job.job.runs[index].length - 1, index, column);
        }
        for (int distance = 1; distance < 32; distance *= 2) {
            total += __shfl_xor_sync(GP_WHOLE_WARP, total, distance);
        }
        if (lane == 0) {
            job.job.results[index].total = total * room.scales[index];
            job.job.results[index].unsafe |= gp_hmm_is_unsafe(total * room.scales[index]);
        }
    }
}

/* One lane of each run does its accounts. */
static __device__ void account(const gp_hmm_gpu_job &job, const room &room, uint32_t step,
                               size_t index, gp_hmm_run run, int top)
{
    const int64_t at = run.first + (int64_t)step * job.chain.direction;
    const double power =
        job.job.results[index].power + gp_excess(top) + (job.powers ? job.powers[at] : 0);
    job.job.results[index].power = power;
    room.scales[index] = gp_scale_for(top);
    room.tops[(step + 2) % 3 * room.runs + index] = GP_LOW_WORD;
    if (job.job.trail.powers && step + 1 < run.length) {
        job.job.trail.powers[at + job.chain.direction] = power;
    }
}

/* What a lane must know of a run at the end of a step. */
struct ending {
    gp_hmm_run run;
    int top;
    const double *factors; /* of the next step, if there is one */

    __device__ void fetch(const gp_hmm_gpu_job &job, const room &room, uint32_t step, size_t index)
    {
        run = index < job.job.count ? job.job.runs[index] : gp_hmm_run{0, 0, 0, -1};
        top = step < run.length ? room.tops[step % 3 * room.runs + index] : GP_LOW_WORD;
        factors = step + 1 < run.length
                      ? gp_factors_at(job, run.first + (int64_t)(step + 1) * job.chain.direction)
                      : nullptr;
    }
};

/* Turns one of the two rows of some tiles from sums into the next v, and that into v o e. */
template <int WIDE>
static __device__ __forceinline__ void end_row(const gp_hmm_gpu_job &job, const room &room,
                                               uint32_t step, size_t index, int first_slice,
                                               const ending &mine, gp_tile (&sums)[WIDE], int half)
{
    const int place = threadIdx.x % 4;
    const double scale = gp_scale_for(mine.top);
    const int64_t next = mine.run.first + (int64_t)(step + 1) * job.chain.direction;
    gp_watch watch;
    double2 likelihoods[WIDE];
    GP_UNROLL
    for (int tile = 0; tile < WIDE; tile++) {
        likelihoods[tile] = gp_load_pair(mine.factors, 8 * (first_slice + tile) + 2 * place,
                                         mine.factors ? job.chain.stride : 0);
    }
    GP_UNROLL
    for (int tile = 0; tile < WIDE; tile++) {
        const int column = 8 * (first_slice + tile) + 2 * place;
        const double2 pair = {sums[tile].row[half].x * scale, sums[tile].row[half].y * scale};
        watch.see(pair.x);
        watch.see(pair.y);
        if (mine.factors) {
            keep_pair(job, next, column, pair);
        } else if (step + 1 == mine.run.length && mine.run.to >= 0) {
            gp_store_pair(job.job.vectors + (size_t)mine.run.to * job.chain.stride, column,
                          job.chain.stride, pair);
        }
        sums[tile].row[half] = {pair.x * likelihoods[tile].x, pair.y * likelihoods[tile].y};
    }
    const int top = gp_row_top(watch.top);
    if (step < mine.run.length && watch.unsafe()) {
        job.job.results[index].unsafe = true;
    }
    if (step < mine.run.length && place == 0) {
        atomicMax(&room.tops[(step + 1) % 3 * room.runs + index], top);
        if (first_slice == 0) {
            account(job, room, step, index, mine.run, mine.top);
        }
    }
}

/* Stores the rows of the runs that go on. The last v o e of the others must stay for finish_runs.
 */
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

/* DEEP slices of both factors. */
template <int HIGH, int WIDE, int DEEP> struct operands {
    gp_left_tile left[DEEP][HIGH];
    double2 right[DEEP][WIDE];

    __device__ __forceinline__ void load(const double2 *vectors, const double2 *matrix, int slices,
                                         int first)
    {
        GP_UNROLL
        for (int deep = 0; deep < DEEP; deep++) {
            GP_UNROLL
            for (int high = 0; high < HIGH; high++) {
                left[deep][high].column[0] = __ldg(vectors + (high * slices + first + deep) * 64);
                left[deep][high].column[1] =
                    __ldg(vectors + (high * slices + first + deep) * 64 + 32);
            }
            GP_UNROLL
            for (int wide = 0; wide < WIDE; wide++) {
                right[deep][wide] = __ldg(matrix + (wide * slices + first + deep) * 32);
            }
        }
    }

    template <bool TENSOR> __device__ __forceinline__ void add_to(gp_tile (&sums)[HIGH][WIDE]) const
    {
        GP_UNROLL
        for (int deep = 0; deep < DEEP; deep++) {
            GP_UNROLL
            for (int wide = 0; wide < WIDE; wide++) {
                GP_UNROLL
                for (int high = 0; high < HIGH; high++) {
                    gp_multiply_tiles<TENSOR>(sums[high][wide], left[deep][high],
                                              right[deep][wide]);
                }
            }
        }
    }
};

/* A warp makes HIGH by WIDE tiles. A block's warps stand in two columns, and share what they load
 * through the cache. Two sets of operands take turns, so that loads run ahead. */
template <int HIGH, int WIDE, int DEEP, int WARPS, bool TENSOR>
static __global__ void __launch_bounds__(32 * WARPS)
    step_runs(const __grid_constant__ gp_hmm_gpu_job job, const __grid_constant__ room room,
              uint32_t step)
{
    const int lane = threadIdx.x % 32;
    const size_t first_run = ((size_t)blockIdx.x * (WARPS / 2) + threadIdx.x / 64) * (16 * HIGH);
    const int first_slice = (blockIdx.y * 2 + threadIdx.x / 32 % 2) * WIDE;
    const size_t watched = first_run + lane % (16 * HIGH);
    if (first_slice >= room.slices ||
        !__any_sync(GP_WHOLE_WARP,
                    watched < job.job.count && step < job.job.runs[watched].length)) {
        return;
    }
    const gp_slice_range range(job, first_slice, WIDE, 2 * DEEP);
    const double2 *vectors = room.tile(step, first_run, 0, lane);
    const double2 *matrix =
        (const double2 *)job.matrix + (size_t)first_slice * room.slices * 32 + lane;
    gp_tile sums[HIGH][WIDE] = {};
    operands<HIGH, WIDE, DEEP> even;
    operands<HIGH, WIDE, DEEP> odd;
    even.load(vectors, matrix, room.slices, range.first);
#pragma unroll 1
    for (int from = range.first; from < range.end; from += 2 * DEEP) {
        odd.load(vectors, matrix, room.slices, from + DEEP);
        even.template add_to<TENSOR>(sums);
        even.load(vectors, matrix, room.slices,
                  from + 2 * DEEP < range.end ? from + 2 * DEEP : from);
        odd.template add_to<TENSOR>(sums);
    }
    ending endings[2 * HIGH];
    GP_UNROLL
    for (int row = 0; row < 2 * HIGH; row++) {
        endings[row].fetch(job, room, step, first_run + 8 * row + lane / 4);
    }
    GP_UNROLL
    for (int row = 0; row < 2 * HIGH; row++) {
        end_row(job, room, step, first_run + 8 * row + lane / 4, first_slice, endings[row],
                sums[row / 2], row % 2);
        GP_UNROLL
        for (int tile = 0; tile < WIDE && row % 2; tile++) {
            store_tile(room.tile(step + 1, first_run + 16 * (row / 2), first_slice + tile, lane),
                       sums[row / 2][tile], endings[row / 2 * 2].factors, endings[row].factors);
        }
    }
}

template <int HIGH, int WIDE, int DEEP, int WARPS, bool TENSOR>
static int launch_steps(const gp_hmm_gpu_job *job, const room &room)
{
    const size_t height = 16 * HIGH * WARPS / 2;
    const dim3 grid((unsigned)((job->job.count + height - 1) / height),
                    (room.slices + 2 * WIDE - 1) / (2 * WIDE));
    for (uint32_t step = 0; step < job->longest; step++) {
        step_runs<HIGH, WIDE, DEEP, WARPS, TENSOR><<<grid, 32 * WARPS>>>(*job, room, step);
    }
    return cudaGetLastError();
}

static int advance(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    const size_t runs = (job->job.count + RUN_UNIT - 1) / RUN_UNIT * RUN_UNIT;
    const size_t padded = gp_hmm_padded(job->chain.states);
    double *const scales = job->scratch + 2 * runs * padded;
    const room room = {runs, (int)padded / 8, (double2 *)job->scratch, scales,
                       (int *)(scales + runs)};
    const size_t share = runs * padded / gpu->multiprocessors; /* entries a multiprocessor */
    const size_t blocks = (job->job.count * 32 + THREADS - 1) / THREADS;
    GP_CUDA_TRY(gp_launch(gpu, start_runs, blocks, THREADS, 0, *job, room));
    GP_CUDA_TRY((!gp_has_tensor_cores(gpu) ? launch_steps<1, 2, 1, 4, false>
                 : share >= 12000          ? launch_steps<2, 8, 1, 8, true>
                 : share >= 3000           ? launch_steps<2, 4, 2, 4, true>
                                           : launch_steps<1, 2, 4, 4, true>)(job, room));
    return gp_launch(gpu, finish_runs, blocks, THREADS, 0, *job, room);
}

const gp_hmm_many_launchers gp_hmm_many_gpu = {spread, advance};
