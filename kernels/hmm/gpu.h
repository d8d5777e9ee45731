/* Launchers of the GPU's HMM kernels. Pointers are to GPU memory unless named for the host. */
#pragma once

#include "kernels/hmm/emission_gpu.h"
#include "kernels/hmm/hmm.h"

enum {
    GP_HMM_SYMBOL_MARGIN = 32,   /* readable bytes on either side of the symbols */
    GP_HMM_EMISSION_MARGIN = 64, /* readable, finite doubles after the emissions */
    GP_HMM_BAND = 16,            /* columns of the packed A that share a range of nonzero rows */
    GP_HMM_STREAMED_N = 512      /* the most states whose vectors fit in shared memory */
};

struct gp_hmm_gpu_job {
    struct gp_hmm_chain chain;
    struct gp_hmm_job job;
    uint32_t longest;        /* the length of the longest chunk */
    const double *emissions; /* [symbol][stride], or without symbols [step][stride] */
    const double *logs;      /* without symbols: ln of those emissions that were floored */
    const double *powers;    /* without symbols: the exponent scaled out of each step's emissions */
    const double *host_panels;
    double *matrix;        /* A packed for the tensor cores, above a small N */
    const uint32_t *bands; /* for each band, its first nonzero row and the one past its last */
    double *scratch;       /* gp_hmm_scratch_size doubles */
};

/* N padded to whole tiles: the side of the packed A. */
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
                    struct gp_extended *matrices);
};

/* Baum-Welch's expected counts for a window, summed separately over `parts` ranges of its steps. */
struct gp_hmm_gpu_counts {
    size_t length;
    const double *rows[2];   /* the forward and backward trellises */
    const double *row_sums;  /* of A */
    const uint8_t *is_first; /* for each step: a sequence starts there */
    double *smoothed;        /* these three are [step][state], padded by GP_HMM_PANEL */
    double *before;
    double *after;
    int *out_of_range; /* set if some transition needs extended range, which voids the counts */
    size_t parts;
    size_t entries; /* in A's panels */
    double *pairs;  /* [part][entry][GP_HMM_PANEL], yet to be multiplied by A */
    double *sums;   /* as in struct gp_hmm_gpu_statistics */
};

struct gp_hmm_step_launchers {
    int (*count)(const struct gp_gpu_properties *gpu, const struct gp_hmm_gpu_job *job,
                 const struct gp_hmm_gpu_counts *counts);
};

GP_EXTERN const struct gp_hmm_launchers gp_hmm_thread_gpu; /* small N, forward or Viterbi */
GP_EXTERN const struct gp_hmm_launchers gp_hmm_block_gpu;  /* forward, for jobs that it `accepts` */
GP_EXTERN const struct gp_hmm_launchers gp_hmm_split_gpu;  /* likewise */
GP_EXTERN const struct gp_hmm_launchers gp_hmm_gemm_gpu;   /* forward, for the rest; has `pack` */
GP_EXTERN const struct gp_hmm_launchers gp_hmm_viterbi_gpu; /* Viterbi, above a small N */
GP_EXTERN const struct gp_hmm_transfer_launchers gp_hmm_transfer_gpu;
GP_EXTERN const struct gp_hmm_step_launchers gp_hmm_step_gpu;
