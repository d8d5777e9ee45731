/* The transfer matrix of each chunk, for up to 8 states. A block cuts its chunk into parts,
 * computes each part's matrix in plain doubles, and reduces those in extended range. */
#include "kernels/hmm/forward_thread.cuh"

enum { THREADS = 256, SIDE = GP_HMM_KMER_STATES, LOAD = sizeof(uint4) };

/* The padding avoids bank conflicts between matrices. */
template <int S> struct __align__(16) extended_matrix
{
    gp_extended rows[S][S];
    gp_extended padding;
};

/* Recomputes row `start` of a part's matrix in extended range, after an underflow. */
static __device__ __noinline__ void redo_row(const gp_hmm_gpu_job &job, int64_t at, uint32_t length,
                                             int start, gp_extended *row)
{
    const gp_hmm_chain &chain = job.chain;
    for (int state = 0; state < chain.stride; state++) {
        row[state] = gp_extend(state == start, 0);
    }
    for (; length > 0; length--, at += chain.increment) {
        for (int state = 0; state < chain.states; state++) {
            row[state] = gp_extended_product(row[state], gp_exact_emission(job, at, state));
        }
        gp_hmm_multiply_vector(row, chain.exact_transitions, chain.stride);
    }
}

/* Multiplies the parts' matrices into the first, and writes it to `product`. */
template <int S, int PARTS>
static __device__ void reduce_parts(extended_matrix<S> *parts, int stride, gp_extended *product)
{
#pragma unroll 1
    for (int distance = 1; distance < PARTS; distance *= 2) {
        __syncthreads();
        for (int task = threadIdx.x; task / S * 2 * distance < PARTS; task += THREADS) {
            extended_matrix<S> *left = parts + task / S * 2 * distance;
            gp_hmm_multiply_row(left->rows[task % S], left[distance].rows[0], S);
        }
    }
    __syncthreads();
    if ((int)threadIdx.x < stride * stride) {
        product[threadIdx.x] = parts->rows[threadIdx.x / stride][threadIdx.x % stride];
    }
    __syncthreads();
}

/* Computes row `start` of a part's matrix. Returns the exponent scaled out of its emissions. */
template <int S>
static __device__ double make_row(const gp_hmm_gpu_job &job, const gp_small_matrix<S> &transitions,
                                  const double *table, int64_t first, uint32_t length, int start,
                                  gp_extended *row)
{
    gp_forward_vector<S> sums;
    double power = 0;
    GP_UNROLL
    for (int state = 0; state < S; state++) {
        sums.vector[state] = state == start ? GP_HMM_UNIT : 0;
    }
    sums.start();
    gp_for_each_step<S, 1>(job, table, first, length,
                           [&](const double(&emissions)[S], double more, int64_t) {
                               power += more;
                               sums.step(transitions, emissions);
                           });
    GP_UNROLL
    for (int state = 0; state < S; state++) {
        row[state] = gp_extend(sums.vector[state], sums.excess - GP_HMM_TOP);
    }
    if (sums.range.underflow()) {
        redo_row(job, first, length, start, row);
    }
    return power;
}

/* Step by step, with one thread per row of each part's matrix. */
template <int S>
static __global__ void __launch_bounds__(THREADS)
    multiply_steps(const __grid_constant__ gp_hmm_gpu_job job,
                   const __grid_constant__ gp_small_matrix<S> transitions, gp_extended *matrices)
{
    enum { PARTS = THREADS / S };
    extern __shared__ __align__(16) double table[];
    __shared__ extended_matrix<S> parts[PARTS];
    __shared__ double powers[PARTS];
    const int part = threadIdx.x / S;
    const int start = threadIdx.x % S;
    gp_load_shared_table(job, table);
    for (size_t index = blockIdx.x; index < job.job.count; index += gridDim.x) {
        const gp_hmm_chunk chunk = job.job.chunks[index];
        const uint32_t before = (uint64_t)chunk.length * part / PARTS;
        const uint32_t length = (uint64_t)chunk.length * (part + 1) / PARTS - before;
        double power = make_row<S>(job, transitions, table,
                                   chunk.first + (int64_t)before * job.chain.increment, length,
                                   start, parts[part].rows[start]);
        if (start == 0) {
            powers[part] = power;
        }
        __syncthreads();
        if (threadIdx.x == THREADS - 1) {
            for (int other = 0; other < part; other++) {
                power += powers[other];
            }
            job.job.results[index] = {power, 0, false};
        }
        reduce_parts<S, PARTS>(parts, S, matrices + index * S * S);
    }
}

