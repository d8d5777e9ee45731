#include "lib/jobs/quantile/tally.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"

/* Rows are taken a few at a time, so that what one pass brings into the cache serves the next. */
enum { STRETCH = 512, SERIES_IN_CACHE = 1024, SERIES_FOR_A_BACKLOG = 1 << 16 };

static int extend(struct gp_tally *tally, size_t groups)
{
    const size_t count = groups * tally->width;
    if (!tally->job->approximation) {
        tally->series_count = count;
        return gp_store_extend(&tally->store, count);
    }
    GP_TRY(GP_RESERVE(tally->sketches, tally->sketch_capacity, count));
    while (tally->series_count < count) {
        tally->sketches[tally->series_count++] = (struct gp_sketch){0};
    }
    return GP_OK;
}

int gp_tally_start(struct gp_tally *tally, const struct gp_quantile_job *job, size_t width,
                   const char *const *names, size_t budget)
{
    *tally = (struct gp_tally){.job = job, .width = width, .store.budget = budget};
    tally->precision = job->approximation ? gp_sketch_precision(job->approximation) : 0;
    GP_TRY(GP_ALLOCATE(tally->names, width));
    for (size_t column = 0; column < width; column++) {
        GP_TRY(gp_copy_text(&tally->names[column], names[column], strlen(names[column])));
    }
    return extend(tally, job->key ? 0 : 1);
}

/* Floats will do for as long as every file's values fit them. */
static int choose_item_size(struct gp_tally *tally, struct gp_type type)
{
    const bool fits_float = type.size > 0 && type.size <= (type.kind == 'f' ? 4 : 2);
    const size_t size = tally->job->weights ? sizeof(struct gp_weighted)
                        : fits_float        ? sizeof(float)
                                            : sizeof(double);
    if (tally->store.item_size == 0) {
        tally->store.item_size = size;
    }
    return size > tally->store.item_size ? gp_store_widen(&tally->store) : GP_OK;
}

struct stretch {
    const struct gp_batch *batch;
    size_t first;
    size_t rows;
    bool is_weighted;
    uint64_t weights[STRETCH]; /* 0 leaves a row out */
    size_t groups[STRETCH];
};

static int refuse_weight(const struct stretch *stretch, size_t row, double weight,
                         const char *cause)
{
    const struct gp_batch *batch = stretch->batch;
    return GP_FAIL("%s: %s %s", gp_batch_place(batch, stretch->first + row, batch->main_width).text,
                   gp_show(weight).text, cause);
}

static int take_weights(struct gp_tally *tally, struct stretch *stretch)
{
    const struct gp_batch *batch = stretch->batch;
    const double *weights = batch->values + stretch->first * batch->width + batch->main_width;
    for (size_t row = 0; row < stretch->rows; row++) {
        const double given = weights[row * batch->width];
        const double weight = isnan(given) ? 0 : given + 0.0;
        if (tally->job->question.by_weight) {
            if (weight < 0 || isinf(weight)) {
                return refuse_weight(stretch, row, weight, "is not a finite weight of 0 or more");
            }
            stretch->weights[row] = gp_to_bits(weight);
            continue;
        }
        if (weight < 0 || weight > 0x1p53 || (double)(int64_t)weight != weight) {
            return refuse_weight(stretch, row, weight,
                                 "is not a whole count from 0 to 2^53; -w takes other weights");
        }
        stretch->weights[row] = (uint64_t)weight;
        tally->counted += stretch->weights[row];
        if (tally->counted > GP_MAX_COUNTED) {
            return refuse_weight(stretch, row, weight, "takes the sum of the counts past 1e18");
        }
    }
    return GP_OK;
}

static int take_keys(struct gp_tally *tally, struct stretch *stretch)
{
    const struct gp_text *keys = stretch->batch->keys + stretch->first;
    const size_t rows = stretch->rows;
    uint32_t hashes[STRETCH];
    for (size_t row = 0; row < rows; row++) {
        hashes[row] = gp_keys_hash(keys[row].bytes, keys[row].length);
    }
    gp_keys_prefetch(&tally->keys, hashes, rows);
    for (size_t row = 0; row < rows; row++) {
        GP_TRY(gp_keys_add_hashed(&tally->keys, keys[row].bytes, keys[row].length, hashes[row],
                                  &stretch->groups[row]));
    }
    return extend(tally, tally->keys.count);
}

/* Adding 0 turns -0 into 0. A value that is left out is written and then overwritten. */
GP_INLINE int store_values(struct gp_store *store, struct gp_series *series, const double *values,
                           size_t step, const uint64_t *weights, size_t rows)
{
    GP_TRY(gp_store_reserve(store, series, rows));
    char *bytes = series->bytes;
    size_t count = series->count;
    if (weights) {
        for (size_t row = 0; row < rows; row++, values += step) {
            ((struct gp_weighted *)bytes)[count] =
                (struct gp_weighted){*values + 0.0, weights[row]};
            count += !isnan(*values) && weights[row] > 0;
        }
    } else if (store->item_size == sizeof(float)) {
        for (size_t row = 0; row < rows; row++, values += step) {
            ((float *)bytes)[count] = (float)*values + 0.0F;
            count += !isnan(*values);
        }
    } else {
        for (size_t row = 0; row < rows; row++, values += step) {
            const double value = *values + 0.0;
            ((double *)bytes)[count] = value;
            count += !isnan(value);
        }
    }
    series->count = count;
    return GP_OK;
}

