/* What gpquantile is asked to do, and the ways of doing it. */
#ifndef GP_QUANTILE_JOB_H
#define GP_QUANTILE_JOB_H

#include "lib/io/common_options.h"
#include "lib/jobs/quantile/query.h"

struct gp_quantile_options {
    struct gp_quantile_query query;
    const char *probabilities; /* as typed */
    const char *weights;       /* the column of weights or counts, or null */
    const char *key;           /* the column to group by, or null */
    const char *edges_path;    /* of --apply, or null */
    double approximation;      /* 0 for exact */
    uint64_t every;
    uint64_t memory;
    bool refuses_missing;
    bool bare;
    bool partial;
    bool has_type; /* these two were given, and so override what partials hold */
    bool has_probabilities_or_bins;
};

/* Reads the command's input, and writes its quantiles, edges or partial. */
int gp_quantile_run(const struct gp_quantile_options *options,
                    const struct gp_common_options *common);

/* Answers from partials. What the command line has not asked is asked as the partials were. */
int gp_quantile_merge(struct gp_quantile_options *options, const struct gp_common_options *common);

/* Replaces each value by the number of its bin, among the edges in that file. */
int gp_quantile_apply(const struct gp_quantile_options *options,
                      const struct gp_common_options *common);

#endif
