#include "lib/jobs/quantile/backlog.h"

enum { SERIES_A_LIST = 1024, LONGEST_LIST = 16 * SERIES_A_LIST };

struct __attribute__((packed)) entry {
    double value;
    uint16_t series; /* among those of its list */
};

static int deal_out(struct gp_backlog *backlog, size_t list, struct gp_store *store)
{
    const struct entry *entries = (const struct entry *)backlog->lists.series[list].bytes;
    const size_t count = backlog->lists.series[list].count;
    struct gp_series *neighbours = store->series + list * SERIES_A_LIST;
    uint32_t arrivals[SERIES_A_LIST] = {0};
    for (size_t index = 0; index < count; index++) {
        arrivals[entries[index].series]++;
    }
    for (size_t series = 0; series < SERIES_A_LIST; series++) {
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
    backlog->lists.series[list].count = 0;
    return GP_OK;
}

int gp_backlog_add(struct gp_backlog *backlog, struct gp_store *store, const size_t *series,
                   const double *values, size_t step, size_t count)
{
    struct gp_store *lists = &backlog->lists;
    lists->item_size = sizeof(struct entry);
    GP_TRY(gp_store_extend(lists, (store->count + SERIES_A_LIST - 1) / SERIES_A_LIST));
    for (size_t index = 0; index < count; index++) {
        if (isnan(values[index * step])) {
            continue;
        }
        struct gp_series *list = &lists->series[series[index] / SERIES_A_LIST];
        GP_TRY(gp_store_reserve(lists, list, LONGEST_LIST - list->count));
        struct entry *entry = (struct entry *)list->bytes + list->count++;
        /* Adding 0 turns -0 into 0. */
        *entry = (struct entry){values[index * step] + 0.0, series[index] % SERIES_A_LIST};
        __builtin_prefetch(entry + 1, 1);
        if (list->count == LONGEST_LIST) {
            GP_TRY(deal_out(backlog, series[index] / SERIES_A_LIST, store));
        }
    }
    return GP_OK;
}

int gp_backlog_settle(struct gp_backlog *backlog, struct gp_store *store)
{
    for (size_t list = 0; list < backlog->lists.count; list++) {
        GP_TRY(deal_out(backlog, list, store));
        gp_store_drop(&backlog->lists, list);
    }
    return GP_OK;
}

void gp_backlog_free(struct gp_backlog *backlog)
{
    gp_store_free(&backlog->lists);
}
