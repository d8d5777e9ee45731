/* An ordered pipeline: slots pass through stages, of which some take them one after another and
 * others on all threads at once, and reach the caller in order. Memory is bounded by the number of
 * slots. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct gp_stages {
    void *context;
    size_t slot_size; /* slots start as zeros, and are reused */
    /* Runs on one thread at a time. At the end of the input it sets `ended` and fills nothing. */
    int (*fill)(void *context, void *slot, bool *ended);
    /* Optional. `load` runs on many threads, and then `join` on one slot at a time, in order. */
    int (*load)(void *context, void *slot);
    int (*join)(void *context, void *slot);
    /* Runs on many threads. */
    int (*work)(void *context, void *slot);
    /* Frees the memory that a slot points to. */
    void (*release)(void *slot);
    /* Optional: makes a waiting `fill` return, from another thread. */
    void (*interrupt)(void *context);
};

struct gp_pipeline;

int gp_pipeline_open(struct gp_pipeline **pipeline, const struct gp_stages *stages);

/* At first it may use gp_threads(). Threads that have started stay. */
void gp_pipeline_set_threads(struct gp_pipeline *pipeline, int threads);

/* The next slot, valid until the next call, or null at the end. A stage's failure is returned when
 * its slot is reached, so errors come in input order. */
int gp_pipeline_next(struct gp_pipeline *pipeline, void **slot);

/* The slot that gp_pipeline_next will give, if it is done within `seconds`; else null, as for the
 * end or a failure. Call it only after gp_pipeline_next. It starts a worker even under -j 1. */
const void *gp_pipeline_peek(struct gp_pipeline *pipeline, double seconds);

/* May be called before the last slot is taken. Accepts null. */
void gp_pipeline_close(struct gp_pipeline *pipeline);
