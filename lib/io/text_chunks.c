/* The stages of reading text: cutting it into chunks of whole records, and parsing a chunk. */
#include "lib/base/memory.h"
#include "lib/base/simd.h"
#include "lib/io/table.h"

#include <stdio.h>

_Static_assert((int)GP_SOURCE_PADDING >= (int)GP_BULK_SLACK, "the kernels read past the text");

/* The end of the whole records at the start of a text, which may end anywhere. Only a line with a
 * quote in it can start a record of several lines. */
static const char *end_of_records(const char *text, const char *end,
                                  const struct gp_dialect *dialect)
{
    const struct gp_bulk_kernels *kernels = GP_SIMD_CHOOSE(gp_bulk_kernels);
    end = gp_line_start(end, text);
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
            return at;
        }
        at = cursor.at;
    }
    return end;
}

int gp_text_fill(void *table, void *chunk, bool *ended)
{
    return gp_chunk_claim(table, chunk, gp_piece_bytes, ended);
}

/* The search for the last whole record is done here, on many threads, on the guess that the first
 * line end is not within quotes. */
int gp_text_load(void *context, void *slot)
{
    const struct gp_table *table = context;
    struct gp_chunk *chunk = slot;
    GP_TRY(gp_source_load(table->source, &chunk->piece));
    const char *end = gp_chunk_end(chunk);
    const char *line_end =
        memchr(gp_chunk_start(chunk), '\n', (size_t)(end - gp_chunk_start(chunk)));
    chunk->has_line_end = line_end != NULL;
    if (line_end) {
        chunk->after_first_line = (size_t)(end - line_end - 1);
        chunk->after_records =
            (size_t)(end - end_of_records(line_end + 1, end, &table->text.dialect));
    }
    return GP_OK;
}

/* A record of many pieces is searched for its end only each time that it has doubled, or when the
 * input pauses, since each search starts anew. */
static bool is_worth_searching(const struct gp_table *table, const struct gp_chunk *chunk)
{
    const size_t length = table->pending.length + chunk->piece.bytes.length - chunk->piece.start;
    if (chunk->piece.is_last || length > GP_LONGEST_ROW || table->scanned == 0) {
        return true;
    }
    return chunk->has_line_end && (chunk->piece.is_short || length >= 2 * table->scanned);
}

int gp_text_join(void *context, void *slot)
{
    struct gp_table *table = context;
    struct gp_chunk *chunk = slot;
    const struct gp_dialect *dialect = &table->text.dialect;
    GP_TRY(gp_source_join(table->source, &chunk->piece));
    chunk->too_long = false;
    if (!is_worth_searching(table, chunk)) {
        return gp_chunk_cut(table, chunk, gp_chunk_start(chunk));
    }
    GP_TRY(gp_chunk_take_pending(table, chunk));
    const char *text = gp_chunk_start(chunk);
    const char *end = gp_chunk_end(chunk);
    const char *second_line = end - (chunk->has_line_end ? chunk->after_first_line : 0);
    /* The last chunk may have an open quote, for the parser to report. */
    if (!chunk->piece.is_last) {
        end = chunk->has_line_end && end_of_records(text, second_line, dialect) == second_line
                  ? end - chunk->after_records
                  : end_of_records(text, end, dialect);
    }
    GP_TRY(gp_chunk_cut(table, chunk, end));
    chunk->too_long = end == text && table->pending.length > GP_LONGEST_ROW;
    table->pending.length = chunk->too_long ? 0 : table->pending.length;
    table->scanned = table->pending.length > gp_piece_bytes ? table->pending.length : 0;
    return GP_OK;
}

int gp_text_parse(void *context, void *slot)
{
    const struct gp_table *table = context;
    struct gp_chunk *chunk = slot;
    struct gp_parser parser = {table, chunk, gp_chunk_start(chunk), gp_chunk_end(chunk), false};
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
