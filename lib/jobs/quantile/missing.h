/* Missing values, which are counted or refused. */
#pragma once

#include "lib/io/reader.h"

/* Missing weights are counted too. */
uint64_t gp_count_missing(const struct gp_batch *batch);

/* The number of rows before the first that lacks a value or a weight. */
size_t gp_count_complete_rows(const struct gp_batch *batch);

/* Fails with a message that names the first missing field of that row. */
int gp_refuse_missing(const struct gp_batch *batch, size_t row);
