/* The two halves of Baum-Welch: the E step's expected counts, and the M step's new parameters. */
#pragma once

#include "lib/jobs/hmm/engine/engine.h"
#include "lib/jobs/hmm/train/emissions.h"

/* Expected counts. Those of transitions are laid out like the values of the forward panels. */
struct gp_hmm_sums {
    double *pairs;       /* yet to be multiplied by A */
    double *transitions; /* those counted in extended range, with A included */
    double *initial;
    double *emissions; /* [statistic][state] */
    double *work;      /* for gp_hmm_add_statistics */
    double *scratch;
};

/* Each of the `sums` covers a fixed part of every window, so that results repeat exactly; the first
 * ends up with the totals. All zeros may be freed. */
struct gp_hmm_counts {
    struct gp_hmm_engine *engine;
    struct gp_hmm_sums *sums;
    size_t part_count;
    double *row_sums;     /* of A */
    double *previous_row; /* the last forward row of the previous window */
    uint8_t *is_first;    /* for each step of the window: a sequence starts there */
    size_t is_first_capacity;
};

/* The E step. It also sets each sequence's outcome. Free the counts even if this fails. */
int gp_hmm_count(struct gp_hmm_counts *counts, struct gp_hmm_engine *engine,
                 struct gp_hmm_data *data);
void gp_hmm_counts_free(struct gp_hmm_counts *counts);

/* The M step, on the model of the counts' engine. A row with no counts stays as it is. If the means
 * move so far that the variances lose their digits, it repeats the E step about the new means. */
int gp_hmm_maximize(struct gp_hmm_counts *counts, struct gp_hmm_model *model,
                    const struct gp_hmm_rules *rules, enum gp_hmm_collapse *collapse);
