#include "lib/jobs/walkers/rows.h"

#include "lib/base/memory.h"

/* Rows are buffered until every thread can have some to format. */
enum { BUFFERED_CELLS = 1 << 21 };

static uint64_t count_rows(const struct gp_walker_model *model)
{
    uint64_t rows = model->options->walkers;
    if (model->output == GP_TRAJECTORIES &&
        (gp_has_stop_condition(model) ||
         __builtin_mul_overflow(rows, model->schedule.count, &rows))) {
        return GP_UNKNOWN_ROWS;
    }
    return model->options->walkers ? rows : GP_UNKNOWN_ROWS;
}

int gp_walker_rows_open(struct gp_walker_rows *rows, const struct gp_walker_model *model)
{
    const struct gp_common_options *common = model->options->common;
    struct gp_column columns[2 + GP_COUNT_OF(model->equation.column_names)];
    size_t width = 0;
    if (model->output == GP_TRAJECTORIES) {
        columns[width++] = (struct gp_column){"t", GP_REAL};
        columns[width++] = (struct gp_column){"walker", GP_WHOLE};
    } else if (gp_has_stop_condition(model)) {
        columns[width++] = (struct gp_column){"time", GP_REAL};
    }
    const size_t named = width ? model->sde.variables : model->sde.width;
    for (size_t index = 0; index < named; index++) {
        columns[width++] = (struct gp_column){model->equation.column_names[index], GP_REAL};
    }
    rows->model = model;
    GP_TRY(GP_ALLOCATE(rows->cells, BUFFERED_CELLS));
    return gp_shard_open_writer(common->shard, &rows->writer, &common->output, columns, width,
                                count_rows(model));
}

static int flush(struct gp_walker_rows *rows)
{
    const size_t buffered = rows->buffered;
    rows->buffered = 0;
    return gp_writer_rows(&rows->writer, rows->cells, buffered);
}

/* Buffers a row: the time, the walker's number for a trajectory, and variables `stride` apart. */
static int add_row(struct gp_walker_rows *rows, uint64_t step, uint64_t walker,
                   const double *variables, size_t stride)
{
    const struct gp_walker_model *model = rows->model;
    union gp_cell *cell = rows->cells + rows->buffered++ * rows->writer.width;
    (cell++)->real = step == GP_NEVER ? INFINITY : gp_time_at(&model->sde.dynamics, step);
    if (model->output == GP_TRAJECTORIES) {
        (cell++)->real = (double)(walker + 1);
    }
    for (size_t variable = 0; variable < model->sde.variables; variable++) {
        cell[variable].real = variables[variable * stride];
    }
    return (rows->buffered + 1) * rows->writer.width > BUFFERED_CELLS ? flush(rows) : GP_OK;
}

int gp_write_final_rows(struct gp_walker_rows *rows, const struct gp_walker_batch *batch)
{
    if (!batch->stops) {
        return gp_writer_rows(&rows->writer, batch->rows, batch->count);
    }
    for (size_t index = 0; index < batch->count; index++) {
        GP_TRY(
            add_row(rows, batch->stops[index], 0, batch->rows + index * rows->model->sde.width, 1));
    }
    return flush(rows);
}

int gp_write_trajectories(struct gp_walker_rows *rows, const struct gp_walker_batch *batch,
                          const double *trajectories, struct gp_span samples, uint64_t failed_step)
{
    const struct gp_walker_model *model = rows->model;
    for (size_t index = 0; index < batch->count + (failed_step != GP_NEVER); index++) {
        const uint64_t walker = batch->first_walker + index;
        const bool has_failed = index == batch->count;
        const uint64_t stop = has_failed     ? failed_step
                              : batch->stops ? batch->stops[index]
                                             : GP_NEVER;
        for (uint64_t sample = 0; sample < samples.count; sample++) {
            const uint64_t step = gp_sample_step(&model->schedule, samples.first + sample);
            if (step >= stop) {
                break;
            }
            GP_TRY(add_row(rows, step, walker,
                           trajectories + sample * model->sde.variables * batch->stride + index,
                           batch->stride));
        }
        if (stop != GP_NEVER && !has_failed) {
            GP_TRY(add_row(rows, stop, walker, batch->rows + index * model->sde.width, 1));
        }
    }
    return flush(rows);
}

int gp_walker_rows_close(struct gp_walker_rows *rows, int status)
{
    free(rows->cells);
    return gp_writer_close(&rows->writer, status);
}
