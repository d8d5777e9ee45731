/* Finding values by their rank. No array holds NaN or -0, so `<` orders all of it.
 *
 * A few ranks in a large array take one pass over it. A census counts a sample between cuts that
 * were drawn from the array, which shows roughly where each rank lies; a sieve then counts the
 * whole array against the few cuts that enclose the ranks, and keeps only what is between them. */
#ifndef GP_QUANTILE_KERNEL_H
#define GP_QUANTILE_KERNEL_H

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

/* The next value down that an item of that size can hold; -inf stays. */
GP_INLINE double gp_next_down(double value, size_t size)
{
    return size == sizeof(float) ? nextafterf((float)value, -INFINITY)
                                 : nextafter(value, -(double)INFINITY);
}

/* Where a sample takes its value `index`: somewhere in that stretch of `stride` items, so that no
 * order or period in the data can mislead it. */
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

/* A value's bucket is the number of cuts below it. Of equal cuts the first is moved just below the
 * others, so that a value that is common has a bucket to itself. */
struct gp_sample_histogram {
    double splitters[GP_SPLITTERS];
    uint32_t counts[GP_SAMPLE_BUCKETS];
};

/* A value's zone is the number of cuts below it. */
struct gp_bracket_filter {
    int splitter_count;
    uint32_t kept_intervals; /* a bit for each */
    double splitters[GP_MAX_FILTER_SPLITTERS];
};

struct gp_filter_counts {
    uint64_t above[GP_MAX_FILTER_SPLITTERS]; /* each cut */
    uint64_t kept;
};

struct gp_quantile_kernels {
    /* Puts first the items that are at most `pivot`, and returns how many they are. */
    size_t (*partition)(struct gp_items items, double pivot);
    /* The values of at most GP_SMALL_SORT_ITEMS items, in order. */
    void (*sort_small)(struct gp_items items, double *sorted);
    /* Adds floats or doubles to `counts`, and stores those it keeps from kept[counts->kept]. */
    void (*apply_filter)(struct gp_items items, const struct gp_bracket_filter *filter,
                         struct gp_filter_counts *counts, double *kept);
    /* For each item, how many of the rising cuts are below it. There is at least one cut. */
    void (*find_buckets)(struct gp_items items, const double *splitters, size_t splitter_count,
                         uint32_t *buckets);
};

GP_SIMD_DECLARE(struct gp_quantile_kernels, gp_quantile_kernels);

/* The items are floats or doubles, and every array is on the GPU. */
struct gp_quantile_launchers {
    /* Of one item in every `stride`, which must make fewer than 2^32. Also zeroes `counts`. */
    int (*sample_histogram)(const struct gp_gpu_properties *gpu, struct gp_items items,
                            uint64_t stride, struct gp_sample_histogram *histogram,
                            struct gp_filter_counts *counts);
    /* `kept` has room for all the items, and takes them at their own size. */
    int (*apply_filter)(const struct gp_gpu_properties *gpu, struct gp_items items,
                        struct gp_bracket_filter filter, struct gp_filter_counts *counts,
                        char *kept);
    /* Replaces each place by the bits of the double that stands there. */
    int (*gather)(const struct gp_gpu_properties *gpu, struct gp_items items, uint64_t *indices,
                  size_t count);
};

GP_EXTERN const struct gp_quantile_launchers gp_quantile_gpu;

/* What CUB's sort works in. */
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

#endif
