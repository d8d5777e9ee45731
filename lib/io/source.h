/* The bytes of one input, with gzip undone. A read returns what has arrived and waits for no more,
 * so slow streams are answered as they come. */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>

struct gp_source;

/* "-" is stdin. With `verbatim`, gzip is not looked for. Close the source even if this fails. */
int gp_source_open(struct gp_source **source, const char *path, bool verbatim);
void gp_source_close(struct gp_source *source);

/* The path, or "stdin", for messages. It outlives the source. */
const char *gp_source_name(const struct gp_source *source);

/* Consumes nothing, and waits only while the bytes so far agree with `magic`. */
int gp_source_starts_with(struct gp_source *source, const char *magic, size_t length, bool *does);

/* From here on the bytes are text: no BOM, UTF-8 in place of UTF-16, and every line, the last too,
 * ends in one LF. It fails on the common packed formats that cannot be read. */
int gp_source_expect_text(struct gp_source *source);

/* Appends up to about `wanted` bytes, waiting only for the first. It appends none only at the end.
 * GP_SOURCE_PADDING zero bytes follow the buffer's last. */
enum { GP_SOURCE_PADDING = 64 };
int gp_source_read(struct gp_source *source, struct gp_buffer *buffer, size_t wanted, size_t *got);

/* Drops `parsed` bytes from the front of the buffer, and reads more: at least as much as is left.
 * The padding follows then too. */
int gp_source_refill(struct gp_source *source, struct gp_buffer *buffer, size_t parsed,
                     size_t *got);

/* Puts that padding after a buffer that was filled in another way. */
int gp_source_pad(struct gp_buffer *buffer);

/* Reads until the buffer holds `length` bytes or the input ends. */
int gp_source_fill(struct gp_source *source, struct gp_buffer *buffer, size_t length);

/* Whether a read would return within that time. */
bool gp_source_is_ready(const struct gp_source *source, int milliseconds);

/* A regular file never keeps its reader waiting, as a pipe or a terminal may. */
bool gp_source_is_file(const struct gp_source *source);

/* The bytes still to come if they are known, as in a plain file, and else 0. */
size_t gp_source_size_hint(const struct gp_source *source);

/* Makes a read that waits on another thread fail. */
void gp_source_interrupt(struct gp_source *source);
