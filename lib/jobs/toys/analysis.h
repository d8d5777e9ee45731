/* The analyses that gptoys offers. Each gp_toy_print function runs one and prints its result. */
#pragma once

#include "lib/io/common_options.h"
#include "lib/jobs/toys/hybrid.h"
#include "lib/jobs/toys/p_value.h"
#include "lib/jobs/toys/refit/source.h"
#include "lib/likelihood/load.h"

/* Raise this if a seed's toys change, so that old partials are not merged with new ones. */
enum { GP_TOY_SAMPLER_VERSION = 2 };

struct gp_toy_analysis {
    const struct gp_common_options *common;
    struct gp_toy_engine engine;
    struct gp_toy_source *source; /* one of the two below */
    struct gp_hybrid_source hybrid;
    struct gp_table_model full_model;
    struct gp_table_model pruned_model; /* the hybrid source's for llr and fitmu */
    struct gp_refit_source refit;
    struct gp_likelihood likelihood;
    struct gp_toy_test_spec spec;
    struct gp_toy_budget budget;
    double confidence;
    double cls_strength;
    bool wants_cls;
    bool wants_limit;
    bool wants_interval;
};

/* Each opens a model and its source of toys: a table for hybrid toys, or a likelihood, under that
 * patch if there is a set, for refitted ones. Close the analysis even on failure. */
int gp_toy_analysis_read(struct gp_toy_analysis *analysis, const struct gp_table_sources *sources,
                         enum gp_observation observation);
int gp_toy_analysis_fit(struct gp_toy_analysis *analysis, struct gp_model_source *models,
                        size_t patch);
void gp_toy_analysis_close(struct gp_toy_analysis *analysis);

int gp_toy_print_report(struct gp_toy_analysis *analysis);
int gp_toy_print_scan(struct gp_toy_analysis *analysis, const double *strengths, uint32_t count);
int gp_toy_print_values(struct gp_toy_analysis *analysis);
int gp_toy_print_histogram(struct gp_toy_analysis *analysis, struct gp_histogram *histogram,
                           bool tails);
int gp_toy_print_each_row(struct gp_toy_analysis *analysis);
int gp_toy_print_patches(struct gp_toy_analysis *analysis, struct gp_model_source *models);
int gp_toy_print_merged(const struct gp_common_options *common, bool tails);

/* Helpers shared by the analyses. */

/* The status to end with, given that of the work. If a signal stopped it, the message says after
 * how many of `unit`. */
int gp_toy_status(int status, uint64_t done, const char *unit);

/* For a result that has no `failed_fits` key. */
void gp_toy_note_failed_fits(const struct gp_toy_analysis *analysis);

/* Starts a shard's partial, with the keys that reports and histograms have in common. */
struct gp_partial gp_toy_start_partial(const struct gp_toy_analysis *analysis);
