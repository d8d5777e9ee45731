/* Selection on the CPU: a bracket filter for a few ranks of a large array, else quickselect. */
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/quantile/backend.h"
#include "lib/jobs/quantile/bracket.h"

enum { MIN_ITEMS_TO_FILTER = 1 << 20, BLOCK = 1 << 12, TASK = 1 << 18 };

struct filter_pass {
    struct gp_items items;
    size_t stride; /* of the sample */
    struct gp_sample_histogram histogram;
    struct gp_bracket_filter filter;
    struct gp_filter_counts counts; /* updated atomically */
    double *kept;
    size_t capacity;
};

static struct gp_items draw_sample(struct gp_items items, size_t first, size_t count, size_t stride,
                                   double *sample)
{
    for (size_t index = 0; index < count; index++) {
        sample[index] = gp_item_value(items, gp_sample_index(first + index, stride));
    }
    return (struct gp_items){(char *)sample, count, sizeof *sample};
}

static int count_sample_range(void *context, size_t first, size_t end, int worker)
{
    struct filter_pass *pass = context;
    double sample[BLOCK];
    uint32_t buckets[BLOCK];
    uint32_t counts[GP_SAMPLE_BUCKETS] = {0};
    (void)worker;
    gp_quantile_cpu()->find_buckets(
        draw_sample(pass->items, first, end - first, pass->stride, sample),
        pass->histogram.splitters, GP_SPLITTERS, buckets);
    for (size_t index = 0; index < end - first; index++) {
        counts[buckets[index]]++;
    }
    for (size_t bucket = 0; bucket < GP_SAMPLE_BUCKETS; bucket++) {
        __atomic_fetch_add(&pass->histogram.counts[bucket], counts[bucket], __ATOMIC_RELAXED);
    }
    return GP_OK;
}

static void sample_histogram(struct filter_pass *pass)
{
    const struct gp_items items = pass->items;
    double sample[GP_SPLITTERS];
    draw_sample(items, 0, GP_SPLITTERS, items.count / GP_SPLITTERS, sample);
    gp_splitters_from_sample(sample, GP_SPLITTERS, items.size, pass->histogram.splitters);
    /* A sample of about n^(2/3) costs as much as selecting among the kept items. */
    pass->stride = (size_t)cbrt((double)items.count) / 2;
    gp_parallel_ranges(items.count / pass->stride, BLOCK, count_sample_range, pass);
}

static int filter_range(void *context, size_t first, size_t end, int worker)
{
    struct filter_pass *pass = context;
    struct gp_filter_counts counts = {0};
    double kept[2 * BLOCK];
    (void)worker;
    for (; first < end; first += BLOCK) {
        const size_t count = end - first < BLOCK ? end - first : BLOCK;
        gp_quantile_cpu()->apply_filter(gp_items_part(pass->items, first, count), &pass->filter,
                                        &counts, kept);
        if (counts.kept >= BLOCK || first + count == end) {
            const uint64_t place =
                __atomic_fetch_add(&pass->counts.kept, counts.kept, __ATOMIC_RELAXED);
            if (place + counts.kept <= pass->capacity) {
                memcpy(pass->kept + place, kept, counts.kept * sizeof *kept);
            }
            counts.kept = 0;
        }
    }
    for (int splitter = 0; splitter < pass->filter.splitter_count; splitter++) {
        __atomic_fetch_add(&pass->counts.above[splitter], counts.above[splitter], __ATOMIC_RELAXED);
    }
    return GP_OK;
}

/* Returns false if the filter is unsuitable or missed a rank. Quickselect then does the work. */
static bool try_filter(struct filter_pass *pass, const struct gp_select_task *task)
{
    sample_histogram(pass);
    pass->capacity = task->items.count / 7;
    if (!gp_filter_plan(&pass->filter, &pass->histogram, task) ||
        GP_ALLOCATE(pass->kept, pass->capacity) != GP_OK) {
        return false;
    }
    gp_parallel_ranges(task->items.count, TASK, filter_range, pass);
    const struct gp_items kept = {(char *)pass->kept, pass->counts.kept, sizeof *pass->kept};
    struct gp_remainder remainder;
    if (kept.count > pass->capacity ||
        !gp_filter_resolve(&pass->filter, &pass->counts, task, &remainder) ||
        gp_select_in_parallel((struct gp_select_task){kept, remainder.targets}) != GP_OK) {
        return false;
    }
    gp_remainder_deliver(&remainder);
    return true;
}

static int select_on_cpu(struct gp_selector *selector, struct gp_select_task task)
{
    (void)selector;
    if (task.items.count < MIN_ITEMS_TO_FILTER / 16) {
        gp_select_serially(task);
        return GP_OK;
    }
    struct filter_pass pass = {.items = task.items};
    const bool is_done = task.items.count >= MIN_ITEMS_TO_FILTER &&
                         task.items.size != sizeof(struct gp_weighted) &&
                         task.targets.count <= GP_MAX_FILTERED_RANKS && try_filter(&pass, &task);
    free(pass.kept);
    return is_done ? GP_OK : gp_select_in_parallel(task);
}

static uint64_t min_long_series(uint64_t items, size_t series)
{
    (void)series;
    return items / 3 + GP_SHORT_SERIES;
}

const struct gp_quantile_backend gp_quantile_cpu_backend = {{0}, min_long_series, select_on_cpu};
