#include "lib/io/fields.h"

#include "lib/base/status.h"

#include <string.h>

/* What a spreadsheet writes in a failed cell is a bad value, and must not vanish as a comment. */
static bool starts_comment(const char *text)
{
    static const char *const failed_cells[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#NUM!",
                                               "#REF!", "#NAME?",  "#NULL!"};
    if (*text != '#') {
        return false;
    }
    for (size_t index = 0; index < GP_COUNT_OF(failed_cells); index++) {
        if (strncmp(text, failed_cells[index], strlen(failed_cells[index])) == 0) {
            return false;
        }
    }
    return true;
}

const char *gp_comment_text(const char *line)
{
    while (gp_is_blank(*line)) {
        line++;
    }
    return starts_comment(line) ? line + 1 : NULL;
}

static void finish_line(struct gp_cursor *cursor, const char *at)
{
    cursor->at = (const char *)memchr(at, '\n', (size_t)(cursor->end - at)) + 1;
    cursor->lines++;
    cursor->finished = true;
}

struct gp_cursor gp_record_start(const char *at, const char *end, char delimiter)
{
    struct gp_cursor cursor = {.at = at, .end = end, .delimiter = delimiter};
    if (gp_comment_text(at)) {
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

/* Whether the line ends here, or a comment starts after a blank. */
static bool ends_line(const char *at, const char *field_start)
{
    return *at == '\n' ||
           (*at == '#' && at > field_start && gp_is_blank(at[-1]) && starts_comment(at));
}

/* The closing quote, or null. */
static const char *find_closing_quote(struct gp_cursor *cursor, const char *at)
{
    for (; at < cursor->end; at++) {
        cursor->lines += *at == '\n';
        if (*at == '"' && *++at != '"') {
            return at - 1;
        }
    }
    return NULL;
}

void gp_field_trim(struct gp_field *field)
{
    static const char no_break_space[] = "\xc2\xa0";
    for (size_t before = 0; before != field->length;) {
        before = field->length;
        if (field->length > 0 && gp_is_blank(field->text[field->length - 1])) {
            field->length--;
        } else if (field->length > 0 && gp_is_blank(*field->text)) {
            field->text++;
            field->length--;
        } else if (field->length > 1 &&
                   !memcmp(field->text + field->length - 2, no_break_space, 2)) {
            field->length -= 2;
        } else if (field->length > 1 && !memcmp(field->text, no_break_space, 2)) {
            field->text += 2;
            field->length -= 2;
        }
    }
}

static void pass_separator(struct gp_cursor *cursor, const char *at)
{
    const char *next = at;
    if (separates(*at, cursor->delimiter)) {
        next = cursor->delimiter == GP_BLANKS ? skip_padding(at, GP_BLANKS) : at + 1;
        const bool line_is_over =
            *next == '\n' ? cursor->delimiter == GP_BLANKS : ends_line(next, at);
        if (!line_is_over) {
            cursor->at = next;
            return;
        }
    }
    finish_line(cursor, next);
}

bool gp_record_next(struct gp_cursor *cursor, struct gp_field *field)
{
    if (cursor->finished) {
        return false;
    }
    const char *start = skip_padding(cursor->at, cursor->delimiter);
    const char *at = start;
    const char *closing = NULL;
    if (*start == '"') {
        closing = find_closing_quote(cursor, start + 1);
        if (!closing) {
            cursor->at = cursor->end;
            cursor->unclosed = true;
            cursor->finished = true;
            return false;
        }
        at = closing + 1;
    }
    while (!separates(*at, cursor->delimiter) && !ends_line(at, cursor->at)) {
        at++;
    }
    *field = (struct gp_field){start, (size_t)(at - start), false};
    gp_field_trim(field);
    /* With more after the closing quote, the field stays as it was written. */
    if (closing && start + field->length == closing + 1) {
        *field = (struct gp_field){start + 1, field->length - 2, true};
    }
    pass_separator(cursor, at);
    return true;
}

bool gp_record_skip(struct gp_cursor *cursor)
{
    bool empty = true;
    struct gp_field field;
    while (gp_record_next(cursor, &field)) {
        empty = empty && field.length == 0;
    }
    return empty && !cursor->unclosed;
}

size_t gp_field_copy(const struct gp_field *field, char *copy)
{
    size_t length = 0;
    for (size_t index = 0; index < field->length; index++) {
        const char character = field->text[index];
        copy[length++] = character;
        index += field->quoted && character == '"';
    }
    return length;
}
