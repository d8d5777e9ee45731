/* A binned counting model read from tables: background, signal, their log-normal nuisance factors,
 * and the observed counts. */
#pragma once

#include "lib/io/reader.h"

enum {
    GP_TABLE_MAX_BINS = 1000000,
    GP_TABLE_MAX_NUISANCES = 1000,
    GP_TABLE_MAX_FACTORS = 50000000
};

#define GP_TABLE_FACTOR_LIMIT 1000

/* Where each input comes from, as given on the command line. */
struct gp_table_sources {
    const char *background; /* a file, @COL or a list */
    const char *signal;
    const char *background_errors;
    const char *background_factors; /* files */
    const char *signal_factors;
    double kappa;     /* 0 for none */
    bool is_profiled; /* the signal may then be negative, and the counts fractional */
};

struct gp_table_sample {
    double *counts;
    double *log_factors; /* a row of `factor_columns` for each bin, or null */
};

/* A zeroed model is safe to free. */
struct gp_table_model {
    uint32_t bins;
    uint32_t *source_bins; /* in a pruned copy, each bin's index in the original; else null */
    double *observed;      /* null if there is none */
    struct gp_table_sample background;
    struct gp_table_sample signal; /* all 0 if no signal was given */
    double *background_errors;     /* absolute, for each bin; or null */
    uint32_t factor_columns;
    double log_kappa; /* if it is not 0, one more nuisance, on all the background */
};

enum gp_observation { GP_OBSERVATION_REQUIRED, GP_OBSERVATION_OPTIONAL, GP_OBSERVATION_NONE };

int gp_table_model_read(struct gp_table_model *model, const struct gp_table_sources *sources,
                        const struct gp_read_request *input, enum gp_observation observation);

/* Reads the observation alone, as a profiled model takes it: sets only `bins` and `observed`. */
int gp_table_read_observation(struct gp_table_model *model, const struct gp_read_request *input);

/* gp_read_batches for a file that the input options do not act on, as its failures then say. */
int gp_table_read_side_file(const struct gp_read_request *request, gp_batch_consumer *consume,
                            void *context);

/* Fails, naming file and line, unless the value is a whole number from 0 to 2^53. */
int gp_check_observed_count(const struct gp_batch *batch, size_t row, size_t column);

/* Copies the model without the bins that have background but no signal, which cancel in a
 * likelihood ratio with fixed nuisances. Free the copy even if this fails. */
int gp_table_model_prune(struct gp_table_model *pruned, const struct gp_table_model *model);

uint32_t gp_table_model_digest(const struct gp_table_model *model);
void gp_table_model_free(struct gp_table_model *model);
