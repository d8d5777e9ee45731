#include "lib/io/header.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"

#include <inttypes.h>

/* The rows by which a doubtful line is judged. */
enum { LOOK_AHEAD = 8 };

/* Drops `parsed` bytes, and reads until another line has ended or the limit on a row is passed. */
static int read_more(struct gp_head *head, size_t parsed)
{
    struct gp_buffer *text = &head->table->pending;
    head->whole_lines -= parsed;
    for (const char *line_end = NULL; !line_end && !head->ended; parsed = 0) {
        size_t got = 0;
        GP_TRY(gp_source_refill(head->table->source, text, parsed, &got));
        line_end = memrchr(text->bytes + text->length - got, '\n', got);
        head->whole_lines = line_end ? (size_t)(line_end + 1 - text->bytes) : head->whole_lines;
        head->ended = got == 0;
        if (text->length > GP_LONGEST_ROW) {
            break;
        }
    }
    return GP_OK;
}

static bool can_read_more(const struct gp_head *head, size_t parsed)
{
    return !head->ended && head->table->pending.length - parsed <= GP_LONGEST_ROW;
}

/* Guesses the shape of the record at `offset`, or returns false if more text is needed. Whether a
 * quote opens a field of several lines depends on the delimiter, so the guess then sees a fixed
 * number of lines, and not just those that have arrived. */
static bool guess_at(const struct gp_head *head, size_t offset, const struct gp_head_line *header,
                     struct gp_shape *shape)
{
    if (offset == head->whole_lines) {
        return false;
    }
    const char *start = head->table->pending.bytes + offset;
    const char *last = head->table->pending.bytes + head->whole_lines;
    const char *end = start;
    for (size_t wanted = 1, lines = 0;; wanted *= 64) {
        for (; lines < wanted && end < last; lines++) {
            end = (const char *)rawmemchr(end, '\n') + 1;
        }
        *shape = gp_shape_guess(start, end, header ? &header->shape : NULL, head->table->spec);
        const bool saw_enough = lines == wanted ? wanted > 1 : head->ended;
        if (!shape->may_be_unclosed || (saw_enough && !shape->unclosed)) {
            return true;
        }
        if (lines < wanted) {
            return false;
        }
    }
}

bool gp_head_peek(struct gp_head *head, struct gp_peek *peek, size_t most)
{
    const struct gp_shape *data = &head->data.shape;
    peek->offset =
        peek->count ? peek->offset : head->data.offset + (size_t)(data->end - data->start);
    while (head->peek_status == GP_OK && peek->count < most) {
        if (guess_at(head, peek->offset, NULL, &peek->row)) {
            peek->offset += (size_t)(peek->row.end - peek->row.start);
            if (peek->row.filled > 0) {
                peek->count++;
                return true;
            }
        } else if (can_read_more(head, 0)) {
            head->peek_status = read_more(head, 0);
        } else {
            break;
        }
    }
    return false;
}

const struct gp_head_line *gp_head_last_title(const struct gp_head *head)
{
    return head->title_count ? &head->titles[head->title_count - 1] : NULL;
}

static struct gp_text first_field(const struct gp_shape *row)
{
    struct gp_cursor cursor = gp_shape_fields(row);
    struct gp_field field;
    gp_record_next(&cursor, &field);
    return field.text;
}

static bool shows_names(const struct gp_shape *line)
{
    return line->spec->by_name && gp_shape_as_header(line, line->dialect.delimiter, 0).has_names;
}

/* The last title if it shows the wanted names, or else the last comment that does, or null. */
static const struct gp_head_line *line_with_names(const struct gp_head *head)
{
    const struct gp_head_line *title = gp_head_last_title(head);
    const struct gp_head_line *comment =
        head->comment_count ? &head->comments[head->comment_count - 1] : NULL;
    return title && shows_names(&title->shape)       ? title
           : comment && shows_names(&comment->shape) ? comment
                                                     : NULL;
}

static bool could_follow(const struct gp_shape *row, const struct gp_shape *next)
{
    const char delimiter = row->dialect.delimiter;
    const struct gp_shape alike = gp_shape_of(next->start, next->end, row->dialect, row->spec);
    const bool is_padded_title = row->filled == 1 && row->fields > 1;
    /* Until the header is known, a name may stand for any column. */
    const size_t *kinds = row->spec->by_name ? alike.kinds : alike.chosen;
    const bool has_only_gaps = kinds[GP_FIELD_EMPTY] > 0 && gp_count_text(kinds) == 0;
    if (!(gp_has_values(kinds) || has_only_gaps) || is_padded_title ||
        (alike.fields == 1 && next->fields > 1)) {
        return false;
    }
    const bool are_log_lines = delimiter == GP_BLANKS && next->dialect.delimiter == GP_BLANKS &&
                               gp_count_text(alike.kinds) > 0;
    return alike.fields == row->fields || are_log_lines ||
           (row->spec->request->options.ragged && delimiter != GP_BLANKS);
}

