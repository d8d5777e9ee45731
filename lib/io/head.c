#include "lib/io/head.h"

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
    struct gp_buffer *text = &head->table->carried;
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
    struct gp_buffer *text = &head->table->carried;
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

struct gp_survey gp_head_survey(const struct gp_head *head, const struct gp_head_line *line)
{
    const char *start = head->table->carried.bytes + line->offset;
    return gp_survey_record(start, start + line->length, line->delimiter, head->wishes);
}

static struct gp_survey guess(const struct gp_head *head, size_t offset)
{
    const char *text = head->table->carried.bytes;
    struct gp_survey header;
    if (head->title_count) {
        header = gp_head_survey(head, gp_head_last_title(head));
    }
    return gp_survey_guess(text + offset, text + head->whole_lines,
                           head->title_count ? &header : NULL, head->wishes);
}

size_t gp_head_look_ahead(const struct gp_head *head, const struct gp_head_line *line,
                          struct gp_survey *surveys, size_t most)
{
    const char *at = head->table->carried.bytes + line->offset + line->length;
    const char *end = head->table->carried.bytes + head->whole_lines;
    size_t count = 0;
    while (count < most && at < end) {
        surveys[count] = gp_survey_guess(at, end, NULL, head->wishes);
        at = surveys[count].end;
        count += surveys[count].filled > 0 && !surveys[count].unclosed;
    }
    return count;
}

static bool has_values(const size_t kinds[GP_FIELD_KINDS])
{
    return kinds[GP_FIELD_NUMBER] + kinds[GP_FIELD_MISSING] > 0;
}

static bool could_follow(const struct gp_head *head, const struct gp_survey *row,
                         const struct gp_survey *next)
{
    const struct gp_survey alike =
        gp_survey_record(next->start, next->end, row->delimiter, head->wishes);
    const bool is_padded_title = row->filled == 1 && row->fields > 1;
    /* Until the header is known, a name may stand for any column. */
    if (!has_values(head->wishes->by_name ? alike.kinds : alike.chosen) || is_padded_title ||
        (alike.fields == 1 && next->fields > 1)) {
        return false;
    }
    const bool are_log_lines =
        row->delimiter == GP_BLANKS && next->delimiter == GP_BLANKS && gp_survey_text(&alike) > 0;
    return alike.fields == row->fields || are_log_lines;
}

/* A title may hold a number ("Run 42"). It is known by the rows after it, of which none has its
 * shape. Those are not waited for: without them the title is taken for data, and they then fail. */
static bool is_unlike_what_follows(const struct gp_head *head, const struct gp_head_line *line,
                                   const struct gp_survey *survey)
{
    struct gp_survey next[LOOK_AHEAD];
    const size_t count = gp_head_look_ahead(head, line, next, LOOK_AHEAD);
    for (size_t index = 0; index < count; index++) {
        if (could_follow(head, survey, &next[index])) {
            return false;
        }
    }
    return count > 0;
}

/* After a header that names every column, a row with a gap is data with a missing value. */
static bool follows_full_header(const struct gp_head *head, const struct gp_survey *survey)
{
    if (head->title_count == 0) {
        return false;
    }
    const struct gp_survey header = gp_head_survey(head, gp_head_last_title(head));
    return header.fields > 1 && header.fields == survey->fields &&
           header.delimiter == survey->delimiter && header.kinds[GP_FIELD_EMPTY] == 0;
}

/* Then it is data even if the chosen columns hold words, and these get their error. */
static bool starts_rows_with_numbers(const struct gp_head *head, const struct gp_head_line *line,
                                     const struct gp_survey *survey)
{
    struct gp_survey next;
    return survey->kinds[GP_FIELD_NUMBER] > 0 && gp_head_look_ahead(head, line, &next, 1) == 1 &&
           next.fields == survey->fields && next.kinds[GP_FIELD_NUMBER] > 0;
}

static bool looks_like_data(const struct gp_head *head, const struct gp_head_line *line,
                            const struct gp_survey *survey)
{
    const size_t *chosen = survey->chosen;
    if (gp_survey_text(survey) == 0) {
        return true;
    }
    if (follows_full_header(head, survey) &&
        (chosen[GP_FIELD_EMPTY] > 0 || starts_rows_with_numbers(head, line, survey))) {
        return true;
    }
    const bool only_damaged = chosen[GP_FIELD_DAMAGED] > 0 && chosen[GP_FIELD_WORD] == 0;
    const bool has_other_numbers =
        survey->kinds[GP_FIELD_NUMBER] > 0 && follows_full_header(head, survey);
    return (has_values(chosen) || only_damaged || has_other_numbers) &&
           !is_unlike_what_follows(head, line, survey);
}

