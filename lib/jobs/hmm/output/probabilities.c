/* The reports that come from sums over paths: likelihoods, filtering and the posterior. */
#include "lib/base/memory.h"
#include "lib/base/simd.h"
#include "lib/jobs/hmm/engine/checkpoint.h"
#include "lib/jobs/hmm/output/report.h"

/* For steps of the window from `first`. `room` has space for N + 2 doubles a step, and the work. */
static void write_probabilities(const struct gp_hmm_session *session, size_t first, size_t count,
                                union gp_cell *cells, double *room)
{
    const struct gp_hmm_engine *engine = &session->engine;
    const struct gp_hmm_trail *trails = engine->trails;
    const size_t states = engine->model->states;
    const bool smooths = session->report == GP_HMM_POSTERIOR;
    const struct gp_hmm_stretch stretch = {gp_hmm_data_steps(engine->data, engine->first + first),
                                           count, trails[GP_HMM_FORWARD].rows + first * states,
                                           smooths ? trails[GP_HMM_BACKWARD].rows + first * states
                                                   : NULL};
    struct gp_wide *totals = (struct gp_wide *)(room + count * states);
    GP_SIMD_CHOOSE(gp_hmm_weights)
        ->weigh(&engine->tables.chains[GP_HMM_FORWARD], &stretch, smooths ? room : NULL,
                smooths ? NULL : room, totals, (double *)(totals + count));
    for (size_t row = 0; row < count; row++, cells += session->writer.width) {
        if (!smooths) {
            cells[2].real = gp_wide_log(totals[row], trails[GP_HMM_FORWARD].powers[first + row]);
        }
        for (size_t state = 0; state < states; state++) {
            cells[session->writer.width - states + state].real =
                totals[row].mantissa > 0 ? room[row * states + state] : NAN;
        }
    }
}

static void write_alphas(const struct gp_hmm_session *session, size_t first, size_t count,
                         union gp_cell *cells, double *room)
{
    const struct gp_hmm_engine *engine = &session->engine;
    const struct gp_hmm_trail *trail = &engine->trails[GP_HMM_FORWARD];
    const struct gp_hmm_steps steps = gp_hmm_data_steps(engine->data, engine->first);
    const size_t states = engine->model->states;
    for (size_t step = first; step < first + count; step++, cells += session->writer.width) {
        double power = 0;
        const struct gp_wide *factors = gp_hmm_emit_wide(&engine->tables.chains[GP_HMM_FORWARD],
                                                         steps, (ptrdiff_t)step, room, &power);
        for (size_t state = 0; state < states; state++) {
            const struct gp_wide alpha =
                gp_wide_product(gp_hmm_unpack(trail->rows[step * states + state]), factors[state]);
            cells[2 + state].real = gp_wide_log(alpha, trail->powers[step] + power);
        }
    }
}

static int make_rows(void *context, uint64_t first, size_t count, union gp_cell *cells)
{
    const struct gp_hmm_session *session = context;
    const struct gp_hmm_engine *engine = &session->engine;
    double *room = NULL;
    size_t capacity = 0;
    GP_TRY(GP_RESERVE(room, capacity, count * (engine->model->states + 2) + engine->work_size));
    gp_hmm_label_steps(session, engine->first + first, count, cells);
    (session->report == GP_HMM_ALPHA ? write_alphas : write_probabilities)(session, first, count,
                                                                           cells, room);
    free(room);
    return GP_OK;
}

/* Reading overshoots a window a little, and that is not worth a window of its own. */
int gp_hmm_answer_forward(struct gp_hmm_session *session)
{
    struct gp_hmm_data *data = &session->sink.data;
    const bool keeps = session->report != GP_HMM_LIKELIHOODS;
    const size_t most = session->sink.wanted + session->sink.wanted / 4;
    const size_t windows = (data->length + most - 1) / most;
    for (size_t window = 0; window < windows; window++) {
        const size_t first = data->length * window / windows;
        const size_t length = data->length * (window + 1) / windows - first;
        GP_TRY(gp_hmm_engine_load(&session->engine, data, first, length));
        GP_TRY(gp_hmm_engine_sweep(&session->engine, GP_HMM_FORWARD, keeps));
        GP_TRY(keeps ? gp_writer_generate(&session->writer, length, make_rows, session) : GP_OK);
    }
    return keeps ? GP_OK : gp_hmm_write_outcomes(session, gp_hmm_data_ended(data));
}

/* Where the sequence goes on, its first step shows whether any path gets through. */
static bool is_possible(const struct gp_hmm_engine *engine, const struct gp_hmm_span *span)
{
    const size_t states = engine->model->states;
    const struct gp_hmm_stretch stretch = {
        gp_hmm_data_steps(engine->data, engine->first + span->first), 1,
        engine->trails[GP_HMM_FORWARD].rows + span->first * states,
        engine->trails[GP_HMM_BACKWARD].rows + span->first * states};
    double *smoothed = gp_hmm_engine_work(engine, 0);
    if (span->closes) {
        return engine->data->sequences[span->sequence].outcome > -INFINITY;
    }
    GP_SIMD_CHOOSE(gp_hmm_weights)
        ->weigh(&engine->tables.chains[GP_HMM_FORWARD], &stretch, smoothed, NULL, NULL,
                smoothed + states);
    return gp_hmm_normalize(smoothed, states) > 0;
}

static int write_posterior(void *context)
{
    struct gp_hmm_session *session = context;
    const struct gp_hmm_engine *engine = &session->engine;
    for (const struct gp_hmm_span *span = engine->spans; span < engine->spans + engine->span_count;
         span++) {
        if (!is_possible(engine, span)) {
            GP_TRY(gp_writer_generate(&session->writer, span->first, make_rows, session));
            return gp_hmm_data_impossible(engine->data, span->sequence);
        }
    }
    return gp_writer_generate(&session->writer, engine->length, make_rows, session);
}

int gp_hmm_answer_posterior(struct gp_hmm_session *session)
{
    return gp_hmm_each_window(&session->engine, &session->sink.data, true, write_posterior,
                              session);
}
