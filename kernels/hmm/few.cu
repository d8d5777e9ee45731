/* Models with few states: a thread keeps a whole vector in registers, and A comes from the constant
 * bank. S is the stride. */
#include "kernels/hmm/device.cuh"

enum { THREADS = 64, WORD = 8 };

template <int S> struct matrix {
    double at[S][S];
};

template <int S> static matrix<S> unpack_panels(const double *panels)
{
    matrix<S> unpacked;
    for (int from = 0; from < S; from++) {
        for (int to = 0; to < S; to++) {
            unpacked.at[from][to] =
                panels[(to / GP_HMM_PANEL * S + from) * GP_HMM_PANEL + to % GP_HMM_PANEL];
        }
    }
    return unpacked;
}

/* The next WORD symbols, the first in the low byte. */
static __device__ uint64_t load_symbols(const uint8_t *at, int direction)
{
    const uintptr_t address = (uintptr_t)(direction > 0 ? at : at - (WORD - 1));
    const uint64_t *aligned = (const uint64_t *)(address & ~(uintptr_t)(WORD - 1));
    const int shift = 8 * (address % WORD);
    const uint64_t word = __ldg(aligned) >> shift | __ldg(aligned + 1) << 1 << (63 - shift);
    return direction > 0
               ? word
               : gp_join_words(__byte_perm(word >> 32, 0, 0x0123), __byte_perm(word, 0, 0x0123));
}

template <int S> static __device__ void load_row(const double *row, double (&values)[S])
{
    GP_UNROLL
    for (int state = 0; state < S; state += 2) {
        const double2 pair = *(const double2 *)(row + state);
        values[state] = pair.x;
        values[state + 1] = pair.y;
    }
}

/* Calls step(factors, at) for each step of a run. */
template <int S, typename Step>
static __device__ __forceinline__ void walk(const gp_hmm_card_job &job, const double *table,
                                            int64_t at, uint32_t length, Step step)
{
    const int direction = job.chain.direction;
    const uint8_t *symbols = job.job.steps.symbols;
    double factors[S];
    if (!symbols) {
        for (; length > 0; length--, at += direction) {
            load_row(job.factors + at * S, factors);
            step(factors, at);
        }
        return;
    }
    uint64_t word = load_symbols(symbols + at, direction);
    for (; length >= WORD; length -= WORD) {
        const uint64_t next = load_symbols(symbols + at + WORD * direction, direction);
        GP_UNROLL
        for (int index = 0; index < WORD; index++, at += direction) {
            load_row(table + (unsigned)(word >> 8 * index & 255) * S, factors);
            step(factors, at);
        }
        word = next;
    }
    for (; length > 0; length--, at += direction, word >>= 8) {
        load_row(table + (unsigned)(word & 255) * S, factors);
        step(factors, at);
    }
}

template <int S> struct summer {
    double vector[S];
    double weighted[S];
    double scale = 1;
    int excess = 0; /* a run is too short for this to overflow */
    gp_watch watch;

    __device__ void start()
    {
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            watch.top = max(watch.top, __double2hiint(vector[state]));
        }
    }

    __device__ void step(const matrix<S> &transitions, const double (&factors)[S])
    {
        scale = gp_scale_for(watch.top);
        excess += gp_excess(watch.top);
        watch.top = GP_LOW_WORD;
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            weighted[state] = vector[state] * factors[state];
        }
        GP_UNROLL
        for (int to = 0; to < S; to++) {
            double sum = weighted[0] * transitions.at[0][to];
            GP_UNROLL
            for (int from = 1; from < S; from++) {
                sum = fma(weighted[from], transitions.at[from][to], sum);
            }
            vector[to] = sum * scale;
            watch.see(vector[to]);
        }
    }
};

static __device__ void share_table(const gp_hmm_card_job &job, double *table)
{
    for (int index = threadIdx.x; index < job.chain.symbols * job.chain.stride;
         index += blockDim.x) {
        table[index] = job.factors[index];
    }
    __syncthreads();
}

template <int S>
static __device__ void store_row(double *row, int states, const double (&values)[S])
{
    GP_UNROLL
    for (int state = 0; state < S; state += 2) {
        if (states == S) {
            *(double2 *)(row + state) = make_double2(values[state], values[state + 1]);
        } else if (state < states) {
            row[state] = values[state];
            row[min(state + 1, states - 1)] =
                state + 1 < states ? values[state + 1] : values[state];
        }
    }
}

