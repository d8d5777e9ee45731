/* Part of bulk_simd.c. Each lane converts one field, held as the words of the 32 bytes that end it,
 * so that the last digit always stands in the same place. */

enum { WORDS = 4, MAX_DIGIT_WORDS = 3 };

#define INTEGERS(name, left, right)                                                                \
    ((gp_bits)GP_X86(name)((GP_X86_INTEGERS)(left), (GP_X86_INTEGERS)(right)))
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (uint64_t)(byte))

/* A count from 64, or a negative one, gives 0. */
#define SHIFT_UP(bits, counts) INTEGERS(sllv_epi64, bits, counts)
#define SHIFT_DOWN(bits, counts) INTEGERS(srlv_epi64, bits, counts)

GP_INLINE gp_bits choose(gp_mask condition, gp_bits if_true, gp_bits if_false)
{
    return ((gp_bits)condition & if_true) | (~(gp_bits)condition & if_false);
}

GP_INLINE __m256i load_field(const char *text, int32_t end)
{
    return _mm256_loadu_si256((const __m256i *)(text + end - GP_BULK_LEAD));
}

/* Loads a field for each lane and transposes them. */
GP_INLINE void load_words(const char *text, const int32_t *ends, gp_bits *words)
{
    gp_bits rows[WORDS];
    GP_UNROLL
    for (int row = 0; row < WORDS; row++) {
#if GP_LANES == 8
        const int lane = row + (row & 2);
        rows[row] =
            (gp_bits)_mm512_inserti64x4(_mm512_castsi256_si512(load_field(text, ends[lane])),
                                        load_field(text, ends[lane + 2]), 1);
#else
        rows[row] = (gp_bits)load_field(text, ends[row]);
#endif
    }
    const gp_bits pairs[2][2] = {
        {INTEGERS(unpacklo_epi64, rows[0], rows[1]), INTEGERS(unpacklo_epi64, rows[2], rows[3])},
        {INTEGERS(unpackhi_epi64, rows[0], rows[1]), INTEGERS(unpackhi_epi64, rows[2], rows[3])}};
    GP_UNROLL
    for (int odd = 0; odd < 2; odd++) {
        const GP_X86_INTEGERS first = (GP_X86_INTEGERS)pairs[odd][0];
        const GP_X86_INTEGERS second = (GP_X86_INTEGERS)pairs[odd][1];
#if GP_LANES == 8
        words[odd] = (gp_bits)_mm512_shuffle_i64x2(first, second, 0x88);
        words[odd + 2] = (gp_bits)_mm512_shuffle_i64x2(first, second, 0xdd);
#else
        words[odd] = (gp_bits)_mm256_permute2x128_si256(first, second, 0x20);
        words[odd + 2] = (gp_bits)_mm256_permute2x128_si256(first, second, 0x31);
#endif
    }
}

GP_INLINE gp_mask load_offsets(const int32_t *offsets)
{
#if GP_LANES == 8
    return (gp_mask)_mm512_cvtepi32_epi64(_mm256_loadu_si256((const __m256i *)offsets));
#else
    return (gp_mask)_mm256_cvtepi32_epi64(_mm_loadu_si128((const __m128i *)offsets));
#endif
}

struct numbers {
    gp_bits words[WORDS];
    gp_mask length; /* in bits, of what is still to be read */
    gp_bits sign;   /* as in a double */
    gp_mask exponent;
    gp_mask has_point;
    gp_bits faults;
};

GP_INLINE gp_mask is_sign(gp_bits word)
{
    return ((word - '+') & 0xfd) == 0;
}

GP_INLINE void take_sign(struct numbers *numbers, int used)
{
    gp_bits first = {0};
    GP_UNROLL
    for (int word = WORDS - used; word < WORDS; word++) {
        first |= SHIFT_DOWN(numbers->words[word], 64 * (WORDS - word) - numbers->length);
    }
    const gp_mask has_sign = is_sign(first);
    numbers->length -= has_sign & 8;
    numbers->sign = (gp_bits)has_sign & (first & 4) << 61; /* where - differs from + */
}

