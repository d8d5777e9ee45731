/* Computes the quantiles of every series in a table, and writes them as rows. */
#pragma once

#include "lib/jobs/quantile/backend.h"
#include "lib/jobs/quantile/series_table.h"

/* All zeros may be closed. */
struct gp_results {
    struct gp_series_table *table;
    struct gp_writer writer;
    struct gp_shown *labels; /* the probabilities as text, which --digits must not round */
    struct gp_selector selector;
    struct gp_rank_plan *plans; /* one for each thread */
    size_t answer_width;        /* a quantile, and its count and interval if they are asked for */
    union gp_cell *values;      /* the answers of each series in a block of groups */
    size_t value_capacity;
    double seconds;
    double items;
};

/* Opens the writer, but writes nothing yet. */
int gp_results_open(struct gp_results *results, struct gp_series_table *table,
                    const struct gp_output_options *output);

/* Reorders or drops the table's items. Rows may be held back until the writer is flushed. */
int gp_results_write(struct gp_results *results, uint64_t rows_seen);

/* Completes the output if `status` is GP_OK, frees everything, and returns the first failure. */
int gp_results_close(struct gp_results *results, int status);

/* Writes the table's sketches as a partial. The table is all zeros if the input had no rows. */
int gp_quantile_write_partial(const struct gp_quantile_options *options,
                              struct gp_series_table *table,
                              const struct gp_common_options *common);