template <int S>
static __global__ void sum_runs(const __grid_constant__ gp_hmm_card_job job,
                                const __grid_constant__ matrix<S> transitions)
{
    extern __shared__ __align__(16) double table[];
    const gp_hmm_trail &trail = job.job.trail;
    share_table(job, table);
    for (size_t index = gp_thread_index(); index < job.job.count; index += gp_thread_count()) {
        const gp_hmm_run run = job.job.runs[index];
        summer<S> sums;
        double power = 0;
        double total = 0;
        load_row(job.job.vectors + (size_t)run.from * S, sums.vector);
        sums.start();
        walk<S>(job, table, run.first, run.length, [&](const double(&factors)[S], int64_t at) {
            if (trail.rows) {
                store_row(trail.rows + at * job.chain.states, job.chain.states, sums.vector);
            }
            if (trail.powers) {
                trail.powers[at] = power + sums.excess;
            }
            if (job.powers) {
                power += job.powers[at];
            }
            sums.step(transitions, factors);
        });
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            total += sums.weighted[state];
        }
        if (run.to >= 0) {
            store_row(job.job.vectors + (size_t)run.to * S, S, sums.vector);
        }
        total *= sums.scale;
        job.job.results[index] = {power + sums.excess, total,
                                  sums.watch.unsafe() || gp_hmm_is_unsafe(total)};
    }
}

template <int S> struct chooser {
    double vector[S];
    double weighted[S];

    __device__ void step(const matrix<S> &transitions, const double (&scores)[S], uint16_t *links,
                         int states)
    {
        double top = -INFINITY;
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            weighted[state] = vector[state] + scores[state];
        }
        GP_UNROLL
        for (int to = 0; to < S; to++) {
            int link = 0;
            vector[to] = weighted[0] + transitions.at[0][to];
            GP_UNROLL
            for (int from = 1; from < S; from++) {
                const double score = weighted[from] + transitions.at[from][to];
                link = score > vector[to] ? from : link;
                vector[to] = gp_larger(score, vector[to]);
            }
            if (links && to < states) {
                links[to] = (uint16_t)link;
            }
            top = gp_larger(vector[to], top);
        }
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            vector[state] -= top > -INFINITY ? top : 0;
        }
    }
};

template <int S>
static __global__ void choose_runs(const __grid_constant__ gp_hmm_card_job job,
                                   const __grid_constant__ matrix<S> transitions)
{
    extern __shared__ __align__(16) double table[];
    const int states = job.chain.states;
    uint16_t *const links = job.job.trail.links;
    share_table(job, table);
    for (size_t index = gp_thread_index(); index < job.job.count; index += gp_thread_count()) {
        const gp_hmm_run run = job.job.runs[index];
        chooser<S> paths;
        double top = -INFINITY;
        int best = -1;
        load_row(job.job.vectors + (size_t)run.from * S, paths.vector);
        walk<S>(job, table, run.first, run.length, [&](const double(&scores)[S], int64_t at) {
            paths.step(transitions, scores, links ? links + at * states : nullptr, states);
        });
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            best = paths.weighted[state] > top ? state : best;
            top = gp_larger(paths.weighted[state], top);
        }
        if (run.to >= 0) {
            store_row(job.job.vectors + (size_t)run.to * S, S, paths.vector);
        }
        job.job.results[index] = {0, (double)best, false};
    }
}

/* row = row * matrix, where entry(from, to) gives the matrix. */
template <int S, typename Entry> static __device__ void multiply_row(gp_wide *row, Entry entry)
{
    gp_wide sums[S];
    GP_UNROLL
    for (int to = 0; to < S; to++) {
        sums[to] = {0, -INFINITY};
    }
    for (int from = 0; from < S; from++) {
        const gp_wide left = row[from];
        GP_UNROLL
        for (int to = 0; to < S; to++) {
            gp_wide_add_product(&sums[to], left, entry(from, to));
        }
    }
    GP_UNROLL
    for (int to = 0; to < S; to++) {
        row[to] = gp_wide_settle(sums[to]);
    }
}

