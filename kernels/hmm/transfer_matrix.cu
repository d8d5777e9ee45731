/* The matrix of a run of steps, for few states. A block cuts its run into chunks, makes each one's
 * matrix in plain doubles, and joins them in a tree, with exponents. */
#include "kernels/hmm/forward_thread.cuh"

enum { THREADS = 256, SIDE = GP_HMM_WORD_STATES, PIECE = sizeof(uint4) };

/* The padding spreads the matrices over the banks. */
template <int S> struct __align__(16) wide_matrix
{
    gp_wide rows[S][S];
    gp_wide padding;
};

/* Row `start` of the matrix of some steps, with exponents all the way. */
static __device__ __noinline__ void redo_row(const gp_hmm_gpu_job &job, int64_t at, uint32_t length,
                                             int start, gp_wide *row)
{
    const gp_hmm_chain &chain = job.chain;
    for (int state = 0; state < chain.stride; state++) {
        row[state] = gp_widen(state == start, 0);
    }
    for (; length > 0; length--, at += chain.direction) {
        for (int state = 0; state < chain.states; state++) {
            row[state] = gp_wide_product(row[state], gp_wide_factor(job, at, state));
        }
        gp_hmm_multiply_vector(row, chain.wide_transitions, chain.stride);
    }
}

/* Multiplies the chunks' matrices into the first, and writes it to `product`. */
template <int S, int CHUNKS>
static __device__ void join(wide_matrix<S> *chunks, int stride, gp_wide *product)
{
#pragma unroll 1
    for (int distance = 1; distance < CHUNKS; distance *= 2) {
        __syncthreads();
        for (int task = threadIdx.x; task / S * 2 * distance < CHUNKS; task += THREADS) {
            wide_matrix<S> *left = chunks + task / S * 2 * distance;
            gp_hmm_multiply_row(left->rows[task % S], left[distance].rows[0], S);
        }
    }
    __syncthreads();
    if ((int)threadIdx.x < stride * stride) {
        product[threadIdx.x] = chunks->rows[threadIdx.x / stride][threadIdx.x % stride];
    }
    __syncthreads();
}

/* Returns the power that the steps' factors left out. */
template <int S>
static __device__ double make_row(const gp_hmm_gpu_job &job, const gp_few_matrix<S> &transitions,
                                  const double *table, int64_t first, uint32_t length, int start,
                                  gp_wide *row)
{
    gp_summer<S> sums;
    double power = 0;
    GP_UNROLL
    for (int state = 0; state < S; state++) {
        sums.vector[state] = state == start ? GP_HMM_UNIT : 0;
    }
    sums.start();
    gp_walk<S>(job, table, first, length, [&](const double(&factors)[S], int64_t at) {
        if (job.powers) {
            power += job.powers[at];
        }
        sums.step(transitions, factors);
    });
    GP_UNROLL
    for (int state = 0; state < S; state++) {
        row[state] = gp_widen(sums.vector[state], sums.excess - GP_HMM_TOP);
    }
    if (sums.watch.unsafe()) {
        redo_row(job, first, length, start, row);
    }
    return power;
}

/* Step by step, with a thread to each row of each chunk's matrix. */
template <int S>
static __global__ void __launch_bounds__(THREADS)
    multiply_steps(const __grid_constant__ gp_hmm_gpu_job job,
                   const __grid_constant__ gp_few_matrix<S> transitions, gp_wide *products)
{
    enum { CHUNKS = THREADS / S };
    extern __shared__ __align__(16) double table[];
    __shared__ wide_matrix<S> chunks[CHUNKS];
    __shared__ double powers[CHUNKS];
    const int chunk = threadIdx.x / S;
    const int start = threadIdx.x % S;
    gp_share_table(job, table);
    for (size_t index = blockIdx.x; index < job.job.count; index += gridDim.x) {
        const gp_hmm_run run = job.job.runs[index];
        const uint32_t before = (uint64_t)run.length * chunk / CHUNKS;
        const uint32_t length = (uint64_t)run.length * (chunk + 1) / CHUNKS - before;
        double power =
            make_row<S>(job, transitions, table, run.first + (int64_t)before * job.chain.direction,
                        length, start, chunks[chunk].rows[start]);
        if (start == 0) {
            powers[chunk] = power;
        }
        __syncthreads();
        if (threadIdx.x == THREADS - 1) {
            for (int other = 0; other < chunk; other++) {
                power += powers[other];
            }
            job.job.results[index] = {power, 0, false};
        }
        join<S, CHUNKS>(chunks, S, products + index * S * S);
    }
}

