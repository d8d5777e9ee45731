#include "lib/device/backend.h"

#include "lib/base/status.h"

/* The job's pointer has the type of its own table. */
typedef const struct gp_backend *__attribute__((may_alias)) any_backend;

static int switch_to(any_backend *current, void *job, const struct gp_backend *next)
{
    const struct gp_backend *old = *current;
    if (old == next) {
        return GP_OK;
    }
    if (old && old->close) {
        old->close(job);
    }
    *current = next;
    return next && next->open ? next->open(job) : GP_OK;
}

int gp_backend_open(void *current, void *job, const struct gp_cost *cost,
                    const struct gp_backend *cpu, const struct gp_backend *gpu)
{
    bool use_gpu = *(any_backend *)current == gpu;
    GP_TRY(use_gpu ? GP_OK : gp_device_choose(cost, &use_gpu));
    return gp_backend_fall_back(current, job, switch_to(current, job, use_gpu ? gpu : cpu), cpu);
}

int gp_backend_fall_back(void *current, void *job, int status, const struct gp_backend *cpu)
{
    if (status == GP_OK) {
        return GP_OK;
    }
    GP_TRY(gp_device_fall_back(status));
    return switch_to(current, job, cpu);
}

void gp_backend_close(void *current, void *job)
{
    switch_to(current, job, NULL);
}
