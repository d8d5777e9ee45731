/* The chance that a statistic reaches a value: choosing a method, drawing the toys, and concluding.
 */
#ifndef GP_TOYS_P_VALUE_H
#define GP_TOYS_P_VALUE_H

#include "lib/jobs/toys/engine.h"

/* The order is that of GP_TOY_METHOD_NAMES. */
enum gp_toy_method { GP_TOY_AUTO, GP_TOY_PLAIN, GP_TOY_IMPORTANCE };

#define GP_TOY_METHOD_NAMES "auto|plain|importance"

/* Each use of toys in a run has its own streams. */
enum gp_toy_purpose { GP_FOR_P, GP_FOR_CLSB, GP_FOR_CLB, GP_FOR_INTERVAL };

struct gp_toy_budget {
    enum gp_toy_method method;
    uint64_t toys;
    uint64_t weighted_toys; /* in their place under importance sampling, if not 0 */
    double precision;       /* stop at this relative error, if not 0 */
    double level;           /* stop once p is clearly on one side of this, if not 0 */
    struct gp_shard shard;
};

/* What was counted. Only the tally differs between shards. */
struct gp_toy_tail {
    bool impossible; /* so no toy was drawn */
    bool weighted;
    bool bounded;           /* the weights are, which makes their error easier to trust */
    bool importance_failed; /* importance sampling was wanted, and would not do */
    uint64_t toys;
    double log_unit;
    double log_bound; /* on p, should the weighted toys fail */
    struct gp_toy_tail_counts counts;
};

/* The stream of a purpose's own toys, which --dump shows for GP_FOR_P. */
uint64_t gp_toy_stream(enum gp_toy_purpose purpose);

int gp_toy_count_tail(struct gp_toy_engine *engine, const struct gp_table_model *model,
                      const struct gp_toy_test_spec *spec, double value,
                      const struct gp_toy_budget *budget, enum gp_toy_purpose purpose,
                      struct gp_toy_tail *tail);

enum gp_toy_p_kind { GP_TOY_ESTIMATE, GP_TOY_UPPER_LIMIT, GP_TOY_EXACT };

extern const char *const gp_toy_p_kind_names[];

struct gp_toy_p_value {
    enum gp_toy_p_kind kind;
    double p; /* 0 if it underflows */
    double log_p;
    double relative_error;
};

struct gp_toy_p_value gp_toy_tail_p(const struct gp_toy_tail *tail);
struct gp_toy_p_value gp_toy_binomial_p(uint64_t extreme, uint64_t toys);

/* CLsb / CLb, at most 1. It is an upper limit if either is no estimate. */
struct gp_toy_p_value gp_toy_cls(struct gp_toy_p_value with_signal,
                                 struct gp_toy_p_value without_signal);

#endif
