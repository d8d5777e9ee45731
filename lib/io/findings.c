#include "lib/io/findings.h"

#include "lib/base/log.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/scan.h"
#include "lib/io/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { ROWS_TO_JUDGE_HEADER = 8 };

static void note_at(const struct gp_table *table, uint64_t line, const char *text)
{
    gp_note("%s:%" PRIu64 ": %s", table->name, line, text);
}

void gp_suspect_numeric_header(struct gp_findings *findings, struct gp_cursor first_row)
{
    size_t count = 0;
    double first = 0;
    double step = 1;
    bool are_even = true;
    bool are_years = true;
    bool has_corner = false; /* pandas leaves the name of its index empty */
    for (struct gp_field field; gp_record_next(&first_row, &field);) {
        const struct gp_value value = gp_parse_value(&first_row.dialect, field.text);
        has_corner |= first_row.column == 1 && value.kind == GP_FIELD_EMPTY;
        if (value.kind != GP_FIELD_NUMBER) {
            continue;
        }
        first = count == 0 ? value.number : first;
        step = count == 1 ? value.number - first : step;
        are_even &= !value.point && step > 0 && value.number == first + step * (double)count;
        are_years &= !value.point && value.number >= 1900 && value.number <= 2100;
        count++;
    }
    const bool are_indices = count > 0 && are_even && first == 0 && step == 1 &&
                             first_row.dialect.delimiter != GP_BLANKS;
    if (are_indices && (has_corner || count > 2)) {
        findings->numeric_header = GP_NAMES;
    } else if (count > 0 && are_years) {
        findings->numeric_header = first_row.column > 1 ? GP_YEARS : GP_EVEN_STEPS;
    } else if (are_even && count + are_indices > 2) {
        findings->numeric_header = GP_EVEN_STEPS;
    }
}

static enum gp_field_kind kind_in(const struct gp_cursor *row, struct gp_field field)
{
    return gp_parse_value(&row->dialect, field.text).kind;
}

bool gp_is_written_as_header(struct gp_cursor first_row, const struct gp_cursor *second_row)
{
    struct gp_cursor next = second_row ? *second_row : first_row;
    bool has_corner = false;
    size_t numbers = 0;
    size_t quoted = 0;
    for (struct gp_field above, below; gp_record_next(&first_row, &above);) {
        gp_record_next(&next, &below);
        const enum gp_field_kind kind = kind_in(&first_row, above);
        has_corner |= first_row.column == 1 && kind == GP_FIELD_EMPTY &&
                      (!second_row || kind_in(&next, below) >= GP_FIELD_MALFORMED);
        numbers += kind == GP_FIELD_NUMBER;
        quoted += kind == GP_FIELD_NUMBER && above.quoted &&
                  (!second_row || (!below.quoted && kind_in(&next, below) == GP_FIELD_NUMBER));
    }
    return numbers > 1 && (has_corner || quoted == numbers);
}

static void judge_numeric_header(struct gp_table *table)
{
    struct gp_findings *findings = &table->findings;
    const bool is_unlike = 2 * findings->values_unlike > findings->values_seen;
    if (findings->numeric_header && findings->rows_seen > 1 &&
        (is_unlike || findings->numeric_header == GP_NAMES)) {
        note_at(table, table->first_line,
                "read as data, though it looks like a header; see --has-header and --no-header");
    }
    findings->numeric_header = GP_NO_NUMERIC_HEADER;
}

/* Fractions are unlike any header of whole numbers, and values far from 2000 unlike one of years.
 */
static void compare_with_first_row(struct gp_table *table, const struct gp_chunk *chunk)
{
    struct gp_findings *findings = &table->findings;
    const size_t width = table->selection.width;
    for (size_t row = 0; row < chunk->rows && findings->numeric_header; row++) {
        for (size_t index = 0; index < width && findings->rows_seen > 0; index++) {
            const double value = chunk->values[row * width + index];
            const bool is_no_year =
                findings->numeric_header == GP_YEARS && fabs(value - 2000) > 500;
            findings->values_seen += !isnan(value);
            findings->values_unlike += value > floor(value) || is_no_year;
        }
        if (findings->rows_seen++ == ROWS_TO_JUDGE_HEADER) {
            judge_numeric_header(table);
        }
    }
}

static bool bounds_field(char character, char delimiter)
{
    return character == delimiter || character == '\n' || character == '"' || character == '\t';
}

/* Whether the mark at `at` is within a field that is a number, and cannot be grouping thousands. */
static bool is_decimal_mark(const struct gp_dialect *dialect, const char *at)
{
    const char *start = at;
    const char *end = at + 1;
    while (gp_is_digit(start[-1]) || start[-1] == '-') {
        start--;
    }
    while (gp_is_digit(*end)) {
        end++;
    }
    return start < at && end > at + 1 && bounds_field(start[-1], dialect->delimiter) &&
           bounds_field(*end, dialect->delimiter) &&
           !gp_is_grouped((struct gp_text){start, (size_t)(end - start)}, *at);
}

/* The first line of the text with `mark` as a decimal mark, from 1; or 0. */
static uint64_t find_decimal_mark(const struct gp_dialect *dialect, const char *text,
                                  const char *end, char mark)
{
    for (const char *at = text; (at = memchr(at, mark, (size_t)(end - at))); at++) {
        if (is_decimal_mark(dialect, at) && !gp_comment_text(dialect, gp_line_start(at, text))) {
            uint64_t line = 1;
            while (text < at) {
                line += *text++ == '\n';
            }
            return line;
        }
    }
    return 0;
}

