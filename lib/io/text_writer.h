/* Text on its way to stdout, or to a file that appears whole or not at all. A failure is
 * remembered, so a series of writes needs one check, that of gp_melt_sink_close. */
#ifndef GP_IO_TEXT_WRITER_H
#define GP_IO_TEXT_WRITER_H

#include "lib/base/buffer.h"

#include <limits.h>

struct gp_melt_sink {
    int descriptor;
    int status;
    struct gp_buffer text;
    char path[PATH_MAX];
    char temporary[PATH_MAX]; /* empty for stdout */
};

void gp_melt_sink_stdout(struct gp_melt_sink *sink);
void gp_melt_sink_file(struct gp_melt_sink *sink, const char *directory, const char *name);

void gp_melt_put(struct gp_melt_sink *sink, const char *format, ...) GP_PRINTF(2);

/* A line of exact numbers, parted by blanks, after `prefix`. */
void gp_melt_put_row(struct gp_melt_sink *sink, const char *prefix, const double *values,
                     size_t count);

/* A line for each value; `digits` is as for gp_format_real. */
void gp_melt_put_column(struct gp_melt_sink *sink, const double *values, size_t count, int digits);

int gp_melt_sink_close(struct gp_melt_sink *sink);

/* Makes the directory if it is missing, and checks that files can be made in it. */
int gp_melt_prepare_directory(const char *directory);

#endif
