#include "lib/io/shape.h"

#include "lib/base/memory.h"

#include <string.h>

/* In order of trust: a tab is rarely part of a field, and a blank often is. */
static const char delimiters[] = {'\t', ';', ',', GP_BLANKS};

static bool is_read_as_value(const struct gp_column_spec *spec, size_t column)
{
    return spec->is_value[column < spec->columns_needed ? column : spec->columns_needed];
}

static bool has_all_names(const struct gp_shape *shape)
{
    const struct gp_column_spec *spec = shape->spec;
    GP_SCOPED(gp_buffer_free) struct gp_buffer room = {0};
    GP_SCOPED(gp_free_pointer) bool *is_found = NULL;
    bool has_all = GP_ALLOCATE(is_found, spec->names.count) == GP_OK;
    struct gp_cursor cursor = gp_shape_fields(shape);
    for (struct gp_field field; has_all && gp_record_next(&cursor, &field);) {
        const struct gp_text name = gp_lower_case(field.text, &room);
        size_t ordinal = 0;
        if (gp_keys_find(&spec->names, name.bytes, name.length, &ordinal)) {
            is_found[ordinal] = true;
        }
    }
    for (size_t index = 0; index < spec->count && has_all; index++) {
        const bool is_listed = index >= spec->first_listed && index < spec->end_listed;
        has_all = !spec->selectors[index].name.bytes || is_found[spec->selectors[index].ordinal] ||
                  (is_listed && is_found[spec->list_ordinal]);
    }
    return has_all;
}

static enum gp_field_kind kind_of(const struct gp_shape *shape, const struct gp_field *field)
{
    const struct gp_alphabet *alphabet = shape->spec->request->alphabet;
    if (!alphabet || field->text.length == 0) {
        return gp_parse_value(&shape->dialect, field->text).kind;
    }
    return alphabet->knows(alphabet->context, field->text) ? GP_FIELD_NUMBER : GP_FIELD_WORD;
}

struct gp_shape gp_shape_of(const char *start, const char *end, struct gp_dialect dialect,
                            const struct gp_column_spec *spec)
{
    struct gp_shape shape = {.spec = spec, .dialect = dialect, .start = start};
    struct gp_cursor cursor = gp_record_start(start, end, &dialect);
    struct gp_field field;
    while (gp_record_next(&cursor, &field)) {
        /* A pair of quotes alone on a line is a missing value, and no blank row. */
        const bool lone_quotes =
            field.quoted && !field.text.length && !shape.fields && cursor.finished;
        const enum gp_field_kind kind = lone_quotes ? GP_FIELD_MISSING : kind_of(&shape, &field);
        shape.kinds[kind]++;
        shape.chosen[kind] += is_read_as_value(spec, shape.fields);
        shape.fields++;
        shape.filled = kind == GP_FIELD_EMPTY ? shape.filled : shape.fields;
    }
    shape.end = cursor.at;
    shape.lines = cursor.lines;
    shape.unclosed = cursor.unclosed;
    shape.has_names = spec->by_name && has_all_names(&shape);
    return shape;
}

struct gp_shape gp_reshape(const struct gp_shape *shape, char delimiter)
{
    struct gp_dialect dialect = shape->dialect;
    dialect.columns = delimiter == dialect.delimiter ? dialect.columns : 0;
    dialect.delimiter = delimiter;
    return gp_shape_of(shape->start, shape->end, dialect, shape->spec);
}

static bool contains(const struct gp_shape *shape, char character)
{
    return memchr(shape->start, character, (size_t)(shape->end - shape->start)) != NULL;
}

/* Among numbers alone, tabs that indent or that mix with spaces are blanks like any other. */
static bool tabs_only_align(const struct gp_shape *row)
{
    if (row->dialect.delimiter != '\t' || gp_count_text(row->kinds) > 0 ||
        row->dialect.thousands == ' ') {
        return false;
    }
    if (row->kinds[GP_FIELD_EMPTY] == 0) {
        return contains(row, ' ') && gp_count_text(gp_reshape(row, GP_BLANKS).kinds) == 0;
    }
    return row->kinds[GP_FIELD_EMPTY] + 1 == row->filled && row->filled == row->fields;
}

