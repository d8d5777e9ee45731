/* The forward-backward algorithm for a small N on the CPU, a tile of steps at a time. */
#pragma once

#include "kernels/hmm/cpu.h"

enum { GP_HMM_LONGEST_TILE = 1024, GP_HMM_TILE_BLOCK = 32, GP_HMM_MAX_TILES = 8 };

/* Consecutive steps of one sequence. */
struct gp_hmm_tile {
    size_t first;
    size_t length;
    size_t sequence;
    bool starts_sequence;
    bool overlaps;          /* its last step is the next tile's first, and belongs to that tile */
    const double *forward;  /* the trellis row of its first step */
    const double *backward; /* that of its last step */

    bool underflow;           /* it needs extended range, and was left out of all results */
    struct gp_extended total; /* the sum of v at its last step, or unless it overlaps, of v o e */
};

/* Tiles that run together, one in each SIMD lane. Either `smoothed` is null, or the sums are. */
struct gp_hmm_tile_job {
    struct gp_hmm_steps steps;
    size_t step_count;
    struct gp_hmm_tile *tiles;
    size_t count;
    double *smoothed;   /* receives the posterior, as [step][state] */
    double *pairs;      /* gains what count_pairs would add */
    double *initial;    /* gains the posterior of each sequence's first step */
    double *statistics; /* gains those of the emissions */
};

struct gp_hmm_tile_kernels {
    int lanes;
    void (*smooth)(const struct gp_hmm_chain *chain, struct gp_hmm_tile_job *job, double *work);
};

GP_SIMD_DECLARE(struct gp_hmm_tile_kernels, gp_hmm_tile);

/* In doubles, aligned to 64 bytes: three rows for each step, and one block of observations. */
static inline size_t gp_hmm_tile_work_size(const struct gp_hmm_chain *chain)
{
    return GP_HMM_MAX_TILES * ((size_t)3 * GP_HMM_LONGEST_TILE * chain->states +
                               (size_t)GP_HMM_TILE_BLOCK * chain->emitter.width);
}
