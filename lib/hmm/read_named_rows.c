/* Observations as rows of text, with a symbol's name in one column and perhaps a key in another. */
#include "lib/core/memory.h"
#include "lib/hmm/reading.h"
#include "lib/io/fields.h"
#include "lib/io/head.h"
#include "lib/numbers/parse.h"

#include <inttypes.h>

enum role { SYMBOL, KEY, ROLES };

struct table {
    struct gp_hmm_reading *reading;
    const char *wishes[ROLES]; /* as -c and -g give them; either may be null */
    bool is_by_name;
    size_t columns[ROLES];
    char delimiter;
    bool is_laid_out;
    size_t titles; /* rows above the header */
    bool after_blank;
    struct gp_field *fields; /* of the row in hand */
    size_t count;
    size_t capacity;
};

static char guess_delimiter(const struct table *table, const char *line)
{
    const char given = table->reading->options->request.options.delimiter;
    const size_t length = strcspn(line, "\n");
    for (const char *mark = "\t;,"; *mark && !given; mark++) {
        if (memchr(line, *mark, length)) {
            return *mark;
        }
    }
    return (char)(given ? given : GP_BLANKS);
}

static int split(struct table *table, struct gp_cursor *cursor)
{
    struct gp_field field;
    for (table->count = 0; gp_record_next(cursor, &field); table->count++) {
        GP_TRY(GP_RESERVE(table->fields, table->capacity, table->count + 1));
        table->fields[table->count] = field;
    }
    return GP_OK;
}

/* The column that an option gives by number, or by a name in this row; else SIZE_MAX. A name
 * in the same case is preferred. */
static size_t find_column(const struct table *table, const char *wish)
{
    uint64_t number = 0;
    if (gp_parse_count(wish, strlen(wish), &number)) {
        return (size_t)number - 1;
    }
    size_t found = SIZE_MAX;
    for (size_t column = 0; column < table->count; column++) {
        const struct gp_field *field = &table->fields[column];
        if (gp_is_word(field->text, field->length, wish)) {
            if (memcmp(field->text, wish, field->length) == 0) {
                return column;
            }
            found = found < column ? found : column;
        }
    }
    return found;
}

static bool find_columns(struct table *table)
{
    bool found = true;
    for (enum role role = SYMBOL; role < ROLES; role++) {
        table->columns[role] = table->wishes[role] ? find_column(table, table->wishes[role]) : 0;
        found &= table->columns[role] != SIZE_MAX;
    }
    return found;
}

static int settle_columns(struct table *table)
{
    if (!table->wishes[SYMBOL] && table->count != 2) {
        return GP_FAIL("the row has %zu column%s; choose the one with the symbols by -c",
                       table->count, gp_plural(table->count));
    }
    if (!table->wishes[SYMBOL]) {
        table->columns[SYMBOL] = table->columns[KEY] == 0;
    }
    table->is_laid_out = true;
    return GP_OK;
}

static struct gp_text text_of(const struct table *table, enum role role)
{
    const struct gp_field *field = &table->fields[table->columns[role]];
    return (struct gp_text){field->text, gp_field_copy(field, (char *)field->text)};
}

/* With columns by number, a first row whose symbol is unknown is taken for a header. */
static int take_row(struct table *table, bool may_be_header)
{
    struct gp_hmm_reading *reading = table->reading;
    const size_t last = table->columns[table->columns[KEY] > table->columns[SYMBOL] ? KEY : SYMBOL];
    int symbol = 0;
    if (last >= table->count) {
        return GP_FAIL("there is no column %zu: the row has %zu", last + 1, table->count);
    }
    const struct gp_text word = text_of(table, SYMBOL);
    const struct gp_text key = table->wishes[KEY] ? text_of(table, KEY) : word;
    GP_TRY(gp_hmm_symbol_of_word(&reading->symbols, word.bytes, word.length, false, &symbol));
    if (may_be_header && symbol == GP_HMM_UNKNOWN) {
        gp_note("%s:%" PRIu64 ": the row with %s is taken for a header; see --no-header",
                reading->file, reading->line, gp_quote(word.bytes, word.length).text);
        return GP_OK;
    }
    GP_TRY(gp_hmm_reading_row(reading, table->wishes[KEY] ? &key : NULL, table->after_blank));
    table->after_blank = false;
    return gp_hmm_reading_symbol(reading, symbol, word.bytes, word.length);
}