/* Row `start` of the matrix of some steps, with exponents all the way. */
template <int S>
static __device__ __noinline__ void redo_row(const gp_hmm_card_job &job, int64_t at,
                                             uint32_t length, int start, gp_wide *row)
{
    const gp_hmm_chain &chain = job.chain;
    const int states = chain.states;
    for (int state = 0; state < S; state++) {
        row[state] = gp_widen(state == start, 0);
    }
    for (; length > 0; length--, at += chain.direction) {
        for (int state = 0; state < states; state++) {
            row[state] = gp_wide_product(row[state], gp_wide_factor(job, at, state));
        }
        multiply_row<S>(row, [&](int from, int to) {
            const int index = chain.direction > 0 ? from * states + to : to * states + from;
            return gp_widen(from < states && to < states ? chain.transitions[index] : 0, 0);
        });
    }
}

/* Returns the power that the steps' factors left out. */
template <int S>
static __device__ double make_row(const gp_hmm_card_job &job, const matrix<S> &transitions,
                                  const double *table, int64_t first, uint32_t length, int start,
                                  gp_wide *row)
{
    summer<S> sums;
    double power = 0;
    GP_UNROLL
    for (int state = 0; state < S; state++) {
        sums.vector[state] = state == start ? 0x1p700 : 0;
    }
    sums.start();
    walk<S>(job, table, first, length, [&](const double(&factors)[S], int64_t at) {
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
        redo_row<S>(job, first, length, start, row);
    }
    return power;
}

/* A block cuts its run into chunks, gives each row of each chunk's matrix a thread, and joins the
 * matrices in a tree. */
template <int S>
static __global__ void __launch_bounds__(GP_HMM_PRODUCT_THREADS)
    multiply_runs(const __grid_constant__ gp_hmm_card_job job,
                  const __grid_constant__ matrix<S> transitions, gp_wide *products)
{
    enum { CHUNKS = GP_HMM_PRODUCT_THREADS / S };
    extern __shared__ __align__(16) double table[];
    __shared__ gp_wide rows[CHUNKS][S][S];
    __shared__ double powers[CHUNKS];
    const int chunk = threadIdx.x / S;
    const int start = threadIdx.x % S;
    share_table(job, table);
    for (size_t index = blockIdx.x; index < job.job.count; index += gridDim.x) {
        const gp_hmm_run run = job.job.runs[index];
        const uint32_t before = (uint64_t)(run.length - 1) * chunk / CHUNKS;
        const uint32_t length = (uint64_t)(run.length - 1) * (chunk + 1) / CHUNKS - before;
        double power =
            make_row<S>(job, transitions, table, run.first + (int64_t)before * job.chain.direction,
                        length, start, rows[chunk][start]);
        for (int distance = 1; distance < CHUNKS; distance *= 2) {
            if (start == 0 && chunk % (2 * distance) == distance) {
                powers[chunk] = power;
            }
            __syncthreads();
            if (chunk % (2 * distance) == 0) {
                multiply_row<S>(rows[chunk][start],
                                [&](int from, int to) { return rows[chunk + distance][from][to]; });
                power += powers[chunk + distance];
            }
        }
        for (int to = 0; to < S && chunk == 0; to++) {
            products[(index * S + start) * S + to] = rows[0][start][to];
        }
        if (threadIdx.x == 0) {
            job.job.results[index] = {power, 0, false};
        }
        __syncthreads();
    }
}

template <int S>
static int launch(const gp_card *card, const gp_hmm_card_job *job, gp_wide *products)
{
    const matrix<S> transitions = unpack_panels<S>(job->host_panels);
    const size_t table_bytes = job->chain.symbols * S * sizeof(double);
    if (products) {
        return gp_launch(card, multiply_runs<S>, job->job.count, GP_HMM_PRODUCT_THREADS,
                         table_bytes, *job, transitions, products);
    }
    return gp_launch(card, job->chain.best ? choose_runs<S> : sum_runs<S>,
                     (job->job.count + THREADS - 1) / THREADS, THREADS, table_bytes, *job,
                     transitions);
}

static int multiply(const gp_card *card, const gp_hmm_card_job *job, gp_wide *products)
{
    const int stride = job->chain.stride;
    return (stride == 2 ? launch<2> : stride == 4 ? launch<4> : launch<8>)(card, job, products);
}

static int advance(const gp_card *card, const gp_hmm_card_job *job)
{
    return multiply(card, job, nullptr);
}

const gp_hmm_few_launchers gp_hmm_few_gpu = {advance, multiply};
