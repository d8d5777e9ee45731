/* Cuts text into chunks of whole records, and parses a chunk. Each row first tries a fast path that
 * knows only plain numbers and unquoted fields; the general path defines what is right. */
#include "lib/core/memory.h"
#include "lib/io/survey.h"
#include "lib/io/table.h"
#include "lib/numbers/parse.h"
#include "lib/numbers/scan.h"

#include <stdio.h>

_Static_assert((int)GP_SOURCE_PADDING >= (int)GP_SCAN_PADDING, "the scanner reads past the text");

int gp_text_fill(void *context, void *slot, bool *ended)
{
    struct gp_table *table = context;
    struct gp_chunk *chunk = slot;
    struct gp_buffer *text = &chunk->bytes;
    text->length = 0;
    gp_buffer_append(text, table->carried.bytes, table->carried.length);
    gp_buffer_room(text, GP_SOURCE_PADDING);
    GP_TRY(text->status);
    memset(text->bytes + text->length, 0, GP_SOURCE_PADDING);
    size_t whole = gp_whole_records(text->bytes, text->length, table->text.delimiter);
    while (whole == 0 && text->length <= GP_LONGEST_ROW) {
        size_t got = 0;
        GP_TRY(gp_source_read(table->source, text, GP_CHUNK_BYTES + text->length, &got));
        if (got == 0) {
            whole = text->length; /* nothing, or an open quote for the parser to report */
            break;
        }
        whole = gp_whole_records(text->bytes, text->length, table->text.delimiter);
    }
    *ended = text->length == 0 || table->is_spent;
    chunk->too_long = whole == 0;
    table->is_spent = chunk->too_long;
    table->carried.length = 0;
    gp_buffer_append(&table->carried, text->bytes + whole, whole ? text->length - whole : 0);
    text->length = whole;
    return table->carried.status;
}

struct parser {
    const struct gp_table *table;
    struct gp_chunk *chunk;
    const char *at;
    const char *end;
    bool after_blank;
};

static void note_mark(struct gp_chunk *chunk, char point)
{
    uint64_t *first = point == ',' ? &chunk->marks.comma : &chunk->marks.point;
    *first = *first ? *first : chunk->lines + 1;
}

static int refuse_field(const struct gp_field *field, const char *cause)
{
    return GP_FAIL("%s %s", gp_quote(field->text, field->length).text, cause);
}

static int parse_field(const struct parser *parser, struct gp_field field, double *value)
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

static int take_field(const struct parser *parser, size_t column, const struct gp_field *field,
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
        (fields < layout->columns || (filled > layout->columns && !layout->free_tail))) {
        return GP_FAIL("the row has %zu column%s, but the first data row has %s%zu", fields,
                       gp_plural(fields), layout->free_tail ? "at least " : "", layout->columns);
    }
    return GP_OK;
}

static void commit_row(struct parser *parser, double *row, size_t lines)
{
    struct gp_chunk *chunk = parser->chunk;
    const size_t *first_places = parser->table->text.first_places;
    for (size_t index = 0; first_places && index < parser->table->selection.width; index++) {
        row[index] = row[first_places[index]];
    }
    chunk->origins[chunk->rows++] =
        (struct gp_row_origin){(uint32_t)chunk->lines, parser->after_blank};
    chunk->lines += lines;
    parser->after_blank = false;
}

