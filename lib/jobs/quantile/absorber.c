#include "lib/jobs/quantile/absorber.h"

#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/quantile/missing.h"

#include <sys/mman.h>

/* Past this many slots in all, a worker's sketches cost more memory than they save time. */
enum { MAX_WORKER_SLOTS = 1 << 18 };

/* Threads that fault on one huge page at once would each clear a page. So in a long series, the one
 * that enters a page has a later one cleared, before any needs it. */
enum { HUGE_PAGE = 2 << 20, CLEARED_AHEAD = 4 * HUGE_PAGE, LONG_SERIES = 2 * CLEARED_AHEAD };

/* Linux's number for it, which older C libraries do not name. An older kernel refuses it. */
enum { POPULATE_WRITE = 23 };

static int add_to_sketches(struct gp_table_absorber *absorber, const struct gp_batch *batch,
                           int worker, bool *taken)
{
    GP_TRY(absorber->sketches[worker] ? GP_OK
                                      : GP_ALLOCATE(absorber->sketches[worker], batch->width));
    struct gp_sketch *sketches = absorber->sketches[worker];
    size_t slots = 0;
    for (size_t column = 0; column < batch->width; column++) {
        slots += sketches[column].slot_count;
    }
    *taken = slots <= MAX_WORKER_SLOTS;
    for (size_t column = 0; column < batch->width && *taken; column++) {
        /* Counting in a local copy keeps the workers off each other's cache lines. */
        struct gp_sketch sketch = sketches[column];
        const int status = gp_sketch_add(&sketch, absorber->table->precision,
                                         batch->values + column, batch->width, NULL, batch->rows);
        sketches[column] = sketch;
        GP_TRY(status);
    }
    return GP_OK;
}

/* Turns each column's number of values into their place in its series. `counts_lock` is held. */
static int claim_places(struct gp_table_absorber *absorber, size_t *counts, size_t width)
{
    struct gp_store *store = &absorber->table->store;
    for (size_t column = 0; column < width; column++) {
        struct gp_series *series = &store->series[column];
        const bool is_long = series->count * store->item_size >= LONG_SERIES;
        const size_t needed =
            counts[column] + is_long * (CLEARED_AHEAD + HUGE_PAGE) / store->item_size;
        if (series->count + needed > series->capacity) {
            /* Each move stops every thread, so a long series takes long steps if it can. */
            pthread_rwlock_wrlock(&absorber->arrays_lock);
            const bool has_grown =
                is_long && gp_store_grow(store, series, needed + series->count / 2) == GP_OK;
            const int status = has_grown ? GP_OK : gp_store_grow(store, series, needed);
            pthread_rwlock_unlock(&absorber->arrays_lock);
            GP_TRY(status);
        }
        series->count += counts[column];
        counts[column] = series->count - counts[column];
    }
    return GP_OK;
}

/* Adding 0 turns -0 into 0. */
static void copy_column(const struct gp_batch *batch, size_t column, char *bytes, size_t item_size,
                        size_t place)
{
    const size_t start = place * item_size;
    const size_t step = batch->width;
    const size_t end = batch->rows * step;
    const double *values = batch->values;
    for (size_t index = column; index < end; index += step) {
        if (isnan(values[index])) {
            continue;
        }
        if (item_size == sizeof(float)) {
            ((float *)bytes)[place++] = (float)values[index] + 0.0F;
        } else {
            ((double *)bytes)[place++] = values[index] + 0.0;
        }
    }
    const size_t page = place * item_size / HUGE_PAGE * HUGE_PAGE;
    if (start >= LONG_SERIES && start < page) {
        madvise(bytes + page + CLEARED_AHEAD, HUGE_PAGE, POPULATE_WRITE);
    }
}

static int add_to_store(struct gp_table_absorber *absorber, const struct gp_batch *batch,
                        bool has_missing, bool *taken)
{
    const struct gp_store *store = &absorber->table->store;
    *taken = gp_item_size_for(batch->type) <= store->item_size;
    if (!*taken) {
        return GP_OK;
    }
    GP_SCOPED(gp_free_pointer) size_t *places = NULL;
    GP_TRY(GP_ALLOCATE(places, batch->width));
    for (size_t column = 0; column < batch->width; column++) {
        size_t count = batch->rows;
        for (size_t row = 0; has_missing && row < batch->rows; row++) {
            count -= isnan(batch->values[row * batch->width + column]) != 0;
        }
        places[column] = count;
    }
    pthread_mutex_lock(&absorber->counts_lock);
    const int status = claim_places(absorber, places, batch->width);
    pthread_rwlock_rdlock(&absorber->arrays_lock);
    pthread_mutex_unlock(&absorber->counts_lock);
    for (size_t column = 0; column < batch->width && status == GP_OK; column++) {
        copy_column(batch, column, store->series[column].bytes, store->item_size, places[column]);
    }
    pthread_rwlock_unlock(&absorber->arrays_lock);
    return status;
}

/* Groups are numbered in order of first appearance, so a batch with a new one must wait its turn.
 */
static int add_to_groups(struct gp_table_absorber *absorber, const struct gp_batch *batch,
                         bool *taken)
{
    GP_SCOPED(gp_free_pointer) size_t *groups = gp_groups_look_up(&absorber->table->groups, batch);
    if (!groups) {
        return GP_OK;
    }
    *taken = true;
    pthread_mutex_lock(&absorber->counts_lock);
    const int status = gp_series_table_add(absorber->table, batch, 0, batch->rows, groups);
    pthread_mutex_unlock(&absorber->counts_lock);
    return status;
}

static int absorb(void *context, const struct gp_batch *batch, int worker, bool *taken)
{
    struct gp_table_absorber *absorber = context;
    const uint64_t missing = gp_count_missing(batch);
    if (missing > 0 && absorber->table->options->refuses_missing) {
        return GP_OK;
    }
    GP_TRY(absorber->table->options->key ? add_to_groups(absorber, batch, taken)
           : absorber->table->sketches   ? add_to_sketches(absorber, batch, worker, taken)
                                         : add_to_store(absorber, batch, missing > 0, taken));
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
        struct gp_sketch *sketches = absorber->sketches[worker];
        for (size_t column = 0; sketches && column < table->width; column++) {
            status =
                status == GP_OK ? add_sketch(&table->sketches[column], &sketches[column]) : status;
            gp_sketch_free(&sketches[column]);
        }
        free(sketches);
    }
    return status;
}
