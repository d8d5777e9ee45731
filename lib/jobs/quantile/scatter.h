/* A buffer for scattering values to very many series, where each direct append would miss the cache
 * twice. Neighbouring series share a list, which is flushed when it has several values for each.
 * `lists` starts as zeros. `store` holds floats or doubles, and has no memory budget. */
#pragma once

#include "lib/jobs/quantile/store.h"

/* Buffers every `step`th value for the series that `series` gives for it. NaN is skipped. */
int gp_scatter_add(struct gp_store *lists, struct gp_store *store, const size_t *series,
                   const double *values, size_t step, size_t count);

/* Moves all buffered values to their series. */
int gp_scatter_flush(struct gp_store *lists, struct gp_store *store);
