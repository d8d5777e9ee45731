#include "lib/io/header.h"

#include <inttypes.h>
#include <string.h>

enum { LOOK_AHEAD = 8, READ_STEP = 1 << 16 };

struct position {
    size_t offset;
    uint64_t line;
};

/* Reads until another line has ended. */
static int read_more(struct gp_head *head, struct position *position, bool *ended)
{
    struct gp_buffer *text = &head->table->pending;
    for (const size_t before = head->whole_lines; head->whole_lines == before;) {
        const size_t held = text->length - position->offset;
        size_t got = 0;
        if (held > GP_LONGEST_ROW) {
            return GP_FAIL("%s:%" PRIu64 ": " GP_ROW_TOO_LONG, head->table->name, position->line);
        }
        GP_TRY(gp_source_read(head->table->source, text, READ_STEP + held, &got));
        *ended = got == 0;
        if (*ended) {
            return GP_OK;
        }
        for (size_t length = text->length; length > text->length - got; length--) {
            if (text->bytes[length - 1] == '\n') {
                head->whole_lines = length;
                break;
            }
        }
    }
    return GP_OK;
}

/* Comments and blank rows may be endless, so only the lines that are remembered stay held. */
static void forget_passed_text(struct gp_head *head, struct position *position)
{
    struct gp_buffer *text = &head->table->pending;
    const struct gp_head_line *last = gp_head_last_title(head);
    size_t kept = last ? last->offset + last->length : 0;
    if (head->comment.number && head->comment.offset >= kept) {
        memmove(text->bytes + kept, text->bytes + head->comment.offset, head->comment.length);
        head->comment.offset = kept;
        kept += head->comment.length;
    }
    if (position->offset > kept) {
        memmove(text->bytes + kept, text->bytes + position->offset,
                text->length - position->offset);
        text->length -= position->offset - kept;
        head->whole_lines -= position->offset - kept;
        position->offset = kept;
    }
}

const struct gp_head_line *gp_head_last_title(const struct gp_head *head)
{
    return head->title_count ? &head->titles[head->title_count - 1] : NULL;
}

struct gp_shape gp_head_survey(const struct gp_head *head, const struct gp_head_line *line)
{
    const char *start = head->table->pending.bytes + line->offset;
    return gp_shape_of(start, start + line->length, line->delimiter, head->spec);
}

static struct gp_shape guess(const struct gp_head *head, size_t offset)
{
    const char *text = head->table->pending.bytes;
    struct gp_shape header;
    if (head->title_count) {
        header = gp_head_survey(head, gp_head_last_title(head));
    }
    return gp_shape_guess(text + offset, text + head->whole_lines,
                          head->title_count ? &header : NULL, head->spec);
}

size_t gp_head_look_ahead(const struct gp_head *head, const struct gp_head_line *line,
                          struct gp_shape *shapes, size_t most)
{
    const char *at = head->table->pending.bytes + line->offset + line->length;
    const char *end = head->table->pending.bytes + head->whole_lines;
    size_t count = 0;
    while (count < most && at < end) {
        shapes[count] = gp_shape_guess(at, end, NULL, head->spec);
        at = shapes[count].end;
        count += shapes[count].filled > 0 && !shapes[count].unclosed;
    }
    return count;
}

static bool has_values(const size_t kinds[GP_FIELD_KINDS])
{
    return kinds[GP_FIELD_NUMBER] + kinds[GP_FIELD_MISSING] > 0;
}

static bool could_follow(const struct gp_head *head, const struct gp_shape *row,
                         const struct gp_shape *next)
{
    const struct gp_shape alike = gp_shape_of(next->start, next->end, row->delimiter, head->spec);
    const bool is_padded_title = row->filled == 1 && row->fields > 1;
    /* Until the header is known, a name may stand for any column. */
    if (!has_values(head->spec->by_name ? alike.kinds : alike.chosen) || is_padded_title ||
        (alike.fields == 1 && next->fields > 1)) {
        return false;
    }
    const bool are_log_lines = row->delimiter == GP_BLANKS && next->delimiter == GP_BLANKS &&
                               gp_shape_text_count(&alike) > 0;
    return alike.fields == row->fields || are_log_lines;
}

