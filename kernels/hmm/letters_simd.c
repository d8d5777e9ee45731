#include "kernels/hmm/letters.h"

#include "kernels/common/vector.h"

#ifdef GP_X86
/* The codes of 32 bytes, by one shuffle for each 16 entries of the table. It covers the bytes from
 * 16 * `first_row` to 16 * `last_row` + 15. */
GP_INLINE __m256i look_up(const uint8_t *codes, __m256i bytes, int first_row, int last_row)
{
    const __m256i rows = _mm256_and_si256(bytes, _mm256_set1_epi8((char)0xf0));
    __m256i found = _mm256_set1_epi8((char)GP_HMM_NO_CODE);
    GP_UNROLL
    for (int row = first_row; row <= last_row; row++) {
        const __m256i table =
            _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)codes + row));
        found = _mm256_blendv_epi8(found, _mm256_shuffle_epi8(table, bytes),
                                   _mm256_cmpeq_epi8(rows, _mm256_set1_epi8((char)(16 * row))));
    }
    return found;
}

GP_INLINE uint32_t byte_mask(__m256i bytes, int byte)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)byte)));
}

/* The next address depends on the line ends alone, and not on the looked-up codes, so the processor
 * can work on several lines at once. */
GP_INLINE void encode_run_vectors(const uint8_t *codes, struct gp_hmm_cursor *cursor,
                                  bool across_lines)
{
    for (;;) {
        uint64_t ends = 0;
        uint64_t others = 0;
        GP_UNROLL
        for (int half = 0; half < 2; half++) {
            const __m256i bytes = _mm256_loadu_si256((const __m256i *)cursor->at + half);
            const __m256i found = look_up(codes, bytes, 4, 7);
            _mm256_storeu_si256((__m256i *)cursor->symbols + half, found);
            ends |= (uint64_t)byte_mask(bytes, '\n') << 32 * half;
            others |= (uint64_t)byte_mask(found, GP_HMM_NO_CODE) << 32 * half;
        }
        const int length = ends ? __builtin_ctzll(ends) : 64;
        if (_bzhi_u64(others, length) || (ends && !across_lines)) {
            cursor->at += __builtin_ctzll(others);
            cursor->symbols += __builtin_ctzll(others);
            return;
        }
        cursor->at += length + (ends != 0);
        cursor->symbols += length;
        cursor->line += ends != 0;
    }
}

GP_INLINE void encode_spaced_vectors(const uint8_t *codes, struct gp_hmm_cursor *cursor,
                                     bool across_lines)
{
    const uint32_t even = 0x55555555;
    for (;;) {
        const __m256i bytes = _mm256_loadu_si256((const __m256i *)cursor->at);
        const __m256i found = look_up(codes, bytes, 3, 7);
        const uint32_t ends = across_lines ? byte_mask(bytes, '\n') : 0;
        if ((byte_mask(bytes, ' ') | ends) != ~even || (byte_mask(found, GP_HMM_NO_CODE) & even)) {
            return;
        }
        const __m256i letters = _mm256_and_si256(found, _mm256_set1_epi16(255));
        _mm_storeu_si128((__m128i *)cursor->symbols,
                         _mm_packus_epi16(_mm256_castsi256_si128(letters),
                                          _mm256_extracti128_si256(letters, 1)));
        cursor->at += 32;
        cursor->symbols += 16;
        cursor->line += (uint64_t)__builtin_popcount(ends);
    }
}
#else
#define encode_run_vectors(codes, cursor, across_lines)
#define encode_spaced_vectors(codes, cursor, across_lines)
#endif

static void encode_run(const uint8_t *codes, struct gp_hmm_cursor *cursor, bool across_lines)
{
    for (struct gp_hmm_cursor here = *cursor;; here.at++, here.line++) {
        encode_run_vectors(codes, &here, across_lines);
        for (; codes[(uint8_t)*here.at] != GP_HMM_NO_CODE; here.at++) {
            *here.symbols++ = codes[(uint8_t)*here.at];
        }
        if (*here.at != '\n' || !across_lines) {
            *cursor = here;
            return;
        }
    }
}

static void encode_spaced(const uint8_t *codes, struct gp_hmm_cursor *cursor, bool across_lines)
{
    struct gp_hmm_cursor here = *cursor;
    for (unsigned count = 0; codes[(uint8_t)here.at[0]] != GP_HMM_NO_CODE; count++) {
        if (here.at[1] != ' ' && (here.at[1] != '\n' || !across_lines)) {
            break;
        }
        *here.symbols++ = codes[(uint8_t)here.at[0]];
        here.line += here.at[1] == '\n';
        here.at += 2;
        if (count % 16 == 0) {
            encode_spaced_vectors(codes, &here, across_lines);
        }
    }
    *cursor = here;
}

const struct gp_hmm_letters_kernels GP_SIMD_TABLE(gp_hmm_letters) = {encode_run, encode_spaced};
