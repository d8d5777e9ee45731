#include "lib/jobs/quantile/store.h"

#include "lib/base/memory.h"

#include <sys/mman.h>
#include <sys/param.h>

/* A large series is mapped, so that it grows without a copy and returns to the system when freed.
 * Huge pages halve the cost of filling it, but would waste memory on many short series. */
enum { MMAP_THRESHOLD = 1 << 18, HUGE_PAGE = 2 << 20, MIN_HUGE_PAGES = 4, MALLOC_OVERHEAD = 16 };

static void release_array(char *bytes, size_t size)
{
    if (size >= MMAP_THRESHOLD) {
        munmap(bytes, size);
    } else {
        free(bytes);
    }
}

static char *map_pages(char *bytes, size_t size, size_t new_size)
{
    if (size >= MMAP_THRESHOLD) {
        return mremap(bytes, size, new_size, MREMAP_MAYMOVE);
    }
    char *pages = mmap(NULL, new_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED && size > 0) {
        memcpy(pages, bytes, size);
        release_array(bytes, size);
    }
    return pages;
}

static char *enlarge_array(char *bytes, size_t size, size_t new_size)
{
    if (new_size < MMAP_THRESHOLD) {
        return realloc(bytes, new_size);
    }
    char *pages = map_pages(bytes, size, new_size);
    if (pages == MAP_FAILED) {
        return NULL;
    }
    if (new_size >= MIN_HUGE_PAGES * HUGE_PAGE) {
        madvise(pages, new_size, MADV_HUGEPAGE);
    }
    return pages;
}

static int set_capacity(struct gp_store *store, struct gp_series *series, size_t capacity)
{
    const size_t size = series->capacity * store->item_size;
    char *bytes = enlarge_array(series->bytes, size, capacity * store->item_size);
    if (!bytes) {
        return GP_FAIL("out of memory with %.3g MB of values; --memory or --approx needs less",
                       (double)store->held / 1e6);
    }
    store->held += capacity * store->item_size - size + (size ? 0 : MALLOC_OVERHEAD);
    series->bytes = bytes;
    series->capacity = capacity;
    return GP_OK;
}

static void release_memory(struct gp_store *store, struct gp_series *series)
{
    const size_t size = series->capacity * store->item_size;
    release_array(series->bytes, size);
    store->held -= size + (size ? MALLOC_OVERHEAD : 0);
    series->bytes = NULL;
    series->count = 0;
    series->capacity = 0;
}

static size_t next_capacity(const struct gp_store *store, const struct gp_series *series,
                            size_t more)
{
    const size_t size = series->capacity * store->item_size;
    const size_t needed = (series->count + more) * store->item_size;
    const size_t grown = size + (size < 1024 ? size + 48 : size / 8 + 1024);
    size_t chosen = needed > grown ? needed : grown;
    if (chosen >= MIN_HUGE_PAGES * HUGE_PAGE) {
        chosen += -chosen % HUGE_PAGE;
    }
    return chosen / store->item_size;
}

int gp_store_grow(struct gp_store *store, struct gp_series *series, size_t more)
{
    const size_t added = (next_capacity(store, series, more) - series->capacity) * store->item_size;
    if (store->budget && store->held > 0 && store->held + added > store->budget) {
        GP_TRY(gp_store_spill(store));
    }
    return set_capacity(store, series, next_capacity(store, series, more));
}

int gp_store_extend(struct gp_store *store, size_t count)
{
    GP_TRY(GP_RESERVE(store->series, store->capacity, count));
    while (store->count < count) {
        store->series[store->count++] = (struct gp_series){0};
    }
    return GP_OK;
}

/* A segment's header in the file. Its items follow. */
struct segment {
    uint64_t previous;
    uint64_t count;
};

enum { GATHERED_BYTES = 1 << 16 };

static int write_gathered(struct gp_store *store, struct gp_buffer *gathered)
{
    const size_t length = gathered->length;
    gathered->length = 0;
    GP_TRY(gathered->status);
    return gp_scratch_append(&store->file, gathered->bytes, length);
}

/* Short series are gathered into one write. */
static int spill_series(struct gp_store *store, struct gp_series *series,
                        struct gp_buffer *gathered)
{
    const struct segment segment = {series->last_segment, series->count};
    const size_t size = series->count * store->item_size;
    series->last_segment = store->file.length + gathered->length;
    series->spilled += series->count;
    gp_buffer_append(gathered, &segment, sizeof segment);
    if (size < GATHERED_BYTES) {
        gp_buffer_append(gathered, series->bytes, size);
        return gathered->length < GATHERED_BYTES ? GP_OK : write_gathered(store, gathered);
    }
    GP_TRY(write_gathered(store, gathered));
    return gp_scratch_append(&store->file, series->bytes, size);
}

int gp_store_spill(struct gp_store *store)
{
    GP_SCOPED(gp_buffer_free) struct gp_buffer gathered = {0};
    for (size_t index = 0; index < store->count; index++) {
        struct gp_series *series = &store->series[index];
        GP_TRY(series->count > 0 ? spill_series(store, series, &gathered) : GP_OK);
        release_memory(store, series);
    }
    return write_gathered(store, &gathered);
}

/* A read position in the segments of a series, from the newest to the oldest. */
struct segment_cursor {
    const struct gp_store *store;
    uint64_t next_segment;
    uint64_t offset;
    uint64_t left_in_segment;
    /* A segment's first items are read with its header, as a short one has no more. */
    uint64_t ahead_offset;
    size_t ahead_length;
    char ahead[512];
};

