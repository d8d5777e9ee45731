/* The fast path for text: splits a stretch of lines, converts all their wanted fields together,
 * and then goes through the lines one by one only if something in them was not plain. */
#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/scan.h"
#include "lib/base/simd.h"
#include "lib/io/bulk.h"
#include "lib/io/fields.h"
#include "lib/io/text_parser.h"

/* A stretch and its places stay in the first cache. A line that is far longer is not worth the
 * memory that its places would take. */
enum { STRETCH_BYTES = 1 << 13, LONGEST_STRETCH = 1 << 22, MAX_VALUES = 1 << 14 };

struct stretch {
    struct gp_parser *parser;
    const struct gp_text_layout *layout;
    const struct gp_selection *selection;
    const char *text;
    bool is_lone; /* each line is taken for one field */
    bool all_fit; /* every line has the layout's fields */
    bool has_nul; /* known only if a key is wanted */
    bool any_point;
    struct gp_split split;
    int32_t *befores; /* of the wanted fields, row by row */
    int32_t *ends;
    struct gp_spans spans;
};

/* The arrays that count through the lines have an element before their first. */
static int lay_out_places(struct stretch *stretch, size_t length)
{
    struct gp_chunk *chunk = stretch->parser->chunk;
    const size_t each = length + 1 + GP_BULK_SLACK;
    const size_t values = MAX_VALUES + stretch->selection->width;
    GP_TRY(GP_RESERVE(chunk->places, chunk->place_capacity, 4 * each + 2 * values));
    int32_t *places = chunk->places + 1;
    stretch->split =
        (struct gp_split){0, places, places + each, places + 2 * each, places + 3 * each};
    stretch->split.line_ends[-1] = -1;
    stretch->split.field_count[-1] = 0;
    stretch->split.ends[-1] = -1;
    stretch->befores = chunk->places + 4 * each;
    stretch->ends = stretch->befores + values;
    return GP_OK;
}

static inline bool fits_layout(const struct stretch *stretch, ptrdiff_t line)
{
    if (stretch->is_lone) {
        return true;
    }
    const struct gp_split *split = &stretch->split;
    const int32_t past = split->field_count[line];
    const size_t fields = (size_t)(past - split->field_count[line - 1]);
    const size_t columns = stretch->layout->columns;
    return fields == columns || (fields > columns && stretch->layout->free_tail) ||
           (fields == columns + 1 && split->befores[past - 1] + 1 == split->ends[past - 1]);
}

/* Passes the commonest padding and quotes; field_between takes any. */
static inline void pick_field(const char *text, int32_t before, int32_t end, int32_t *picked_before,
                              int32_t *picked_end)
{
    if (text[before + 1] <= '"') {
        while (text[before + 1] == ' ') {
            before++;
        }
        if (text[before + 1] == '"' && text[end - 1] == '"') {
            before++;
            end--;
        }
    }
    *picked_before = before;
    *picked_end = end;
}

/* A line that does not fit gets empty fields. */
static void pick_fields(struct stretch *stretch)
{
    const struct gp_split split = stretch->split;
    const size_t width = stretch->selection->width;
    const size_t *columns = stretch->selection->columns;
    int32_t *befores = stretch->befores;
    int32_t *ends = stretch->ends;
    for (ptrdiff_t line = 0; line < (ptrdiff_t)split.lines; line++) {
        const size_t first = (size_t)split.field_count[line - 1];
        const bool fits = fits_layout(stretch, line);
        for (size_t index = 0; index < width && fits; index++) {
            const size_t field = first + columns[index];
            pick_field(stretch->text, split.befores[field], split.ends[field], befores++, ends++);
        }
        for (size_t index = 0; index < width && !fits; index++) {
            *befores++ = split.line_ends[line] - 1;
            *ends++ = split.line_ends[line];
        }
        stretch->all_fit &= fits;
    }
    stretch->spans =
        (struct gp_spans){stretch->text, stretch->befores, stretch->ends, split.lines * width};
}

