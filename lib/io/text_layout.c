/* From the head of a text file to its layout: the dialect, the names, and the columns to read. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/io/header.h"

#include <inttypes.h>

/* The most rows that are awaited to tell what a column holds, if it starts with text or with gaps.
 */
enum { ROWS_UNDER_TEXT = 8, ROWS_UNDER_GAP = 10000 };

/* A column's field in the first data row, and counts of those that were looked at below it. */
struct column_sample {
    struct gp_field field;
    struct gp_value value;
    unsigned numbers;
    unsigned others;
    bool is_undecided;
    bool is_read;
};

struct builder {
    struct gp_head *head;
    struct gp_shape *data; /* the head's first data row, and its columns */
    struct gp_columns *columns;
    struct gp_table *table;
    const struct gp_column_spec *spec;
    struct column_sample *samples;
    bool may_be_header; /* the first data row may be, and no note has said so */
};

/* Whether a row of two numbers reads as one, with a decimal comma. */
static bool may_be_one_number(const struct gp_shape *row, char thousands)
{
    struct gp_dialect dialect = row->dialect;
    dialect.delimiter = '\t';
    dialect.thousands = thousands;
    const struct gp_shape whole = gp_shape_of(row->start, row->end, dialect, row->spec);
    return row->fields == 2 && row->kinds[GP_FIELD_NUMBER] == 2 && whole.fields == 1 &&
           whole.kinds[GP_FIELD_NUMBER] == 1;
}

/* "1,5" is two columns or one number, and so is "1,000,000", unless an option or a header says. */
static int check_commas(const struct builder *builder)
{
    const struct gp_shape *data = builder->data;
    const struct gp_head_line *header = builder->head->header;
    const bool may_be_alone = builder->spec->request->key_may_be_alone;
    if (data->dialect.delimiter != ',' || builder->spec->dialect.delimiter ||
        (builder->spec->columns_needed > 1 && !may_be_alone) ||
        (builder->columns->names && (!header || strchr(header->text, ',')))) {
        return GP_OK;
    }
    const struct gp_text row = {data->start, (size_t)(data->end - data->start) - 1};
    const struct gp_quoted quoted = gp_quote(row.bytes, row.length);
    const bool is_grouped = gp_is_grouped(row, ',');
    const char thousands = (char)(data->dialect.thousands == ',' ? 0 : data->dialect.thousands);
    const bool may_be_decimal = may_be_one_number(data, thousands);
    /* Two words in the header, or a tool that takes a value and its weight, favour two columns. */
    const bool has_two_columns = builder->columns->names || may_be_alone;
    if (may_be_decimal && !has_two_columns) {
        return GP_FAIL("%s may be two columns (-d ,) or one number (--decimal-comma)%s",
                       quoted.text, is_grouped ? ", or in thousands (--thousands ,)" : "");
    }
    if (may_be_decimal || may_be_one_number(data, '.')) {
        gp_note("%s:%" PRIu64 ": %s is read as two columns (-d ,), not one number (%s)",
                builder->table->name, builder->table->first_line, quoted.text,
                may_be_decimal ? "--decimal-comma" : "--thousands .");
        return GP_OK;
    }
    if (has_two_columns) {
        return GP_OK;
    }
    if (is_grouped && builder->samples[0].value.has_currency) {
        return GP_FAIL("%s may be %zu columns (-d ,) or one number (--thousands ,)", quoted.text,
                       data->fields);
    }
    if (is_grouped && (builder->head->title_count > 0 || strstr(row.bytes, ",0"))) {
        gp_note("%s:%" PRIu64 ": %s is read as %zu columns (-d ,), not one number (--thousands ,)",
                builder->table->name, builder->table->first_line, quoted.text, data->fields);
    }
    return GP_OK;
}

static bool is_text(struct gp_value value)
{
    return value.kind >= GP_FIELD_MALFORMED || value.has_currency;
}

static int sample_first_row(struct builder *builder)
{
    GP_TRY(GP_ALLOCATE(builder->samples, builder->columns->count));
    GP_TRY(GP_ALLOCATE(builder->columns->holds_text, builder->columns->count));
    struct gp_cursor cursor = gp_shape_fields(builder->data);
    for (size_t column = 0; column < builder->columns->count; column++) {
        struct column_sample *sample = &builder->samples[column];
        gp_record_next(&cursor, &sample->field);
        sample->value = gp_parse_value(&builder->data->dialect, sample->field.text);
        builder->columns->holds_text[column] =
            is_text(sample->value) || sample->value.kind == GP_FIELD_MISSING_OR_WORD;
    }
    return GP_OK;
}

/* A column that starts with text is watched while numbers have the lead below it. One that starts
 * with gaps, as remarks often do, is decided by the first field that is filled. */
