/* What engine.c shares with its two backends, cpu.c and gpu.c. */
#pragma once

#include "lib/device/backend.h"
#include "lib/device/pace.h"
#include "lib/jobs/toys/engine.h"

/* One call of gp_toy_run. A backend is opened for it, and closed after it. */
struct gp_toy_run {
    struct gp_toy_engine *engine;
    const struct gp_toy_simulation *simulation;
    struct gp_toy_job job; /* the simulation's, with the stream's keys */
    struct gp_toy_sink sink;
    struct gp_cost toy_cost;  /* of one toy */
    struct gp_paced_job pace; /* the range of toys; `open` sets the limits of a step */
    const struct gp_toy_backend *backend;
    void *state;   /* the backend's own */
    double *batch; /* one step's values, on their way to a writer */
};

struct gp_toy_backend {
    struct gp_backend base;
    /* Adds the toys to the sink's tail counts or histogram, or else stores them in `values`. */
    int (*draw)(const struct gp_toy_run *run, struct gp_span toys, double *values);
};

extern const struct gp_toy_backend gp_toy_cpu_backend;
extern const struct gp_toy_backend gp_toy_gpu_backend;

static inline void gp_toy_add_tail_counts(struct gp_toy_tail_counts *total,
                                          const struct gp_toy_tail_counts *part)
{
    total->extreme += part->extreme;
    gp_exact_merge(total->weights, part->weights);
    gp_exact_merge(total->squares, part->squares);
}
