/* Selection on the GPU: by bracket filters for a few ranks, else by a radix sort. */
#include "lib/base/log.h"
#include "lib/jobs/quantile/backend.h"
#include "lib/jobs/quantile/bracket.h"

enum {
    STAGING_BYTES = 1 << 18,
    MAX_INDICES = STAGING_BYTES / sizeof(uint64_t),
    /* Up to this many items, the host selects them sooner than the GPU could sample them. */
    MAX_HOST_ITEMS = STAGING_BYTES / sizeof(double),
    /* A larger sample costs more than it saves. Smaller arrays are counted whole. */
    SAMPLE_SIZE = 1 << 20,
    MAX_UNSAMPLED_ITEMS = 1 << 23
};

static void free_workspace(struct gp_gpu_workspace *space)
{
    gp_pool_free(&space->pool);
    *space = (struct gp_gpu_workspace){0};
}

static int allocate_scratch(struct gp_gpu_workspace *space)
{
    for (size_t size = sizeof(float); size <= sizeof(double); size *= 2) {
        struct gp_items items = {NULL, space->capacity / size, size};
        struct gp_sort_buffers asked = {0};
        GP_TRY(gp_gpu.launched(gp_sort_gpu.sort(&items, &asked), "planning a sort"));
        if (asked.scratch_bytes > space->sort.scratch_bytes) {
            space->sort.scratch_bytes = asked.scratch_bytes;
        }
    }
    return gp_pool_reserve(&space->pool, &space->sort.scratch, space->sort.scratch_bytes);
}

int gp_gpu_workspace_reserve(struct gp_gpu_workspace *space, size_t bytes)
{
    if (bytes <= space->capacity || space->is_at_limit) {
        return GP_OK;
    }
    size_t free_bytes = 0;
    const size_t requested = bytes > 2 * space->capacity ? bytes : 2 * space->capacity;
    free_workspace(space);
    GP_TRY(gp_device_free_bytes(&free_bytes));
    /* Two fifths for each array; the rest is for the sort's scratch and the driver. */
    const size_t most = (free_bytes > GP_MIN_GPU_BYTES ? free_bytes : GP_MIN_GPU_BYTES) / 5 * 2;
    space->is_at_limit = requested >= most;
    space->capacity = space->is_at_limit ? most : requested;
    GP_TRY(gp_pool_reserve(&space->pool, &space->items, space->capacity));
    GP_TRY(gp_pool_reserve(&space->pool, &space->sort.spare, space->capacity));
    GP_TRY(gp_pool_reserve(&space->pool, &space->histogram, sizeof *space->histogram));
    GP_TRY(gp_pool_reserve(&space->pool, &space->counts, sizeof *space->counts));
    GP_TRY(gp_pool_reserve(&space->pool, &space->indices, MAX_INDICES * sizeof *space->indices));
    GP_TRY(gp_pool_reserve_pinned(&space->pool, &space->staging, STAGING_BYTES));
    return allocate_scratch(space);
}

static char *other_array(const struct gp_gpu_workspace *space, struct gp_items items)
{
    return items.bytes == space->items ? space->sort.spare : space->items;
}

static int select_by_sorting(struct gp_gpu_workspace *space, struct gp_select_task task)
{
    struct gp_sort_buffers sort = space->sort;
    sort.spare = other_array(space, task.items);
    GP_TRY(gp_gpu.launched(gp_sort_gpu.sort(&task.items, &sort), "sorting"));
    const struct gp_rank_set targets = task.targets;
    uint64_t *indices = (uint64_t *)space->staging;
    for (size_t first = 0; first < targets.count; first += MAX_INDICES) {
        const size_t count =
            targets.count - first < MAX_INDICES ? targets.count - first : MAX_INDICES;
        for (size_t index = 0; index < count; index++) {
            indices[index] = (uint64_t)(targets.ranks[first + index] - targets.first_rank);
        }
        GP_TRY(gp_gpu.copy(space->indices, indices, count * sizeof *indices));
        GP_TRY(gp_gpu.launched(
            gp_quantile_gpu.gather(gp_device_properties(), task.items, space->indices, count),
            "gathering"));
        GP_TRY(gp_gpu.copy(targets.values + first, space->indices, count * sizeof *indices));
    }
    return GP_OK;
}

