/* All that goes to stderr: errors, notes, the lines of -v, and progress. */
#pragma once

#include "lib/base/status.h"

#include <stdbool.h>

void gp_log_configure(const char *program, bool quiet, bool verbose);

/* A note is something that the user should know; -q hides it. Only -v shows the verbose lines. */
enum gp_log_level { GP_LOG_ERROR, GP_LOG_NOTE, GP_LOG_VERBOSE };
void gp_log_line(enum gp_log_level level, const char *format, ...) GP_PRINTF(2);
#define gp_note(...) gp_log_line(GP_LOG_NOTE, __VA_ARGS__)
#define gp_verbose(...) gp_log_line(GP_LOG_VERBOSE, __VA_ARGS__)

/* For -v: "computing: 0.5 s, 1e+09 toys, 2e+09 toys/s". */
void gp_verbose_rate(const char *activity, double seconds, double amount, const char *unit);

/* Seconds on the monotonic clock. */
double gp_now(void);

/* A progress line on the terminal, for work that lasts over two seconds. Not thread-safe. */
struct gp_progress {
    const char *unit;
    double total; /* 0 if unknown */
    double started;
    double next_update;
    struct gp_progress *outer; /* the one that this is a part of, or null */
    double part[2];            /* as given to gp_progress_enter */
};

struct gp_progress gp_progress_start(const char *unit, double total);
void gp_progress_update(struct gp_progress *progress, double done);

/* Between these two calls, any progress that the thread starts has no line of its own, but moves
 * this one from `from` towards `to`. Parts may nest. Leave on failure too. */
void gp_progress_enter(struct gp_progress *progress, double from, double to);
void gp_progress_leave(struct gp_progress *progress);

/* Erases the progress line, if one is shown. Any message does so too. */
void gp_progress_clear(void);

/* The same, if stdout is the terminal too. */
void gp_progress_clear_for_output(void);