static int enter_segment(struct segment_cursor *cursor)
{
    const struct gp_scratch *file = &cursor->store->file;
    const uint64_t left = file->length - cursor->next_segment;
    struct segment segment;
    cursor->ahead_offset = cursor->next_segment;
    cursor->ahead_length = left < sizeof cursor->ahead ? left : sizeof cursor->ahead;
    GP_TRY(gp_scratch_read(file, cursor->ahead_offset, cursor->ahead, cursor->ahead_length));
    memcpy(&segment, cursor->ahead, sizeof segment);
    cursor->offset = cursor->next_segment + sizeof segment;
    cursor->next_segment = segment.previous;
    cursor->left_in_segment = segment.count;
    return GP_OK;
}

static int read_items(const struct segment_cursor *cursor, char *bytes, size_t size)
{
    const uint64_t skipped = cursor->offset - cursor->ahead_offset;
    if (skipped + size > cursor->ahead_length) {
        return gp_scratch_read(&cursor->store->file, cursor->offset, bytes, size);
    }
    memcpy(bytes, cursor->ahead + skipped, size);
    return GP_OK;
}

/* Moves past `count` items, reading them into `bytes` unless that is null. */
static int advance(struct segment_cursor *cursor, uint64_t count, char *bytes)
{
    const struct gp_store *store = cursor->store;
    while (count > 0) {
        if (cursor->left_in_segment == 0) {
            GP_TRY(enter_segment(cursor));
        }
        const uint64_t taken = count < cursor->left_in_segment ? count : cursor->left_in_segment;
        if (bytes) {
            GP_TRY(read_items(cursor, bytes, taken * store->item_size));
            bytes += taken * store->item_size;
        }
        cursor->offset += taken * store->item_size;
        cursor->left_in_segment -= taken;
        count -= taken;
    }
    return GP_OK;
}

static struct segment_cursor start_cursor(const struct gp_store *store, size_t index)
{
    return (struct segment_cursor){.store = store,
                                   .next_segment = store->series[index].last_segment};
}

int gp_store_visit(const struct gp_store *store, size_t index, gp_items_visitor *visit,
                   void *context)
{
    const struct gp_items items = gp_store_items(store, index);
    const uint64_t spilled = store->series[index].spilled;
    for (size_t first = 0; first < items.count; first += GP_VISIT_BLOCK_ITEMS) {
        GP_TRY(visit(context,
                     gp_items_part(items, first, MIN(items.count - first, GP_VISIT_BLOCK_ITEMS))));
    }
    struct segment_cursor cursor = start_cursor(store, index);
    GP_SCOPED(gp_free_pointer) char *bytes = NULL;
    GP_TRY(spilled > 0 ? GP_ALLOCATE(bytes, GP_VISIT_BLOCK_ITEMS * items.size) : GP_OK);
    for (uint64_t first = 0; first < spilled; first += GP_VISIT_BLOCK_ITEMS) {
        const size_t count = MIN(spilled - first, GP_VISIT_BLOCK_ITEMS);
        GP_TRY(advance(&cursor, count, bytes));
        GP_TRY(visit(context, (struct gp_items){bytes, count, items.size}));
    }
    return GP_OK;
}

int gp_store_sample(const struct gp_store *store, size_t index, double *sample, size_t count)
{
    struct segment_cursor cursor = start_cursor(store, index);
    uint64_t passed = 0;
    for (size_t drawn = 0; drawn < count; drawn++) {
        const uint64_t place = gp_sample_index(drawn, store->series[index].spilled / count);
        struct gp_weighted item;
        GP_TRY(advance(&cursor, place - passed, NULL));
        GP_TRY(advance(&cursor, 1, (char *)&item));
        sample[drawn] = gp_item_value((struct gp_items){(char *)&item, 1, store->item_size}, 0);
        passed = place + 1;
    }
    return GP_OK;
}

int gp_store_load(struct gp_store *store, size_t index)
{
    struct gp_series *series = &store->series[index];
    struct segment_cursor cursor = start_cursor(store, index);
    GP_TRY(set_capacity(store, series, series->spilled));
    GP_TRY(advance(&cursor, series->spilled, series->bytes));
    series->count = series->spilled;
    series->spilled = 0;
    return GP_OK;
}

void gp_store_drop(struct gp_store *store, size_t index)
{
    release_memory(store, &store->series[index]);
    store->series[index].spilled = 0;
}

struct widening {
    struct gp_store store;
    size_t index;
};

static int append_widened(void *context, struct gp_items items)
{
    struct widening *widening = context;
    struct gp_series *series = &widening->store.series[widening->index];
    GP_TRY(gp_store_reserve(&widening->store, series, items.count));
    for (size_t index = 0; index < items.count; index++) {
        ((double *)series->bytes)[series->count++] = gp_item_value(items, index);
    }
    return GP_OK;
}

int gp_store_widen(struct gp_store *store)
{
    struct widening widening = {{.item_size = sizeof(double), .budget = store->budget}, 0};
    if (store->budget && 3 * store->held > store->budget) {
        GP_TRY(gp_store_spill(store));
    }
    int status = gp_store_extend(&widening.store, store->count);
    for (; widening.index < store->count && status == GP_OK; widening.index++) {
        status = gp_store_visit(store, widening.index, append_widened, &widening);
        gp_store_drop(store, widening.index);
    }
    gp_store_free(store);
    *store = widening.store;
    return status;
}

void gp_store_free(struct gp_store *store)
{
    for (size_t index = 0; index < store->count; index++) {
        release_memory(store, &store->series[index]);
    }
    free(store->series);
    gp_scratch_close(&store->file);
    *store = (struct gp_store){.item_size = store->item_size, .budget = store->budget};
}
