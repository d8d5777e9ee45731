/* A series within the memory budget is selected in memory. A larger one is read twice: to count it
 * into buckets, then to copy those that hold a rank to a new store, where this recurses. */
#include "lib/jobs/quantile/exact.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/quantile/bracket.h"

enum { BUCKETS = 512, SPLITTERS = BUCKETS - 1, SEARCH_TASK_ITEMS = GP_VISIT_BLOCK_ITEMS / 8 };

struct bucket_pass {
    double splitters[SPLITTERS];
    gp_rank masses[BUCKETS];
    struct gp_rank_set targets[BUCKETS];
    struct gp_weight_scale scale;
    struct gp_store *buckets;
    struct gp_items block;
    uint32_t item_buckets[GP_VISIT_BLOCK_ITEMS]; /* the bucket of each item in the block */
    struct gp_progress progress;
    double done;
};

static int find_range_buckets(void *context, size_t first, size_t end, int worker)
{
    struct bucket_pass *pass = context;
    (void)worker;
    gp_quantile_cpu()->find_buckets(gp_items_part(pass->block, first, end - first), pass->splitters,
                                    SPLITTERS, pass->item_buckets + first);
    return GP_OK;
}

static void find_block_buckets(struct bucket_pass *pass, struct gp_items block)
{
    pass->block = block;
    gp_parallel_ranges(block.count, SEARCH_TASK_ITEMS, find_range_buckets, pass);
    pass->done += (double)block.count;
    gp_progress_update(&pass->progress, pass->done);
}

static int add_bucket_masses(void *context, struct gp_items block)
{
    struct bucket_pass *pass = context;
    const struct gp_weighted *weighted = (const struct gp_weighted *)block.bytes;
    find_block_buckets(pass, block);
    for (size_t index = 0; index < block.count; index++) {
        pass->masses[pass->item_buckets[index]] +=
            block.size == sizeof *weighted ? gp_weight_mass(weighted[index].weight, pass->scale)
                                           : 1;
    }
    return GP_OK;
}

static int copy_block(void *context, struct gp_items block)
{
    struct bucket_pass *pass = context;
    find_block_buckets(pass, block);
    for (size_t index = 0; index < block.count; index++) {
        if (pass->targets[pass->item_buckets[index]].count > 0) {
            struct gp_series *series = &pass->buckets->series[pass->item_buckets[index]];
            GP_TRY(gp_store_reserve(pass->buckets, series, 1));
            memcpy(series->bytes + series->count++ * block.size, block.bytes + index * block.size,
                   block.size);
        }
    }
    return GP_OK;
}

/* Once anything has spilled, one series at a time is in memory, and only if it fits. */
static int load_if_it_fits(struct gp_store *store, size_t index)
{
    const struct gp_series *series = &store->series[index];
    if (store->file.length > 0 && store->held > 0) {
        GP_TRY(gp_store_spill(store));
    }
    const bool fits =
        series->spilled * store->item_size <= store->budget || series->spilled < SPLITTERS;
    return series->spilled > 0 && fits ? gp_store_load(store, index) : GP_OK;
}

static int select_loaded(struct gp_store *store, size_t index, struct gp_rank_set targets,
                         struct gp_selector *selector);

static int select_from_file(const struct gp_store *store, size_t index, struct gp_rank_set targets,
                            struct gp_selector *selector)
{
    GP_SCOPED(gp_store_free)
    struct gp_store buckets = {.item_size = store->item_size, .budget = store->budget};
    GP_SCOPED(gp_free_pointer) struct bucket_pass *pass = NULL;
    GP_TRY(GP_ALLOCATE(pass, 1));
    pass->scale = targets.scale;
    pass->buckets = &buckets;
    pass->progress = gp_progress_start("values", 2 * (double)store->series[index].spilled);
    double sample[SPLITTERS];
    GP_TRY(gp_store_sample(store, index, sample, SPLITTERS));
    gp_splitters_from_sample(sample, SPLITTERS, store->item_size, pass->splitters);
    GP_TRY(gp_store_visit(store, index, add_bucket_masses, pass));
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        pass->targets[bucket] = gp_rank_set_take(&targets, pass->masses[bucket]);
        if (gp_bucket_has_one_value(pass->splitters, SPLITTERS, bucket, store->item_size)) {
            gp_rank_set_fill(pass->targets[bucket], pass->splitters[bucket] + 0.0);
            pass->targets[bucket].count = 0;
        }
    }
    GP_TRY(gp_store_extend(pass->buckets, BUCKETS));
    GP_TRY(gp_store_visit(store, index, copy_block, pass));
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        if (pass->targets[bucket].count > 0) {
            GP_TRY(load_if_it_fits(pass->buckets, bucket));
            GP_TRY(select_loaded(pass->buckets, bucket, pass->targets[bucket], selector));
        }
    }
    return GP_OK;
}

/* If the GPU fails under `auto`, the CPU takes over: the items are still on the host. */
static int select_in_memory(struct gp_select_task task, struct gp_selector *selector)
{
    const int status = selector->backend->select(selector, task);
    if (status == GP_OK) {
        return GP_OK;
    }
    GP_TRY(
        gp_backend_fall_back(&selector->backend, selector, status, &gp_quantile_cpu_backend.base));
    return selector->backend->select(selector, task);
}

static int select_loaded(struct gp_store *store, size_t index, struct gp_rank_set targets,
                         struct gp_selector *selector)
{
    if (store->series[index].spilled > 0) {
        return select_from_file(store, index, targets, selector);
    }
    const int status =
        select_in_memory((struct gp_select_task){gp_store_items(store, index), targets}, selector);
    if (store->file.length > 0) {
        gp_store_drop(store, index);
    }
    return status;
}

struct total_mass {
    uint64_t largest;
    struct gp_weight_scale scale;
    gp_rank mass;
};

static int find_largest_weight(void *context, struct gp_items items)
{
    struct total_mass *total = context;
    for (size_t index = 0; index < items.count; index++) {
        const uint64_t weight = ((const struct gp_weighted *)items.bytes)[index].weight;
        total->largest = weight > total->largest ? weight : total->largest;
    }
    return GP_OK;
}

static int add_mass(void *context, struct gp_items items)
{
    struct total_mass *total = context;
    total->mass += gp_items_mass(items, total->scale);
    return GP_OK;
}

static int find_total_mass(const struct gp_store *store, size_t index, bool by_weight,
                           struct total_mass *total)
{
    const uint64_t count = store->series[index].count + store->series[index].spilled;
    if (store->item_size != sizeof(struct gp_weighted)) {
        total->mass = count;
        return GP_OK;
    }
    if (by_weight) {
        GP_TRY(gp_store_visit(store, index, find_largest_weight, total));
        total->scale = gp_weight_scale_for(total->largest, count);
    }
    return gp_store_visit(store, index, add_mass, total);
}

int gp_exact_values(struct gp_store *store, size_t index, const struct gp_quantile_query *query,
                    struct gp_rank_plan *plan, struct gp_selector *selector)
{
    struct total_mass total = {0};
    GP_TRY(load_if_it_fits(store, index));
    GP_TRY(find_total_mass(store, index, query->by_weight, &total));
    GP_TRY(gp_rank_plan_make(plan, query, total.mass));
    const struct gp_rank_set targets = {plan->ranks, plan->values, plan->rank_count, 0,
                                        total.scale};
    return select_loaded(store, index, targets, selector);
}
