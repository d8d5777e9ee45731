/* Missing values, which are counted or refused. */
#ifndef GP_QUANTILE_MISSING_H
#define GP_QUANTILE_MISSING_H

#include "lib/io/reader.h"

/* Adds the missing values and weights in those rows to `count`, or refuses the first. */
int gp_count_missing(const struct gp_batch *batch, size_t first, size_t rows, bool refuse,
                     uint64_t *count);

#endif
