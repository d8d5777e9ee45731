/* The bytes of one input, with gzip undone. A read returns what has arrived and waits for no more,
 * so slow streams are answered as they come. */
#pragma once

#include "lib/io/gzip.h"

struct gp_source;

/* How much is read at a time. Tests lower it, so that small inputs come in many pieces. */
extern size_t gp_piece_bytes;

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

/* For a pipeline, a read comes in three steps, of which the costly one runs on many threads. */
struct gp_piece {
    struct gp_buffer bytes;
    size_t start;  /* the bytes before it are the caller's, who sets it before the claim */
    bool is_short; /* nothing more had arrived */
    bool is_last;  /* it is empty, but for the line end that the text may have lacked */

    /* What is left to load: a range of the file, or blocks. */
    uint64_t offset;
    size_t length;
    struct gp_bgzf_blocks blocks;
    bool starts_with_lf; /* these two are of the text before its line ends were changed */
    char last_byte;
};

/* Takes the next `wanted` bytes or so, waiting only for the first. No plain read may follow. */
int gp_source_claim(struct gp_source *source, struct gp_piece *piece, size_t wanted);

/* Safe on many threads at once. The padding follows the bytes. */
int gp_source_load(const struct gp_source *source, struct gp_piece *piece);

/* In the order of the claims: mends a line end that two pieces share, or that the last lacks. */
int gp_source_join(struct gp_source *source, struct gp_piece *piece);

void gp_piece_free(struct gp_piece *piece);

/* Damage in gzip may garble the text long before the checksum at the end tells of it. So before
 * blaming a row, call this: it inflates a named file afresh, for a second or so, and fails if the
 * stream does. */
int gp_source_check_gzip(const struct gp_source *source);

/* Whether it is gzip that only one thread can inflate. Valid until the first claim. */
bool gp_source_is_serial(const struct gp_source *source);

/* Whether a read would return within that time. */
bool gp_source_is_ready(const struct gp_source *source, int milliseconds);

/* A regular file never keeps its reader waiting, as a pipe or a terminal may. */
bool gp_source_is_file(const struct gp_source *source);

/* The bytes still to come if they are known, as in a plain file, and else 0. */
size_t gp_source_size_hint(const struct gp_source *source);

/* Makes a read that waits on another thread fail. */
void gp_source_interrupt(struct gp_source *source);