/* A title may hold a number ("Run 42"). It is known by the rows after it, of which none has its
 * shape. */
static bool is_unlike_what_follows(struct gp_head *head)
{
    struct gp_peek next = {0};
    while (gp_head_peek(head, &next, LOOK_AHEAD)) {
        if (could_follow(&head->data.shape, &next.row)) {
            return false;
        }
    }
    return next.count > 0;
}

/* A title or a comment may mention the wanted names too. The true header then comes later, but
 * before a second row of data. */
static bool names_come_later(struct gp_head *head)
{
    for (struct gp_peek next = {0}; gp_head_peek(head, &next, LOOK_AHEAD);) {
        const struct gp_shape header = gp_shape_as_header(&next.row, next.row.dialect.delimiter, 0);
        if (header.has_names && !gp_has_values(header.kinds)) {
            return true;
        }
        if (gp_has_values(head->data.shape.kinds) && could_follow(&head->data.shape, &next.row)) {
            break;
        }
    }
    return false;
}

/* Whether the last title is split as the row is, with a name for each field. */
static bool follows_full_header(const struct gp_head *head, const struct gp_shape *row)
{
    const struct gp_head_line *title = gp_head_last_title(head);
    const bool may_be_short = row->spec->request->options.ragged;
    return title && title->shape.fields > 1 && title->shape.kinds[GP_FIELD_EMPTY] == 0 &&
           title->shape.dialect.delimiter == row->dialect.delimiter &&
           (title->shape.fields == row->fields ||
            (may_be_short && title->shape.fields > row->fields));
}

static bool next_row_has_numbers(struct gp_head *head)
{
    struct gp_peek next = {0};
    return gp_head_peek(head, &next, 1) && next.row.fields == head->data.shape.fields &&
           next.row.kinds[GP_FIELD_NUMBER] > 0;
}

static bool next_row_is_as_wide(struct gp_head *head)
{
    struct gp_peek next = {0};
    return !gp_head_peek(head, &next, 1) || next.row.fields == head->data.shape.fields ||
           next.row.spec->request->options.ragged;
}

/* A row with only gaps in the chosen columns, as in "a,", is also how a spreadsheet pads a title.
 * It is taken for one if a header follows; and among numbers, also unless its key shows otherwise,
 * by being no word or by starting the next row too. */
static bool is_row_of_gaps(struct gp_head *head, const struct gp_shape *row)
{
    const struct gp_read_request *request = row->spec->request;
    if (row->chosen[GP_FIELD_EMPTY] == 0 || gp_count_text(row->chosen) > 0 ||
        !(request->key || request->key_list || request->alphabet)) {
        return false;
    }
    const struct gp_text key = first_field(row);
    bool has_key = request->alphabet || row->kinds[GP_FIELD_WORD] == 0;
    for (struct gp_peek next = {0}; gp_head_peek(head, &next, LOOK_AHEAD);) {
        const struct gp_text other = first_field(&next.row);
        has_key |= key.length == other.length && memcmp(key.bytes, other.bytes, key.length) == 0;
        if (gp_count_text(next.row.chosen) > 0 || gp_has_values(next.row.chosen)) {
            return has_key && gp_count_text(next.row.chosen) == 0;
        }
    }
    return has_key;
}

/* With columns of numbers chosen by position. */
static bool looks_like_numbers(struct gp_head *head, const struct gp_shape *row)
{
    const size_t *chosen = row->chosen;
    const bool has_header = follows_full_header(head, row);
    const bool has_numbers = row->kinds[GP_FIELD_NUMBER] > 0;
    const bool has_gap = chosen[GP_FIELD_EMPTY] > 0 ||
                         (row->spec->request->options.ragged && gp_count_text(chosen) == 0);
    if (gp_count_text(row->kinds) == 0 || (has_header && has_gap) || is_row_of_gaps(head, row)) {
        return true;
    }
    /* "Filter,None" may belong to a preamble. */
    if (has_header && chosen[GP_FIELD_MISSING_OR_WORD] > 0 && next_row_is_as_wide(head)) {
        return true;
    }
    /* Such a row is data even if the chosen columns hold words, which then get their error. */
    if (has_header && has_numbers) {
        return next_row_has_numbers(head) || !is_unlike_what_follows(head);
    }
    const bool only_malformed = chosen[GP_FIELD_MALFORMED] > 0 && chosen[GP_FIELD_WORD] == 0;
    return (gp_has_values(chosen) || only_malformed) && !is_unlike_what_follows(head);
}

/* Empty fields at the end of either do not count against it. */
static bool fits_header(const struct gp_shape *header, const struct gp_shape *row)
{
    return header->has_names && row->filled <= header->fields &&
           (header->filled <= row->fields || row->spec->request->options.ragged);
}

