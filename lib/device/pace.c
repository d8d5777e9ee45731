#include "lib/device/pace.h"

#include "lib/base/log.h"

#define SHORT_STEP_SECONDS 0.03

int gp_run_paced(const struct gp_paced_job *job)
{
    struct gp_progress progress = gp_progress_start(job->unit, (double)job->count);
    const uint64_t max_step = job->max_step ? job->max_step : UINT64_MAX;
    uint64_t step = job->min_step;
    for (uint64_t done = 0; done < job->count;) {
        const uint64_t count = step < job->count - done ? step : job->count - done;
        const double started = gp_now();
        GP_TRY(job->step(job->context, job->first + done, count));
        done += count;
        if (gp_now() - started < SHORT_STEP_SECONDS && step <= max_step / 4) {
            step *= 4;
        }
        if (job->unit) {
            gp_progress_update(&progress, (double)done);
        }
    }
    return GP_OK;
}
