/* The options of gpquantile, and its entry points. */
#pragma once

#include "lib/io/common_options.h"
#include "lib/jobs/quantile/query.h"

struct gp_quantile_options {
    struct gp_quantile_query query;
    const char *probabilities; /* as typed */
    const char *weights;       /* the column of weights or counts, or null */
    const char *key;           /* the columns to group by, or null */
    const char *edges_path;    /* of --apply, or null */
    double approximation;      /* 0 for exact */
    uint64_t every;
    uint64_t memory;
    bool refuses_missing;
    bool bare;
    bool with_count;
    bool partial;
    bool has_type; /* these two were given, and so override what partials hold */
    bool has_probabilities_or_bins;
};

/* Reads the input, and writes its quantiles, edges, bin numbers or partial. */
int gp_quantile_run(const struct gp_quantile_options *options,
                    const struct gp_common_options *common);

/* Merges partials. Options that were not given are taken from the partials. */
int gp_quantile_merge(struct gp_quantile_options *options, const struct gp_common_options *common);

/* The part of gp_quantile_run for --apply: replaces each value by the number of its bin. */
int gp_quantile_apply(const struct gp_quantile_options *options,
                      const struct gp_common_options *common);
