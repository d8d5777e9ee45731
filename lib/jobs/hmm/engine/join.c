/* Joins chunks that ran in parallel into whole spans, checking each against the one before. */
#include "lib/base/parallel.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/sweep.h"

enum { ENTRIES_PER_TASK = 1 << 17, ENTRIES_PER_CHUNK = 64 };

bool gp_hmm_vector_to_doubles(const struct gp_hmm_chain *chain,
                              const struct gp_hmm_vector *extended, double *vector, double *power)
{
    double top = -INFINITY;
    bool is_plain = true;
    for (int index = 0; index < chain->states; index++) {
        top = gp_larger(extended->entries[index].exponent, top);
    }
    const double exponent = (top > -INFINITY ? top : 0) - GP_HMM_TOP;
    for (int index = 0; index < chain->states; index++) {
        const struct gp_extended entry = extended->entries[index];
        vector[index] = chain->viterbi ? entry.exponent : gp_to_double(entry, exponent);
        if (!chain->viterbi && entry.mantissa > 0 && vector[index] < GP_HMM_LOW) {
            vector[index] = GP_HMM_LOW;
            is_plain = false;
        }
    }
    for (int index = chain->states; index < chain->stride; index++) {
        vector[index] = chain->viterbi ? -INFINITY : 0;
    }
    *power = extended->power + exponent;
    return is_plain;
}

/* The exact state vector so far in a span: `vector` times `factor`, or `extended` if it is null. */
struct position {
    const double *vector;
    struct gp_extended factor;
    struct gp_hmm_vector extended;
    double outcome;
    double *doubles;
    double *work;
};

static void make_extended(const struct gp_hmm_chain *chain, struct position *exact)
{
    for (int index = 0; index < chain->states && exact->vector; index++) {
        exact->extended.entries[index] =
            chain->viterbi ? (struct gp_extended){1, exact->vector[index]}
                           : gp_extend(exact->vector[index] * exact->factor.mantissa, -GP_HMM_TOP);
    }
    exact->extended.power =
        exact->vector ? exact->factor.exponent + GP_HMM_TOP : exact->extended.power;
    exact->vector = NULL;
}

static void shift_powers(const struct gp_hmm_sweep *sweep, struct gp_hmm_chunk chunk,
                         struct gp_extended factor)
{
    const double shift = factor.exponent + gp_log(factor.mantissa) * (1 / GP_LN2);
    for (size_t step = chunk.first; step < (size_t)chunk.first + chunk.length; step++) {
        sweep->trellis.powers[step] += shift;
    }
}

/* Accepts a fast kernel's result if the chunk began from the exact vector and did not underflow.
 * Before the last chunk, the outcome only tells whether the sequence is possible. */
static bool accept_chunk(const struct gp_hmm_sweep *sweep, size_t index, bool is_last,
                         struct position *exact)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const struct gp_hmm_chain *chain = sweep->chain;
    const struct gp_hmm_chunk chunk = plan->chunks[index];
    const struct gp_hmm_result result = plan->results[index];
    const double *start = plan->vectors + (size_t)chunk.from * chain->stride;
    const double *vector = exact->vector ? exact->vector : exact->doubles;
    struct gp_extended factor = exact->vector ? exact->factor : (struct gp_extended){1, 0};
    if (result.underflow ||
        (!exact->vector &&
         !gp_hmm_vector_to_doubles(chain, &exact->extended, exact->doubles, &factor.exponent))) {
        return false;
    }
    const double ratio =
        vector == start ? 1 : GP_SIMD_CHOOSE(gp_hmm_extended)->compare(chain, vector, start);
    if (ratio == 0) {
        return false;
    }
    factor = ratio == 1 ? factor : gp_extend(factor.mantissa * ratio, factor.exponent);
    if (sweep->trellis.powers) {
        shift_powers(sweep, chunk, factor);
    }
    exact->factor = (struct gp_extended){factor.mantissa, factor.exponent + result.power};
    exact->vector = plan->vectors + (size_t)(chunk.to < 0 ? 0 : chunk.to) * chain->stride;
    if (chain->viterbi) {
        exact->outcome = result.total;
    } else if (is_last || result.total == 0) {
        exact->outcome =
            gp_extended_log(gp_extend(result.total * factor.mantissa, 0), exact->factor.exponent);
    }
    return true;
}

static void redo_chunk(const struct gp_hmm_sweep *sweep, struct gp_hmm_chunk chunk,
                       struct position *exact)
{
    make_extended(sweep->chain, exact);
    exact->outcome = GP_SIMD_CHOOSE(gp_hmm_extended)
                         ->advance(sweep->chain, sweep->steps, chunk, &exact->extended,
                                   &sweep->trellis, exact->work);
}

