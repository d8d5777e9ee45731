#include "kernels/hmm/letters.h"

#include "kernels/common/vector.h"

#ifdef GP_X86
/* The codes of 32 bytes, for those from 16 * `first_row` to 16 * `last_row` + 15. */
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

GP_INLINE uint32_t which_are(__m256i bytes, int byte)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)byte)));
}

/* The next place depends on the bytes alone and not on their codes, so that lines overlap. */
GP_INLINE void join_vectors(const uint8_t *codes, struct gp_hmm_cursor *cursor, bool over_lines)
{
    for (;;) {
        uint64_t ends = 0;
        uint64_t others = 0;
        GP_UNROLL
        for (int half = 0; half < 2; half++) {
            const __m256i bytes = _mm256_loadu_si256((const __m256i *)cursor->at + half);
            const __m256i found = look_up(codes, bytes, 4, 7);
            _mm256_storeu_si256((__m256i *)cursor->symbols + half, found);
            ends |= (uint64_t)which_are(bytes, '\n') << 32 * half;
            others |= (uint64_t)which_are(found, GP_HMM_NO_CODE) << 32 * half;
        }
        const int length = ends ? __builtin_ctzll(ends) : 64;
        if (_bzhi_u64(others, length) || (ends && !over_lines)) {
            cursor->at += __builtin_ctzll(others);
            cursor->symbols += __builtin_ctzll(others);
            return;
        }
        cursor->at += length + (ends != 0);
        cursor->symbols += length;
        cursor->line += ends != 0;
    }
}

GP_INLINE void space_vectors(const uint8_t *codes, struct gp_hmm_cursor *cursor, bool over_lines)
{
    const uint32_t even = 0x55555555;
    for (;;) {
        const __m256i bytes = _mm256_loadu_si256((const __m256i *)cursor->at);
        const __m256i found = look_up(codes, bytes, 3, 7);
        const uint32_t ends = over_lines ? which_are(bytes, '\n') : 0;
        if ((which_are(bytes, ' ') | ends) != ~even || (which_are(found, GP_HMM_NO_CODE) & even)) {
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
#define join_vectors(codes, cursor, over_lines)
#define space_vectors(codes, cursor, over_lines)
#endif

static void joined(const uint8_t *codes, struct gp_hmm_cursor *cursor, bool over_lines)
{
    for (struct gp_hmm_cursor here = *cursor;; here.at++, here.line++) {
        join_vectors(codes, &here, over_lines);
        for (; codes[(uint8_t)*here.at] != GP_HMM_NO_CODE; here.at++) {
            *here.symbols++ = codes[(uint8_t)*here.at];
        }
        if (*here.at != '\n' || !over_lines) {
            *cursor = here;
            return;
        }
    }
}

static void spaced(const uint8_t *codes, struct gp_hmm_cursor *cursor, bool over_lines)
{
    struct gp_hmm_cursor here = *cursor;
    for (unsigned count = 0; codes[(uint8_t)here.at[0]] != GP_HMM_NO_CODE; count++) {
        if (here.at[1] != ' ' && (here.at[1] != '\n' || !over_lines)) {
            break;
        }
        *here.symbols++ = codes[(uint8_t)here.at[0]];
        here.line += here.at[1] == '\n';
        here.at += 2;
        if (count % 16 == 0) {
            space_vectors(codes, &here, over_lines);
        }
    }
    *cursor = here;
}

const struct gp_hmm_letters_kernels GP_SIMD_TABLE(gp_hmm_letters) = {joined, spaced};
