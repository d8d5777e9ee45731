/* Counting a tail: pilot runs choose plain or importance sampling, and then the toys are drawn. */
#include "kernels/common/elementary.h"
#include "lib/jobs/toys/p_value.h"
#include "lib/stats/inference.h"

enum { MAIN_STREAM, PLAIN_PILOT_STREAM, WEIGHTED_PILOT_STREAM, STREAMS_PER_PURPOSE };

enum {
    FEWEST_PILOT_TOYS = 128,
    USUAL_PILOT_TOYS = 4096,
    MAX_PLAIN_PILOT_TOYS = 32768,
    MAX_WEIGHTED_PILOT_TOYS = 8192,
    FREE_PILOT_DRAWS = 4000000, /* too quick to notice, however small the job */
    FIRST_STAGE_TOYS = 4096,
    ENOUGH_EXTREME = 2500,     /* a 2% error, for which plain sampling is enough */
    MIN_EXTREME_TO_STOP = 100, /* with fewer, the error is too uncertain to stop on */
    MIN_PILOT_ESS = 8
};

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

uint64_t gp_toy_stream(enum gp_toy_purpose purpose)
{
    return (uint64_t)purpose * STREAMS_PER_PURPOSE + MAIN_STREAM;
}

static int open_ensemble(const struct tail_job *job, enum gp_toy_sampling sampling,
                         struct gp_toy_ensemble **ensemble)
{
    return job->source->type->open(job->source, job->spec, job->value, sampling, ensemble);
}

/* Adds the toys to the tail, or as many as are drawn before a signal. */
static int count_toys(const struct tail_job *job, uint64_t stream, struct gp_span toys,
                      struct gp_toy_tail *tail)
{
    const struct gp_toy_sink sink = {.tail_counts = &tail->counts, .failed = &tail->failed};
    const double before = job->engine->toys;
    const int status = job->source->type->run(
        job->engine, tail->weighted ? job->weighted : job->plain, job->stream + stream, toys, sink);
    const uint64_t drawn =
        status == GP_INTERRUPTED ? (uint64_t)(job->engine->toys - before) : toys.count;
    tail->toys += drawn;
    tail->missing = toys.count - drawn;
    return status;
}

static int run_pilot(const struct tail_job *job, uint64_t stream, struct gp_toy_tail *pilot)
{
    const double toys = (double)job->budget->toys;
    const double free_toys = FREE_PILOT_DRAWS / job->source->toy_draws;
    const double least = fmin(USUAL_PILOT_TOYS, fmax(fmax(toys, free_toys), FEWEST_PILOT_TOYS));
    const double most = pilot->weighted ? MAX_WEIGHTED_PILOT_TOYS : MAX_PLAIN_PILOT_TOYS;
    const uint64_t count = (uint64_t)fmax(least, fmin(toys / 32, most));
    pilot->is_pilot = true;
    return count_toys(job, stream, (struct gp_span){0, count}, pilot);
}

static uint64_t toys_for(const struct gp_toy_budget *budget, bool weighted)
{
    return weighted && budget->weighted_toys ? budget->weighted_toys : budget->toys;
}

static bool plain_is_enough(const struct gp_toy_budget *budget, double p)
{
    const double enough =
        fmax(ENOUGH_EXTREME, budget->precision ? 1 / (budget->precision * budget->precision) : 0);
    return p > 0.02 || p * (double)budget->toys >= enough;
}

/* Whether plain toys would most likely find no extreme one, and so give a weaker bound. */
static bool bound_beats_plain(const struct gp_toy_budget *budget, const struct gp_toy_tail *tail)
{
    return gp_exp(tail->log_bound) * (double)budget->toys < 0.2;
}

/* Keeps importance sampling if its pilot promises an estimate that is trusted and beats plain toys,
 * or failing that if its bound does. */
static int run_weighted_pilot(const struct tail_job *job, struct gp_toy_tail *tail)
{
    const struct gp_toy_budget *budget = job->budget;
    struct gp_toy_tail pilot = *tail;
    GP_TRY(run_pilot(job, WEIGHTED_PILOT_STREAM, &pilot));
    const double effective = gp_toy_effective_toys(&pilot);
    const double expected = effective * (double)toys_for(budget, true) / (double)pilot.toys;
    if (effective < MIN_PILOT_ESS || expected < 1.5 * gp_toy_min_effective_toys(tail)) {
        tail->weighted = bound_beats_plain(budget, tail);
        tail->importance_failed = !tail->weighted;
        return GP_OK;
    }
    const double p = gp_exp(gp_toy_weighted_log_p(&pilot));
    tail->weighted = !plain_is_enough(budget, p) && expected > 2 * p * (double)budget->toys;
    return GP_OK;
}