/* The transfer matrices leave out the span's last step, which is run here to get the outcome. */
static void apply_matrices(const struct gp_hmm_sweep *sweep, const struct gp_hmm_span *span,
                           struct position *exact)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    const struct gp_hmm_chain *chain = sweep->chain;
    const uint32_t last = chain->increment > 0 ? span->first + span->length - 1 : span->first;
    make_extended(chain, exact);
    for (int index = chain->states; index < chain->stride; index++) {
        exact->extended.entries[index] = gp_extend(0, 0);
    }
    for (size_t index = span[0].first_chunk; index < span[1].first_chunk; index++) {
        gp_hmm_multiply_vector(exact->extended.entries,
                               plan->matrices + index * chain->stride * chain->stride,
                               chain->stride);
        exact->extended.power += plan->results[index].power;
        plan->redone[index] = false;
    }
    redo_chunk(sweep, (struct gp_hmm_chunk){.first = last, .length = 1}, exact);
}

static void apply_chunks(const struct gp_hmm_sweep *sweep, const struct gp_hmm_span *span,
                         struct position *exact)
{
    const struct gp_hmm_plan *plan = &sweep->engine->plan;
    for (size_t index = span[0].first_chunk; index < span[1].first_chunk; index++) {
        const bool is_impossible = exact->outcome == -INFINITY && !sweep->stores;
        plan->redone[index] =
            !is_impossible &&
            !(sweep->method == GP_HMM_BY_CHUNKS &&
              accept_chunk(sweep, index, index + 1 == span[1].first_chunk, exact));
        if (plan->redone[index]) {
            redo_chunk(sweep, plan->chunks[index], exact);
        }
    }
}

static void join_span(const struct gp_hmm_sweep *sweep, const struct gp_hmm_span *span,
                      struct position *exact)
{
    struct gp_hmm_engine *engine = sweep->engine;
    const struct gp_hmm_plan *plan = &engine->plan;
    const int start = gp_hmm_span_starts(sweep, span) ? GP_HMM_INITIAL : GP_HMM_CARRY;
    exact->vector =
        sweep->is_plain[start] ? plan->vectors + (size_t)start * sweep->chain->stride : NULL;
    exact->factor = (struct gp_extended){1, sweep->powers[start]};
    exact->outcome = 0;
    if (!exact->vector) {
        gp_hmm_vector_copy(&exact->extended,
                           start == GP_HMM_INITIAL ? &engine->initial[sweep->direction]
                                                   : &engine->carry_in,
                           engine->model->states);
    }
    (sweep->method == GP_HMM_BY_MATRICES ? apply_matrices : apply_chunks)(sweep, span, exact);
    if (sweep->direction == GP_HMM_FORWARD && (span->has_last || !sweep->chain->viterbi)) {
        engine->data->sequences[span->sequence].outcome = exact->outcome;
    }
    if (!gp_hmm_span_ends(sweep, span)) {
        make_extended(sweep->chain, exact);
        gp_hmm_vector_copy(&engine->carry[sweep->direction], &exact->extended,
                           engine->model->states);
    }
}

static int join_spans(void *context, size_t first, size_t end, int worker)
{
    const struct gp_hmm_sweep *sweep = context;
    const struct gp_hmm_engine *engine = sweep->engine;
    const size_t stride = (size_t)sweep->chain->stride;
    double *work = gp_hmm_engine_work(engine, worker);
    struct position exact = {.extended.entries = (struct gp_extended *)work,
                             .doubles = work + 2 * stride,
                             .work = work + 4 * stride};
    for (size_t index = first; index < end; index++) {
        join_span(sweep, &engine->spans[index], &exact);
    }
    return GP_OK;
}

int gp_hmm_join_chunks(const struct gp_hmm_sweep *sweep)
{
    const struct gp_hmm_engine *engine = sweep->engine;
    const struct gp_hmm_plan *plan = &engine->plan;
    size_t entries = plan->count * ENTRIES_PER_CHUNK + plan->vector_count * sweep->chain->stride;
    for (size_t index = 0; index < plan->count && sweep->method != GP_HMM_BY_MATRICES; index++) {
        const bool may_be_redone = sweep->method == GP_HMM_BY_EXTENDED ||
                                   plan->results[index].underflow ||
                                   plan->chunks[index].from >= GP_HMM_FIXED_VECTORS;
        entries += may_be_redone ? (size_t)plan->chunks[index].length * sweep->chain->stride : 0;
    }
    const size_t grain = engine->span_count / (entries / ENTRIES_PER_TASK + 1);
    return gp_parallel_ranges(engine->span_count, grain, join_spans, (void *)sweep);
}