static void find_spans(struct stretch *stretch, size_t length)
{
    const struct gp_text_layout *layout = stretch->layout;
    struct gp_split *split = &stretch->split;
    const size_t width = stretch->selection->width;
    stretch->is_lone = layout->columns == 1 && width == 1 && stretch->selection->key == GP_NO_KEY &&
                       layout->delimiter == GP_BLANKS && !layout->free_tail && *stretch->text > '"';
    GP_SIMD_CHOOSE(gp_bulk_kernels)
        ->split(stretch->text, length, (char)(stretch->is_lone ? '\n' : layout->delimiter), split);
    if (split->lines * width > MAX_VALUES) {
        split->lines = MAX_VALUES / width + 1;
    }
    if (stretch->is_lone) {
        stretch->spans =
            (struct gp_spans){stretch->text, split->line_ends - 1, split->line_ends, split->lines};
        return;
    }
    split->befores = layout->delimiter == GP_BLANKS ? split->befores : split->ends - 1;
    pick_fields(stretch);
}

static inline struct gp_field field_between(const char *text, int32_t before, int32_t end)
{
    struct gp_field field = {text + before + 1, (size_t)(end - before - 1), false};
    if ((signed char)*field.text <= ' ' || (signed char)text[end - 1] <= ' ') {
        gp_field_trim(&field);
    }
    return field;
}

static inline bool is_content(char character, char delimiter)
{
    return (signed char)character > '#' && character != delimiter;
}

/* A line of empty fields is a blank row. */
static bool is_surely_filled(const struct stretch *stretch, ptrdiff_t line)
{
    const char *end = stretch->text + stretch->split.line_ends[line];
    for (const char *at = stretch->text + stretch->split.line_ends[line - 1] + 1; at < end; at++) {
        if (is_content(*at, stretch->layout->delimiter)) {
            return true;
        }
    }
    return false;
}

/* Tries a value that the vectors left: a rare spelling, or a missing one. */
static bool read_left_value(const struct stretch *stretch, size_t index, double *value)
{
    const struct gp_field field =
        field_between(stretch->text, stretch->spans.befores[index], stretch->spans.ends[index]);
    const char point = stretch->layout->point;
    bool saw_point = false;
    return gp_scan_number(field.text, point, value, &saw_point) == field.text + field.length ||
           gp_parse_real(field.text, field.length, point, value) <= GP_PARSED_MISSING;
}

static bool read_key(const struct stretch *stretch, ptrdiff_t line, struct gp_text *key)
{
    const size_t field = (size_t)stretch->split.field_count[line - 1] + stretch->selection->key;
    const struct gp_field whole =
        field_between(stretch->text, stretch->split.befores[field], stretch->split.ends[field]);
    const size_t quoted =
        whole.length > 1 && whole.text[0] == '"' && whole.text[whole.length - 1] == '"';
    *key = (struct gp_text){whole.text + quoted, whole.length - 2 * quoted};
    return !stretch->has_nul && (*whole.text != '"' || !memchr(key->bytes, '"', key->length));
}

static bool has_point(const struct stretch *stretch, size_t first, size_t count)
{
    for (size_t index = first; index < first + count; index++) {
        const int32_t start = stretch->spans.befores[index] + 1;
        if (memchr(stretch->text + start, stretch->layout->point,
                   (size_t)(stretch->spans.ends[index] - start))) {
            return true;
        }
    }
    return false;
}

/* Completes a line's row, or returns false to leave the line to the general path. */
static bool complete_row(const struct stretch *stretch, ptrdiff_t line, double *row,
                         uint64_t *first_mark)
{
    struct gp_chunk *chunk = stretch->parser->chunk;
    const size_t width = stretch->selection->width;
    size_t numbers = 0;
    bool may_have_point = stretch->any_point;
    if (!stretch->all_fit && !fits_layout(stretch, line)) {
        return false;
    }
    for (size_t index = 0; index < width; index++) {
        may_have_point |= isnan(row[index]) != 0;
        if (isnan(row[index]) &&
            !read_left_value(stretch, (size_t)line * width + index, &row[index])) {
            return false;
        }
        numbers += !isnan(row[index]);
    }
    if ((numbers == 0 && !is_surely_filled(stretch, line)) ||
        (stretch->selection->key != GP_NO_KEY &&
         !read_key(stretch, line, &chunk->keys[chunk->rows]))) {
        return false;
    }
    if (!*first_mark && may_have_point && has_point(stretch, (size_t)line * width, width)) {
        *first_mark = chunk->lines + 1;
    }
    return true;
}

