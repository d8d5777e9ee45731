/* The melt's fields on a device, and the Langevin step, preconditioner and order parameter. w- is
 * the composition field, w+ the pressure, and phi- and phi+ the difference and sum of the A and B
 * densities. The residual is phi+ - 1. */
#pragma once

#include "lib/jobs/melt/backend.h"

enum { GP_MELT_FIELD_COUNT = 14 + 2 * GP_MELT_MAX_TERMS };

struct gp_melt_fields {
    const struct gp_melt_model *model;
    const struct gp_melt_backend *backend;
    bool single;
    bool may_widen; /* from floats to doubles, if a solve fails */
    size_t points;

    /* Set by the backend's `open`. */
    void *device;     /* its own state */
    double *memory;   /* GP_MELT_FIELD_COUNT fields of zeros on the device */
    double *partials; /* on the host: `partial_count` partial sums of each dot product */
    int partial_count;
    double *scaled_q; /* on the host: each species' Q times its beads */

    /* Parts of `memory`. */
    double *w_minus;
    double *w_plus;
    double *accepted_w_plus; /* the solver's last good iterate */
    double *previous_w_plus; /* from before the step; 0 before the first */
    double *phi_minus;
    double *work;           /* two fields */
    double *responses;      /* the ideal chains' GAA, GAB and GBB by mode */
    double *preconditioner; /* two fields */
    double *cutoff;         /* Psi's weight of each mode */
    double *weighted_modes; /* from the last gp_melt_order_parameter */
    double *residuals;      /* at each of the Anderson solver's iterates */
    double *proposals;      /* the next w+ that each iterate proposes */

    /* From the last solve. */
    double *residual;
    double log_q;
    int evaluations;
};

/* The memory for the fields, four more of scratch, and so many in the propagators' precision. */
static inline double gp_melt_bytes(const struct gp_melt_fields *fields, double propagators)
{
    const double each = 8 * (GP_MELT_FIELD_COUNT + 4) + (fields->single ? 4 : 8) * propagators;
    return each * (double)fields->points;
}

/* A species' Q, from the last evaluation. */
static inline double gp_melt_partition_function(const struct gp_melt_fields *fields, int species)
{
    return fields->scaled_q[species] / fields->model->blend.species[species].sequence.beads;
}

/* Chooses the device that suits about that many evaluations. Close them even if this fails. */
int gp_melt_fields_open(struct gp_melt_fields *fields, const struct gp_melt_model *model,
                        bool single, double evaluations);
void gp_melt_fields_close(struct gp_melt_fields *fields);

/* Call it after the model's box has changed. */
int gp_melt_fields_resize(const struct gp_melt_fields *fields);

/* Waits for the backend's last `dots`, and gives each of the `count` over the number of points. */
int gp_melt_collect(const struct gp_melt_fields *fields, int count, double *means);

/* The mean of left times right. */
int gp_melt_mean_product(const struct gp_melt_fields *fields, const double *left,
                         const double *right, double *mean);

/* out = w+ plus the preconditioned correction for `residual`, up to a constant. Uses `work`. */
int gp_melt_propose(const struct gp_melt_fields *fields, const double *residual, double *out);

/* Moves w- by one Langevin step, and w+ to a guess at its new saddle point. The bias force is
 * `bias_scale` times gp_melt_bias_gradient. */
int gp_melt_advance(struct gp_melt_fields *fields, uint64_t seed, uint64_t step, double noise,
                    double bias_scale);

/* Copies to the host a transform of w- in which each shell of modes has its true sum of squares. */
int gp_melt_fetch_modes(const struct gp_melt_fields *fields, double *modes);

int gp_melt_set_cutoff(const struct gp_melt_fields *fields, double wave_number);
int gp_melt_order_parameter(const struct gp_melt_fields *fields, double exponent, double *psi);

/* After gp_melt_order_parameter: M^2 Psi^(exponent - 1) dPsi/dw-, in the second field of `work`. */
int gp_melt_bias_gradient(const struct gp_melt_fields *fields);