GP_INLINE int add_to_series(struct gp_tally *tally, size_t series, const struct stretch *stretch,
                            size_t column, size_t row, size_t rows)
{
    const struct gp_batch *batch = stretch->batch;
    const double *values = batch->values + (stretch->first + row) * batch->width + column;
    const uint64_t *weights = stretch->is_weighted ? stretch->weights + row : NULL;
    if (tally->sketches) {
        return gp_sketch_add(&tally->sketches[series], tally->precision, values, batch->width,
                             weights, rows);
    }
    return store_values(&tally->store, &tally->store.series[series], values, batch->width, weights,
                        rows);
}

/* With many keys each row would wait for its series, and then for the series' end. */
static void prefetch_series(const struct gp_tally *tally, const struct stretch *stretch,
                            size_t column)
{
    const struct gp_store *store = &tally->store;
    if (store->count < SERIES_IN_CACHE) {
        return;
    }
    for (size_t row = 0; row < stretch->rows; row++) {
        __builtin_prefetch(&store->series[stretch->groups[row] * tally->width + column], 1);
    }
    for (size_t row = 0; row < stretch->rows; row++) {
        const struct gp_series *series =
            &store->series[stretch->groups[row] * tally->width + column];
        if (series->bytes) {
            __builtin_prefetch(series->bytes + series->count * store->item_size, 1);
        }
    }
}

static int add_to_backlog(struct gp_tally *tally, const struct stretch *stretch, size_t column)
{
    const struct gp_batch *batch = stretch->batch;
    size_t series[STRETCH];
    for (size_t row = 0; row < stretch->rows; row++) {
        series[row] = stretch->groups[row] * tally->width + column;
    }
    return gp_backlog_add(&tally->backlog, &tally->store, series,
                          batch->values + stretch->first * batch->width + column, batch->width,
                          stretch->rows);
}

/* Rows that are sorted by key, or go round the keys in turn, find their series in the cache. */
static bool is_scattered(const struct stretch *stretch)
{
    size_t jumps = 0;
    for (size_t row = 1; row < stretch->rows; row++) {
        jumps += stretch->groups[row] - stretch->groups[row - 1] > 1;
    }
    return jumps > stretch->rows / 4;
}

static int add_to_groups(struct gp_tally *tally, const struct stretch *stretch, size_t column)
{
    if (tally->store.count >= SERIES_FOR_A_BACKLOG && !stretch->is_weighted &&
        !tally->store.budget && is_scattered(stretch)) {
        return add_to_backlog(tally, stretch, column);
    }
    prefetch_series(tally, stretch, column);
    for (size_t row = 0; row < stretch->rows; row++) {
        const size_t series = stretch->groups[row] * tally->width + column;
        GP_TRY(add_to_series(tally, series, stretch, column, row, 1));
    }
    return GP_OK;
}

static int add_stretch(struct gp_tally *tally, struct stretch *stretch)
{
    stretch->is_weighted = tally->job->weights;
    if (stretch->is_weighted) {
        GP_TRY(take_weights(tally, stretch));
    }
    if (!tally->job->key) {
        for (size_t column = 0; column < tally->width; column++) {
            GP_TRY(add_to_series(tally, column, stretch, column, 0, stretch->rows));
        }
        return GP_OK;
    }
    GP_TRY(take_keys(tally, stretch));
    for (size_t column = 0; column < tally->width; column++) {
        GP_TRY(add_to_groups(tally, stretch, column));
    }
    return GP_OK;
}

int gp_tally_add(struct gp_tally *tally, const struct gp_batch *batch, size_t first, size_t rows)
{
    struct stretch stretch;
    stretch.batch = batch;
    GP_TRY(choose_item_size(tally, batch->type));
    for (size_t done = 0; done < rows; done += stretch.rows) {
        stretch.first = first + done;
        stretch.rows = rows - done < STRETCH ? rows - done : STRETCH;
        GP_TRY(add_stretch(tally, &stretch));
    }
    return GP_OK;
}

int gp_tally_settle(struct gp_tally *tally)
{
    return gp_backlog_settle(&tally->backlog, &tally->store);
}

uint64_t gp_tally_size(const struct gp_tally *tally, size_t series)
{
    return tally->sketches
               ? tally->sketches[series].used
               : tally->store.series[series].count + tally->store.series[series].spilled;
}

bool gp_tally_is_empty(const struct gp_tally *tally)
{
    for (size_t series = 0; series < tally->series_count; series++) {
        if (gp_tally_size(tally, series) > 0) {
            return false;
        }
    }
    return true;
}

static void forget_rows(struct gp_tally *tally)
{
    for (size_t series = 0; tally->sketches && series < tally->series_count; series++) {
        gp_sketch_free(&tally->sketches[series]);
    }
    gp_backlog_free(&tally->backlog);
    gp_store_free(&tally->store);
    gp_keys_free(&tally->keys);
    tally->series_count = 0;
    tally->counted = 0;
}

int gp_tally_clear(struct gp_tally *tally)
{
    forget_rows(tally);
    return extend(tally, tally->job->key ? 0 : 1);
}

void gp_tally_free(struct gp_tally *tally)
{
    forget_rows(tally);
    for (size_t column = 0; tally->names && column < tally->width; column++) {
        free(tally->names[column]);
    }
    free(tally->names);
    free(tally->sketches);
}
