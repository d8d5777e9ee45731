/* Each value is scaled by a power of ten to an integer of up to 17 digits, in double-double
 * arithmetic with an error below 1e-7. A lane that falls too near a rounding tie is left to the
 * scalar formatter. The digits are then unpacked to one a byte, the first in the lowest, and
 * shifted to make room for the decimal point. */
#include "lib/base/numbers/format_batch.h"

#include "kernels/common/elementary.h"
#include "lib/base/numbers/powers.h"

#define TIE_MARGIN 1e-6
#define POWERS_HIGH gp_split_powers[0] /* rounded down */
#define POWERS_LOW gp_split_powers[1]
#define FRACTION_BITS UINT64_C(0x000fffffffffffff)

typedef GP_VECTOR_OF(uint16_t) gp_shorts;

/* The digits that fit in a 64-bit word. Up to this many, plain doubles round accurately enough. */
enum { WORD_DIGITS = 8 };

/* A vector of values, rounded to decimal digits. */
struct scaled_digits {
    gp_reals top;       /* the first 9 digits, of which the very first may be 0; or the only 8 */
    gp_reals bottom;    /* the last 8 */
    gp_mask exponent;   /* decimal, of the first digit */
    gp_mask is_certain; /* false where the scalar formatter must decide */
};

GP_INLINE gp_reals nearest_whole(gp_reals values)
{
    return values + GP_ROUNDER - GP_ROUNDER;
}

/* For whole numbers below 2^32. */
GP_INLINE gp_bits to_integers(gp_reals values)
{
    return (gp_bits)(values + GP_ROUNDER) & UINT32_MAX;
}

GP_INLINE gp_mask is_clear_of(gp_reals distance, gp_reals boundary)
{
    return gp_vector_abs(gp_vector_abs(distance) - boundary) > TIE_MARGIN;
}

GP_INLINE gp_reals power_of_ten(const double *table, gp_mask exponents)
{
    return gp_vector_gather(table, (gp_bits)(exponents + GP_LARGEST_SPLIT_POWER));
}

/* floor((the binary exponent - offset) log10(2)) */
GP_INLINE gp_mask decimal_exponent(gp_reals magnitudes, int offset)
{
    const gp_bits product =
        gp_vector_multiply_halves((gp_bits)magnitudes >> 52, gp_vector_splat_bits(315653));
    return (gp_mask)((product + (uint64_t)((512 << 20) - (1023 + offset) * 315653)) >> 20) - 512;
}

/* Splits magnitudes * 10^exponents, which is at least 2^52, into top * 1e8 + bottom. Returns
 * 10^exponents. */
GP_INLINE gp_reals scale(gp_reals magnitudes, gp_mask exponents, struct scaled_digits *scaled)
{
    const gp_reals high_power = power_of_ten(POWERS_HIGH, exponents);
    const gp_reals product = magnitudes * high_power;
    const gp_reals rest = gp_vector_fma(magnitudes, power_of_ten(POWERS_LOW, exponents),
                                        gp_vector_fma(magnitudes, high_power, -product));
    scaled->top = nearest_whole(product * 1e-8);
    scaled->bottom = gp_vector_fma(scaled->top, gp_vector_splat(-1e8), product) + rest;
    scaled->exponent = GP_MAX_DIGITS - 1 - exponents;
    return high_power;
}

GP_INLINE void set_bottom(struct scaled_digits *scaled, gp_reals rounded)
{
    const gp_reals carry = gp_vector_floor((rounded + 0.5) * 1e-8);
    scaled->top += carry;
    scaled->bottom = gp_vector_fma(carry, gp_vector_splat(-1e8), rounded);
}

/* After scaling, the interval that rounds to the value is 1 to 10 units wide, so it holds at most
 * one multiple of ten. That has the fewest digits if it exists; otherwise take the nearest integer.
 */
