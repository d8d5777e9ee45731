/* Observations as points in a Euclidean space, where they can be clustered. */
#pragma once

#include "lib/jobs/hmm/train/emissions.h"

/* Each coordinate has mean 0 and variance 1 over the points, or is 0. NaN is missing. */
struct gp_hmm_points {
    size_t count;
    size_t dimensions;
    double *coordinates; /* [point][dimension] */
};

/* Makes a point of each run of `run_length` steps, from their averages. Those of longer runs tell
 * the spread of real values too. Free the coordinates even if this fails. */
int gp_hmm_points_make(struct gp_hmm_points *points, const struct gp_hmm_model *model,
                       const struct gp_hmm_column *columns, const struct gp_hmm_data *data,
                       size_t run_length);

/* Divides each coordinate by its typical change from one point to the next, so that those which
 * tell lasting states apart count for more than those which are noise. */
void gp_hmm_points_favour_lasting(struct gp_hmm_points *points);
