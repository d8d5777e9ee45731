/* Emission likelihoods for the CPU kernels, which keep another stretch of time in each SIMD lane.
 */
#pragma once

#include "kernels/hmm/simd.h"

/* Transposes a square of GP_LANES vectors: pairs of entries first, then larger blocks. */
GP_INLINE void gp_vector_transpose(gp_reals *rows)
{
    gp_reals pairs[GP_LANES];
    GP_UNROLL
    for (int row = 0; row < GP_LANES; row += 2) {
#ifdef GP_X86
        pairs[row] = GP_X86(unpacklo_pd)(rows[row], rows[row + 1]);
        pairs[row + 1] = GP_X86(unpackhi_pd)(rows[row], rows[row + 1]);
#else
        pairs[row] = (gp_reals){rows[row][0], rows[row + 1][0]};
        pairs[row + 1] = (gp_reals){rows[row][1], rows[row + 1][1]};
#endif
    }
    GP_UNROLL
    for (int odd = 0; odd < 2; odd++) {
#if GP_LANES == 8
        const gp_reals even_low = _mm512_shuffle_f64x2(pairs[odd], pairs[odd + 2], 0x88);
        const gp_reals odd_low = _mm512_shuffle_f64x2(pairs[odd], pairs[odd + 2], 0xdd);
        const gp_reals even_high = _mm512_shuffle_f64x2(pairs[odd + 4], pairs[odd + 6], 0x88);
        const gp_reals odd_high = _mm512_shuffle_f64x2(pairs[odd + 4], pairs[odd + 6], 0xdd);
        rows[odd] = _mm512_shuffle_f64x2(even_low, even_high, 0x88);
        rows[odd + 2] = _mm512_shuffle_f64x2(odd_low, odd_high, 0x88);
        rows[odd + 4] = _mm512_shuffle_f64x2(even_low, even_high, 0xdd);
        rows[odd + 6] = _mm512_shuffle_f64x2(odd_low, odd_high, 0xdd);
#elif GP_LANES == 4
        rows[odd] = _mm256_permute2f128_pd(pairs[odd], pairs[odd + 2], 0x20);
        rows[odd + 2] = _mm256_permute2f128_pd(pairs[odd], pairs[odd + 2], 0x31);
#else
        rows[odd] = pairs[odd];
#endif
    }
}

/* Copies `steps` rows from each lane's `first`, as [column][step][lane]. A lane that has only
 * `available` rows repeats the last. `steps` is a multiple of GP_LANES. */
GP_INLINE void gp_hmm_gather_columns(const double *values, size_t width, gp_mask first,
                                     gp_mask available, size_t steps, gp_reals *columns)
{
    if (gp_vector_which(available < (int64_t)steps)) {
        for (int64_t step = 0; step < (int64_t)steps; step++) {
            const gp_mask rows = first + step + ((available <= step) & (available - 1 - step));
            for (size_t column = 0; column < width; column++) {
                columns[column * steps + step] =
                    gp_vector_gather(values + column, (gp_bits)rows * width);
            }
        }
        return;
    }
    const size_t size = steps * width;
    const double *rows[GP_LANES];
    GP_UNROLL
    for (int lane = 0; lane < GP_LANES; lane++) {
        rows[lane] = values + first[lane] * width;
    }
    for (size_t at = 0, to = 0; at < size; at += GP_LANES) {
        gp_reals square[GP_LANES];
        GP_UNROLL
        for (int lane = 0; lane < GP_LANES; lane++) {
            square[lane] = *(const gp_reals *)(rows[lane] + at);
            __builtin_prefetch(rows[lane] + at + size);
        }
        gp_vector_transpose(square);
        if (width == 1) {
            GP_UNROLL
            for (int index = 0; index < GP_LANES; index++) {
                columns[at + index] = square[index];
            }
            continue;
        }
        GP_UNROLL
        for (int index = 0; index < GP_LANES; index++) {
            columns[to] = square[index];
            to += steps;
            to -= to >= size ? size - 1 : 0;
        }
    }
}