/* A chunk's matrix, made from the table of words, two at a time.
 *
 * A matrix of the table fills the banks once, in eight pairs. So that eight lanes never want the
 * same bank, each reads the pairs in its own order, by an exclusive or with `twist`. That permutes
 * the rows of a matrix that is stored by rows with twist / 2 and its columns with twist % 2 * 2,
 * and the other way round in one stored by columns. After one of each, a product's columns are back
 * in the lane's own order. */
struct word_product {
    double entries[SIDE][SIDE]; /* [row][column ^ twist / 2] */
    int excesses[SIDE] = {};
    gp_watch watches[SIDE];
    const int twist = threadIdx.x % 8;

    __device__ __forceinline__ word_product()
    {
        GP_UNROLL
        for (int row = 0; row < SIDE; row++) {
            GP_UNROLL
            for (int column = 0; column < SIDE; column++) {
                entries[row][column] = row == (column ^ twist / 2) ? GP_HMM_UNIT : 0;
            }
            watches[row].top = __double2hiint(GP_HMM_UNIT);
        }
    }

    template <bool BY_ROWS>
    __device__ __forceinline__ void multiply(const gp_hmm_words &words, int index)
    {
        const double2 *pairs = (const double2 *)(BY_ROWS ? words.by_rows : words.by_columns);
        double stored[SIDE][SIDE];
        GP_UNROLL
        for (int pair = 0; pair < 8; pair++) {
            const double2 both = pairs[(8 * index + twist) ^ pair];
            stored[pair / 2][pair % 2 * 2] = both.x;
            stored[pair / 2][pair % 2 * 2 + 1] = both.y;
        }
        GP_UNROLL
        for (int row = 0; row < SIDE; row++) {
            double sums[SIDE];
            GP_UNROLL
            for (int place = 0; place < SIDE * SIDE; place++) {
                const int from = place / SIDE;
                const int to = place % SIDE;
                const double factor = BY_ROWS ? stored[from][to] : stored[to][from];
                sums[to] =
                    from ? fma(entries[row][from], factor, sums[to]) : entries[row][from] * factor;
            }
            memcpy(entries[row], sums, sizeof sums);
        }
    }

    __device__ __forceinline__ void add_two(const gp_hmm_words &words, int first, int second)
    {
        multiply<true>(words, first);
        multiply<false>(words, second);
        GP_UNROLL
        for (int row = 0; row < SIDE; row++) {
            const double scale = gp_scale_for(watches[row].top);
            excesses[row] += gp_excess(watches[row].top);
            watches[row].top = GP_LOW_WORD;
            GP_UNROLL
            for (int column = 0; column < SIDE; column++) {
                entries[row][column] *= scale;
                watches[row].see(entries[row][column]);
            }
        }
    }

    /* Takes the steps of a piece that lie from `first` to `end`, which count from its start. */
    __device__ __forceinline__ void add_piece(const gp_hmm_words &words, uint4 piece, int first,
                                              int end)
    {
        if (first <= 0 && end >= PIECE &&
            !((piece.x | piece.y | piece.z | piece.w) & GP_HMM_WORD_GAPS)) {
            add_two(words, gp_hmm_word_index(piece.x), gp_hmm_word_index(piece.y));
            add_two(words, gp_hmm_word_index(piece.z), gp_hmm_word_index(piece.w));
            return;
        }
#pragma unroll 1
        for (int at = max(first, 0) / 2 * 2; at < min(end, PIECE); at += 2) {
            const uint32_t word = at < 4 ? piece.x : at < 8 ? piece.y : at < 12 ? piece.z : piece.w;
            const uint32_t two = word >> at % 4 * 8;
            add_two(words, at >= first ? GP_HMM_WORD_COUNT + (two & 255) : GP_HMM_NO_STEP,
                    at + 1 < end ? GP_HMM_WORD_COUNT + (two >> 8 & 255) : GP_HMM_NO_STEP);
        }
    }

