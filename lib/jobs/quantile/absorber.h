/* Adds rows to a series table on the reader's threads, where their order does not matter. */
#pragma once

#include "lib/jobs/quantile/series_table.h"

#include <pthread.h>

/* A worker's own sketch of each series. */
struct gp_worker_sketches {
    struct gp_sketch *sketches;
    size_t count;
    size_t capacity;
};

struct gp_table_absorber {
    struct gp_series_table *table;
    _Atomic uint64_t rows;
    _Atomic uint64_t missing;
    pthread_mutex_t counts_lock;  /* of the series */
    pthread_rwlock_t arrays_lock; /* shared to fill them, exclusive to move them */
    struct gp_worker_sketches workers[GP_MAX_ABSORBERS];
};

/* What to give the reader: all zeros if the options need the rows in order, or on one thread. */
struct gp_absorber gp_table_absorber_start(struct gp_table_absorber *absorber,
                                           struct gp_series_table *table,
                                           const struct gp_quantile_options *options);

/* Once the reader is closed, completes the table if `status` is GP_OK. Returns the first failure.
 */
int gp_table_absorber_finish(struct gp_table_absorber *absorber, int status);
