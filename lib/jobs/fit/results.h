/* What job.c finds and print.c prints. */
#pragma once

#include "lib/jobs/fit/covariance.h"
#include "lib/jobs/fit/job.h"
#include "lib/jobs/fit/profile.h"

/* All zeros may be freed. */
struct gp_fit_results {
    const struct gp_likelihood *model;
    const struct gp_fit_request *request;
    struct gp_best_fit best;
    struct gp_covariance covariance;
    double interval[2]; /* for a report */
    /* A scan's points; or for impacts, a point below and one above for each free nuisance. */
    struct gp_profile_point *points;
    size_t point_count;
};

/* Notes each error that is not known, and why. */
int gp_fit_note_errors(const struct gp_covariance *covariance);

int gp_fit_print(const struct gp_fit_results *results);