    /* Makes the matrix of the steps from `first` to `end`. The symbols are aligned to pieces. */
    __device__ __forceinline__ void add_steps(const gp_hmm_words &words, const uint8_t *symbols,
                                              int first, int end)
    {
        const uint4 *pieces = (const uint4 *)symbols;
        uint4 next = __ldg(pieces + first / PIECE);
#pragma unroll 1
        for (int at = first / PIECE * PIECE; at < end && first < end; at += PIECE) {
            const uint4 piece = next;
            next = __ldg(pieces + at / PIECE + 1);
            add_piece(words, piece, first - at, end - at);
        }
    }

    __device__ __forceinline__ void write(const gp_hmm_gpu_job &job, int first, int end,
                                          wide_matrix<SIDE> &matrix) const
    {
        GP_UNROLL
        for (int place = 0; place < SIDE * SIDE; place++) {
            matrix.rows[place / SIDE][place % SIDE ^ twist / 2] =
                gp_widen(entries[place / SIDE][place % SIDE], excesses[place / SIDE] - GP_HMM_TOP);
        }
        GP_UNROLL
        for (int row = 0; row < SIDE; row++) {
            if (watches[row].unsafe()) {
                redo_row(job, first, end - first, row, matrix.rows[row]);
            }
        }
    }
};

/* The chunks' matrices take the table's place, so that the block fits on a GeForce too. */
union word_room {
    gp_hmm_words words;
    wide_matrix<SIDE> chunks[THREADS];
};

/* Where a chunk starts: on a piece's border, if not with the run. */
static __device__ int chunk_start(gp_hmm_run run, int chunk)
{
    const int first_piece = run.first / PIECE;
    const int pieces = (run.first + run.length + PIECE - 1) / PIECE - first_piece;
    const int start = (first_piece + (int)((int64_t)pieces * chunk / THREADS)) * PIECE;
    return min(max(start, (int)run.first), (int)(run.first + run.length));
}

/* Forwards only, by words, with a thread to each chunk. */
static __global__ void __launch_bounds__(THREADS, 1)
    multiply_words(const __grid_constant__ gp_hmm_gpu_job job, gp_wide *products)
{
    extern __shared__ __align__(128) unsigned char shared[];
    word_room &room = *(word_room *)shared;
    const int stride = job.chain.stride;
    for (size_t index = blockIdx.x; index < job.job.count; index += gridDim.x) {
        const gp_hmm_run run = job.job.runs[index];
        word_product product;
        GP_UNROLL
        for (size_t place = 0; place < sizeof room.words / PIECE; place += THREADS) {
            if (place + threadIdx.x < sizeof room.words / PIECE) {
                ((uint4 *)shared)[place + threadIdx.x] =
                    __ldg((const uint4 *)job.chain.words + place + threadIdx.x);
            }
        }
        __syncthreads();
        const int first = chunk_start(run, threadIdx.x);
        const int end = chunk_start(run, threadIdx.x + 1);
        product.add_steps(room.words, job.job.steps.symbols, first, end);
        __syncthreads();
        product.write(job, first, end, room.chunks[threadIdx.x]);
        if (threadIdx.x == 0) {
            job.job.results[index] = {0, 0, false};
        }
        join<SIDE, THREADS>(room.chunks, stride, products + index * stride * stride);
    }
}

template <int S>
static int by_steps(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job, gp_wide *products)
{
    return gp_launch(gpu, multiply_steps<S>, job->job.count, THREADS,
                     job->chain.symbols * S * sizeof(double), *job,
                     gp_unpack_panels<S>(job->host_panels), products);
}

static int multiply(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job, gp_wide *products)
{
    const int stride = job->chain.stride;
    if (job->chain.words && sizeof(word_room) <= gpu->shared_bytes) {
        return gp_launch(gpu, multiply_words, job->job.count, THREADS, sizeof(word_room), *job,
                         products);
    }
    return (stride == 2   ? by_steps<2>
            : stride == 4 ? by_steps<4>
                          : by_steps<8>)(gpu, job, products);
}

const gp_hmm_product_launchers gp_hmm_product_gpu = {multiply};
