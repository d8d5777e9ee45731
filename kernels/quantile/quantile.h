/* Kernels for selection: finding values by rank. No array holds NaN or -0, so `<` orders it.
 *
 * A few ranks of a large array take one pass, as in Floyd and Rivest's method. A histogram of a
 * sample, between splitters drawn from the array, shows roughly where each rank lies. A bracket
 * filter then counts all items against the splitters around the ranks, and keeps those between. */
#pragma once

#include "kernels/common/gpu_properties.h"
#include "kernels/common/portable.h"

struct gp_weighted {
    double value;
    uint64_t weight; /* a count, or the bits of a double */
};

/* An array of floats, doubles or struct gp_weighted, which `size` tells apart. */
struct gp_items {
    char *bytes;
    size_t count;
    size_t size;
};

typedef float __attribute__((may_alias)) gp_any_float;
typedef double __attribute__((may_alias)) gp_any_double;

GP_INLINE double gp_item_value(struct gp_items items, size_t index)
{
    const char *item = items.bytes + index * items.size;
    return items.size == sizeof(float) ? *(const gp_any_float *)item : *(const gp_any_double *)item;
}

/* The next smaller value that an item of that size can hold. -inf stays -inf. */
GP_INLINE double gp_next_down(double value, size_t size)
{
    return size == sizeof(float) ? nextafterf((float)value, -INFINITY)
                                 : nextafter(value, -(double)INFINITY);
}

/* The array index of sample number `index`: a hashed place in that block of `stride` items, so that
 * sorted or periodic data cannot bias the sample. */
GP_INLINE uint64_t gp_sample_index(uint64_t index, uint64_t stride)
{
    uint64_t hash = (index + stride) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd1342543de82ef95;
    return index * stride + ((hash >> 40) * stride >> 24);
}

enum {
    GP_SAMPLE_LEVELS = 11,
    GP_SAMPLE_BUCKETS = 1 << GP_SAMPLE_LEVELS,
    GP_SPLITTERS = GP_SAMPLE_BUCKETS - 1,
    GP_MAX_FILTER_SPLITTERS = 24,
    GP_SMALL_SORT_ITEMS = 32
};

/* A value's bucket is the number of splitters below it. The first of several equal splitters is
 * moved just below the others, so that a frequent value has a bucket to itself. */
struct gp_sample_histogram {
    double splitters[GP_SPLITTERS];
    uint32_t counts[GP_SAMPLE_BUCKETS];
};

/* A value's interval is the number of splitters below it. */
struct gp_bracket_filter {
    int splitter_count;
    uint32_t kept_intervals; /* bit i is set if interval i is kept */
    double splitters[GP_MAX_FILTER_SPLITTERS];
};

struct gp_filter_counts {
    uint64_t above[GP_MAX_FILTER_SPLITTERS]; /* the items above each splitter */
    uint64_t kept;
};

/* For each 8-bit mask of a vector's words, the permutation that moves the marked ones first. */
extern uint8_t gp_partition_permutations[256][8];

struct gp_quantile_kernels {
    /* Puts first the items that are at most `pivot`, and returns how many they are. */
    size_t (*partition)(struct gp_items items, double pivot);
    /* Sorts the values of at most GP_SMALL_SORT_ITEMS items into `sorted`. */
    void (*sort_small)(struct gp_items items, double *sorted);
    /* Counts floats or doubles into `counts`, and appends those that the filter keeps to `kept`. */
    void (*apply_filter)(struct gp_items items, const struct gp_bracket_filter *filter,
                         struct gp_filter_counts *counts, double *kept);
    /* For each item, the number of splitters below it. They ascend, and there is at least one. */
    void (*find_buckets)(struct gp_items items, const double *splitters, size_t splitter_count,
                         uint32_t *buckets);
};

GP_SIMD_DECLARE(struct gp_quantile_kernels, gp_quantile_kernels);

/* The items are floats or doubles, and every array is on the GPU. */
struct gp_quantile_launchers {
    /* Samples one item in every `stride`, fewer than 2^32 in all. Also zeroes `counts`. */
    int (*sample_histogram)(const struct gp_gpu_properties *gpu, struct gp_items items,
                            uint64_t stride, struct gp_sample_histogram *histogram,
                            struct gp_filter_counts *counts);
    /* `kept` must have room for all the items. Floats stay floats in it. */
    int (*apply_filter)(const struct gp_gpu_properties *gpu, struct gp_items items,
                        struct gp_bracket_filter filter, struct gp_filter_counts *counts,
                        char *kept);
    /* Replaces each index by the bits of that item's value as a double. */
    int (*gather)(const struct gp_gpu_properties *gpu, struct gp_items items, uint64_t *indices,
                  size_t count);
};

GP_EXTERN const struct gp_quantile_launchers gp_quantile_gpu;

/* The temporary memory of CUB's radix sort. */
struct gp_sort_buffers {
    char *spare; /* as large as the items */
    void *scratch;
    size_t scratch_bytes;
};

struct gp_sort_launchers {
    /* Leaves `items` pointing at the sorted ones. With null scratch it only sets scratch_bytes. */
    int (*sort)(struct gp_items *items, struct gp_sort_buffers *space);
};

GP_EXTERN const struct gp_sort_launchers gp_sort_gpu;
