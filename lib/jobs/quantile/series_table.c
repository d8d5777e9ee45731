#include "lib/jobs/quantile/series_table.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"

/* Rows are added in small blocks, so that a block stays in the cache for all its columns. */
enum {
    BLOCK_ROWS = GP_GROUP_BLOCK_ROWS,
    SERIES_IN_CACHE = 1024,
    COLUMNS_AHEAD = 32,
    MIN_SERIES_TO_BUFFER = 1 << 16
};

/* A spill visits every series, and each piece of a series is read back by a system call. A budget
 * of at least this much keeps both costs small beside the values that are spilled. */
enum { MIN_BYTES_PER_COLUMN = 160, MIN_BYTES_PER_SERIES = 16 };

static int extend(struct gp_series_table *table, size_t groups)
{
    const size_t count = groups * table->width;
    if (!table->options->approximation) {
        const size_t least = MIN_BYTES_PER_COLUMN * table->width + MIN_BYTES_PER_SERIES * count;
        if (table->store.budget > 0 && table->store.budget < least) {
            table->store.budget = least;
        }
        table->series_count = count;
        return gp_store_extend(&table->store, count);
    }
    GP_TRY(GP_RESERVE(table->sketches, table->sketch_capacity, count));
    while (table->series_count < count) {
        table->sketches[table->series_count++] = (struct gp_sketch){0};
    }
    return GP_OK;
}

int gp_series_table_start(struct gp_series_table *table, const struct gp_quantile_options *options,
                          size_t width, const char *const *names, size_t budget)
{
    *table = (struct gp_series_table){.options = options, .width = width, .store.budget = budget};
    table->precision = options->approximation ? gp_sketch_precision(options->approximation) : 0;
    GP_TRY(GP_ALLOCATE(table->names, width));
    for (size_t column = 0; column < width; column++) {
        GP_TRY(gp_copy_text(&table->names[column], names[column], strlen(names[column])));
    }
    return extend(table, options->key ? 0 : 1);
}

/* Values are stored as floats for as long as every input file's type fits a float exactly. */
static int choose_item_size(struct gp_series_table *table, struct gp_type type)
{
    const bool fits_float = type.size > 0 && type.size <= (type.kind == 'f' ? 4 : 2);
    const size_t size = table->options->weights ? sizeof(struct gp_weighted)
                        : fits_float            ? sizeof(float)
                                                : sizeof(double);
    if (table->store.item_size == 0) {
        table->store.item_size = size;
    }
    return size > table->store.item_size ? gp_store_widen(&table->store) : GP_OK;
}

struct row_block {
    const struct gp_batch *batch;
    size_t first;
    size_t rows;
    bool is_weighted;
    uint64_t weights[BLOCK_ROWS]; /* 0 leaves a row out */
    size_t groups[BLOCK_ROWS];
};

static int refuse_weight(const struct row_block *block, size_t row, double weight,
                         const char *cause)
{
    const struct gp_batch *batch = block->batch;
    return GP_FAIL("%s: %s %s", gp_batch_place(batch, block->first + row, batch->main_width).text,
                   gp_show(weight).text, cause);
}

static int take_weights(struct gp_series_table *table, struct row_block *block)
{
    const struct gp_batch *batch = block->batch;
    const double *weights = batch->values + block->first * batch->width + batch->main_width;
    for (size_t row = 0; row < block->rows; row++) {
        const double given = weights[row * batch->width];
        const double weight = isnan(given) ? 0 : given + 0.0;
        if (table->options->query.by_weight) {
            if (weight < 0 || isinf(weight)) {
                return refuse_weight(block, row, weight, "is not a finite weight of 0 or more");
            }
            block->weights[row] = gp_to_bits(weight);
            continue;
        }
        if (weight < 0 || weight > 0x1p53 || (double)(int64_t)weight != weight) {
            return refuse_weight(block, row, weight,
                                 "is not a whole count from 0 to 2^53; -w takes other weights");
        }
        block->weights[row] = (uint64_t)weight;
        table->counted += block->weights[row];
        if (table->counted > GP_MAX_COUNTED) {
            return refuse_weight(block, row, weight, "takes the sum of the counts past 1e18");
        }
    }
    return GP_OK;
}

/* Adding 0 turns -0 into 0. To avoid a branch, a skipped value is written and then overwritten. */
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

GP_INLINE int add_to_series(struct gp_series_table *table, size_t series,
                            const struct row_block *block, size_t column, size_t row, size_t rows)
{
    const struct gp_batch *batch = block->batch;
    const double *values = batch->values + (block->first + row) * batch->width + column;
    const uint64_t *weights = block->is_weighted ? block->weights + row : NULL;
    if (table->sketches) {
        return gp_sketch_add(&table->sketches[series], table->precision, values, batch->width,
                             weights, rows);
    }
    return store_values(&table->store, &table->store.series[series], values, batch->width, weights,
                        rows);
}

