#include "lib/jobs/quantile/bracket.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"

#include <stdatomic.h>

void gp_splitters_from_sample(double *sample, size_t count, size_t item_size, double *splitters)
{
    gp_rank ranks[GP_SPLITTERS];
    for (size_t splitter = 0; splitter < count; splitter++) {
        ranks[splitter] = splitter;
    }
    gp_select_serially(
        (struct gp_select_task){{(char *)sample, count, sizeof *sample},
                                {.ranks = ranks, .values = splitters, .count = count}});
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && splitters[past] == splitters[first]) {
            past++;
        }
        if (past - first > 1) {
            splitters[first] = gp_next_down(splitters[first], item_size);
        }
    }
}

bool gp_bucket_has_one_value(const double *splitters, size_t splitter_count, size_t bucket,
                             size_t item_size)
{
    if (bucket == 0 || bucket == splitter_count) {
        return bucket < splitter_count && splitters[0] == -INFINITY;
    }
    return splitters[bucket - 1] == gp_next_down(splitters[bucket], item_size);
}

/* Where in the sample a rank may lie: one in 150000 is further off than 4.5 deviations. */
static void confidence_bracket(double rank, double total, double sampled, double *low, double *high)
{
    const double share = rank / total;
    const double margin = sampled == total ? 0 : 4.5 * sqrt(sampled * share * (1 - share)) + 8;
    const double middle = rank * (sampled / total);
    *low = middle - margin;
    *high = middle + margin;
}

enum bucket_action { DROPPED, KEPT, COUNTED_ONLY };

/* Starts a zone at `splitter`, unless the last one can go on. */
static bool extend_filter(struct gp_bracket_filter *filter, double splitter,
                          enum bucket_action last, enum bucket_action action)
{
    if (action == last && action != COUNTED_ONLY) {
        return true;
    }
    if (filter->splitter_count == GP_MAX_FILTER_SPLITTERS) {
        return false;
    }
    filter->splitters[filter->splitter_count++] = splitter;
    filter->kept_intervals |= (uint32_t)(action == KEPT) << filter->splitter_count;
    return true;
}

static void mark_brackets(const struct gp_sample_histogram *histogram,
                          const struct gp_select_task *task, double sampled, bool *is_bracketed)
{
    size_t first = 0;
    double before_first = 0;
    for (size_t index = 0; index < task->targets.count; index++) {
        double low = 0;
        double high = 0;
        confidence_bracket(
            (double)(uint64_t)(task->targets.ranks[index] - task->targets.first_rank),
            (double)task->items.count, sampled, &low, &high);
        while (first < GP_SPLITTERS && before_first + histogram->counts[first] <= low) {
            before_first += histogram->counts[first++];
        }
        double before = before_first;
        for (size_t bucket = first; bucket < GP_SAMPLE_BUCKETS && before <= high; bucket++) {
            is_bracketed[bucket] = true;
            before += histogram->counts[bucket];
        }
    }
}

bool gp_filter_plan(struct gp_bracket_filter *filter, const struct gp_sample_histogram *histogram,
                    const struct gp_select_task *task)
{
    uint64_t sampled = 0;
    for (size_t bucket = 0; bucket < GP_SAMPLE_BUCKETS; bucket++) {
        sampled += histogram->counts[bucket];
    }
    bool is_bracketed[GP_SAMPLE_BUCKETS] = {0};
    mark_brackets(histogram, task, (double)sampled, is_bracketed);
    *filter = (struct gp_bracket_filter){0};
    enum bucket_action last = DROPPED;
    uint64_t kept = 0;
    for (size_t bucket = 0; bucket < GP_SAMPLE_BUCKETS; bucket++) {
        /* A common value is counted and not kept. A rare one is not worth two cuts. */
        const bool is_single =
            histogram->counts[bucket] > sampled / 128 &&
            gp_bucket_has_one_value(histogram->splitters, GP_SPLITTERS, bucket, task->items.size);
        const enum bucket_action action = !is_bracketed[bucket] ? DROPPED
                                          : is_single           ? COUNTED_ONLY
                                                                : KEPT;
        if (bucket == 0) {
            filter->kept_intervals = action == KEPT;
        } else if (bucket < GP_SPLITTERS &&
                   histogram->splitters[bucket] == histogram->splitters[bucket - 1]) {
            continue;
        } else if (!extend_filter(filter, histogram->splitters[bucket - 1], last, action)) {
            return false;
        }
        kept += action == KEPT ? histogram->counts[bucket] : 0;
        last = action;
    }
    return kept <= sampled / 8;
}

