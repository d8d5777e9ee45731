#include "lib/io/files.h"

#include "lib/base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int gp_write_all(int descriptor, const char *name, const void *bytes, size_t length)
{
    const char *next = bytes;
    while (length > 0) {
        const ssize_t count = write(descriptor, next, length);
        if (count >= 0) {
            next += count;
            length -= (size_t)count;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            return GP_FAIL("cannot write to %s: %s", name, strerror(errno));
        }
    }
    return GP_OK;
}

int gp_write_stdout(const void *bytes, size_t length)
{
    return gp_write_all(STDOUT_FILENO, "stdout", bytes, length);
}

void gp_enlarge_pipe(int descriptor)
{
    fcntl(descriptor, F_SETPIPE_SZ, 1 << 20);
}

int gp_input_open(struct gp_input_file *file, const char *path)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    struct stat status;
    file->name = is_stdin ? "stdin" : path;
    file->descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0) {
        return GP_FAIL("%s: %s", file->name, strerror(errno));
    }
    file->is_regular = S_ISREG(status.st_mode);
    const off_t position = file->is_regular ? lseek(file->descriptor, 0, SEEK_CUR) : -1;
    file->bytes_left =
        position >= 0 && position < status.st_size ? (uint64_t)(status.st_size - position) : 0;
    gp_enlarge_pipe(file->descriptor);
    return GP_OK;
}

bool gp_input_is_ready(const struct gp_input_file *file, int milliseconds)
{
    struct pollfd watched = {file->descriptor, POLLIN, 0};
    return file->is_regular || file->has_ended || poll(&watched, 1, milliseconds) > 0;
}

int gp_input_read(struct gp_input_file *file, char *bytes, size_t wanted, size_t *got)
{
    *got = 0;
    while (!file->has_ended && *got == 0) {
        if (__atomic_load_n(&file->is_interrupted, __ATOMIC_RELAXED)) {
            return GP_FAIL("%s: reading was stopped", file->name);
        }
        if (!gp_input_is_ready(file, 50)) {
            continue;
        }
        const ssize_t count = read(file->descriptor, bytes, wanted);
        if (count < 0 && errno != EINTR && errno != EAGAIN) {
            return GP_FAIL("%s: %s", file->name, strerror(errno));
        }
        *got = count > 0 ? (size_t)count : 0;
        file->has_ended = count == 0;
    }
    file->bytes_left -= *got < file->bytes_left ? *got : file->bytes_left;
    return GP_OK;
}

int gp_read_at(int descriptor, const char *name, uint64_t offset, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const ssize_t count =
            pread(descriptor, (char *)bytes + done, length - done, (off_t)(offset + done));
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            return GP_FAIL("cannot read %s: %s", name,
                           count ? strerror(errno) : "it has become shorter");
        }
    }
    return GP_OK;
}

static int open_nameless(const char *directory)
{
    int descriptor = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor < 0) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/gptools.XXXXXX", directory);
        descriptor = mkstemp(path);
        if (descriptor >= 0) {
            unlink(path);
        }
    }
    return descriptor;
}

int gp_scratch_append(struct gp_scratch *scratch, const void *bytes, size_t length)
{
    if (!scratch->name[0]) {
        const char *directory = getenv("TMPDIR");
        directory = directory && *directory ? directory : "/tmp";
        scratch->descriptor = open_nameless(directory);
        if (scratch->descriptor < 0) {
            return GP_FAIL("cannot make a temporary file in %s ($TMPDIR): %s", directory,
                           strerror(errno));
        }
        snprintf(scratch->name, sizeof scratch->name, "a temporary file in %s ($TMPDIR)",
                 directory);
    }
    scratch->length += length;
    return gp_write_all(scratch->descriptor, scratch->name, bytes, length);
}

int gp_scratch_read(const struct gp_scratch *scratch, uint64_t offset, void *bytes, size_t length)
{
    return gp_read_at(scratch->descriptor, scratch->name, offset, bytes, length);
}

void gp_scratch_close(struct gp_scratch *scratch)
{
    if (scratch->name[0]) {
        close(scratch->descriptor);
    }
    *scratch = (struct gp_scratch){0};
}
