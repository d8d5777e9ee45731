/* What the writers of the HMM reports share: their state, and the cells that rows have in common.
 *
 * Results are given by label. A state's label is its group under --groups, and else itself. */
#pragma once

#include "lib/jobs/hmm/engine/engine.h"
#include "lib/jobs/hmm/output/report.h"

struct gp_hmm_reporter {
    struct gp_hmm_report_options options;
    const struct gp_output_options *output;
    struct gp_hmm_engine engine;
    struct gp_hmm_sink sink;
    struct gp_writer writer;

    uint16_t *label_of; /* for each state */
    size_t label_count;
    const struct gp_keys *label_names; /* null if labels print as numbers */

    uint16_t *path; /* a state for each step */
    size_t path_capacity;
    double *latest;        /* for forecasts: the filtered probabilities of the last step swept */
    size_t forecast_count; /* the data's sequences that have had theirs */
};

/* Each runs the engine on the data read so far, and writes the rows that are complete. */
int gp_hmm_write_forward(struct gp_hmm_reporter *reporter);
int gp_hmm_write_paths(struct gp_hmm_reporter *reporter);
int gp_hmm_write_posterior(struct gp_hmm_reporter *reporter);

/* Writes the segments of the path's first `steps`, which are whole sequences. */
int gp_hmm_write_segments(struct gp_hmm_reporter *reporter, size_t steps);

/* After a forward sweep, the first writes the forecasts of the sequences before the window's last.
 * After the last sweep, the second writes those of the others that have ended. */
int gp_hmm_forecast_window(struct gp_hmm_reporter *reporter);
int gp_hmm_forecast_rest(struct gp_hmm_reporter *reporter);

/* Binary output has no room for names, so there sequences and states go by their numbers. */
static inline bool gp_hmm_prints_names(const struct gp_output_options *output)
{
    return output->format == GP_TSV || output->format == GP_CSV;
}

static inline union gp_cell gp_hmm_sequence_cell(const struct gp_hmm_reporter *reporter,
                                                 size_t index)
{
    const struct gp_hmm_data *data = &reporter->sink.data;
    return reporter->writer.kinds[0] == GP_TEXT
               ? (union gp_cell){.text = data->names.bytes + data->sequences[index].name}
               : (union gp_cell){.integer = (int64_t)data->sequences[index].ordinal};
}

/* The label of the path's state at that step. */
static inline union gp_cell gp_hmm_path_cell(const struct gp_hmm_reporter *reporter, size_t step)
{
    const size_t label = reporter->label_of[reporter->path[step]];
    return reporter->label_names
               ? (union gp_cell){.text = gp_keys_text(reporter->label_names, label)}
               : (union gp_cell){.integer = (int64_t)label + 1};
}

/* Gives the rows of `count` steps from `first` their sequence, t and kept columns. */
void gp_hmm_label_steps(const struct gp_hmm_reporter *reporter, size_t first, size_t count,
                        union gp_cell *cells);

/* Turns rows of the states' probabilities into a cell for each label, in rows of `width` cells. */
void gp_hmm_sum_by_label(const struct gp_hmm_reporter *reporter, const double *probabilities,
                         size_t rows, union gp_cell *cells, size_t width);

/* Writes a row `sequence length outcome` for each of the first `count` sequences. */
int gp_hmm_write_outcomes(struct gp_hmm_reporter *reporter, size_t count);
