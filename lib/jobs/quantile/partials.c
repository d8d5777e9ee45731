/* Writes sketches as partials, and merges them. For column c, from 0, a bucket's count is the sum
 * with index 2^40 c + 2^39 + bucket, and the four extremes are the maxima from index 4 c. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/io/shard/partial.h"
#include "lib/jobs/quantile/results.h"

#include <stdio.h>

#define TOOL "gpquantile"

enum { SAMPLER = 1, COLUMN_SHIFT = 40, EXTREMES = 4 };

static const int64_t BUCKET_ZERO = INT64_C(1) << (COLUMN_SHIFT - 1);

struct key {
    char text[32];
};

static struct key name_key(size_t column)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "column%zu", column + 1);
    return key;
}

static int compare_buckets(const void *left, const void *right)
{
    const double left_bucket = ((const struct gp_weighted *)left)->value;
    const double right_bucket = ((const struct gp_weighted *)right)->value;
    return (left_bucket > right_bucket) - (left_bucket < right_bucket);
}

static void add_sketch(struct gp_partial *partial, size_t column, struct gp_sketch *sketch)
{
    gp_sketch_close(sketch);
    if (sketch->used > 0) {
        qsort(sketch->slots, sketch->used, sizeof *sketch->slots, compare_buckets);
    }
    for (size_t place = 0; place < sketch->used; place++) {
        const uint64_t bucket = (uint64_t)(BUCKET_ZERO + (int64_t)sketch->slots[place].value);
        gp_partial_add(partial, (uint64_t)column << COLUMN_SHIFT | bucket,
                       &sketch->slots[place].weight, 1);
    }
    for (size_t negative = 0; negative < 2; negative++) {
        gp_partial_add(partial, GP_FIRST_MAXIMUM + EXTREMES * column + 2 * negative,
                       sketch->extremes[negative], 2);
    }
}

int gp_quantile_write_partial(const struct gp_quantile_options *options,
                              struct gp_series_table *table, const struct gp_common_options *common)
{
    struct gp_partial partial = gp_partial_start(TOOL, SAMPLER, common);
    gp_partial_describe(&partial, "approx", "%s", gp_show(options->approximation).text);
    gp_partial_describe(&partial, "probs", "%s", options->probabilities);
    gp_partial_describe(&partial, "type", "%d", options->query.type);
    gp_partial_describe(&partial, "bins", "%zu",
                        options->query.probabilities ? 0 : options->query.count);
    gp_partial_describe(&partial, "bare", "%d", options->bare);
    if (options->with_count) {
        gp_partial_describe(&partial, "with-count", "1");
    }
    if (options->query.level > 0) {
        gp_partial_describe(&partial, "ci", "%s",
                            gp_show((double)options->query.level / GP_LIMB_BASE).text);
    }
    if (table->width > 0) {
        gp_partial_describe(&partial, "columns", "%zu", table->width);
    }
    for (size_t column = 0; column < table->width; column++) {
        gp_partial_describe(&partial, name_key(column).text, "%s", table->names[column]);
        add_sketch(&partial, column, &table->sketches[column]);
    }
    return gp_partial_write(&partial, (struct gp_shard){0});
}

struct merge_state {
    struct gp_quantile_options *options;
    struct gp_partial partial;
    char *probabilities;
    char **names;
    size_t width;
    struct gp_series_table table;
    struct gp_results results;
};

static int refuse_damage(void)
{
    return GP_FAIL("the partials hold what no sketch of " TOOL " does");
}

static int restore_query(struct merge_state *state)
{
    struct gp_quantile_options *options = state->options;
    uint64_t type = 0;
    uint64_t bins = 0;
    uint64_t bare = 0;
    GP_TRY(gp_partial_real(&state->partial, "approx", &options->approximation));
    GP_TRY(gp_partial_text(&state->partial, "probs", &state->probabilities));
    GP_TRY(gp_partial_count(&state->partial, "type", &type));
    GP_TRY(gp_partial_count(&state->partial, "bins", &bins));
    GP_TRY(gp_partial_count(&state->partial, "bare", &bare));
    if (!(options->approximation >= GP_MIN_APPROXIMATION && options->approximation <= 1) ||
        type < 1 || type > 9 || bins > GP_MAX_EDGES) {
        return refuse_damage();
    }
    options->bare = options->bare || bare;
    options->query.type = options->has_type ? options->query.type : (int)type;
    if (options->has_probabilities_or_bins) {
        return GP_OK;
    }
    if (bins > 0 && options->has_type) {
        gp_note("--type has no effect on the partials' --bins");
    }
    if (bins > 0) {
        gp_query_free(&options->query);
        options->query.count = bins;
        return GP_OK;
    }
    options->probabilities = state->probabilities;
    return gp_query_parse(&options->query, options->probabilities) ? refuse_damage() : GP_OK;
}

/* The keys are absent unless the options were given. */
static int restore_extra_columns(struct merge_state *state)
{
    struct gp_quantile_options *options = state->options;
    char *level = NULL;
    int status = GP_OK;
    if (options->query.probabilities && gp_partial_has(&state->partial, "with-count")) {
        options->with_count = true;
    }
    if (options->query.probabilities && !options->query.level &&
        gp_partial_text(&state->partial, "ci", &level) == GP_OK) {
        status = gp_query_parse_level(&options->query, level) ? refuse_damage() : GP_OK;
    }
    free(level);
    if (!options->query.probabilities && (options->with_count || options->query.level)) {
        return GP_FAIL_USAGE("the partials ask for --bins, so --with-count and --ci need --probs");
    }
    return status;
}