GP_INLINE struct scaled_digits round_to_shortest(gp_reals magnitudes)
{
    struct scaled_digits scaled;
    const gp_reals power = scale(magnitudes, -decimal_exponent(magnitudes, 52), &scaled);
    const gp_reals half_ulp = (gp_reals)((gp_bits)magnitudes & ~FRACTION_BITS) * 0x1p-53 * power;
    const gp_reals ten = nearest_whole(scaled.bottom * 0.1) * 10.0;
    const gp_reals one = nearest_whole(scaled.bottom);
    scaled.is_certain = is_clear_of(scaled.bottom - ten, half_ulp) &
                        is_clear_of(scaled.bottom - one, gp_vector_splat(0.5)) &
                        (((gp_bits)magnitudes & FRACTION_BITS) != 0);
    set_bottom(&scaled, gp_vector_select(gp_vector_abs(scaled.bottom - ten) < half_ulp, ten, one));
    return scaled;
}

GP_INLINE struct scaled_digits round_to_many_digits(gp_reals magnitudes, int digits)
{
    const double unit = (double)gp_integer_powers[GP_MAX_DIGITS - digits];
    gp_mask exponent = decimal_exponent(magnitudes, 0);
    exponent -= magnitudes > power_of_ten(POWERS_HIGH, exponent + 1);
    struct scaled_digits scaled;
    scale(magnitudes, GP_MAX_DIGITS - 1 - exponent, &scaled);
    const gp_reals rounded = nearest_whole(scaled.bottom * (1 / unit)) * unit;
    scaled.is_certain = is_clear_of(scaled.bottom - rounded, gp_vector_splat(unit / 2));
    set_bottom(&scaled, rounded);
    scaled.is_certain &= scaled.top < 1e9;
    return scaled;
}

GP_INLINE struct scaled_digits round_to_few_digits(gp_reals magnitudes, int digits)
{
    const double limit = (double)gp_integer_powers[digits];
    const gp_mask exponent = decimal_exponent(magnitudes, 0);
    const gp_reals product = magnitudes * power_of_ten(POWERS_HIGH, digits - 1 - exponent);
    const gp_mask is_long = product >= limit;
    const gp_reals mantissa = gp_vector_select(is_long, product * 0.1, product);
    const gp_reals rounded = nearest_whole(mantissa);
    return (struct scaled_digits){
        .top = rounded * (double)gp_integer_powers[WORD_DIGITS - digits],
        .exponent = exponent - is_long,
        .is_certain = is_clear_of(mantissa - rounded, gp_vector_splat(0.5)) & (rounded < limit)};
}

/* The eight digits of numbers below 1e8. */
GP_INLINE gp_bits unpack_8_digits(gp_reals values)
{
    const gp_bits whole = to_integers(values);
    const gp_bits high = gp_vector_multiply_halves(whole, gp_vector_splat_bits(109951163)) >> 40;
    const gp_bits low = whole - gp_vector_multiply_halves(high, gp_vector_splat_bits(10000));
    const gp_words fours = (gp_words)(high | low << 32);
    const gp_words hundreds = fours * 5243 >> 19;
    const gp_words rest = fours - (gp_words)((gp_shorts)hundreds * 100);
    const gp_shorts pairs = (gp_shorts)(hundreds | rest << 16);
    const gp_shorts tens = pairs * 103 >> 10;
    return (gp_bits)(tens | (pairs - tens * 10) << 8);
}

/* The bits that a left shift by fewer than 64 drops. */
GP_INLINE gp_bits shifted_out(gp_bits word, gp_bits shift)
{
    return word >> 1 >> (63 - shift);
}

GP_INLINE void unpack_17_digits(struct scaled_digits *scaled, gp_bits *words)
{
    const gp_reals first = gp_vector_floor((scaled->top + 0.5) * 1e-8);
    const gp_bits middle = unpack_8_digits(scaled->top - first * 1e8);
    const gp_bits last = unpack_8_digits(scaled->bottom);
    const gp_bits shift = (gp_bits)(first > 0.0) & 8;
    words[0] = to_integers(first) | middle << shift;
    words[1] = shifted_out(middle, shift) | last << shift;
    words[2] = shifted_out(last, shift);
    scaled->exponent += first == 0.0;
}

/* Turns `count` words of digits into ASCII with a decimal point at byte `point`. Later digits move
 * up by `gap` bytes; if `is_small`, as in 0.00123, all do. Returns the length without trailing
 * zeros. */
