#include "lib/jobs/toys/p_value.h"

#include "kernels/common/elementary.h"
#include "lib/stats/inference.h"

const char *const gp_toy_p_kind_names[] = {"estimate", "upper_limit", "exact", "asymptotic"};

double gp_toy_effective_toys(const struct gp_toy_tail *tail)
{
    const double weights = gp_exact_value(tail->counts.weights);
    const double effective = weights / gp_exact_value(tail->counts.squares) * weights;
    return isfinite(effective) ? effective : 0;
}

double gp_toy_min_effective_toys(const struct gp_toy_tail *tail)
{
    return tail->bounded ? 20 : 100;
}

struct gp_toy_p_value gp_toy_binomial_p(uint64_t extreme, uint64_t toys)
{
    if (extreme == 0) {
        const double bound = gp_binomial_upper_bound(0, toys, 0.05);
        return (struct gp_toy_p_value){GP_TOY_UPPER_LIMIT, bound, gp_log(bound), 0};
    }
    const double p = (double)extreme / (double)toys;
    const double others = (double)(toys - extreme) / (double)toys;
    /* That every toy was extreme does not make p certain. */
    const double error = extreme < toys ? sqrt(others / (double)extreme) : 1 / (double)toys;
    return (struct gp_toy_p_value){GP_TOY_ESTIMATE, p, p > 0.5 ? gp_log1p(-others) : gp_log(p),
                                   error};
}

struct gp_toy_p_value gp_toy_asymptotic_p(double log_p)
{
    return (struct gp_toy_p_value){GP_TOY_ASYMPTOTIC, gp_exp(log_p), log_p, 0};
}

double gp_toy_failed_share(const struct gp_toy_tail *tail)
{
    return tail->weighted
               ? gp_exact_quotient(tail->failed.weights, tail->toys) * gp_exp(tail->log_unit)
               : (double)tail->failed.extreme / (double)tail->toys;
}

double gp_toy_weighted_log_p(const struct gp_toy_tail *tail)
{
    return fmin(0, gp_log(gp_exact_quotient(tail->counts.weights, tail->toys)) + tail->log_unit);
}

struct gp_toy_p_value gp_toy_tail_p(const struct gp_toy_tail *tail)
{
    if (tail->impossible) {
        return (struct gp_toy_p_value){GP_TOY_EXACT, 0, -INFINITY, 0};
    }
    if (tail->asymptotic) {
        return gp_toy_asymptotic_p(tail->log_unit);
    }
    if (!tail->weighted) {
        return gp_toy_binomial_p(tail->counts.extreme, tail->toys);
    }
    const double effective = gp_toy_effective_toys(tail);
    if (effective < gp_toy_min_effective_toys(tail)) {
        return (struct gp_toy_p_value){GP_TOY_UPPER_LIMIT, gp_exp(tail->log_bound), tail->log_bound,
                                       0};
    }
    /* Equal weights would give an error of 0, so it is at least one toy's worth. */
    const double inverse_toys = 1 / (double)tail->toys;
    const double log_p = gp_toy_weighted_log_p(tail);
    return (struct gp_toy_p_value){
        GP_TOY_ESTIMATE, gp_exp(log_p), log_p,
        sqrt(fmax(1 / effective - inverse_toys, inverse_toys * inverse_toys))};
}

struct gp_toy_p_value gp_toy_cls(struct gp_toy_p_value with_signal,
                                 struct gp_toy_p_value without_signal)
{
    if (without_signal.kind == GP_TOY_UPPER_LIMIT) {
        return (struct gp_toy_p_value){GP_TOY_UPPER_LIMIT, 1, 0, 0};
    }
    const double log_ratio = fmin(0, with_signal.log_p - without_signal.log_p);
    const double ratio = with_signal.p > 1e-300 && log_ratio < 0 ? with_signal.p / without_signal.p
                                                                 : gp_exp(log_ratio);
    const double error = sqrt(with_signal.relative_error * with_signal.relative_error +
                              without_signal.relative_error * without_signal.relative_error);
    return (struct gp_toy_p_value){with_signal.kind, ratio, log_ratio,
                                   with_signal.kind == GP_TOY_ESTIMATE ? error : 0};
}