/* The log-likelihoods of `count` vectors of observations, from [column][count] to [state][count].
 */
GP_INLINE void gp_hmm_column_logs(const struct gp_hmm_emitter *emitter, const gp_reals *columns,
                                  size_t count, gp_reals *logs)
{
    GP_SIMD_TABLE(gp_hmm_emission)
        .logs(emitter, (const double *)columns, count * GP_LANES, (double *)logs);
}

enum { GP_HMM_MAX_BLOCK = 32 }; /* the most vectors in a `count` below */

/* Finds the largest of the states' logs, or 0 if all are -inf. Returns the widest gap under one. */
GP_INLINE gp_reals gp_hmm_top_logs(const gp_reals *logs, int states, size_t count, gp_reals *tops)
{
    gp_reals gap = gp_vector_splat(0);
    for (size_t index = 0; index < count; index += 2) {
        gp_reals top[2] = {logs[index], logs[index + 1]};
        gp_reals least[2] = {top[0], top[1]};
        for (int state = 1; state < states; state++) {
            GP_UNROLL
            for (int half = 0; half < 2; half++) {
                top[half] = gp_vector_larger(logs[state * count + index + half], top[half]);
                least[half] = gp_vector_smaller(logs[state * count + index + half], least[half]);
            }
        }
        GP_UNROLL
        for (int half = 0; half < 2; half++) {
            tops[index + half] = gp_vector_if_greater(top[half], gp_vector_splat(-INFINITY),
                                                      top[half], gp_vector_splat(0));
            gap = gp_vector_larger(tops[index + half] - least[half], gap);
        }
    }
    return gap;
}

/* Turns log-likelihoods, [state][count], into Viterbi's scores as gp_hmm_scaled_logs does. */
GP_INLINE void gp_hmm_logs_to_scores(gp_reals *logs, int states, size_t count)
{
    gp_reals tops[GP_HMM_MAX_BLOCK];
    const bool are_near = !gp_vector_which(gp_hmm_top_logs(logs, states, count, tops) >= 0x1p12);
    for (int state = 0; state < states; state++, logs += count) {
#pragma GCC unroll 4
        for (size_t index = 0; index < count; index++) {
            /* Doubles from 2^12 to 2^13 are 2^-40 apart, so the subtraction rounds to that. */
            const gp_reals score = logs[index] - tops[index];
            logs[index] = (score - 0x1p12) + 0x1p12;
            if (!are_near) {
                logs[index] =
                    gp_vector_if_greater(score, gp_vector_splat(-0x1p12), logs[index], score);
            }
        }
    }
}

enum { GP_HMM_EXP_GROUP = 4 };

/* e^x for a group of vectors from -708 to 1, by Taylor's series after taking out a power of 2. The
 * group goes through the series together, since one alone would wait for each fma. */
GP_INLINE void gp_hmm_exps(gp_reals *group)
{
    static const double coefficients[] = {
        1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720,
        1.0 / 120,      1.0 / 24,      1.0 / 6,      1.0 / 2,     1,          1};
    const double short_ln2 = 0x1.62e42feep-1; /* its product with a power is exact */
    gp_reals rounded[GP_HMM_EXP_GROUP];
    gp_reals sums[GP_HMM_EXP_GROUP];
    GP_UNROLL
    for (int index = 0; index < GP_HMM_EXP_GROUP; index++) {
        rounded[index] =
            GP_MULTIPLY_ADD(group[index], gp_vector_splat(1 / GP_LN2), gp_vector_splat(GP_ROUNDER));
        const gp_reals power = rounded[index] - GP_ROUNDER;
        group[index] = GP_MULTIPLY_ADD(power, gp_vector_splat(-short_ln2), group[index]);
        group[index] =
            GP_MULTIPLY_ADD(power, gp_vector_splat(short_ln2 - GP_LN2 - GP_LN2_REST), group[index]);
        sums[index] = gp_vector_splat(1.0 / 479001600);
    }
    GP_UNROLL
    for (size_t term = 0; term < sizeof coefficients / sizeof *coefficients; term++) {
        GP_UNROLL
        for (int index = 0; index < GP_HMM_EXP_GROUP; index++) {
            sums[index] =
                GP_MULTIPLY_ADD(sums[index], group[index], gp_vector_splat(coefficients[term]));
            GP_HMM_KEEP_ORDER(sums[index]);
        }
    }
    GP_UNROLL
    for (int index = 0; index < GP_HMM_EXP_GROUP; index++) {
        group[index] = gp_vector_from_bits(gp_vector_to_bits(sums[index]) +
                                           (gp_vector_to_bits(rounded[index]) << 52));
    }
}

