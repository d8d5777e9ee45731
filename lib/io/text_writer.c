#include "lib/io/text_writer.h"

#include "lib/base/log.h"
#include "lib/base/numbers/format.h"
#include "lib/io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FLUSH_BYTES = 1 << 18 };

static void record_errno(struct gp_melt_sink *sink)
{
    if (sink->status == GP_OK) {
        sink->status = GP_FAIL("cannot write to %s: %s", sink->path, strerror(errno));
    }
}

void gp_melt_sink_stdout(struct gp_melt_sink *sink)
{
    *sink = (struct gp_melt_sink){.descriptor = STDOUT_FILENO, .path = "stdout"};
    gp_progress_clear_for_output();
    gp_enlarge_pipe(STDOUT_FILENO);
}

void gp_melt_sink_file(struct gp_melt_sink *sink, const char *directory, const char *name)
{
    *sink = (struct gp_melt_sink){.descriptor = -1};
    snprintf(sink->path, sizeof sink->path, "%s/%s", directory, name);
    if (snprintf(sink->temporary, sizeof sink->temporary, "%s/.%s.%ld", directory, name,
                 (long)getpid()) >= (int)sizeof sink->temporary) {
        errno = ENAMETOOLONG;
    } else {
        sink->descriptor =
            open(sink->temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    }
    if (sink->descriptor < 0) {
        record_errno(sink);
    }
}

static void flush(struct gp_melt_sink *sink, size_t least)
{
    struct gp_buffer *text = &sink->text;
    sink->status = sink->status ? sink->status : text->status;
    if (text->length >= least) {
        if (sink->status == GP_OK) {
            sink->status = gp_write_all(sink->descriptor, sink->path, text->bytes, text->length);
        }
        text->length = 0;
    }
}

void gp_melt_put(struct gp_melt_sink *sink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    gp_buffer_print_list(&sink->text, format, arguments);
    va_end(arguments);
    flush(sink, FLUSH_BYTES);
}

static void put_number(struct gp_melt_sink *sink, double value, int digits, char after)
{
    char *start = gp_buffer_room(&sink->text, GP_NUMBER_SIZE + 1);
    if (start) {
        char *end = gp_format_real(start, value, digits);
        *end++ = after;
        sink->text.length += (size_t)(end - start);
    }
    flush(sink, FLUSH_BYTES);
}

void gp_melt_put_row(struct gp_melt_sink *sink, const char *prefix, const double *values,
                     size_t count)
{
    gp_buffer_append(&sink->text, prefix, strlen(prefix));
    for (size_t index = 0; index < count; index++) {
        put_number(sink, values[index], 0, index + 1 < count ? ' ' : '\n');
    }
}

void gp_melt_put_column(struct gp_melt_sink *sink, const double *values, size_t count, int digits)
{
    for (size_t index = 0; index < count && sink->status == GP_OK; index++) {
        put_number(sink, values[index], digits, '\n');
    }
}

/* The bytes reach the disk before the name does, so that a crash leaves no empty restart. */
static void publish(struct gp_melt_sink *sink)
{
    if (sink->status == GP_OK && fsync(sink->descriptor) != 0 && errno != EINVAL) {
        record_errno(sink);
    }
    if (close(sink->descriptor) != 0) {
        record_errno(sink);
    }
    if (sink->status == GP_OK && rename(sink->temporary, sink->path) != 0) {
        record_errno(sink);
    }
    if (sink->status != GP_OK) {
        unlink(sink->temporary);
    }
}

int gp_melt_sink_close(struct gp_melt_sink *sink)
{
    flush(sink, 1);
    gp_buffer_free(&sink->text);
    if (sink->temporary[0] && sink->descriptor >= 0) {
        publish(sink);
    }
    return sink->status;
}

int gp_melt_prepare_directory(const char *directory)
{
    char inside[PATH_MAX];
    snprintf(inside, sizeof inside, "%s/.", directory);
    if ((mkdir(directory, 0777) != 0 && errno != EEXIST) || access(inside, W_OK | X_OK) != 0) {
        return GP_FAIL("cannot save in %s: %s", directory, strerror(errno));
    }
    return GP_OK;
}
