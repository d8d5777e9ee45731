#include "lib/core/parallel.h"
#include "lib/device/simd.h"
#include "lib/hmm/sweep.h"

/* No step can enlarge the greatest relative error of a vector's entries, since nothing is negative.
 * So a piece adds at most this to the error of a log-likelihood. */
#define AGREEMENT 0x1p-43

enum { ENTRIES_A_TASK = 1 << 17 };

bool gp_hmm_narrow_state(const struct gp_hmm_chain *chain, const struct gp_hmm_state *state,
                         double *vector, double *power)
{
    double top = -INFINITY;
    bool is_plain = true;
    for (int index = 0; index < chain->states; index++) {
        top = gp_larger(state->entries[index].exponent, top);
    }
    const double exponent = (top > -INFINITY ? top : 0) - GP_HMM_TOP;
    for (int index = 0; index < chain->states; index++) {
        const struct gp_wide entry = state->entries[index];
        vector[index] = chain->best ? entry.exponent : gp_narrow(entry, exponent);
        if (!chain->best && entry.mantissa > 0 && vector[index] < GP_HMM_LOW) {
            vector[index] = GP_HMM_LOW;
            is_plain = false;
        }
    }
    for (int index = chain->states; index < chain->stride; index++) {
        vector[index] = gp_hmm_zero(chain);
    }
    *power = state->power + exponent;
    return is_plain;
}

double gp_hmm_agreement(const struct gp_hmm_chain *chain, const double *truth, const double *guess)
{
    int anchor = 0;
    bool agrees = true;
    while (!chain->best && anchor + 1 < chain->states && truth[anchor] == 0) {
        anchor++;
    }
    const double ratio = chain->best ? 1 : truth[anchor] / guess[anchor];
    for (int index = 0; index < chain->states; index++) {
        agrees &= chain->best
                      ? truth[index] == guess[index]
                      : fabs(guess[index] * ratio - truth[index]) <= AGREEMENT * truth[index] &&
                            !gp_hmm_is_unsafe(guess[index]);
    }
    return agrees ? ratio : 0;
}

/* The true vector on the way along a span: `vector` times `factor`, or else `state`. */
struct truth {
    const double *vector;
    struct gp_wide factor;
    struct gp_hmm_state state;
    double outcome;
    double *narrowed;
    double *work;
};

static void widen(const struct gp_hmm_chain *chain, struct truth *truth)
{
    for (int index = 0; index < chain->states && truth->vector; index++) {
        truth->state.entries[index] =
            chain->best ? (struct gp_wide){1, truth->vector[index]}
                        : gp_widen(truth->vector[index] * truth->factor.mantissa, -GP_HMM_TOP);
    }
    truth->state.power = truth->vector ? truth->factor.exponent + GP_HMM_TOP : truth->state.power;
    truth->vector = NULL;
}

static void shift_powers(const struct gp_hmm_sweep *sweep, struct gp_hmm_run run,
                         struct gp_wide factor)
{
    const double shift = factor.exponent + gp_log(factor.mantissa) * (1 / GP_LN2);
    for (size_t step = run.first; step < (size_t)run.first + run.length; step++) {
        sweep->trail.powers[step] += shift;
    }
}

/* Takes a fast run's result, if it started from the truth and stayed safe. */
static bool accept_run(const struct gp_hmm_sweep *sweep, size_t index, struct truth *truth)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const struct gp_hmm_chain *chain = sweep->chain;
    const struct gp_hmm_run run = plan->runs[index];
    const struct gp_hmm_result result = plan->results[index];
    const double *start = plan->vectors + (size_t)run.from * chain->stride;
    const double *vector = truth->vector ? truth->vector : truth->narrowed;
    struct gp_wide factor = truth->vector ? truth->factor : (struct gp_wide){1, 0};
    if (result.unsafe ||
        (!truth->vector &&
         !gp_hmm_narrow_state(chain, &truth->state, truth->narrowed, &factor.exponent))) {
        return false;
    }
    const double ratio = vector == start ? 1 : gp_hmm_agreement(chain, vector, start);
    if (ratio == 0) {
        return false;
    }
    factor = gp_widen(factor.mantissa * ratio, factor.exponent);
    if (sweep->trail.powers) {
        shift_powers(sweep, run, factor);
    }
    truth->factor = (struct gp_wide){factor.mantissa, factor.exponent + result.power};
    truth->vector = plan->vectors + (size_t)(run.to < 0 ? 0 : run.to) * chain->stride;
    truth->outcome = chain->best ? result.total
                                 : gp_wide_log(gp_widen(result.total * factor.mantissa, 0),
                                               truth->factor.exponent);
    return true;
}

static void redo_run(const struct gp_hmm_sweep *sweep, struct gp_hmm_run run, struct truth *truth)
{
    widen(sweep->chain, truth);
    truth->outcome =
        GP_SIMD_CHOOSE(gp_hmm_careful)
            ->advance(sweep->chain, sweep->steps, run, &truth->state, &sweep->trail, truth->work);
}

