/* Values on their way to very many series. Put there one by one, each would miss the cache twice.
 * So neighbouring series share a list, which is dealt out when it has several values for each. */
#ifndef GP_QUANTILE_SCATTER_H
#define GP_QUANTILE_SCATTER_H

#include "lib/jobs/quantile/store.h"

/* All zeros is empty. The store that it feeds holds floats or doubles, and has no budget. */
struct gp_scatter_buffer {
    struct gp_store lists;
};

/* Every `step`th value goes to the series that `series` gives for it. NaN is passed over. */
int gp_scatter_add(struct gp_scatter_buffer *scatter, struct gp_store *store, const size_t *series,
                   const double *values, size_t step, size_t count);

/* Deals out all that waits. */
int gp_scatter_flush(struct gp_scatter_buffer *scatter, struct gp_store *store);
void gp_scatter_free(struct gp_scatter_buffer *scatter);

#endif
