/* The fast path for text: splits a block of lines, converts all their wanted fields together,
 * and then goes through the lines one by one only if something in them was not plain. */
#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/scan.h"
#include "lib/base/simd.h"
#include "lib/io/table.h"

/* A block and its offsets stay in the L1 cache. A line that is far longer is not worth the
 * memory that its offsets would take. */
enum { BLOCK_BYTES = 1 << 13, LONGEST_BLOCK = 1 << 22, MAX_VALUES = 1 << 14 };

struct block {
    struct gp_parser *parser;
    const struct gp_text_layout *layout;
    const struct gp_selection *selection;
    const char *text;
    bool one_field_a_line; /* so only line ends are looked for */
    bool all_fit;          /* every line has the layout's fields */
    bool has_nul;          /* known only if text columns are wanted */
    bool any_point;
    struct gp_split split;
    int32_t *befores; /* of the wanted fields, row by row */
    int32_t *ends;
    struct gp_spans spans;
};

/* The arrays that count through the lines have an element before their first. */
static int lay_out_offsets(struct block *block, size_t length)
{
    struct gp_chunk *chunk = block->parser->chunk;
    const size_t each = length + 1 + GP_BULK_SLACK;
    const size_t values = MAX_VALUES + block->selection->width;
    GP_TRY(GP_RESERVE(chunk->offsets, chunk->offset_capacity, 4 * each + 2 * values));
    int32_t *offsets = chunk->offsets + 1;
    block->split =
        (struct gp_split){0, offsets, offsets + each, offsets + 2 * each, offsets + 3 * each};
    block->split.line_ends[-1] = -1;
    block->split.field_count[-1] = 0;
    block->split.ends[-1] = -1;
    block->befores = chunk->offsets + 4 * each;
    block->ends = block->befores + values;
    return GP_OK;
}

