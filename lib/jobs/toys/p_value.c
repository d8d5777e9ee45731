#include "lib/jobs/toys/p_value.h"

#include "kernels/common/elementary.h"
#include "lib/stats/inference.h"

enum { MAIN_STREAM, PLAIN_PILOT_STREAM, WEIGHTED_PILOT_STREAM, STREAMS_PER_PURPOSE };

enum {
    MIN_PILOT_TOYS = 4096,
    MAX_PILOT_TOYS = 32768,
    FIRST_STAGE_TOYS = 4096,
    ENOUGH_EXTREME = 2500,     /* a 2% error, for which plain sampling is enough */
    MIN_EXTREME_TO_STOP = 100, /* with fewer, the error is too uncertain to stop on */
    /* The effective sample sizes (ESS) below which a weighted estimate's error is not trusted. */
    MIN_ESS_PILOT = 8,
    MIN_ESS_BOUNDED = 20,
    MIN_ESS_UNBOUNDED = 100
};

const char *const gp_toy_p_kind_names[] = {"estimate", "upper_limit", "exact", "asymptotic"};

uint64_t gp_toy_stream(enum gp_toy_purpose purpose)
{
    return (uint64_t)purpose * STREAMS_PER_PURPOSE + MAIN_STREAM;
}

/* (sum w)^2 / sum w^2, or 0 if the weights have left the range of doubles. */
static double effective_sample_size(const struct gp_toy_tail_counts *counts)
{
    const double weights = gp_exact_value(counts->weights);
    const double effective = weights / gp_exact_value(counts->squares) * weights;
    return isfinite(effective) ? effective : 0;
}

