/* Part of bulk_simd.c. Text is taken 64 bytes at a time, as masks with a bit for each byte. */

enum { BLOCK = 64 };

GP_INLINE uint64_t find_bytes(const char *block, char wanted)
{
#if GP_LANES == 8
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8(wanted));
#else
    uint64_t found = 0;
    GP_UNROLL
    for (int first = 0; first < BLOCK; first += 8 * GP_LANES) {
        const lane_bytes equal =
            (lane_bytes)(*(const lane_bytes *)(block + first) == (unsigned char)wanted);
#if GP_LANES == 4
        found |= (uint64_t)(uint32_t)_mm256_movemask_epi8((__m256i)equal) << first;
#elif defined(__x86_64__)
        found |= (uint64_t)_mm_movemask_epi8((__m128i)equal) << first;
#else
        const gp_bits packed = ((gp_bits)equal & 0x8040201008040201) * 0x0101010101010101 >> 56;
        found |= (packed[0] | packed[1] << 8) << first;
#endif
    }
    return found;
#endif
}

/* Appends the offset of each bit. Writing a few too many spares a branch that would mispredict. */
GP_INLINE int32_t *append_offsets(int32_t *offsets, uint64_t bits, int32_t first)
{
    int32_t *end = offsets + __builtin_popcountll(bits);
    do {
        GP_UNROLL
        for (int index = 0; index < 4; index++) {
            *offsets++ = first + __builtin_ctzll(bits | UINT64_C(1) << 63);
            bits &= bits - 1;
        }
    } while (bits);
    return end;
}

struct scanner {
    char delimiter;
    uint64_t in_quotes;    /* all ones or all zeros, at the end of the last block */
    uint64_t after_break;  /* 1 if its last byte parted fields */
    uint64_t after_quote;  /* 1 if that was a quote */
    uint64_t line_ends;    /* of this block */
    uint64_t breaks;       /* delimiters and line ends, outside quotes */
    uint64_t before_field; /* the breaks, moved on by a byte */
};

/* Returns the bytes at which the parity of quotes is not enough to tell the fields. */
GP_INLINE uint64_t scan_block(struct scanner *scanner, const char *block)
{
    const uint64_t quotes = find_bytes(block, '"');
    uint64_t inside = scanner->in_quotes;
    if (quotes) {
        inside = quotes;
        GP_UNROLL
        for (int distance = 1; distance < BLOCK; distance *= 2) {
            inside ^= inside << distance;
        }
        inside ^= scanner->in_quotes;
    }
    const uint64_t tabs = scanner->delimiter == GP_BLANKS ? find_bytes(block, '\t') : 0;
    scanner->line_ends = find_bytes(block, '\n');
    scanner->breaks = (find_bytes(block, scanner->delimiter) | tabs | scanner->line_ends) & ~inside;
    scanner->before_field = scanner->breaks << 1 | scanner->after_break;
    const uint64_t may_open = scanner->before_field | quotes << 1 | scanner->after_quote;
    scanner->in_quotes = -(inside >> 63);
    scanner->after_break = scanner->breaks >> 63;
    scanner->after_quote = quotes >> 63;
    return inside & ((quotes & ~may_open) | scanner->line_ends);
}

/* The first comment character that may start a comment. The byte before the text is a line end. */
GP_INLINE uint64_t find_comment(const char *block, char comment)
{
    for (uint64_t marks = find_bytes(block, comment); marks; marks &= marks - 1) {
        const char before = block[__builtin_ctzll(marks) - 1];
        if (before == '\n' || gp_is_blank(before)) {
            return marks & -marks;
        }
    }
    return 0;
}

GP_INLINE uint64_t past_the_end(size_t left)
{
    return left < BLOCK ? UINT64_MAX << left : 0;
}

static size_t plain_length(const char *text, size_t length, char delimiter)
{
    struct scanner scanner = {.delimiter = delimiter, .after_break = 1};
    for (size_t first = 0;; first += BLOCK) {
        const uint64_t stops = scan_block(&scanner, text + first) | past_the_end(length - first);
        if (stops) {
            return first + (size_t)__builtin_ctzll(stops);
        }
    }
}

static void split_lines(const char *text, size_t length, struct gp_split *split)
{
    int32_t *line_ends = split->line_ends;
    for (size_t first = 0; first < length; first += BLOCK) {
        const uint64_t found = find_bytes(text + first, '\n') & ~past_the_end(length - first);
        line_ends = append_offsets(line_ends, found, (int32_t)first);
    }
    split->lines = (size_t)(line_ends - split->line_ends);
}

static void split_fields(const char *text, size_t length, char delimiter, char comment,
                         struct gp_split *split)
{
    if (delimiter == '\n') {
        split_lines(text, length, split);
        return;
    }
    struct scanner scanner = {.delimiter = delimiter, .after_break = 1};
    int32_t *befores = split->befores;
    int32_t *ends = split->ends;
    size_t lines = 0;
    uint64_t stops = 0;
    for (int32_t first = 0; !stops; first += BLOCK) {
        stops = scan_block(&scanner, text + first) | find_comment(text + first, comment) |
                past_the_end(length - (size_t)first);
        const uint64_t plain = ~stops & (stops - 1);
        uint64_t field_ends = scanner.breaks & plain;
        if (delimiter == GP_BLANKS) {
            field_ends &= ~scanner.before_field;
            befores =
                append_offsets(befores, scanner.before_field & ~scanner.breaks & plain, first - 1);
        }
        for (uint64_t bits = scanner.line_ends & plain; bits; bits &= bits - 1) {
            split->line_ends[lines] = first + __builtin_ctzll(bits);
            split->field_count[lines++] = (int32_t)(ends - split->ends) +
                                          __builtin_popcountll(field_ends & (bits ^ (bits - 1)));
        }
        ends = append_offsets(ends, field_ends, first);
    }
    split->lines = lines;
}

/* Whole blocks are copied and then partly overwritten, so the output is gathered in a buffer. */
static void drop_carriage_returns(char **to, const char **from, const char *end)
{
    enum { GATHERED = 32 * BLOCK };
    char gathered[GATHERED + BLOCK];
    for (bool is_plain = true; is_plain && end - *from >= GATHERED + BLOCK;) {
        const char *block = *from;
        char *next = gathered;
        for (; block < *from + GATHERED; block += BLOCK) {
            uint64_t carriages = find_bytes(block, '\r');
            if (carriages & ~find_bytes(block + 1, '\n')) {
                is_plain = false;
                break;
            }
            memcpy(next, block, BLOCK);
            int dropped = 0;
            for (; carriages; carriages &= carriages - 1, dropped++) {
                const int offset = __builtin_ctzll(carriages);
                memcpy(next + (offset - dropped), block + offset + 1, BLOCK);
            }
            next += BLOCK - dropped;
        }
        memcpy(*to, gathered, (size_t)(next - gathered));
        *to += next - gathered;
        *from = block;
    }
}
