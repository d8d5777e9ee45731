/* What the writers of the HMM reports share: their state, and the columns that start a row. */
#pragma once

#include "lib/jobs/hmm/engine/engine.h"
#include "lib/jobs/hmm/output/report.h"

struct gp_hmm_reporter {
    enum gp_hmm_report report;
    struct gp_hmm_engine engine;
    struct gp_hmm_sink sink;
    struct gp_writer writer;
    uint16_t *path;
    size_t path_capacity;
};

/* Each runs the engine on the data read so far, and writes the rows that are complete. */
int gp_hmm_write_forward(struct gp_hmm_reporter *reporter);
int gp_hmm_write_paths(struct gp_hmm_reporter *reporter);
int gp_hmm_write_posterior(struct gp_hmm_reporter *reporter);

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

/* Starts the rows of `count` steps from `first` with their sequence and t. */
void gp_hmm_label_steps(const struct gp_hmm_reporter *reporter, size_t first, size_t count,
                        union gp_cell *cells);

/* Writes a row `sequence length outcome` for each of the first `count` sequences. */
int gp_hmm_write_outcomes(struct gp_hmm_reporter *reporter, size_t count);
