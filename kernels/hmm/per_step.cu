/* The work on a window that has no order in time: likelihoods before the sweeps, counts after. */
#include "kernels/hmm/device.cuh"

enum { THREADS = 128 };

static __global__ void emit_steps(const __grid_constant__ gp_hmm_chain chain, const double *values,
                                  size_t length, double *factors, double *powers)
{
    for (size_t at = gp_thread_index(); at < length; at += gp_thread_count()) {
        double *row = factors + at * chain.stride;
        powers[at] = gp_hmm_emit_logs(&chain, values + at * chain.emitter.width, row);
        for (int state = 0; state < chain.stride && !chain.best; state++) {
            row[state] = gp_hmm_factor_of_log(row[state]);
        }
    }
}

static int emit(const gp_gpu_properties *gpu, const gp_hmm_chain *chain, const double *values,
                size_t length, double *factors, double *powers)
{
    return gp_launch(gpu, emit_steps, (length + THREADS - 1) / THREADS, THREADS, 0, *chain, values,
                     length, factors, powers);
}

static __device__ gp_wide quotient(gp_wide above, gp_wide below)
{
    return below.mantissa > 0
               ? gp_widen(above.mantissa / below.mantissa, above.exponent - below.exponent)
               : gp_wide{0, -INFINITY};
}

static __device__ gp_wide team_sum(gp_wide sum, int team)
{
    for (int distance = 1; distance < team; distance *= 2) {
        const gp_wide other = {__shfl_xor_sync(GP_WHOLE_WARP, sum.mantissa, distance),
                               __shfl_xor_sync(GP_WHOLE_WARP, sum.exponent, distance)};
        gp_wide_add_product(&sum, other, gp_wide{1, 0});
    }
    return gp_wide_settle(sum);
}

/* The count of i at one step and j at the next is before[i] A[i][j] after[j], as
 * lib/jobs/hmm/train/counts.c tells. A team of lanes takes each step. */
static __global__ void weigh_steps(const __grid_constant__ gp_hmm_gpu_job job,
                                   const __grid_constant__ gp_hmm_tally tally, int team)
{
    const int states = job.chain.states;
    for (size_t first = gp_thread_index() / 32 * (32 / team); first < tally.length;
         first += gp_thread_count() / team) {
        const size_t at = first + threadIdx.x % 32 / team;
        const int end = at < tally.length ? states : 0;
        const gp_wide zero = {0, -INFINITY};
        gp_wide predicted = zero;
        gp_wide leaving = zero;
        gp_wide whole = zero;
        for (int state = threadIdx.x % team; state < end; state += team) {
            const gp_wide forward = gp_hmm_unpack(tally.rows[0][at * states + state]);
            const gp_wide alpha = gp_wide_product(forward, gp_wide_factor(job, at, state));
            gp_wide_add_product(&predicted, forward, gp_wide{1, 0});
            gp_wide_add_product(&leaving, alpha, gp_widen(tally.row_sums[state], 0));
            gp_wide_add_product(&whole, alpha, gp_hmm_unpack(tally.rows[1][at * states + state]));
        }
        predicted = team_sum(predicted, team);
        leaving = team_sum(leaving, team);
        whole = team_sum(whole, team);
        for (int state = threadIdx.x % team; state < end; state += team) {
            const size_t index = at * states + state;
            const gp_wide forward = gp_hmm_unpack(tally.rows[0][index]);
            const gp_wide alpha = gp_wide_product(forward, gp_wide_factor(job, at, state));
            const gp_wide smoothed =
                quotient(gp_wide_product(alpha, gp_hmm_unpack(tally.rows[1][index])), whole);
            const gp_wide before = quotient(alpha, leaving);
            const gp_wide after =
                tally.opens[at] ? zero : quotient(gp_wide_product(smoothed, predicted), forward);
            if (before.exponent > GP_HMM_PLAIN_PAIR || after.exponent > GP_HMM_PLAIN_PAIR) {
                *tally.too_wide = 1;
            }
            tally.smoothed[index] = gp_narrow(smoothed, 0);
            tally.before[index] = gp_narrow(before, 0);
            tally.after[index] = gp_narrow(after, 0);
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

static __global__ void pair_steps(const __grid_constant__ gp_hmm_chain chain,
                                  const __grid_constant__ gp_hmm_tally tally)
{
    const size_t states = chain.states;
    for (size_t index = gp_thread_index(); index < tally.chunks * tally.entries;
         index += gp_thread_count()) {
        const size_t chunk = index / tally.entries;
        const double *before = tally.before + chain.panels.rows[index % tally.entries];
        const double *after =
            tally.after + panel_of(chain, index % tally.entries) * GP_HMM_PANEL + states;
        const size_t end = (tally.length - 1) * (chunk + 1) / tally.chunks;
        double sums[GP_HMM_PANEL] = {};
#pragma unroll 4
        for (size_t at = (tally.length - 1) * chunk / tally.chunks; at < end; at++) {
            GP_UNROLL
            for (int column = 0; column < GP_HMM_PANEL; column++) {
                sums[column] = fma(before[at * states], after[at * states + column], sums[column]);
            }
        }
        GP_UNROLL
        for (int column = 0; column < GP_HMM_PANEL; column++) {
            tally.pairs[index * GP_HMM_PANEL + column] = sums[column];
        }
    }
}

static __global__ void count_steps(const __grid_constant__ gp_hmm_gpu_job job,
                                   const __grid_constant__ gp_hmm_tally tally)
{
    const size_t states = job.chain.states;
    const size_t width = job.chain.emitter.width;
    const gp_hmm_steps &steps = job.job.steps;
    for (size_t index = gp_thread_index(); index < tally.chunks * tally.columns * states;
         index += gp_thread_count()) {
        const size_t column = index / states % tally.columns;
        const size_t chunk = index / states / tally.columns;
        const size_t first = tally.length * chunk / tally.chunks;
        const size_t count = tally.length * (chunk + 1) / tally.chunks - first;
        const double *weights = tally.smoothed + first * states + index % states;
        const bool is_initial = column + 1 == tally.columns;
        if (!is_initial && !steps.symbols) {
            tally.moments[index] = gp_hmm_moments_of(
                weights, states, steps.values + first * width + column, width, count);
            continue;
        }
        const uint8_t *marks = (is_initial ? tally.opens : steps.symbols) + first;
        double weight = 0;
#pragma unroll 4
        for (size_t step = 0; step < count; step++) {
            weight += marks[step] == (is_initial ? 1 : column) ? weights[step * states] : 0;
        }
        tally.moments[index] = {weight, 0, 0};
    }
}

static uint64_t blocks_for(size_t threads)
{
    return (threads + THREADS - 1) / THREADS;
}

static int tally(const gp_gpu_properties *gpu, const gp_hmm_gpu_job *job, const gp_hmm_tally *tally)
{
    int team = 1;
    while (team < 32 && 4 * team < job->chain.states) {
        team *= 2;
    }
    GP_CUDA_TRY(gp_launch(gpu, weigh_steps, blocks_for(tally->length * team), THREADS, 0, *job,
                          *tally, team));
    GP_CUDA_TRY(gp_launch(gpu, pair_steps, blocks_for(tally->chunks * tally->entries), THREADS, 0,
                          job->chain, *tally));
    return gp_launch(gpu, count_steps,
                     blocks_for(tally->chunks * tally->columns * job->chain.states), THREADS, 0,
                     *job, *tally);
}

const gp_hmm_step_launchers gp_hmm_step_gpu = {emit, tally};
