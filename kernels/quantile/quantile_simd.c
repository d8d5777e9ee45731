/* Each kernel is written for a constant size of item, and its entry point makes a copy for each. */
#include "kernels/quantile/quantile.h"

#include "kernels/common/vector.h"
#include "kernels/quantile/word_orders.h"

/* What a partition has yet to fill: low items go to `left`, and high ones before `right`. */
struct gap {
    char *left;
    char *right;
};

/* Writing to both ends and keeping one spares a branch that could not be predicted. */
GP_INLINE void place_item(struct gap *gap, char *item, size_t size, double pivot)
{
    const size_t low = gp_item_value((struct gp_items){item, 1, size}, 0) <= pivot ? size : 0;
    memcpy(gap->left, item, size);
    memcpy(gap->right - size, item, size);
    gap->left += low;
    gap->right -= size - low;
}

enum { PACKET_BYTES = 32 };

#if GP_LANES >= 4

/* The gap must have room for a packet at each end. */
GP_INLINE void place_packet(struct gap *gap, char *packet, size_t size, double pivot)
{
    const __m256 words = _mm256_loadu_ps((const float *)packet);
    const __m256d values =
        size == sizeof(double) ? (__m256d)words : _mm256_movedup_pd((__m256d)words);
    const unsigned low = (unsigned)_mm256_movemask_ps(
        size == sizeof(float) ? _mm256_cmp_ps(words, _mm256_set1_ps((float)pivot), _CMP_LE_OQ)
                              : (__m256)_mm256_cmp_pd(values, _mm256_set1_pd(pivot), _CMP_LE_OQ));
    const __m256i order =
        _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)gp_word_orders[low]));
    const __m256 ordered = _mm256_permutevar8x32_ps(words, order);
    const size_t low_bytes = 4 * (size_t)__builtin_popcount(low);
    _mm256_storeu_ps((float *)gap->left, ordered);
    _mm256_storeu_ps((float *)(gap->right - PACKET_BYTES), ordered);
    gap->left += low_bytes;
    gap->right -= PACKET_BYTES - low_bytes;
}

#else

GP_INLINE void place_packet(struct gap *gap, char *packet, size_t size, double pivot)
{
    _Alignas(double) char copy[PACKET_BYTES];
    memcpy(copy, packet, sizeof copy);
    GP_UNROLL
    for (size_t offset = 0; offset < PACKET_BYTES; offset += size) {
        place_item(gap, copy + offset, size, pivot);
    }
}

#endif

enum { BLOCK_BYTES = 16 * PACKET_BYTES };

/* A block is set aside from each end. Taking the next from the end with less room leaves a block's
 * room at both. Returns what is still unread. */
GP_INLINE struct gap place_blocks(struct gap *gap, size_t size, double pivot)
{
    struct gap unread = {gap->left + BLOCK_BYTES, gap->right - BLOCK_BYTES};
    while (unread.right - unread.left >= BLOCK_BYTES) {
        const bool from_left = unread.left - gap->left <= gap->right - unread.right;
        char *packet = from_left ? unread.left : unread.right - PACKET_BYTES;
        const ptrdiff_t step = from_left ? PACKET_BYTES : -PACKET_BYTES;
        unread.left += from_left ? BLOCK_BYTES : 0;
        unread.right -= from_left ? 0 : BLOCK_BYTES;
        GP_UNROLL
        for (int done = 0; done < BLOCK_BYTES; done += PACKET_BYTES, packet += step) {
            place_packet(gap, packet, size, pivot);
        }
    }
    return unread;
}

GP_INLINE size_t partition_sized(struct gp_items items, size_t size, double pivot)
{
    _Alignas(PACKET_BYTES) char aside[3 * BLOCK_BYTES];
    struct gap gap = {items.bytes, items.bytes + items.count * size};
    if (items.count * size <= sizeof aside) {
        memcpy(aside, items.bytes, items.count * size);
    } else {
        memcpy(aside, gap.left, BLOCK_BYTES);
        memcpy(aside + BLOCK_BYTES, gap.right - BLOCK_BYTES, BLOCK_BYTES);
        const struct gap unread = place_blocks(&gap, size, pivot);
        memcpy(aside + 2 * BLOCK_BYTES, unread.left, (size_t)(unread.right - unread.left));
    }
    char *next = aside;
    for (; gap.right - gap.left >= 2 * PACKET_BYTES; next += PACKET_BYTES) {
        place_packet(&gap, next, size, pivot);
    }
    for (; gap.left < gap.right; next += size) {
        place_item(&gap, next, size, pivot);
    }
    return (size_t)(gap.left - items.bytes) / size;
}

static size_t partition(struct gp_items items, double pivot)
{
    return items.size == sizeof(float) ? partition_sized(items, sizeof(float), pivot)
           : items.size == sizeof(double)
               ? partition_sized(items, sizeof(double), pivot)
               : partition_sized(items, sizeof(struct gp_weighted), pivot);
}

/* A value's place is the number of values below it. Ties leave holes, which take the value before.
 */
