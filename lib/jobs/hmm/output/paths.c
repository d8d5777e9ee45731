/* The reports on the best path: its states, segments or probability. */
#include "kernels/common/exact_sum.h"
#include "lib/base/memory.h"
#include "lib/base/parallel.h"
#include "lib/jobs/hmm/engine/traceback.h"
#include "lib/jobs/hmm/output/rows.h"

enum {
    STEPS_PER_TASK = 1 << 16,
    NORMALIZE_INTERVAL = 512 /* this many mantissas cannot overflow a product */
};

/* How many spans or sequences make one task, if `count` of them have `steps` in all. */
static size_t grain(size_t count, size_t steps)
{
    return count / (steps / STEPS_PER_TASK + 1);
}

/* Recomputes the path's log-probability, since the scores that chose it were rounded. */
static double log_probability(const struct gp_hmm_reporter *reporter, size_t first, size_t end)
{
    const struct gp_hmm_data *data = &reporter->sink.data;
    const struct gp_hmm_model *model = reporter->engine.model;
    const struct gp_hmm_chain *chain = &reporter->engine.tables.chains[GP_HMM_FORWARD];
    struct gp_extended product = {1, 0};
    uint64_t logs[GP_EXACT_WORDS] = {0};
    for (size_t step = first; step < end; step++) {
        const size_t state = reporter->path[step];
        struct gp_extended factor = gp_extend(
            step == first ? model->initial[state]
                          : model->transitions[reporter->path[step - 1] * model->states + state],
            0);
        if (data->has_symbols) {
            factor = gp_extended_product(
                factor, chain->exact_by_symbol[data->symbols[step] * model->states + state]);
        } else {
            gp_exact_add(logs, gp_hmm_log_emission(&chain->emitter,
                                                   data->values + step * data->width, (int)state));
        }
        product = (struct gp_extended){product.mantissa * factor.mantissa,
                                       product.exponent + factor.exponent};
        if ((step - first) % NORMALIZE_INTERVAL == NORMALIZE_INTERVAL - 1) {
            product = gp_extended_normalize(product);
            gp_exact_carry(logs);
        }
    }
    return gp_extended_log(gp_extended_normalize(product), 0) +
           (data->has_symbols ? 0 : gp_exact_value(logs));
}

static int score_sequences(void *context, size_t first, size_t end, int worker)
{
    const struct gp_hmm_reporter *reporter = context;
    const struct gp_hmm_data *data = &reporter->sink.data;
    (void)worker;
    for (size_t index = first; index < end; index++) {
        data->sequences[index].outcome =
            log_probability(reporter, data->sequences[index].first, gp_hmm_data_end(data, index));
    }
    return GP_OK;
}

static union gp_cell state_cell(const struct gp_hmm_reporter *reporter, size_t step)
{
    return reporter->writer.kinds[reporter->writer.width - 1] == GP_TEXT
               ? (union gp_cell){.text = gp_keys_text(&reporter->engine.model->names,
                                                      reporter->path[step])}
               : (union gp_cell){.integer = reporter->path[step] + 1};
}

static int make_path_rows(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    gp_hmm_label_steps(context, first, rows, cells);
    for (size_t row = 0; row < rows; row++) {
        cells[3 * row + 2] = state_cell(context, first + row);
    }
    return GP_OK;
}

static int write_segments(struct gp_hmm_reporter *reporter, size_t count)
{
    const struct gp_hmm_data *data = &reporter->sink.data;
    for (size_t index = 0; index < count; index++) {
        const size_t first = data->sequences[index].first;
        const size_t last = gp_hmm_data_end(data, index);
        for (size_t start = first, end = first; start < last; start = end) {
            while (end < last && reporter->path[end] == reporter->path[start]) {
                end++;
            }
            const union gp_cell cells[] = {gp_hmm_sequence_cell(reporter, index),
                                           {.integer = (int64_t)(start - first)},
                                           {.integer = (int64_t)(end - first)},
                                           state_cell(reporter, start)};
            GP_TRY(gp_writer_row(&reporter->writer, cells));
        }
    }
    return gp_writer_flush(&reporter->writer);
}

static int write_report(struct gp_hmm_reporter *reporter, size_t count)
{
    const size_t steps = count ? gp_hmm_data_end(&reporter->sink.data, count - 1) : 0;
    if (reporter->report == GP_HMM_SEGMENTS) {
        return write_segments(reporter, count);
    }
    if (reporter->report == GP_HMM_PATH) {
        return gp_writer_generate(&reporter->writer, steps, make_path_rows, reporter);
    }
    GP_TRY(gp_parallel_ranges(count, grain(count, steps), score_sequences, reporter));
    return gp_hmm_write_outcomes(reporter, count);
}

int gp_hmm_write_paths(struct gp_hmm_reporter *reporter)
{
    struct gp_hmm_data *data = &reporter->sink.data;
    size_t possible = 0;
    GP_TRY(GP_RESERVE(reporter->path, reporter->path_capacity, gp_hmm_data_ended_steps(data)));
    GP_TRY(gp_hmm_best_paths(&reporter->engine, data, reporter->path));
    while (possible < gp_hmm_data_ended(data) && data->sequences[possible].outcome >= 0) {
        possible++;
    }
    GP_TRY(write_report(reporter, possible));
    return possible < gp_hmm_data_ended(data) ? gp_hmm_data_impossible(data, possible) : GP_OK;
}
