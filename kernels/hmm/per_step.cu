/* Baum-Welch's posteriors and expected transitions, whose steps are independent after the sweeps.
 */
#include "kernels/hmm/device.cuh"

enum { THREADS = 128 };

static __device__ gp_extended quotient(gp_extended numerator, gp_extended denominator)
{
    return denominator.mantissa > 0 ? gp_extend(numerator.mantissa / denominator.mantissa,
                                                numerator.exponent - denominator.exponent)
                                    : gp_extended{0, -INFINITY};
}

static __device__ gp_extended group_sum(gp_extended sum, int group)
{
    for (int distance = 1; distance < group; distance *= 2) {
        const gp_extended other = {__shfl_xor_sync(GP_FULL_MASK, sum.mantissa, distance),
                                   __shfl_xor_sync(GP_FULL_MASK, sum.exponent, distance)};
        gp_extended_add_product(&sum, other, gp_extended{1, 0});
    }
    return gp_extended_normalize(sum);
}

/* The expected count of state i at one step and j at the next is before[i] A[i][j] after[j]; see
 * lib/jobs/hmm/train/counts.c. Each step is handled by `group` lanes. */
static __global__ void compute_posteriors(const __grid_constant__ gp_hmm_gpu_job job,
                                          const __grid_constant__ gp_hmm_gpu_counts counts,
                                          int group)
{
    const int states = job.chain.states;
    for (size_t first = gp_thread_index() / 32 * (32 / group); first < counts.length;
         first += gp_thread_count() / group) {
        const size_t at = first + threadIdx.x % 32 / group;
        const int end = at < counts.length ? states : 0;
        const gp_extended zero = {0, -INFINITY};
        gp_extended predicted = zero;
        gp_extended leaving = zero;
        gp_extended total = zero;
        for (int state = threadIdx.x % group; state < end; state += group) {
            const gp_extended forward = gp_hmm_decode(counts.rows[0][at * states + state]);
            const gp_extended alpha =
                gp_extended_product(forward, gp_exact_emission(job, at, state));
            gp_extended_add_product(&predicted, forward, gp_extended{1, 0});
            gp_extended_add_product(&leaving, alpha, gp_extend(counts.row_sums[state], 0));
            gp_extended_add_product(&total, alpha,
                                    gp_hmm_decode(counts.rows[1][at * states + state]));
        }
        predicted = group_sum(predicted, group);
        leaving = group_sum(leaving, group);
        total = group_sum(total, group);
        for (int state = threadIdx.x % group; state < end; state += group) {
            const size_t index = at * states + state;
            const gp_extended forward = gp_hmm_decode(counts.rows[0][index]);
            const gp_extended alpha =
                gp_extended_product(forward, gp_exact_emission(job, at, state));
            const gp_extended smoothed =
                quotient(gp_extended_product(alpha, gp_hmm_decode(counts.rows[1][index])), total);
            const gp_extended before = quotient(alpha, leaving);
            const gp_extended after =
                counts.is_first[at] ? zero
                                    : quotient(gp_extended_product(smoothed, predicted), forward);
            if (before.exponent > GP_HMM_MAX_PAIR_EXPONENT ||
                after.exponent > GP_HMM_MAX_PAIR_EXPONENT) {
                *counts.out_of_range = 1;
            }
            counts.smoothed[index] = gp_to_double(smoothed, 0);
            counts.before[index] = gp_to_double(before, 0);
            counts.after[index] = gp_to_double(after, 0);
        }
    }
}

static __device__ size_t panel_of(const gp_hmm_chain &chain, size_t entry)
{
    size_t panel = 0;
    for (size_t past = (chain.stride + GP_HMM_PANEL - 1) / GP_HMM_PANEL; past - panel > 1;) {
        const size_t middle = (panel + past) / 2;
        (chain.panels.starts[middle] <= entry ? panel : past) = middle;
    }
    return panel;
}

static __global__ void count_pairs(const __grid_constant__ gp_hmm_chain chain,
                                   const __grid_constant__ gp_hmm_gpu_counts counts)
{
    const size_t states = chain.states;
    for (size_t index = gp_thread_index(); index < counts.parts * counts.entries;
         index += gp_thread_count()) {
        const size_t part = index / counts.entries;
        const double *before = counts.before + chain.panels.rows[index % counts.entries];
        const double *after =
            counts.after + panel_of(chain, index % counts.entries) * GP_HMM_PANEL + states;
        const size_t end = (counts.length - 1) * (part + 1) / counts.parts;
        double sums[GP_HMM_PANEL] = {};
#pragma unroll 4
        for (size_t at = (counts.length - 1) * part / counts.parts; at < end; at++) {
            GP_UNROLL
            for (int column = 0; column < GP_HMM_PANEL; column++) {
                sums[column] = fma(before[at * states], after[at * states + column], sums[column]);
            }
        }
        GP_UNROLL
        for (int column = 0; column < GP_HMM_PANEL; column++) {
            counts.pairs[index * GP_HMM_PANEL + column] = sums[column];
        }
    }
}

static uint64_t blocks_for(size_t threads)
{
    return (threads + THREADS - 1) / THREADS;
}

static int count(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job,
                 const gp_hmm_gpu_counts *counts)
{
    int group = 1;
    while (group < 32 && 4 * group < job->chain.states) {
        group *= 2;
    }
    GP_CUDA_TRY(gp_launch(gpu, compute_posteriors, blocks_for(counts->length * group), THREADS, 0,
                          *job, *counts, group));
    return gp_launch(gpu, count_pairs, blocks_for(counts->parts * counts->entries), THREADS, 0,
                     job->chain, *counts);
}

const gp_hmm_step_launchers gp_hmm_step_gpu = {count};
