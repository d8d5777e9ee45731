#include "lib/jobs/hmm/output/rows.h"

void gp_hmm_label_steps(const struct gp_hmm_reporter *reporter, size_t first, size_t count,
                        union gp_cell *cells)
{
    const struct gp_hmm_data *data = &reporter->sink.data;
    size_t index = gp_hmm_data_find(data, first);
    for (size_t step = first; step < first + count; step++, cells += reporter->writer.width) {
        while (step >= gp_hmm_data_end(data, index)) {
            index++;
        }
        cells[0] = gp_hmm_sequence_cell(reporter, index);
        cells[1].integer =
            (int64_t)(data->sequences[index].passed + (step - data->sequences[index].first) + 1);
        for (size_t column = 0; column < data->texts.width; column++) {
            union gp_cell *kept = cells + reporter->writer.width - data->texts.width + column;
            kept->text = column ? gp_hmm_next_text(kept[-1].text) : gp_hmm_data_text(data, step);
        }
    }
}

void gp_hmm_sum_by_label(const struct gp_hmm_reporter *reporter, const double *probabilities,
                         union gp_cell *cells)
{
    const size_t states = reporter->engine.model->states;
    /* Groups come in order of first appearance, so then each state is its own label. */
    if (reporter->label_count == states) {
        memcpy(cells, probabilities, states * sizeof *cells);
        return;
    }
    memset(cells, 0, reporter->label_count * sizeof *cells);
    for (size_t state = 0; state < states; state++) {
        cells[reporter->label_of[state]].real += probabilities[state];
    }
    for (size_t label = 0; label < reporter->label_count; label++) {
        cells[label].real = cells[label].real > 1 ? 1 : cells[label].real;
    }
}

static int make_outcomes(void *context, uint64_t first, size_t rows, union gp_cell *cells)
{
    const struct gp_hmm_reporter *reporter = context;
    const struct gp_hmm_data *data = &reporter->sink.data;
    for (size_t index = first; index < first + rows; index++) {
        const struct gp_hmm_sequence *sequence = &data->sequences[index];
        *cells++ = gp_hmm_sequence_cell(reporter, index);
        cells++->integer =
            (int64_t)(sequence->passed + (gp_hmm_data_end(data, index) - sequence->first));
        cells++->real = sequence->outcome;
    }
    return GP_OK;
}

int gp_hmm_write_outcomes(struct gp_hmm_reporter *reporter, size_t count)
{
    return gp_writer_generate(&reporter->writer, count, make_outcomes, reporter);
}
