/* A histogram as a partial. Its sums are the slots' counts and then, with weights, the words of
 * each slot's exact sum. */
#include "kernels/common/exact_sum.h"
#include "lib/stats/histogram/histogram.h"

#include <stdlib.h>

int gp_histogram_write_partial(const struct gp_histogram *histogram, bool tails,
                               struct gp_partial *partial, struct gp_shard shard)
{
    const size_t slots = histogram->slot_count;
    gp_partial_describe(partial, "hist", "%s", histogram->range);
    if (histogram->spacing == GP_GEOMETRIC_EDGES) {
        gp_partial_describe(partial, "log", "1");
    }
    if (histogram->weights) {
        gp_partial_describe(partial, "weights", "1");
    }
    gp_partial_describe(partial, "tails", "%d", tails);
    gp_partial_add(partial, 0, histogram->slots, slots);
    for (size_t slot = 0; histogram->weights && slot < slots; slot++) {
        gp_partial_add(partial, slots + slot * GP_EXACT_WORDS,
                       histogram->weights + slot * GP_EXACT_WORDS,
                       histogram->slots[slot] > 0 ? GP_EXACT_WORDS : 0);
    }
    return gp_partial_write(partial, shard);
}

static bool has_key(const struct gp_partial *merged, const char *key)
{
    char *text = NULL;
    const bool found = gp_partial_text(merged, key, &text) == GP_OK;
    free(text);
    return found;
}

bool gp_histogram_is_in(const struct gp_partial *merged)
{
    return has_key(merged, "hist");
}

static int restore_edges(struct gp_histogram *histogram, const struct gp_partial *merged)
{
    const enum gp_spacing spacing = has_key(merged, "log") ? GP_GEOMETRIC_EDGES : GP_EVEN_EDGES;
    const bool has_weights = has_key(merged, "weights");
    char *range = NULL;
    GP_TRY(gp_partial_text(merged, "hist", &range));
    int status = gp_histogram_parse(histogram, range, spacing);
    free(range);
    if (status == GP_OK && has_weights) {
        status = gp_histogram_enable_weights(histogram);
    }
    return status == GP_USAGE ? GP_FAIL("the partials hold no usable \"hist\": %s", gp_message())
                              : status;
}

int gp_histogram_from_partial(struct gp_histogram *histogram, const struct gp_partial *merged,
                              bool *tails)
{
    uint64_t shards_had_tails = 0;
    *histogram = (struct gp_histogram){0};
    GP_TRY(restore_edges(histogram, merged));
    GP_TRY(gp_partial_count(merged, "tails", &shards_had_tails));
    *tails = *tails || shards_had_tails;
    const size_t slots = histogram->slot_count;
    for (size_t index = 0; index < merged->sum_count; index++) {
        const struct gp_sum sum = merged->sums[index];
        if (sum.index < slots) {
            histogram->slots[sum.index] = sum.value;
        } else if (histogram->weights && sum.index - slots < slots * GP_EXACT_WORDS) {
            histogram->weights[sum.index - slots] = sum.value;
        } else {
            return GP_FAIL("the partials hold more sums than their job has");
        }
    }
    return gp_histogram_collect(histogram);
}

int gp_histogram_write_merged(const struct gp_partial *merged, bool tails)
{
    struct gp_histogram histogram;
    int status = gp_histogram_from_partial(&histogram, merged, &tails);
    if (status == GP_OK) {
        status = gp_histogram_write(&histogram, &merged->output, tails);
    }
    gp_histogram_free(&histogram);
    return status;
}