bool gp_filter_resolve(const struct gp_bracket_filter *filter,
                       const struct gp_filter_counts *counts, const struct gp_select_task *task,
                       struct gp_remainder *remainder)
{
    struct gp_rank_set left = task->targets;
    size_t count = 0;
    uint64_t kept = 0;
    for (int interval = 0; interval <= filter->splitter_count; interval++) {
        const uint64_t items = (interval > 0 ? counts->above[interval - 1] : task->items.count) -
                               (interval < filter->splitter_count ? counts->above[interval] : 0);
        const struct gp_rank_set inside = gp_rank_set_take(&left, items);
        if (filter->kept_intervals >> interval & 1) {
            for (size_t index = 0; index < inside.count; index++) {
                remainder->destinations[count] = &inside.values[index];
                remainder->ranks[count++] = inside.ranks[index] - inside.first_rank + kept;
            }
            kept += items;
        } else if (gp_bucket_has_one_value(filter->splitters, (size_t)filter->splitter_count,
                                           (size_t)interval, task->items.size)) {
            gp_rank_set_fill(inside, filter->splitters[interval] + 0.0);
        } else if (inside.count > 0) {
            return false;
        }
    }
    remainder->targets = (struct gp_rank_set){
        .ranks = remainder->ranks, .values = remainder->values, .count = count};
    return true;
}

void gp_remainder_deliver(const struct gp_remainder *remainder)
{
    for (size_t index = 0; index < remainder->targets.count; index++) {
        *remainder->destinations[index] = remainder->values[index];
    }
}

enum { MIN_ITEMS_TO_FILTER = 1 << 20, BLOCK = 1 << 12, TASK = 1 << 18 };

struct filter_pass {
    struct gp_items items;
    struct gp_sample_histogram histogram;
    struct gp_bracket_filter filter;
    _Atomic uint64_t above[GP_MAX_FILTER_SPLITTERS];
    _Atomic uint64_t kept_count;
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

static void sample_histogram(struct gp_items items, struct gp_sample_histogram *histogram)
{
    double sample[BLOCK];
    draw_sample(items, 0, GP_SPLITTERS, items.count / GP_SPLITTERS, sample);
    gp_splitters_from_sample(sample, GP_SPLITTERS, items.size, histogram->splitters);
    /* With n^(2/3) in the sample, drawing it and searching what is kept cost about the same. */
    const size_t stride = (size_t)cbrt((double)items.count) / 2;
    const size_t sampled = items.count / stride;
    for (size_t first = 0; first < sampled; first += BLOCK) {
        uint32_t buckets[BLOCK];
        const size_t count = sampled - first < BLOCK ? sampled - first : BLOCK;
        gp_quantile_cpu()->find_buckets(draw_sample(items, first, count, stride, sample),
                                        histogram->splitters, GP_SPLITTERS, buckets);
        for (size_t index = 0; index < count; index++) {
            histogram->counts[buckets[index]]++;
        }
    }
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
            const uint64_t place = atomic_fetch_add(&pass->kept_count, counts.kept);
            if (place + counts.kept <= pass->capacity) {
                memcpy(pass->kept + place, kept, counts.kept * sizeof *kept);
            }
            counts.kept = 0;
        }
    }
    for (int splitter = 0; splitter < pass->filter.splitter_count; splitter++) {
        pass->above[splitter] += counts.above[splitter];
    }
    return GP_OK;
}

/* False leaves the work to quickselect, which needs no memory. */
static bool try_filter(struct filter_pass *pass, const struct gp_select_task *task)
{
    sample_histogram(task->items, &pass->histogram);
    pass->capacity = task->items.count / 7;
    if (!gp_filter_plan(&pass->filter, &pass->histogram, task) ||
        GP_ALLOCATE(pass->kept, pass->capacity) != GP_OK) {
        return false;
    }
    gp_parallel_ranges(task->items.count, TASK, filter_range, pass);
    struct gp_filter_counts counts = {.kept = pass->kept_count};
    for (int splitter = 0; splitter < pass->filter.splitter_count; splitter++) {
        counts.above[splitter] = pass->above[splitter];
    }
    const struct gp_items kept = {(char *)pass->kept, counts.kept, sizeof *pass->kept};
    struct gp_remainder remainder;
    if (counts.kept > pass->capacity ||
        !gp_filter_resolve(&pass->filter, &counts, task, &remainder) ||
        gp_select_in_parallel((struct gp_select_task){kept, remainder.targets}) != GP_OK) {
        return false;
    }
    gp_remainder_deliver(&remainder);
    return true;
}

int gp_select_on_cpu(struct gp_select_task task)
{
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