static void sample_field(struct column_sample *sample, struct gp_value value, bool *holds_text)
{
    const bool is_number = value.kind == GP_FIELD_NUMBER && !value.has_currency;
    sample->numbers += is_number;
    sample->others += !is_number;
    if (is_text(sample->value)) {
        sample->is_undecided =
            sample->numbers >= sample->others && sample->numbers + sample->others < ROWS_UNDER_TEXT;
    } else {
        *holds_text =
            !is_number && (*holds_text || is_text(value) || value.kind == GP_FIELD_MISSING_OR_WORD);
        sample->is_undecided = !is_number && !is_text(value) && sample->others < ROWS_UNDER_GAP;
    }
}

static bool picks_numeric_columns(const struct gp_column_spec *spec)
{
    return spec->main_count == 0 && spec->request->default_columns == GP_NUMERIC_COLUMNS;
}

static int sample_later_rows(struct builder *builder)
{
    const struct gp_selection *selection = &builder->table->selection;
    const bool picks = picks_numeric_columns(builder->spec) && builder->columns->count > 1;
    bool is_undecided = false;
    for (size_t column = 0; column < builder->columns->count; column++) {
        struct column_sample *sample = &builder->samples[column];
        sample->is_undecided = is_text(sample->value)
                                   ? picks || (builder->may_be_header && !builder->head->header)
                                   : picks && sample->value.kind != GP_FIELD_NUMBER;
        for (size_t index = selection->main_width; index < gp_selected(selection); index++) {
            sample->is_undecided &= selection->columns[index] != column;
        }
        is_undecided |= sample->is_undecided;
    }
    for (struct gp_peek next = {0}; is_undecided && gp_head_peek(builder->head, &next, SIZE_MAX);) {
        struct gp_cursor cursor =
            gp_record_start(next.row.start, next.row.end, &builder->data->dialect);
        is_undecided = false;
        for (size_t column = 0; column < builder->columns->count; column++) {
            struct column_sample *sample = &builder->samples[column];
            struct gp_field field;
            gp_record_next(&cursor, &field);
            if (sample->is_undecided) {
                sample_field(sample, gp_parse_value(&cursor.dialect, field.text),
                             &builder->columns->holds_text[column]);
            }
            is_undecided |= sample->is_undecided;
        }
    }
    return builder->head->peek_status;
}

/* A word above numbers is a slip that would leave their column out. If that column is not wanted
 * anyway, the row may yet be a header whose other names are numbers. */
static int check_words_above_numbers(struct builder *builder)
{
    for (size_t column = 0; column < builder->columns->count; column++) {
        const struct column_sample *sample = &builder->samples[column];
        if (sample->value.kind < GP_FIELD_MALFORMED || sample->numbers <= sample->others) {
            continue;
        }
        const struct gp_text text = sample->field.text;
        if (picks_numeric_columns(builder->spec)) {
            gp_check_value(&builder->data->dialect, text, sample->value);
            return GP_FAIL("column %zu: %s. Numbers follow it: choose columns with -c, or skip a "
                           "header with --has-header",
                           column + 1, gp_message());
        }
        gp_note("%s:%" PRIu64 ": read as data, though %s stands above numbers; see --has-header "
                "and --no-header",
                builder->table->name, builder->table->first_line,
                gp_quote(text.bytes, text.length).text);
        builder->may_be_header = false;
        break;
    }
    return GP_OK;
}

/* The first selection tells which columns other options take; the second knows which hold text. */
static int select_columns(struct builder *builder)
{
    struct gp_selection *selection = &builder->table->selection;
    bool *holds_text = builder->columns->holds_text;
    GP_TRY(gp_select_columns(selection, builder->spec, builder->columns));
    GP_TRY(sample_later_rows(builder));
    GP_TRY(check_words_above_numbers(builder));
    if (!picks_numeric_columns(builder->spec)) {
        return GP_OK;
    }
    /* Amounts of money are left out, unless there are no other numbers or plain ones follow. */
    const bool has_no_numbers = holds_text[selection->columns[0]];
    for (size_t column = 0; column < builder->columns->count; column++) {
        const struct column_sample *sample = &builder->samples[column];
        holds_text[column] &=
            !(sample->value.has_currency && (has_no_numbers || sample->numbers > sample->others));
    }
    gp_selection_free(selection);
    return gp_select_columns(selection, builder->spec, builder->columns);
}

/* A log line need not fit its header if it has a symbol in the right place; or, while any word is a
 * symbol, if it only lacks its last columns. */
