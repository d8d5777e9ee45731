#include "lib/jobs/quantile/absorber.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/quantile/missing.h"

#include <sys/mman.h>

/* Past this many slots in all, a worker's sketches cost more memory than they save time. */
enum { MAX_WORKER_SLOTS = 1 << 18 };

/* With more series than this, a batch has few rows for each group, and is added under one lock. */
enum { MAX_GROUPED_SERIES = 1 << 10 };

/* Threads that fault on one huge page at once would each clear a page. So in a long series, the one
 * that enters a page has a later one cleared, before any needs it. */
enum { HUGE_PAGE = 2 << 20, CLEARED_AHEAD = 4 * HUGE_PAGE, LONG_SERIES = 2 * CLEARED_AHEAD };

/* Linux's number for it, which older C libraries do not name. An older kernel refuses it. */
enum { POPULATE_WRITE = 23 };

/* Series g * width + c holds column c of group g. */
static size_t first_series(const struct gp_batch *batch, const size_t *groups, size_t row)
{
    return groups ? groups[row] * batch->width : 0;
}

static int add_to_sketches(struct gp_table_absorber *absorber, const struct gp_batch *batch,
                           const size_t *groups, int worker, bool *taken)
{
    const struct gp_series_table *table = absorber->table;
    struct gp_worker_sketches *own = &absorber->workers[worker];
    GP_TRY(GP_RESERVE(own->sketches, own->capacity, table->series_count));
    while (own->count < table->series_count) {
        own->sketches[own->count++] = (struct gp_sketch){0};
    }
    size_t slots = 0;
    for (size_t series = 0; series < own->count; series++) {
        slots += own->sketches[series].slot_count;
    }
    *taken = slots <= MAX_WORKER_SLOTS;
    const size_t run = groups ? 1 : batch->rows;
    for (size_t row = 0; row < batch->rows && *taken; row += run) {
        struct gp_sketch *sketches = own->sketches + first_series(batch, groups, row);
        for (size_t column = 0; column < batch->width; column++) {
            GP_TRY(gp_sketch_add(&sketches[column], table->precision,
                                 batch->values + row * batch->width + column, batch->width, NULL,
                                 run));
        }
    }
    return GP_OK;
}

/* Finds where each series' new values are to go. `counts_lock` is held. */
static int claim_places(struct gp_table_absorber *absorber, const size_t *counts, size_t *places)
{
    struct gp_store *store = &absorber->table->store;
    for (size_t index = 0; index < store->count; index++) {
        struct gp_series *series = &store->series[index];
        const bool is_long = series->count * store->item_size >= LONG_SERIES;
        const size_t needed =
            counts[index] + is_long * (CLEARED_AHEAD + HUGE_PAGE) / store->item_size;
        if (series->count + needed > series->capacity) {
            /* Each move stops every thread, so a series takes long steps if it can. */
            pthread_rwlock_wrlock(&absorber->arrays_lock);
            const bool has_grown =
                (is_long || store->count <= MAX_GROUPED_SERIES) &&
                gp_store_grow(store, series, needed + series->count / 2) == GP_OK;
            const int status = has_grown ? GP_OK : gp_store_grow(store, series, needed);
            pthread_rwlock_unlock(&absorber->arrays_lock);
            GP_TRY(status);
        }
        places[index] = series->count;
        series->count += counts[index];
    }
    return GP_OK;
}

/* Returns the next place. Adding 0 turns -0 into 0. */
GP_INLINE size_t put_value(char *bytes, size_t item_size, size_t place, double value)
{
    if (isnan(value)) {
        return place;
    }
    if (item_size == sizeof(float)) {
        ((float *)bytes)[place] = (float)value + 0.0F;
    } else {
        ((double *)bytes)[place] = value + 0.0;
    }
    return place + 1;
}

/* Moves each place on past the values put there. */
static void copy_column(const struct gp_store *store, const struct gp_batch *batch, size_t column,
                        const size_t *groups, size_t *places)
{
    const size_t item_size = store->item_size;
    const size_t width = batch->width;
    const size_t rows = batch->rows;
    const double *values = batch->values + column;
    if (groups) {
        for (size_t row = 0; row < rows; row++) {
            const size_t index = groups[row] * width + column;
            places[index] = put_value(store->series[index].bytes, item_size, places[index],
                                      values[row * width]);
        }
        return;
    }
    char *bytes = store->series[column].bytes;
    size_t place = places[column];
    for (size_t row = 0; row < rows; row++) {
        place = put_value(bytes, item_size, place, values[row * width]);
    }
    places[column] = place;
}

static void clear_pages_ahead(const struct gp_store *store, const size_t *counts,
                              const size_t *ends)
{
    for (size_t index = 0; index < store->count; index++) {
        const size_t start = (ends[index] - counts[index]) * store->item_size;
        const size_t page = ends[index] * store->item_size / HUGE_PAGE * HUGE_PAGE;
        if (start >= LONG_SERIES && start < page) {
            madvise(store->series[index].bytes + page + CLEARED_AHEAD, HUGE_PAGE, POPULATE_WRITE);
        }
    }
}

