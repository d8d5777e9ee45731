/* What the melt asks of a device. Fields live in the device's memory, and its work may lag behind
 * the calls, in their order. */
#ifndef GP_MELT_BACKEND_H
#define GP_MELT_BACKEND_H

#include "lib/jobs/melt/model.h"

struct gp_melt_backend {
    /* Whether work that may prove needless is free while the caller waits for `collect`. */
    bool is_asynchronous;

    /* `single` asks for propagators in floats. Close it even if this fails. */
    int (*open)(void **self, const struct gp_melt_model *model, bool single);
    void (*close)(void *self);

    int (*allocate)(double **zeros, size_t count);
    void (*release)(double *fields);
    /* To or from the host. It waits. */
    int (*copy)(double *to, const double *from, size_t count);

    /* `residual` is phi+ - 1. */
    int (*propagate)(void *self, const double *w_minus, const double *w_plus, double *phi_minus,
                     double *residual);
    int (*map)(void *self, const struct gp_melt_map *map);
    /* The terms' weighted sum, less its mean. */
    int (*combine)(void *self, const struct gp_melt_terms *terms, double *out);
    int (*transform)(void *self, const struct gp_melt_transform *transform);

    /* `measure` begins the means of `left` times each term. `collect` waits for them, and for the Q
     * of the `propagate` before. */
    int (*measure)(void *self, const double *left, const struct gp_melt_terms *terms);
    int (*collect)(void *self, double *means, double *q);
};

extern const struct gp_melt_backend gp_melt_cpu_backend, gp_melt_gpu_backend;

#endif
