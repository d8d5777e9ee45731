/* The expected counts, their uncertainties, and the observation. */
#ifndef GP_LIKELIHOOD_TABLE_MODEL_H
#define GP_LIKELIHOOD_TABLE_MODEL_H

#include "lib/io/reader.h"

enum { GP_TOY_MAX_BINS = 1000000, GP_TOY_MAX_NUISANCES = 1000, GP_TOY_MAX_FACTORS = 50000000 };

#define GP_TOY_LARGEST_FACTOR 1000

/* Where the numbers come from, as the options say. */
struct gp_toy_sources {
    const char *background; /* a file, @COL or a list */
    const char *signal;
    const char *background_factors; /* files */
    const char *signal_factors;
    double kappa; /* 0 for none */
};

struct gp_toy_expected {
    double *counts;
    double *log_factors; /* a row of `factor_columns` for each bin, or null */
};

/* All zeros may be freed. */
struct gp_toy_model {
    uint32_t bins;
    uint32_t given_bins; /* before any were left out */
    uint32_t *given_places;
    double *observed; /* null if there is none */
    struct gp_toy_expected background;
    struct gp_toy_expected signal; /* zeros without one */
    uint32_t factor_columns;
    double log_kappa; /* if it is not 0, one more nuisance, on all the background */
};

enum gp_toy_observation { GP_TOY_OBSERVED, GP_TOY_MAYBE_OBSERVED, GP_TOY_UNOBSERVED };

int gp_toy_model_read(struct gp_toy_model *model, const struct gp_toy_sources *sources,
                      const struct gp_read_request *input, enum gp_toy_observation observation);

/* Fails, naming the place, unless the value is a count. */
int gp_toy_check_count(const struct gp_batch *batch, size_t row, size_t column);

/* Leaves out the bins that no signal strength bears on, which a likelihood ratio does not see. */
int gp_toy_model_keep_signal_bins(struct gp_toy_model *model);

uint32_t gp_toy_model_digest(const struct gp_toy_model *model);
void gp_toy_model_free(struct gp_toy_model *model);

#endif