GP_INLINE void take_exponent(struct numbers *numbers)
{
    const gp_bits tail = numbers->words[WORDS - 1] >> 32;
    const gp_mask has_letter = (tail & 0xdf) == 'E';
    if (!gp_vector_which(has_letter)) {
        return;
    }
    const gp_mask tens = (gp_mask)(tail >> 16 & 0xff) ^ '0';
    const gp_mask units = (gp_mask)(tail >> 24) ^ '0';
    const gp_mask present = has_letter & is_sign(tail >> 8) & (tens < 10) & (units < 10);
    const gp_mask negative = (tail & 4 << 8) != 0;
    numbers->exponent = present & ((((tens << 3) + tens + tens + units) ^ negative) - negative);
    numbers->length -= present & 32;
    GP_UNROLL
    for (int word = WORDS - 1; word > 0; word--) {
        const gp_bits moved = numbers->words[word] << 32 | numbers->words[word - 1] >> 32;
        numbers->words[word] = choose(present, moved, numbers->words[word]);
    }
}

/* Leaves the value of each digit in its byte, zeros before the number, and no point: the digits
 * before that move up into its place. */
GP_INLINE void take_digits(struct numbers *numbers, int used, char point)
{
    gp_bits *words = numbers->words;
    words[WORDS - used - 1] = (gp_bits){0};
    GP_UNROLL
    for (int word = WORDS - used; word < WORDS; word++) {
        const gp_bits outside =
            INTEGERS(subs_epu16, gp_vector_splat_bits(64 * (WORDS - word)), numbers->length);
        words[word] = (words[word] ^ EACH_BYTE('0')) & SHIFT_UP(~(gp_bits){0}, outside);
    }
    gp_mask seen = {0};
    lane_bytes moved_bytes = {0};
    GP_UNROLL
    for (int word = WORDS - 1; word >= WORDS - used; word--) {
        const gp_bits points =
            (gp_bits)((lane_bytes)words[word] == (unsigned char)(point ^ '0')) & EACH_BYTE(0x80);
        const gp_mask is_here = points != 0;
        const gp_mask moves = seen | (is_here & (gp_mask)(points ^ (points - 1)));
        seen |= is_here;
        moved_bytes -= (lane_bytes)moves;
        words[word] = choose(moves, words[word] << 8 | words[word - 1] >> 56, words[word]);
        numbers->faults |= INTEGERS(subs_epu8, words[word], gp_vector_splat_bits(EACH_BYTE(9)));
    }
    numbers->exponent += seen & ((gp_mask)INTEGERS(sad_epu8, moved_bytes, (gp_bits){0}) - 8 * used);
    numbers->faults |= (gp_bits)((numbers->length <= (seen & 8)) | (numbers->length > 64 * used));
    numbers->has_point = seen;
}

GP_INLINE gp_reals eight_digits(gp_bits digits)
{
    const gp_bits pairs = INTEGERS(maddubs_epi16, digits, gp_vector_splat_bits(0x010a010a010a010a));
    const gp_bits fours = INTEGERS(madd_epi16, pairs, gp_vector_splat_bits(0x0001006400010064));
    const gp_bits whole =
        gp_vector_multiply_halves(fours, gp_vector_splat_bits(10000)) + (fours >> 32);
    return (gp_reals)(whole | gp_to_bits(0x1p52)) - 0x1p52;
}

/* The powers that numbers without an exponent need fit in three registers, which beats a gather. */
GP_INLINE gp_reals look_up_powers(const double *table, gp_mask exponents)
{
    table += GP_LARGEST_SPLIT_POWER;
#if GP_LANES == 8
    const __m512i indices = (__m512i)(exponents + 23);
    if (!_mm512_cmpgt_epu64_mask(indices, _mm512_set1_epi64(23))) {
        const __m512d small = _mm512_permutex2var_pd(_mm512_loadu_pd(table - 23), indices,
                                                     _mm512_loadu_pd(table - 15));
        return _mm512_mask_permutexvar_pd(small,
                                          _mm512_test_epi64_mask(indices, _mm512_set1_epi64(16)),
                                          indices, _mm512_loadu_pd(table - 7));
    }
#endif
    return gp_vector_gather(table - GP_LARGEST_SPLIT_POWER,
                            (gp_bits)exponents + GP_LARGEST_SPLIT_POWER);
}

