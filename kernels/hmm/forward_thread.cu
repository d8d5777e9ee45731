/* The forward and Viterbi recurrences of hmm.h for up to 8 states, with one thread per chunk. */
#include "kernels/hmm/forward_thread.cuh"

enum { THREADS = 64 };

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
static __global__ void forward_chunks(const __grid_constant__ gp_hmm_gpu_job job,
                                      const __grid_constant__ gp_small_matrix<S> transitions)
{
    extern __shared__ __align__(16) double table[];
    const gp_hmm_trellis &trellis = job.job.trellis;
    gp_load_shared_table(job, table);
    for (size_t index = gp_thread_index(); index < job.job.count; index += gp_thread_count()) {
        const gp_hmm_chunk chunk = job.job.chunks[index];
        gp_forward_vector<S> sums;
        double power = 0;
        double total = 0;
        gp_load_row(job.job.vectors + (size_t)chunk.from * S, sums.vector);
        sums.start();
        gp_for_each_step<S>(
            job, table, chunk.first, chunk.length, [&](const double(&emissions)[S], int64_t at) {
                if (trellis.rows) {
                    store_row(trellis.rows + at * job.chain.states, job.chain.states, sums.vector);
                }
                if (trellis.powers) {
                    trellis.powers[at] = power + sums.excess;
                }
                if (job.powers) {
                    power += job.powers[at];
                }
                sums.step(transitions, emissions);
            });
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            total += sums.weighted[state];
        }
        if (chunk.to >= 0) {
            store_row(job.job.vectors + (size_t)chunk.to * S, S, sums.vector);
        }
        total *= sums.scale;
        job.job.results[index] = {power + sums.excess, total,
                                  sums.range.underflow() || gp_hmm_underflows(total)};
    }
}

template <int S> struct viterbi_vector {
    double vector[S];
    double weighted[S];

    /* Returns the packed backpointers. */
    __device__ uint32_t step(const gp_small_matrix<S> &transitions, const double (&scores)[S])
    {
        uint32_t packed = 0;
        double top = -INFINITY;
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            weighted[state] = vector[state] + scores[state];
        }
        GP_UNROLL
        for (int to = 0; to < S; to++) {
            int backpointer = 0;
            vector[to] = weighted[0] + transitions.at[0][to];
            GP_UNROLL
            for (int from = 1; from < S; from++) {
                const double score = weighted[from] + transitions.at[from][to];
                backpointer = score > vector[to] ? from : backpointer;
                vector[to] = gp_larger(score, vector[to]);
            }
            packed |= (uint32_t)backpointer << 4 * to;
            top = gp_larger(vector[to], top);
        }
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            vector[state] -= top > -INFINITY ? top : 0;
        }
        return packed;
    }
};

template <int S>
static __global__ void viterbi_chunks(const __grid_constant__ gp_hmm_gpu_job job,
                                      const __grid_constant__ gp_small_matrix<S> transitions)
{
    extern __shared__ __align__(16) double table[];
    uint32_t *const backpointers = (uint32_t *)job.job.trellis.backpointers;
    gp_load_shared_table(job, table);
    for (size_t index = gp_thread_index(); index < job.job.count; index += gp_thread_count()) {
        const gp_hmm_chunk chunk = job.job.chunks[index];
        viterbi_vector<S> paths;
        double top = -INFINITY;
        int best = -1;
        gp_load_row(job.job.vectors + (size_t)chunk.from * S, paths.vector);
        gp_for_each_step<S>(job, table, chunk.first, chunk.length,
                            [&](const double(&scores)[S], int64_t at) {
                                const uint32_t packed = paths.step(transitions, scores);
                                if (backpointers) {
                                    backpointers[at] = packed;
                                }
                            });
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            best = paths.weighted[state] > top ? state : best;
            top = gp_larger(paths.weighted[state], top);
        }
        if (chunk.to >= 0) {
            store_row(job.job.vectors + (size_t)chunk.to * S, S, paths.vector);
        }
        job.job.results[index] = {0, (double)best, false};
    }
}

template <int S> static int launch(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    return gp_launch(gpu, job->chain.viterbi ? viterbi_chunks<S> : forward_chunks<S>,
                     (job->job.count + THREADS - 1) / THREADS, THREADS,
                     job->chain.symbols * S * sizeof(double), *job,
                     gp_unpack_panels<S>(job->host_panels));
}

static int advance(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job)
{
    const int stride = job->chain.stride;
    return (stride == 2 ? launch<2> : stride == 4 ? launch<4> : launch<8>)(gpu, job);
}

const gp_hmm_launchers gp_hmm_thread_gpu = {advance, nullptr, nullptr};
