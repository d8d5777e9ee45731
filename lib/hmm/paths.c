/* The reports that come from the best path. */
#include "lib/core/log.h"
#include "lib/core/memory.h"
#include "lib/core/parallel.h"
#include "lib/hmm/passes.h"
#include "lib/hmm/session.h"

enum { STEPS_A_TASK = 1 << 16 };

struct tracing {
    struct gp_hmm_session *session;
    size_t count; /* of spans or sequences */
    size_t tasks;
};

static int share_out(struct gp_hmm_session *session, size_t count, size_t steps, gp_task *task)
{
    const size_t wanted = steps / STEPS_A_TASK + 1;
    return gp_parallel_for(wanted < count ? wanted : count, task,
                           &(struct tracing){session, count, wanted < count ? wanted : count});
}

/* A sequence that is impossible gets some path, and keeps the outcome -1. */
static void trace_span(struct gp_hmm_session *session, const struct gp_hmm_span *span)
{
    const struct gp_hmm_engine *engine = &session->engine;
    const uint16_t *links = engine->trails[GP_HMM_FORWARD].links;
    const size_t states = engine->model->states;
    uint16_t *path = session->path + engine->first;
    size_t step = (size_t)span->first + span->length;
    if (span->closes) {
        path[--step] = (uint16_t)fmax(engine->data->sequences[span->sequence].outcome, 0);
    }
    for (size_t state = path[step]; step-- > span->first;) {
        state = links[step * states + state];
        path[step] = (uint16_t)state;
    }
}

static int trace_share(void *context, size_t task, int worker)
{
    const struct tracing *tracing = context;
    (void)worker;
    for (size_t index = tracing->count * task / tracing->tasks;
         index < tracing->count * (task + 1) / tracing->tasks; index++) {
        trace_span(tracing->session, &tracing->session->engine.spans[index]);
    }
    return GP_OK;
}

static int trace_window(void *context)
{
    struct gp_hmm_session *session = context;
    const double started = gp_now();
    GP_TRY(share_out(session, session->engine.span_count, session->engine.length, trace_share));
    session->engine.seconds += gp_now() - started;
    return GP_OK;
}

/* The path's own probability, free of the rounding of the scores that chose it. */
static double log_probability(const struct gp_hmm_session *session, size_t first, size_t end)
{
    const struct gp_hmm_data *data = &session->sink.data;
    const struct gp_hmm_model *model = session->engine.model;
    const struct gp_hmm_chain *chain = &session->engine.tables.chains[GP_HMM_FORWARD];
    struct gp_wide product = {1, 0};
    double sum = 0;
    double lost = 0;
    for (size_t step = first; step < end; step++) {
        const size_t state = session->path[step];
        struct gp_wide factor = gp_widen(
            step == first ? model->initial[state]
                          : model->transitions[session->path[step - 1] * model->states + state],
            0);
        if (data->has_symbols) {
            factor = gp_wide_product(
                factor, chain->wide_by_symbol[data->symbols[step] * model->states + state]);
        } else {
            const double term =
                gp_hmm_log_emission(&chain->emitter, data->values + step * data->width, (int)state);
            lost +=
                fabs(sum) >= fabs(term) ? (sum - (sum + term)) + term : (term - (sum + term)) + sum;
            sum += term;
        }
        product = (struct gp_wide){product.mantissa * factor.mantissa,
                                   product.exponent + factor.exponent};
        product = (step - first) % 512 ? product : gp_wide_settle(product);
    }
    return gp_wide_log(gp_wide_settle(product), 0) + (isfinite(sum) ? sum + lost : sum);
}

static int score_share(void *context, size_t task, int worker)
{
    const struct tracing *tracing = context;
    const struct gp_hmm_data *data = &tracing->session->sink.data;
    (void)worker;
    for (size_t index = tracing->count * task / tracing->tasks;
         index < tracing->count * (task + 1) / tracing->tasks; index++) {
        data->sequences[index].outcome = log_probability(
            tracing->session, data->sequences[index].first, gp_hmm_data_end(data, index));
    }
    return GP_OK;
}

static union gp_cell state_cell(const struct gp_hmm_session *session, size_t step)
{
    return session->writer.kinds[session->writer.width - 1] == GP_TEXT
               ? (union gp_cell){.text = gp_keys_text(&session->engine.model->names,
                                                      session->path[step])}
               : (union gp_cell){.integer = session->path[step] + 1};
}

static int make_path_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    gp_hmm_label_steps(context, first, rows, cells);
    for (size_t row = 0; row < rows; row++) {
        cells[3 * row + 2] = state_cell(context, first + row);
    }
    return GP_OK;
}

static int write_segments(struct gp_hmm_session *session, size_t count)
{
    const struct gp_hmm_data *data = &session->sink.data;
    for (size_t index = 0; index < count; index++) {
        const size_t first = data->sequences[index].first;
        const size_t last = gp_hmm_data_end(data, index);
        for (size_t start = first, end = first; start < last; start = end) {
            while (end < last && session->path[end] == session->path[start]) {
                end++;
            }
            const union gp_cell cells[] = {gp_hmm_sequence_cell(session, index),
                                           {.integer = (int64_t)(start - first)},
                                           {.integer = (int64_t)(end - first)},
                                           state_cell(session, start)};
            GP_TRY(gp_writer_row(&session->writer, cells));
        }
    }
    return gp_writer_flush(&session->writer);
}

static int write_report(struct gp_hmm_session *session, size_t count)
{
    const size_t steps = count ? gp_hmm_data_end(&session->sink.data, count - 1) : 0;
    if (session->report == GP_HMM_SEGMENTS) {
        return write_segments(session, count);
    }
    if (session->report == GP_HMM_PATH) {
        return gp_writer_generate(&session->writer, steps, make_path_rows, session);
    }
    GP_TRY(share_out(session, count, steps, score_share));
    return gp_hmm_write_outcomes(session, count);
}

int gp_hmm_answer_paths(struct gp_hmm_session *session)
{
    struct gp_hmm_data *data = &session->sink.data;
    size_t possible = 0;
    GP_TRY(GP_RESERVE(session->path, session->path_capacity, gp_hmm_data_ended_steps(data)));
    GP_TRY(gp_hmm_each_window(&session->engine, data, true, trace_window, session));
    while (possible < gp_hmm_data_ended(data) && data->sequences[possible].outcome >= 0) {
        possible++;
    }
    GP_TRY(write_report(session, possible));
    return possible < gp_hmm_data_ended(data) ? gp_hmm_data_impossible(data, possible) : GP_OK;
}