GP_INLINE gp_mask place_point(gp_bits *words, int count, gp_mask point, gp_mask gap,
                              gp_mask is_small)
{
    const gp_bits shift = (gp_bits)gap * 8;
    const gp_bits one = gp_vector_splat_bits(1) << ((gp_bits)point % 8 * 8);
    gp_reals size = {0};
    GP_UNROLL
    for (int word = count - 1; word >= 0; word--) {
        const gp_bits dot = one & (gp_bits)((gp_bits)point / 8 == (uint64_t)word);
        const gp_bits before = (dot - 1) & (gp_bits)(point >= 8 * word);
        gp_bits moved = words[word] << shift;
        if (word > 0) {
            moved |= shifted_out(words[word - 1], shift);
        }
        const gp_bits placed =
            (words[word] & before & ~(gp_bits)is_small) | (moved & ~(before | ((dot << 8) - dot)));
        size = gp_vector_fma(size, gp_vector_splat(0x1p64), gp_vector_from_unsigned(placed));
        words[word] = (placed | 0x3030303030303030) - 2 * dot;
    }
    const gp_mask length = (gp_mask)((((gp_bits)size >> 52) - 1023) / 8 + 1);
    return length + ((point - length) & (point > length));
}

GP_INLINE void lay_out(struct scaled_digits scaled, gp_bits signs, int digits, bool is_short,
                       struct gp_format_batch *batch, size_t index)
{
    gp_bits words[GP_FORMAT_TEXT_WORDS] = {0};
    if (is_short) {
        words[0] = unpack_8_digits(scaled.top);
    } else {
        unpack_17_digits(&scaled, words);
    }
    const gp_mask exponent = scaled.exponent;
    const gp_mask is_small = (exponent < 0) & (exponent >= -4);
    const gp_mask is_plain = (exponent >= 0) & (exponent < (digits ? digits : 16));
    const gp_mask length =
        place_point(words, is_short ? 2 : GP_FORMAT_TEXT_WORDS, 1 + (exponent & is_plain),
                    1 - (exponent & is_small), is_small);
    GP_UNROLL
    for (int word = 0; word < GP_FORMAT_TEXT_WORDS; word++) {
        *(gp_bits *)&batch->words[word][index] = words[word];
    }
    *(gp_bits *)&batch->layouts[index] =
        (gp_bits)scaled.is_certain &
        ((gp_bits)length | (signs >> 63) * GP_LAYOUT_NEGATIVE |
         (gp_bits)(~(is_small | is_plain) & GP_LAYOUT_EXPONENT) | (gp_bits)exponent << 32);
}

/* Two loops: the dependency chain of one would be too long for the CPU to overlap iterations. */
GP_INLINE void format_vectors(const gp_bits *values, size_t vectors, int digits, bool is_short,
                              struct gp_format_batch *batch)
{
    struct scaled_digits scaled[GP_FORMAT_BATCH_SIZE / GP_LANES];
    for (size_t vector = 0; vector < vectors; vector++) {
        const gp_mask bits = (gp_mask)gp_vector_abs((gp_reals)values[vector]);
        const gp_mask in_range =
            (bits > (int64_t)gp_to_bits(1e-110)) & (bits < (int64_t)gp_to_bits(1e110));
        const gp_reals magnitudes =
            gp_vector_select(in_range, (gp_reals)bits, gp_vector_splat(1.5));
        scaled[vector] = is_short ? round_to_few_digits(magnitudes, digits)
                         : digits ? round_to_many_digits(magnitudes, digits)
                                  : round_to_shortest(magnitudes);
        scaled[vector].is_certain &= in_range;
    }
    for (size_t vector = 0; vector < vectors; vector++) {
        lay_out(scaled[vector], values[vector], digits, is_short, batch, vector * GP_LANES);
    }
}

static void format(const void *values, size_t count, int digits, struct gp_format_batch *batch)
{
    /* With two lanes and no FMA, the scalar formatter is faster. */
    const size_t vectors = GP_LANES > 2 ? count / GP_LANES : 0;
    if (digits >= 1 && digits <= WORD_DIGITS) {
        format_vectors(values, vectors, digits, true, batch);
    } else {
        format_vectors(values, vectors, digits, false, batch);
    }
    for (size_t index = vectors * GP_LANES; index < count; index++) {
        batch->layouts[index] = 0;
    }
}

const struct gp_format_functions GP_SIMD_TABLE(gp_format_cpu) = {format};
