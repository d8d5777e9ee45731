/* The general path for text: parses one record in any form. */
#include "lib/base/memory.h"
#include "lib/base/numbers/scan.h"
#include "lib/io/shape.h"
#include "lib/io/table.h"

static void record_finding(struct gp_chunk *chunk, uint64_t *first_line)
{
    *first_line = *first_line ? *first_line : chunk->lines + 1;
}

/* Reads a number in any spelling, and gives its decimal mark, or 0. */
static int parse_any_number(const struct gp_text_layout *layout, struct gp_field field,
                            double *number, char *point)
{
    const struct gp_text text = gp_trim(field.text);
    const struct gp_value value = gp_parse_value(&layout->dialect, text);
    GP_TRY(gp_check_value(&layout->dialect, text, value));
    if (value.point == ',' && !layout->never_thousands && gp_is_grouped(text, ',')) {
        return GP_FAIL("%s may be in thousands (--thousands ,) or have a decimal comma "
                       "(--decimal-comma)",
                       gp_quote(text.bytes, text.length).text);
    }
    if (value.point == ',' && !layout->comma_is_plain && !field.quoted) {
        return GP_FAIL("%s may be two columns (-d ,) or one number (--decimal-comma)",
                       gp_quote(text.bytes, text.length).text);
    }
    *number = value.number;
    *point = value.point;
    return GP_OK;
}

static int parse_number(const struct gp_parser *parser, struct gp_field field, double *number)
{
    const struct gp_text_layout *layout = &parser->table->text;
    char point = layout->point;
    bool saw_point = false;
    if (gp_scan_number(field.text.bytes, point, number, &saw_point) !=
        field.text.bytes + field.text.length) {
        GP_TRY(parse_any_number(layout, field, number, &point));
        saw_point = point != 0;
    }
    if (saw_point) {
        record_finding(parser->chunk,
                       &parser->chunk->findings[point == ',' ? GP_COMMA_READ : GP_POINT_READ]);
    }
    return GP_OK;
}

/* Takes the wanted ones among the chunk's `fields`. Text is unquoted in place. */
static int take_fields(const struct gp_parser *parser)
{
    const struct gp_selection *selection = &parser->table->selection;
    const struct gp_text_layout *layout = &parser->table->text;
    struct gp_chunk *chunk = parser->chunk;
    double *values = chunk->values + chunk->rows * selection->width;
    for (size_t index = 0; index < selection->width; index++) {
        const size_t column = selection->columns[index];
        if (parse_number(parser, chunk->fields[column], &values[index]) != GP_OK) {
            return GP_FAIL("column %zu: %s", column + 1, gp_message());
        }
    }
    for (size_t index = 0; index < selection->text_width; index++) {
        const size_t column = selection->columns[selection->width + index];
        struct gp_field *field = &chunk->fields[column];
        char *in_place = gp_chunk_start(chunk) + (field->text.bytes - gp_chunk_start(chunk));
        *field = (struct gp_field){{in_place, gp_field_copy(field, in_place)}, false};
        chunk->texts[chunk->rows * selection->text_width + index] = field->text;
        if (memchr(in_place, '\0', field->text.length)) {
            return GP_FAIL("column %zu: the text holds a NUL byte", column + 1);
        }
    }
    for (size_t index = 0; index < layout->left_out_count; index++) {
        if (gp_resembles_number(chunk->fields[layout->left_out[index]].text)) {
            record_finding(chunk, &chunk->left_out_lines[index]);
        }
    }
    return GP_OK;
}

/* Logs often leave out their last columns. Such a row of symbols passes if it has each wanted
 * column, and its symbol shows that none has moved. */
static bool has_symbol_in_place(const struct gp_parser *parser, size_t fields)
{
    const struct gp_selection *selection = &parser->table->selection;
    const struct gp_alphabet *alphabet = parser->table->spec->request->alphabet;
    for (size_t index = 0; index < gp_selected(selection); index++) {
        if (selection->columns[index] >= fields) {
            return false;
        }
    }
    const struct gp_text symbol =
        parser->chunk->texts[(parser->chunk->rows + 1) * selection->text_width - 1];
    return symbol.length > 0 && (alphabet->is_open || alphabet->knows(alphabet->context, symbol));
}

