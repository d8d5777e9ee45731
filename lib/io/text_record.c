/* Cuts text into chunks of whole records, and parses a record in any form. */
#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/simd.h"
#include "lib/io/bulk.h"
#include "lib/io/shape.h"
#include "lib/io/text_parser.h"

#include <stdio.h>

_Static_assert((int)GP_SOURCE_PADDING >= (int)GP_BULK_SLACK, "the kernels read past the text");

static const char *start_of_line(const char *at, const char *earliest)
{
    const char *line_end = memrchr(earliest, '\n', (size_t)(at - earliest));
    return line_end ? line_end + 1 : earliest;
}

/* The length of the whole records at the start of a chunk's text, which may end anywhere. Only a
 * line with a quote in it can start a record of several lines. */
static size_t whole_records(const struct gp_buffer *buffer, char delimiter)
{
    const char *text = buffer->bytes + GP_BULK_LEAD;
    const char *end = start_of_line(buffer->bytes + buffer->length, text);
    const char *at = text;
    for (const char *quote; (quote = memchr(at, '"', (size_t)(end - at)));) {
        at = start_of_line(quote, at);
        at = start_of_line(
            at + GP_SIMD_CHOOSE(gp_bulk_kernels)->plain_length(at, (size_t)(end - at), delimiter),
            at);
        if (at == end) {
            break;
        }
        struct gp_cursor cursor = gp_record_start(at, end, delimiter);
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
    gp_buffer_room(text, GP_SOURCE_PADDING);
    GP_TRY(text->status);
    memset(text->bytes + text->length, 0, GP_SOURCE_PADDING);
    return GP_OK;
}

int gp_text_fill(void *context, void *slot, bool *ended)
{
    struct gp_table *table = context;
    struct gp_chunk *chunk = slot;
    struct gp_buffer *text = &chunk->bytes;
    GP_TRY(start_chunk(table, text));
    size_t length = table->pending.length;
    size_t whole = whole_records(text, table->text.delimiter);
    while (whole == 0 && length <= GP_LONGEST_ROW) {
        size_t got = 0;
        GP_TRY(gp_source_read(table->source, text, GP_CHUNK_BYTES + length, &got));
        if (got == 0) {
            whole = length; /* nothing, or an open quote for the parser to report */
            break;
        }
        length += got;
        whole = whole_records(text, table->text.delimiter);
    }
    *ended = length == 0 || table->has_failed;
    chunk->too_long = whole == 0;
    table->has_failed = chunk->too_long;
    table->pending.length = 0;
    text->length = GP_BULK_LEAD + whole;
    gp_buffer_append(&table->pending, text->bytes + text->length, whole ? length - whole : 0);
    return table->pending.status;
}

static void note_mark(struct gp_chunk *chunk, char point)
{
    uint64_t *first = point == ',' ? &chunk->marks.comma : &chunk->marks.point;
    *first = *first ? *first : chunk->lines + 1;
}

static int refuse_field(const struct gp_field *field, const char *cause)
{
    return GP_FAIL("%s %s", gp_quote(field->text, field->length).text, cause);
}

static int parse_field(const struct gp_parser *parser, struct gp_field field, double *value)
{
    const struct gp_text_layout *layout = &parser->table->text;
    if (field.quoted) {
        gp_field_trim(&field);
    }
    const bool has_comma = memchr(field.text, ',', field.length) != NULL;
    const bool has_point = memchr(field.text, '.', field.length) != NULL;
    const enum gp_parsed parsed =
        gp_parse_real(field.text, field.length, has_comma ? ',' : '.', value);
    if (parsed == GP_PARSED_TEXT) {
        return refuse_field(&field, "is not a number");
    }
    if (parsed == GP_PARSED_OVERFLOW) {
        return refuse_field(&field, "is too large for a double");
    }
    if (has_point && layout->decimal_comma) {
        return refuse_field(&field, "is not a number with --decimal-comma");
    }
    if (has_comma && !layout->comma_is_plain && !field.quoted) {
        return refuse_field(&field, "may be two columns (-d ,) or one number (--decimal-comma)");
    }
    if (has_comma && !layout->never_thousands && gp_could_be_thousands(field.text, field.length)) {
        return refuse_field(
            &field,
            "may be in thousands (remove the comma) or have a decimal comma (--decimal-comma)");
    }
    if (has_comma || has_point) {
        note_mark(parser->chunk, has_comma ? ',' : '.');
    }
    return GP_OK;
}

static int take_field(const struct gp_parser *parser, size_t column, const struct gp_field *field,
                      double *row)
{
    const uint32_t target = parser->table->text.targets[column];
    if (target < GP_TARGET_KEY && parse_field(parser, *field, &row[target]) != GP_OK) {
        return GP_FAIL("column %zu: %s", column + 1, gp_message());
    }
    if (column == parser->table->selection.key) {
        struct gp_chunk *chunk = parser->chunk;
        char *in_place = chunk->bytes.bytes + (field->text - chunk->bytes.bytes);
        chunk->keys[chunk->rows] = (struct gp_text){in_place, gp_field_copy(field, in_place)};
        if (memchr(in_place, '\0', field->length)) {
            return GP_FAIL("column %zu: the key holds a NUL byte", column + 1);
        }
    }
    return GP_OK;
}

static int check_shape(const struct gp_text_layout *layout, struct gp_cursor cursor, bool *is_row)
{
    size_t fields = 0;
    size_t filled = 0;
    struct gp_field field;
    while (gp_record_next(&cursor, &field)) {
        fields++;
        filled = field.length > 0 || (field.quoted && layout->columns == 1) ? fields : filled;
    }
    *is_row = filled > 0;
    if (cursor.unclosed) {
        return GP_FAIL("a quote is never closed");
    }
    if (filled > 0 &&
        (fields < layout->columns || (filled > layout->columns && !layout->variable_tail))) {
        return GP_FAIL("the row has %zu column%s, but the first data row has %s%zu", fields,
                       gp_plural(fields), layout->variable_tail ? "at least " : "",
                       layout->columns);
    }
    return GP_OK;
}

static void commit_row(struct gp_parser *parser, double *row, size_t lines)
{
    struct gp_chunk *chunk = parser->chunk;
    const size_t *first_copies = parser->table->text.first_copies;
    for (size_t index = 0; first_copies && index < parser->table->selection.width; index++) {
        row[index] = row[first_copies[index]];
    }
    chunk->origins[chunk->rows++] =
        (struct gp_row_origin){(uint32_t)chunk->lines, parser->after_blank};
    chunk->lines += lines;
    parser->after_blank = false;
}

int gp_parse_record(struct gp_parser *parser)
{
    double *row = parser->chunk->values + parser->chunk->rows * parser->table->selection.width;
    const struct gp_text_layout *layout = &parser->table->text;
    struct gp_cursor cursor = gp_record_start(parser->at, parser->end, layout->delimiter);
    const bool is_comment = cursor.finished;
    bool is_row = false;
    GP_TRY(check_shape(layout, cursor, &is_row));
    struct gp_field field;
    for (size_t column = 0; is_row && column < layout->columns; column++) {
        gp_record_next(&cursor, &field);
        GP_TRY(take_field(parser, column, &field, row));
    }
    gp_record_skip(&cursor);
    parser->at = cursor.at;
    if (is_row) {
        commit_row(parser, row, cursor.lines);
    } else {
        parser->chunk->lines += cursor.lines;
        parser->after_blank = parser->after_blank || !is_comment;
    }
    return GP_OK;
}

int gp_parser_make_room(const struct gp_parser *parser, size_t rows)
{
    const struct gp_selection *selection = &parser->table->selection;
    struct gp_chunk *chunk = parser->chunk;
    const size_t capacity = chunk->rows + rows;
    GP_TRY(GP_RESERVE(chunk->values, chunk->value_capacity,
                      capacity * selection->width + GP_BULK_SLACK));
    GP_TRY(GP_RESERVE(chunk->origins, chunk->origin_capacity, capacity));
    return selection->key == GP_NO_KEY ? GP_OK
                                       : GP_RESERVE(chunk->keys, chunk->key_capacity, capacity);
}

static bool ends_in_total(const char *text, const char *end, char delimiter)
{
    static const char *const labels[] = {"total", "totals", "total:", "grand total", "sum"};
    const char *last = end;
    while (last > text && (last[-1] == '\n' || last[-1] == delimiter)) {
        last--;
    }
    struct gp_field field = {"", 0, false};
    if (last > text) {
        struct gp_cursor cursor = gp_record_start(start_of_line(last, text), end, delimiter);
        gp_record_next(&cursor, &field);
    }
    for (size_t index = 0; index < GP_COUNT_OF(labels); index++) {
        if (gp_is_word(field.text, field.length, labels[index])) {
            return true;
        }
    }
    return false;
}

int gp_text_parse(void *context, void *slot)
{
    struct gp_chunk *chunk = slot;
    struct gp_parser parser = {context, chunk, chunk->bytes.bytes + GP_BULK_LEAD,
                               chunk->bytes.bytes + chunk->bytes.length, false};
    chunk->ends_in_total = ends_in_total(parser.at, parser.end, parser.table->text.delimiter);
    chunk->rows = 0;
    chunk->lines = 0;
    chunk->marks = (struct gp_decimal_marks){0};
    snprintf(chunk->failure, sizeof chunk->failure, "%s", chunk->too_long ? GP_ROW_TOO_LONG : "");
    while (parser.at < parser.end) {
        if (gp_parse_block(&parser) != GP_OK) {
            snprintf(chunk->failure, sizeof chunk->failure, "%s", gp_message());
            break;
        }
    }
    chunk->ends_blank = parser.after_blank;
    return GP_OK;
}