static int select_kept(struct gp_gpu_workspace *space, struct gp_select_task task)
{
    if (task.items.count > MAX_HOST_ITEMS) {
        return gp_select_resident(space, task);
    }
    GP_TRY(gp_gpu.copy(space->staging, task.items.bytes, task.items.count * task.items.size));
    task.items.bytes = space->staging;
    gp_select_serially(task);
    return GP_OK;
}

int gp_select_resident(struct gp_gpu_workspace *space, struct gp_select_task task)
{
    const struct gp_items items = task.items;
    if (items.count <= MAX_HOST_ITEMS || task.targets.count > GP_MAX_FILTERED_RANKS) {
        return select_by_sorting(space, task);
    }
    const uint64_t stride = items.count > MAX_UNSAMPLED_ITEMS ? items.count / SAMPLE_SIZE : 1;
    GP_TRY(gp_gpu.launched(gp_quantile_gpu.sample_histogram(gp_device_properties(), items, stride,
                                                            space->histogram, space->counts),
                           "sampling"));
    GP_TRY(gp_gpu.copy(space->staging, space->histogram, sizeof *space->histogram));
    struct gp_bracket_filter filter;
    if (!gp_filter_plan(&filter, (const struct gp_sample_histogram *)space->staging, &task)) {
        return select_by_sorting(space, task);
    }
    char *kept = other_array(space, items);
    GP_TRY(gp_gpu.launched(
        gp_quantile_gpu.apply_filter(gp_device_properties(), items, filter, space->counts, kept),
        "filtering"));
    GP_TRY(gp_gpu.copy(space->staging, space->counts, sizeof *space->counts));
    const struct gp_filter_counts counts = *(const struct gp_filter_counts *)space->staging;
    struct gp_remainder remainder;
    if (counts.kept > items.count / 2 || !gp_filter_resolve(&filter, &counts, &task, &remainder)) {
        return select_by_sorting(space, task);
    }
    GP_TRY(select_kept(
        space, (struct gp_select_task){{kept, counts.kept, items.size}, remainder.targets}));
    gp_remainder_deliver(&remainder);
    return GP_OK;
}

/* An array that is too large for the GPU is first partitioned on the host. */
static int select_on_gpu(struct gp_selector *selector, struct gp_select_task task)
{
    struct gp_gpu_workspace *space = &selector->gpu;
    const size_t bytes = task.items.count * task.items.size;
    if (task.targets.count == 0) {
        return GP_OK;
    }
    const double started = gp_now();
    GP_TRY(gp_gpu_workspace_reserve(space, bytes));
    if (bytes > space->capacity) {
        struct gp_select_task halves[2];
        gp_select_split(task, halves);
        GP_TRY(select_on_gpu(selector, halves[0]));
        return select_on_gpu(selector, halves[1]);
    }
    GP_TRY(gp_gpu.copy(space->items, task.items.bytes, bytes));
    selector->copying_seconds += gp_now() - started;
    task.items.bytes = space->items;
    return gp_select_resident(space, task);
}

static uint64_t min_long_series(uint64_t items, size_t series)
{
    enum { FEW_SERIES = 64 };
    (void)items;
    return series <= FEW_SERIES ? 0 : GP_SHORT_SERIES;
}

static void close_gpu(void *selector)
{
    free_workspace(&((struct gp_selector *)selector)->gpu);
}

const struct gp_quantile_backend gp_quantile_gpu_backend = {
    {.close = close_gpu}, min_long_series, select_on_gpu};
