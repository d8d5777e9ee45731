/* Runs the recurrence of kernels/hmm/hmm.h on either device. A window is the part of the data in
 * hand, and a sweep is one forward or backward pass over it.
 *
 * Long sequences are cut into chunks that run in parallel. Since most models forget where they
 * began, a chunk warms up from a uniform guess some steps before its start. Its result is accepted
 * only if its starting vector proves proportional to the previous chunk's last; otherwise the
 * extended-range kernel redoes it. A small model that does not forget uses transfer matrices. */
#pragma once

#include "kernels/hmm/cpu.h"
#include "lib/device/device.h"
#include "lib/jobs/hmm/engine/tables.h"
#include "lib/jobs/hmm/input/data.h"

/* The part of a sequence that lies in the window. */
struct gp_hmm_span {
    uint32_t first; /* in the window */
    uint32_t length;
    size_t sequence;
    bool has_first; /* it includes the sequence's first step */
    bool has_last;
    size_t first_chunk;
};

/* Every plan's first vectors: pi (or ones, going backward), the uniform guess, and the carry. */
enum { GP_HMM_INITIAL, GP_HMM_GUESS, GP_HMM_CARRY, GP_HMM_FIXED_VECTORS };

/* A sweep's chunks, with their vectors and results. */
struct gp_hmm_plan {
    struct gp_hmm_chunk *chunks;
    size_t count;
    size_t capacity;
    struct gp_hmm_chunk *warmups; /* they compute the starting vectors of later chunks */
    size_t warmup_count;
    size_t warmup_capacity;
    double *vectors;
    size_t vector_count;
    size_t vector_capacity;
    struct gp_hmm_result *results;
    size_t result_capacity;
    struct gp_extended *matrices; /* transfer matrices, as [chunk][from][to] */
    size_t matrix_capacity;
    bool *redone; /* for each chunk: the extended-range kernel redid it */
    size_t redone_capacity;
};

/* The state of tiles.h. */
struct gp_hmm_tiling {
    double *work; /* null unless the model and the purpose suit tiles */
    size_t work_size;
    double initial[GP_HMM_DIRECTIONS][GP_HMM_SMALL_N]; /* the rows at a sequence's two ends */
    double *rows[GP_HMM_DIRECTIONS];                   /* [checkpoint][state] */
    size_t row_capacities[GP_HMM_DIRECTIONS];
    size_t leads[GP_HMM_DIRECTIONS]; /* the steps of a first run up to a checkpoint */
    int backoff[GP_HMM_DIRECTIONS];  /* passes until such runs are tried again */
    struct gp_extended *likelihoods; /* of the tile that ends at each checkpoint */
    size_t likelihood_capacity;
    double *smoothed; /* the window's posterior */
    size_t smoothed_capacity;
};

/* An engine of all zeros may be closed. */
struct gp_hmm_engine {
    const struct gp_hmm_model *model;
    enum gp_hmm_purpose purpose;
    struct gp_hmm_tables tables;
    const struct gp_hmm_backend *backend;
    struct gp_hmm_gpu *gpu; /* private to gpu.c */
    double *work;
    size_t work_size; /* doubles of `work` for each thread */

    struct gp_hmm_data *data;
    size_t first; /* the window's first step in the data */
    size_t length;
    struct gp_hmm_span *spans;
    size_t span_count;
    size_t span_capacity;

    struct gp_hmm_plan plan;
    double warmup[GP_HMM_DIRECTIONS]; /* steps that the model seems to need to forget */
    int backoff[GP_HMM_DIRECTIONS];   /* sweeps until warm-ups are tried again */
    struct gp_hmm_vector initial[GP_HMM_DIRECTIONS];
    struct gp_hmm_vector carry_in;
    /* The vector of a sequence that crosses windows. A sweep moves it to `carry_in` and sets it. */
    struct gp_hmm_vector carry[GP_HMM_DIRECTIONS];
    struct gp_hmm_trellis trellises[GP_HMM_DIRECTIONS];
    size_t trellis_capacity; /* in steps */
    bool is_tiled;           /* the data in hand goes by tiles, and has no trellises */
    struct gp_hmm_tiling tiling;

    size_t window_limit; /* in steps, or 0 for the device's own */
    double seconds;      /* spent computing */
    _Atomic uint64_t extended_steps;
};

int gp_hmm_engine_open(struct gp_hmm_engine *engine, const struct gp_hmm_model *model,
                       enum gp_hmm_purpose purpose);
void gp_hmm_engine_close(struct gp_hmm_engine *engine);

/* Rebuilds the tables after the model's parameters have changed. */
int gp_hmm_engine_refresh(struct gp_hmm_engine *engine);

struct gp_cost gp_hmm_engine_cost(const struct gp_hmm_engine *engine, double steps);

/* Chooses the device for a job of that many steps. May be called again as the job grows. */
int gp_hmm_engine_choose(struct gp_hmm_engine *engine, double steps);

/* The most steps that a window may have. */
size_t gp_hmm_engine_window(const struct gp_hmm_engine *engine);

/* Where a window of complete sequences from `first` ends. Sets `is_cut` if that is within a
 * sequence, which is then the window's only one. */
size_t gp_hmm_engine_window_end(const struct gp_hmm_engine *engine, const struct gp_hmm_data *data,
                                size_t first, bool *is_cut);

int gp_hmm_engine_load(struct gp_hmm_engine *engine, struct gp_hmm_data *data, size_t first,
                       size_t length);

/* A forward sweep sets the `outcome` of each span's sequence. `store` fills the trellis. */
int gp_hmm_engine_sweep(struct gp_hmm_engine *engine, enum gp_hmm_direction direction, bool store);

/* The same on the CPU, storing into a trellis other than the engine's. */
int gp_hmm_engine_sweep_into(struct gp_hmm_engine *engine, enum gp_hmm_direction direction,
                             struct gp_hmm_trellis trellis);

/* The window, with its trellises. */
struct gp_hmm_trellis_slice gp_hmm_engine_slice(const struct gp_hmm_engine *engine);

/* Tells for each step of the window whether a sequence starts there. */
void gp_hmm_engine_mark_firsts(const struct gp_hmm_engine *engine, uint8_t *is_first);

/* The posterior kernel of kernels/hmm/cpu.h, for `count` steps of the window from `first`. When
 * smoothing, only `smoothed` may be asked for. */
void gp_hmm_engine_posteriors(const struct gp_hmm_engine *engine, size_t first, size_t count,
                              double *smoothed, double *filtered, struct gp_extended *totals,
                              double *work);

/* Prints the lines of -v. */
void gp_hmm_engine_report(const struct gp_hmm_engine *engine, double steps);

/* If `status` is a failure of the GPU that `auto` allows, moves to the CPU and returns GP_OK. */
int gp_hmm_engine_fall_back(struct gp_hmm_engine *engine, int status);

/* The first multiple of 64 bytes in memory that has 8 doubles to spare. */
static inline double *gp_hmm_aligned(double *memory)
{
    return memory + -(uintptr_t)memory % 64 / sizeof(double);
}

static inline double *gp_hmm_engine_work(const struct gp_hmm_engine *engine, int worker)
{
    return gp_hmm_aligned(engine->work) + worker * engine->work_size;
}

static inline void gp_hmm_vector_copy(struct gp_hmm_vector *to, const struct gp_hmm_vector *from,
                                      size_t states)
{
    to->power = from->power;
    memcpy(to->entries, from->entries, states * sizeof *to->entries);
}
