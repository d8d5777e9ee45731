/* The quantiles or bin edges asked for, the ranks they need, and the interpolation. */
#pragma once

#include "lib/jobs/quantile/probability.h"
#include "lib/stats/select.h"

#define GP_MAX_COUNTED UINT64_C(1000000000000000000)

enum { GP_MAX_EDGES = 1 << 24 };

struct gp_quantile_query {
    size_t count;                         /* of probabilities or of bins */
    struct gp_probability *probabilities; /* null for bins */
    const struct gp_probability **ascending;
    int type;
    bool by_weight;
    uint64_t level; /* of the confidence intervals, over GP_LIMB_BASE; 0 for none */
};

/* Parses a comma-separated list of probabilities. A failure's message does not name the option. */
int gp_query_parse(struct gp_quantile_query *query, const char *list);

int gp_query_parse_level(struct gp_quantile_query *query, const char *text);

void gp_query_free(struct gp_quantile_query *query);

/* A quantile lies between the values of two consecutive ranks. */
struct gp_interpolation {
    size_t low; /* the index of the lower one in the plan */
    struct gp_mixed_number position;
    size_t ends[2]; /* the indices of its confidence interval's ranks, or GP_OPEN_END */
};

#define GP_OPEN_END SIZE_MAX

/* The ranks that a query needs from a series of some mass. It starts as zeros, and is reusable. */
struct gp_rank_plan {
    gp_rank mass;
    gp_rank *ranks;
    double *values; /* for the caller to fill */
    size_t rank_count;
    struct gp_interpolation *interpolations;
};

/* `mass` is the series' count, from 1 to GP_MAX_COUNTED, or its total weight in fixed point. */
int gp_rank_plan_make(struct gp_rank_plan *plan, const struct gp_quantile_query *query,
                      gp_rank mass);

/* Once the values are filled in: one of the query's answers, and the ends of its interval. */
double gp_rank_plan_quantile(const struct gp_rank_plan *plan, size_t index);
double gp_rank_plan_end(const struct gp_rank_plan *plan, size_t index, bool is_high);

void gp_rank_plan_free(struct gp_rank_plan *plan);
