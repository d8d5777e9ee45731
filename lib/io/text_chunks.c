/* The two stages of reading text: cutting it into chunks of whole records, and parsing a chunk. */
#include "lib/base/memory.h"
#include "lib/base/simd.h"
#include "lib/io/table.h"

#include <stdio.h>

_Static_assert((int)GP_SOURCE_PADDING >= (int)GP_BULK_SLACK, "the kernels read past the text");

/* The length of the whole records at the start of a chunk's text, which may end anywhere. Only a
 * line with a quote in it can start a record of several lines. */
static size_t whole_records(const struct gp_chunk *chunk, const struct gp_dialect *dialect)
{
    const struct gp_bulk_kernels *kernels = GP_SIMD_CHOOSE(gp_bulk_kernels);
    const char *text = gp_chunk_text(chunk);
    const char *end = gp_line_start(chunk->bytes.bytes + chunk->bytes.length, text);
    const char *at = text;
    for (const char *quote; (quote = memchr(at, '"', (size_t)(end - at)));) {
        at = gp_line_start(quote, at);
        at = gp_line_start(at + kernels->plain_length(at, (size_t)(end - at), dialect->delimiter),
                           at);
        if (at == end) {
            break;
        }
        struct gp_cursor cursor = gp_record_start(at, end, dialect);
        gp_record_skip(&cursor);
        if (cursor.unclosed) {
            return (size_t)(at - text);
        }
        at = cursor.at;
    }
    return (size_t)(end - text);
}

/* A chunk's text stands between line ends and zeros, which the kernels may read. */
static int start_chunk(const struct gp_table *table, struct gp_buffer *text)
{
    char lead[GP_BULK_LEAD];
    memset(lead, '\n', sizeof lead);
    text->length = 0;
    gp_buffer_append(text, lead, sizeof lead);
    gp_buffer_append(text, table->pending.bytes, table->pending.length);
    return gp_source_pad(text);
}

int gp_text_fill(void *context, void *slot, bool *ended)
{
    struct gp_table *table = context;
    struct gp_chunk *chunk = slot;
    struct gp_buffer *text = &chunk->bytes;
    GP_TRY(start_chunk(table, text));
    size_t length = table->pending.length;
    size_t whole = whole_records(chunk, &table->text.dialect);
    while (whole == 0 && length <= GP_LONGEST_ROW) {
        size_t got = 0;
        GP_TRY(gp_source_read(table->source, text, GP_CHUNK_BYTES + length, &got));
        if (got == 0) {
            whole = length; /* nothing, or an open quote for the parser to report */
            break;
        }
        length += got;
        whole = whole_records(chunk, &table->text.dialect);
    }
    *ended = length == 0 || table->has_failed;
    chunk->too_long = whole == 0;
    table->has_failed = chunk->too_long;
    table->pending.length = 0;
    text->length = GP_BULK_LEAD + whole;
    gp_buffer_append(&table->pending, text->bytes + text->length, whole ? length - whole : 0);
    return table->pending.status;
}

int gp_text_parse(void *context, void *slot)
{
    const struct gp_table *table = context;
    struct gp_chunk *chunk = slot;
    struct gp_parser parser = {table, chunk, gp_chunk_text(chunk),
                               chunk->bytes.bytes + chunk->bytes.length, false};
    free(chunk->left_out_lines);
    GP_TRY(GP_ALLOCATE(chunk->left_out_lines, table->text.left_out_count));
    gp_scan_chunk(table, chunk);
    chunk->rows = 0;
    chunk->lines = 0;
    snprintf(chunk->failure, sizeof chunk->failure, "%s", chunk->too_long ? GP_ROW_TOO_LONG : "");
    while (parser.at < parser.end) {
        if (gp_parse_block(&parser) != GP_OK) {
            snprintf(chunk->failure, sizeof chunk->failure, "%s", gp_message());
            break;
        }
    }
    gp_mark_missing(&table->text.dialect, table->type, chunk->values,
                    chunk->rows * table->selection.width);
    chunk->ends_blank = parser.after_blank;
    return GP_OK;
}
