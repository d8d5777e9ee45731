/* What is asked of each series of values, as ranks, and the answers that their values make. */
#ifndef GP_QUANTILE_QUERY_H
#define GP_QUANTILE_QUERY_H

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
};

/* A list with commas between. The message of a failure is the cause alone. */
int gp_query_parse(struct gp_quantile_query *query, const char *list);

/* 1 to 9, or numpy's name for one of them. */
int gp_query_parse_type(const char *text, int *type);
void gp_query_free(struct gp_quantile_query *query);

/* An answer lies between the value of one rank and that of the next. */
struct gp_interpolation {
    size_t low; /* among the plan's ranks */
    struct gp_mixed_number position;
};

/* The ranks that a question needs of a series. All zeros may be made, and made again. */
struct gp_rank_plan {
    gp_rank mass;
    gp_rank *ranks;
    double *values; /* for the caller to fill */
    size_t rank_count;
    struct gp_interpolation *interpolations;
};

/* The mass is at least 1, and unless by weight at most GP_MAX_COUNTED. */
int gp_rank_plan_make(struct gp_rank_plan *plan, const struct gp_quantile_query *query,
                      gp_rank mass);
void gp_rank_plan_evaluate(const struct gp_rank_plan *plan, const struct gp_quantile_query *query,
                           double *quantiles);
void gp_rank_plan_free(struct gp_rank_plan *plan);

#endif
