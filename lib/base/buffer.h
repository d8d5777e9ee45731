/* A growable array of bytes. A failed allocation is recorded, so a series of appends needs one
 * check of `status` at its end. All zeros is an empty buffer. */
#pragma once

#include "lib/base/status.h"

#include <stdarg.h>

struct gp_buffer {
    char *bytes;
    size_t length;
    size_t capacity;
    int status;
};

/* Reserves `count` more bytes and returns their address, or null. The caller adds what it uses to
 * `length`. */
char *gp_buffer_room(struct gp_buffer *buffer, size_t count);

/* These leave a NUL after the last byte. */
void gp_buffer_append(struct gp_buffer *buffer, const void *bytes, size_t count);
void gp_buffer_print(struct gp_buffer *buffer, const char *format, ...) GP_PRINTF(2);
void gp_buffer_print_list(struct gp_buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Drops the first `count` bytes. Zeros that followed the last byte still follow it. */
void gp_buffer_consume(struct gp_buffer *buffer, size_t count);

void gp_buffer_free(struct gp_buffer *buffer);