/* A part's matrix, built from the k-mer table two matrices at a time.
 *
 * A matrix of the table is eight double2s, and spans the banks once. To avoid bank conflicts each
 * of eight lanes reads them in its own order, by an XOR with `swizzle`. In a matrix stored by rows
 * that permutes the rows by swizzle / 2 and the columns by swizzle % 2 * 2, and the other way round
 * in one stored by columns. After one of each, a product's columns are back in the lane's order. */
struct kmer_product {
    double entries[SIDE][SIDE]; /* [row][column ^ swizzle / 2] */
    int excesses[SIDE] = {};
    gp_range_tracker ranges[SIDE];
    const int swizzle = threadIdx.x % 8;

    __device__ __forceinline__ kmer_product()
    {
        GP_UNROLL
        for (int row = 0; row < SIDE; row++) {
            GP_UNROLL
            for (int column = 0; column < SIDE; column++) {
                entries[row][column] = row == (column ^ swizzle / 2) ? GP_HMM_UNIT : 0;
            }
            ranges[row].top = __double2hiint(GP_HMM_UNIT);
        }
    }

    template <bool BY_ROWS>
    __device__ __forceinline__ void multiply(const gp_hmm_kmer_table &kmers, int index)
    {
        const double2 *pairs = (const double2 *)(BY_ROWS ? kmers.by_rows : kmers.by_columns);
        double stored[SIDE][SIDE];
        GP_UNROLL
        for (int pair = 0; pair < 8; pair++) {
            const double2 both = pairs[(8 * index + swizzle) ^ pair];
            stored[pair / 2][pair % 2 * 2] = both.x;
            stored[pair / 2][pair % 2 * 2 + 1] = both.y;
        }
        GP_UNROLL
        for (int row = 0; row < SIDE; row++) {
            double sums[SIDE];
            GP_UNROLL
            for (int cell = 0; cell < SIDE * SIDE; cell++) {
                const int from = cell / SIDE;
                const int to = cell % SIDE;
                const double factor = BY_ROWS ? stored[from][to] : stored[to][from];
                sums[to] =
                    from ? fma(entries[row][from], factor, sums[to]) : entries[row][from] * factor;
            }
            memcpy(entries[row], sums, sizeof sums);
        }
    }

    __device__ __forceinline__ void multiply_two(const gp_hmm_kmer_table &kmers, int first,
                                                 int second)
    {
        multiply<true>(kmers, first);
        multiply<false>(kmers, second);
        GP_UNROLL
        for (int row = 0; row < SIDE; row++) {
            const double scale = gp_scale_for(ranges[row].top);
            excesses[row] += gp_excess(ranges[row].top);
            ranges[row].top = GP_LOW_HIWORD;
            GP_UNROLL
            for (int column = 0; column < SIDE; column++) {
                entries[row][column] *= scale;
                ranges[row].update(entries[row][column]);
            }
        }
    }

    /* Multiplies by the steps `first` to `end` of one 16-byte load, counted from its start. */
    __device__ __forceinline__ void multiply_load(const gp_hmm_kmer_table &kmers, uint4 load,
                                                  int first, int end)
    {
        if (first <= 0 && end >= LOAD &&
            !((load.x | load.y | load.z | load.w) & GP_HMM_KMER_MISSING)) {
            multiply_two(kmers, gp_hmm_kmer_index(load.x), gp_hmm_kmer_index(load.y));
            multiply_two(kmers, gp_hmm_kmer_index(load.z), gp_hmm_kmer_index(load.w));
            return;
        }
#pragma unroll 1
        for (int at = max(first, 0) / 2 * 2; at < min(end, LOAD); at += 2) {
            const uint32_t word = at < 4 ? load.x : at < 8 ? load.y : at < 12 ? load.z : load.w;
            const uint32_t two = word >> at % 4 * 8;
            multiply_two(kmers, at >= first ? GP_HMM_KMER_COUNT + (two & 255) : GP_HMM_IDENTITY,
                         at + 1 < end ? GP_HMM_KMER_COUNT + (two >> 8 & 255) : GP_HMM_IDENTITY);
        }
    }

