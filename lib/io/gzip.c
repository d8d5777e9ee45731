#include "lib/io/gzip.h"

#include "lib/base/log.h"
#include "lib/base/text.h"

#include <string.h>

enum {
    READ_BYTES = 1 << 17,
    FIXED_HEADER = 10,
    LONGEST_HEADER = 1 << 20,
    TRAILER = 8,
    LARGEST_BLOCK = 1 << 16 /* packed or inflated */
};

enum { HAS_CHECKSUM = 2, HAS_EXTRA = 4, HAS_NAME = 8, HAS_COMMENT = 16, RESERVED_FLAGS = 0xe0 };

struct header {
    size_t length; /* 0 if more bytes are needed */
    bool is_damaged;
    bool is_bgzf;
    size_t block_size; /* of the whole member, if it states a possible one; else 0 */
};

static uint32_t little_endian(const char *bytes, size_t count)
{
    uint32_t value = 0;
    memcpy(&value, bytes, count);
    return value;
}

static struct header parse_header(const char *bytes, size_t length)
{
    struct header header = {0};
    const int flags = length > 3 ? bytes[3] : 0;
    header.is_damaged =
        memcmp(bytes, "\x1f\x8b\x08", length < 3 ? length : 3) != 0 || (flags & RESERVED_FLAGS);
    size_t end = FIXED_HEADER;
    if (flags & HAS_EXTRA) {
        end += 2 + (length >= end + 2 ? little_endian(bytes + end, 2) : 0);
        header.is_bgzf = end <= length && end >= 18 && memcmp(bytes + 12, "BC\2\0", 4) == 0;
    }
    for (int text = HAS_NAME; text <= HAS_COMMENT; text *= 2) {
        if (flags & text) {
            end += 1 + (end < length ? strnlen(bytes + end, length - end) : 0);
        }
    }
    if (flags & HAS_CHECKSUM) {
        header.is_damaged |= end + 2 <= length &&
                             little_endian(bytes + end, 2) != (gp_digest(0, bytes, end) & 0xffff);
        end += 2;
    }
    const size_t stated = header.is_bgzf ? little_endian(bytes + 16, 2) + 1 : 0;
    header.block_size = stated > end + TRAILER ? stated : 0;
    header.length = end <= length ? end : 0;
    header.is_damaged |= end > LONGEST_HEADER;
    return header;
}

static size_t inflated_size(const char *block, size_t block_size)
{
    return little_endian(block + block_size - 4, 4);
}

static int refuse_damage(const char *name)
{
    return GP_FAIL("%s: the gzip stream is damaged", name);
}

/* One call of gp_gzip_read. */
struct request {
    struct gp_buffer *output;
    struct gp_bgzf_blocks *blocks;
    size_t left;
    bool has_inflated;
    bool has_blocks;
    bool is_over;
};

/* Reads more input. What has been got so far is returned before any wait, and before an error. */
static int refill(struct gp_gzip *gzip, struct request *request)
{
    struct gp_buffer *input = &gzip->input;
    const bool has_result = request->has_inflated || request->has_blocks;
    if (has_result && (gzip->file->has_ended || !gp_input_is_ready(gzip->file, 0))) {
        request->is_over = true;
        return GP_OK;
    }
    input->length -= gzip->used;
    memmove(input->bytes, input->bytes + gzip->used, input->length);
    gzip->used = 0;
    if (gzip->file->has_ended) {
        if (gzip->is_in_member || input->length > 0) {
            return GP_FAIL("%s: the gzip stream is cut short", gzip->file->name);
        }
        gzip->has_ended = request->is_over = true;
        return GP_OK;
    }
    size_t got = 0;
    char *room = gp_buffer_room(input, READ_BYTES);
    GP_TRY(room ? gp_input_read(gzip->file, room, READ_BYTES, &got) : input->status);
    input->length += got;
    return GP_OK;
}

static int take_block(struct gp_gzip *gzip, struct request *request, size_t block_size)
{
    const char *block = gzip->input.bytes + gzip->used;
    const size_t size = inflated_size(block, block_size);
    const size_t cost = size > block_size ? size : block_size;
    gp_buffer_append(&request->blocks->bytes, block, block_size);
    gzip->used += block_size;
    gzip->member_is_empty = size == 0;
    request->left -= cost < request->left ? cost : request->left;
    request->has_blocks = true;
    return request->blocks->bytes.status;
}

