/* Cells as the bytes of an output format. */
#pragma once

#include "lib/io/writer.h"

/* Appends rows. `first_row` counts from 0 and is for messages. */
int gp_encode_rows(const struct gp_writer *writer, const union gp_cell *cells, size_t rows,
                   uint64_t first_row, struct gp_buffer *bytes);

/* Formats a numeric cell. The rules of lib/base/numbers/format.h apply to `text`. */
char *gp_format_cell(char *text, union gp_cell cell, enum gp_column_kind kind, int digits);

/* Appends a user's text so that it reads back as one field and as text, in tsv, csv or json. */
void gp_encode_text(struct gp_buffer *bytes, const char *text, enum gp_format format);
