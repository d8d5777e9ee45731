/* Quickselect for many ranks at once: only the partitions that hold a rank are split further. */
#include "lib/stats/select.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/base/simd.h"

const struct gp_quantile_kernels *gp_quantile_cpu(void)
{
    return GP_SIMD_CHOOSE(gp_quantile_kernels);
}

struct gp_weight_scale gp_weight_scale_for(uint64_t largest, uint64_t count)
{
    const int headroom = 127 - 53 - (64 - __builtin_clzll(count | 1));
    return (struct gp_weight_scale){true, headroom - (largest >> 52 ? (int)(largest >> 52) : 1)};
}

gp_rank gp_items_mass(struct gp_items items, struct gp_weight_scale scale)
{
    if (items.size != sizeof(struct gp_weighted)) {
        return items.count;
    }
    gp_rank mass = 0;
    for (size_t index = 0; index < items.count; index++) {
        mass += gp_weight_mass(((const struct gp_weighted *)items.bytes)[index].weight, scale);
    }
    return mass;
}

struct gp_rank_set gp_rank_set_take(struct gp_rank_set *targets, gp_rank mass)
{
    struct gp_rank_set taken = *targets;
    targets->first_rank += mass;
    taken.count = 0;
    for (size_t past = targets->count; taken.count < past;) {
        const size_t middle = taken.count + (past - taken.count) / 2;
        if (targets->ranks[middle] < targets->first_rank) {
            taken.count = middle + 1;
        } else {
            past = middle;
        }
    }
    targets->ranks += taken.count;
    targets->values += taken.count;
    targets->count -= taken.count;
    return taken;
}

void gp_rank_set_fill(struct gp_rank_set targets, double value)
{
    for (size_t index = 0; index < targets.count; index++) {
        targets.values[index] = value;
    }
}

static double choose_pivot(struct gp_items items)
{
    double sample[GP_SMALL_SORT_ITEMS];
    double sorted[GP_SMALL_SORT_ITEMS];
    const size_t count = items.count < 3 ? 1 : items.count < 300 ? 3 : items.count < 5000 ? 7 : 31;
    const size_t stride = items.count / count;
    for (size_t index = 0; index < count; index++) {
        sample[index] = gp_item_value(items, gp_sample_index(index, stride));
    }
    gp_quantile_cpu()->sort_small((struct gp_items){(char *)sample, count, sizeof *sample}, sorted);
    return sorted[count / 2];
}

void gp_select_split(struct gp_select_task task, struct gp_select_task halves[2])
{
    const struct gp_items items = task.items;
    const double pivot = choose_pivot(items);
    size_t low = gp_quantile_cpu()->partition(items, pivot);
    /* If the pivot is the largest value, split off its ties instead, so that the array shrinks. */
    const bool is_largest = low == items.count;
    if (is_largest) {
        low = pivot == -INFINITY
                  ? 0
                  : gp_quantile_cpu()->partition(items, gp_next_down(pivot, items.size));
    }
    halves[0].items = gp_items_part(items, 0, low);
    halves[0].targets =
        gp_rank_set_take(&task.targets, gp_items_mass(halves[0].items, task.targets.scale));
    halves[1] = (struct gp_select_task){gp_items_part(items, low, items.count - low), task.targets};
    if (is_largest) {
        gp_rank_set_fill(task.targets, pivot);
        halves[1].targets.count = 0;
    }
}

static void select_by_small_sort(struct gp_select_task task)
{
    double sorted[GP_SMALL_SORT_ITEMS];
    gp_quantile_cpu()->sort_small(task.items, sorted);
    for (size_t index = 0; index < task.targets.count; index++) {
        task.targets.values[index] = sorted[task.targets.ranks[index] - task.targets.first_rank];
    }
}

void gp_select_serially(struct gp_select_task task)
{
    while (task.targets.count > 0) {
        if (task.items.count <= GP_SMALL_SORT_ITEMS &&
            task.items.size != sizeof(struct gp_weighted)) {
            select_by_small_sort(task);
            return;
        }
        struct gp_select_task halves[2];
        gp_select_split(task, halves);
        const bool smaller = halves[1].items.count < halves[0].items.count;
        gp_select_serially(halves[smaller]);
        task = halves[!smaller];
    }
}

/* Tasks are split in rounds, one task to a thread, until they are small enough to finish. */
struct round {
    struct gp_select_task *tasks;
    struct gp_select_task *halves;
    size_t small;
};

static int split_or_finish(void *context, size_t index, int worker)
{
    const struct round *round = context;
    struct gp_select_task *halves = &round->halves[2 * index];
    (void)worker;
    if (round->tasks[index].items.count > round->small) {
        gp_select_split(round->tasks[index], halves);
    } else {
        gp_select_serially(round->tasks[index]);
        halves[0].targets.count = halves[1].targets.count = 0;
    }
    return GP_OK;
}

int gp_select_in_parallel(struct gp_select_task task)
{
    enum { MIN_ITEMS_TO_SPLIT = 1 << 16 };
    const size_t max_large = 4 * (size_t)gp_threads();
    struct round round = {.small = task.items.count / max_large + MIN_ITEMS_TO_SPLIT};
    GP_TRY(GP_ALLOCATE(round.tasks, 6 * max_large));
    round.halves = round.tasks + 2 * max_large;
    round.tasks[0] = task;
    for (size_t count = 1; count > 0;) {
        gp_parallel_for(count, split_or_finish, &round);
        const size_t halves = 2 * count;
        count = 0;
        for (size_t index = 0; index < halves; index++) {
            if (round.halves[index].targets.count > 0) {
                round.tasks[count++] = round.halves[index];
            }
        }
    }
    free(round.tasks);
    return GP_OK;
}
