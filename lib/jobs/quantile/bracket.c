#include "lib/jobs/quantile/bracket.h"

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

enum bucket_action { DROPPED, KEPT, COUNTED_ONLY };

/* Starts an interval at `splitter`, unless the last can be extended. False if out of room. */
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

/* Marks the buckets in which a rank may lie. One rank in 150000 is more than 4.5 deviations off. */
static void mark_brackets(const struct gp_sample_histogram *histogram,
                          const struct gp_select_task *task, double sampled, bool *is_bracketed)
{
    const double total = (double)task->items.count;
    size_t first = 0;
    double before_first = 0;
    for (size_t index = 0; index < task->targets.count; index++) {
        const double rank = (double)(task->targets.ranks[index] - task->targets.first_rank);
        const double share = rank / total;
        const double margin = sampled == total ? 0 : 4.5 * sqrt(sampled * share * (1 - share)) + 8;
        const double low = rank * (sampled / total) - margin;
        const double high = rank * (sampled / total) + margin;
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
        /* A frequent value is only counted. A rare one is kept, to save two splitters. */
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
