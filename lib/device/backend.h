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

/* As GP_TRY, for a call on the backend whose work cannot be done again once it is under way. If the
 * GPU fails before any kernel has been launched, under `auto` the call is repeated on the CPU. */
#define GP_TRY_FIRST_LAUNCH(current, job, cpu, call)                                               \
    do {                                                                                           \
        const int first_status = (call);                                                           \
        if (first_status != GP_OK) {                                                               \
            GP_TRY(gp_gpu.has_launched() ? first_status                                            \
                                         : gp_backend_fall_back(current, job, first_status, cpu)); \
            GP_TRY(call);                                                                          \
        }                                                                                          \
    } while (0)

void gp_backend_close(void *current, void *job);