static int check_misfit(const struct builder *builder)
{
    const struct gp_alphabet *alphabet = builder->spec->request->alphabet;
    const struct gp_selection *selection = &builder->table->selection;
    const struct gp_field *field =
        &builder->samples[selection->columns[gp_selected(selection) - 1]].field;
    const bool lacks_last = builder->data->dialect.delimiter != GP_BLANKS &&
                            builder->data->fields < builder->columns->count;
    const bool is_sound =
        alphabet->is_open ? lacks_last : alphabet->knows(alphabet->context, field->text);
    return is_sound && field->text.length > 0
               ? GP_OK
               : gp_head_refuse_header(builder->head, builder->head->header);
}

static void choose_decimal_mark(const struct builder *builder, struct gp_text_layout *layout)
{
    const struct gp_selection *selection = &builder->table->selection;
    const struct gp_dialect *dialect = &layout->dialect;
    layout->comma_is_plain = dialect->decimal_comma || dialect->columns > 1 ||
                             dialect->delimiter != GP_BLANKS || builder->spec->dialect.delimiter;
    bool shown = dialect->decimal_comma;
    for (size_t index = 0; index < selection->width && layout->comma_is_plain; index++) {
        const struct column_sample *sample = &builder->samples[selection->columns[index]];
        shown = shown || (sample->value.point == ',' && !gp_is_grouped(sample->field.text, ','));
    }
    layout->never_thousands = shown || dialect->delimiter == ';' || dialect->thousands;
    layout->point = dialect->decimal_comma || (shown && dialect->delimiter != ',') ? ',' : '.';
}

static int list_left_out(const struct builder *builder, struct gp_text_layout *layout)
{
    GP_TRY(GP_ALLOCATE(layout->left_out, layout->columns));
    for (size_t column = 0; column < layout->columns; column++) {
        if (!builder->samples[column].is_read) {
            layout->left_out[layout->left_out_count++] = column;
        }
    }
    return GP_ALLOCATE(builder->table->findings.left_out_lines, layout->left_out_count);
}

/* Words after the wanted columns of a log line may be any in number. A symbol that ends the row is
 * an exception if any word would pass for one, since a moved column could not be told. */
static void allow_variable_tail(const struct builder *builder, struct gp_text_layout *layout)
{
    const struct gp_alphabet *alphabet = builder->spec->request->alphabet;
    size_t needed = layout->columns;
    bool has_words = false;
    while (needed > 0 && !builder->samples[needed - 1].is_read) {
        has_words |= builder->columns->holds_text[--needed];
    }
    if (alphabet) {
        has_words = builder->spec->main_count > 0 &&
                    (needed < layout->columns || !alphabet->accepts_unknown);
    }
    layout->variable_tail = has_words && layout->dialect.delimiter == GP_BLANKS;
    layout->columns = layout->variable_tail && needed > 0 ? needed : layout->columns;
}

/* With columns chosen by name, only skipped lines below the names are reported: they may be data.
 */
static void note_skipped_lines(const struct builder *builder)
{
    const struct gp_head *head = builder->head;
    for (size_t index = 0; index + head->header_is_stated < head->title_count; index++) {
        const struct gp_head_line *line = &head->titles[index];
        const bool is_header = line == builder->head->header;
        const bool is_below_names = head->names_line && line->number > head->names_line;
        if (!builder->table->selection.by_name || (is_below_names && !is_header)) {
            gp_note("%s:%" PRIu64 ": skipped the %s %s", builder->table->name, line->number,
                    is_header ? "header" : "title",
                    gp_quote(line->text, (size_t)(line->shape.end - line->text) - 1).text);
        }
    }
}

/* Without data rows, the comment is compared with the header, or with itself. */
static void check_commented_row(const struct builder *builder)
{
    const struct gp_head *head = builder->head;
    const struct gp_head_line *line = &head->commented_row;
    const struct gp_head_line *model = head->data.number ? &head->data : gp_head_last_title(head);
    if (!line->number ||
        (head->header && head->header->number == line->number && builder->spec->by_name)) {
        return;
    }
    const char *text = gp_comment_text(&line->shape.dialect, line->text);
    const struct gp_shape own = gp_shape_guess(text, line->shape.end, NULL, builder->spec);
    const struct gp_shape *like = model ? &model->shape : &own;
    if (like->fields > 0 &&
        gp_shape_of_comment(line->text, line->shape.end, like->dialect, builder->spec).fields ==
            like->fields) {
        gp_report_finding(builder->table, GP_COMMENTED_ROW, line->number);
    }
}

/* With --ragged, a first row of one field shows no delimiter. A later row may. */
static int find_later_delimiter(struct builder *builder)
{
    struct gp_peek next = {.row = *builder->data};
    while (next.row.fields == 1) {
        if (!gp_head_peek(builder->head, &next, ROWS_UNDER_GAP)) {
            return builder->head->peek_status;
        }
    }
    *builder->data = gp_reshape(builder->data, next.row.dialect.delimiter);
    return GP_OK;
}

