/* An exact sum of doubles (a Kulisch accumulator), and so the same in any order and on any device.
 * It is an array of GP_EXACT_WORDS 64-bit words that starts as zeros. Two sums merge by adding
 * their words modulo 2^64, as partials and a GPU's integer atomics do.
 *
 * Word i is a signed count of 2^(32 i - 1074), and the last three count the values that are not
 * finite. A value moves a word by less than 2^32, so call gp_exact_carry before GP_EXACT_MAX_TERMS
 * values, or carried sums, have gone in. */
#pragma once

#include "kernels/common/portable.h"

enum {
    GP_EXACT_LIMBS = 68, /* room for 2^64 of the largest double */
    GP_EXACT_PLUS_INFINITIES = GP_EXACT_LIMBS,
    GP_EXACT_MINUS_INFINITIES,
    GP_EXACT_NANS,
    GP_EXACT_WORDS,
    GP_EXACT_PARTS = 3,
    GP_EXACT_MAX_TERMS = 1 << 30
};

/* What a value adds to the words from `first` on. All three words exist. */
struct gp_exact_term {
    int first;
    uint64_t parts[GP_EXACT_PARTS];
};

GP_INLINE struct gp_exact_term gp_exact_split(double value)
{
    const uint64_t bits = gp_to_bits(value);
    const int exponent = (int)(bits >> 52 & 0x7ff);
    const uint64_t fraction = bits & 0x000fffffffffffff;
    const uint64_t sign = 0 - (bits >> 63);
    if (exponent == 0x7ff) {
        const struct gp_exact_term counted = {
            GP_EXACT_PLUS_INFINITIES, {!fraction && !sign, !fraction && sign, fraction != 0}};
        return counted;
    }
    const int place = exponent ? exponent - 1 : 0;
    const uint64_t mantissa = fraction | (uint64_t)(exponent != 0) << 52;
    const uint64_t lower = mantissa << (place & 31) & 0xffffffff;
    const uint64_t upper = mantissa >> (32 - (place & 31));
    const struct gp_exact_term term = {
        place >> 5,
        {(lower ^ sign) - sign, ((upper & 0xffffffff) ^ sign) - sign, (upper >> 32 ^ sign) - sign}};
    return term;
}

GP_INLINE void gp_exact_add(uint64_t *sum, double value)
{
    const struct gp_exact_term term = gp_exact_split(value);
    GP_UNROLL
    for (int part = 0; part < GP_EXACT_PARTS; part++) {
        sum[term.first + part] += term.parts[part];
    }
}

#ifdef __CUDACC__
/* For a sum in shared or global memory that other threads add to. */
GP_INLINE void gp_exact_add_atomically(uint64_t *sum, double value)
{
    const struct gp_exact_term term = gp_exact_split(value);
    GP_UNROLL
    for (int part = 0; part < GP_EXACT_PARTS; part++) {
        if (term.parts[part]) {
            atomicAdd((unsigned long long *)&sum[term.first + part], term.parts[part]);
        }
    }
}
#endif

/* Brings each limb within 2^31 of 0. Equal sums then have equal words, most of them 0. */
GP_INLINE void gp_exact_carry(uint64_t *sum)
{
    for (int limb = 0; limb + 1 < GP_EXACT_LIMBS; limb++) {
        const uint64_t carry = (uint64_t)((int64_t)(sum[limb] + 0x80000000) >> 32);
        sum[limb] -= carry << 32;
        sum[limb + 1] += carry;
    }
}

/* Adds `other` to `sum`, and carries. */
GP_INLINE void gp_exact_merge(uint64_t *sum, const uint64_t *other)
{
    for (int word = 0; word < GP_EXACT_WORDS; word++) {
        sum[word] += other[word];
    }
    gp_exact_carry(sum);
}

#ifndef __CUDACC_RTC__
/* The double nearest the sum, ties to even. Overflow, infinities and NaN go as in IEEE addition. */
GP_EXTERN double gp_exact_value(const uint64_t *sum);

/* The double nearest sum / divisor, for a divisor above 0: a mean that is rounded once. */
GP_EXTERN double gp_exact_quotient(const uint64_t *sum, uint64_t divisor);
#endif
