/* The HMM kernels for the GPU. All arrays are on the GPU unless said. */
#ifndef GP_HMM_GPU_H
#define GP_HMM_GPU_H

#include "kernels/hmm/hmm.h"
#include "kernels/hmm/moments.h"

enum {
    GP_HMM_SYMBOL_MARGIN = 32,   /* bytes that can be read on either side of the symbols */
    GP_HMM_EMISSION_MARGIN = 64, /* finite doubles that can be read after the factors */
    GP_HMM_BAND = 16,            /* columns of the spread matrix that share a range of rows */
    GP_HMM_STREAMED_N = 512      /* the most whose vectors can stay in shared memory */
};

struct gp_hmm_gpu_job {
    struct gp_hmm_chain chain;
    struct gp_hmm_job job;
    uint32_t longest;        /* of the chunks */
    const double *emissions; /* [symbol][stride], or without symbols [step][stride] */
    const double *powers;    /* without symbols: of each step's factors */
    const double *host_panels;
    double *matrix;        /* for sums over more than a small N: see `pack` */
    const uint32_t *bands; /* the first row and the one past the last, for each band */
    double *scratch;       /* gp_hmm_scratch_size doubles */
};

/* The side of the spread matrix. */
static inline size_t gp_hmm_padded(int states)
{
    const size_t unit = states <= 64 ? 16 : states <= GP_HMM_MEDIUM_N ? 32 : 64;
    return ((size_t)states + unit - 1) / unit * unit;
}

static inline size_t gp_hmm_scratch_size(int states, size_t chunks)
{
    return states <= GP_HMM_MEDIUM_N ? 0
                                     : (chunks + 31) / 32 * 32 * (2 * gp_hmm_padded(states) + 4);
}

typedef int gp_hmm_launcher(const struct gp_gpu_properties *gpu, const struct gp_hmm_gpu_job *job);

/* `advance` runs the job's chunks. Only the tables marked below have the other two. */
struct gp_hmm_launchers {
    gp_hmm_launcher *advance;
    bool (*accepts)(const struct gp_gpu_properties *gpu, const struct gp_hmm_gpu_job *job);
    gp_hmm_launcher *pack; /* copies the chain's panels into the job's `matrix`, which is zeros */
};

/* Writes each chunk's transfer matrix, as [chunk][stride][stride], and its result's power. */
struct gp_hmm_transfer_launchers {
    int (*multiply)(const struct gp_gpu_properties *gpu, const struct gp_hmm_gpu_job *job,
                    struct gp_extended *products);
};

/* A window's expected counts, in `parts` parts of its steps. */
struct gp_hmm_gpu_counts {
    size_t length;
    const double *rows[2];   /* forward and backward */
    const double *row_sums;  /* of A */
    const uint8_t *is_first; /* a sequence starts at this step */
    double *smoothed;        /* these three are [step][state], with GP_HMM_PANEL to spare */
    double *before;
    double *after;
    int *out_of_range; /* set if some pair of steps needs exponents; the counts are then void */
    size_t parts;
    size_t entries;                 /* of the panels */
    double *pairs;                  /* [chunk][entry][GP_HMM_PANEL], yet to be multiplied by A */
    size_t columns;                 /* the symbols or dimensions, and one for pi */
    struct gp_hmm_moments *moments; /* [chunk][column][state] */
};

struct gp_hmm_step_launchers {
    int (*emit)(const struct gp_gpu_properties *gpu, const struct gp_hmm_chain *chain,
                const double *values, size_t length, double *emissions, double *powers);
    int (*count)(const struct gp_gpu_properties *gpu, const struct gp_hmm_gpu_job *job,
                 const struct gp_hmm_gpu_counts *counts);
};

GP_EXTERN const struct gp_hmm_launchers gp_hmm_thread_gpu; /* small N, forward or Viterbi */
GP_EXTERN const struct gp_hmm_launchers gp_hmm_block_gpu;  /* forward, for jobs that it `accepts` */
GP_EXTERN const struct gp_hmm_launchers gp_hmm_gemm_gpu;   /* forward, for the rest; has `pack` */
GP_EXTERN const struct gp_hmm_launchers gp_hmm_viterbi_gpu; /* Viterbi, above a small N */
GP_EXTERN const struct gp_hmm_transfer_launchers gp_hmm_transfer_gpu;
GP_EXTERN const struct gp_hmm_step_launchers gp_hmm_step_gpu;

#endif
