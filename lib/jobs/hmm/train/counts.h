/* Baum and Welch's expected counts, and the model that they make likeliest. */
#ifndef GP_HMM_TRAIN_COUNTS_H
#define GP_HMM_TRAIN_COUNTS_H

#include "kernels/hmm/moments.h"
#include "lib/jobs/hmm/engine/engine.h"

/* Transitions are laid out as the values of the forward panels. */
struct gp_hmm_sums {
    double *pairs;       /* yet to be multiplied by A */
    double *transitions; /* those that needed exponents */
    double *initial;
    double *symbols;                /* [symbol][state] */
    struct gp_hmm_moments *moments; /* [dimension][state] */
    double *scratch;
};

/* Each share takes a fixed part of every window, so that sums repeat exactly. All zeros may be
 * freed. */
struct gp_hmm_counts {
    struct gp_hmm_engine *engine;
    struct gp_hmm_sums *sums;
    size_t part_count;
    double *row_sums;     /* of A */
    double *previous_row; /* the last forward row of the window before */
    uint8_t *is_first;    /* of each step of the window: a sequence starts there */
    size_t is_first_capacity;
};

/* Sweeps all the data, which sets each sequence's outcome. Free the counts even if this fails. */
int gp_hmm_count(struct gp_hmm_counts *counts, struct gp_hmm_engine *engine,
                 struct gp_hmm_data *data);
void gp_hmm_counts_free(struct gp_hmm_counts *counts);

/* Rewrites the engine's model. A row with no counts stays as it is. A variance stays above its
 * dimension's floor, unless it began below; returns whether one had to be held so. */
bool gp_hmm_maximize(const struct gp_hmm_counts *counts, struct gp_hmm_model *model,
                     const double *floors);

#endif
