#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/sweep.h"

enum { ENTRIES_A_TASK = 1 << 17, ENTRIES_A_RUN = 64 };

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

/* Takes a fast run's result, if it started from the truth and stayed safe. Before the last, the
 * outcome only tells whether the sequence is possible. */
static bool accept_run(const struct gp_hmm_sweep *sweep, size_t index, bool is_last,
                       struct truth *truth)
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
    const double ratio =
        vector == start ? 1 : GP_SIMD_CHOOSE(gp_hmm_careful)->compare(chain, vector, start);
    if (ratio == 0) {
        return false;
    }
    factor = ratio == 1 ? factor : gp_widen(factor.mantissa * ratio, factor.exponent);
    if (sweep->trail.powers) {
        shift_powers(sweep, run, factor);
    }
    truth->factor = (struct gp_wide){factor.mantissa, factor.exponent + result.power};
    truth->vector = plan->vectors + (size_t)(run.to < 0 ? 0 : run.to) * chain->stride;
    if (chain->best) {
        truth->outcome = result.total;
    } else if (is_last || result.total == 0) {
        truth->outcome =
            gp_wide_log(gp_widen(result.total * factor.mantissa, 0), truth->factor.exponent);
    }
    return true;
}

static void redo_run(const struct gp_hmm_sweep *sweep, struct gp_hmm_run run, struct truth *truth)
{
    widen(sweep->chain, truth);
    truth->outcome =
        GP_SIMD_CHOOSE(gp_hmm_careful)
            ->advance(sweep->chain, sweep->steps, run, &truth->state, &sweep->trail, truth->work);
}

/* The products leave out the span's last step, which gives the outcome. */
static void apply_products(const struct gp_hmm_sweep *sweep, const struct gp_hmm_span *span,
                           struct truth *truth)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const struct gp_hmm_chain *chain = sweep->chain;
    const uint32_t last = chain->direction > 0 ? span->first + span->length - 1 : span->first;
    widen(chain, truth);
    for (int state = chain->states; state < chain->stride; state++) {
        truth->state.entries[state] = gp_widen(0, 0);
    }
    for (size_t index = span[0].first_run; index < span[1].first_run; index++) {
        gp_hmm_multiply_vector(truth->state.entries,
                               plan->products + index * chain->stride * chain->stride,
                               chain->stride);
        truth->state.power += plan->results[index].power;
        plan->redone[index] = false;
    }
    redo_run(sweep, (struct gp_hmm_run){.first = last, .length = 1}, truth);
}

static void apply_runs(const struct gp_hmm_sweep *sweep, const struct gp_hmm_span *span,
                       struct truth *truth)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    for (size_t index = span[0].first_run; index < span[1].first_run; index++) {
        const bool is_settled = truth->outcome == -INFINITY && !sweep->keeps;
        plan->redone[index] =
            !is_settled && !(sweep->method == GP_HMM_BY_RUNS &&
                             accept_run(sweep, index, index + 1 == span[1].first_run, truth));
        if (plan->redone[index]) {
            redo_run(sweep, plan->runs[index], truth);
        }
    }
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
    (sweep->method == GP_HMM_BY_PRODUCTS ? apply_products : apply_runs)(sweep, span, truth);
    if (sweep->way == GP_HMM_FORWARD && (span->closes || !sweep->chain->best)) {
        engine->data->sequences[span->sequence].outcome = truth->outcome;
    }
    if (!gp_hmm_span_ends(sweep, span)) {
        widen(sweep->chain, truth);
        gp_hmm_state_copy(&engine->carried[sweep->way], &truth->state, engine->model->states);
    }
}

static int stitch_spans(void *context, size_t first, size_t end, int worker)
{
    const struct gp_hmm_sweep *sweep = context;
    const struct gp_hmm_engine *engine = sweep->engine;
    const size_t stride = (size_t)sweep->chain->stride;
    double *work = gp_hmm_engine_work(engine, worker);
    struct truth truth = {.state.entries = (struct gp_wide *)work,
                          .narrowed = work + 2 * stride,
                          .work = work + 4 * stride};
    for (size_t index = first; index < end; index++) {
        stitch_span(sweep, &engine->spans[index], &truth);
    }
    return GP_OK;
}

int gp_hmm_stitch(const struct gp_hmm_sweep *sweep)
{
    const struct gp_hmm_engine *engine = sweep->engine;
    const struct gp_hmm_plan *plan = &engine->plan;
    size_t entries = plan->count * ENTRIES_A_RUN + plan->vector_count * sweep->chain->stride;
    for (size_t index = 0; index < plan->count && sweep->method != GP_HMM_BY_PRODUCTS; index++) {
        const bool is_lost = sweep->method == GP_HMM_BY_NOTHING || plan->results[index].unsafe ||
                             plan->runs[index].from >= GP_HMM_FIXED_VECTORS;
        entries += is_lost ? (size_t)plan->runs[index].length * sweep->chain->stride : 0;
    }
    const size_t grain = engine->span_count / (entries / ENTRIES_A_TASK + 1);
    return gp_parallel_ranges(engine->span_count, grain, stitch_spans, (void *)sweep);
}
