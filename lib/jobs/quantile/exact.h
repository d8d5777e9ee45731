/* Exact order statistics of a stored series, in memory or spilled to a file. */
#pragma once

#include "lib/jobs/quantile/backend.h"
#include "lib/jobs/quantile/query.h"
#include "lib/jobs/quantile/store.h"

/* Makes the plan for a series that is not empty, and fills in its values. With the CPU's backend
 * and a store that has not spilled, calls for different series may run at once. */
int gp_exact_values(struct gp_store *store, size_t index, const struct gp_quantile_query *query,
                    struct gp_rank_plan *plan, struct gp_selector *selector);
