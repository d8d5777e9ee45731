/* A gzip stream (RFC 1952): a series of members. Those of BGZF, the gzip of bgzip and htslib, are
 * blocks that state their own size, and so can be cut out and inflated on any thread. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/io/files.h"
#include "lib/io/inflate.h"

/* To start one, set `file` and put the bytes already read from it in `input`. */
struct gp_gzip {
    struct gp_input_file *file;
    struct gp_buffer input;
    size_t used; /* of the input */
    struct gp_inflater *inflater;
    bool is_in_member;
    bool may_have_output; /* the last read had no room for more */
    bool is_bgzf;         /* so far as the last member shows */
    bool member_is_empty;
    bool has_ended;
};

/* Whole BGZF blocks, not yet inflated. All zeros is none. */
struct gp_bgzf_blocks {
    struct gp_buffer bytes;
    struct gp_inflater *inflater;
};

/* Appends up to `wanted` bytes to `output`, waiting only for the first. If `blocks` is not null, it
 * may instead put blocks there that hold about as many. It does neither only at the end. */
int gp_gzip_read(struct gp_gzip *gzip, size_t wanted, struct gp_buffer *output,
                 struct gp_bgzf_blocks *blocks);

/* Whether a read would return within that time. */
bool gp_gzip_is_ready(const struct gp_gzip *gzip, int milliseconds);

/* It notes if BGZF has ended without its last, empty block. */
void gp_gzip_close(struct gp_gzip *gzip);

/* Appends what the blocks hold to `output`, and empties them. `name` is for the message. */
int gp_bgzf_inflate(struct gp_bgzf_blocks *blocks, const char *name, struct gp_buffer *output);
void gp_bgzf_free(struct gp_bgzf_blocks *blocks);
