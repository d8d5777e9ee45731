#include "lib/base/buffer.h"

#include "lib/base/memory.h"

#include <stdio.h>
#include <string.h>

char *gp_buffer_room(struct gp_buffer *buffer, size_t count)
{
    if (buffer->status == GP_OK) {
        buffer->status = GP_RESERVE(buffer->bytes, buffer->capacity, buffer->length + count);
    }
    return buffer->status == GP_OK ? buffer->bytes + buffer->length : NULL;
}

void gp_buffer_append(struct gp_buffer *buffer, const void *bytes, size_t count)
{
    char *room = gp_buffer_room(buffer, count + 1);
    if (!room) {
        return;
    }
    if (count > 0) {
        memcpy(room, bytes, count);
    }
    room[count] = '\0';
    buffer->length += count;
}

void gp_buffer_print_list(struct gp_buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    const size_t count = (size_t)vsnprintf(NULL, 0, format, arguments);
    char *room = gp_buffer_room(buffer, count + 1);
    if (room) {
        vsnprintf(room, count + 1, format, again);
        buffer->length += count;
    }
    va_end(again);
}

void gp_buffer_print(struct gp_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    gp_buffer_print_list(buffer, format, arguments);
    va_end(arguments);
}

void gp_buffer_consume(struct gp_buffer *buffer, size_t count)
{
    buffer->length -= count;
    if (count > 0) {
        memmove(buffer->bytes, buffer->bytes + count, buffer->length);
        memset(buffer->bytes + buffer->length, 0, count);
    }
}

void gp_buffer_free(struct gp_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct gp_buffer){0};
}
