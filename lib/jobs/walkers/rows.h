/* The walkers' row output: their final positions, or their trajectories. */
#pragma once

#include "lib/jobs/walkers/backend.h"

/* All zeros may be closed. */
struct gp_walker_rows {
    const struct gp_walker_model *model;
    struct gp_writer writer;
    union gp_cell *cells;
    size_t buffered; /* rows */
};

int gp_walker_rows_open(struct gp_walker_rows *rows, const struct gp_walker_model *model);

int gp_write_final_rows(struct gp_walker_rows *rows, const struct gp_walker_batch *batch);

/* `trajectories` holds the samples of that span. Unless `failed_step` is GP_NEVER, the walker at
 * index `batch->count` diverged there, and is printed up to that step. */
int gp_write_trajectories(struct gp_walker_rows *rows, const struct gp_walker_batch *batch,
                          const double *trajectories, struct gp_span samples, uint64_t failed_step);

int gp_walker_rows_close(struct gp_walker_rows *rows, int status);
