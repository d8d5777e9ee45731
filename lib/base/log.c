#include "lib/base/log.h"

#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const char *program_name = "gptools";
static bool is_shown[] = {[GP_LOG_ERROR] = true, [GP_LOG_NOTE] = true, [GP_LOG_VERBOSE] = false};
static atomic_bool progress_is_shown;
static _Thread_local struct gp_progress *entered_progress;

void gp_log_configure(const char *program, bool quiet, bool verbose)
{
    program_name = program;
    is_shown[GP_LOG_NOTE] = !quiet;
    is_shown[GP_LOG_VERBOSE] = verbose;
}

/* One write a line, so that the tools of a pipeline do not interleave their messages. */
void gp_log_line(enum gp_log_level level, const char *format, ...)
{
    if (!is_shown[level]) {
        return;
    }
    char text[2 * GP_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    gp_progress_clear();
    fprintf(stderr, "%s: %s%s\n", program_name, level == GP_LOG_NOTE ? "note: " : "", text);
}

void gp_verbose_rate(const char *activity, double seconds, double amount, const char *unit)
{
    const double rate = seconds > 0 ? amount / seconds : 0;
    gp_verbose("%s: %.4g s, %.6g %s, %.4g %s/s", activity, seconds, amount, unit, rate, unit);
}

double gp_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

struct gp_progress gp_progress_start(const char *unit, double total)
{
    const double now = gp_now();
    const bool wanted = is_shown[GP_LOG_NOTE] && isatty(STDERR_FILENO);
    return (struct gp_progress){unit, total, now, wanted ? now + 2 : INFINITY,
                                .outer = entered_progress};
}

void gp_progress_enter(struct gp_progress *progress, double from, double to)
{
    progress->part[0] = from;
    progress->part[1] = to;
    entered_progress = progress;
}

void gp_progress_leave(struct gp_progress *progress)
{
    entered_progress = progress->outer;
    gp_progress_update(progress, progress->part[1]);
}

void gp_progress_update(struct gp_progress *progress, double done)
{
    for (; progress->outer; progress = progress->outer) {
        const double *part = progress->outer->part;
        const double share = progress->total > 0 ? fmin(done / progress->total, 1) : 0;
        done = part[0] + share * (part[1] - part[0]);
    }
    if (isinf(progress->next_update) || gp_now() < progress->next_update || done <= 0) {
        return;
    }
    const double now = gp_now();
    const double rate = done / (now - progress->started);
    progress->next_update = now + 0.25;
    progress_is_shown = true;
    if (progress->total < done) {
        fprintf(stderr, "\r%s: %.3g %s, %.3g a second\033[K", program_name, done, progress->unit,
                rate);
        return;
    }
    const double left = ceil((progress->total - done) / rate);
    fprintf(stderr, "\r%s: %.0f%% of %.3g %s, %.0f:%02.0f:%02.0f left\033[K", program_name,
            floor(100 * done / progress->total), progress->total, progress->unit,
            floor(left / 3600), fmod(floor(left / 60), 60), fmod(left, 60));
}

void gp_progress_clear(void)
{
    if (atomic_exchange(&progress_is_shown, false)) {
        fputs("\r\033[K", stderr);
    }
}

void gp_progress_clear_for_output(void)
{
    if (progress_is_shown && isatty(STDOUT_FILENO)) {
        gp_progress_clear();
    }
}
