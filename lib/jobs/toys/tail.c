#include "lib/jobs/toys/tail.h"

#include "kernels/common/elementary.h"
#include "lib/jobs/toys/importance.h"
#include "lib/jobs/toys/run.h"
#include "lib/stats/inference.h"

enum { MAIN_STREAM, PLAIN_PILOT_STREAM, WEIGHTED_PILOT_STREAM, STREAMS_EACH };

enum {
    FEWEST_PILOT_TOYS = 4096,
    MAX_PILOT_TOYS = 32768,
    FIRST_STAGE_TOYS = 4096,
    ENOUGH_EXTREME = 2500, /* plain toys that give 2% are left alone */
    FEWEST_TO_STOP = 100,  /* extreme toys, before an error is itself known well enough */
    /* The effective number of extreme toys, below which their error means nothing. */
    FEWEST_IN_PILOT = 8,
    FEWEST_BOUNDED = 20,
    FEWEST_UNBOUNDED = 100
};

const char *const gp_toy_standing_names[] = {"estimate", "upper_limit", "exact"};

uint64_t gp_toy_stream(enum gp_toy_purpose purpose)
{
    return (uint64_t)purpose * STREAMS_EACH + MAIN_STREAM;
}

/* (sum w)^2 / sum w^2, or 0 if the weights have left the range of doubles. */
static double effective_toys(const struct gp_toy_tally *tally)
{
    const double weights = gp_exact_value(tally->weights);
    const double effective = weights / gp_exact_value(tally->squares) * weights;
    return isfinite(effective) ? effective : 0;
}

struct gp_toy_chance gp_toy_conclude_plainly(uint64_t extreme, uint64_t toys)
{
    if (extreme == 0) {
        const double bound = gp_binomial_upper_bound(0, toys, 0.05);
        return (struct gp_toy_chance){GP_TOY_UPPER_LIMIT, bound, gp_log(bound), 0};
    }
    const double p = (double)extreme / (double)toys;
    const double others = (double)(toys - extreme) / (double)toys;
    return (struct gp_toy_chance){GP_TOY_ESTIMATE, p, p > 0.5 ? gp_log1p(-others) : gp_log(p),
                                  sqrt(others / (double)extreme)};
}

static double weighted_log_p(const struct gp_toy_tail *tail)
{
    return fmin(0, gp_log(gp_exact_quotient(tail->tally.weights, tail->toys)) + tail->log_unit);
}

struct gp_toy_chance gp_toy_conclude(const struct gp_toy_tail *tail)
{
    if (tail->impossible) {
        return (struct gp_toy_chance){GP_TOY_EXACT, 0, -INFINITY, 0};
    }
    if (!tail->weighted) {
        return gp_toy_conclude_plainly(tail->tally.extreme, tail->toys);
    }
    const double effective = effective_toys(&tail->tally);
    if (effective < (tail->bounded ? FEWEST_BOUNDED : FEWEST_UNBOUNDED)) {
        return (struct gp_toy_chance){GP_TOY_UPPER_LIMIT, gp_exp(tail->log_bound), tail->log_bound,
                                      0};
    }
    /* Even if all the weights are equal, one toy in as many again could have differed. */
    const double each = 1 / (double)tail->toys;
    const double log_p = weighted_log_p(tail);
    return (struct gp_toy_chance){GP_TOY_ESTIMATE, gp_exp(log_p), log_p,
                                  sqrt(fmax(1 / effective - each, each * each))};
}

struct gp_toy_chance gp_toy_cls(struct gp_toy_chance with_signal, struct gp_toy_chance without)
{
    if (without.standing != GP_TOY_ESTIMATE) {
        return (struct gp_toy_chance){GP_TOY_UPPER_LIMIT, 1, 0, 0};
    }
    const double log_ratio = fmin(0, with_signal.log_p - without.log_p);
    const double ratio =
        with_signal.p > 1e-300 && log_ratio < 0 ? with_signal.p / without.p : gp_exp(log_ratio);
    const double error = sqrt(with_signal.relative_error * with_signal.relative_error +
                              without.relative_error * without.relative_error);
    return (struct gp_toy_chance){with_signal.standing, ratio, log_ratio,
                                  with_signal.standing == GP_TOY_ESTIMATE ? error : 0};
}

struct counter {
    struct gp_toy_engine *engine;
    const struct gp_toy_model *model;
    const struct gp_toy_question *question;
    double value;
    const struct gp_toy_effort *effort;
    uint64_t stream;
    struct gp_toy_simulation plain;
    struct gp_toy_simulation weighted;
};

static int open_aimed(const struct counter *counter, struct gp_toy_simulation *simulation)
{
    GP_TRY(gp_toy_open(simulation, counter->model, counter->question));
    return gp_toy_aim_at(simulation, counter->value);
}

static int run_pilot(const struct counter *counter, const struct gp_toy_simulation *simulation,
                     uint64_t stream, struct gp_toy_tail *pilot)
{
    const uint64_t share = counter->effort->toys / 32;
    pilot->toys = share < FEWEST_PILOT_TOYS ? FEWEST_PILOT_TOYS
                  : share > MAX_PILOT_TOYS  ? MAX_PILOT_TOYS
                                            : share;
    pilot->log_unit = simulation->job.log_unit;
    return gp_toy_run(counter->engine, simulation, counter->stream + stream,
                      (struct gp_span){0, pilot->toys},
                      (struct gp_toy_sink){.tally = &pilot->tally});
}

