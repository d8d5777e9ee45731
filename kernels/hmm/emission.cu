/* The densities and statistics of emission.h on the GPU. */
#include "kernels/common/launch.cuh"
#include "kernels/hmm/emission_gpu.h"

enum { THREADS = GP_HMM_EMISSION_BLOCK, MIN_PART = 32 };

/* No more threads than the emitter has scratch for. */
static uint64_t blocks_for(const gp_hmm_emitter *emitter, size_t threads)
{
    return (min(threads, gp_hmm_emission_threads(emitter)) + THREADS - 1) / THREADS;
}

static __global__ void compute_emissions(const __grid_constant__ gp_hmm_chain chain,
                                         const double *values, size_t length, double *emissions,
                                         double *logs, double *powers)
{
    for (size_t at = gp_thread_index(); at < length; at += gp_thread_count()) {
        double *row = emissions + at * chain.stride;
        powers[at] = gp_hmm_scaled_logs(&chain, values + at * chain.emitter.width, row);
        for (int state = 0; state < chain.stride && !chain.viterbi; state++) {
            const double factor = gp_hmm_floored_exp(row[state]);
            if (factor == GP_HMM_FLOOR) {
                logs[at * chain.stride + state] = row[state];
            }
            row[state] = factor;
        }
    }
}

static int emit(const gp_gpu_properties *gpu, const gp_hmm_chain *chain, const double *values,
                size_t length, double *emissions, double *logs, double *powers)
{
    return gp_launch(gpu, compute_emissions, blocks_for(&chain->emitter, length), THREADS, 0,
                     *chain, values, length, emissions, logs, powers);
}

/* A thread sums one state's statistics over every `parts`th step, so that reads are coalesced. */
static __global__ void sum_parts(const __grid_constant__ gp_hmm_emitter emitter,
                                 const __grid_constant__ gp_hmm_gpu_statistics job, size_t parts)
{
    const size_t states = emitter.states;
    for (size_t index = gp_thread_index(); index < parts * states; index += gp_thread_count()) {
        const int state = index % states;
        double *sums = job.partial_sums + index / states * (emitter.statistic_count + 1) * states;
        double initial = 0;
        for (size_t at = index / states; at < job.length; at += parts) {
            const double *weight = job.weights + at * states + state;
            initial += job.is_first[at] ? *weight : 0;
            if (job.steps.symbols && job.steps.symbols[at] < emitter.statistic_count) {
                sums[job.steps.symbols[at] * states + state] += *weight;
            }
            for (int term = 0; term < emitter.term_count && !job.steps.symbols; term++) {
                const double *values =
                    job.steps.values + at * emitter.width + emitter.terms[term].column;
                const gp_hmm_items items = {&emitter, &emitter.terms[term], values, 1, state, 1};
                gp_hmm_sum_term(&items, weight, sums);
            }
        }
        sums[emitter.statistic_count * states + state] = initial;
    }
}

/* A block adds up one statistic's parts, in a fixed order. */
static __global__ void add_parts(const double *partial_sums, size_t parts, size_t count,
                                 double *sums)
{
    __shared__ double totals[THREADS];
    for (size_t index = blockIdx.x; index < count; index += gridDim.x) {
        double total = 0;
#pragma unroll 8
        for (size_t part = threadIdx.x; part < parts; part += THREADS) {
            total += partial_sums[part * count + index];
        }
        totals[threadIdx.x] = total;
        for (int half = THREADS / 2; half > 0; half /= 2) {
            __syncthreads();
            if (threadIdx.x < half) {
                totals[threadIdx.x] += totals[threadIdx.x + half];
            }
        }
        if (threadIdx.x == 0) {
            sums[index] = totals[0];
        }
        __syncthreads();
    }
}

static int accumulate(const gp_gpu_properties *gpu, const gp_hmm_emitter *emitter,
                      const gp_hmm_gpu_statistics *job)
{
    const size_t parts = min(gp_hmm_statistic_parts(emitter), job->length / MIN_PART + 1);
    const size_t count = (emitter->statistic_count + 1) * emitter->states;
    GP_CUDA_TRY(cudaMemsetAsync(job->partial_sums, 0, parts * count * sizeof(double)));
    GP_CUDA_TRY(gp_launch(gpu, sum_parts, blocks_for(emitter, parts * emitter->states), THREADS, 0,
                          *emitter, *job, parts));
    return gp_launch(gpu, add_parts, count, THREADS, 0, job->partial_sums, parts, count, job->sums);
}

const gp_hmm_emission_launchers gp_hmm_emission_gpu = {emit, accumulate};
