/* The two halves of Baum-Welch: the E step's expected counts, and the M step's new parameters. */
#pragma once

#include "kernels/hmm/moments.h"
#include "lib/jobs/hmm/engine/engine.h"

/* Expected counts. Those of transitions are laid out like the values of the forward panels. */
struct gp_hmm_sums {
    double *pairs;       /* yet to be multiplied by A */
    double *transitions; /* those counted in extended range, with A included */
    double *initial;
    double *symbols;                /* [symbol][state] */
    struct gp_hmm_moments *moments; /* [dimension][state] */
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

/* The M step. A row with no counts stays as it is. A variance stays above its dimension's floor,
 * unless it began below; returns whether one hit the floor. */
bool gp_hmm_maximize(const struct gp_hmm_counts *counts, struct gp_hmm_model *model,
                     const double *floors);
