/* How every job picks its device. A job declares a table of functions whose first member is a
 * gp_backend, fills one in its cpu.c and one in its gpu.c, and keeps a pointer to the one in use,
 * null at first. `current` below is the address of that pointer. */
#pragma once

#include "lib/device/device.h"

/* Either may be null. `close` also follows an `open` that failed. */
struct gp_backend {
    int (*open)(void *job);
    void (*close)(void *job);
};

/* Opens the backend that suits `cost`, and under `auto` the CPU's if the GPU's fails to open. A job
 * that grows may call it again: it then moves from the CPU to the GPU, but never back. */
int gp_backend_open(void *current, void *job, const struct gp_cost *cost,
                    const struct gp_backend *cpu, const struct gp_backend *gpu);

/* For the status of GPU work that can be done again: under `auto` a failure opens the CPU's backend
 * and gives GP_OK. Any other status is returned as it is. */
int gp_backend_fall_back(void *current, void *job, int status, const struct gp_backend *cpu);

void gp_backend_close(void *current, void *job);
