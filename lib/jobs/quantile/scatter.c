#include "lib/jobs/quantile/scatter.h"

enum { SERIES_PER_LIST = 1024, LIST_CAPACITY = 16 * SERIES_PER_LIST };

struct __attribute__((packed)) entry {
    double value;
    uint16_t series; /* counted from the list's first series */
};

static int flush_list(struct gp_store *lists, size_t list, struct gp_store *store)
{
    const struct entry *entries = (const struct entry *)lists->series[list].bytes;
    const size_t count = lists->series[list].count;
    struct gp_series *neighbours = store->series + list * SERIES_PER_LIST;
    uint32_t arrivals[SERIES_PER_LIST] = {0};
    for (size_t index = 0; index < count; index++) {
        arrivals[entries[index].series]++;
    }
    for (size_t series = 0; series < SERIES_PER_LIST; series++) {
        if (arrivals[series] > 0) {
            GP_TRY(gp_store_reserve(store, &neighbours[series], arrivals[series]));
        }
    }
    for (size_t index = 0; index < count; index++) {
        struct gp_series *series = &neighbours[entries[index].series];
        if (store->item_size == sizeof(float)) {
            ((float *)series->bytes)[series->count++] = (float)entries[index].value;
        } else {
            ((double *)series->bytes)[series->count++] = entries[index].value;
        }
    }
    lists->series[list].count = 0;
    return GP_OK;
}

int gp_scatter_add(struct gp_store *lists, struct gp_store *store, const size_t *series,
                   const double *values, size_t step, size_t count)
{
    lists->item_size = sizeof(struct entry);
    GP_TRY(gp_store_extend(lists, (store->count + SERIES_PER_LIST - 1) / SERIES_PER_LIST));
    for (size_t index = 0; index < count; index++) {
        if (isnan(values[index * step])) {
            continue;
        }
        struct gp_series *list = &lists->series[series[index] / SERIES_PER_LIST];
        GP_TRY(gp_store_reserve(lists, list, LIST_CAPACITY - list->count));
        struct entry *entry = (struct entry *)list->bytes + list->count++;
        /* Adding 0 turns -0 into 0. */
        *entry = (struct entry){values[index * step] + 0.0, series[index] % SERIES_PER_LIST};
        __builtin_prefetch(entry + 1, 1);
        if (list->count == LIST_CAPACITY) {
            GP_TRY(flush_list(lists, series[index] / SERIES_PER_LIST, store));
        }
    }
    return GP_OK;
}

int gp_scatter_flush(struct gp_store *lists, struct gp_store *store)
{
    for (size_t list = 0; list < lists->count; list++) {
        GP_TRY(flush_list(lists, list, store));
        gp_store_drop(lists, list);
    }
    return GP_OK;
}
