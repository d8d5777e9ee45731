/* The rows read so far: for each column of each group, a series of all its values or a sketch. */
#pragma once

#include "lib/jobs/quantile/job.h"
#include "lib/jobs/quantile/scatter.h"
#include "lib/jobs/quantile/sketch.h"
#include "lib/jobs/quantile/store.h"
#include "lib/stats/groups.h"

/* Series g * width + c holds column c of group g. Without a key there is one group. */
struct gp_series_table {
    const struct gp_quantile_options *options;
    size_t width;
    char **names;
    struct gp_groups groups;
    size_t series_count;
    struct gp_store store;
    struct gp_store scatter; /* the lists of scatter.h */
    struct gp_sketch *sketches;
    size_t sketch_capacity;
    int precision;
    uint64_t counted; /* the sum of the counts */
};

/* `budget` is the store's memory limit in bytes, or 0. Free the table even if this fails. */
int gp_series_table_start(struct gp_series_table *table, const struct gp_quantile_options *options,
                          size_t width, const char *const *names, size_t budget);

/* Adds some of a batch's rows. Missing values and weights are skipped. */
int gp_series_table_add(struct gp_series_table *table, const struct gp_batch *batch, size_t first,
                        size_t rows);

/* Flushes the scatter buffer. Call it after adding rows, before the series are read. */
int gp_series_table_flush(struct gp_series_table *table);

/* The items that a series holds: values, or a sketch's buckets. */
uint64_t gp_series_table_size(const struct gp_series_table *table, size_t series);
bool gp_series_table_is_empty(const struct gp_series_table *table);

/* Removes all rows and keys, and keeps the columns. */
int gp_series_table_clear(struct gp_series_table *table);
void gp_series_table_free(struct gp_series_table *table);
