/* Checked operations on file descriptors. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `name` is for the message. */
int gp_write_all(int descriptor, const char *name, const void *bytes, size_t length);
int gp_write_stdout(const void *bytes, size_t length);

/* A default pipe of 64 kB halves the speed of a pipeline. Other files are left alone. */
void gp_enlarge_pipe(int descriptor);

/* A file in $TMPDIR that has no name, so that no way of ending can leave it behind. All zeros is
 * one not yet made; the first append makes it. */
struct gp_scratch {
    int descriptor;
    uint64_t length;
    char name[256];
};

int gp_scratch_append(struct gp_scratch *scratch, const void *bytes, size_t length);

/* Safe on many threads at once. */
int gp_scratch_read(const struct gp_scratch *scratch, uint64_t offset, void *bytes, size_t length);
void gp_scratch_close(struct gp_scratch *scratch);