/* With columns of numbers chosen by name, the data follows the line that shows the names. */
static bool follows_names(struct gp_head *head, const struct gp_shape *row)
{
    const struct gp_head_line *line = line_with_names(head);
    const bool is_under_title = line && line == gp_head_last_title(head);
    const bool has_values = gp_has_values(row->kinds);
    if (is_under_title && line->shape.has_names && line->shape.fields == row->fields) {
        return has_values || !shows_names(row);
    }
    if (shows_names(row)) {
        return false;
    }
    if (!is_under_title && has_values && gp_count_text(row->kinds) == 0) {
        return true;
    }
    if (!line) {
        return false;
    }
    const struct gp_shape header = gp_shape_as_header(&line->shape, row->dialect.delimiter, 0);
    const bool fits =
        header.dialect.delimiter == row->dialect.delimiter && fits_header(&header, row);
    if (fits && has_values && row->dialect.delimiter != GP_BLANKS) {
        return true;
    }
    return (fits || (has_values && (is_under_title || !is_unlike_what_follows(head)))) &&
           !names_come_later(head);
}

/* With a column of symbols chosen by position, a row that lacks one is a title or the header,
 * unless it has the shape of the line before it. */
static bool looks_like_symbols(struct gp_head *head, const struct gp_shape *row)
{
    const struct gp_head_line *title = gp_head_last_title(head);
    return row->spec->request->alphabet->accepts_unknown || gp_has_values(row->chosen) ||
           is_row_of_gaps(head, row) ||
           (title && title->shape.filled == row->filled && title->shape.chosen[GP_FIELD_WORD] > 0 &&
            title->shape.dialect.delimiter == row->dialect.delimiter);
}

/* With a column of symbols chosen by name. A symbol or a key may be spelt as a column's name is. */
static bool symbols_follow_names(struct gp_head *head, const struct gp_shape *row)
{
    const struct gp_head_line *line = line_with_names(head);
    if (!line) {
        return false;
    }
    const char delimiter = row->dialect.delimiter;
    const struct gp_shape header = gp_shape_as_header(&line->shape, delimiter, 0);
    const bool is_alike = header.dialect.delimiter == delimiter &&
                          (delimiter != GP_BLANKS || fits_header(&header, row));
    if (!shows_names(row)) {
        return is_alike || !names_come_later(head);
    }
    return is_alike &&
           (gp_has_values(row->kinds) ||
            (row->spec->request->alphabet->accepts_unknown && line == gp_head_last_title(head)));
}

/* Whether the candidate in `data` is the first data row. */
static bool is_data(struct gp_head *head)
{
    const struct gp_shape *row = &head->data.shape;
    const struct gp_read_request *request = row->spec->request;
    if (request->options.no_header || head->header_is_stated) {
        return true;
    }
    const struct gp_text label = first_field(row);
    if (request->options.has_header ||
        (request->header_label && gp_is_word(label.bytes, label.length, request->header_label))) {
        head->header_is_stated = true;
        return false;
    }
    if (request->alphabet) {
        return (row->spec->by_name ? symbols_follow_names : looks_like_symbols)(head, row);
    }
    return (row->spec->by_name ? follows_names : looks_like_numbers)(head, row);
}

static void move_line(struct gp_head_line *to, struct gp_head_line *from)
{
    free(to->text);
    *to = *from;
    *from = (struct gp_head_line){0};
}

/* No line passed for data. A title is then taken for it, so that reading it names the fault: the
 * first that holds a number, or else the second, since a header alone is an empty table. */
static void take_title_for_data(struct gp_head *head)
{
    const struct gp_column_spec *spec = head->table->spec;
    size_t index = 0;
    while (index < head->title_count && (head->titles[index].shape.kinds[GP_FIELD_NUMBER] == 0 ||
                                         shows_names(&head->titles[index].shape))) {
        index++;
    }
    if (index == head->title_count && index > 0 && !shows_names(&head->titles[index - 1].shape)) {
        index = index > 1 || !(spec->by_name && spec->request->alphabet);
        index *= !(spec->request->key_may_be_alone && head->titles[0].shape.fields == 1);
    }
    if (index < head->title_count && !head->header_is_stated) {
        move_line(&head->data, &head->titles[index]);
        head->title_count = index;
    }
}

/* Copies the text, since reading ahead may move the pending text. */
static int keep_line(struct gp_head_line *line, struct gp_head_line source)
{
    const size_t length = (size_t)(source.shape.end - source.shape.start);
    GP_TRY(gp_copy_text(&source.text, source.shape.start, length));
    source.shape.start = source.text;
    source.shape.end = source.text + length;
    move_line(line, &source);
    return GP_OK;
}

