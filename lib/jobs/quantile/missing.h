/* Missing values, which are counted or refused. */
#ifndef GP_QUANTILE_MISSING_H
#define GP_QUANTILE_MISSING_H

#include "lib/io/reader.h"

/* Weights count too. */
uint64_t gp_count_missing(const struct gp_batch *batch);

/* The rows before the first that lacks a value or a weight; all of them if none does. */
size_t gp_count_complete_rows(const struct gp_batch *batch);

/* Fails, with the place of the first thing that this row lacks. */
int gp_refuse_missing(const struct gp_batch *batch, size_t row);

#endif
