#include "lib/jobs/hmm/output/rows.h"

void gp_hmm_label_steps(const struct gp_hmm_reporter *reporter, size_t first, size_t count,
                        union gp_cell *cells)
{
    const struct gp_hmm_data *data = &reporter->sink.data;
    const size_t width = reporter->writer.width;
    const size_t end = first + count;
    union gp_cell *row = cells;
    for (size_t index = gp_hmm_data_find(data, first), step = first; step < end; index++) {
        const size_t stop = gp_hmm_data_end(data, index) < end ? gp_hmm_data_end(data, index) : end;
        const uint64_t shift = data->sequences[index].passed - data->sequences[index].first + 1;
        const union gp_cell sequence = gp_hmm_sequence_cell(reporter, index);
        for (; step < stop; step++, row += width) {
            row[0] = sequence;
            row[1].integer = (int64_t)(step + shift);
        }
    }
    for (size_t step = first; step < end && data->texts.width; step++, cells += width) {
        for (size_t column = 0; column < data->texts.width; column++) {
            union gp_cell *kept = cells + width - data->texts.width + column;
            kept->text = column ? gp_hmm_next_text(kept[-1].text) : gp_hmm_data_text(data, step);
        }
    }
}

void gp_hmm_sum_by_label(const struct gp_hmm_reporter *reporter, const double *probabilities,
                         size_t rows, union gp_cell *cells, size_t width)
{
    const size_t states = reporter->engine.model->states;
    const size_t labels = reporter->label_count;
    const uint16_t *label_of = reporter->label_of;
    for (size_t row = 0; row < rows; row++, probabilities += states, cells += width) {
        /* Groups come in order of first appearance, so then each state is its own label. */
        if (labels == states) {
            for (size_t state = 0; state < states; state++) {
                cells[state].real = probabilities[state];
            }
            continue;
        }
        for (size_t state = 0, seen = 0; state < states; state++) {
            const size_t label = label_of[state];
            const double sum = probabilities[state] + (label < seen ? cells[label].real : 0);
            cells[label].real = sum > 1 ? 1 : sum;
            seen += label == seen;
        }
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
