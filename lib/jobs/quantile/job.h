/* What gpquantile is asked to do, and the ways of doing it. */
#ifndef GP_QUANTILE_JOB_H
#define GP_QUANTILE_JOB_H

#include "lib/cli/tool.h"
#include "lib/jobs/quantile/query.h"

struct gp_quantile_options {
    struct gp_quantile_query query;
    const char *probabilities; /* as typed */
    const char *weights;       /* the column of weights or counts, or null */
    const char *key;
    double approximation; /* 0 for exact */
    uint64_t every;
    uint64_t memory;
    bool refuses_missing;
    bool bare;
    bool partial;
};

/* Reads the command's input, and writes its quantiles, edges or partial. */
int gp_quantile_run(const struct gp_quantile_options *options, const struct gp_command *command);

/* Answers from partials. What the command line has not asked is asked as the partials were. */
int gp_quantile_merge(struct gp_quantile_options *options, const struct gp_command *command);

/* Replaces each value by the number of its bin, among the edges in that file. */
int gp_quantile_apply(const struct gp_quantile_options *options, const char *edges_path,
                      const struct gp_command *command);

#endif