struct gp_toy_p_value gp_toy_binomial_p(uint64_t extreme, uint64_t toys)
{
    if (extreme == 0) {
        const double bound = gp_binomial_upper_bound(0, toys, 0.05);
        return (struct gp_toy_p_value){GP_TOY_UPPER_LIMIT, bound, gp_log(bound), 0};
    }
    const double p = (double)extreme / (double)toys;
    const double others = (double)(toys - extreme) / (double)toys;
    return (struct gp_toy_p_value){GP_TOY_ESTIMATE, p, p > 0.5 ? gp_log1p(-others) : gp_log(p),
                                   sqrt(others / (double)extreme)};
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

static double weighted_log_p(const struct gp_toy_tail *tail)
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
    const double effective = effective_sample_size(&tail->counts);
    if (effective < (tail->bounded ? MIN_ESS_BOUNDED : MIN_ESS_UNBOUNDED)) {
        return (struct gp_toy_p_value){GP_TOY_UPPER_LIMIT, gp_exp(tail->log_bound), tail->log_bound,
                                       0};
    }
    /* Equal weights would give an error of 0, so it is at least one toy's worth. */
    const double inverse_toys = 1 / (double)tail->toys;
    const double log_p = weighted_log_p(tail);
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

struct tail_job {
    struct gp_toy_engine *engine;
    struct gp_toy_source *source;
    const struct gp_toy_test_spec *spec;
    double value;
    const struct gp_toy_budget *budget;
    uint64_t stream;
    struct gp_toy_ensemble *plain;
    struct gp_toy_ensemble *weighted;
};

static int open_ensemble(const struct tail_job *tail_job, enum gp_toy_sampling sampling,
                         struct gp_toy_ensemble **ensemble)
{
    return tail_job->source->type->open(tail_job->source, tail_job->spec, tail_job->value, sampling,
                                        ensemble);
}

static int count_toys(const struct tail_job *tail_job, const struct gp_toy_ensemble *ensemble,
                      uint64_t stream, struct gp_span toys, struct gp_toy_tail *tail)
{
    const struct gp_toy_sink sink = {.tail_counts = &tail->counts, .failed = &tail->failed};
    return tail_job->source->type->run(tail_job->engine, ensemble, tail_job->stream + stream, toys,
                                       sink);
}

static int run_pilot(const struct tail_job *tail_job, const struct gp_toy_ensemble *ensemble,
                     uint64_t stream, struct gp_toy_tail *pilot)
{
    const uint64_t share = tail_job->budget->toys / 32;
    pilot->toys = share < MIN_PILOT_TOYS   ? MIN_PILOT_TOYS
                  : share > MAX_PILOT_TOYS ? MAX_PILOT_TOYS
                                           : share;
    pilot->log_unit = ensemble->log_unit;
    return count_toys(tail_job, ensemble, stream, (struct gp_span){0, pilot->toys}, pilot);
}

static bool plain_is_enough(const struct gp_toy_budget *budget, double p)
{
    const double enough =
        fmax(ENOUGH_EXTREME, budget->precision ? 1 / (budget->precision * budget->precision) : 0);
    return p > 0.02 || p * (double)budget->toys >= enough;
}

/* Keeps importance sampling if its pilot beats plain toys. If the weights are unreliable, keeps it
 * only when its bound on p is below the 3 / toys that plain toys could show. */
static int run_weighted_pilot(const struct tail_job *tail_job, struct gp_toy_tail *tail)
{
    struct gp_toy_tail pilot = {0};
    GP_TRY(run_pilot(tail_job, tail_job->weighted, WEIGHTED_PILOT_STREAM, &pilot));
    const double effective = effective_sample_size(&pilot.counts);
    if (effective < MIN_ESS_PILOT) {
        tail->weighted = gp_exp(tail->log_bound) * (double)tail_job->budget->toys < 3;
        tail->importance_failed = !tail->weighted;
        return GP_OK;
    }
    const double p = gp_exp(weighted_log_p(&pilot));
    tail->weighted =
        !plain_is_enough(tail_job->budget, p) && effective > 2 * p * (double)pilot.toys;
    return GP_OK;
}

/* Pilots have their own streams, so the choice is the same in every shard and biases nothing. */
static int choose_method(struct tail_job *tail_job, struct gp_toy_tail *tail)
{
    const struct gp_toy_budget *budget = tail_job->budget;
    struct gp_toy_tail pilot = {0};
    GP_TRY(run_pilot(tail_job, tail_job->plain, PLAIN_PILOT_STREAM, &pilot));
    const double min_p = gp_binomial_lower_bound(pilot.counts.extreme, pilot.toys, 0.05);
    if (budget->method == GP_TOY_AUTO && plain_is_enough(budget, min_p)) {
        return GP_OK;
    }
    GP_TRY(open_ensemble(tail_job, GP_SAMPLE_BY_IMPORTANCE, &tail_job->weighted));
    tail->log_bound = tail_job->weighted->log_bound;
    tail->bounded = tail->log_bound < 0;
    tail->log_bound = fmin(tail->log_bound,
                           gp_log(gp_binomial_upper_bound(pilot.counts.extreme, pilot.toys, 0.05)));
    tail->log_unit = tail_job->weighted->log_unit;
    tail->weighted = tail_job->weighted->weighted;
    tail->importance_failed = !tail->weighted;
    return tail->weighted && budget->method == GP_TOY_AUTO ? run_weighted_pilot(tail_job, tail)
                                                           : GP_OK;
}

static bool can_stop(const struct gp_toy_budget *budget, const struct gp_toy_tail *tail)
{
    const struct gp_toy_p_value p_value = gp_toy_tail_p(tail);
    if (budget->level) {
        const double deviation = sqrt(budget->level * (1 - budget->level) / (double)tail->toys);
        if (fabs((double)tail->counts.extreme / (double)tail->toys - budget->level) >
            4.5 * deviation) {
            return true;
        }
    }
    return budget->precision && p_value.kind == GP_TOY_ESTIMATE &&
           tail->counts.extreme >= MIN_EXTREME_TO_STOP &&
           p_value.relative_error <= budget->precision;
}

/* If the budget can stop early, runs stages that each double the toys. The total is then unknown,
 * so the GPU is chosen only for a stage that by itself repays starting CUDA. */
static int run_stages(const struct tail_job *tail_job, struct gp_toy_tail *tail)
{
    const struct gp_toy_budget *budget = tail_job->budget;
    const struct gp_toy_ensemble *ensemble = tail->weighted ? tail_job->weighted : tail_job->plain;
    const uint64_t toys =
        tail->weighted && budget->weighted_toys ? budget->weighted_toys : budget->toys;
    if (!budget->precision && !budget->level) {
        tail->toys = toys;
        return count_toys(tail_job, ensemble, MAIN_STREAM, gp_shard_span(budget->shard, toys),
                          tail);
    }
    do {
        const uint64_t wanted = tail->toys ? tail->toys : FIRST_STAGE_TOYS;
        const struct gp_span stage = {tail->toys,
                                      wanted < toys - tail->toys ? wanted : toys - tail->toys};
        GP_TRY(count_toys(tail_job, ensemble, MAIN_STREAM, stage, tail));
        tail->toys += stage.count;
    } while (tail->toys < toys && !can_stop(budget, tail));
    return GP_OK;
}

static int count_tail(struct tail_job *tail_job, struct gp_toy_tail *tail)
{
    GP_TRY(open_ensemble(tail_job, GP_SAMPLE_PLAIN, &tail_job->plain));
    if (tail_job->budget->method != GP_TOY_PLAIN) {
        GP_TRY(choose_method(tail_job, tail));
    }
    return run_stages(tail_job, tail);
}

int gp_toy_count_tail(struct gp_toy_engine *engine, struct gp_toy_source *source,
                      const struct gp_toy_test_spec *spec, double value,
                      const struct gp_toy_budget *budget, enum gp_toy_purpose purpose,
                      struct gp_toy_tail *tail)
{
    struct tail_job tail_job = {engine, source, spec,
                                value,  budget, .stream = gp_toy_stream(purpose)};
    *tail = (struct gp_toy_tail){0};
    if (budget->method == GP_TOY_BY_FORMULA) {
        tail->asymptotic = true;
        tail->log_unit = source->type->asymptotic_log_p(source, spec, value);
        return GP_OK;
    }
    const int status = count_tail(&tail_job, tail);
    gp_toy_ensemble_close(tail_job.plain);
    gp_toy_ensemble_close(tail_job.weighted);
    return status;
}
