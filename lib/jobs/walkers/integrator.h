/* Integrates batches of walkers from the first step to the last, and passes on their output. */
#pragma once

#include "lib/base/log.h"
#include "lib/jobs/walkers/rows.h"
#include "lib/jobs/walkers/summary.h"
#include "lib/jobs/walkers/tuning.h"

struct gp_integrator {
    const struct gp_walker_model *model;
    const struct gp_walker_backend *backend;
    void *device; /* the backend's own state */
    struct gp_walker_tuning tuning;
    struct gp_walker_batch batch;
    double *trajectories;
    struct gp_walker_rows rows; /* the model's output uses this or `summary` */
    struct gp_summary summary;
    bool saw_nan; /* in the stop condition */

    struct gp_progress progress;
    double steps_passed; /* for progress: includes those that stopped walkers skip */
    double steps_taken;
    double seconds;
};

/* `walkers` is how many will come, or 0 if that is not known. Close it even if this fails. */
int gp_integrator_open(struct gp_integrator *integrator, const struct gp_walker_model *model,
                       uint64_t walkers);

/* Opens the device that suits so many walkers. A growing stream calls it again. */
int gp_integrator_choose_device(struct gp_integrator *integrator, uint64_t walkers);

/* Integrates the batch, and leaves it empty and numbered for the next. If a walker diverges, the
 * rows of those before it are written, and the call fails. */
int gp_integrate_batch(struct gp_integrator *integrator);

/* Closes the rows too. Returns the first failure. */
int gp_integrator_close(struct gp_integrator *integrator, int status);