static int restore_names(struct merge_state *state)
{
    uint64_t width = 0;
    GP_TRY(gp_partial_count(&state->partial, "columns", &width));
    if (width < 1 || width > state->partial.job.length) {
        return refuse_damage();
    }
    GP_TRY(GP_ALLOCATE(state->names, width));
    for (; state->width < width; state->width++) {
        GP_TRY(gp_partial_text(&state->partial, name_key(state->width).text,
                               &state->names[state->width]));
    }
    return GP_OK;
}

static int restore_extreme(struct gp_series_table *table, uint64_t index, uint64_t bits)
{
    const uint64_t magnitude = index % 2 == GP_SMALLEST ? -bits : bits;
    if (index / EXTREMES >= table->width || magnitude > gp_to_bits(INFINITY)) {
        return refuse_damage();
    }
    table->sketches[index / EXTREMES].extremes[index / 2 % 2][index % 2] = bits;
    return GP_OK;
}

static int restore_sketches(struct gp_series_table *table, const struct gp_partial *partial)
{
    uint64_t last_column = 0;
    uint64_t total = 0;
    for (size_t index = 0; index < partial->sum_count; index++) {
        const struct gp_sum sum = partial->sums[index];
        if (sum.index >= GP_FIRST_MAXIMUM) {
            GP_TRY(restore_extreme(table, sum.index - GP_FIRST_MAXIMUM, sum.value));
            continue;
        }
        const uint64_t column = sum.index >> COLUMN_SHIFT;
        const int64_t bucket = (int64_t)(sum.index - (column << COLUMN_SHIFT)) - BUCKET_ZERO;
        if (column >= table->width || llabs(bucket) > gp_sketch_largest_bucket(table->precision)) {
            return refuse_damage();
        }
        total = column == last_column ? total : 0;
        last_column = column;
        if (sum.value > GP_MAX_COUNTED - total) {
            return GP_FAIL("the partials count more than 1e18 values");
        }
        total += sum.value;
        GP_TRY(gp_sketch_add_to_bucket(&table->sketches[column], bucket, sum.value));
    }
    return GP_OK;
}

static int merge(struct merge_state *state, const struct gp_common_options *common)
{
    GP_TRY(gp_partial_merge(&state->partial, TOOL, SAMPLER, common));
    GP_TRY(restore_query(state));
    GP_TRY(restore_extra_columns(state));
    if (state->partial.sum_count > 0) {
        GP_TRY(restore_names(state));
    }
    GP_TRY(gp_series_table_start(&state->table, state->options, state->width,
                                 (const char *const *)state->names, 0));
    GP_TRY(restore_sketches(&state->table, &state->partial));
    if (state->options->partial) {
        struct gp_common_options again = *common;
        again.output = state->partial.output;
        return gp_quantile_write_partial(state->options, &state->table, &again);
    }
    if (state->partial.sum_count == 0) {
        return GP_FAIL("there are no values in the partials");
    }
    GP_TRY(gp_results_open(&state->results, &state->table, &state->partial.output));
    return gp_results_write(&state->results, 0);
}

int gp_quantile_merge(struct gp_quantile_options *options, const struct gp_common_options *common)
{
    struct merge_state state = {.options = options};
    const int status = gp_results_close(&state.results, merge(&state, common));
    gp_series_table_free(&state.table);
    for (size_t column = 0; column < state.width; column++) {
        free(state.names[column]);
    }
    free(state.names);
    free(state.probabilities);
    gp_partial_free(&state.partial);
    return status;
}
