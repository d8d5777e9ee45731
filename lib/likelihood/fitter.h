/* Repeated fits of one compiled likelihood, in the kernels' own values. A data set is a count for
 * each bin and then an auxiliary measurement for each parameter, 0 if it has none. */
#pragma once

#include "lib/likelihood/fit.h"
#include "lib/likelihood/plan.h"

/* For one thread's use. All zeros may be closed. */
struct gp_fitter {
    struct gp_compiled_likelihood compiled;
    size_t data_size;
    double *observed; /* the model's data set */
    double *work;
    double *from; /* where a fit starts */
};

/* `poi` is as for gp_likelihood_compile. Close the fitter even if this fails. */
int gp_fitter_open(struct gp_fitter *fitter, const struct gp_likelihood *model, uint32_t poi);
void gp_fitter_close(struct gp_fitter *fitter);

/* Fits `data` from `values`, with the parameter of interest from `low` to `high`, and puts the
 * minimum there. If `means` is not null it gets the data set that the minimum expects. Neither
 * changes if no allowed point is found. */
struct gp_fit_result gp_fitter_minimise(struct gp_fitter *fitter, const double *data, double low,
                                        double high, double *values, double *means);

/* Where a minimum's `means` include a 0, moves its nuisances a little way from that edge of the
 * domain. Along a curved edge a fit can take only tiny steps, so none should start there. */
void gp_fitter_move_inside(struct gp_fitter *fitter, const double *means, double *values);