/* Whether the options let numbers hold this delimiter, and nothing shows that it parts columns. */
static bool is_within_numbers(const struct gp_shape *row, bool header_agrees)
{
    const struct gp_dialect *dialect = &row->dialect;
    if (dialect->delimiter == ',' && dialect->decimal_comma) {
        const size_t length = (size_t)(row->end - row->start);
        const bool quotes_fields =
            memmem(row->start, length, ",\"", 2) || memmem(row->start, length, "\",", 2);
        return !quotes_fields && !(header_agrees && row->kinds[GP_FIELD_WORD] > 0);
    }
    return dialect->delimiter == dialect->thousands &&
           (dialect->delimiter == GP_BLANKS ||
            (!header_agrees && gp_reshape(row, '\t').kinds[GP_FIELD_NUMBER] == 1));
}

/* Evidence for a delimiter, from the weightiest: the header agrees; all is numbers; some is; it
 * splits the row at all. */
static int score_numbers(const struct gp_shape *row, bool header_agrees)
{
    if (is_within_numbers(row, header_agrees) || (!header_agrees && tabs_only_align(row))) {
        return 0;
    }
    if (row->fields < 2 && !row->unclosed && !header_agrees) {
        return row->dialect.delimiter == GP_BLANKS;
    }
    const bool has_values = gp_has_values(row->kinds);
    return 16 * header_agrees + 8 * (has_values && gp_count_text(row->kinds) == 0) +
           4 * has_values + 2;
}

/* Likewise: the header agrees; a symbol is in its place; the header splits; the row does. */
static int score_symbols(const struct gp_shape *row, bool header_agrees, bool header_splits)
{
    const bool is_blanks = row->dialect.delimiter == GP_BLANKS;
    const bool has_symbol =
        row->spec->by_name ? row->kinds[GP_FIELD_NUMBER] > 0
                           : row->chosen[GP_FIELD_NUMBER] == 1 && row->chosen[GP_FIELD_WORD] == 0;
    if (row->fields < row->spec->columns_needed && !row->unclosed) {
        return row->fields > 1 || is_blanks;
    }
    if (row->fields < 2 && !row->unclosed && !header_agrees) {
        return has_symbol && row->spec->request->alphabet->has_blanks
                   ? 15 - is_blanks
                   : (8 * has_symbol + 1) * is_blanks;
    }
    return 16 * header_agrees + 8 * has_symbol + 4 * header_splits + 2;
}

/* Whether blanks would only part a lone amount from its currency sign, as in "5 €". */
static bool splits_amount(const struct gp_shape *row, size_t header_fields)
{
    return row->dialect.delimiter == GP_BLANKS && row->fields == 2 && header_fields != 2 &&
           row->spec->columns_needed < 2 && !contains(row, '\t') &&
           gp_reshape(row, '\t').kinds[GP_FIELD_NUMBER] == 1;
}

static int score(const struct gp_shape *row, size_t header_fields)
{
    const struct gp_read_request *request = row->spec->request;
    /* Blanks part the words of a title too, so their agreement with it says little. */
    const bool agrees =
        header_fields > 1 && row->dialect.delimiter != GP_BLANKS &&
        (header_fields == row->fields || (request->options.ragged && header_fields > row->fields));
    if (row->dialect.delimiter == row->dialect.comment) {
        return 0;
    }
    if (request->alphabet) {
        return score_symbols(row, agrees, header_fields > 1);
    }
    return splits_amount(row, header_fields) ? 0 : score_numbers(row, agrees);
}

/* Where a comment may start depends on the number of columns, which the header or -c may tell. */
static struct gp_shape shape_of_row(const char *start, const char *end, struct gp_dialect dialect,
                                    const struct gp_shape *header,
                                    const struct gp_column_spec *spec)
{
    const struct gp_shape shape = gp_shape_of(start, end, dialect, spec);
    const bool has_header = header->filled > 1;
    dialect.columns = has_header ? header->filled : spec->columns_needed;
    if (contains(&shape, dialect.comment) &&
        (has_header || (dialect.delimiter == '\t' && shape.fields < dialect.columns))) {
        const struct gp_shape counted = gp_shape_of(start, end, dialect, spec);
        return counted.filled <= dialect.columns && dialect.columns <= counted.fields ? counted
                                                                                      : shape;
    }
    return shape;
}

