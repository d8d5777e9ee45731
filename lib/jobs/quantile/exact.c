/* A series that fits the budget is selected from in memory. A larger one is read twice: to weigh it
 * in buckets, and to copy the buckets that hold a rank to a new store, where the same is done. */
#include "lib/jobs/quantile/exact.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/device/device.h"
#include "lib/jobs/quantile/sieve.h"

enum { BUCKETS = 512, CUTS = BUCKETS - 1, LOCATED_AT_ONCE = GP_VISITED_AT_ONCE / 8 };

struct division {
    double cuts[CUTS];
    gp_rank masses[BUCKETS];
    struct gp_wanted wanted[BUCKETS];
    struct gp_scale scale;
    struct gp_store buckets;
    struct gp_items block;
    uint32_t places[GP_VISITED_AT_ONCE]; /* the bucket of each item in the block */
    struct gp_progress progress;
    double done;
};

static int locate_range(void *context, size_t first, size_t end, int worker)
{
    struct division *division = context;
    (void)worker;
    gp_quantile_cpu()->locate(gp_items_part(division->block, first, end - first), division->cuts,
                              CUTS, division->places + first);
    return GP_OK;
}

static void locate_block(struct division *division, struct gp_items block)
{
    division->block = block;
    gp_parallel_ranges(block.count, LOCATED_AT_ONCE, locate_range, division);
    division->done += (double)block.count;
    gp_progress_update(&division->progress, division->done);
}

static int weigh_block(void *context, struct gp_items block)
{
    struct division *division = context;
    const struct gp_weighted *weighted = (const struct gp_weighted *)block.bytes;
    locate_block(division, block);
    for (size_t index = 0; index < block.count; index++) {
        division->masses[division->places[index]] +=
            block.size == sizeof *weighted ? gp_weight_mass(weighted[index].weight, division->scale)
                                           : 1;
    }
    return GP_OK;
}

static int copy_block(void *context, struct gp_items block)
{
    struct division *division = context;
    locate_block(division, block);
    for (size_t index = 0; index < block.count; index++) {
        if (division->wanted[division->places[index]].count > 0) {
            struct gp_series *series = &division->buckets.series[division->places[index]];
            GP_TRY(gp_store_reserve(&division->buckets, series, 1));
            memcpy(series->bytes + series->count++ * block.size, block.bytes + index * block.size,
                   block.size);
        }
    }
    return GP_OK;
}

static int select_stored(struct gp_store *store, size_t index, struct gp_wanted wanted,
                         struct gp_gpu_space *gpu);

static int divide(struct division *division, const struct gp_store *store, size_t index,
                  struct gp_wanted wanted, struct gp_gpu_space *gpu)
{
    double sample[CUTS];
    GP_TRY(gp_store_sample(store, index, sample, CUTS));
    gp_cuts_from_sample(sample, CUTS, store->item_size, division->cuts);
    GP_TRY(gp_store_visit(store, index, weigh_block, division));
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        division->wanted[bucket] = gp_wanted_take(&wanted, division->masses[bucket]);
        if (gp_bucket_is_single(division->cuts, CUTS, bucket, store->item_size)) {
            gp_wanted_fill(division->wanted[bucket], division->cuts[bucket] + 0.0);
            division->wanted[bucket].count = 0;
        }
    }
    GP_TRY(gp_store_extend(&division->buckets, BUCKETS));
    GP_TRY(gp_store_visit(store, index, copy_block, division));
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        if (division->wanted[bucket].count > 0) {
            GP_TRY(select_stored(&division->buckets, bucket, division->wanted[bucket], gpu));
        }
    }
    return GP_OK;
}

static int select_from_file(const struct gp_store *store, size_t index, struct gp_wanted wanted,
                            struct gp_gpu_space *gpu)
{
    struct division *division = NULL;
    GP_TRY(GP_ALLOCATE(division, 1));
    division->scale = wanted.scale;
    division->buckets = (struct gp_store){.item_size = store->item_size, .budget = store->budget};
    division->progress = gp_progress_start("values", 2 * (double)store->series[index].spilled);
    const int status = divide(division, store, index, wanted, gpu);
    gp_store_free(&division->buckets);
    free(division);
    return status;
}

static int select_in_memory(struct gp_piece piece, struct gp_gpu_space *gpu)
{
    if (gpu && !gpu->has_failed) {
        const int status = gp_select_on_gpu(gpu, piece);
        if (status == GP_OK) {
            return GP_OK;
        }
        GP_TRY(gp_device_fall_back(status));
        gpu->has_failed = true;
    }
    return gp_select_quickly(piece);
}

/* Once anything has spilled, one series at a time is in memory, and only if it fits. */
static int fetch(struct gp_store *store, size_t index)
{
    const struct gp_series *series = &store->series[index];
    if (store->file.length > 0 && store->held > 0) {
        GP_TRY(gp_store_spill(store));
    }
    const bool fits = series->spilled * store->item_size <= store->budget || series->spilled < CUTS;
    return series->spilled > 0 && fits ? gp_store_load(store, index) : GP_OK;
}

static int select_fetched(struct gp_store *store, size_t index, struct gp_wanted wanted,
                          struct gp_gpu_space *gpu)
{
    if (store->series[index].spilled > 0) {
        return select_from_file(store, index, wanted, gpu);
    }
    const int status =
        select_in_memory((struct gp_piece){gp_store_items(store, index), wanted}, gpu);
    if (store->file.length > 0) {
        gp_store_drop(store, index);
    }
    return status;
}

static int select_stored(struct gp_store *store, size_t index, struct gp_wanted wanted,
                         struct gp_gpu_space *gpu)
{
    GP_TRY(fetch(store, index));
    return select_fetched(store, index, wanted, gpu);
}

struct weighing {
    uint64_t largest;
    struct gp_scale scale;
    gp_rank mass;
};

static int find_largest_weight(void *context, struct gp_items items)
{
    struct weighing *weighing = context;
    for (size_t index = 0; index < items.count; index++) {
        const uint64_t weight = ((const struct gp_weighted *)items.bytes)[index].weight;
        weighing->largest = weight > weighing->largest ? weight : weighing->largest;
    }
    return GP_OK;
}

static int add_mass(void *context, struct gp_items items)
{
    struct weighing *weighing = context;
    weighing->mass += gp_items_mass(items, weighing->scale);
    return GP_OK;
}

static int weigh(const struct gp_store *store, size_t index, bool by_weight,
                 struct weighing *weighing)
{
    const uint64_t count = store->series[index].count + store->series[index].spilled;
    if (store->item_size != sizeof(struct gp_weighted)) {
        weighing->mass = count;
        return GP_OK;
    }
    if (by_weight) {
        GP_TRY(gp_store_visit(store, index, find_largest_weight, weighing));
        weighing->scale = gp_scale_for(weighing->largest, count);
    }
    return gp_store_visit(store, index, add_mass, weighing);
}

int gp_exact_values(struct gp_store *store, size_t index, const struct gp_question *question,
                    struct gp_plan *plan, struct gp_gpu_space *gpu)
{
    struct weighing weighing = {0};
    GP_TRY(fetch(store, index));
    GP_TRY(weigh(store, index, question->by_weight, &weighing));
    GP_TRY(gp_plan_make(plan, question, weighing.mass));
    return select_fetched(
        store, index,
        (struct gp_wanted){plan->ranks, plan->values, plan->rank_count, 0, weighing.scale}, gpu);
}