/* A title may hold a number ("Run 42"). It is known by the rows after it, of which none has its
 * shape. Those are not waited for: without them the title is taken for data, and they then fail. */
static bool is_unlike_what_follows(const struct gp_head *head, const struct gp_head_line *line,
                                   const struct gp_shape *shape)
{
    struct gp_shape next[LOOK_AHEAD];
    const size_t count = gp_head_look_ahead(head, line, next, LOOK_AHEAD);
    for (size_t index = 0; index < count; index++) {
        if (could_follow(head, shape, &next[index])) {
            return false;
        }
    }
    return count > 0;
}

/* After a header that names every column, a row with a gap is data with a missing value. */
static bool follows_full_header(const struct gp_head *head, const struct gp_shape *shape)
{
    if (head->title_count == 0) {
        return false;
    }
    const struct gp_shape header = gp_head_survey(head, gp_head_last_title(head));
    return header.fields > 1 && header.fields == shape->fields &&
           header.delimiter == shape->delimiter && header.kinds[GP_FIELD_EMPTY] == 0;
}

/* Then it is data even if the chosen columns hold words, and these get their error. */
static bool starts_rows_with_numbers(const struct gp_head *head, const struct gp_head_line *line,
                                     const struct gp_shape *shape)
{
    struct gp_shape next;
    return shape->kinds[GP_FIELD_NUMBER] > 0 && gp_head_look_ahead(head, line, &next, 1) == 1 &&
           next.fields == shape->fields && next.kinds[GP_FIELD_NUMBER] > 0;
}

static bool looks_like_data(const struct gp_head *head, const struct gp_head_line *line,
                            const struct gp_shape *shape)
{
    const size_t *chosen = shape->chosen;
    if (gp_shape_text_count(shape) == 0) {
        return true;
    }
    if (follows_full_header(head, shape) &&
        (chosen[GP_FIELD_EMPTY] > 0 || starts_rows_with_numbers(head, line, shape))) {
        return true;
    }
    const bool only_damaged = chosen[GP_FIELD_DAMAGED] > 0 && chosen[GP_FIELD_WORD] == 0;
    const bool has_other_numbers =
        shape->kinds[GP_FIELD_NUMBER] > 0 && follows_full_header(head, shape);
    return (has_values(chosen) || only_damaged || has_other_numbers) &&
           !is_unlike_what_follows(head, line, shape);
}

static bool shows_names(const struct gp_head *head, const struct gp_head_line *line)
{
    const char *start = head->table->pending.bytes + line->offset;
    return line->number &&
           gp_shape_as_header(start, start + line->length, line->delimiter, 0, head->spec)
               .has_names;
}

/* A title or a comment may mention the names too. The true header then comes later. */
static bool names_come_later(const struct gp_head *head, const struct gp_head_line *line)
{
    struct gp_shape next[LOOK_AHEAD];
    const size_t count = gp_head_look_ahead(head, line, next, LOOK_AHEAD);
    for (size_t index = 0; index < count; index++) {
        const struct gp_shape header = gp_shape_as_header(next[index].start, next[index].end,
                                                          next[index].delimiter, 0, head->spec);
        if (header.has_names && !has_values(header.kinds)) {
            return true;
        }
    }
    return false;
}

/* Empty fields at the end of either do not count against it. */
static bool fits_header(const struct gp_head *head, const struct gp_head_line *line,
                        const struct gp_shape *row)
{
    const char *start = head->table->pending.bytes + line->offset;
    const struct gp_shape header =
        gp_shape_of(start, start + line->length, row->delimiter, head->spec);
    return header.has_names && header.filled <= row->fields && row->filled <= header.fields;
}

