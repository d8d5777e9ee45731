/* The forward step of hmm.h for up to 8 states. A thread keeps a whole state vector in registers,
 * and A comes from the constant bank. S is the stride. */
#pragma once

#include "kernels/hmm/device.cuh"

enum { GP_SYMBOLS_PER_LOAD = 8 };

template <int S> struct gp_small_matrix {
    double at[S][S];
};

template <int S> static gp_small_matrix<S> gp_unpack_panels(const double *panels)
{
    gp_small_matrix<S> unpacked;
    for (int from = 0; from < S; from++) {
        for (int to = 0; to < S; to++) {
            unpacked.at[from][to] =
                panels[(to / GP_HMM_PANEL * S + from) * GP_HMM_PANEL + to % GP_HMM_PANEL];
        }
    }
    return unpacked;
}

/* The next GP_SYMBOLS_PER_LOAD symbols, the first in the low byte. */
__device__ inline uint64_t gp_load_symbols(const uint8_t *at, int increment)
{
    const uintptr_t address = (uintptr_t)(increment > 0 ? at : at - (GP_SYMBOLS_PER_LOAD - 1));
    const uint64_t *aligned = (const uint64_t *)(address & ~(uintptr_t)(GP_SYMBOLS_PER_LOAD - 1));
    const int shift = 8 * (address % GP_SYMBOLS_PER_LOAD);
    const uint64_t word = __ldg(aligned) >> shift | __ldg(aligned + 1) << 1 << (63 - shift);
    return increment > 0
               ? word
               : gp_join_words(__byte_perm(word >> 32, 0, 0x0123), __byte_perm(word, 0, 0x0123));
}

template <int S> static __device__ void gp_load_row(const double *row, double (&values)[S])
{
    GP_UNROLL
    for (int state = 0; state < S; state += 2) {
        const double2 pair = *(const double2 *)(row + state);
        values[state] = pair.x;
        values[state + 1] = pair.y;
    }
}

/* Loads take far longer than steps, so those of BATCH steps are started together. */
template <int S, int BATCH, typename Step>
static __device__ __forceinline__ void gp_for_each_value(const gp_hmm_gpu_job &job, int64_t &at,
                                                         uint32_t &length, Step step)
{
    const int increment = job.chain.increment;
    for (; length >= BATCH; length -= BATCH) {
        double emissions[BATCH][S];
        double powers[BATCH];
        GP_UNROLL
        for (int index = 0; index < BATCH; index++) {
            gp_load_row(job.emissions + (at + index * increment) * S, emissions[index]);
            powers[index] = job.powers[at + index * increment];
        }
        GP_UNROLL
        for (int index = 0; index < BATCH; index++, at += increment) {
            step(emissions[index], powers[index], at);
        }
    }
}

/* Calls step(emissions, power, at) for each step of a chunk. The emissions are over 2^power. */
template <int S, int BATCH, typename Step>
static __device__ __forceinline__ void gp_for_each_step(const gp_hmm_gpu_job &job,
                                                        const double *table, int64_t at,
                                                        uint32_t length, Step step)
{
    const int increment = job.chain.increment;
    const uint8_t *symbols = job.job.steps.symbols;
    double emissions[S];
    if (!symbols) {
        gp_for_each_value<S, BATCH>(job, at, length, step);
        gp_for_each_value<S, 1>(job, at, length, step);
        return;
    }
    /* The power is -0, whose addition compiles to nothing. */
    uint64_t word = gp_load_symbols(symbols + at, increment);
    for (; length >= GP_SYMBOLS_PER_LOAD; length -= GP_SYMBOLS_PER_LOAD) {
        const uint64_t next =
            gp_load_symbols(symbols + at + GP_SYMBOLS_PER_LOAD * increment, increment);
        GP_UNROLL
        for (int index = 0; index < GP_SYMBOLS_PER_LOAD; index++, at += increment) {
            gp_load_row(table + (unsigned)(word >> 8 * index & 255) * S, emissions);
            step(emissions, -0.0, at);
        }
        word = next;
    }
    for (; length > 0; length--, at += increment, word >>= 8) {
        gp_load_row(table + (unsigned)(word & 255) * S, emissions);
        step(emissions, -0.0, at);
    }
}

template <int S> struct gp_forward_vector {
    double vector[S];
    double weighted[S];
    double scale = 1;
    int excess = 0; /* the exponent scaled out so far; a chunk is too short to overflow it */
    gp_range_tracker range;

    __device__ void start()
    {
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            range.top = max(range.top, __double2hiint(vector[state]));
        }
    }

    __device__ void step(const gp_small_matrix<S> &transitions, const double (&emissions)[S])
    {
        scale = gp_scale_for(range.top);
        excess += gp_excess(range.top);
        range.top = GP_LOW_HIWORD;
        GP_UNROLL
        for (int state = 0; state < S; state++) {
            weighted[state] = vector[state] * emissions[state];
        }
        GP_UNROLL
        for (int to = 0; to < S; to++) {
            double sum = weighted[0] * transitions.at[0][to];
            GP_UNROLL
            for (int from = 1; from < S; from++) {
                sum = fma(weighted[from], transitions.at[from][to], sum);
            }
            vector[to] = sum * scale;
            range.update(vector[to]);
        }
    }
};

__device__ inline void gp_load_shared_table(const gp_hmm_gpu_job &job, double *table)
{
    for (int index = threadIdx.x; index < job.chain.symbols * job.chain.stride;
         index += blockDim.x) {
        table[index] = job.emissions[index];
    }
    __syncthreads();
}
