/* Error handling. A library function returns the exit status that the tool should end with, and
 * leaves its message with the calling thread. */
#pragma once

#include <stddef.h>

enum {
    GP_OK = 0,
    GP_FAILED = 1, /* bad input, a failed read or write, a numerical failure */
    GP_USAGE = 2,
    GP_GPU_FAILED = 3,
    GP_INTERRUPTED = 128 /* plus the number of the signal */
};

enum { GP_MESSAGE_SIZE = 1024 };

#define GP_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))
#define GP_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The arguments may include gp_message(), to put a location before a cause or a hint after it. */
void gp_set_message(const char *format, ...) GP_PRINTF(1);
const char *gp_message(void);

#define GP_FAIL(...) (gp_set_message(__VA_ARGS__), GP_FAILED)
#define GP_FAIL_USAGE(...) (gp_set_message(__VA_ARGS__), GP_USAGE)
#define GP_FAIL_GPU(...) (gp_set_message(__VA_ARGS__), GP_GPU_FAILED)

/* Calls `release` with a local variable's address on every way out of its scope. */
#define GP_SCOPED(release) __attribute__((cleanup(release)))

/* Returns at once on failure, so whatever needs freeing must be GP_SCOPED, or the caller's. */
#define GP_TRY(call)                                                                               \
    do {                                                                                           \
        const int tried_status = (call);                                                           \
        if (tried_status != GP_OK) {                                                               \
            return tried_status;                                                                   \
        }                                                                                          \
    } while (0)

/* A user's text, prepared for a message: quoted, truncated, control characters escaped. */
struct gp_quoted {
    char text[128];
};

struct gp_quoted gp_quote(const char *text, size_t length);
struct gp_quoted gp_quote_string(const char *text);

/* The "s" of a plural noun. */
static inline const char *gp_plural(unsigned long long count)
{
    return count == 1 ? "" : "s";
}
