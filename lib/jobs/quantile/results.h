/* Answers the job's question for every series of a tally, and writes the rows. */
#ifndef GP_QUANTILE_RESULTS_H
#define GP_QUANTILE_RESULTS_H

#include "lib/jobs/quantile/backend.h"
#include "lib/jobs/quantile/series_table.h"

/* All zeros may be closed. */
struct gp_results {
    struct gp_series_table *table;
    struct gp_writer writer;
    struct gp_shown *labels; /* the probabilities as text, where --digits must spare them */
    struct gp_gpu_workspace gpu;
    struct gp_rank_plan *plans; /* one for each thread */
    double *values;             /* for some groups at a time: a run of answers for each series */
    size_t value_capacity;
    double seconds;
    double items;
};

/* Nothing is written yet. */
int gp_results_open(struct gp_results *results, struct gp_series_table *table, const char *key_name,
                    const struct gp_output_options *output);

/* This uses the tally up. Rows may be held back until the writer is flushed. */
int gp_results_write(struct gp_results *results, uint64_t rows_seen);

/* As gp_writer_close. */
int gp_results_close(struct gp_results *results, int status);

#endif
