/* The SIMD kernels of selection. The partition is inlined once for each item size. */
#include "kernels/quantile/quantile.h"

#include "kernels/common/vector.h"

/* The unwritten middle of a partition: low items go to `left`, and high ones before `right`. */
struct gap {
    char *left;
    char *right;
};

/* Writing the item at both ends, and advancing only one, avoids an unpredictable branch. */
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
        _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)gp_partition_permutations[low]));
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

/* Partitions in place, once a block from each end has been saved. Reading from the end with less
 * free space keeps a block free at both. Returns the range that is still unread. */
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
    _Alignas(PACKET_BYTES) char saved[3 * BLOCK_BYTES];
    struct gap gap = {items.bytes, items.bytes + items.count * size};
    if (items.count * size <= sizeof saved) {
        memcpy(saved, items.bytes, items.count * size);
    } else {
        memcpy(saved, gap.left, BLOCK_BYTES);
        memcpy(saved + BLOCK_BYTES, gap.right - BLOCK_BYTES, BLOCK_BYTES);
        const struct gap unread = place_blocks(&gap, size, pivot);
        memcpy(saved + 2 * BLOCK_BYTES, unread.left, (size_t)(unread.right - unread.left));
    }
    char *next = saved;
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

/* Rank sort: a value's index is the number of smaller ones. Ties leave gaps, which are filled. */
static void sort_small(struct gp_items items, double *sorted)
{
    double values[GP_SMALL_SORT_ITEMS] = {0};
    for (size_t index = 0; index < items.count; index++) {
        values[index] = gp_item_value(items, index);
        sorted[index] = -INFINITY;
    }
    int64_t ranks[GP_SMALL_SORT_ITEMS];
    for (size_t first = 0; first < items.count; first += GP_LANES) {
        const gp_reals lanes = *(const gp_reals *)&values[first];
        gp_mask below = {0};
        for (size_t other = 0; other < items.count; other++) {
            below -= values[other] < lanes;
        }
        *(gp_mask *)&ranks[first] = below;
    }
    for (size_t index = 0; index < items.count; index++) {
        sorted[ranks[index]] = values[index];
    }
    for (size_t index = 1; index < items.count; index++) {
        sorted[index] = sorted[index - 1] > sorted[index] ? sorted[index - 1] : sorted[index];
    }
}

enum { FILTER_VECTORS = 4, FILTER_STEP = FILTER_VECTORS * GP_LANES };

/* Returns a bit for each kept value. `toggles` marks the splitters where keeping switches. */
GP_INLINE uint32_t filter_step(const double *values, const struct gp_bracket_filter *filter,
                               const int64_t *toggles, gp_mask *above)
{
    const gp_reals *vectors = (const gp_reals *)values;
    gp_mask toggled[FILTER_VECTORS] = {0};
    for (int splitter = 0; splitter < filter->splitter_count; splitter++) {
        gp_mask count = above[splitter];
        GP_UNROLL
        for (int vector = 0; vector < FILTER_VECTORS; vector++) {
            const gp_mask is_above = vectors[vector] > filter->splitters[splitter];
            count -= is_above;
            toggled[vector] ^= is_above & toggles[splitter];
        }
        above[splitter] = count;
    }
    uint32_t kept = filter->kept_intervals & 1 ? UINT32_MAX >> (32 - FILTER_STEP) : 0;
    GP_UNROLL
    for (int vector = 0; vector < FILTER_VECTORS; vector++) {
        kept ^= gp_vector_which(toggled[vector]) << vector * GP_LANES;
    }
    return kept;
}

static void filter_one(double value, const struct gp_bracket_filter *filter,
                       struct gp_filter_counts *counts, double *kept)
{
    int interval = 0;
    while (interval < filter->splitter_count && value > filter->splitters[interval]) {
        counts->above[interval++]++;
    }
    if (filter->kept_intervals >> interval & 1) {
        kept[counts->kept++] = value;
    }
}

static void apply_filter(struct gp_items items, const struct gp_bracket_filter *filter,
                         struct gp_filter_counts *counts, double *kept)
{
    gp_mask above[GP_MAX_FILTER_SPLITTERS] = {0};
    int64_t toggles[GP_MAX_FILTER_SPLITTERS];
    for (int splitter = 0; splitter < filter->splitter_count; splitter++) {
        toggles[splitter] = -(int64_t)((filter->kept_intervals >> splitter ^
                                        filter->kept_intervals >> (splitter + 1)) &
                                       1);
    }
    size_t first = 0;
    double *next = kept + counts->kept;
    for (; first + FILTER_STEP <= items.count; first += FILTER_STEP) {
        double widened[FILTER_STEP];
        const double *values = widened;
        if (items.size == sizeof(float)) {
            for (int index = 0; index < FILTER_STEP; index++) {
                widened[index] = ((const float *)items.bytes + first)[index];
            }
        } else {
            values = (const double *)items.bytes + first;
        }
        for (uint32_t bits = filter_step(values, filter, toggles, above); bits; bits &= bits - 1) {
            *next++ = values[__builtin_ctz(bits)];
        }
    }
    counts->kept = (uint64_t)(next - kept);
    for (int splitter = 0; splitter < filter->splitter_count; splitter++) {
        for (int lane = 0; lane < GP_LANES; lane++) {
            counts->above[splitter] += (uint64_t)above[splitter][lane];
        }
    }
    for (; first < items.count; first++) {
        filter_one(gp_item_value(items, first), filter, counts, kept);
    }
}

enum { SEARCHES = 6 };

/* Interleaves several binary searches, to hide the latency of their loads. */
GP_INLINE void search_interleaved(struct gp_items items, size_t first, int count,
                                  const double *splitters, size_t splitter_count, uint32_t *buckets)
{
    double values[SEARCHES];
    const double *bases[SEARCHES];
    GP_UNROLL
    for (int search = 0; search < count; search++) {
        values[search] = gp_item_value(items, first + (size_t)search);
        bases[search] = splitters;
    }
    for (size_t left = splitter_count; left > 1; left -= left / 2) {
        GP_UNROLL
        for (int search = 0; search < count; search++) {
            const size_t is_above = values[search] > bases[search][left / 2 - 1];
            bases[search] += left / 2 & -is_above;
        }
    }
    GP_UNROLL
    for (int search = 0; search < count; search++) {
        buckets[first + (size_t)search] =
            (uint32_t)(bases[search] - splitters) + (values[search] > *bases[search]);
    }
}

static void find_buckets(struct gp_items items, const double *splitters, size_t splitter_count,
                         uint32_t *buckets)
{
    size_t first = 0;
    for (; first + SEARCHES <= items.count; first += SEARCHES) {
        search_interleaved(items, first, SEARCHES, splitters, splitter_count, buckets);
    }
    for (; first < items.count; first++) {
        search_interleaved(items, first, 1, splitters, splitter_count, buckets);
    }
}

const struct gp_quantile_kernels GP_SIMD_TABLE(gp_quantile_kernels) = {partition, sort_small,
                                                                       apply_filter, find_buckets};