static int take_comment(struct gp_head *head, struct gp_head_line line, const char *text)
{
    const struct gp_column_spec *spec = head->table->spec;
    struct gp_dialect dialect = spec->dialect;
    /* Above the header, "# gain,2" is rather a setting than a row. */
    if ((*text != ' ' && *text != dialect.comment) ||
        (head->title_count > 0 && !head->commented_row.number)) {
        GP_TRY(keep_line(&head->commented_row, line));
    }
    text += strspn(text, (char[]){dialect.comment, ' ', '\t', '\0'});
    dialect.delimiter = GP_BLANKS;
    if (*text == '\n') {
        return GP_OK;
    }
    line.shape = gp_shape_of(text, line.shape.end, dialect, spec);
    size_t *count = &head->comment_count;
    const bool last_has_names = *count > 0 && shows_names(&head->comments[*count - 1].shape);
    if (shows_names(&line.shape)) {
        head->names_line = head->names_line ? head->names_line : line.number;
    } else if (last_has_names) {
        return GP_OK;
    }
    *count += *count == 0 || (last_has_names && *count < GP_MAX_TITLES);
    return keep_line(&head->comments[*count - 1], line);
}

static int fail_at(const struct gp_head *head, uint64_t line, const char *cause)
{
    return GP_FAIL("%s:%" PRIu64 ": %s", head->table->name, line, cause);
}

static int take_record(struct gp_head *head, struct gp_head_line line)
{
    const struct gp_shape *shape = &line.shape;
    const char *comment = gp_comment_text(&shape->dialect, shape->start);
    if (memchr(shape->start, '\0', (size_t)(shape->end - shape->start)) &&
        !follows_full_header(head, shape)) {
        return fail_at(head, line.number,
                       "a NUL byte: for binary input use -I; UTF-16 needs a BOM");
    }
    if (!comment && shape->filled == 0 && shape->fields > 1 && follows_full_header(head, shape)) {
        gp_report_finding(head->table, GP_EMPTY_ROW, line.number);
    }
    if (comment || shape->filled == 0) {
        return comment ? take_comment(head, line, comment) : GP_OK;
    }
    if (head->title_count == 0 && gp_refuse_json(shape->start) != GP_OK) {
        return fail_at(head, line.number, gp_message());
    }
    GP_TRY(keep_line(&head->data, line));
    if (!is_data(head)) {
        if (!head->names_line && shows_names(&head->data.shape)) {
            head->names_line = line.number;
        }
        move_line(&head->titles[head->title_count++], &head->data);
    }
    return head->peek_status;
}

/* Finds the record at `line`, reading as needed. Its `start` is null at the end of the file. */
static int find_record(struct gp_head *head, struct gp_head_line *line)
{
    const struct gp_column_spec *spec = head->table->spec;
    for (;;) {
        const char *text = head->table->pending.bytes;
        const bool has_line = line->offset < head->whole_lines;
        if (has_line && line->number <= spec->request->options.skip_lines) {
            line->offset = (size_t)((char *)rawmemchr(text + line->offset, '\n') + 1 - text);
            line->number++;
            continue;
        }
        const struct gp_head_line *header = gp_head_last_title(head);
        header = !header && spec->request->alphabet ? line_with_names(head) : header;
        line->shape = (struct gp_shape){0};
        if (guess_at(head, line->offset, header, &line->shape) || (!has_line && head->ended)) {
            return GP_OK;
        }
        /* Comments may be endless, and are dropped. Titles stay, as one may yet be read as data. */
        const size_t parsed = head->title_count ? 0 : line->offset;
        if (!can_read_more(head, parsed)) {
            return fail_at(head, line->number,
                           head->ended ? "a quote is never closed" : GP_ROW_TOO_LONG);
        }
        GP_TRY(read_more(head, parsed));
        line->offset -= parsed;
    }
}

int gp_head_read(struct gp_head *head)
{
    struct gp_head_line line = {.number = 1};
    while (!head->data.number && head->title_count < GP_MAX_TITLES) {
        GP_TRY(find_record(head, &line));
        if (!line.shape.start) {
            break;
        }
        const size_t length = (size_t)(line.shape.end - line.shape.start);
        GP_TRY(take_record(head, line));
        line.offset += length;
        line.number += line.shape.lines;
    }
    if (!head->data.number) {
        take_title_for_data(head);
    }
    return GP_OK;
}

void gp_head_free(struct gp_head *head)
{
    for (size_t index = 0; index < GP_MAX_TITLES; index++) {
        free(head->titles[index].text);
        free(head->comments[index].text);
    }
    for (size_t column = 0; head->columns.names && column < head->columns.count; column++) {
        free(head->columns.names[column]);
    }
    free(head->columns.names);
    free(head->columns.holds_text);
    free(head->commented_row.text);
    free(head->data.text);
}
