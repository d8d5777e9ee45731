/* Cuts a long job into steps of about a tenth of a second, so that progress shows, Ctrl-C acts at
 * once and no launch trips a display driver's watchdog. Results must not depend on the step sizes.
 */
#pragma once

#include <stdint.h>

struct gp_paced_job {
    uint64_t first;
    uint64_t count;
    uint64_t min_step; /* enough to fill the device; every step but the last is a multiple */
    uint64_t max_step; /* 0 for no limit */
    const char *unit;  /* for the progress line; null for none */
    /* Returns when the device has finished. */
    int (*step)(void *context, uint64_t first, uint64_t count);
    void *context;
};

int gp_run_paced(const struct gp_paced_job *job);
