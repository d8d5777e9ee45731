/* How a row of input becomes a walker: its variables and parameters, and whether it has stopped. */
#pragma once

#include "lib/jobs/walkers/backend.h"

/* The use of the input's main columns. Any after these are passed over. */
struct gp_walker_columns {
    size_t first_variable; /* 1 if rows start with their stop times, and else 0 */
    size_t variables;      /* the positions alone, if the velocities are to be thermal */
};

struct gp_read_request gp_walker_request(const struct gp_walker_model *model);

/* Settles the columns' use from the first rows. */
int gp_walker_columns_find(struct gp_walker_columns *columns, const struct gp_walker_model *model,
                           const struct gp_batch *input);

/* Checks a row, and appends its walker to the batch. */
int gp_walker_add_row(struct gp_walker_batch *batch, const struct gp_walker_model *model,
                      struct gp_walker_columns columns, const struct gp_batch *input, size_t row);