static void count_values(const struct gp_batch *batch, const size_t *groups, bool has_missing,
                         size_t *counts)
{
    for (size_t column = 0; column < batch->width; column++) {
        if (!groups && !has_missing) {
            counts[column] = batch->rows;
            continue;
        }
        for (size_t row = 0; row < batch->rows; row++) {
            counts[first_series(batch, groups, row) + column] +=
                !isnan(batch->values[row * batch->width + column]);
        }
    }
}

static int add_to_store(struct gp_table_absorber *absorber, const struct gp_batch *batch,
                        const size_t *groups, bool has_missing, bool *taken)
{
    const struct gp_store *store = &absorber->table->store;
    *taken = gp_item_size_for(batch->type) <= store->item_size;
    if (!*taken) {
        return GP_OK;
    }
    GP_SCOPED(gp_free_pointer) size_t *counts = NULL;
    GP_TRY(GP_ALLOCATE(counts, 2 * store->count));
    size_t *places = counts + store->count;
    count_values(batch, groups, has_missing, counts);
    pthread_mutex_lock(&absorber->counts_lock);
    const int status = claim_places(absorber, counts, places);
    pthread_rwlock_rdlock(&absorber->arrays_lock);
    pthread_mutex_unlock(&absorber->counts_lock);
    if (status == GP_OK) {
        for (size_t column = 0; column < batch->width; column++) {
            copy_column(store, batch, column, groups, places);
        }
        clear_pages_ahead(store, counts, places);
    }
    pthread_rwlock_unlock(&absorber->arrays_lock);
    return status;
}

static int add_under_lock(struct gp_table_absorber *absorber, const struct gp_batch *batch,
                          const size_t *groups, bool *taken)
{
    *taken = true;
    pthread_mutex_lock(&absorber->counts_lock);
    const int status = gp_series_table_add(absorber->table, batch, 0, batch->rows, groups);
    pthread_mutex_unlock(&absorber->counts_lock);
    return status;
}

/* Groups are numbered in order of first appearance, so a batch with a new one waits its turn. */
static int absorb(void *context, const struct gp_batch *batch, int worker, bool *taken)
{
    struct gp_table_absorber *absorber = context;
    const struct gp_series_table *table = absorber->table;
    const bool has_keys = table->options->key;
    const uint64_t missing = gp_count_missing(batch);
    GP_SCOPED(gp_free_pointer)
    size_t *groups = has_keys ? gp_groups_look_up(&table->groups, batch) : NULL;
    if ((missing > 0 && table->options->refuses_missing) || (has_keys && !groups)) {
        return GP_OK;
    }
    if (has_keys && table->groups.keys.count * table->width > MAX_GROUPED_SERIES) {
        GP_TRY(add_under_lock(absorber, batch, groups, taken));
    } else if (table->sketches) {
        GP_TRY(add_to_sketches(absorber, batch, groups, worker, taken));
    } else {
        GP_TRY(add_to_store(absorber, batch, groups, missing > 0, taken));
    }
    absorber->rows += *taken ? batch->rows : 0;
    absorber->missing += *taken ? missing : 0;
    return GP_OK;
}

struct gp_absorber gp_table_absorber_start(struct gp_table_absorber *absorber,
                                           struct gp_series_table *table,
                                           const struct gp_quantile_options *options)
{
    *absorber = (struct gp_table_absorber){.table = table,
                                           .counts_lock = PTHREAD_MUTEX_INITIALIZER,
                                           .arrays_lock = PTHREAD_RWLOCK_INITIALIZER};
    const bool is_in_order =
        options->weights || options->every || options->memory || gp_threads() == 1;
    return (struct gp_absorber){is_in_order ? NULL : absorb, absorber};
}

static int add_sketch(struct gp_sketch *total, const struct gp_sketch *part)
{
    for (size_t slot = 0; slot < part->slot_count; slot++) {
        if (part->slots[slot].weight) {
            GP_TRY(gp_sketch_add_to_bucket(total, (int64_t)part->slots[slot].value,
                                           part->slots[slot].weight));
        }
    }
    for (int index = 0; index < 4; index++) {
        const uint64_t bits = part->extremes[index / 2][index % 2];
        uint64_t *extreme = &total->extremes[index / 2][index % 2];
        *extreme = bits > *extreme ? bits : *extreme;
    }
    return GP_OK;
}

int gp_table_absorber_finish(struct gp_table_absorber *absorber, int status)
{
    const struct gp_series_table *table = absorber->table;
    for (int worker = 0; worker < GP_MAX_ABSORBERS; worker++) {
        struct gp_worker_sketches *own = &absorber->workers[worker];
        for (size_t series = 0; series < own->count; series++) {
            status = status == GP_OK ? add_sketch(&table->sketches[series], &own->sketches[series])
                                     : status;
            gp_sketch_free(&own->sketches[series]);
        }
        free(own->sketches);
    }
    return status;
}
