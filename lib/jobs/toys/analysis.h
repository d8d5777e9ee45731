/* The analyses that gptoys offers. Each gp_toy_print function runs one and prints its result. */
#pragma once

#include "lib/io/common_options.h"
#include "lib/jobs/toys/p_value.h"

/* Raise this if a seed's toys change, so that old partials are not merged with new ones. */
enum { GP_TOY_SAMPLER_VERSION = 1 };

struct gp_toy_analysis {
    const struct gp_common_options *common;
    struct gp_toy_engine engine;
    struct gp_table_model full_model;
    struct gp_table_model pruned_model; /* for llr and fitmu */
    const struct gp_table_model *model; /* which of the two the toys are drawn from */
    struct gp_toy_test_spec spec;
    struct gp_toy_budget budget;
    double confidence;
    bool wants_cls;
    bool wants_limit;
    bool wants_interval;
};

/* Reads the model and sets the defaults that depend on it. Close the analysis even on failure. */
int gp_toy_analysis_read(struct gp_toy_analysis *analysis, const struct gp_table_sources *sources,
                         enum gp_observation observation);
void gp_toy_analysis_close(struct gp_toy_analysis *analysis);

int gp_toy_print_report(struct gp_toy_analysis *analysis);
int gp_toy_print_scan(struct gp_toy_analysis *analysis, const double *strengths, uint32_t count);
int gp_toy_print_values(struct gp_toy_analysis *analysis);
int gp_toy_print_histogram(struct gp_toy_analysis *analysis, struct gp_histogram *histogram,
                           bool tails);
int gp_toy_print_each_row(struct gp_toy_analysis *analysis);
int gp_toy_print_merged(const struct gp_common_options *common, bool tails);

/* Helpers shared by the analyses. */

/* The observed statistic. Members that belong to another statistic are 0. */
struct gp_toy_observed {
    double value;
    double mu_hat;      /* fitmu */
    uint64_t first_bin; /* bump, from 1 */
    uint64_t width;
};

int gp_toy_observe(const struct gp_table_model *model, const struct gp_toy_test_spec *spec,
                   struct gp_toy_observed *observed);

/* Draws this shard's plain toys into the sink. Close the simulation even if this fails. */
int gp_toy_draw_plain(struct gp_toy_analysis *analysis, struct gp_toy_simulation *simulation,
                      struct gp_toy_sink sink);

/* Whether an infinite value comes from a count where the background expects none. */
bool gp_toy_is_impossible(const struct gp_table_model *model, const double *counts, double value);

/* Fails if no signal strength could give the observation. */
int gp_toy_check_fittable(const struct gp_table_model *model);

/* Starts a shard's partial, with the keys that reports and histograms have in common. */
struct gp_partial gp_toy_start_partial(const struct gp_toy_analysis *analysis);
