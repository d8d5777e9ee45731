/* A text input line by line, for small formats that are not columns. */
#pragma once

#include "lib/io/source.h"

#include <stdint.h>

struct gp_lines {
    const char *name;
    uint64_t number; /* of the line last given, from 1 */
    struct gp_source *source;
    struct gp_buffer text;
    size_t offset;
};

/* Close it even if this fails. */
int gp_lines_open(struct gp_lines *lines, const char *path);

/* The next line, terminated in place of its LF and valid until the next call; null at the end. One
 * longer than GP_LONGEST_ROW, or with a NUL in it, is refused. */
int gp_lines_next(struct gp_lines *lines, char **line);
void gp_lines_close(struct gp_lines *lines);
