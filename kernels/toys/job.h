/* All that a kernel needs to draw toys and evaluate them. Every tail is an upper one: a toy is
 * extreme if its value reaches the threshold. */
#ifndef GP_TOYS_JOB_H
#define GP_TOYS_JOB_H

#include "kernels/common/exact_sum.h"
#include "kernels/common/gpu_properties.h"

/* What `centres` and `scales` hold is given beside each. The first three are sums over the bins. */
enum gp_toy_formula {
    GP_TOY_DEVIANCE,    /* b */
    GP_TOY_PEARSON,     /* b */
    GP_TOY_LINEAR,      /* offset + sum of scale (n - centre) */
    GP_TOY_PROFILE,     /* b / s */
    GP_TOY_BUMP,        /* b */
    GP_TOY_BUMP_MARGIN, /* the most by which a window passes its least extreme count, in `scales` */
    GP_TOY_KS,          /* the model's cumulative share F */
    GP_TOY_AD           /* F, and dF / (F (1 - F)) */
};

struct gp_toy_test {
    enum gp_toy_formula formula;
    uint32_t bins;
    const double *centres;
    const double *scales;
    double offset;
    double signal;    /* the profile: the sum of s, */
    double tested_mu; /* the strength that the fitted one is compared with, */
    bool one_sided;   /* and whether a larger fit counts as no evidence */
    uint32_t min_width;
    uint32_t max_width;
};

/* A bin's alias table has mask + 1 slots from `offset` on. Mask 0 is a bin with no table. */
struct gp_toy_bin {
    uint32_t offset;
    uint32_t mask;
    uint32_t support; /* how many counts, from `lowest` on, have any chance */
    double lowest;
    double mean;
    double log_norm; /* of the tilted masses */
};

/* One word w draws values[min(w, entries[w & mask]) & mask]: an entry's high bits are its slot's
 * threshold, and its low bits the alias. Each count gets its mass rounded down to units of 2^-32,
 * and the units left over draw NaN, which escapes to an exact draw from the remainders. */
struct gp_toy_tables {
    const struct gp_toy_bin *bins; /* null when each toy has its own means; one more ends them */
    const uint32_t *entries;
    const double *values; /* terms of the sum, or else counts */
    bool hold_terms;
    bool some_direct; /* a bin has no table */
    double tilt;      /* each mass is multiplied by exp(tilt term) */
    double cap;       /* on the terms */
};

/* Expected counts, and the logarithms of their nuisance factors that are not 0, bin by bin. */
struct gp_toy_template {
    const double *nominal;
    const uint32_t *starts;
    const uint32_t *nuisances;
    const double *log_factors;
};

enum gp_toy_component_kind {
    GP_TOY_WINDOW,        /* the means from `first` to `end` times `factor` */
    GP_TOY_SHAPE,         /* each mean times its own factor */
    GP_TOY_OVERDISPERSED, /* counts spread out until their goodness of fit is that of the threshold
                           */
    GP_TOY_WIDE_NUISANCES /* the same, with the nuisances spread too */
};

struct gp_toy_factor {
    double factor;
    double logarithm;
};

struct gp_toy_component {
    enum gp_toy_component_kind kind;
    uint32_t first;
    uint32_t end;
    uint32_t shape;  /* the place of its first factor */
    uint32_t centre; /* the place of its nuisances' means */
    struct gp_toy_factor factor;
    double cumulative;   /* its own included */
    double log_constant; /* the part of ln(share * density ratio) that no toy changes */
};

/* A mixture to draw from in place of the model, for importance sampling. */
struct gp_toy_proposal {
    uint32_t count; /* 0 for none */
    bool overdispersed;
    const struct gp_toy_component *components;
    const struct gp_toy_factor *factors;
    const double *centres;
    const double *widths; /* of the nuisances, in a wide component */
};

struct gp_toy_job {
    uint64_t key;
    uint64_t nuisance_key;
    struct gp_toy_test test;
    double threshold;
    struct gp_toy_tables tables;
    uint32_t nuisance_count;
    struct gp_toy_template background;
    struct gp_toy_template signal; /* times the true strength */
    struct gp_toy_proposal proposal;
    /* Weights are in units of exp(log_unit), near p, so that none underflows. */
    bool weighted;
    double log_unit;
    /* Without a proposal, a weight is exp(weight_offset - weight_slope * value). */
    double weight_offset;
    double weight_slope;
};

struct gp_toy_tail_counts {
    uint64_t extreme;
    uint64_t weights[GP_EXACT_WORDS];
    uint64_t squares[GP_EXACT_WORDS];
};

/* The doubles of scratch that one toy needs when it is drawn whole. */
#define GP_TOY_SCRATCH(job) (2 * (size_t)(job)->test.bins + (job)->nuisance_count)

/* On the CPU, `first` and `count` are multiples of the grain, and `count` is at most a block. */
enum { GP_TOY_GRAIN = 128, GP_TOY_BLOCK = 2048, GP_TOY_MAX_LANES = 8 };

struct gp_toy_kernels {
    /* For tables that hold terms. */
    void (*sum)(const struct gp_toy_job *job, uint64_t first, size_t count, double *values);
    /* For all else. Scratch is for GP_TOY_MAX_LANES toys. */
    void (*draw)(const struct gp_toy_job *job, uint64_t first, size_t count, double *scratch,
                 double *values, double *weights);
    void (*count_extreme)(const struct gp_toy_job *job, const double *values, const double *weights,
                          size_t count, struct gp_toy_tail_counts *tail_counts);
};

GP_SIMD_DECLARE(struct gp_toy_kernels, gp_toy_kernels);

/* Runs of bins whose tables fit in shared memory together. */
struct gp_toy_tiles {
    const uint32_t *starts; /* and the end of the last */
    uint32_t count;
    uint32_t max_slots;
};

enum { GP_TOY_SLOT_BYTES = sizeof(uint32_t) + sizeof(double) };

/* The same on the GPU, for any `first` and `count`. */
struct gp_toy_launchers {
    /* With null `values` it only counts, into the tally. */
    int (*sum)(const struct gp_gpu_properties *gpu, const struct gp_toy_job *job,
               struct gp_toy_tiles tiles, uint64_t first, uint64_t count, double *values,
               struct gp_toy_tail_counts *tail_counts);
    /* Scratch is for `threads` toys, a multiple of 32. */
    int (*draw)(const struct gp_gpu_properties *gpu, const struct gp_toy_job *job, uint64_t first,
                uint64_t count, double *scratch, uint32_t threads, double *values, double *weights);
    int (*count_extreme)(const struct gp_gpu_properties *gpu, const struct gp_toy_job *job,
                         const double *values, const double *weights, uint64_t count,
                         struct gp_toy_tail_counts *tail_counts);
};

GP_EXTERN const struct gp_toy_launchers gp_toy_gpu;

#endif