static int parse_any_record(struct parser *parser, double *row)
{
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

/* The end of a field of text that needs no trimming or unquoting, or null. */
static const char *pass_plain_text(const char *at, char delimiter, bool is_key)
{
    const char *start = at;
    const char other = delimiter == GP_BLANKS ? '\t' : delimiter;
    for (; *at != delimiter && *at != other && *at != '\n'; at++) {
        if (*at == '"' || *at == '#' || *at == '\0') {
            return NULL;
        }
    }
    if (is_key) {
        struct gp_field field = {start, (size_t)(at - start), false};
        gp_field_trim(&field);
        return field.length == (size_t)(at - start) && at > start ? at : NULL;
    }
    return at > start || delimiter != GP_BLANKS ? at : NULL;
}

static inline const char *pass_spaces(const char *at, char delimiter)
{
    while (*at == ' ' || (*at == '\t' && delimiter == GP_BLANKS)) {
        at++;
    }
    return at;
}

/* The start of the next row, or null if this one is not plain. */
static inline const char *parse_plain_row(const struct parser *parser, const char *at, double *row,
                                          bool *saw_point)
{
    const struct gp_text_layout *layout = &parser->table->text;
    const char delimiter = layout->delimiter;
    for (size_t column = 0;; column++) {
        const uint32_t target = layout->targets[column];
        const char *start = pass_spaces(at, delimiter);
        at = target < GP_TARGET_KEY ? gp_scan_number(start, layout->point, &row[target], saw_point)
                                    : pass_plain_text(start, delimiter, target == GP_TARGET_KEY);
        if (!at) {
            return NULL;
        }
        if (column == parser->table->selection.key) {
            parser->chunk->keys[parser->chunk->rows] =
                (struct gp_text){start, (size_t)(at - start)};
        }
        if (column + 1 == layout->columns) {
            at = *at == '\n' ? at : pass_spaces(at, delimiter);
            return *at == '\n' ? at + 1 : NULL;
        }
        if (*at != delimiter && !(*at == '\t' && delimiter == GP_BLANKS)) {
            return NULL;
        }
        at++;
    }
}

/* One bare number a line is the commonest large input, and gets a loop that keeps all in registers.
 */
static void parse_lone_numbers(struct parser *parser, size_t capacity)
{
    struct gp_chunk *chunk = parser->chunk;
    double *values = chunk->values;
    struct gp_row_origin *origins = chunk->origins;
    const char *at = parser->at;
    const char *end = parser->end;
    size_t rows = chunk->rows;
    const size_t line_of_row_zero = chunk->lines - rows;
    bool saw_point = false;
    for (; at < end && rows < capacity; rows++) {
        const char *next = gp_scan_number(at, '.', &values[rows], &saw_point);
        if (!next || *next != '\n') {
            break;
        }
        origins[rows] = (struct gp_row_origin){(uint32_t)(line_of_row_zero + rows), false};
        at = next + 1;
    }
    parser->at = at;
    chunk->rows = rows;
    chunk->lines = line_of_row_zero + rows;
    /* A comma cannot be a decimal mark in such a file unless it is quoted, so the line need not be
     * exact. */
    if (saw_point) {
        note_mark(chunk, '.');
    }
}

static int make_room(const struct gp_table *table, struct gp_chunk *chunk, size_t *capacity)
{
    *capacity = 2 * chunk->rows + 1;
    GP_TRY(GP_RESERVE(chunk->values, chunk->value_capacity, *capacity * table->selection.width));
    GP_TRY(GP_RESERVE(chunk->origins, chunk->origin_capacity, *capacity));
    if (table->selection.key != GP_NO_KEY) {
        GP_TRY(GP_RESERVE(chunk->keys, chunk->key_capacity, *capacity));
    }
    return GP_OK;
}

static int parse_record(struct parser *parser)
{
    const struct gp_table *table = parser->table;
    double *row = parser->chunk->values + parser->chunk->rows * table->selection.width;
    bool saw_point = false;
    const char *next = parse_plain_row(parser, parser->at, row, &saw_point);
    if (!next) {
        return parse_any_record(parser, row);
    }
    if (saw_point) {
        note_mark(parser->chunk, table->text.point);
    }
    parser->at = next;
    commit_row(parser, row, 1);
    return GP_OK;
}

int gp_text_parse(void *context, void *slot)
{
    const struct gp_table *table = context;
    struct gp_chunk *chunk = slot;
    struct parser parser = {table, chunk, chunk->bytes.bytes,
                            chunk->bytes.bytes + chunk->bytes.length, false};
    const bool lone_numbers = table->text.columns == 1 && table->selection.width == 1 &&
                              table->selection.key == GP_NO_KEY && !table->text.comma_is_plain;
    chunk->rows = 0;
    chunk->lines = 0;
    chunk->marks = (struct gp_marks){0};
    snprintf(chunk->failure, sizeof chunk->failure, "%s", chunk->too_long ? GP_ROW_TOO_LONG : "");
    for (size_t capacity = 0; parser.at < parser.end;) {
        if (chunk->rows == capacity) {
            GP_TRY(make_room(table, chunk, &capacity));
        }
        if (parse_record(&parser) != GP_OK) {
            snprintf(chunk->failure, sizeof chunk->failure, "%s", gp_message());
            break;
        }
        if (lone_numbers && !parser.after_blank) {
            parse_lone_numbers(&parser, capacity);
        }
    }
    chunk->ends_blank = parser.after_blank;
    return GP_OK;
}
