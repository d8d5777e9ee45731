/* One call of the engine, as its two back ends see it. */
#ifndef GP_TOYS_BACKEND_H
#define GP_TOYS_BACKEND_H

#include "lib/device/device.h"
#include "lib/device/pace.h"
#include "lib/jobs/toys/engine.h"

/* How many values stand in memory at a time on their way to a sink. */
enum { GP_TOY_BATCH = 1 << 22 };

struct gp_toy_run {
    struct gp_toy_engine *engine;
    const struct gp_toy_simulation *simulation;
    struct gp_toy_job job; /* with its keys, and on the GPU with the GPU's pointers */
    struct gp_span toys;
    struct gp_toy_sink sink;
    struct gp_cost toy_cost; /* of one */
    double *batch;           /* for a writer */
};

/* Where the values of the step that starts at `first` go, or null if they are not wanted. */
static inline double *gp_toy_destination(const struct gp_toy_run *run, uint64_t first)
{
    return run->sink.values ? run->sink.values + (first - run->toys.first) : run->batch;
}

/* Runs `paced`, of which the steps and their context are set, and times it. */
int gp_toy_run_steps(const struct gp_toy_run *run, struct gp_paced_job paced);

/* Ends a step: writes the batch if there is a writer. */
int gp_toy_deliver(const struct gp_toy_run *run, uint64_t count);

void gp_toy_add_tail_counts(struct gp_toy_tail_counts *total,
                            const struct gp_toy_tail_counts *part);

int gp_toy_run_on_cpu(const struct gp_toy_run *run);

/* `started` stays false if it failed before any toy, so that the CPU can take over. */
int gp_toy_run_on_gpu(const struct gp_toy_run *run, bool *started);

#endif
