#include "lib/io/files.h"

#include "lib/base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
    for (size_t done = 0; done < length;) {
        const ssize_t count =
            pread(scratch->descriptor, (char *)bytes + done, length - done, (off_t)(offset + done));
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            return GP_FAIL("cannot read %s: %s", scratch->name,
                           count ? strerror(errno) : "it is cut short");
        }
    }
    return GP_OK;
}

void gp_scratch_close(struct gp_scratch *scratch)
{
    if (scratch->name[0]) {
        close(scratch->descriptor);
    }
    *scratch = (struct gp_scratch){0};
}