/* A delimiter at the end of the row makes no column, unless one is named or asked for there, or the
 * next row fills it. */
static int count_columns(struct builder *builder)
{
    struct gp_head *head = builder->head;
    const struct gp_shape *data = builder->data;
    const size_t needed = builder->spec->columns_needed;
    const bool is_open = builder->spec->request->options.ragged && !head->title_count;
    const bool needs_empty = needed > data->filled && (needed <= data->fields || is_open);
    size_t *count = &builder->columns->count;
    struct gp_peek next = {0};
    *count = needs_empty ? needed : data->filled;
    if (*count < data->fields && !head->title_count && gp_head_peek(head, &next, 1)) {
        const struct gp_shape row = gp_reshape(&next.row, data->dialect.delimiter);
        *count = row.fields == data->fields && row.filled > *count ? row.filled : *count;
    }
    return head->peek_status;
}

static int find_columns(struct builder *builder)
{
    const struct gp_shape *data = builder->data;
    const size_t needed = builder->spec->columns_needed;
    const bool ragged = builder->spec->request->options.ragged;
    if (data->fields > GP_MAX_COLUMNS) {
        return GP_FAIL("the row has more than %d columns", GP_MAX_COLUMNS);
    }
    GP_TRY(ragged && needed > 1 && !builder->head->title_count ? find_later_delimiter(builder)
                                                               : GP_OK);
    GP_TRY(count_columns(builder));
    GP_TRY(gp_head_name_columns(builder->head));
    /* A comment may have a word for each column by chance, so only a header line settles it. */
    const struct gp_head *head = builder->head;
    builder->may_be_header = !(head->header && head->header == gp_head_last_title(head)) &&
                             !head->header_is_stated && !builder->spec->by_name &&
                             !builder->spec->request->options.no_header &&
                             !builder->spec->request->alphabet;
    builder->data->dialect.columns = builder->columns->count;
    GP_TRY(sample_first_row(builder));
    GP_TRY(check_commas(builder));
    GP_TRY(select_columns(builder));
    return builder->head->header_misfits ? check_misfit(builder) : GP_OK;
}

static int suspect_header(const struct builder *builder)
{
    struct gp_findings *findings = &builder->table->findings;
    const struct gp_cursor first = gp_shape_fields(builder->data);
    struct gp_peek next = {0};
    gp_suspect_numeric_header(findings, first);
    if (gp_is_written_as_header(first, NULL) && gp_head_peek(builder->head, &next, 1)) {
        const struct gp_cursor second =
            gp_record_start(next.row.start, next.row.end, &first.dialect);
        if (gp_is_written_as_header(first, &second)) {
            findings->numeric_header = GP_NAMES;
        }
    }
    return builder->head->peek_status;
}

static int build_layout(struct builder *builder)
{
    struct gp_table *table = builder->table;
    struct gp_text_layout *layout = &table->text;
    if (find_columns(builder) != GP_OK) {
        return builder->head->peek_status
                   ? builder->head->peek_status
                   : GP_FAIL("%s:%" PRIu64 ": %s", table->name, table->first_line, gp_message());
    }
    layout->dialect = builder->data->dialect;
    layout->columns = builder->columns->count;
    choose_decimal_mark(builder, layout);
    for (size_t index = 0; index < gp_selected(&table->selection); index++) {
        builder->samples[table->selection.columns[index]].is_read = true;
    }
    GP_TRY(picks_numeric_columns(builder->spec) ? list_left_out(builder, layout) : GP_OK);
    allow_variable_tail(builder, layout);
    const struct gp_head_line *title = gp_head_last_title(builder->head);
    layout->header_is_longer = title && title->shape.filled > layout->dialect.columns &&
                               title->shape.dialect.delimiter == layout->dialect.delimiter;
    return builder->may_be_header ? suspect_header(builder) : GP_OK;
}

int gp_text_open(struct gp_table *table)
{
    GP_SCOPED(gp_head_free) struct gp_head head = {.table = table};
    struct builder builder = {&head, &head.data.shape, &head.columns, table, .spec = table->spec};
    GP_TRY(gp_source_expect_text(table->source));
    GP_TRY(gp_head_read(&head));
    table->is_empty = !head.data.number;
    table->first_line = head.data.number;
    const int status = table->is_empty ? GP_OK : build_layout(&builder);
    free(builder.samples);
    GP_TRY(status);
    note_skipped_lines(&builder);
    check_commented_row(&builder);
    gp_buffer_consume(&table->pending, head.data.offset);
    return GP_OK;
}