static int start_member(struct gp_gzip *gzip, struct request *request)
{
    /* Tapes and some archivers pad with zeros. */
    while (gzip->used < gzip->input.length && gzip->input.bytes[gzip->used] == 0) {
        gzip->used++;
    }
    const char *member = gzip->input.bytes + gzip->used;
    const size_t held = gzip->input.length - gzip->used;
    const struct header header = parse_header(member, held);
    const size_t block_size = request->blocks ? header.block_size : 0;
    if (!header.is_damaged && (!header.length || (held < block_size && !gzip->file->has_ended))) {
        return refill(gzip, request);
    }
    const bool is_block = !header.is_damaged && block_size > 0 && block_size <= held &&
                          inflated_size(member, block_size) <= LARGEST_BLOCK;
    /* A read gives inflated bytes or blocks, and never both. */
    if (is_block ? request->has_inflated
                 : request->has_blocks || (header.is_damaged && request->has_inflated)) {
        request->is_over = true;
        return GP_OK;
    }
    if (header.is_damaged) {
        return refuse_damage(gzip->file->name);
    }
    gzip->is_bgzf = header.is_bgzf;
    if (is_block) {
        return take_block(gzip, request, block_size);
    }
    gzip->used += header.length;
    gzip->is_in_member = gzip->member_is_empty = true;
    return gp_inflater_start(&gzip->inflater);
}

static int inflate_member(struct gp_gzip *gzip, struct request *request)
{
    if (gzip->used == gzip->input.length && !gzip->may_have_output) {
        return refill(gzip, request);
    }
    struct gp_inflate_span span = {
        gzip->input.bytes + gzip->used, (uint32_t)(gzip->input.length - gzip->used),
        gp_buffer_room(request->output, request->left), (uint32_t)request->left};
    GP_TRY(request->output->status);
    const enum gp_inflated outcome = gp_inflate(gzip->inflater, &span);
    const size_t got = request->left - span.output_left;
    gzip->used = gzip->input.length - span.input_left;
    gzip->is_in_member = outcome == GP_MEMBER_GOES_ON;
    gzip->may_have_output = gzip->is_in_member && span.output_left == 0;
    gzip->member_is_empty &= got == 0;
    request->output->length += got;
    request->left -= got;
    request->has_inflated |= got > 0;
    return outcome == GP_MEMBER_DAMAGED ? refuse_damage(gzip->file->name) : GP_OK;
}

int gp_gzip_read(struct gp_gzip *gzip, size_t wanted, struct gp_buffer *output,
                 struct gp_bgzf_blocks *blocks)
{
    struct request request = {output, blocks, .left = wanted};
    while (request.left > 0 && !request.is_over) {
        GP_TRY((gzip->is_in_member ? inflate_member : start_member)(gzip, &request));
    }
    return GP_OK;
}

bool gp_gzip_is_ready(const struct gp_gzip *gzip, int milliseconds)
{
    return gzip->may_have_output || gp_input_is_ready(gzip->file, milliseconds);
}

void gp_gzip_close(struct gp_gzip *gzip)
{
    if (gzip->has_ended && gzip->is_bgzf && !gzip->member_is_empty) {
        gp_note("%s: the block that ends a BGZF file is missing, so it may be cut short",
                gzip->file->name);
    }
    gp_buffer_free(&gzip->input);
    gp_inflater_free(gzip->inflater);
}

int gp_bgzf_inflate(struct gp_bgzf_blocks *blocks, const char *name, struct gp_buffer *output)
{
    const size_t length = blocks->bytes.length;
    blocks->bytes.length = 0;
    for (size_t offset = 0; offset < length;) {
        char *block = blocks->bytes.bytes + offset;
        const struct header header = parse_header(block, length - offset);
        const size_t size = inflated_size(block, header.block_size);
        /* With a byte to spare, the inflater goes on to the trailer. */
        struct gp_inflate_span span = {block + header.length,
                                       (uint32_t)(header.block_size - header.length),
                                       gp_buffer_room(output, size + 1), (uint32_t)size + 1};
        GP_TRY(output->status);
        GP_TRY(gp_inflater_start(&blocks->inflater));
        if (gp_inflate(blocks->inflater, &span) != GP_MEMBER_ENDED || span.input_left > 0) {
            return refuse_damage(name);
        }
        output->length += size;
        offset += header.block_size;
    }
    return GP_OK;
}

void gp_bgzf_free(struct gp_bgzf_blocks *blocks)
{
    gp_buffer_free(&blocks->bytes);
    gp_inflater_free(blocks->inflater);
}
