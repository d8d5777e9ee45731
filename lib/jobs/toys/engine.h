/* Runs a simulation's toys on the CPU's threads or on the GPU. */
#pragma once

#include "lib/base/log.h"
#include "lib/device/pool.h"
#include "lib/jobs/toys/simulation.h"
#include "lib/stats/histogram/histogram.h"

/* GPU buffers, kept from one run to the next, since a limit runs a hundred simulations. */
struct gp_toy_gpu_buffers {
    struct gp_gpu_pool pool;
    void *arrays[GP_TOY_MAX_ARRAYS];
    uint32_t *tile_starts;
    struct gp_toy_tail_counts *tail_counts;
    double *values;
    double *weights;
    double *scratch;
};

/* Zero it, then set the seed. */
struct gp_toy_engine {
    uint64_t seed;
    double planned_toys; /* expected over all runs, for choosing the device; may be 0 */
    double grace_until;  /* a signal stops no run before this time */
    bool has_declined_gpu;
    struct gp_toy_gpu_buffers gpu;
    double seconds;
    double toys;
};

/* Where the toys' results go. Exactly one of the first four is set. A histogram can take only one
 * run. */
struct gp_toy_sink {
    struct gp_toy_tail_counts *tail_counts; /* added to */
    struct gp_histogram *histogram;
    double *values;
    struct gp_writer *writer;
    struct gp_toy_tail_counts *failed; /* added to: the toys whose fits did not converge */
};

/* About how long a toy takes on one core. It sizes the pilot runs, so seeded results depend on it,
 * and it is the same on every machine. */
double gp_toy_seconds(const struct gp_toy_job *job);

/* GP_INTERRUPTED, with no message, if a signal has come and any grace is over. */
int gp_toy_check_signal(const struct gp_toy_engine *engine);

/* Toys of different streams are independent. A signal ends the run after one step or more, with
 * GP_INTERRUPTED; the sink then has as many toys as were added to the engine's `toys`. */
int gp_toy_run(struct gp_toy_engine *engine, const struct gp_toy_simulation *simulation,
               uint64_t stream, struct gp_span toys, struct gp_toy_sink sink);

/* Reports the rate under -v, and frees the GPU buffers. */
void gp_toy_engine_close(struct gp_toy_engine *engine);
