#include "kernels/common/exact_sum.h"

__extension__ typedef unsigned __int128 uint128;

/* A magnitude in digits of 32 bits. Digit 0 lies below the least subnormal, for rounding. */
enum { DIGITS = GP_EXACT_LIMBS + 2, MIN_EXPONENT = -1074 - 32 };

/* Writes the digits of sum or of -sum, and returns whether that was negative. */
static bool to_digits(const uint64_t *sum, bool negate, uint32_t *digits)
{
    int64_t carry = 0;
    digits[0] = 0;
    for (int limb = 0; limb + 1 < DIGITS; limb++) {
        const uint64_t word = limb < GP_EXACT_LIMBS ? sum[limb] : 0;
        const uint64_t total = (negate ? 0 - word : word) + (uint64_t)carry;
        digits[limb + 1] = (uint32_t)total;
        carry = (int64_t)total >> 32;
    }
    return carry < 0;
}

/* Returns whether there was a remainder. */
static bool divide(uint32_t *digits, uint64_t divisor)
{
    uint128 rest = 0;
    for (int digit = DIGITS - 1; digit >= 0; digit--) {
        rest = rest << 32 | digits[digit];
        digits[digit] = rest ? (uint32_t)(rest / divisor) : 0;
        rest -= (uint128)digits[digit] * divisor;
    }
    return rest != 0;
}

/* Rounds to nearest, ties to even. `sticky` says that nonzero bits lie below digit 0. */
static double round_digits(const uint32_t *digits, bool sticky)
{
    int top = DIGITS - 1;
    while (top > 2 && digits[top] == 0) {
        top--;
    }
    for (int digit = 0; digit < top - 2; digit++) {
        sticky |= digits[digit] != 0;
    }
    const uint128 head =
        (uint128)digits[top] << 64 | (uint128)digits[top - 1] << 32 | digits[top - 2];
    const int length = digits[top] ? 96 - __builtin_clz(digits[top]) : 64;
    const int dropped = top == 2 && length - 53 < 32 ? 32 : length - 53;
    const uint128 half = (uint128)1 << (dropped - 1);
    const uint128 rest = head & (2 * half - 1);
    uint64_t mantissa = (uint64_t)(head >> dropped);
    mantissa += rest > half || (rest == half && (sticky || (mantissa & 1)));
    return ldexp((double)mantissa, MIN_EXPONENT + 32 * (top - 2) + dropped);
}

double gp_exact_quotient(const uint64_t *sum, uint64_t divisor)
{
    const bool above = sum[GP_EXACT_PLUS_INFINITIES] != 0;
    const bool below = sum[GP_EXACT_MINUS_INFINITIES] != 0;
    if (sum[GP_EXACT_NANS] || (above && below)) {
        return NAN;
    }
    if (above || below) {
        return above ? INFINITY : -INFINITY;
    }
    uint32_t digits[DIGITS];
    const bool negative = to_digits(sum, false, digits);
    if (negative) {
        to_digits(sum, true, digits);
    }
    const bool sticky = divisor > 1 && divide(digits, divisor);
    const double magnitude = round_digits(digits, sticky);
    return negative ? -magnitude : magnitude;
}

double gp_exact_value(const uint64_t *sum)
{
    return gp_exact_quotient(sum, 1);
}
