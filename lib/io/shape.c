#include "lib/io/shape.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/scan.h"

#include <strings.h>

/* In order of trust: a tab is rarely part of a field, and a blank often is. */
static const char delimiters[] = {'\t', ';', ',', GP_BLANKS};

enum gp_field_kind gp_field_kind(const struct gp_field *field)
{
    struct gp_field inner = *field;
    gp_field_trim(&inner);
    if (inner.length == 0) {
        return GP_FIELD_EMPTY;
    }
    double value;
    const char point = memchr(inner.text, ',', inner.length) ? ',' : '.';
    const enum gp_parsed parsed = gp_parse_real(inner.text, inner.length, point, &value);
    if (parsed != GP_PARSED_TEXT) {
        return parsed == GP_PARSED_MISSING ? GP_FIELD_MISSING : GP_FIELD_NUMBER;
    }
    const size_t lead = inner.length > 1 && strchr("+-.$<>", *inner.text);
    const bool is_failed_cell = *inner.text == '#' && inner.length > 3 && !inner.quoted;
    return gp_is_digit(inner.text[lead]) || is_failed_cell ? GP_FIELD_DAMAGED : GP_FIELD_WORD;
}

bool gp_could_be_thousands(const char *text, size_t length)
{
    const size_t sign = length > 0 && (*text == '-' || *text == '+');
    if (length < sign + 5 || length > sign + 7 || text[sign] == '0' || text[length - 4] != ',') {
        return false;
    }
    return gp_is_digit(text[length - 3]) && gp_is_digit(text[length - 2]) &&
           gp_is_digit(text[length - 1]);
}

static bool is_read_as_number(const struct gp_column_spec *spec, size_t column)
{
    const size_t numeric_count = spec->main_count + spec->request->extra_count;
    for (size_t index = 0; index < spec->count; index++) {
        const struct gp_selector *selector = &spec->selectors[index];
        if (!selector->name.bytes && column >= selector->first && column <= selector->last) {
            return index < numeric_count;
        }
    }
    return spec->main_count == 0 && spec->request->default_columns != GP_NO_COLUMNS;
}

static bool has_field(const struct gp_shape *shape, struct gp_text name)
{
    struct gp_cursor cursor = gp_record_start(shape->start, shape->end, shape->delimiter);
    struct gp_field field;
    while (gp_record_next(&cursor, &field)) {
        if (field.length == name.length && strncasecmp(field.text, name.bytes, name.length) == 0) {
            return true;
        }
    }
    return false;
}

struct gp_shape gp_shape_of(const char *start, const char *text_end, char delimiter,
                            const struct gp_column_spec *spec)
{
    struct gp_shape shape = {.start = start, .delimiter = delimiter};
    struct gp_cursor cursor = gp_record_start(start, text_end, delimiter);
    struct gp_field field;
    while (gp_record_next(&cursor, &field)) {
        /* A pair of quotes alone on a line is a missing value, and no blank row. */
        const bool lone_quotes = field.quoted && !field.length && !shape.fields && cursor.finished;
        const enum gp_field_kind kind = lone_quotes ? GP_FIELD_MISSING : gp_field_kind(&field);
        shape.kinds[kind]++;
        shape.chosen[kind] += is_read_as_number(spec, shape.fields);
        shape.fields++;
        shape.filled = kind == GP_FIELD_EMPTY ? shape.filled : shape.fields;
    }
    shape.end = cursor.at;
    shape.lines = cursor.lines;
    shape.unclosed = cursor.unclosed;
    shape.has_names = spec->by_name;
    for (size_t index = 0; index < spec->count && shape.has_names; index++) {
        const struct gp_text name = spec->selectors[index].name;
        shape.has_names = !name.bytes || has_field(&shape, name);
    }
    return shape;
}

/* Among numbers alone, tabs that indent or that mix with spaces are blanks like any other. */
static bool tabs_only_align(const struct gp_shape *shape)
{
    if (shape->delimiter != '\t' || gp_shape_text_count(shape) > 0) {
        return false;
    }
    if (shape->kinds[GP_FIELD_EMPTY] == 0) {
        return memchr(shape->start, ' ', (size_t)(shape->end - shape->start)) != NULL;
    }
    return shape->kinds[GP_FIELD_EMPTY] + 1 == shape->filled;
}

/* Evidence, from the weightiest: the header agrees; all is numbers; some is; it splits at all. */
static int score(const struct gp_shape *shape, const struct gp_shape *header,
                 const struct gp_column_spec *spec)
{
    if (shape->fields < 2 && !shape->unclosed) {
        return shape->delimiter == GP_BLANKS;
    }
    const size_t numbers = shape->kinds[GP_FIELD_NUMBER] + shape->kinds[GP_FIELD_MISSING];
    /* Blanks part the words of a title too, so their agreement with it says little. */
    const bool agrees =
        header && shape->delimiter != GP_BLANKS &&
        gp_shape_of(header->start, header->end, shape->delimiter, spec).fields == shape->fields;
    if (!agrees && tabs_only_align(shape)) {
        return 0;
    }
    return 16 * agrees + 8 * (numbers > 0 && gp_shape_text_count(shape) == 0) + 4 * (numbers > 0) +
           2;
}

struct gp_shape gp_shape_guess(const char *start, const char *text_end,
                               const struct gp_shape *header, const struct gp_column_spec *spec)
{
    const char given = spec->request->options.delimiter;
    if (given) {
        return gp_shape_of(start, text_end, given, spec);
    }
    struct gp_shape best = {0};
    int best_score = -1;
    for (size_t index = 0; index < sizeof delimiters; index++) {
        if (delimiters[index] == ',' && spec->request->options.decimal_comma) {
            continue;
        }
        const struct gp_shape shape = gp_shape_of(start, text_end, delimiters[index], spec);
        const int points = score(&shape, header, spec);
        if (points > best_score) {
            best = shape;
            best_score = points;
        }
    }
    return best;
}

struct gp_shape gp_shape_as_header(const char *start, const char *text_end, char delimiter,
                                   size_t columns, const struct gp_column_spec *spec)
{
    const struct gp_shape first = gp_shape_of(start, text_end, delimiter, spec);
    struct gp_shape shape = first;
    for (size_t index = 0;; index++) {
        const bool fits = columns == 0 || (shape.filled <= columns && columns <= shape.fields);
        if (fits && shape.has_names == spec->by_name) {
            return shape;
        }
        if (index == sizeof delimiters) {
            return first;
        }
        shape = gp_shape_of(start, text_end, delimiters[index], spec);
    }
}

int gp_shape_copy_names(const struct gp_shape *header, size_t first, struct gp_columns *columns)
{
    GP_TRY(GP_ALLOCATE(columns->names, columns->count));
    struct gp_cursor cursor = gp_record_start(header->start, header->end, header->delimiter);
    for (size_t column = 0; column < columns->count; column++) {
        struct gp_field field = {"", 0, false};
        if (column >= first) {
            gp_record_next(&cursor, &field);
        }
        GP_TRY(GP_ALLOCATE(columns->names[column], field.length + 1));
        gp_field_copy(&field, columns->names[column]);
    }
    return GP_OK;
}

void gp_shape_free_names(struct gp_columns *columns)
{
    for (size_t column = 0; columns->names && column < columns->count; column++) {
        free(columns->names[column]);
    }
    free(columns->names);
}