static int take_row(struct gp_parser *parser, size_t fields, size_t filled)
{
    const struct gp_text_layout *layout = &parser->table->text;
    const struct gp_read_request *request = parser->table->spec->request;
    struct gp_chunk *chunk = parser->chunk;
    const bool is_short = fields < layout->columns && !request->options.ragged;
    const bool is_uneven = is_short || (filled > layout->columns && !layout->variable_tail);
    GP_TRY(!is_uneven || request->alphabet ? take_fields(parser) : GP_OK);
    if (is_uneven && !(request->alphabet && has_symbol_in_place(parser, fields))) {
        return GP_FAIL("the row has %zu column%s, but the first data row has %s%zu%s", fields,
                       gp_plural(fields), layout->variable_tail ? "at least " : "", layout->columns,
                       is_short || layout->header_is_longer ? "; --ragged allows short rows" : "");
    }
    if (is_uneven) {
        record_finding(chunk, &chunk->findings[GP_UNEVEN_ROW]);
    }
    chunk->origins[chunk->rows++] =
        (struct gp_row_origin){(uint32_t)chunk->lines, parser->after_blank};
    return GP_OK;
}

/* Whether most lines of a record have the delimiters of a whole row, as when a stray quote has
 * joined rows. Blank lines do not count. */
static bool lines_look_like_rows(const struct gp_dialect *dialect, const char *at, const char *end)
{
    size_t rows = 0;
    size_t others = 0;
    for (size_t fields = 1; at < end; at++) {
        if (*at == '\n' && at[-1] != '\n') {
            rows += fields == dialect->columns;
            others += fields != dialect->columns;
        }
        fields = *at == '\n' ? 1 : fields + (*at == dialect->delimiter);
    }
    return dialect->columns > 1 && rows > others;
}

/* Adds a hint to a failure if the line seems to have a comment of MATLAB, Fortran or the like. */
static int suggest_comment_option(const struct gp_dialect *dialect, const char *line)
{
    for (const char *at = line; *at != '\n'; at++) {
        if ((at == line || gp_is_blank(at[-1])) && *at && strchr("#%!;/*@", *at) &&
            *at != dialect->delimiter && *at != dialect->comment) {
            return GP_FAIL("%s; if %c starts a comment, use --comment '%c'", gp_message(), *at,
                           *at);
        }
    }
    return GP_FAILED;
}

int gp_parse_record(struct gp_parser *parser)
{
    const struct gp_dialect *dialect = &parser->table->text.dialect;
    struct gp_chunk *chunk = parser->chunk;
    const struct gp_cursor start = gp_record_start(parser->at, parser->end, dialect);
    struct gp_cursor cursor = start;
    size_t filled = 0;
    GP_TRY(GP_RESERVE(chunk->fields, chunk->field_capacity, dialect->columns + 1));
    /* A short row gets empty fields, and those past the last column all go to a spare one. */
    for (size_t column = 0; column < (filled ? dialect->columns : 0) || !cursor.finished;
         column++) {
        struct gp_field *field =
            &chunk->fields[column < dialect->columns ? column : dialect->columns];
        gp_record_next(&cursor, field);
        /* In a lone column, a pair of quotes is a missing value, and no blank row. */
        if (field->text.length > 0 || (field->quoted && parser->table->text.columns == 1)) {
            filled = cursor.column;
        }
    }
    if (cursor.unclosed) {
        return GP_FAIL("a quote is never closed");
    }
    if (cursor.stray_quote ||
        (cursor.lines > 1 && lines_look_like_rows(dialect, parser->at, cursor.at))) {
        record_finding(chunk, &chunk->findings[GP_QUOTED_ROWS]);
    }
    if (start.finished && !chunk->findings[GP_COMMENTED_ROW] &&
        gp_shape_of_comment(parser->at, cursor.at, *dialect, parser->table->spec).fields ==
            dialect->columns) {
        record_finding(chunk, &chunk->findings[GP_COMMENTED_ROW]);
    }
    if (filled == 0 && cursor.column > 1) {
        record_finding(chunk, &chunk->findings[GP_EMPTY_ROW]);
    }
    if (filled > 0 && take_row(parser, cursor.column, filled) != GP_OK) {
        return suggest_comment_option(dialect, parser->at);
    }
    parser->after_blank = filled == 0 && (parser->after_blank || !start.finished);
    parser->at = cursor.at;
    chunk->lines += cursor.lines;
    return GP_OK;
}
