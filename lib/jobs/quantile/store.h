/* Many growing series of items. Past a memory budget they spill to one temporary file, where each
 * series is a linked list of segments. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/io/files.h"
#include "lib/stats/select.h"

struct gp_series {
    char *bytes;
    size_t count; /* in memory */
    size_t capacity;
    uint64_t spilled;      /* items in the file */
    uint64_t last_segment; /* its offset in the file, if any items are there */
};

/* To start one, set `item_size` and `budget`, and zero the rest. */
struct gp_store {
    size_t item_size;
    size_t budget; /* in bytes; 0 for none */
    struct gp_series *series;
    size_t count;
    size_t capacity;
    size_t held; /* bytes */
    struct gp_scratch file;
};

/* Adds empty series until there are that many. */
int gp_store_extend(struct gp_store *store, size_t count);

/* The slow path of gp_store_reserve. */
int gp_store_grow(struct gp_store *store, struct gp_series *series, size_t more);

/* Makes room for `more` items from bytes[count * item_size]. It may spill every series. */
static inline int gp_store_reserve(struct gp_store *store, struct gp_series *series, size_t more)
{
    return series->count + more <= series->capacity ? GP_OK : gp_store_grow(store, series, more);
}

static inline struct gp_items gp_store_items(const struct gp_store *store, size_t index)
{
    return (struct gp_items){store->series[index].bytes, store->series[index].count,
                             store->item_size};
}

/* Moves all that is in memory to the file. */
int gp_store_spill(struct gp_store *store);

/* Calls `visit` on all the items of a series, a block at a time. */
enum { GP_VISIT_BLOCK_ITEMS = 1 << 15 };
typedef int gp_items_visitor(void *context, struct gp_items items);
int gp_store_visit(const struct gp_store *store, size_t index, gp_items_visitor *visit,
                   void *context);

/* Samples a series that is entirely in the file, and has at least `count` items. */
int gp_store_sample(const struct gp_store *store, size_t index, double *sample, size_t count);

/* Brings a series that is all in the file back into memory, whatever the budget. */
int gp_store_load(struct gp_store *store, size_t index);

/* Empties a series. */
void gp_store_drop(struct gp_store *store, size_t index);

/* Turns a store of floats into one of doubles. */
int gp_store_widen(struct gp_store *store);

/* Leaves a store with no series, ready for use. */
void gp_store_free(struct gp_store *store);