    /* Multiplies by the steps from `first` to `end`. `symbols` is aligned to 16 bytes. */
    __device__ __forceinline__ void multiply_range(const gp_hmm_kmer_table &kmers,
                                                   const uint8_t *symbols, int first, int end)
    {
        const uint4 *loads = (const uint4 *)symbols;
        uint4 next = __ldg(loads + first / LOAD);
#pragma unroll 1
        for (int at = first / LOAD * LOAD; at < end && first < end; at += LOAD) {
            const uint4 load = next;
            next = __ldg(loads + at / LOAD + 1);
            multiply_load(kmers, load, first - at, end - at);
        }
    }

    __device__ __forceinline__ void write(const gp_hmm_gpu_job &job, int first, int end,
                                          extended_matrix<SIDE> &matrix) const
    {
        GP_UNROLL
        for (int cell = 0; cell < SIDE * SIDE; cell++) {
            matrix.rows[cell / SIDE][cell % SIDE ^ swizzle / 2] =
                gp_extend(entries[cell / SIDE][cell % SIDE], excesses[cell / SIDE] - GP_HMM_TOP);
        }
        GP_UNROLL
        for (int row = 0; row < SIDE; row++) {
            if (ranges[row].underflow()) {
                redo_row(job, first, end - first, row, matrix.rows[row]);
            }
        }
    }
};

/* The parts' matrices reuse the table's shared memory, so that the block fits on a GeForce too. */
union kmer_shared {
    gp_hmm_kmer_table kmers;
    extended_matrix<SIDE> parts[THREADS];
};

/* The first step of a part, which is aligned to a load unless it is the chunk's first. */
static __device__ int part_start(gp_hmm_chunk chunk, int part)
{
    const int first_load = chunk.first / LOAD;
    const int loads = (chunk.first + chunk.length + LOAD - 1) / LOAD - first_load;
    const int start = (first_load + (int)((int64_t)loads * part / THREADS)) * LOAD;
    return min(max(start, (int)chunk.first), (int)(chunk.first + chunk.length));
}

/* By the k-mer table, forward only, with one thread per part. */
static __global__ void __launch_bounds__(THREADS, 1)
    multiply_kmers(const __grid_constant__ gp_hmm_gpu_job job, gp_extended *matrices)
{
    extern __shared__ __align__(128) unsigned char shared[];
    kmer_shared &memory = *(kmer_shared *)shared;
    const int stride = job.chain.stride;
    for (size_t index = blockIdx.x; index < job.job.count; index += gridDim.x) {
        const gp_hmm_chunk chunk = job.job.chunks[index];
        kmer_product product;
        GP_UNROLL
        for (size_t cell = 0; cell < sizeof memory.kmers / LOAD; cell += THREADS) {
            if (cell + threadIdx.x < sizeof memory.kmers / LOAD) {
                ((uint4 *)shared)[cell + threadIdx.x] =
                    __ldg((const uint4 *)job.chain.kmers + cell + threadIdx.x);
            }
        }
        __syncthreads();
        const int first = part_start(chunk, threadIdx.x);
        const int end = part_start(chunk, threadIdx.x + 1);
        product.multiply_range(memory.kmers, job.job.steps.symbols, first, end);
        __syncthreads();
        product.write(job, first, end, memory.parts[threadIdx.x]);
        if (threadIdx.x == 0) {
            job.job.results[index] = {0, 0, false};
        }
        reduce_parts<SIDE, THREADS>(memory.parts, stride, matrices + index * stride * stride);
    }
}

template <int S>
static int launch_steps(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job,
                        gp_extended *matrices)
{
    return gp_launch(gpu, multiply_steps<S>, job->job.count, THREADS,
                     job->chain.symbols * S * sizeof(double), *job,
                     gp_unpack_panels<S>(job->host_panels), matrices);
}

static int multiply(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job, gp_extended *matrices)
{
    const int stride = job->chain.stride;
    if (job->chain.kmers && sizeof(kmer_shared) <= gpu->shared_bytes) {
        return gp_launch(gpu, multiply_kmers, job->job.count, THREADS, sizeof(kmer_shared), *job,
                         matrices);
    }
    return (stride == 2   ? launch_steps<2>
            : stride == 4 ? launch_steps<4>
                          : launch_steps<8>)(gpu, job, matrices);
}

const gp_hmm_transfer_launchers gp_hmm_transfer_gpu = {multiply};