/* gp_hmm_floored_exp of one state's logs less the shifts. `factors` may be `logs`. */
GP_INLINE void gp_hmm_floored_exps(const gp_reals *logs, const gp_reals *shifts, size_t count,
                                   bool needs_floor, gp_reals *factors)
{
    for (size_t first = 0; first < count; first += GP_HMM_EXP_GROUP) {
        gp_reals group[GP_HMM_EXP_GROUP];
        GP_UNROLL
        for (int index = 0; index < GP_HMM_EXP_GROUP; index++) {
            group[index] = logs[first + index] - shifts[first + index];
            if (needs_floor) {
                group[index] = gp_vector_larger(group[index], gp_vector_splat(-500));
            }
        }
        gp_hmm_exps(group);
        GP_UNROLL
        for (int index = 0; index < GP_HMM_EXP_GROUP; index++) {
            if (needs_floor) {
                group[index] = gp_vector_if_greater(
                    logs[first + index], gp_vector_splat(-INFINITY),
                    gp_vector_larger(group[index], gp_vector_splat(GP_HMM_FLOOR)),
                    gp_vector_splat(0));
            }
            factors[first + index] = group[index];
        }
    }
}

/* The scale that is taken out of each step's likelihoods, as a power of 2 and as its logarithm. */
struct gp_hmm_scales {
    gp_reals powers[GP_HMM_MAX_BLOCK];
    gp_reals logs[GP_HMM_MAX_BLOCK];
};

/* Turns log-likelihoods, [state][count], into floored likelihoods over their scale. `factors` may
 * be `logs`, and `count` is a multiple of GP_HMM_EXP_GROUP. Returns whether any may be floored. */
GP_INLINE bool gp_hmm_logs_to_factors(const gp_reals *logs, int states, size_t count,
                                      gp_reals *factors, struct gp_hmm_scales *scales)
{
    const gp_reals gap = gp_hmm_top_logs(logs, states, count, scales->logs);
    const bool needs_floor = gp_vector_which(gap > -(GP_HMM_FLOOR_EXPONENT + 2) * GP_LN2);
    for (size_t index = 0; index < count; index++) {
        const gp_reals top = scales->logs[index];
        const gp_reals power = gp_vector_floor(
            GP_MULTIPLY_ADD(top, gp_vector_splat(1 / GP_LN2), gp_vector_splat(0.5)));
        scales->powers[index] = power;
        scales->logs[index] = gp_vector_if_greater(
            gp_vector_splat(1e15), gp_vector_abs(top),
            GP_MULTIPLY_ADD(power, gp_vector_splat(GP_LN2), power * GP_LN2_REST), top);
    }
    for (size_t first = 0; first < states * count; first += count) {
        if (needs_floor) {
            gp_hmm_floored_exps(logs + first, scales->logs, count, true, factors + first);
        } else {
            gp_hmm_floored_exps(logs + first, scales->logs, count, false, factors + first);
        }
    }
    return needs_floor;
}
