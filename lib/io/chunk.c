/* A piece of the source ends anywhere. A chunk is made of it by adding what the piece before left
 * pending, and cutting off what is not a whole record or row. */
#include "lib/base/memory.h"
#include "lib/io/table.h"

/* Most pending bytes fit before a piece, which then need not be moved. */
enum { HEADROOM = 4096 };

int gp_chunk_claim(struct gp_table *table, struct gp_chunk *chunk, size_t wanted, bool *ended)
{
    struct gp_piece *piece = &chunk->piece;
    *ended = table->has_ended;
    if (*ended) {
        return GP_OK;
    }
    piece->start = HEADROOM;
    if (table->chunks_claimed++ == 0 && table->pending.length > 0) {
        gp_buffer_room(&piece->bytes, HEADROOM);
        piece->bytes.length = HEADROOM;
        piece->is_short = true;
        return piece->bytes.status;
    }
    GP_TRY(gp_source_claim(table->source, piece, wanted));
    table->has_ended = piece->is_last;
    return GP_OK;
}

int gp_chunk_take_pending(struct gp_table *table, struct gp_chunk *chunk)
{
    struct gp_piece *piece = &chunk->piece;
    const size_t held = table->pending.length;
    if (GP_BULK_LEAD + held > piece->start) {
        const size_t shift = GP_BULK_LEAD + held - piece->start;
        gp_buffer_room(&piece->bytes, shift + GP_SOURCE_PADDING);
        GP_TRY(piece->bytes.status);
        memmove(gp_chunk_start(chunk) + shift, gp_chunk_start(chunk),
                piece->bytes.length - piece->start + GP_SOURCE_PADDING);
        piece->start += shift;
        piece->bytes.length += shift;
    }
    piece->start -= held;
    if (held > 0) {
        memcpy(gp_chunk_start(chunk), table->pending.bytes, held);
    }
    memset(gp_chunk_start(chunk) - GP_BULK_LEAD, '\n', GP_BULK_LEAD);
    table->pending.length = 0;
    return GP_OK;
}

int gp_chunk_cut(struct gp_table *table, struct gp_chunk *chunk, const char *end)
{
    const size_t rest = (size_t)(gp_chunk_end(chunk) - end);
    gp_buffer_append(&table->pending, end, rest);
    chunk->piece.bytes.length -= rest;
    return table->pending.status;
}

void gp_chunk_release(void *slot)
{
    struct gp_chunk *chunk = slot;
    gp_piece_free(&chunk->piece);
    gp_buffer_free(&chunk->digits);
    free(chunk->values);
    free(chunk->origins);
    free(chunk->texts);
    free(chunk->left_out_lines);
    free(chunk->offsets);
    free(chunk->fields);
}