/* Rows move down over any line that turns out to be blank. */
static int take_lines_singly(struct stretch *stretch, uint64_t *first_mark)
{
    struct gp_parser *parser = stretch->parser;
    struct gp_chunk *chunk = parser->chunk;
    const size_t width = stretch->selection->width;
    double *row = chunk->values + chunk->rows * width;
    for (ptrdiff_t line = 0; line < (ptrdiff_t)stretch->split.lines; line++, row += width) {
        const char *next = stretch->text + stretch->split.line_ends[line] + 1;
        if (!complete_row(stretch, line, row, first_mark)) {
            GP_TRY(gp_parse_record(parser));
            if (parser->at != next) {
                break;
            }
            continue;
        }
        if (row != chunk->values + chunk->rows * width) {
            memmove(chunk->values + chunk->rows * width, row, width * sizeof *row);
        }
        chunk->origins[chunk->rows++] =
            (struct gp_row_origin){(uint32_t)chunk->lines++, parser->after_blank};
        parser->after_blank = false;
        parser->at = next;
    }
    return GP_OK;
}

static size_t passed(const struct stretch *stretch)
{
    return (size_t)stretch->split.line_ends[stretch->split.lines - 1] + 1;
}

static void take_all_lines(const struct stretch *stretch)
{
    struct gp_parser *parser = stretch->parser;
    struct gp_chunk *chunk = parser->chunk;
    const size_t lines = stretch->split.lines;
    struct gp_row_origin *origins = chunk->origins + chunk->rows;
    for (size_t line = 0, first = chunk->lines; line < lines; line++) {
        origins[line] = (struct gp_row_origin){(uint32_t)(first + line), false};
    }
    origins->after_blank = parser->after_blank;
    chunk->rows += lines;
    chunk->lines += lines;
    parser->after_blank = false;
    parser->at = stretch->text + passed(stretch);
}

static size_t stretch_length(const struct gp_parser *parser)
{
    const size_t left = (size_t)(parser->end - parser->at);
    if (left <= STRETCH_BYTES) {
        return left;
    }
    const char *line_end = memchr(parser->at + STRETCH_BYTES, '\n', left - STRETCH_BYTES);
    const size_t length = (size_t)(line_end + 1 - parser->at);
    return length <= LONGEST_STRETCH ? length : STRETCH_BYTES;
}

int gp_parse_stretch(struct gp_parser *parser)
{
    const struct gp_table *table = parser->table;
    struct gp_chunk *chunk = parser->chunk;
    struct stretch stretch = {parser, &table->text, &table->selection, parser->at, .all_fit = true};
    const size_t length = stretch_length(parser);
    GP_TRY(lay_out_places(&stretch, length));
    find_spans(&stretch, length);
    GP_TRY(gp_parser_make_room(parser, stretch.split.lines + 1));
    if (stretch.split.lines == 0) {
        return gp_parse_record(parser);
    }
    const struct gp_converted converted =
        GP_SIMD_CHOOSE(gp_bulk_kernels)
            ->convert(stretch.spans, table->text.point,
                      chunk->values + chunk->rows * table->selection.width);
    uint64_t *first_mark = table->text.point == ',' ? &chunk->marks.comma : &chunk->marks.point;
    for (size_t line = 0; converted.any_point && !converted.any_left && !*first_mark; line++) {
        if (has_point(&stretch, line * table->selection.width, table->selection.width)) {
            *first_mark = chunk->lines + line + 1;
        }
    }
    if (converted.any_left || !stretch.all_fit || table->selection.key != GP_NO_KEY ||
        table->selection.width == 0) {
        stretch.any_point = converted.any_point;
        stretch.has_nul =
            table->selection.key != GP_NO_KEY && memchr(stretch.text, '\0', passed(&stretch));
        return take_lines_singly(&stretch, first_mark);
    }
    take_all_lines(&stretch);
    return GP_OK;
}
