/* A histogram as a partial: its sums are the slots. */
#include "lib/histogram/histogram.h"

#include <stdlib.h>

int gp_histogram_write_partial(const struct gp_histogram *histogram, bool tails,
                               struct gp_partial *partial, struct gp_shard shard)
{
    gp_partial_describe(partial, "hist", "%s", histogram->range);
    gp_partial_describe(partial, "tails", "%d", tails);
    gp_partial_add(partial, 0, histogram->slots, histogram->slot_count);
    return gp_partial_write(partial, shard);
}

bool gp_histogram_is_in(const struct gp_partial *merged)
{
    char *range = NULL;
    const bool found = gp_partial_text(merged, "hist", &range) == GP_OK;
    free(range);
    return found;
}

static int restore(struct gp_histogram *histogram, const struct gp_partial *merged)
{
    char *range = NULL;
    GP_TRY(gp_partial_text(merged, "hist", &range));
    const int status = gp_histogram_parse(histogram, range);
    free(range);
    if (status != GP_OK) {
        return GP_FAIL("the partials hold no usable \"hist\": %s", gp_message());
    }
    return gp_partial_sums(merged, histogram->slots, histogram->slot_count);
}

int gp_histogram_write_merged(const struct gp_partial *merged, bool tails)
{
    struct gp_histogram histogram = {0};
    uint64_t shards_had_tails = 0;
    GP_TRY(gp_partial_count(merged, "tails", &shards_had_tails));
    int status = restore(&histogram, merged);
    if (status == GP_OK) {
        status = gp_histogram_write(&histogram, &merged->output, tails || shards_had_tails);
    }
    gp_histogram_free(&histogram);
    return status;
}