struct gp_shape gp_shape_guess(const char *start, const char *end, const struct gp_shape *header,
                               const struct gp_column_spec *spec)
{
    const char given = spec->dialect.delimiter;
    struct gp_dialect dialect = spec->dialect;
    struct gp_shape best = {0};
    int best_score = -1;
    bool any_unclosed = false;
    for (size_t index = 0; index < (given ? 1 : sizeof delimiters); index++) {
        dialect.delimiter = (char)(given ? given : delimiters[index]);
        const struct gp_shape names =
            header ? gp_reshape(header, dialect.delimiter) : (struct gp_shape){0};
        const struct gp_shape shape = shape_of_row(start, end, dialect, &names, spec);
        const int points = score(&shape, names.fields);
        any_unclosed |= shape.unclosed;
        if (points > best_score) {
            best = shape;
            best_score = points;
        }
    }
    best.may_be_unclosed = any_unclosed;
    return best;
}

struct gp_shape gp_shape_as_header(const struct gp_shape *shape, char delimiter, size_t columns)
{
    struct gp_dialect dialect = shape->spec->dialect;
    dialect.columns = columns;
    /* A second round takes the comment character for part of a name, as in "Item # sold". */
    const int rounds = 1 + contains(shape, dialect.comment);
    for (int round = 0; round < rounds; round++, dialect.comment = GP_NO_COMMENTS) {
        for (size_t index = 0; index <= sizeof delimiters; index++) {
            dialect.delimiter = (char)(index == 0 ? delimiter : delimiters[index - 1]);
            const struct gp_shape header =
                gp_shape_of(shape->start, shape->end, dialect, shape->spec);
            const bool splits_comment = round > 0 && dialect.delimiter == GP_BLANKS && columns > 0;
            if (!splits_comment && header.has_names == shape->spec->by_name &&
                (columns == 0 || (header.filled <= columns && columns <= header.fields))) {
                return header;
            }
        }
    }
    return gp_reshape(shape, delimiter);
}

struct gp_shape gp_shape_of_comment(const char *start, const char *end, struct gp_dialect dialect,
                                    const struct gp_column_spec *spec)
{
    const char *text = gp_comment_text(&dialect, start);
    /* After "# " or "##", only a bare delimiter tells a row from a sentence. */
    if ((*text == ' ' || *text == dialect.comment) &&
        (dialect.delimiter == GP_BLANKS ||
         memmem(text, strcspn(text, "\n"), (char[]){dialect.delimiter, ' '}, 2))) {
        return (struct gp_shape){0};
    }
    dialect.comment = GP_NO_COMMENTS;
    const struct gp_shape row = gp_shape_of(start, end, dialect, spec);
    const struct gp_alphabet *alphabet = spec->request->alphabet;
    const bool may_be_row = row.kinds[GP_FIELD_NUMBER] > 0 ||
                            (alphabet && alphabet->is_open && dialect.delimiter != GP_BLANKS);
    return may_be_row && row.fields > 1 ? row : (struct gp_shape){0};
}

int gp_refuse_json(const char *line)
{
    line += strspn(line, " \t");
    if (*line != '[' && *line != '{') {
        return GP_OK;
    }
    /* A log's "[12:00] 5", R's "[1] 3 4" and a title such as "[Data]" are not JSON. */
    const struct gp_text whole = gp_trim((struct gp_text){line, strcspn(line, "\n")});
    const char second = line[1 + strspn(line + 1, " \t")];
    const bool has_only_numbers = strspn(line, "[]{},0123456789+-.eE \tnulNa") >= whole.length;
    const bool has_strings = strchr("\"[{-0123456789", second) && memchr(line, '"', whole.length);
    if ((has_only_numbers || has_strings) && strchr("[]{},", line[whole.length - 1])) {
        return GP_FAIL("this is JSON, not a table; turn it into rows, as jq -r does");
    }
    return GP_OK;
}
