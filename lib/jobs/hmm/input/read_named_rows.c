/* Observations as rows of text, with a symbol's name in one column and perhaps a key in another. */
#include "lib/jobs/hmm/input/layout.h"

#include <inttypes.h>

struct table {
    struct gp_hmm_head head;
    bool after_blank;
    bool is_ragged;
};

struct row {
    struct gp_field word;
    struct gp_field key;
    size_t fields;
    size_t filled; /* up to the last one that is not empty */
};

static struct row split(const struct gp_hmm_layout *layout, struct gp_cursor *cursor)
{
    struct row row = {.word.text = cursor->at, .key.text = cursor->at};
    struct gp_field field;
    while (gp_record_next(cursor, &field)) {
        if (row.fields == layout->symbol_column) {
            row.word = field;
        }
        if (row.fields == layout->key_column) {
            row.key = field;
        }
        row.fields++;
        /* In a lone column, a pair of quotes is a missing value, and no blank row. */
        if (field.length > 0 || (field.quoted && layout->min_columns == 1)) {
            row.filled = row.fields;
        }
    }
    return row;
}

static struct gp_text unquote(const struct gp_field *field)
{
    return (struct gp_text){field->text, gp_field_copy(field, (char *)field->text)};
}

static int refuse_shape(const struct gp_hmm_layout *layout, const struct row *row)
{
    return GP_FAIL("the row has %zu column%s, but the first data row has %s%zu", row->fields,
                   gp_plural(row->fields), layout->max_columns == SIZE_MAX ? "at least " : "",
                   layout->min_columns);
}

/* Logs often leave out their last columns. Such a row passes if its word shows that none has moved.
 */
static int check_shape(struct table *table, const struct row *row, int symbol)
{
    const struct gp_hmm_reading *reading = table->head.reading;
    const struct gp_hmm_layout *layout = &table->head.layout;
    if (row->fields >= layout->min_columns && row->filled <= layout->max_columns) {
        return GP_OK;
    }
    const int status = refuse_shape(layout, row);
    if (row->word.length == 0 || symbol == GP_HMM_UNKNOWN ||
        (layout->key_column != GP_NO_KEY && layout->key_column >= row->fields)) {
        return status;
    }
    if (!table->is_ragged) {
        gp_note("%s:%" PRIu64 ": %s; such rows are read all the same", reading->file, reading->line,
                gp_message());
    }
    table->is_ragged = true;
    return GP_OK;
}

static int take_row(struct table *table, const struct row *row)
{
    struct gp_hmm_reading *reading = table->head.reading;
    const struct gp_hmm_layout *layout = &table->head.layout;
    const bool has_key = layout->key_column != GP_NO_KEY;
    int symbol = 0;
    const struct gp_text word = unquote(&row->word);
    const struct gp_text key =
        has_key && layout->key_column != layout->symbol_column ? unquote(&row->key) : word;
    if (has_key && memchr(key.bytes, '\0', key.length)) {
        return GP_FAIL("column %zu: the key holds a NUL byte", layout->key_column + 1);
    }
    GP_TRY(gp_hmm_symbol_of_word(&reading->symbols, word.bytes, word.length, false, &symbol));
    GP_TRY(check_shape(table, row, symbol));
    GP_TRY(gp_hmm_reading_row(reading, has_key ? &key : NULL, table->after_blank));
    table->after_blank = false;
    return gp_hmm_reading_symbol(reading, symbol, word.bytes, word.length);
}

static int parse(struct table *table, const char **at, const char *end)
{
    struct gp_hmm_reading *reading = table->head.reading;
    const struct gp_hmm_layout *layout = &table->head.layout;
    GP_TRY(layout->delimiter ? GP_OK : gp_hmm_head_read(&table->head, at, end));
    while (layout->delimiter && *at < end) {
        struct gp_cursor cursor = gp_record_start(*at, end, layout->delimiter);
        const bool is_comment = cursor.finished;
        const struct row row = split(layout, &cursor);
        if (cursor.unclosed) {
            return reading->has_ended ? GP_FAIL("a quote is never closed") : GP_OK;
        }
        GP_TRY(row.filled > 0 ? take_row(table, &row) : GP_OK);
        table->after_blank |= row.filled == 0 && !is_comment;
        reading->line += cursor.lines;
        *at = cursor.at;
    }
    return GP_OK;
}

static int read_all(struct table *table)
{
    struct gp_hmm_reading *reading = table->head.reading;
    size_t parsed = 0;
    for (reading->line = 1; !reading->has_ended;) {
        GP_TRY(gp_hmm_reading_refill(reading, parsed));
        const char *at = reading->text.bytes;
        const char *last = memrchr(at, '\n', reading->text.length);
        GP_TRY(gp_hmm_reading_place(reading, parse(table, &at, last ? last + 1 : at)));
        parsed = (size_t)(at - reading->text.bytes);
    }
    return table->head.layout.delimiter
               ? GP_OK
               : gp_hmm_reading_place(reading, gp_hmm_head_end(&table->head));
}

int gp_hmm_read_named_rows(struct gp_hmm_reading *reading)
{
    struct gp_column_spec spec = {0};
    struct table table = {.head = {.reading = reading, .spec = &spec}};
    int status = gp_column_spec_parse(&spec, &reading->options->request);
    if (status == GP_OK) {
        status = read_all(&table);
    }
    gp_hmm_head_free(&table.head);
    gp_column_spec_free(&spec);
    return status;
}