static bool is_blank_row(const struct table *table)
{
    for (size_t column = 0; column < table->count; column++) {
        if (table->fields[column].length > 0) {
            return false;
        }
    }
    return true;
}

static int refuse_names(struct table *table)
{
    table->count = 0; /* so that only a number is found */
    const bool blames_key =
        !table->wishes[SYMBOL] || find_column(table, table->wishes[SYMBOL]) != SIZE_MAX;
    return GP_FAIL("no header has the column %s%s",
                   gp_quote_string(table->wishes[blames_key ? KEY : SYMBOL]).text,
                   !blames_key && table->wishes[KEY] ? " and that of -g" : "");
}

/* Names are looked for in each row, comments too, until one has them all. */
static int take_record(struct table *table, bool is_comment)
{
    const struct gp_input_options *options = &table->reading->options->request.options;
    if (is_blank_row(table)) {
        table->after_blank |= !is_comment;
        return GP_OK;
    }
    if (table->is_laid_out) {
        return take_row(table, false);
    }
    if (!find_columns(table) || (is_comment && !table->is_by_name)) {
        table->titles += !is_comment;
        return table->titles < GP_MOST_TITLES ? GP_OK : refuse_names(table);
    }
    GP_TRY(settle_columns(table));
    return table->is_by_name
               ? GP_OK
               : take_row(table, !options->no_header &&
                                     table->reading->options->unknown != GP_HMM_UNKNOWN_MISSING);
}

static int parse(struct table *table, const char **at, const char *end)
{
    struct gp_hmm_reading *reading = table->reading;
    while (*at < end) {
        const char *comment = gp_comment_text(*at);
        const char *start = comment && !table->is_laid_out ? comment : *at;
        if (!table->is_laid_out) {
            table->delimiter = guess_delimiter(table, start);
        }
        struct gp_cursor cursor = gp_record_start(start, end, table->delimiter);
        GP_TRY(split(table, &cursor));
        if (cursor.unclosed) {
            return reading->has_ended ? GP_FAIL("a quote is not closed") : GP_OK;
        }
        if (reading->line > reading->options->request.options.skip_lines) {
            GP_TRY(take_record(table, comment != NULL));
        }
        reading->line += cursor.lines;
        *at = cursor.at;
    }
    return GP_OK;
}

static int read_all(struct table *table)
{
    struct gp_hmm_reading *reading = table->reading;
    size_t parsed = 0;
    for (reading->line = 1; !reading->has_ended;) {
        GP_TRY(gp_hmm_reading_refill(reading, parsed));
        const char *at = reading->text.bytes;
        const char *last = memrchr(at, '\n', reading->text.length);
        GP_TRY(gp_hmm_reading_place(reading, parse(table, &at, last ? last + 1 : at)));
        parsed = (size_t)(at - reading->text.bytes);
    }
    if (!table->is_laid_out && table->is_by_name && reading->line > 1) {
        reading->line--;
        return gp_hmm_reading_place(reading, refuse_names(table));
    }
    return GP_OK;
}

int gp_hmm_read_named_rows(struct gp_hmm_reading *reading)
{
    const struct gp_read_request *request = &reading->options->request;
    struct table table = {.reading = reading, .wishes = {request->options.columns, request->key}};
    for (enum role role = SYMBOL; role < ROLES; role++) {
        const char *wish = table.wishes[role];
        uint64_t number = 1;
        table.is_by_name |= wish && !gp_parse_count(wish, strlen(wish), &number);
        if (number == 0) {
            return GP_FAIL_USAGE("columns count from 1");
        }
    }
    const int status = read_all(&table);
    free(table.fields);
    return status;
}
