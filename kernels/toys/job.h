/* The inputs of the toy Monte Carlo kernels, and their entry points on the CPU and the GPU. Every
 * test is upper-tailed: a toy is extreme if its statistic is at least the threshold. */
#pragma once

#include "kernels/common/exact_sum.h"
#include "kernels/common/gpu_properties.h"

/* How a statistic is computed from the counts n, the background b and the signal s. Beside each is
 * what `centres` (and `scales`) hold for it. The first three are sums of one term per bin. */
enum gp_toy_formula {
    GP_TOY_DEVIANCE,    /* b */
    GP_TOY_PEARSON,     /* b */
    GP_TOY_LINEAR,      /* offset + sum of scale (n - centre) */
    GP_TOY_PROFILE,     /* b / s */
    GP_TOY_BUMP,        /* b */
    GP_TOY_BUMP_MARGIN, /* b, and each window's critical count; gives max(n - critical) */
    GP_TOY_KS,          /* the model's CDF, F */
    GP_TOY_AD           /* F, and dF / (F (1 - F)) */
};

struct gp_toy_test {
    enum gp_toy_formula formula;
    uint32_t bins;
    const double *centres;
    const double *scales;
    double offset;
    double signal;      /* GP_TOY_PROFILE only: the sum of s, */
    double tested_mu;   /* the signal strength under test, */
    bool one_sided;     /* and whether a fit above it gives 0 */
    uint32_t min_width; /* of a bump's windows, in bins */
    uint32_t max_width;
};

/* A bin's alias table has mask + 1 slots from `offset` on. Mask 0 is a bin with no table. */
struct gp_toy_bin {
    uint32_t offset;
    uint32_t mask;
    uint32_t support; /* how many counts, from `lowest` on, can be drawn */
    double lowest;
    double mean;
    double log_norm; /* ln of the normaliser of the tilted probabilities */
};

/* Alias tables. A random 32-bit word w draws values[min(w, entries[w & mask]) & mask]: an entry's
 * high bits are its slot's threshold, and its low bits the alias. Probabilities are rounded down to
 * multiples of 2^-32. The words left over draw NaN, which calls for a "residual draw" from the
 * parts that were rounded off, so the distribution is exact. */
struct gp_toy_tables {
    const struct gp_toy_bin *bins; /* bins + 1 of them; null if nuisances vary the means */
    const uint32_t *entries;
    const double *values; /* the statistic's terms if `hold_terms`, else counts */
    bool hold_terms;
    bool some_direct; /* some bin has no table */
    double tilt;      /* each probability is multiplied by exp(tilt * term) */
    double cap;       /* upper bound on a term */
};

/* For toys with a fixed total and fixed means: an alias table, as above, that draws an event's
 * bin. One past the last bin calls for a residual draw. */
struct gp_toy_events {
    const double *means; /* which sum to the total; null if there is no such table */
    const uint32_t *entries;
    const uint32_t *bins;
    uint32_t mask;
};

/* Expected counts, and ln of their nuisance factors as a CSR matrix with a row per bin. */
struct gp_toy_template {
    const double *nominal;
    const uint32_t *starts;
    const uint32_t *nuisances;
    const double *log_factors;
};

/* How a component of the proposal draws the counts, given the nuisances. */
enum gp_toy_component_kind {
    GP_TOY_WINDOW,       /* tilted until the bins [first, end) expect `target` events */
    GP_TOY_HALF_SPACE,   /* tilted until sum(weight n) is expected to be `target`; 0 if the total is
                            fixed */
    GP_TOY_OVERDISPERSED /* with an inflated variance: see overdispersion.inc */
};

struct gp_toy_component {
    enum gp_toy_component_kind kind;
    bool is_wide; /* its nuisances have the proposal's `widths` in place of 1 */
    uint32_t first;
    uint32_t end;
    uint32_t row; /* of a half-space's weights; rows are numbered in order of first use */
    double target;
    double theta; /* the tilt at its centre: see tilt.inc */
    double log_norm;
    double max_theta;
    double cumulative;   /* mixture probability, up to and including this one */
    double log_constant; /* the constant part of ln(probability * density ratio) */
};

/* The proposal for importance sampling: a mixture that is drawn from in place of the model. */
struct gp_toy_proposal {
    uint32_t count; /* 0 for none */
    uint32_t half_spaces;
    bool overdispersed;
    const struct gp_toy_component *components;
    const double *weights; /* a row of bins for each half-space */
    const double *centres; /* the nuisances' means: a row for each component, 0 if it is wide */
    const double *widths;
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
    bool has_fixed_total;          /* the counts are multinomial, not Poisson */
    double total;
    struct gp_toy_events events;
    struct gp_toy_proposal proposal;
    /* Importance weights are in units of exp(log_unit), which is near p, so none underflows. */
    bool weighted;
    double log_unit;
    /* Without a proposal, a weight is exp(weight_offset - weight_slope * value). */
    double weight_offset;
    double weight_slope;
};

/* The number of extreme toys, and the exact sums of their weights and squared weights. */
struct gp_toy_tail_counts {
    uint64_t extreme;
    uint64_t weights[GP_EXACT_WORDS];
    uint64_t squares[GP_EXACT_WORDS];
};

/* Doubles of scratch per toy for the `draw` kernels: the arrays of toy.inc's struct, in order. */
#define GP_TOY_SCRATCH(job)                                                                        \
    ((size_t)(job)->test.bins *                                                                    \
         (1 + ((job)->proposal.count > 0) + ((job)->has_fixed_total && !(job)->events.means)) +    \
     (job)->nuisance_count + 2 * (size_t)(job)->proposal.half_spaces)

/* The ways of drawing a toy. The kernels are compiled for each, so that none slows another. */
enum gp_toy_path { GP_TOY_POISSON, GP_TOY_MULTINOMIAL, GP_TOY_WEIGHTED };

#define GP_TOY_PATH(job)                                                                           \
    ((job)->proposal.count    ? GP_TOY_WEIGHTED                                                    \
     : (job)->has_fixed_total ? GP_TOY_MULTINOMIAL                                                 \
                              : GP_TOY_POISSON)

/* The CPU kernels need `first` and `count` to be multiples of the grain, or for `draw` of
 * MAX_LANES, and count <= BLOCK. */
enum { GP_TOY_GRAIN = 128, GP_TOY_BLOCK = 2048, GP_TOY_MAX_LANES = 8 };

struct gp_toy_kernels {
    /* The fast path, for tables that hold terms: adds one table entry per bin. */
    void (*sum)(const struct gp_toy_job *job, uint64_t first, size_t count, double *values);
    /* The general path. `scratch` must have room for GP_TOY_MAX_LANES toys. */
    void (*draw)(const struct gp_toy_job *job, uint64_t first, size_t count, double *scratch,
                 double *values, double *weights);
    void (*count_extreme)(const struct gp_toy_job *job, const double *values, const double *weights,
                          size_t count, struct gp_toy_tail_counts *tail_counts);
};

GP_SIMD_DECLARE(struct gp_toy_kernels, gp_toy_kernels);

/* A tile is a range of bins whose tables fit in shared memory together. */
struct gp_toy_tiles {
    const uint32_t *starts; /* each tile's first bin, then the end of the last */
    uint32_t count;
    uint32_t max_slots;
};

enum { GP_TOY_SLOT_BYTES = sizeof(uint32_t) + sizeof(double) };

/* The GPU versions of gp_toy_kernels, for any `first` and `count`. */
struct gp_toy_launchers {
    /* If `values` is null, it counts the extreme toys into `tail_counts` instead. If the tiles
     * start past bin 0, it goes on from the sums in `values`. */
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
