/* From a file's head to its layout: the delimiter, the names, the decimal mark and the columns. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/io/header.h"

#include <inttypes.h>
#include <string.h>

struct builder {
    struct gp_head head;
    struct gp_shape data;
    struct gp_columns columns;
    struct gp_field *fields; /* of the first data row */
    bool *holds_text;
    const struct gp_head_line *header;
};

static struct gp_shape survey_header(const struct builder *builder, const struct gp_head_line *line,
                                     size_t columns)
{
    const char *start = builder->head.table->pending.bytes + line->offset;
    return gp_shape_as_header(start, start + line->length, builder->data.delimiter, columns,
                              builder->head.spec);
}

/* Takes the line for the header if it has a name for each column of the data. */
static int try_header(struct builder *builder, const struct gp_head_line *line)
{
    const struct gp_shape *data = &builder->data;
    const bool by_name = builder->head.spec->by_name;
    /* R names no column for the quoted row names that it writes first. */
    const size_t max_unnamed = *data->start == '"' && data->fields > 1;
    for (size_t unnamed = 0; unnamed <= max_unnamed && !builder->header; unnamed++) {
        const size_t named = data->fields - unnamed;
        const size_t filled = data->filled - unnamed;
        struct gp_shape header = survey_header(builder, line, named);
        if (header.fields < named) {
            header = survey_header(builder, line, filled ? filled : 1);
        }
        const bool is_commented_row =
            line == &builder->head.comment && !by_name && header.kinds[GP_FIELD_WORD] == 0;
        if (header.filled <= named && header.fields >= filled && header.has_names == by_name &&
            !is_commented_row && (!unnamed || *header.start == '"')) {
            builder->header = line;
            if (header.filled + unnamed > builder->columns.count) {
                builder->columns.count = header.filled + unnamed;
            }
            return gp_shape_copy_names(&header, unnamed, &builder->columns);
        }
    }
    return GP_OK;
}

static bool is_parted_as_data(const struct builder *builder, const struct gp_head_line *line)
{
    const struct gp_shape header = survey_header(builder, line, builder->data.fields);
    return header.has_names && header.delimiter == builder->data.delimiter;
}

static int find_header(struct builder *builder)
{
    const struct gp_head *head = &builder->head;
    const struct gp_head_line *title = gp_head_last_title(head);
    /* A title's words may include the name, and by chance be as many as the columns. */
    if (title && head->comment.number && is_parted_as_data(builder, &head->comment) &&
        !is_parted_as_data(builder, title)) {
        GP_TRY(try_header(builder, &head->comment));
    }
    if (title) {
        GP_TRY(try_header(builder, title));
    }
    if (!builder->header && head->comment.number && !head->spec->request->options.no_header) {
        GP_TRY(try_header(builder, &head->comment));
    }
    if (builder->header || !head->spec->by_name) {
        return GP_OK;
    }
    /* The names are wanted, and no line has them all for these columns: say why. */
    const struct gp_head_line *line = title ? title : &head->comment;
    if (!line->number) {
        return GP_OK;
    }
    const struct gp_shape header = survey_header(builder, line, 0);
    if (header.has_names) {
        return GP_FAIL("the row has %zu column%s, but the header on line %" PRIu64
                       " has %zu; -d sets the delimiter",
                       builder->data.fields, gp_plural(builder->data.fields), line->number,
                       header.filled);
    }
    builder->columns.count = header.filled;
    return gp_shape_copy_names(&header, 0, &builder->columns);
}

static int split_first_row(struct builder *builder)
{
    const struct gp_shape *data = &builder->data;
    const size_t count =
        data->fields > builder->columns.count ? data->fields : builder->columns.count;
    GP_TRY(GP_ALLOCATE(builder->fields, count));
    GP_TRY(GP_ALLOCATE(builder->holds_text, count));
    struct gp_cursor cursor = gp_record_start(data->start, data->end, data->delimiter);
    for (size_t column = 0; gp_record_next(&cursor, &builder->fields[column]); column++) {
        builder->holds_text[column] = gp_field_kind(&builder->fields[column]) >= GP_FIELD_DAMAGED;
    }
    builder->columns.holds_text = builder->holds_text;
    return GP_OK;
}

/* A column of remarks is often empty at the top. If the rows that have arrived show text in it and
 * no number, reading it could only fail. */
