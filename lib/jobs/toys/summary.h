/* The results in a report. Printing needs nothing else, so merged shards print the same bytes. */
#pragma once

#include "lib/jobs/toys/limit.h"

enum { GP_TOY_MAX_TAILS = 3 };

struct gp_toy_summary {
    enum gp_toy_statistic statistic;
    uint64_t bins;
    uint64_t seed;
    struct gp_toy_observed observed;
    /* Indexed by gp_toy_purpose: the tail of p, and with --cls those of CLs+b and CLb. */
    struct gp_toy_tail tails[GP_TOY_MAX_TAILS];
    uint64_t tail_count;
    /* For refitted toys. */
    uint64_t parameters;
    uint64_t other_failed_fits; /* than those of the tails */
    double z_asymptotic;
    double expected_cls[GP_TOY_CLS_CURVES - 1];
    bool has_limits;
    struct gp_toy_limit limits[GP_TOY_CLS_CURVES];
    bool has_interval;
    double interval[2];
};

/* Which results the analysis will give, with none of their values: a band, a limit and an
 * interval are NaN. */
struct gp_toy_summary gp_toy_blank_summary(const struct gp_toy_analysis *analysis);

/* Runs the analysis. After GP_INTERRUPTED the tails have the toys that were drawn, and what was not
 * found is NaN. */
int gp_toy_summarise(struct gp_toy_analysis *analysis, struct gp_toy_summary *summary);

static inline bool gp_toy_is_refitted(enum gp_toy_statistic statistic)
{
    return statistic == GP_PROFILE || statistic == GP_SATURATED;
}

enum { GP_TOY_MAX_ENTRIES = 40 };

/* The report's keys with their values, in order. */
struct gp_toy_entries {
    struct gp_column keys[GP_TOY_MAX_ENTRIES];
    union gp_cell values[GP_TOY_MAX_ENTRIES];
    size_t count;
    size_t p; /* the places of three keys */
    size_t z;
    size_t seed;
};

/* Also gives the notes that the results call for. */
void gp_toy_summary_list(const struct gp_toy_summary *summary, struct gp_toy_entries *entries);

int gp_toy_summary_print(const struct gp_toy_summary *summary,
                         const struct gp_output_options *output);

/* Limits and intervals are adaptive, so they are never in a partial. */
void gp_toy_summary_store(const struct gp_toy_summary *summary, struct gp_partial *partial);
int gp_toy_summary_load(struct gp_toy_summary *summary, const struct gp_partial *partial);
