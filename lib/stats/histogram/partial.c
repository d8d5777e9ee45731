/* A histogram as a partial. Its sums are the slots' counts; then, with weights, the words of each
 * slot's exact sum; then, with errors too, those of each sum of squares. */
#include "lib/base/memory.h"
#include "lib/stats/histogram/histogram.h"

static void add_sums(struct gp_partial *partial, uint64_t first,
                     const struct gp_histogram *histogram, const struct gp_exact_sums *sums,
                     size_t length)
{
    uint64_t words[GP_SQUARE_WORDS];
    for (size_t slot = 0; sums->width > 0 && slot < histogram->slot_count; slot++) {
        if (histogram->slots[slot] > 0) {
            gp_exact_sums_get(sums, slot, words, length);
            gp_partial_add(partial, first + slot * length, words, length);
        }
    }
}

static void describe_flag(struct gp_partial *partial, const char *key, bool is_set)
{
    if (is_set) {
        gp_partial_describe(partial, key, "1");
    }
}

int gp_histogram_write_partial(const struct gp_histogram *histogram, bool tails,
                               struct gp_partial *partial, struct gp_shard shard)
{
    const size_t slots = histogram->slot_count;
    gp_partial_describe(partial, "hist", "%s", histogram->range);
    if (histogram->y) {
        gp_partial_describe(partial, "hist-y", "%s", histogram->y->range);
    }
    describe_flag(partial, "log", histogram->spacing == GP_GEOMETRIC_EDGES);
    describe_flag(partial, "weights", histogram->has_weights);
    describe_flag(partial, "errors", histogram->with_errors);
    describe_flag(partial, "cumulative", histogram->with_cumulative);
    gp_partial_describe(partial, "tails", "%d", tails);
    gp_partial_add(partial, 0, histogram->slots, slots);
    add_sums(partial, slots, histogram, &histogram->weights, GP_EXACT_WORDS);
    add_sums(partial, slots * (1 + GP_EXACT_WORDS), histogram, &histogram->squares,
             GP_SQUARE_WORDS);
    return gp_partial_write(partial, shard);
}

bool gp_histogram_is_in(const struct gp_partial *merged)
{
    return gp_partial_has(merged, "hist");
}

static int restore_axis(struct gp_histogram *axis, const struct gp_partial *merged, const char *key)
{
    const enum gp_spacing spacing =
        gp_partial_has(merged, "log") ? GP_GEOMETRIC_EDGES : GP_EVEN_EDGES;
    char *range = NULL;
    GP_TRY(gp_partial_text(merged, key, &range));
    const int status = strchr(range, ',') ? gp_histogram_parse_edges(axis, range)
                                          : gp_histogram_parse(axis, range, spacing);
    free(range);
    return status;
}

static int restore_bins(struct gp_histogram *histogram, const struct gp_partial *merged)
{
    GP_TRY(restore_axis(histogram, merged, "hist"));
    if (gp_partial_has(merged, "hist-y")) {
        GP_TRY(GP_ALLOCATE(histogram->y, 1));
        GP_TRY(restore_axis(histogram->y, merged, "hist-y"));
        GP_TRY(gp_histogram_check_axes(histogram->binning.bins, histogram->y->binning.bins));
    }
    histogram->with_errors = gp_partial_has(merged, "errors");
    histogram->with_cumulative = gp_partial_has(merged, "cumulative") && !histogram->y;
    histogram->has_weights = gp_partial_has(merged, "weights");
    histogram->has_squares = histogram->has_weights && histogram->with_errors;
    return gp_histogram_extend(histogram, 1);
}

static int restore_sum(struct gp_histogram *histogram, struct gp_sum sum)
{
    const size_t slots = histogram->slot_count;
    if (sum.index < slots) {
        histogram->slots[sum.index] = sum.value;
        return GP_OK;
    }
    uint64_t word = sum.index - slots;
    if (histogram->has_weights && word < slots * GP_EXACT_WORDS) {
        return gp_exact_sums_set_word(&histogram->weights, word / GP_EXACT_WORDS,
                                      word % GP_EXACT_WORDS, sum.value);
    }
    word -= slots * GP_EXACT_WORDS;
    if (histogram->has_squares && word < slots * GP_SQUARE_WORDS) {
        return gp_exact_sums_set_word(&histogram->squares, word / GP_SQUARE_WORDS,
                                      word % GP_SQUARE_WORDS, sum.value);
    }
    return GP_FAIL("the partials hold more sums than their job has");
}

int gp_histogram_from_partial(struct gp_histogram *histogram, const struct gp_partial *merged,
                              bool *tails)
{
    uint64_t shards_had_tails = 0;
    *histogram = (struct gp_histogram){0};
    const int status = restore_bins(histogram, merged);
    if (status != GP_OK) {
        return status == GP_USAGE
                   ? GP_FAIL("the partials hold no usable \"hist\": %s", gp_message())
                   : status;
    }
    GP_TRY(gp_partial_count(merged, "tails", &shards_had_tails));
    *tails = *tails || shards_had_tails;
    for (size_t index = 0; index < merged->sum_count; index++) {
        GP_TRY(restore_sum(histogram, merged->sums[index]));
    }
    return GP_OK;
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