static int find_late_text(struct builder *builder)
{
    const struct gp_head *head = &builder->head;
    const char *end = head->table->pending.bytes + head->whole_lines;
    const size_t count = builder->columns.count;
    bool *holds_numbers = NULL;
    if (builder->data.kinds[GP_FIELD_EMPTY] + builder->data.kinds[GP_FIELD_MISSING] == 0 ||
        head->spec->main_count > 0 || head->spec->request->default_columns != GP_NUMERIC_COLUMNS) {
        return GP_OK;
    }
    GP_TRY(GP_ALLOCATE(holds_numbers, 2 * count));
    bool *shows_text = holds_numbers + count;
    for (const char *at = builder->data.start; at < end;) {
        struct gp_cursor cursor = gp_record_start(at, end, builder->data.delimiter);
        struct gp_field field;
        for (size_t column = 0; column < count && gp_record_next(&cursor, &field); column++) {
            const enum gp_field_kind kind = gp_field_kind(&field);
            holds_numbers[column] |= kind == GP_FIELD_NUMBER;
            shows_text[column] |= kind >= GP_FIELD_DAMAGED;
        }
        gp_record_skip(&cursor);
        at = cursor.at;
    }
    for (size_t column = 0; column < count; column++) {
        builder->holds_text[column] |= shows_text[column] && !holds_numbers[column];
    }
    free(holds_numbers);
    return GP_OK;
}

/* "1,5" is two columns or one number, unless an option or a header says which. */
static int check_lone_comma(const struct builder *builder)
{
    const struct gp_shape *data = &builder->data;
    const struct gp_column_spec *spec = builder->head.spec;
    if (data->delimiter != ',' || data->fields != 2 || spec->request->options.delimiter ||
        spec->columns_needed > 1 || builder->columns.names) {
        return GP_OK;
    }
    const struct gp_shape whole = gp_shape_of(data->start, data->end, GP_BLANKS, spec);
    if (whole.fields == 1 && whole.kinds[GP_FIELD_NUMBER] == 1 &&
        data->kinds[GP_FIELD_NUMBER] == 2) {
        return GP_FAIL("%s may be two columns (-d ,) or one number (--decimal-comma)",
                       gp_quote(data->start, (size_t)(data->end - data->start) - 1).text);
    }
    return GP_OK;
}

/* The first column but the key that has text in the first row and mostly numbers in the next few,
 * or SIZE_MAX. */
static size_t find_text_over_numbers(const struct builder *builder)
{
    enum { ROWS = 8 };
    struct gp_shape next[ROWS];
    struct gp_cursor cursors[ROWS];
    const size_t rows = gp_head_look_ahead(&builder->head, &builder->head.data, next, ROWS);
    for (size_t row = 0; row < rows; row++) {
        cursors[row] = gp_record_start(next[row].start, next[row].end, builder->data.delimiter);
    }
    for (size_t column = 0; column < builder->columns.count && rows > 0; column++) {
        size_t numbers = 0;
        struct gp_field field;
        for (size_t row = 0; row < rows; row++) {
            numbers +=
                gp_record_next(&cursors[row], &field) && gp_field_kind(&field) == GP_FIELD_NUMBER;
        }
        if (builder->holds_text[column] && column != builder->head.table->selection.key &&
            2 * numbers > rows) {
            return column;
        }
    }
    return SIZE_MAX;
}

static bool is_selected(const struct gp_selection *selection, size_t column)
{
    for (size_t index = 0; index < selection->width; index++) {
        if (selection->columns[index] == column) {
            return true;
        }
    }
    return false;
}

/* A column left out for its first value must not be one of numbers with a slip at the top. If it
 * was not chosen anyway, the row may yet be a header whose other names are numbers, such as years.
 */
static int check_text_columns(const struct builder *builder)
{
    const struct gp_table *table = builder->head.table;
    const struct gp_column_spec *spec = builder->head.spec;
    const size_t column = find_text_over_numbers(builder);
    if (column == SIZE_MAX) {
        return GP_OK;
    }
    const struct gp_quoted text =
        gp_quote(builder->fields[column].text, builder->fields[column].length);
    if (spec->main_count == 0 && spec->request->default_columns == GP_NUMERIC_COLUMNS) {
        return GP_FAIL("column %zu: %s is not a number, as those below are; choose columns "
                       "with -c, or skip a header with --skip-lines",
                       column + 1, text.text);
    }
    if (!builder->header && !spec->request->options.no_header &&
        !is_selected(&table->selection, column)) {
        gp_note("%s:%" PRIu64 ": read as data, though %s stands above numbers; see --skip-lines "
                "and --no-header",
                table->name, table->first_line, text.text);
    }
    return GP_OK;
}

static void choose_decimal_mark(const struct builder *builder, struct gp_text_layout *layout)
{
    const struct gp_selection *selection = &builder->head.table->selection;
    layout->decimal_comma = builder->head.spec->request->options.decimal_comma;
    layout->comma_is_plain = layout->decimal_comma || layout->columns > 1 ||
                             layout->delimiter != GP_BLANKS ||
                             builder->head.spec->request->options.delimiter;
    bool shown = layout->decimal_comma;
    for (size_t index = 0; index < selection->width && layout->comma_is_plain; index++) {
        const struct gp_field *field = &builder->fields[selection->columns[index]];
        shown = shown || (field->length && memchr(field->text, ',', field->length) &&
                          !gp_could_be_thousands(field->text, field->length));
    }
    layout->never_thousands = shown || layout->delimiter == ';';
    layout->point = layout->decimal_comma || (shown && layout->delimiter != ',') ? ',' : '.';
}

