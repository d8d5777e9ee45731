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

static void record_errno(struct gp_text_writer *writer)
{
    if (writer->status == GP_OK) {
        writer->status = GP_FAIL("cannot write to %s: %s", writer->path, strerror(errno));
    }
}

void gp_text_writer_stdout(struct gp_text_writer *writer)
{
    *writer = (struct gp_text_writer){.descriptor = STDOUT_FILENO, .path = "stdout"};
    gp_progress_clear_for_output();
    gp_enlarge_pipe(STDOUT_FILENO);
}

/* Returns -1 where the file system has no nameless files, as on NFS, or /proc is not mounted. */
static int open_nameless(struct gp_text_writer *writer, const char *directory)
{
    const int descriptor = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    snprintf(writer->temporary, sizeof writer->temporary, "/proc/self/fd/%d", descriptor);
    writer->is_nameless = descriptor >= 0 && access(writer->temporary, F_OK) == 0;
    if (descriptor >= 0 && !writer->is_nameless) {
        close(descriptor);
    }
    return writer->is_nameless ? descriptor : -1;
}

static int open_hidden(struct gp_text_writer *writer, const char *directory, const char *name)
{
    if (snprintf(writer->temporary, sizeof writer->temporary, "%s/.%s.%ld", directory, name,
                 (long)getpid()) >= (int)sizeof writer->temporary) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return open(writer->temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
}

void gp_text_writer_file(struct gp_text_writer *writer, const char *directory, const char *name)
{
    *writer = (struct gp_text_writer){.descriptor = -1};
    if (snprintf(writer->path, sizeof writer->path, "%s/%s", directory, name) <
        (int)sizeof writer->path) {
        writer->descriptor = open_nameless(writer, directory);
    }
    if (writer->descriptor < 0) {
        writer->descriptor = open_hidden(writer, directory, name);
    }
    if (writer->descriptor < 0) {
        record_errno(writer);
    }
}

static void flush(struct gp_text_writer *writer, size_t min_bytes)
{
    struct gp_buffer *text = &writer->text;
    writer->status = writer->status ? writer->status : text->status;
    if (text->length >= min_bytes) {
        if (writer->status == GP_OK) {
            writer->status =
                gp_write_all(writer->descriptor, writer->path, text->bytes, text->length);
        }
        text->length = 0;
    }
}

void gp_text_writer_print(struct gp_text_writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    gp_buffer_print_list(&writer->text, format, arguments);
    va_end(arguments);
    flush(writer, FLUSH_BYTES);
}

void gp_text_writer_matrix(struct gp_text_writer *writer, const double *values, size_t rows,
                           size_t columns, int digits)
{
    for (size_t row = 0; row < rows && writer->status == GP_OK; row++) {
        for (size_t column = 1; column <= columns; column++) {
            char text[GP_NUMBER_SIZE + 1];
            char *end = gp_format_real(text, *values++, digits);
            *end++ = column < columns ? ' ' : '\n';
            gp_buffer_append(&writer->text, text, (size_t)(end - text));
        }
        flush(writer, FLUSH_BYTES);
    }
}

void gp_text_writer_row(struct gp_text_writer *writer, const char *prefix, const double *values,
                        size_t count)
{
    gp_buffer_append(&writer->text, prefix, strlen(prefix));
    gp_text_writer_matrix(writer, values, 1, count, 0);
}

/* A link cannot replace a file, and going by way of a second name would let a kill leave that. */
static void link_nameless(struct gp_text_writer *writer)
{
    while (writer->status == GP_OK &&
           linkat(AT_FDCWD, writer->temporary, AT_FDCWD, writer->path, AT_SYMLINK_FOLLOW) != 0) {
        if (errno != EEXIST || unlink(writer->path) != 0) {
            record_errno(writer);
        }
    }
}

static void rename_hidden(struct gp_text_writer *writer)
{
    if (writer->status == GP_OK && rename(writer->temporary, writer->path) != 0) {
        record_errno(writer);
    }
    if (writer->status != GP_OK) {
        unlink(writer->temporary);
    }
}

/* Syncs first, so that a crash cannot leave an empty file under the final name. */
static void move_into_place(struct gp_text_writer *writer)
{
    if (writer->status == GP_OK && fsync(writer->descriptor) != 0 && errno != EINVAL) {
        record_errno(writer);
    }
    if (writer->is_nameless) {
        link_nameless(writer);
    }
    if (close(writer->descriptor) != 0) {
        record_errno(writer);
    }
    if (!writer->is_nameless) {
        rename_hidden(writer);
    }
}

int gp_text_writer_close(struct gp_text_writer *writer)
{
    flush(writer, 1);
    gp_buffer_free(&writer->text);
    if (writer->temporary[0] && writer->descriptor >= 0) {
        move_into_place(writer);
    }
    return writer->status;
}

int gp_prepare_directory(const char *directory)
{
    char inside[PATH_MAX];
    snprintf(inside, sizeof inside, "%s/.", directory);
    if ((mkdir(directory, 0777) != 0 && errno != EEXIST) || access(inside, W_OK | X_OK) != 0) {
        return GP_FAIL("cannot save in %s: %s", directory, strerror(errno));
    }
    return GP_OK;
}