GP_INLINE void prefetch_end(const struct gp_store *store, size_t index)
{
    const struct gp_series *series = &store->series[index];
    if (series->bytes) {
        __builtin_prefetch(series->bytes + series->count * store->item_size, 1);
    }
}

/* With many keys, each row would miss the cache twice: for its series, and for the series' end. */
static void prefetch_series(const struct gp_series_table *table, const struct row_block *block,
                            size_t column)
{
    const struct gp_store *store = &table->store;
    if (store->count < SERIES_IN_CACHE) {
        return;
    }
    for (size_t row = 0; row < block->rows; row++) {
        __builtin_prefetch(&store->series[block->groups[row] * table->width + column], 1);
    }
    for (size_t row = 0; row < block->rows; row++) {
        prefetch_end(store, block->groups[row] * table->width + column);
    }
}

static int add_to_scatter_buffer(struct gp_series_table *table, const struct row_block *block,
                                 size_t column)
{
    const struct gp_batch *batch = block->batch;
    size_t series[BLOCK_ROWS];
    for (size_t row = 0; row < block->rows; row++) {
        series[row] = block->groups[row] * table->width + column;
    }
    return gp_scatter_add(&table->scatter, &table->store, series,
                          batch->values + block->first * batch->width + column, batch->width,
                          block->rows);
}

/* Rows that are sorted by key, or cycle through the keys, hit the cache and need no buffering. */
static bool is_scattered(const struct row_block *block)
{
    size_t jumps = 0;
    for (size_t row = 1; row < block->rows; row++) {
        jumps += block->groups[row] - block->groups[row - 1] > 1;
    }
    return jumps > block->rows / 4;
}

static int add_to_groups(struct gp_series_table *table, const struct row_block *block,
                         size_t column)
{
    if (table->store.count >= MIN_SERIES_TO_BUFFER && !block->is_weighted && !table->store.budget &&
        is_scattered(block)) {
        return add_to_scatter_buffer(table, block, column);
    }
    prefetch_series(table, block, column);
    for (size_t row = 0; row < block->rows; row++) {
        const size_t series = block->groups[row] * table->width + column;
        GP_TRY(add_to_series(table, series, block, column, row, 1));
    }
    return GP_OK;
}

static int add_block(struct gp_series_table *table, struct row_block *block)
{
    block->is_weighted = table->options->weights;
    if (block->is_weighted) {
        GP_TRY(take_weights(table, block));
    }
    if (!table->options->key) {
        for (size_t column = 0; column < table->width; column++) {
            if (column + COLUMNS_AHEAD < table->store.count) {
                prefetch_end(&table->store, column + COLUMNS_AHEAD);
            }
            GP_TRY(add_to_series(table, column, block, column, 0, block->rows));
        }
        return GP_OK;
    }
    GP_TRY(gp_groups_find(&table->groups, block->batch, block->first, block->rows, block->groups));
    GP_TRY(extend(table, table->groups.keys.count));
    for (size_t column = 0; column < table->width; column++) {
        GP_TRY(add_to_groups(table, block, column));
    }
    return GP_OK;
}

int gp_series_table_add(struct gp_series_table *table, const struct gp_batch *batch, size_t first,
                        size_t rows)
{
    struct row_block block;
    block.batch = batch;
    GP_TRY(choose_item_size(table, batch->type));
    for (size_t done = 0; done < rows; done += block.rows) {
        block.first = first + done;
        block.rows = rows - done < BLOCK_ROWS ? rows - done : BLOCK_ROWS;
        GP_TRY(add_block(table, &block));
    }
    return GP_OK;
}

int gp_series_table_flush(struct gp_series_table *table)
{
    return gp_scatter_flush(&table->scatter, &table->store);
}

uint64_t gp_series_table_size(const struct gp_series_table *table, size_t series)
{
    return table->sketches
               ? table->sketches[series].used
               : table->store.series[series].count + table->store.series[series].spilled;
}

bool gp_series_table_is_empty(const struct gp_series_table *table)
{
    for (size_t series = 0; series < table->series_count; series++) {
        if (gp_series_table_size(table, series) > 0) {
            return false;
        }
    }
    return true;
}

static void forget_rows(struct gp_series_table *table)
{
    for (size_t series = 0; table->sketches && series < table->series_count; series++) {
        gp_sketch_free(&table->sketches[series]);
    }
    gp_store_free(&table->scatter);
    gp_store_free(&table->store);
    gp_keys_free(&table->groups.keys);
    table->series_count = 0;
    table->counted = 0;
}

int gp_series_table_clear(struct gp_series_table *table)
{
    forget_rows(table);
    return extend(table, table->options->key ? 0 : 1);
}

void gp_series_table_free(struct gp_series_table *table)
{
    forget_rows(table);
    for (size_t column = 0; table->names && column < table->width; column++) {
        free(table->names[column]);
    }
    gp_groups_free(&table->groups);
    free(table->names);
    free(table->sketches);
}
