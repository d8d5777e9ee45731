/* Estimating a p-value: choosing plain or importance sampling, counting the extreme toys, and
 * turning the counts into p and its error. */
#pragma once

#include "lib/jobs/toys/source.h"

/* The order is that of GP_TOY_METHOD_NAMES. */
enum gp_toy_method { GP_TOY_AUTO, GP_TOY_PLAIN, GP_TOY_IMPORTANCE, GP_TOY_BY_FORMULA };

#define GP_TOY_METHOD_NAMES "auto|plain|importance|asymptotic"

/* Each use of toys in a run has its own streams. */
enum gp_toy_purpose { GP_FOR_P, GP_FOR_CLSB, GP_FOR_CLB, GP_FOR_INTERVAL };

struct gp_toy_budget {
    enum gp_toy_method method;
    uint64_t toys;
    uint64_t weighted_toys; /* replaces `toys` under importance sampling, if not 0 */
    double precision;       /* stop at this relative error, if not 0 */
    double level;           /* stop once p is clearly on one side of this, if not 0 */
    struct gp_shard shard;
};

/* The result of counting one tail. Only the counts of toys differ between shards. */
struct gp_toy_tail {
    bool impossible; /* the observation has p = 0, so no toy was drawn */
    bool asymptotic; /* p is exp(log_unit), and no toy was drawn */
    bool weighted;
    bool bounded;           /* the weights have a proven bound, so their error is reliable */
    bool importance_failed; /* it was wanted, but had no usable proposal */
    bool is_pilot;          /* a signal came before the main toys, so these are the pilot's */
    uint64_t toys;
    uint64_t missing; /* that a signal left undrawn */
    double log_unit;
    double log_bound; /* ln of an upper bound on p, used if the weights are unreliable */
    struct gp_toy_tail_counts counts;
    struct gp_toy_tail_counts failed; /* the toys whose fits did not converge, extreme or not */
};

/* The random stream of a purpose's main toys, as opposed to its pilots. --dump uses GP_FOR_P. */
uint64_t gp_toy_stream(enum gp_toy_purpose purpose);

/* The tail is valid after GP_INTERRUPTED too. */
int gp_toy_count_tail(struct gp_toy_engine *engine, struct gp_toy_source *source,
                      const struct gp_toy_test_spec *spec, double value,
                      const struct gp_toy_budget *budget, enum gp_toy_purpose purpose,
                      struct gp_toy_tail *tail);

enum gp_toy_p_kind { GP_TOY_ESTIMATE, GP_TOY_UPPER_LIMIT, GP_TOY_EXACT, GP_TOY_ASYMPTOTIC };

extern const char *const gp_toy_p_kind_names[];

struct gp_toy_p_value {
    enum gp_toy_p_kind kind;
    double p; /* 0 if it underflows */
    double log_p;
    double relative_error;
};

struct gp_toy_p_value gp_toy_tail_p(const struct gp_toy_tail *tail);
struct gp_toy_p_value gp_toy_binomial_p(uint64_t extreme, uint64_t toys);
struct gp_toy_p_value gp_toy_asymptotic_p(double log_p);

/* For weighted toys: ln of the estimate; the effective sample size, (sum w)^2 / sum w^2, or 0 if
 * the weights have left the range of doubles; and the least at which their error is trusted. */
double gp_toy_weighted_log_p(const struct gp_toy_tail *tail);
double gp_toy_effective_toys(const struct gp_toy_tail *tail);
double gp_toy_min_effective_toys(const struct gp_toy_tail *tail);

/* How far p would move if every toy whose fit failed were on the other side of the observation. */
double gp_toy_failed_share(const struct gp_toy_tail *tail);

/* CLs+b / CLb, at most 1. It is an upper limit if either is one. */
struct gp_toy_p_value gp_toy_cls(struct gp_toy_p_value with_signal,
                                 struct gp_toy_p_value without_signal);
