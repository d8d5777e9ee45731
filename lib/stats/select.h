/* The values at given ranks of an array in memory, found on the CPU. */
#ifndef GP_STATS_SELECT_H
#define GP_STATS_SELECT_H

#include "kernels/quantile/quantile.h"
#include "lib/base/numbers/powers.h"

/* In order of value the items cover the ranks from 0, each as many as its mass: 1, its count, or
 * its weight in fixed point. Sums of integers are the same in any order. */
typedef gp_uint128 gp_rank;

/* How a weight becomes a mass. All zeros takes it for a count. */
struct gp_weight_scale {
    bool is_real;
    int shift;
};

/* The finest scale at which `count` weights, of which `largest` has the largest bits, fit. */
struct gp_weight_scale gp_weight_scale_for(uint64_t largest, uint64_t count);

/* No weight is so small that it has no mass. */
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

/* Ranks, and where their values are to go. */
struct gp_rank_set {
    const gp_rank *ranks; /* never falling, and each covered by an item */
    double *values;
    size_t count;
    gp_rank first_rank; /* the first rank that the items cover */
    struct gp_weight_scale scale;
};

/* Takes from `targets` the ranks that the first `mass` of its items covers. */
struct gp_rank_set gp_rank_set_take(struct gp_rank_set *targets, gp_rank mass);

/* Gives each of the ranks that value. */
void gp_rank_set_fill(struct gp_rank_set targets, double value);

struct gp_select_task {
    struct gp_items items;
    struct gp_rank_set targets;
};

/* Reorders the items into two smaller pieces, and may answer some ranks on the way. */
void gp_select_split(struct gp_select_task task, struct gp_select_task halves[2]);

/* These reorder the items. The first keeps to the calling thread. */
void gp_select_serially(struct gp_select_task task);
int gp_select_in_parallel(struct gp_select_task task);

const struct gp_quantile_kernels *gp_quantile_cpu(void);

#endif