static bool plain_would_do(const struct gp_toy_effort *effort, double p)
{
    const double enough =
        fmax(ENOUGH_EXTREME, effort->precision ? 1 / (effort->precision * effort->precision) : 0);
    return p > 0.02 || p * (double)effort->toys >= enough;
}

/* A bound that plain toys could not match is worth having even if the weights are no good. */
static int judge_weighted(const struct counter *counter, struct gp_toy_tail *tail)
{
    struct gp_toy_tail pilot = {0};
    GP_TRY(run_pilot(counter, &counter->weighted, WEIGHTED_PILOT_STREAM, &pilot));
    const double effective = effective_toys(&pilot.tally);
    if (effective < FEWEST_IN_PILOT) {
        tail->weighted = gp_exp(tail->log_bound) * (double)counter->effort->toys < 3;
        tail->unserved = !tail->weighted;
        return GP_OK;
    }
    const double p = gp_exp(weighted_log_p(&pilot));
    tail->weighted = !plain_would_do(counter->effort, p) && effective > 2 * p * (double)pilot.toys;
    return GP_OK;
}

/* The pilots have their own streams, so the choice cannot bias the toys that count, and it is the
 * same in every shard. */
static int choose_method(struct counter *counter, struct gp_toy_tail *tail)
{
    const struct gp_toy_effort *effort = counter->effort;
    struct gp_toy_tail pilot = {0};
    GP_TRY(run_pilot(counter, &counter->plain, PLAIN_PILOT_STREAM, &pilot));
    const double min_p = gp_binomial_lower_bound(pilot.tally.extreme, pilot.toys, 0.05);
    if (effort->method == GP_TOY_AUTO && plain_would_do(effort, min_p)) {
        return GP_OK;
    }
    GP_TRY(open_aimed(counter, &counter->weighted));
    GP_TRY(gp_toy_sample_by_importance(&counter->weighted, &tail->log_bound));
    tail->bounded = tail->log_bound < 0;
    tail->log_bound = fmin(tail->log_bound,
                           gp_log(gp_binomial_upper_bound(pilot.tally.extreme, pilot.toys, 0.05)));
    tail->log_unit = counter->weighted.job.log_unit;
    tail->weighted = counter->weighted.job.weighted;
    tail->unserved = !tail->weighted;
    return tail->weighted && effort->method == GP_TOY_AUTO ? judge_weighted(counter, tail) : GP_OK;
}

static bool is_settled(const struct gp_toy_effort *effort, const struct gp_toy_tail *tail)
{
    const struct gp_toy_chance chance = gp_toy_conclude(tail);
    if (effort->level) {
        const double deviation = sqrt(effort->level * (1 - effort->level) / (double)tail->toys);
        if (fabs((double)tail->tally.extreme / (double)tail->toys - effort->level) >
            4.5 * deviation) {
            return true;
        }
    }
    return effort->precision && chance.standing == GP_TOY_ESTIMATE &&
           tail->tally.extreme >= FEWEST_TO_STOP && chance.relative_error <= effort->precision;
}

/* Each stage doubles the toys. Until the end is known, a stage alone must pay for starting CUDA. */
static int run_stages(const struct counter *counter, struct gp_toy_tail *tail)
{
    const struct gp_toy_effort *effort = counter->effort;
    const struct gp_toy_simulation *simulation =
        tail->weighted ? &counter->weighted : &counter->plain;
    const struct gp_toy_sink sink = {.tally = &tail->tally};
    const uint64_t toys =
        tail->weighted && effort->weighted_toys ? effort->weighted_toys : effort->toys;
    if (!effort->precision && !effort->level) {
        tail->toys = toys;
        return gp_toy_run(counter->engine, simulation, counter->stream,
                          gp_shard_span(effort->shard, toys), sink);
    }
    do {
        const uint64_t wanted = tail->toys ? tail->toys : FIRST_STAGE_TOYS;
        const struct gp_span stage = {tail->toys,
                                      wanted < toys - tail->toys ? wanted : toys - tail->toys};
        GP_TRY(gp_toy_run(counter->engine, simulation, counter->stream, stage, sink));
        tail->toys += stage.count;
    } while (tail->toys < toys && !is_settled(effort, tail));
    return GP_OK;
}

static int count(struct counter *counter, struct gp_toy_tail *tail)
{
    GP_TRY(open_aimed(counter, &counter->plain));
    GP_TRY(gp_toy_sample_plainly(&counter->plain));
    if (counter->effort->method != GP_TOY_PLAIN) {
        GP_TRY(choose_method(counter, tail));
    }
    return run_stages(counter, tail);
}

int gp_toy_count_tail(struct gp_toy_engine *engine, const struct gp_toy_model *model,
                      const struct gp_toy_question *question, double value,
                      const struct gp_toy_effort *effort, enum gp_toy_purpose purpose,
                      struct gp_toy_tail *tail)
{
    struct counter counter = {engine, model,  question,
                              value,  effort, .stream = gp_toy_stream(purpose)};
    *tail = (struct gp_toy_tail){0};
    const int status = count(&counter, tail);
    gp_toy_close(&counter.plain);
    gp_toy_close(&counter.weighted);
    return status;
}
