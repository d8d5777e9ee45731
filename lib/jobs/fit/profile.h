/* A model's best fit, and the fits around it that hold one parameter: its profile likelihood. */
#pragma once

#include "lib/likelihood/fit.h"

/* A fit with one parameter held, and what it found. */
struct gp_profile_point {
    uint32_t parameter;
    double value;     /* NaN asks for no fit, and gives NaN */
    bool is_released; /* the parameter is then let go, in search of another minimum */
    double rise;      /* of -2 ln L above the best fit; infinite if no point is allowed */
    double strength;
    bool converged;
};

/* All zeros may be freed. */
struct gp_best_fit {
    const struct gp_likelihood *model;
    double *prefit; /* the expected counts at the model's starts */
    double *starts;
    double *values;
    struct gp_fit_result result;

    /* Of the held fits since the best fit last moved. */
    struct gp_profile_point lowest;
    size_t unconverged;
};

/* Fits from the model's starts. Unless `strength` is NaN, it moves the parameter of interest there,
 * and fixes it in the model. */
int gp_best_fit_find(struct gp_best_fit *fit, struct gp_likelihood *model, double strength);
void gp_best_fit_free(struct gp_best_fit *fit);

/* Fills in the points' results, on all threads. */
int gp_profile_evaluate(struct gp_best_fit *fit, struct gp_profile_point *points, size_t count);

/* Where the profile in the strength has risen by `sigmas` squared, or its bound if that comes
 * first. `step` is a guess at the distance from the best fit, and its sign gives the side. */
int gp_profile_interval_end(struct gp_best_fit *fit, double sigmas, double step, double *end);

/* If a held fit went below the best fit, that was only a local minimum. This then fits again from
 * the lower point, and all that was derived from the best fit must be done again. */
int gp_best_fit_improve(struct gp_best_fit *fit, bool *has_moved);