static bool shows_names(const struct gp_head *head, const struct gp_head_line *line)
{
    const char *start = head->table->carried.bytes + line->offset;
    return line->number &&
           gp_survey_header(start, start + line->length, line->delimiter, 0, head->wishes)
               .has_names;
}

/* A title or a comment may mention the names too. The true header then comes later. */
static bool names_come_later(const struct gp_head *head, const struct gp_head_line *line)
{
    struct gp_survey next[LOOK_AHEAD];
    const size_t count = gp_head_look_ahead(head, line, next, LOOK_AHEAD);
    for (size_t index = 0; index < count; index++) {
        const struct gp_survey header = gp_survey_header(next[index].start, next[index].end,
                                                         next[index].delimiter, 0, head->wishes);
        if (header.has_names && !has_values(header.kinds)) {
            return true;
        }
    }
    return false;
}

/* Empty fields at the end of either do not count against it. */
static bool fits_header(const struct gp_head *head, const struct gp_head_line *line,
                        const struct gp_survey *row)
{
    const char *start = head->table->carried.bytes + line->offset;
    const struct gp_survey header =
        gp_survey_record(start, start + line->length, row->delimiter, head->wishes);
    return header.has_names && header.filled <= row->fields && row->filled <= header.fields;
}

/* Where columns are wanted by name, the data follows the line that shows the names. */
static bool follows_names(const struct gp_head *head, const struct gp_head_line *line,
                          const struct gp_survey *survey)
{
    const struct gp_head_line *title = gp_head_last_title(head);
    const bool is_under_title = title && shows_names(head, title);
    if (is_under_title) {
        const struct gp_survey header = gp_head_survey(head, title);
        if (header.has_names && header.fields == survey->fields) {
            return has_values(survey->kinds) || !shows_names(head, line);
        }
    }
    if (shows_names(head, line)) {
        return false;
    }
    if (!is_under_title && has_values(survey->kinds) && gp_survey_text(survey) == 0) {
        return true;
    }
    const struct gp_head_line *header = is_under_title ? title : &head->comment;
    return shows_names(head, header) &&
           (fits_header(head, header, survey) ||
            (has_values(survey->kinds) && !is_unlike_what_follows(head, line, survey))) &&
           !names_come_later(head, line);
}

static bool is_data(const struct gp_head *head, const struct gp_head_line *line,
                    const struct gp_survey *survey)
{
    if (head->wishes->request->options.no_header) {
        return true;
    }
    return (head->wishes->by_name ? follows_names : looks_like_data)(head, line, survey);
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
    if (head->wishes->by_name && !head->names_line && shows_names(head, line)) {
        head->names_line = line->number;
    }
}

static int take_record(struct gp_head *head, struct position *position,
                       const struct gp_survey *survey)
{
    const struct gp_head_line line = {position->offset, (size_t)(survey->end - survey->start),
                                      position->line, survey->delimiter};
    const char *comment = gp_comment_text(survey->start);
    if (memchr(survey->start, '\0', line.length) && !follows_full_header(head, survey)) {
        return GP_FAIL("%s:%" PRIu64 ": a NUL byte: for binary input use -I; UTF-16 needs a BOM",
                       head->table->name, line.number);
    }
    if (comment) {
        comment += strspn(comment, "# \t");
        const size_t length = (size_t)(survey->end - comment);
        if (length > 1) {
            head->comment = (struct gp_head_line){line.offset + line.length - length, length,
                                                  line.number, GP_BLANKS};
            watch_for_names(head, &head->comment);
        }
    } else if (survey->filled > 0 && is_data(head, &line, survey)) {
        head->data = line;
    } else if (survey->filled > 0) {
        head->titles[head->title_count++] = line;
        watch_for_names(head, &line);
    }
    position->offset += line.length;
    position->line += survey->lines;
    return GP_OK;
}

static void skip_line(const struct gp_head *head, struct position *position)
{
    const char *start = head->table->carried.bytes + position->offset;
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
        if (position.line <= head->wishes->request->options.skip_lines) {
            skip_line(head, &position);
            continue;
        }
        const struct gp_survey survey = guess(head, position.offset);
        if (!survey.unclosed) {
            GP_TRY(take_record(head, &position, &survey));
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
