#include "lib/base/interrupt.h"

#include "lib/base/log.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

/* Any thread may take the signal. */
static atomic_int caught;
static _Atomic double caught_at;

/* timeout(1) sends its signal twice, so only a later one means that the user will not wait. */
static void record_signal(int number)
{
    if (!caught) {
        caught_at = gp_now();
        caught = number;
    } else if (number == SIGINT && gp_now() > caught_at + 1) {
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
    }
}

void gp_interrupt_catch(void)
{
    struct sigaction action = {.sa_handler = record_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool gp_interrupted(void)
{
    return caught != 0;
}

int gp_interrupt_status(int status, const char *format, ...)
{
    if (status != GP_OK || !caught) {
        return status;
    }
    char text[GP_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    gp_set_message("stopped by %s %s", caught == SIGINT ? "SIGINT" : "SIGTERM", text);
    return GP_INTERRUPTED + caught;
}