/* A product leaves out its run's last step, which gives the outcome. */
static void apply_product(const struct gp_hmm_sweep *sweep, size_t index, struct truth *truth)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const int states = sweep->chain->states;
    const size_t stride = (size_t)sweep->chain->stride;
    const struct gp_wide *product = plan->products + index * stride * stride;
    struct gp_wide sums[GP_HMM_FEW_STATES];
    struct gp_hmm_run last = plan->runs[index];
    widen(sweep->chain, truth);
    for (int to = 0; to < states; to++) {
        sums[to] = (struct gp_wide){0, -INFINITY};
        for (int from = 0; from < states; from++) {
            gp_wide_add_product(&sums[to], truth->state.entries[from], product[from * stride + to]);
        }
    }
    for (int to = 0; to < states; to++) {
        truth->state.entries[to] = gp_wide_settle(sums[to]);
    }
    truth->state.power += plan->results[index].power;
    last.first += (uint32_t)sweep->chain->direction * (last.length - 1);
    last.length = 1;
    redo_run(sweep, last, truth);
}

static void stitch_span(const struct gp_hmm_sweep *sweep, const struct gp_hmm_span *span,
                        struct truth *truth)
{
    struct gp_hmm_engine *engine = sweep->engine;
    const struct gp_hmm_plan *plan = &engine->plan;
    const int start = gp_hmm_span_starts(sweep, span) ? GP_HMM_OPENING : GP_HMM_CARRIED;
    truth->vector =
        sweep->is_plain[start] ? plan->vectors + (size_t)start * sweep->chain->stride : NULL;
    truth->factor = (struct gp_wide){1, sweep->powers[start]};
    truth->outcome = 0;
    if (!truth->vector) {
        gp_hmm_state_copy(&truth->state,
                          start == GP_HMM_OPENING ? &engine->openings[sweep->way]
                                                  : &engine->entering,
                          engine->model->states);
    }
    for (size_t index = span[0].first_run; index < span[1].first_run; index++) {
        const bool is_settled = truth->outcome == -INFINITY && !sweep->keeps;
        plan->redone[index] = !is_settled && sweep->method != GP_HMM_BY_PRODUCTS &&
                              !(sweep->method == GP_HMM_BY_RUNS && accept_run(sweep, index, truth));
        if (plan->redone[index]) {
            redo_run(sweep, plan->runs[index], truth);
        } else if (sweep->method == GP_HMM_BY_PRODUCTS) {
            apply_product(sweep, index, truth);
        }
    }
    if (sweep->way == GP_HMM_FORWARD && (span->closes || !sweep->chain->best)) {
        engine->data->sequences[span->sequence].outcome = truth->outcome;
    }
    if (!gp_hmm_span_ends(sweep, span)) {
        widen(sweep->chain, truth);
        gp_hmm_state_copy(&engine->carried[sweep->way], &truth->state, engine->model->states);
    }
}

struct stitching {
    const struct gp_hmm_sweep *sweep;
    size_t tasks;
};

static int stitch_share(void *context, size_t task, int worker)
{
    const struct stitching *stitching = context;
    const struct gp_hmm_engine *engine = stitching->sweep->engine;
    const size_t stride = (size_t)stitching->sweep->chain->stride;
    double *work = gp_hmm_engine_work(engine, worker);
    struct truth truth = {.state.entries = (struct gp_wide *)work,
                          .narrowed = work + 2 * stride,
                          .work = work + 4 * stride};
    const size_t end = engine->span_count * (task + 1) / stitching->tasks;
    for (size_t index = engine->span_count * task / stitching->tasks; index < end; index++) {
        stitch_span(stitching->sweep, &engine->spans[index], &truth);
    }
    return GP_OK;
}

int gp_hmm_stitch(const struct gp_hmm_sweep *sweep)
{
    const struct gp_hmm_engine *engine = sweep->engine;
    const struct gp_hmm_plan *plan = &engine->plan;
    size_t entries = plan->count * 8 + plan->vector_count * sweep->chain->stride;
    for (size_t index = 0; index < plan->count && sweep->method != GP_HMM_BY_PRODUCTS; index++) {
        const bool is_lost = sweep->method == GP_HMM_BY_NOTHING || plan->results[index].unsafe ||
                             plan->runs[index].from >= GP_HMM_FIXED_VECTORS;
        entries += is_lost ? (size_t)plan->runs[index].length * sweep->chain->stride : 0;
    }
    const size_t wanted = entries / ENTRIES_A_TASK + 1;
    struct stitching stitching = {sweep, wanted < engine->span_count ? wanted : engine->span_count};
    return gp_parallel_for(stitching.tasks, stitch_share, &stitching);
}
