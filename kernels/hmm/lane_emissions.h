/* Emission likelihoods for the CPU kernels, which keep another stretch of time in each SIMD lane.
 */
#pragma once

#include "kernels/hmm/simd.h"

/* Transposes a square of GP_LANES vectors. Each round interleaves the first half with the second.
 */
GP_INLINE void gp_vector_transpose(gp_reals *rows)
{
    GP_UNROLL
    for (int round = 1; round < GP_LANES; round *= 2) {
        gp_reals mixed[GP_LANES];
        GP_UNROLL
        for (int row = 0; row < GP_LANES / 2; row++) {
            const gp_reals left = rows[row];
            const gp_reals right = rows[row + GP_LANES / 2];
#if GP_LANES == 8
            mixed[2 * row] =
                _mm512_permutex2var_pd(left, (__m512i){0, 8, 1, 9, 2, 10, 3, 11}, right);
            mixed[2 * row + 1] =
                _mm512_permutex2var_pd(left, (__m512i){4, 12, 5, 13, 6, 14, 7, 15}, right);
#elif GP_LANES == 4
            mixed[2 * row] = (gp_reals){left[0], right[0], left[1], right[1]};
            mixed[2 * row + 1] = (gp_reals){left[2], right[2], left[3], right[3]};
#else
            mixed[2 * row] = (gp_reals){left[0], right[0]};
            mixed[2 * row + 1] = (gp_reals){left[1], right[1]};
#endif
        }
        GP_UNROLL
        for (int row = 0; row < GP_LANES; row++) {
            rows[row] = mixed[row];
        }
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
    for (size_t at = 0, to = 0; at < steps * width; at += GP_LANES) {
        gp_reals square[GP_LANES];
        GP_UNROLL
        for (int lane = 0; lane < GP_LANES; lane++) {
            const double *from = values + first[lane] * width + at;
            square[lane] = *(const gp_reals *)from;
            __builtin_prefetch(from + steps * width);
        }
        gp_vector_transpose(square);
        GP_UNROLL
        for (int index = 0; index < GP_LANES; index++) {
            columns[to] = square[index];
            to += steps;
            to -= to >= steps * width ? steps * width - 1 : 0;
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

/* The largest of the states' logs, which lie `count` vectors apart; 0 if all are -inf. */
GP_INLINE gp_reals gp_hmm_top_log(const gp_reals *logs, int states, size_t count)
{
    gp_reals top = logs[0];
    for (int state = 1; state < states; state++) {
        top = gp_vector_larger(logs[state * count], top);
    }
    return gp_vector_if_greater(top, gp_vector_splat(-INFINITY), top, gp_vector_splat(0));
}

/* Turns log-likelihoods, [state][count], into Viterbi's scores as gp_hmm_scaled_logs does. */
GP_INLINE void gp_hmm_logs_to_scores(gp_reals *logs, int states, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const gp_reals top = gp_hmm_top_log(logs + index, states, count);
        for (int state = 0; state < states; state++) {
            /* Doubles from 2^12 to 2^13 are 2^-40 apart, so the subtraction rounds to that. */
            const gp_reals score = logs[state * count + index] - top;
            logs[state * count + index] = gp_vector_if_greater(score, gp_vector_splat(-0x1p12),
                                                               (score - 0x1p12) + 0x1p12, score);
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

/* Turns log-likelihoods, [state][count], into ln(e / 2^power). Returns whether any is near the
 * floor or under it. */
GP_INLINE bool gp_hmm_scale_logs(gp_reals *logs, int states, size_t count, gp_reals *powers)
{
    gp_reals least = gp_vector_splat(0);
    for (size_t index = 0; index < count; index++) {
        const gp_reals top = gp_hmm_top_log(logs + index, states, count);
        const gp_reals power = gp_vector_floor(top * (1 / GP_LN2) + 0.5);
        const gp_reals rest =
            gp_vector_if_greater(gp_vector_splat(1e15), gp_vector_abs(top),
                                 gp_vector_fma(power, gp_vector_splat(-GP_LN2_REST),
                                               gp_vector_fma(power, gp_vector_splat(-GP_LN2), top)),
                                 gp_vector_splat(0));
        gp_reals lowest = gp_vector_splat(0);
        powers[index] = power;
        for (int state = 0; state < states; state++) {
            const gp_reals scaled = (logs[state * count + index] - top) + rest;
            logs[state * count + index] = scaled;
            lowest = gp_vector_smaller(scaled, lowest);
        }
        least = gp_vector_smaller(lowest, least);
    }
    return gp_vector_which(least < (GP_HMM_FLOOR_EXPONENT + 1) * GP_LN2) != 0;
}

/* gp_hmm_floored_exp of `count` vectors, a multiple of GP_HMM_EXP_GROUP. `factors` may be `logs`.
 */
GP_INLINE void gp_hmm_floored_exps(const gp_reals *logs, size_t count, bool needs_floor,
                                   gp_reals *factors)
{
    for (size_t first = 0; first < count; first += GP_HMM_EXP_GROUP) {
        gp_reals group[GP_HMM_EXP_GROUP];
        GP_UNROLL
        for (int index = 0; index < GP_HMM_EXP_GROUP; index++) {
            group[index] = logs[first + index];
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

/* Turns log-likelihoods, [state][count], into ln(e / 2^power), and writes the floored e / 2^power
 * to `factors`, which may be `logs`. Returns whether any may have been floored. */
GP_INLINE bool gp_hmm_logs_to_factors(gp_reals *logs, int states, size_t count, gp_reals *factors,
                                      gp_reals *powers)
{
    if (gp_hmm_scale_logs(logs, states, count, powers)) {
        gp_hmm_floored_exps(logs, states * count, true, factors);
        return true;
    }
    gp_hmm_floored_exps(logs, states * count, false, factors);
    return false;
}