/* Pilots have their own streams, so the choice is the same in every shard and biases nothing. */
static int choose_method(struct tail_job *job, struct gp_toy_tail *pilot, struct gp_toy_tail *tail)
{
    const struct gp_toy_budget *budget = job->budget;
    GP_TRY(run_pilot(job, PLAIN_PILOT_STREAM, pilot));
    const double min_p = gp_binomial_lower_bound(pilot->counts.extreme, pilot->toys, 0.05);
    const double max_p = gp_binomial_upper_bound(pilot->counts.extreme, pilot->toys, 0.05);
    if (budget->method == GP_TOY_AUTO && plain_is_enough(budget, min_p)) {
        return GP_OK;
    }
    GP_TRY(open_ensemble(job, GP_SAMPLE_BY_IMPORTANCE, &job->weighted));
    *tail = (struct gp_toy_tail){.weighted = job->weighted->weighted,
                                 .bounded = job->weighted->log_bound < 0,
                                 .importance_failed = !job->weighted->weighted,
                                 .log_unit = job->weighted->log_unit,
                                 .log_bound = fmin(job->weighted->log_bound, gp_log(max_p))};
    return tail->weighted && budget->method == GP_TOY_AUTO ? run_weighted_pilot(job, tail) : GP_OK;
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
static int run_stages(const struct tail_job *job, struct gp_toy_tail *tail)
{
    const struct gp_toy_budget *budget = job->budget;
    const uint64_t toys = toys_for(budget, tail->weighted);
    if (!budget->precision && !budget->level) {
        return count_toys(job, MAIN_STREAM, gp_shard_span(budget->shard, toys), tail);
    }
    do {
        const uint64_t wanted = tail->toys ? tail->toys : FIRST_STAGE_TOYS;
        const uint64_t count = wanted < toys - tail->toys ? wanted : toys - tail->toys;
        GP_TRY(count_toys(job, MAIN_STREAM, (struct gp_span){tail->toys, count}, tail));
    } while (tail->toys < toys && !can_stop(budget, tail));
    return GP_OK;
}

static int count_tail(struct tail_job *job, struct gp_toy_tail *tail)
{
    const struct gp_toy_budget *budget = job->budget;
    struct gp_toy_tail pilot = {0};
    GP_TRY(open_ensemble(job, GP_SAMPLE_PLAIN, &job->plain));
    const int status = budget->method == GP_TOY_PLAIN ? GP_OK : choose_method(job, &pilot, tail);
    if (status != GP_OK) {
        *tail = pilot;
        return status;
    }
    GP_TRY(run_stages(job, tail));
    /* The weights may yet belie their pilot. A shard cannot know, as it has only some of them. */
    if (budget->method == GP_TOY_AUTO && budget->shard.count == 0 && tail->weighted &&
        gp_toy_tail_p(tail).kind == GP_TOY_UPPER_LIMIT && !bound_beats_plain(budget, tail)) {
        *tail = (struct gp_toy_tail){.importance_failed = true};
        return run_stages(job, tail);
    }
    return GP_OK;
}

int gp_toy_count_tail(struct gp_toy_engine *engine, struct gp_toy_source *source,
                      const struct gp_toy_test_spec *spec, double value,
                      const struct gp_toy_budget *budget, enum gp_toy_purpose purpose,
                      struct gp_toy_tail *tail)
{
    struct tail_job job = {engine, source, spec, value, budget, .stream = gp_toy_stream(purpose)};
    *tail = (struct gp_toy_tail){0};
    if (budget->method == GP_TOY_BY_FORMULA) {
        tail->asymptotic = true;
        tail->log_unit = source->type->asymptotic_log_p(source, spec, value);
        return gp_toy_check_signal(engine);
    }
    const int status = count_tail(&job, tail);
    gp_toy_ensemble_close(job.plain);
    gp_toy_ensemble_close(job.weighted);
    return status;
}
