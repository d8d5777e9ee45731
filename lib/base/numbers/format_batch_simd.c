/* A value is scaled to a whole number of up to 17 digits in two doubles, which leaves an error
 * below 1e-7. A lane whose rounding that could sway is left to the exact code. Digits then become
 * bytes, the first in the lowest, and are shifted into place round the point. */
#include "lib/base/numbers/format_batch.h"

#include "kernels/common/elementary.h"
#include "lib/base/numbers/powers.h"

#define DOUBT 1e-6
#define HEADS gp_split_powers[0] /* rounded down */
#define TAILS gp_split_powers[1]
#define FRACTION_BITS UINT64_C(0x000fffffffffffff)

typedef GP_VECTOR_OF(uint16_t) gp_shorts;

/* As many digits as one word holds, and as one double can round. */
enum { WORD_DIGITS = 8 };

/* The first stage's result, for a vector of values. */
struct numbers {
    gp_reals top;    /* the first 9 digits, of which the very first may be 0; or the only 8 */
    gp_reals bottom; /* the last 8 */
    gp_mask leading; /* the decimal exponent of the first digit */
    gp_mask sound;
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
    return gp_vector_abs(gp_vector_abs(distance) - boundary) > DOUBT;
}

GP_INLINE gp_reals power_of_ten(const double *table, gp_mask exponents)
{
    return gp_vector_gather(table, (gp_bits)(exponents + GP_LARGEST_SPLIT_POWER));
}

/* floor((the binary exponent - less) log10(2)) */
GP_INLINE gp_mask decimal_exponent(gp_reals magnitudes, int less)
{
    const gp_bits product =
        gp_vector_multiply_halves((gp_bits)magnitudes >> 52, gp_vector_splat_bits(315653));
    return (gp_mask)((product + (uint64_t)((512 << 20) - (1023 + less) * 315653)) >> 20) - 512;
}

/* Sets top 1e8 + bottom to magnitudes 10^exponents, which is at least 2^52. Returns the powers. */
GP_INLINE gp_reals scale(gp_reals magnitudes, gp_mask exponents, struct numbers *numbers)
{
    const gp_reals head = power_of_ten(HEADS, exponents);
    const gp_reals product = magnitudes * head;
    const gp_reals rest = gp_vector_fma(magnitudes, power_of_ten(TAILS, exponents),
                                        gp_vector_fma(magnitudes, head, -product));
    numbers->top = nearest_whole(product * 1e-8);
    numbers->bottom = gp_vector_fma(numbers->top, gp_vector_splat(-1e8), product) + rest;
    numbers->leading = GP_MAX_DIGITS - 1 - exponents;
    return head;
}

GP_INLINE void set_bottom(struct numbers *numbers, gp_reals rounded)
{
    const gp_reals carry = gp_vector_floor((rounded + 0.5) * 1e-8);
    numbers->top += carry;
    numbers->bottom = gp_vector_fma(carry, gp_vector_splat(-1e8), rounded);
}

/* The reals that round to a value span from 1 to 10 units, and hold at most one multiple of ten. */
GP_INLINE struct numbers shortest_number(gp_reals magnitudes)
{
    struct numbers numbers;
    const gp_reals power = scale(magnitudes, -decimal_exponent(magnitudes, 52), &numbers);
    const gp_reals reach = (gp_reals)((gp_bits)magnitudes & ~FRACTION_BITS) * 0x1p-53 * power;
    const gp_reals ten = nearest_whole(numbers.bottom * 0.1) * 10.0;
    const gp_reals one = nearest_whole(numbers.bottom);
    numbers.sound = is_clear_of(numbers.bottom - ten, reach) &
                    is_clear_of(numbers.bottom - one, gp_vector_splat(0.5)) &
                    (((gp_bits)magnitudes & FRACTION_BITS) != 0);
    set_bottom(&numbers, gp_vector_select(gp_vector_abs(numbers.bottom - ten) < reach, ten, one));
    return numbers;
}

GP_INLINE struct numbers long_number(gp_reals magnitudes, int digits)
{
    const double unit = (double)gp_integer_powers[GP_MAX_DIGITS - digits];
    gp_mask leading = decimal_exponent(magnitudes, 0);
    leading -= magnitudes > power_of_ten(HEADS, leading + 1);
    struct numbers numbers;
    scale(magnitudes, GP_MAX_DIGITS - 1 - leading, &numbers);
    const gp_reals rounded = nearest_whole(numbers.bottom * (1 / unit)) * unit;
    numbers.sound = is_clear_of(numbers.bottom - rounded, gp_vector_splat(unit / 2));
    set_bottom(&numbers, rounded);
    numbers.sound &= numbers.top < 1e9;
    return numbers;
}

GP_INLINE struct numbers short_number(gp_reals magnitudes, int digits)
{
    const double limit = (double)gp_integer_powers[digits];
    const gp_mask leading = decimal_exponent(magnitudes, 0);
    const gp_reals product = magnitudes * power_of_ten(HEADS, digits - 1 - leading);
    const gp_mask is_long = product >= limit;
    const gp_reals scaled = gp_vector_select(is_long, product * 0.1, product);
    const gp_reals rounded = nearest_whole(scaled);
    return (struct numbers){.top = rounded * (double)gp_integer_powers[WORD_DIGITS - digits],
                            .leading = leading - is_long,
                            .sound = is_clear_of(scaled - rounded, gp_vector_splat(0.5)) &
                                     (rounded < limit)};
}

