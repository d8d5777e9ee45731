/* Exact answers for a stored series, wherever its items are. */
#ifndef GP_QUANTILE_EXACT_H
#define GP_QUANTILE_EXACT_H

#include "lib/jobs/quantile/backend.h"
#include "lib/jobs/quantile/query.h"
#include "lib/jobs/quantile/store.h"

/* Makes the plan for a series that is not empty, and fills its values. Null `gpu` keeps to the
 * CPU; then, if the store has no file, calls for different series may run at once. */
int gp_exact_values(struct gp_store *store, size_t index, const struct gp_quantile_query *query,
                    struct gp_rank_plan *plan, struct gp_gpu_workspace *gpu);

#endif
