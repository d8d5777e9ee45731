/* Buffered free-form text, such as a model or restart file, written to stdout or atomically to a
 * file. The first failure is remembered, so only gp_text_writer_close needs a check. */
#pragma once

#include "lib/base/buffer.h"

#include <limits.h>
#include <stdbool.h>

struct gp_text_writer {
    int descriptor;
    int status;
    struct gp_buffer text;
    char path[PATH_MAX];
    char temporary[PATH_MAX]; /* empty for stdout */
    bool is_nameless;         /* until it is whole; `temporary` is then its link in /proc */
};

void gp_text_writer_stdout(struct gp_text_writer *writer);
void gp_text_writer_file(struct gp_text_writer *writer, const char *directory, const char *name);

void gp_text_writer_print(struct gp_text_writer *writer, const char *format, ...) GP_PRINTF(2);

/* A row-major matrix, one row to a line, with blanks between the numbers. `digits` is as for
 * gp_format_real. */
void gp_text_writer_matrix(struct gp_text_writer *writer, const double *values, size_t rows,
                           size_t columns, int digits);

/* `prefix`, then one such row in full precision. */
void gp_text_writer_row(struct gp_text_writer *writer, const char *prefix, const double *values,
                        size_t count);

int gp_text_writer_close(struct gp_text_writer *writer);

/* Makes the directory if it is missing, and checks that files can be made in it. */
int gp_prepare_directory(const char *directory);
