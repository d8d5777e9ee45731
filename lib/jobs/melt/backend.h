/* What the melt asks of a device. cpu.c and gpu.c each fill the table. The fields live in the
 * device's memory, and calls on them run in order but may return before they have finished. */
#pragma once

#include "lib/device/backend.h"
#include "lib/jobs/melt/model.h"

struct gp_melt_fields;

struct gp_melt_backend {
    struct gp_backend base; /* its job is a gp_melt_fields; `open` sets the pointers marked there */
    bool is_asynchronous;   /* so work queued before `wait` is free even if it proves needless */
    /* Replaces the propagators' arrays by ones for `fields->single`. */
    int (*open_propagators)(struct gp_melt_fields *fields);
    /* Makes the bond's matrices anew, after the model's box has changed. */
    int (*update_bonds)(const struct gp_melt_fields *fields);
    /* To or from the host. It waits. */
    int (*copy)(double *to, const double *from, size_t count);

    /* Computes `phi_minus`, `residual` and `scaled_q` from `w_minus` and `w_plus`. Uses `work`. */
    int (*propagate)(const struct gp_melt_fields *fields);
    /* For each species and length, dQ/dL times the number of points. It waits. */
    int (*differentiate)(const struct gp_melt_fields *fields, double (*sums)[3]);
    int (*map)(const struct gp_melt_fields *fields, const struct gp_melt_map *map);
    /* The terms' weighted sum, less its mean. */
    int (*combine)(const struct gp_melt_fields *fields, const struct gp_melt_terms *terms,
                   double *out);
    int (*transform)(const struct gp_melt_fields *fields,
                     const struct gp_melt_transform *transform);
    /* Starts the dot product of `left` with each term, into `fields->partials`. */
    int (*dots)(const struct gp_melt_fields *fields, const double *left,
                const struct gp_melt_terms *terms);
    int (*wait)(void); /* for the last `dots`, and all that came before it */
};

extern const struct gp_melt_backend gp_melt_cpu_backend, gp_melt_gpu_backend;
