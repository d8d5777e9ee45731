/* Sketches as partials. gp_quantile_merge reads them back. */
#ifndef GP_QUANTILE_PARTIALS_H
#define GP_QUANTILE_PARTIALS_H

#include "lib/jobs/quantile/series_table.h"

/* The tally is all zeros if there were no rows. */
int gp_quantile_write_partial(const struct gp_quantile_options *options,
                              struct gp_series_table *table, const struct gp_command *command);

#endif