/* The eight digits of numbers below 1e8. */
GP_INLINE gp_bits spread_digits(gp_reals values)
{
    const gp_bits numbers = to_integers(values);
    const gp_bits high = gp_vector_multiply_halves(numbers, gp_vector_splat_bits(109951163)) >> 40;
    const gp_bits low = numbers - gp_vector_multiply_halves(high, gp_vector_splat_bits(10000));
    const gp_words fours = (gp_words)(high | low << 32);
    const gp_words hundreds = fours * 5243 >> 19;
    const gp_words rest = fours - (gp_words)((gp_shorts)hundreds * 100);
    const gp_shorts pairs = (gp_shorts)(hundreds | rest << 16);
    const gp_shorts tens = pairs * 103 >> 10;
    return (gp_bits)(tens | (pairs - tens * 10) << 8);
}

/* What a shift to the left by fewer than 64 bits pushes out. */
GP_INLINE gp_bits pushed_out(gp_bits word, gp_bits shift)
{
    return word >> 1 >> (63 - shift);
}

GP_INLINE void spread_seventeen(struct numbers *numbers, gp_bits *words)
{
    const gp_reals first = gp_vector_floor((numbers->top + 0.5) * 1e-8);
    const gp_bits middle = spread_digits(numbers->top - first * 1e8);
    const gp_bits last = spread_digits(numbers->bottom);
    const gp_bits shift = (gp_bits)(first > 0.0) & 8;
    words[0] = to_integers(first) | middle << shift;
    words[1] = pushed_out(middle, shift) | last << shift;
    words[2] = pushed_out(last, shift);
    numbers->leading += first == 0.0;
}

/* Moves the digits from byte `point` on by `gap` bytes, and those before it too if `is_small`.
 * Returns the length without trailing zeros. `count` words can hold a digit afterwards. */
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
            moved |= pushed_out(words[word - 1], shift);
        }
        const gp_bits placed =
            (words[word] & before & ~(gp_bits)is_small) | (moved & ~(before | ((dot << 8) - dot)));
        size = gp_vector_fma(size, gp_vector_splat(0x1p64), gp_vector_from_unsigned(placed));
        words[word] = (placed | 0x3030303030303030) - 2 * dot;
    }
    const gp_mask length = (gp_mask)((((gp_bits)size >> 52) - 1023) / 8 + 1);
    return length + ((point - length) & (point > length));
}

GP_INLINE void lay_out(struct numbers numbers, gp_bits signs, int digits, bool is_short,
                       struct gp_spellings *spellings, size_t index)
{
    gp_bits words[GP_SPELLING_WORDS] = {0};
    if (is_short) {
        words[0] = spread_digits(numbers.top);
    } else {
        spread_seventeen(&numbers, words);
    }
    const gp_mask leading = numbers.leading;
    const gp_mask is_small = (leading < 0) & (leading >= -4);
    const gp_mask is_plain = (leading >= 0) & (leading < (digits ? digits : 16));
    const gp_mask length =
        place_point(words, is_short ? 2 : GP_SPELLING_WORDS, 1 + (leading & is_plain),
                    1 - (leading & is_small), is_small);
    GP_UNROLL
    for (int word = 0; word < GP_SPELLING_WORDS; word++) {
        *(gp_bits *)&spellings->words[word][index] = words[word];
    }
    *(gp_bits *)&spellings->shapes[index] =
        (gp_bits)numbers.sound &
        ((gp_bits)length | (signs >> 63) * GP_SHAPE_NEGATIVE |
         (gp_bits)(~(is_small | is_plain) & GP_SHAPE_EXPONENT) | (gp_bits)leading << 32);
}

/* Two loops, since one would be a chain too long for the processor to overlap its turns. */
GP_INLINE void spell_vectors(const gp_bits *values, size_t vectors, int digits, bool is_short,
                             struct gp_spellings *spellings)
{
    struct numbers numbers[GP_SPELLINGS / GP_LANES];
    for (size_t vector = 0; vector < vectors; vector++) {
        const gp_mask bits = (gp_mask)gp_vector_abs((gp_reals)values[vector]);
        const gp_mask in_reach =
            (bits > (int64_t)gp_to_bits(1e-110)) & (bits < (int64_t)gp_to_bits(1e110));
        const gp_reals magnitudes =
            gp_vector_select(in_reach, (gp_reals)bits, gp_vector_splat(1.5));
        numbers[vector] = is_short ? short_number(magnitudes, digits)
                          : digits ? long_number(magnitudes, digits)
                                   : shortest_number(magnitudes);
        numbers[vector].sound &= in_reach;
    }
    for (size_t vector = 0; vector < vectors; vector++) {
        lay_out(numbers[vector], values[vector], digits, is_short, spellings, vector * GP_LANES);
    }
}

static void spell(const void *values, size_t count, int digits, struct gp_spellings *spellings)
{
    /* Two lanes with no fused multiplication would be slower than the exact code. */
    const size_t vectors = GP_LANES > 2 ? count / GP_LANES : 0;
    if (digits >= 1 && digits <= WORD_DIGITS) {
        spell_vectors(values, vectors, digits, true, spellings);
    } else {
        spell_vectors(values, vectors, digits, false, spellings);
    }
    for (size_t index = vectors * GP_LANES; index < count; index++) {
        spellings->shapes[index] = 0;
    }
}

const struct gp_spelling_functions GP_SIMD_TABLE(gp_spelling_cpu) = {spell};
