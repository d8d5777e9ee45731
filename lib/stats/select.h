/* Selection on the CPU: the order statistics at given ranks of an array in memory. */
#pragma once

#include "kernels/quantile/quantile.h"
#include "lib/base/numbers/powers.h"

/* Sorted by value, the items take up the ranks from 0. An item's mass is how many it takes: 1, its
 * count, or its weight in fixed point, so that sums do not depend on their order. */
typedef gp_uint128 gp_rank;

/* How a weight is scaled to fixed point. All zeros means that weights are whole counts. */
struct gp_weight_scale {
    bool is_real;
    int shift;
};

/* The finest scale at which `count` weights can be summed, given the bits of the largest. */
struct gp_weight_scale gp_weight_scale_for(uint64_t largest, uint64_t count);

/* A positive weight has a mass of at least 1. */
static inline gp_rank gp_weight_mass(uint64_t weight, struct gp_weight_scale scale)
{
    if (!scale.is_real) {
        return weight;
    }
    const int exponent = weight >> 52 ? (int)(weight >> 52) : 1;
    const uint64_t digits = weight - ((uint64_t)(exponent - 1) << 52);
    const int shift = exponent + scale.shift;
    if (shift >= 0) {
        return (gp_rank)digits << shift;
    }
    return shift > -64 && digits >> -shift ? digits >> -shift : 1;
}

gp_rank gp_items_mass(struct gp_items items, struct gp_weight_scale scale);

static inline struct gp_items gp_items_part(struct gp_items items, size_t first, size_t count)
{
    return (struct gp_items){items.bytes + first * items.size, count, items.size};
}

/* The ranks to find, and the array that receives their values. */
struct gp_rank_set {
    const gp_rank *ranks; /* ascending, and all within the items */
    double *values;
    size_t count;
    gp_rank first_rank; /* the rank of the smallest item */
    struct gp_weight_scale scale;
};

/* Removes from `targets`, and returns, the ranks within the first `mass` of its items. */
struct gp_rank_set gp_rank_set_take(struct gp_rank_set *targets, gp_rank mass);

/* Sets the value of every rank in the set. */
void gp_rank_set_fill(struct gp_rank_set targets, double value);

struct gp_select_task {
    struct gp_items items;
    struct gp_rank_set targets;
};

/* Partitions the items into two smaller tasks. It may solve ranks that fall on the pivot. */
void gp_select_split(struct gp_select_task task, struct gp_select_task halves[2]);

/* Both reorder the items. The first uses only the calling thread. */
void gp_select_serially(struct gp_select_task task);
int gp_select_in_parallel(struct gp_select_task task);

const struct gp_quantile_kernels *gp_quantile_cpu(void);
