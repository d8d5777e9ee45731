/* Answers the job's question for every series of a tally, and writes the rows. */
#ifndef GP_QUANTILE_ANSWERS_H
#define GP_QUANTILE_ANSWERS_H

#include "lib/jobs/quantile/gpu.h"
#include "lib/jobs/quantile/tally.h"

/* All zeros may be closed. */
struct gp_answers {
    struct gp_tally *tally;
    struct gp_writer writer;
    struct gp_shown *labels; /* the probabilities as text, where --digits must spare them */
    struct gp_gpu_space gpu;
    struct gp_plan *plans; /* one for each thread */
    double *results;       /* for some groups at a time: a run of answers for each series */
    size_t result_capacity;
    double seconds;
    double items;
};

/* Nothing is written yet. */
int gp_answers_open(struct gp_answers *answers, struct gp_tally *tally, const char *key_name,
                    const struct gp_output_options *output);

/* This uses the tally up. Rows may be held back until the writer is flushed. */
int gp_answers_write(struct gp_answers *answers, uint64_t rows_seen);

/* As gp_writer_close. */
int gp_answers_close(struct gp_answers *answers, int status);

#endif