/* Where columns are wanted by name, the data follows the line that shows the names. */
static bool follows_names(const struct gp_head *head, const struct gp_head_line *line,
                          const struct gp_shape *shape)
{
    const struct gp_head_line *title = gp_head_last_title(head);
    const bool is_under_title = title && shows_names(head, title);
    if (is_under_title) {
        const struct gp_shape header = gp_head_survey(head, title);
        if (header.has_names && header.fields == shape->fields) {
            return has_values(shape->kinds) || !shows_names(head, line);
        }
    }
    if (shows_names(head, line)) {
        return false;
    }
    if (!is_under_title && has_values(shape->kinds) && gp_shape_text_count(shape) == 0) {
        return true;
    }
    const struct gp_head_line *header = is_under_title ? title : &head->comment;
    return shows_names(head, header) &&
           (fits_header(head, header, shape) ||
            (has_values(shape->kinds) && !is_unlike_what_follows(head, line, shape))) &&
           !names_come_later(head, line);
}

static bool is_data(const struct gp_head *head, const struct gp_head_line *line,
                    const struct gp_shape *shape)
{
    if (head->spec->request->options.no_header) {
        return true;
    }
    return (head->spec->by_name ? follows_names : looks_like_data)(head, line, shape);
}

/* With no header in sight, the first row that holds a number lets the selection name the fault. */
static int settle_for_first_numbers(struct gp_head *head)
{
    for (size_t index = 0; index < head->title_count; index++) {
        if (gp_head_survey(head, &head->titles[index]).kinds[GP_FIELD_NUMBER] > 0 &&
            !shows_names(head, &head->titles[index])) {
            head->data = head->titles[index];
            head->title_count = index;
            return GP_OK;
        }
    }
    /* A header alone is an empty table; more lines of words are data that is not numbers. */
    if (head->title_count > 1 && !shows_names(head, gp_head_last_title(head))) {
        head->data = head->titles[1];
        head->title_count = 1;
    }
    return GP_OK;
}

static void watch_for_names(struct gp_head *head, const struct gp_head_line *line)
{
    if (head->spec->by_name && !head->names_line && shows_names(head, line)) {
        head->names_line = line->number;
    }
}

static int take_record(struct gp_head *head, struct position *position,
                       const struct gp_shape *shape)
{
    const struct gp_head_line line = {position->offset, (size_t)(shape->end - shape->start),
                                      position->line, shape->delimiter};
    const char *comment = gp_comment_text(shape->start);
    if (memchr(shape->start, '\0', line.length) && !follows_full_header(head, shape)) {
        return GP_FAIL("%s:%" PRIu64 ": a NUL byte: for binary input use -I; UTF-16 needs a BOM",
                       head->table->name, line.number);
    }
    if (comment) {
        comment += strspn(comment, "# \t");
        const size_t length = (size_t)(shape->end - comment);
        if (length > 1) {
            head->comment = (struct gp_head_line){line.offset + line.length - length, length,
                                                  line.number, GP_BLANKS};
            watch_for_names(head, &head->comment);
        }
    } else if (shape->filled > 0 && is_data(head, &line, shape)) {
        head->data = line;
    } else if (shape->filled > 0) {
        head->titles[head->title_count++] = line;
        watch_for_names(head, &line);
    }
    position->offset += line.length;
    position->line += shape->lines;
    return GP_OK;
}

static void skip_line(const struct gp_head *head, struct position *position)
{
    const char *start = head->table->pending.bytes + position->offset;
    const char *end = memchr(start, '\n', head->whole_lines - position->offset);
    position->offset += (size_t)(end + 1 - start);
    position->line++;
}

int gp_head_read(struct gp_head *head)
{
    struct position position = {0, 1};
    bool ended = false;
    while (!head->data.number && !ended && head->title_count < GP_MAX_TITLES) {
        if (position.offset == head->whole_lines) {
            forget_passed_text(head, &position);
            GP_TRY(read_more(head, &position, &ended));
            continue;
        }
        if (position.line <= head->spec->request->options.skip_lines) {
            skip_line(head, &position);
            continue;
        }
        const struct gp_shape shape = guess(head, position.offset);
        if (!shape.unclosed) {
            GP_TRY(take_record(head, &position, &shape));
            continue;
        }
        GP_TRY(read_more(head, &position, &ended));
        if (ended) {
            return GP_FAIL("%s:%" PRIu64 ": a quote is never closed", head->table->name,
                           position.line);
        }
    }
    return head->data.number ? GP_OK : settle_for_first_numbers(head);
}