static int map_targets(const struct gp_selection *selection, struct gp_text_layout *layout)
{
    GP_TRY(GP_ALLOCATE(layout->targets, layout->columns));
    for (size_t column = 0; column < layout->columns; column++) {
        layout->targets[column] = column == selection->key ? GP_TARGET_KEY : GP_TARGET_NONE;
    }
    bool repeats = false;
    for (size_t index = selection->width; index-- > 0;) {
        repeats = repeats || layout->targets[selection->columns[index]] != GP_TARGET_NONE;
        layout->targets[selection->columns[index]] = (uint32_t)index;
    }
    if (repeats) {
        GP_TRY(GP_ALLOCATE(layout->first_copies, selection->width));
        for (size_t index = 0; index < selection->width; index++) {
            layout->first_copies[index] = layout->targets[selection->columns[index]];
        }
    }
    return GP_OK;
}

/* Words after the wanted columns of a log line may be any in number. */
static void allow_variable_tail(const struct builder *builder, struct gp_text_layout *layout)
{
    size_t needed = layout->columns;
    while (needed > 0 && layout->targets[needed - 1] == GP_TARGET_NONE) {
        needed--;
    }
    for (size_t column = needed; column < layout->columns; column++) {
        layout->variable_tail |= layout->delimiter == GP_BLANKS && builder->holds_text[column];
    }
    layout->columns = layout->variable_tail && needed > 0 ? needed : layout->columns;
}

/* Who names a column expects lines above its name, but one below it may have been a row. */
static void note_skipped_lines(const struct builder *builder)
{
    const struct gp_head *head = &builder->head;
    for (size_t index = 0; index < head->title_count; index++) {
        const struct gp_head_line *line = &head->titles[index];
        const bool is_header = line == builder->header;
        const bool is_below_names = head->names_line && line->number > head->names_line;
        if (!head->table->selection.by_name || (is_below_names && !is_header)) {
            gp_note("%s:%" PRIu64 ": skipped the %s %s", head->table->name, line->number,
                    is_header ? "header" : "title",
                    gp_quote(head->table->pending.bytes + line->offset, line->length - 1).text);
        }
    }
}

static int build_layout(struct builder *builder)
{
    struct gp_table *table = builder->head.table;
    const size_t needed = builder->head.spec->columns_needed;
    builder->data = gp_head_survey(&builder->head, &builder->head.data);
    if (builder->data.fields > GP_MAX_COLUMNS) {
        return GP_FAIL("the row has more than %d columns", GP_MAX_COLUMNS);
    }
    /* A delimiter at the end of the row makes no column, unless one is named or asked for there. */
    const bool needs_empty = needed > builder->data.filled && needed <= builder->data.fields;
    builder->columns.count = needs_empty ? needed : builder->data.filled;
    GP_TRY(find_header(builder));
    GP_TRY(check_lone_comma(builder));
    GP_TRY(split_first_row(builder));
    GP_TRY(find_late_text(builder));
    GP_TRY(gp_select_columns(&table->selection, builder->head.spec, &builder->columns));
    GP_TRY(check_text_columns(builder));
    table->text.delimiter = builder->data.delimiter;
    table->text.columns = builder->columns.count;
    choose_decimal_mark(builder, &table->text);
    GP_TRY(map_targets(&table->selection, &table->text));
    allow_variable_tail(builder, &table->text);
    return GP_OK;
}

static int open_with(struct builder *builder)
{
    struct gp_head *head = &builder->head;
    struct gp_table *table = head->table;
    GP_TRY(gp_source_expect_text(table->source));
    GP_TRY(gp_head_read(head));
    table->is_empty = !head->data.number;
    table->first_line = head->data.number;
    const int status = table->is_empty ? GP_OK : build_layout(builder);
    if (status != GP_OK) {
        gp_set_message("%s:%" PRIu64 ": %s", table->name, table->first_line, gp_message());
        return status;
    }
    note_skipped_lines(builder);
    gp_buffer_consume(&table->pending, head->data.offset);
    return GP_OK;
}

int gp_text_open(struct gp_table *table, const struct gp_column_spec *spec)
{
    struct builder builder = {.head = {.table = table, .spec = spec}};
    const int status = open_with(&builder);
    gp_shape_free_names(&builder.columns);
    free(builder.fields);
    free(builder.holds_text);
    return status;
}