static bool ends_in_total(const struct gp_dialect *dialect, const char *text, const char *end)
{
    static const char *const labels[] = {"total", "totals", "total:", "grand total", "sum"};
    struct gp_field field = {{"", 0}, false};
    for (bool is_blank = true; is_blank && end > text;) {
        const char *line = gp_line_start(end - 1, text);
        struct gp_cursor cursor = gp_record_start(line, end, dialect);
        gp_record_next(&cursor, &field);
        is_blank = field.text.length == 0 && gp_record_skip(&cursor);
        end = line;
    }
    for (size_t index = 0; index < GP_COUNT_OF(labels); index++) {
        if (gp_is_word(field.text.bytes, field.text.length, labels[index])) {
            return true;
        }
    }
    return false;
}

void gp_scan_chunk(const struct gp_table *table, struct gp_chunk *chunk)
{
    const struct gp_dialect *dialect = &table->text.dialect;
    const char *text = gp_chunk_start(chunk);
    const char *end = gp_chunk_end(chunk);
    memset(chunk->findings, 0, sizeof chunk->findings);
    chunk->ends_in_total = ends_in_total(dialect, text, end);
    if (dialect->delimiter != ',' && dialect->columns > table->selection.width &&
        !dialect->thousands && !dialect->decimal_comma) {
        const uint64_t comma = find_decimal_mark(dialect, text, end, ',');
        chunk->findings[GP_COMMA_SEEN] = comma;
        chunk->findings[GP_POINT_SEEN] =
            dialect->delimiter == ';' ? find_decimal_mark(dialect, text, end, '.') : 0;
    }
}

void gp_report_finding(struct gp_table *table, enum gp_finding finding, uint64_t line)
{
    static const char *const notes[GP_FINDINGS] = {
        [GP_COMMENTED_ROW] = "skipped as a comment, though it has the shape of a data row; "
                             "--comment none reads such lines",
        [GP_QUOTED_ROWS] = "a quote makes one field of several lines that look like rows; if it "
                           "is a stray one, remove it",
        [GP_UNEVEN_ROW] = "the row has more or fewer columns than the first; such rows are read "
                          "all the same"};
    if (!table->findings.lines[finding]) {
        table->findings.lines[finding] = line;
        if (notes[finding]) {
            note_at(table, line, notes[finding]);
        }
    }
}

/* With both marks among the numbers read, one of them may be grouping thousands. */
static void refuse_mixed_marks(const struct gp_table *table, struct gp_chunk *chunk,
                               uint64_t first_line)
{
    const uint64_t point = table->findings.lines[GP_POINT_READ];
    const uint64_t comma = table->findings.lines[GP_COMMA_READ];
    if (!point || !comma) {
        return;
    }
    const bool comma_is_later = comma > point;
    chunk->lines = (size_t)((comma_is_later ? comma : point) - first_line);
    while (chunk->rows > 0 && chunk->origins[chunk->rows - 1].line >= chunk->lines) {
        chunk->rows--;
    }
    snprintf(chunk->failure, sizeof chunk->failure,
             "a number has a %s, but line %" PRIu64
             " has a decimal %s; --thousands names the mark that groups digits",
             comma_is_later ? "comma" : "point", comma_is_later ? point : comma,
             comma_is_later ? "point" : "comma");
}

/* Spreadsheets pad a table's end with such rows, so only one that has data after it is in doubt. */
static void note_empty_row(struct gp_table *table, uint64_t last_data_line)
{
    struct gp_findings *findings = &table->findings;
    const uint64_t line = findings->lines[GP_EMPTY_ROW];
    if (table->spec->request->rows_are_steps && line && line < last_data_line &&
        !findings->has_noted_empty_row) {
        note_at(table, line,
                "a row of empty fields counts as a blank line, and not as a step; write NA in it "
                "for a step with no observation");
        findings->has_noted_empty_row = true;
    }
}

void gp_report_chunk(struct gp_table *table, struct gp_chunk *chunk, uint64_t first_line)
{
    struct gp_findings *findings = &table->findings;
    for (enum gp_finding finding = 0; finding < GP_FINDINGS; finding++) {
        if (chunk->findings[finding]) {
            gp_report_finding(table, finding, first_line - 1 + chunk->findings[finding]);
        }
    }
    for (size_t index = 0; index < table->text.left_out_count; index++) {
        if (chunk->left_out_lines[index] && !findings->left_out_lines[index]) {
            findings->left_out_lines[index] = first_line - 1 + chunk->left_out_lines[index];
            gp_note("%s:%" PRIu64 ": column %zu holds a number, but is left out%s; -c chooses the "
                    "columns",
                    table->name, findings->left_out_lines[index], table->text.left_out[index] + 1,
                    table->spec->request->max_default_columns
                        ? ""
                        : " since it does not start with a plain one");
        }
    }
    refuse_mixed_marks(table, chunk, first_line);
    compare_with_first_row(table, chunk);
    if (chunk->rows > 0) {
        const uint64_t last_line = first_line + chunk->origins[chunk->rows - 1].line;
        findings->total_line = chunk->ends_in_total ? last_line : 0;
        note_empty_row(table, last_line);
    }
}

void gp_report_end_of_file(struct gp_table *table)
{
    const uint64_t *lines = table->findings.lines;
    judge_numeric_header(table);
    if (lines[GP_POINT_READ] && lines[GP_COMMA_SEEN]) {
        note_at(table, lines[GP_COMMA_SEEN],
                "a column that is not read has a decimal comma; if the points in the others "
                "group digits, use --thousands .");
    }
    if (lines[GP_COMMA_READ] && lines[GP_POINT_SEEN]) {
        note_at(table, lines[GP_POINT_SEEN],
                "a column that is not read has a decimal point; if the commas in the others "
                "group digits, use --thousands ,");
    }
    if (table->findings.total_line) {
        note_at(table, table->findings.total_line,
                "the last row looks like a total, but was read as data");
    }
}