static inline bool fits_layout(const struct block *block, ptrdiff_t line)
{
    if (block->one_field_a_line) {
        return true;
    }
    const struct gp_split *split = &block->split;
    const int32_t past = split->field_count[line];
    const size_t fields = (size_t)(past - split->field_count[line - 1]);
    const size_t columns = block->layout->columns;
    return fields == columns || (fields > columns && block->layout->variable_tail) ||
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
static void pick_fields(struct block *block)
{
    const struct gp_split split = block->split;
    const size_t width = block->selection->width;
    const size_t *columns = block->selection->columns;
    int32_t *befores = block->befores;
    int32_t *ends = block->ends;
    for (ptrdiff_t line = 0; line < (ptrdiff_t)split.lines; line++) {
        const size_t first = (size_t)split.field_count[line - 1];
        const bool fits = fits_layout(block, line);
        for (size_t index = 0; index < width && fits; index++) {
            const size_t field = first + columns[index];
            pick_field(block->text, split.befores[field], split.ends[field], befores++, ends++);
        }
        for (size_t index = 0; index < width && !fits; index++) {
            *befores++ = split.line_ends[line] - 1;
            *ends++ = split.line_ends[line];
        }
        block->all_fit &= fits;
    }
    block->spans = (struct gp_spans){block->text, block->befores, block->ends, split.lines * width};
}

static void find_spans(struct block *block, size_t length)
{
    const struct gp_text_layout *layout = block->layout;
    struct gp_split *split = &block->split;
    const size_t width = block->selection->width;
    block->one_field_a_line =
        layout->columns == 1 && width == 1 && block->selection->text_width == 0 &&
        layout->dialect.delimiter == GP_BLANKS && !layout->variable_tail && *block->text > '"';
    GP_SIMD_CHOOSE(gp_bulk_kernels)
        ->split(block->text, length,
                (char)(block->one_field_a_line ? '\n' : layout->dialect.delimiter),
                layout->dialect.comment, split);
    if (split->lines * width > MAX_VALUES) {
        split->lines = MAX_VALUES / width + 1;
    }
    if (block->one_field_a_line) {
        block->spans =
            (struct gp_spans){block->text, split->line_ends - 1, split->line_ends, split->lines};
        return;
    }
    split->befores = layout->dialect.delimiter == GP_BLANKS ? split->befores : split->ends - 1;
    pick_fields(block);
}

static inline struct gp_text field_between(const char *text, int32_t before, int32_t end)
{
    const struct gp_text field = {text + before + 1, (size_t)(end - before - 1)};
    return (signed char)*field.bytes <= ' ' || (signed char)text[end - 1] <= ' ' ? gp_trim(field)
                                                                                 : field;
}

static inline struct gp_text field_of(const struct block *block, ptrdiff_t line, size_t column)
{
    const size_t field = (size_t)block->split.field_count[line - 1] + column;
    return field_between(block->text, block->split.befores[field], block->split.ends[field]);
}

static inline bool is_content(char character, char delimiter)
{
    return (signed char)character > '#' && character != delimiter;
}

/* A line of empty fields is a blank row. */
static bool is_surely_filled(const struct block *block, ptrdiff_t line)
{
    const char *end = block->text + block->split.line_ends[line];
    for (const char *at = block->text + block->split.line_ends[line - 1] + 1; at < end; at++) {
        if (is_content(*at, block->layout->dialect.delimiter)) {
            return true;
        }
    }
    return false;
}

/* Tries a value that the SIMD kernel rejected: a rare spelling, or a missing one. */
static bool read_rejected_value(const struct block *block, size_t index, double *value)
{
    const struct gp_text field =
        field_between(block->text, block->spans.befores[index], block->spans.ends[index]);
    const char point = block->layout->point;
    bool saw_point = false;
    return gp_scan_number(field.bytes, point, value, &saw_point) == field.bytes + field.length ||
           gp_parse_real(field.bytes, field.length, point, value) <= GP_PARSED_MISSING;
}

/* False if a field has quotes to undouble. */
static bool read_texts(const struct block *block, ptrdiff_t line)
{
    const struct gp_chunk *chunk = block->parser->chunk;
    const size_t count = block->selection->text_width;
    const size_t *columns = block->selection->columns + block->selection->width;
    struct gp_text *text = chunk->texts + chunk->rows * count;
    for (size_t index = 0; index < count; index++, text++) {
        *text = field_of(block, line, columns[index]);
        if (*text->bytes == '"') {
            if (text->length < 2 || text->bytes[text->length - 1] != '"') {
                return false;
            }
            *text = (struct gp_text){text->bytes + 1, text->length - 2};
            if (memchr(text->bytes, '"', text->length)) {
                return false;
            }
        }
    }
    return !block->has_nul;
}

/* The first of the block's lines in which the column resembles a number, or -1. */
static ptrdiff_t find_number(const struct block *block, size_t column)
{
    const struct gp_split split = block->split;
    for (ptrdiff_t line = 0; line < (ptrdiff_t)split.lines; line++) {
        const int32_t field = split.field_count[line - 1] + (int32_t)column;
        if (field >= split.field_count[line]) {
            continue;
        }
        /* Words and ISO dates, the commonest text, are passed over quickly. */
        const char *text = block->text + split.befores[field] + 1;
        if ((signed char)*text >= '@' ||
            (text[4] == '-' && text[7] == '-' && split.ends[field] - split.befores[field] > 8)) {
            continue;
        }
        if (gp_resembles_number(field_of(block, line, column))) {
            return line;
        }
    }
    return -1;
}

static void watch_left_out(const struct block *block)
{
    const struct gp_chunk *chunk = block->parser->chunk;
    for (size_t index = 0; index < block->layout->left_out_count; index++) {
        const ptrdiff_t line =
            chunk->left_out_lines[index] ? -1 : find_number(block, block->layout->left_out[index]);
        if (line >= 0) {
            chunk->left_out_lines[index] = chunk->lines + (size_t)line + 1;
        }
    }
}

static bool has_point(const struct block *block, size_t first, size_t count)
{
    for (size_t index = first; index < first + count; index++) {
        const int32_t start = block->spans.befores[index] + 1;
        if (memchr(block->text + start, block->layout->point,
                   (size_t)(block->spans.ends[index] - start))) {
            return true;
        }
    }
    return false;
}

/* Completes a line's row, or returns false to leave the line to the general path. */
static bool complete_row(const struct block *block, ptrdiff_t line, double *row,
                         uint64_t *first_mark)
{
    struct gp_chunk *chunk = block->parser->chunk;
    const size_t width = block->selection->width;
    size_t numbers = 0;
    bool may_have_point = block->any_point;
    if (!block->all_fit && !fits_layout(block, line)) {
        return false;
    }
    for (size_t index = 0; index < width; index++) {
        may_have_point |= isnan(row[index]) != 0;
        if (isnan(row[index]) &&
            !read_rejected_value(block, (size_t)line * width + index, &row[index])) {
            return false;
        }
        numbers += !isnan(row[index]);
    }
    if ((numbers == 0 && !is_surely_filled(block, line)) ||
        (block->selection->text_width > 0 && !read_texts(block, line))) {
        return false;
    }
    if (!*first_mark && may_have_point && has_point(block, (size_t)line * width, width)) {
        *first_mark = chunk->lines + 1;
    }
    return true;
}

/* Rows move down over any line that turns out to be blank. */
static int take_lines_singly(struct block *block, uint64_t *first_mark)
{
    struct gp_parser *parser = block->parser;
    struct gp_chunk *chunk = parser->chunk;
    const size_t width = block->selection->width;
    double *row = chunk->values + chunk->rows * width;
    for (ptrdiff_t line = 0; line < (ptrdiff_t)block->split.lines; line++, row += width) {
        const char *next = block->text + block->split.line_ends[line] + 1;
        if (!complete_row(block, line, row, first_mark)) {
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

static size_t split_length(const struct block *block)
{
    return (size_t)block->split.line_ends[block->split.lines - 1] + 1;
}

static void take_all_lines(const struct block *block)
{
    struct gp_parser *parser = block->parser;
    struct gp_chunk *chunk = parser->chunk;
    const size_t lines = block->split.lines;
    struct gp_row_origin *origins = chunk->origins + chunk->rows;
    for (size_t line = 0, first = chunk->lines; line < lines; line++) {
        origins[line] = (struct gp_row_origin){(uint32_t)(first + line), false};
    }
    origins->after_blank = parser->after_blank;
    chunk->rows += lines;
    chunk->lines += lines;
    parser->after_blank = false;
    parser->at = block->text + split_length(block);
}

static size_t block_length(const struct gp_parser *parser)
{
    const size_t left = (size_t)(parser->end - parser->at);
    if (left <= BLOCK_BYTES) {
        return left;
    }
    const char *line_end = memchr(parser->at + BLOCK_BYTES, '\n', left - BLOCK_BYTES);
    const size_t length = (size_t)(line_end + 1 - parser->at);
    return length <= LONGEST_BLOCK ? length : BLOCK_BYTES;
}

/* For that many more rows, and GP_BULK_SLACK values after them. */
static int make_room(const struct gp_parser *parser, size_t rows)
{
    const struct gp_selection *selection = &parser->table->selection;
    struct gp_chunk *chunk = parser->chunk;
    const size_t capacity = chunk->rows + rows;
    GP_TRY(GP_RESERVE(chunk->values, chunk->value_capacity,
                      capacity * selection->width + GP_BULK_SLACK));
    GP_TRY(GP_RESERVE(chunk->origins, chunk->origin_capacity, capacity));
    return selection->text_width
               ? GP_RESERVE(chunk->texts, chunk->text_capacity, capacity * selection->text_width)
               : GP_OK;
}

int gp_parse_block(struct gp_parser *parser)
{
    const struct gp_table *table = parser->table;
    struct gp_chunk *chunk = parser->chunk;
    struct block block = {parser, &table->text, &table->selection, parser->at, .all_fit = true};
    const size_t length = block_length(parser);
    GP_TRY(lay_out_offsets(&block, length));
    find_spans(&block, length);
    GP_TRY(make_room(parser, block.split.lines + 1));
    if (block.split.lines == 0) {
        return gp_parse_record(parser);
    }
    watch_left_out(&block);
    const struct gp_converted converted =
        GP_SIMD_CHOOSE(gp_bulk_kernels)
            ->convert(block.spans, table->text.point,
                      chunk->values + chunk->rows * table->selection.width);
    uint64_t *first_mark =
        &chunk->findings[table->text.point == ',' ? GP_COMMA_READ : GP_POINT_READ];
    for (size_t line = 0; converted.any_point && !converted.any_rejected && !*first_mark; line++) {
        if (has_point(&block, line * table->selection.width, table->selection.width)) {
            *first_mark = chunk->lines + line + 1;
        }
    }
    if (converted.any_rejected || !block.all_fit || table->selection.text_width > 0 ||
        table->selection.width == 0) {
        block.any_point = converted.any_point;
        block.has_nul =
            table->selection.text_width > 0 && memchr(block.text, '\0', split_length(&block));
        return take_lines_singly(&block, first_mark);
    }
    take_all_lines(&block);
    return GP_OK;
}
