/* Stopping at SIGINT or SIGTERM with the results so far. A job starts catching the signals once it
 * has read its input, polls between its steps, writes what it has, and returns
 * gp_interrupt_status. */
#pragma once

#include "lib/base/status.h"

#include <stdbool.h>

/* From here on the two signals are only recorded. Another SIGINT, over a second after the first
 * signal, ends the process. */
void gp_interrupt_catch(void);

/* Any thread may ask. */
bool gp_interrupted(void);

/* If `status` is GP_OK and a signal has come, returns GP_INTERRUPTED plus its number, with the
 * message "stopped by SIGINT " and the format's text. Otherwise returns `status`. */
int gp_interrupt_status(int status, const char *format, ...) GP_PRINTF(2);
