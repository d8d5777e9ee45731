/* The source of refitted toys: the profile likelihood of a model, and its fits to the observation.
 * Parameter values here are the kernels' own, and a data set is as in lib/likelihood/fitter.h. */
#pragma once

#include "lib/jobs/toys/refit/run.h"
#include "lib/likelihood/fitter.h"

/* The minimum that a fit found. */
struct gp_profile_point {
    double deviance; /* infinite if there is none; the rest is then unset */
    bool converged;
    double *values;
    double *means; /* the data set that it expects */
};

/* The fits at one strength. */
struct gp_conditional_fits {
    double strength; /* NaN before the first */
    struct gp_profile_point observed;
    struct gp_profile_point asimov; /* to the data that the background-only fit expects */
};

/* All zeros may be closed. */
struct gp_refit_source {
    struct gp_toy_source base;
    struct gp_fitter fitter;
    double *starts;
    struct gp_profile_point best; /* with the strength free */
    struct gp_profile_point background;
    struct gp_conditional_fits latest;
    struct gp_profile_point candidate;  /* of gp_refit_improve */
    struct gp_profile_point scratch[2]; /* for anyone, between two calls of the source */
    double *memory;                     /* of all those */
    double strength_scale;              /* 0 until it is needed */
    struct gp_refit_runner runner;
};

/* Borrows the model, and fits its observation. Close the source even if this fails. */
int gp_refit_source_open(struct gp_refit_source *source, const struct gp_likelihood *model);
void gp_refit_source_close(struct gp_refit_source *source);

/* Fits `data` from `from`, with the strength from `low` to `high`, and replaces `point` if that
 * ends lower. A likelihood may have several minima, so important fits are tried from several
 * points. */
void gp_refit_improve(struct gp_refit_source *source, struct gp_profile_point *point,
                      const double *data, const double *from, double low, double high);

/* Valid until it is called with another strength. */
const struct gp_conditional_fits *gp_refit_fits_at(struct gp_refit_source *source, double strength);

extern const struct gp_toy_source_type gp_refit_source_type;

/* Parts of that table, from asymptotic.c. */
double gp_refit_asymptotic_log_p(struct gp_toy_source *source, const struct gp_toy_test_spec *spec,
                                 double value);
double gp_refit_asymptotic_log_cls(struct gp_toy_source *source, double strength, int sigmas);
