#include "lib/io/fields.h"

#include <string.h>

const char *gp_comment_text(const struct gp_dialect *dialect, const char *line)
{
    while (gp_is_blank(*line)) {
        line++;
    }
    return gp_starts_comment(dialect, line) ? line + 1 : NULL;
}

static void finish_line(struct gp_cursor *cursor, const char *at)
{
    cursor->at = (const char *)memchr(at, '\n', (size_t)(cursor->end - at)) + 1;
    cursor->lines++;
    cursor->finished = true;
}

struct gp_cursor gp_record_start(const char *at, const char *end, const struct gp_dialect *dialect)
{
    struct gp_cursor cursor = {.at = at, .end = end, .dialect = *dialect};
    if (gp_comment_text(dialect, at)) {
        finish_line(&cursor, at);
    }
    return cursor;
}

static bool separates(char character, char delimiter)
{
    return character == delimiter || (delimiter == GP_BLANKS && character == '\t');
}

static const char *skip_padding(const char *at, char delimiter)
{
    while (*at == ' ' || (*at == '\t' && delimiter != '\t')) {
        at++;
    }
    return at;
}

/* Whether `at` is in the row's last field. While the number of columns is unknown, a delimiter with
 * a space after it is taken for the punctuation of a comment. */
static bool in_last_field(const struct gp_cursor *cursor, const char *at)
{
    const struct gp_dialect *dialect = &cursor->dialect;
    while (*at != '\n' && (*at != dialect->delimiter || (!dialect->columns && at[1] == ' '))) {
        at++;
    }
    return *at == '\n' || cursor->column + 1 == dialect->columns;
}

/* Whether a comment starts at `at`, in the field from `start`. It needs a blank before it. Between
 * other delimiters than blanks a field may hold both, as "Apt #4" does, so more is asked there. */
static bool starts_trailing_comment(const struct gp_cursor *cursor, const char *start,
                                    const char *at)
{
    const struct gp_dialect *dialect = &cursor->dialect;
    if (!gp_starts_comment(dialect, at) || !gp_is_blank(at[-1])) {
        return false;
    }
    if (dialect->delimiter == GP_BLANKS ||
        (dialect->columns && cursor->column >= dialect->columns)) {
        return true;
    }
    const bool between_blanks = gp_is_blank(at[1]) && at[1] != dialect->delimiter;
    if (at[-1] == dialect->delimiter) {
        return !dialect->columns && in_last_field(cursor, at);
    }
    const struct gp_text before = {start, (size_t)(at - start)};
    const enum gp_field_kind kind = gp_parse_value(dialect, before).kind;
    const bool after_value = *start == '"' || (kind < GP_FIELD_MALFORMED && kind != GP_FIELD_EMPTY);
    return ((after_value || between_blanks) && in_last_field(cursor, at)) ||
           (after_value && between_blanks && !dialect->columns);
}

static inline bool ends_line(const struct gp_cursor *cursor, const char *start, const char *at)
{
    return *at == '\n' ||
           (*at == cursor->dialect.comment && starts_trailing_comment(cursor, start, at));
}

const char *gp_closing_quote(const char *opening, const char *end)
{
    for (const char *at = opening + 1; at < end; at++) {
        if (*at == '"' && *++at != '"') {
            return at - 1;
        }
    }
    return NULL;
}

static void pass_separator(struct gp_cursor *cursor, const char *at)
{
    const char delimiter = cursor->dialect.delimiter;
    cursor->column++;
    if (separates(*at, delimiter)) {
        at = delimiter == GP_BLANKS ? skip_padding(at, GP_BLANKS) : at + 1;
        if (*at == '\n' ? delimiter != GP_BLANKS : !ends_line(cursor, at, at)) {
            cursor->at = at;
            return;
        }
    }
    finish_line(cursor, at);
}

bool gp_record_next(struct gp_cursor *cursor, struct gp_field *field)
{
    *field = (struct gp_field){{cursor->at, 0}, false};
    if (cursor->finished) {
        return false;
    }
    const char delimiter = cursor->dialect.delimiter;
    const char *start = skip_padding(cursor->at, delimiter);
    const char *closing = *start == '"' ? gp_closing_quote(start, cursor->end) : NULL;
    if (*start == '"' && !closing) {
        cursor->at = cursor->end;
        cursor->unclosed = true;
        cursor->finished = true;
        return false;
    }
    const char *at = start;
    size_t line_ends = 0;
    while (closing && at <= closing) {
        line_ends += *at++ == '\n';
    }
    cursor->lines += line_ends;
    while (!separates(*at, delimiter) && !ends_line(cursor, start, at)) {
        at++;
    }
    field->text = gp_trim((struct gp_text){start, (size_t)(at - start)});
    /* With more after the closing quote, the field stays as it was written. */
    if (closing && start + field->text.length == closing + 1) {
        *field = (struct gp_field){{start + 1, field->text.length - 2}, true};
    }
    cursor->stray_quote |= !field->quoted && line_ends > 0;
    pass_separator(cursor, at);
    return true;
}

bool gp_record_skip(struct gp_cursor *cursor)
{
    bool empty = true;
    struct gp_field field;
    while (gp_record_next(cursor, &field)) {
        empty = empty && field.text.length == 0;
    }
    return empty && !cursor->unclosed;
}

size_t gp_field_copy(const struct gp_field *field, char *copy)
{
    size_t length = 0;
    for (size_t index = 0; index < field->text.length; index++) {
        const char character = field->text.bytes[index];
        copy[length++] = character;
        index += field->quoted && character == '"';
    }
    return length;
}