/* The digits are exact as the sum of two doubles, and a power of ten is so to 104 bits. Their
 * product rounds as the exact one would, unless moving it by 2^-90 changes the rounding. */
GP_INLINE gp_reals scale_digits(struct numbers *numbers, int used)
{
    const gp_reals eight_digit_scale = gp_vector_splat(1e8);
    const gp_reals last = eight_digits(numbers->words[WORDS - 1]);
    gp_reals leading = used > 1 ? eight_digits(numbers->words[WORDS - 2]) : (gp_reals){0};
    if (used > 2) {
        leading =
            gp_vector_fma(eight_digits(numbers->words[WORDS - 3]), eight_digit_scale, leading);
        numbers->faults |= (gp_bits)(leading >= 0x1p53);
    }
    const gp_reals high = used > 1 ? gp_vector_fma(leading, eight_digit_scale, last) : last;
    const gp_reals low = gp_vector_fma(leading, eight_digit_scale, -high) + last;
    const gp_reals power = look_up_powers(gp_split_powers[0], numbers->exponent);
    const gp_reals product = high * power;
    gp_reals rest = gp_vector_fma(high, power, -product);
    rest = gp_vector_fma(high, look_up_powers(gp_split_powers[1], numbers->exponent), rest);
    rest = used > 1 ? gp_vector_fma(low, power, rest) : rest;
    const gp_reals rounded = product + gp_vector_fma(product, gp_vector_splat(0x1p-90), rest);
    numbers->faults |=
        (gp_bits)(rounded != product + gp_vector_fma(product, gp_vector_splat(-0x1p-90), rest));
    return rounded;
}

GP_INLINE gp_reals read_numbers(struct numbers *numbers, int used, char point)
{
    take_sign(numbers, used == MAX_DIGIT_WORDS ? WORDS : used);
    take_exponent(numbers);
    take_digits(numbers, used, point);
    return (gp_reals)((gp_bits)scale_digits(numbers, used) | numbers->sign);
}

struct outcome {
    gp_mask rejected;
    gp_mask has_point;
};

GP_INLINE gp_reals convert_lanes(const char *text, const int32_t *befores, const int32_t *ends,
                                 char point, struct outcome *outcome)
{
    struct numbers numbers = {.length = (load_offsets(ends) - load_offsets(befores) - 1) << 3};
    load_words(text, ends, numbers.words);
    const gp_reals values =
        gp_vector_which(numbers.length > 128)  ? read_numbers(&numbers, MAX_DIGIT_WORDS, point)
        : gp_vector_which(numbers.length > 64) ? read_numbers(&numbers, 2, point)
                                               : read_numbers(&numbers, 1, point);
    const gp_mask rejected = numbers.faults != 0;
    outcome->rejected |= rejected;
    outcome->has_point |= numbers.has_point & ~rejected;
    return (gp_reals)((gp_bits)values | (gp_bits)rejected);
}

static struct gp_converted convert(struct gp_spans spans, char point, double *values)
{
    struct outcome outcome = {{0}, {0}};
    int32_t last_befores[GP_LANES];
    int32_t last_ends[GP_LANES];
    for (size_t first = 0; first < spans.count; first += GP_LANES) {
        const int32_t *befores = spans.befores + first;
        const int32_t *ends = spans.ends + first;
        if (spans.count - first < GP_LANES) {
            for (size_t lane = 0; lane < GP_LANES; lane++) {
                last_befores[lane] = befores[first + lane < spans.count ? lane : 0];
                last_ends[lane] = ends[first + lane < spans.count ? lane : 0];
            }
            befores = last_befores;
            ends = last_ends;
        }
        *(gp_reals *)(values + first) = convert_lanes(spans.text, befores, ends, point, &outcome);
    }
    return (struct gp_converted){gp_vector_which(outcome.rejected),
                                 gp_vector_which(outcome.has_point)};
}