static void sort_few(struct gp_items items, double *sorted)
{
    double values[GP_FEW_ITEMS] = {0};
    for (size_t index = 0; index < items.count; index++) {
        values[index] = gp_item_value(items, index);
        sorted[index] = -INFINITY;
    }
    int64_t places[GP_FEW_ITEMS];
    for (size_t first = 0; first < items.count; first += GP_LANES) {
        const gp_reals lanes = *(const gp_reals *)&values[first];
        gp_mask below = {0};
        for (size_t other = 0; other < items.count; other++) {
            below -= values[other] < lanes;
        }
        *(gp_mask *)&places[first] = below;
    }
    for (size_t index = 0; index < items.count; index++) {
        sorted[places[index]] = values[index];
    }
    for (size_t index = 1; index < items.count; index++) {
        sorted[index] = sorted[index - 1] > sorted[index] ? sorted[index - 1] : sorted[index];
    }
}

enum { SIFT_VECTORS = 4, SIFT_STEP = SIFT_VECTORS * GP_LANES };

/* A bit for each value that is kept. `turns` marks the cuts where keeping starts or stops. */
GP_INLINE uint32_t sift_step(const double *values, const struct gp_sieve *sieve,
                             const int64_t *turns, gp_mask *above)
{
    const gp_reals *vectors = (const gp_reals *)values;
    gp_mask turned[SIFT_VECTORS] = {0};
    for (int cut = 0; cut < sieve->cut_count; cut++) {
        gp_mask count = above[cut];
        GP_UNROLL
        for (int vector = 0; vector < SIFT_VECTORS; vector++) {
            const gp_mask is_above = vectors[vector] > sieve->cuts[cut];
            count -= is_above;
            turned[vector] ^= is_above & turns[cut];
        }
        above[cut] = count;
    }
    uint32_t kept = sieve->kept_zones & 1 ? UINT32_MAX >> (32 - SIFT_STEP) : 0;
    GP_UNROLL
    for (int vector = 0; vector < SIFT_VECTORS; vector++) {
        kept ^= gp_vector_which(turned[vector]) << vector * GP_LANES;
    }
    return kept;
}

static void sift_one(double value, const struct gp_sieve *sieve, struct gp_sieve_counts *counts,
                     double *kept)
{
    int zone = 0;
    while (zone < sieve->cut_count && value > sieve->cuts[zone]) {
        counts->above[zone++]++;
    }
    if (sieve->kept_zones >> zone & 1) {
        kept[counts->kept++] = value;
    }
}

static void sift(struct gp_items items, const struct gp_sieve *sieve,
                 struct gp_sieve_counts *counts, double *kept)
{
    gp_mask above[GP_MAX_SIEVE_CUTS] = {0};
    int64_t turns[GP_MAX_SIEVE_CUTS];
    for (int cut = 0; cut < sieve->cut_count; cut++) {
        turns[cut] = -(int64_t)((sieve->kept_zones >> cut ^ sieve->kept_zones >> (cut + 1)) & 1);
    }
    size_t first = 0;
    double *next = kept + counts->kept;
    for (; first + SIFT_STEP <= items.count; first += SIFT_STEP) {
        double widened[SIFT_STEP];
        const double *values = widened;
        if (items.size == sizeof(float)) {
            for (int index = 0; index < SIFT_STEP; index++) {
                widened[index] = ((const float *)items.bytes + first)[index];
            }
        } else {
            values = (const double *)items.bytes + first;
        }
        for (uint32_t bits = sift_step(values, sieve, turns, above); bits; bits &= bits - 1) {
            *next++ = values[__builtin_ctz(bits)];
        }
    }
    counts->kept = (uint64_t)(next - kept);
    for (int cut = 0; cut < sieve->cut_count; cut++) {
        for (int lane = 0; lane < GP_LANES; lane++) {
            counts->above[cut] += (uint64_t)above[cut][lane];
        }
    }
    for (; first < items.count; first++) {
        sift_one(gp_item_value(items, first), sieve, counts, kept);
    }
}

enum { SEARCHES = 6 };

/* Binary searches side by side, since each step of one waits for a load. */
GP_INLINE void locate_some(struct gp_items items, size_t first, int count, const double *cuts,
                           size_t cut_count, uint32_t *buckets)
{
    double values[SEARCHES];
    const double *bases[SEARCHES];
    GP_UNROLL
    for (int search = 0; search < count; search++) {
        values[search] = gp_item_value(items, first + (size_t)search);
        bases[search] = cuts;
    }
    for (size_t left = cut_count; left > 1; left -= left / 2) {
        GP_UNROLL
        for (int search = 0; search < count; search++) {
            const size_t is_above = values[search] > bases[search][left / 2 - 1];
            bases[search] += left / 2 & -is_above;
        }
    }
    GP_UNROLL
    for (int search = 0; search < count; search++) {
        buckets[first + (size_t)search] =
            (uint32_t)(bases[search] - cuts) + (values[search] > *bases[search]);
    }
}

static void locate(struct gp_items items, const double *cuts, size_t cut_count, uint32_t *buckets)
{
    size_t first = 0;
    for (; first + SEARCHES <= items.count; first += SEARCHES) {
        locate_some(items, first, SEARCHES, cuts, cut_count, buckets);
    }
    for (; first < items.count; first++) {
        locate_some(items, first, 1, cuts, cut_count, buckets);
    }
}

const struct gp_quantile_kernels GP_SIMD_TABLE(gp_quantile_kernels) = {partition, sort_few, sift,
                                                                       locate};
