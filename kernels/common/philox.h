/* The counter-based generator Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): cuRAND's on the
 * GPU, with scalar and SIMD versions for the CPU. A block of 128 random bits depends on a key and a
 * counter, never on a thread. The counter's low half is called `item` (a toy, a row, a walker) and
 * its high half `place` (which draw of that item). In cuRAND's terms the key is the seed, the item
 * is offset / 4 and the place is the subsequence. */
#ifndef GP_COMMON_PHILOX_H
#define GP_COMMON_PHILOX_H

#include "kernels/common/portable.h"

#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
#include <curand_philox4x32_x.h>
#endif

#define GP_PHILOX_MULTIPLIER_0 0xd2511f53u
#define GP_PHILOX_MULTIPLIER_1 0xcd9e8d57u
#define GP_PHILOX_KEY_STEP_0 0x9e3779b9u
#define GP_PHILOX_KEY_STEP_1 0xbb67ae85u

enum { GP_PHILOX_ROUNDS = 10 };

/* The counter's high half, from the item's step (below 2^48) and a rejection sampler's attempt. */
#define GP_PLACE(step, attempt) ((uint64_t)(step) + ((uint64_t)(attempt) << 48))

/* Words 0 and 1, then words 2 and 3, the earlier in the low half. */
struct gp_block {
    uint64_t low;
    uint64_t high;
};

GP_INLINE uint64_t gp_join_words(uint32_t low, uint32_t high)
{
    return low | (uint64_t)high << 32;
}

GP_INLINE uint32_t gp_block_word(struct gp_block block, int word)
{
    return (uint32_t)((word & 2 ? block.high : block.low) >> (32 * (word & 1)));
}

GP_INLINE uint64_t gp_word_product(uint32_t left, uint32_t right)
{
#ifdef __CUDACC_RTC__ /* NVRTC spends an extra instruction on the plain product */
    return gp_join_words(left * right, __umulhi(left, right));
#else
    return (uint64_t)left * right;
#endif
}

GP_INLINE struct gp_block gp_philox(uint64_t key, uint64_t item, uint64_t place)
{
    uint32_t words[4] = {(uint32_t)item, (uint32_t)(item >> 32), (uint32_t)place,
                         (uint32_t)(place >> 32)};
    uint32_t keys[2] = {(uint32_t)key, (uint32_t)(key >> 32)};
#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
    const uint4 drawn = curand_Philox4x32_10(make_uint4(words[0], words[1], words[2], words[3]),
                                             make_uint2(keys[0], keys[1]));
    const struct gp_block block = {gp_join_words(drawn.x, drawn.y),
                                   gp_join_words(drawn.z, drawn.w)};
#else
    GP_UNROLL
    for (int round = 0; round < GP_PHILOX_ROUNDS; round++) {
        const uint64_t first = gp_word_product(words[0], GP_PHILOX_MULTIPLIER_0);
        const uint64_t second = gp_word_product(words[2], GP_PHILOX_MULTIPLIER_1);
        words[0] = (uint32_t)(second >> 32) ^ words[1] ^ keys[0];
        words[1] = (uint32_t)second;
        words[2] = (uint32_t)(first >> 32) ^ words[3] ^ keys[1];
        words[3] = (uint32_t)first;
        keys[0] += GP_PHILOX_KEY_STEP_0;
        keys[1] += GP_PHILOX_KEY_STEP_1;
    }
    const struct gp_block block = {gp_join_words(words[0], words[1]),
                                   gp_join_words(words[2], words[3])};
#endif
    return block;
}

/* Each purpose has its own keys, so that equal seeds in one pipeline are independent. Seeded output
 * depends on these numbers. */
enum gp_domain {
    GP_DOMAIN_TOYS = 1,
    GP_DOMAIN_TOY_NUISANCES = 2,
    GP_DOMAIN_RAND = 3,
    GP_DOMAIN_RAND_HMM = 4,
    GP_DOMAIN_QUANTILE_SAMPLE = 5,
    GP_DOMAIN_HMM_FIT = 6,
    GP_DOMAIN_WALKERS = 7,
    GP_DOMAIN_MELT_NOISE = 8,
    GP_DOMAIN_MELT_START = 9
};

GP_INLINE uint64_t gp_random_key(uint64_t seed, enum gp_domain domain, uint64_t stream)
{
    /* The counter's top word is "gptl" in ASCII, far from the counters that other programs use. */
    return gp_philox(seed, stream, gp_join_words((uint32_t)domain, 0x6770746c)).low;
}

#ifdef GP_SIMD_LEVEL
#include "kernels/common/vector.h"

struct gp_vector_block {
    gp_bits low;
    gp_bits high;
};

enum { GP_PHILOX_MAX_VECTORS = 4 };

/* Several vectors of blocks at once, which hides the multiplier's latency. `count` is a constant. A
 * word lives in the low half of a lane, and the garbage in the high half is never read. */
GP_INLINE void gp_vector_philox_many(uint64_t key, const gp_bits *items, gp_bits places, int count,
                                     struct gp_vector_block *blocks)
{
    gp_bits words[GP_PHILOX_MAX_VECTORS][4];
    gp_bits keys[2] = {gp_vector_splat_bits(key), gp_vector_splat_bits(key >> 32)};
    GP_UNROLL
    for (int index = 0; index < count; index++) {
        words[index][0] = items[index];
        words[index][1] = items[index] >> 32;
        words[index][2] = places;
        words[index][3] = places >> 32;
    }
    GP_UNROLL
    for (int round = 0; round < GP_PHILOX_ROUNDS; round++) {
        GP_UNROLL
        for (int index = 0; index < count; index++) {
            gp_bits *word = words[index];
            const gp_bits first =
                gp_vector_multiply_halves(word[0], gp_vector_splat_bits(GP_PHILOX_MULTIPLIER_0));
            const gp_bits second =
                gp_vector_multiply_halves(word[2], gp_vector_splat_bits(GP_PHILOX_MULTIPLIER_1));
            word[0] = second >> 32 ^ word[1] ^ keys[0];
            word[1] = second;
            word[2] = first >> 32 ^ word[3] ^ keys[1];
            word[3] = first;
        }
        keys[0] += GP_PHILOX_KEY_STEP_0;
        keys[1] += GP_PHILOX_KEY_STEP_1;
    }
    GP_UNROLL
    for (int index = 0; index < count; index++) {
        blocks[index].low = (words[index][0] & UINT32_MAX) | words[index][1] << 32;
        blocks[index].high = (words[index][2] & UINT32_MAX) | words[index][3] << 32;
    }
}

GP_INLINE struct gp_vector_block gp_vector_philox(uint64_t key, gp_bits items, gp_bits places)
{
    struct gp_vector_block block;
    gp_vector_philox_many(key, &items, places, 1, &block);
    return block;
}
#endif

#endif
