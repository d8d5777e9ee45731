/* Checked operations on file descriptors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `name` is for the message. */
int gp_write_all(int descriptor, const char *name, const void *bytes, size_t length);
int gp_write_stdout(const void *bytes, size_t length);

/* A default pipe of 64 kB halves the speed of a pipeline. Other files are left alone. */
void gp_enlarge_pipe(int descriptor);

/* A file, pipe or terminal that is being read. */
struct gp_input_file {
    const char *name; /* the path, or "stdin" */
    int descriptor;
    bool is_regular;
    bool has_ended;      /* a terminal would give more after its end */
    uint64_t bytes_left; /* of a regular file, as long as it was when opened; else 0 */
    bool is_interrupted; /* accessed atomically: another thread sets it to make a read fail */
};

/* "-" is stdin. */
int gp_input_open(struct gp_input_file *file, const char *path);

/* Waits for at least one byte, and gives none only at the end. */
int gp_input_read(struct gp_input_file *file, char *bytes, size_t wanted, size_t *got);

/* Whether a read would return within that time. */
bool gp_input_is_ready(const struct gp_input_file *file, int milliseconds);

/* Reads exactly `length` bytes. Safe on many threads at once. */
int gp_read_at(int descriptor, const char *name, uint64_t offset, void *bytes, size_t length);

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
