/* Sweeps the recurrence of kernels/hmm/hmm.h over a window of the data, on either device.
 *
 * Long sequences are cut into pieces that run side by side. A piece starts from a guess some way
 * before its first step, since most models forget where they began. It counts only if its start
 * then proves to agree, entry by entry, with the end of the piece before. Any other piece is done
 * again by the extended-range kernel. A small model that does not forget goes by products of
 * matrices. */
#ifndef GP_HMM_ENGINE_ENGINE_H
#define GP_HMM_ENGINE_ENGINE_H

#include "kernels/hmm/cpu.h"
#include "lib/device/device.h"
#include "lib/jobs/hmm/engine/tables.h"
#include "lib/jobs/hmm/input/data.h"

/* The part of a sequence that lies in the window. */
struct gp_hmm_span {
    uint32_t first; /* in the window */
    uint32_t length;
    size_t sequence;
    bool has_first; /* it has the sequence's first step */
    bool has_last;
    size_t first_chunk;
};

/* The first vectors of a sweep's job. */
enum { GP_HMM_INITIAL, GP_HMM_GUESS, GP_HMM_CARRY, GP_HMM_FIXED_VECTORS };

struct gp_hmm_plan {
    struct gp_hmm_chunk *chunks;
    size_t count;
    size_t capacity;
    struct gp_hmm_chunk *warmups; /* they lead up to the chunks that start from a guess */
    size_t warmup_count;
    size_t warmup_capacity;
    double *vectors;
    size_t vector_count;
    size_t vector_capacity;
    struct gp_hmm_result *results;
    size_t result_capacity;
    struct gp_extended *matrices; /* [chunk][from][to] */
    size_t matrix_capacity;
    bool *redone; /* of each chunk: the extended-range kernel did it */
    size_t redone_capacity;
};

/* All zeros may be closed. */
struct gp_hmm_engine {
    const struct gp_hmm_model *model;
    enum gp_hmm_purpose purpose;
    struct gp_hmm_tables tables;
    const struct gp_hmm_backend *backend;
    struct gp_hmm_gpu *gpu; /* private to gpu.c */
    double *work;
    size_t work_size; /* of a thread's share */

    struct gp_hmm_data *data;
    size_t first; /* the window's place in the data */
    size_t length;
    struct gp_hmm_span *spans;
    size_t span_count;
    size_t span_capacity;

    struct gp_hmm_plan plan;
    double warmup[GP_HMM_DIRECTIONS]; /* steps that the model is thought to need to forget */
    int backoff[GP_HMM_DIRECTIONS];   /* sweeps until guessing is tried again */
    struct gp_hmm_vector initial[GP_HMM_DIRECTIONS];
    struct gp_hmm_vector carry_in;
    /* Of a sequence that runs on past a window: a sweep starts from it, and leaves the next. */
    struct gp_hmm_vector carry[GP_HMM_DIRECTIONS];
    struct gp_hmm_trellis trellises[GP_HMM_DIRECTIONS];
    size_t trellis_capacity; /* in steps */

    size_t window_limit; /* in steps, or 0 for the device's own */
    double seconds;      /* of computing */
    uint64_t extended_steps;
};

int gp_hmm_engine_open(struct gp_hmm_engine *engine, const struct gp_hmm_model *model,
                       enum gp_hmm_purpose purpose);
void gp_hmm_engine_close(struct gp_hmm_engine *engine);

/* After the model's numbers have changed. */
int gp_hmm_engine_refresh(struct gp_hmm_engine *engine);

struct gp_cost gp_hmm_engine_cost(const struct gp_hmm_engine *engine, double steps);

/* Chooses the device for a job that is now known to have that many steps. */
int gp_hmm_engine_choose(struct gp_hmm_engine *engine, double steps);

/* The most steps that a window may have. */
size_t gp_hmm_engine_window(const struct gp_hmm_engine *engine);

int gp_hmm_engine_load(struct gp_hmm_engine *engine, struct gp_hmm_data *data, size_t first,
                       size_t length);

/* A forward sweep sets the outcome of each span's sequence. With `store`, it fills the trellis. */
int gp_hmm_engine_sweep(struct gp_hmm_engine *engine, enum gp_hmm_direction direction, bool store);

/* The posterior kernel of kernels/hmm/cpu.h, for `count` steps of the window from `first`. */
void gp_hmm_engine_posteriors(const struct gp_hmm_engine *engine, size_t first, size_t count,
                              double *smoothed, double *filtered, struct gp_extended *totals,
                              double *work);

/* The lines of -v. */
void gp_hmm_engine_report(const struct gp_hmm_engine *engine, double steps);

/* If `status` is a failure of the GPU that `auto` allows, moves to the CPU and returns GP_OK. */
int gp_hmm_engine_fall_back(struct gp_hmm_engine *engine, int status);

static inline double *gp_hmm_engine_work(const struct gp_hmm_engine *engine, int worker)
{
    return engine->work + -(uintptr_t)engine->work % 64 / sizeof(double) +
           worker * engine->work_size;
}

static inline void gp_hmm_vector_copy(struct gp_hmm_vector *to, const struct gp_hmm_vector *from,
                                      size_t states)
{
    to->power = from->power;
    memcpy(to->entries, from->entries, states * sizeof *to->entries);
}

#endif
