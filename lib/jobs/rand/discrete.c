/* Reads the file of `discrete`, rows of a value and its weight or of a value alone, into a table
 * for inversion. */
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/scan.h"
#include "lib/io/fields.h"
#include "lib/jobs/rand/distribution.h"

struct input_rows {
    struct gp_dialect dialect;
    struct gp_buffer *labels; /* each with its NUL */
    double *weights;
    size_t rows;
    size_t capacity;
    double max_weight;
    size_t missing; /* rows of a lone column that were left out */
    bool has_weights;
    bool has_header;
};

static int take_row(struct input_rows *list, const struct gp_batch *batch, size_t row)
{
    const double weight = batch->width ? batch->values[row] : 1;
    const struct gp_text label = batch->keys[row];
    if (label.length == 0 && batch->width == 0) {
        list->missing++;
        return GP_OK;
    }
    if (!(weight >= 0 && isfinite(weight))) {
        return GP_FAIL("%s: a weight must be a finite number of at least 0, not %s",
                       gp_batch_place(batch, row, 0).text,
                       isnan(weight) ? "missing" : gp_show(weight).text);
    }
    if (label.length == 0 || memchr(label.bytes, '\0', label.length)) {
        return GP_FAIL("%s: the value is %s", gp_batch_place(batch, row, GP_WHOLE_ROW).text,
                       label.length ? "not text" : "missing");
    }
    if (list->rows == GP_MAX_DISCRETE_ROWS) {
        return GP_FAIL("%s: discrete takes at most %d rows",
                       gp_batch_place(batch, row, GP_WHOLE_ROW).text, GP_MAX_DISCRETE_ROWS);
    }
    GP_TRY(GP_RESERVE(list->weights, list->capacity, list->rows + 1));
    list->weights[list->rows++] = weight;
    list->max_weight = weight > list->max_weight ? weight : list->max_weight;
    gp_buffer_append(list->labels, label.bytes, label.length);
    gp_buffer_append(list->labels, "", 1);
    return list->labels->status;
}

static int take_batch(void *context, const struct gp_batch *batch)
{
    struct input_rows *list = context;
    list->has_weights = batch->width > 0;
    list->has_header = batch->has_header;
    if (batch->width > 1) {
        return GP_FAIL(
            "%s: discrete takes one column of values, or two, a value and its weight, not %zu",
            gp_batch_place(batch, 0, GP_WHOLE_ROW).text, batch->width + 1);
    }
    for (size_t row = 0; row < batch->rows; row++) {
        GP_TRY(take_row(list, batch, row));
    }
    return GP_OK;
}

/* Whether the label has digits that a number would lose, as 007 or a long identifier has. */
static bool is_code(const char *label, size_t length)
{
    int64_t integer;
    return (label[0] == '0' && gp_is_digit(label[1])) ||
           (strspn(label, "0123456789") == length && !gp_parse_integer(label, length, &integer));
}

/* A number with grouped digits or, in a lone column, with a currency sign. Beside a weight, "$3" is
 * a name. */
static bool read_decorated(const struct input_rows *list, struct gp_text label, char point,
                           double *number)
{
    const struct gp_value value = gp_parse_value(&list->dialect, label);
    *number = value.number;
    return value.kind == GP_FIELD_NUMBER && !value.overflows &&
           (!value.point || value.point == point) &&
           (value.has_currency ? !list->has_weights : list->dialect.thousands != 0);
}

static bool read_label(const struct input_rows *list, const char *label, enum gp_column_kind kind,
                       char point, union gp_cell *cell)
{
    const struct gp_text text = {label, strlen(label)};
    double number = 0;
    if (kind == GP_TEXT) {
        cell->text = label;
        return true;
    }
    if (is_code(label, text.length)) {
        return false;
    }
    if (kind == GP_REAL) {
        return gp_parse_real(label, text.length, point, &cell->real) == GP_PARSED_NUMBER ||
               read_decorated(list, text, point, &cell->real);
    }
    if ((point == '.' || !strchr(label, '.')) &&
        gp_parse_integer(label, text.length, &cell->integer)) {
        return true;
    }
    const bool is_whole = read_decorated(list, text, point, &number) && fabs(number) < 0x1p53 &&
                          number == floor(number);
    cell->integer = is_whole ? (int64_t)number : 0;
    return is_whole;
}

static bool read_labels(const struct input_rows *list, enum gp_column_kind kind, char point,
                        union gp_cell *cells)
{
    const char *label = list->labels->bytes;
    for (size_t row = 0; row < list->rows; row++) {
        if (!read_label(list, label, kind, point, &cells[row])) {
            return false;
        }
        label += strlen(label) + 1;
    }
    return true;
}

/* Whether some label has a comma that cannot be one between thousands. */
static bool has_decimal_comma(const struct input_rows *list)
{
    const char *label = list->labels->bytes;
    for (size_t row = 0; row < list->rows; row++) {
        const char *comma = strchr(label, ',');
        if (comma && strlen(comma + 1) != 3) {
            return true;
        }
        label += strlen(label) + 1;
    }
    return false;
}

/* The values are integers if all can be, else reals if all can be, else text. */
static int make_values(struct gp_distribution *distribution, const struct input_rows *list,
                       char point)
{
    union gp_cell *cells = NULL;
    GP_TRY(GP_ALLOCATE(cells, list->rows));
    distribution->cell_kind = GP_INTEGER;
    while (!read_labels(list, distribution->cell_kind, point, cells)) {
        distribution->cell_kind = distribution->cell_kind == GP_INTEGER ? GP_REAL : GP_TEXT;
    }
    distribution->discrete.values = (const uint64_t *)cells;
    return GP_OK;
}

/* Builds the cumulative weights, scaled to about 2^63. Seeded output depends on this arithmetic. */
static int make_ends(struct gp_discrete_table *table, const struct input_rows *list)
{
    uint64_t *ends = NULL;
    GP_TRY(GP_ALLOCATE(ends, list->rows));
    double total = 0;
    for (size_t row = 0; row < list->rows; row++) {
        total += list->weights[row] / list->max_weight;
    }
    for (size_t row = 0; row < list->rows; row++) {
        table->total += (uint64_t)round(list->weights[row] / list->max_weight / total * 0x1p63);
        ends[row] = table->total;
    }
    table->ends = ends;
    return GP_OK;
}

/* The guide table has more entries than there are rows, so most lead straight to the row. */
static int make_guide(struct gp_discrete_table *table, size_t rows)
{
    enum { MAX_SHIFT = 53 };
    table->shift = MAX_SHIFT;
    while (table->total >> table->shift < rows) {
        table->shift--;
    }
    uint32_t *guide = NULL;
    const size_t length = gp_discrete_guide_length(table);
    GP_TRY(GP_ALLOCATE(guide, length));
    uint32_t row = 0;
    for (uint64_t entry = 0; entry < length; entry++) {
        while (row + 1 < rows && table->ends[row] <= entry << table->shift) {
            row++;
        }
        guide[entry] = row;
    }
    table->guide = guide;
    return GP_OK;
}

static const char *find_word(const struct input_rows *list, bool *has_numbers)
{
    const char *word = NULL;
    const char *label = list->labels->bytes;
    for (size_t row = 0; row < list->rows; row++, label += strlen(label) + 1) {
        const enum gp_field_kind kind =
            gp_parse_value(&list->dialect, (struct gp_text){label, strlen(label)}).kind;
        word = !word && kind >= GP_FIELD_MALFORMED ? label : word;
        *has_numbers |= kind == GP_FIELD_NUMBER;
    }
    return word;
}

static void drop_missing(struct input_rows *list)
{
    char *kept = list->labels->bytes;
    const char *label = kept;
    for (size_t left = list->rows; left > 0; left--) {
        const struct gp_text text = {label, strlen(label)};
        double number = gp_parse_value(&list->dialect, text).number;
        gp_mark_missing(&list->dialect, (struct gp_type){0}, &number, 1);
        if (!isnan(number)) {
            memmove(kept, label, text.length + 1);
            kept += text.length + 1;
        } else {
            list->rows--;
            list->missing++;
        }
        label += text.length + 1;
    }
}

/* In a lone column of numbers, a mark such as NA is no value. Among words it is one more word. */
static void review_lone_column(struct input_rows *list, const struct gp_input_options *input,
                               const char *file)
{
    bool has_numbers = false;
    const char *word = find_word(list, &has_numbers);
    if (!word) {
        drop_missing(list);
    } else if (has_numbers) {
        gp_note("%s: %s is not a number, so it and all the others are drawn as text", file,
                gp_quote_string(word).text);
    } else if (!list->has_header && !input->no_header) {
        gp_note(
            "%s: the first row, %s, is taken for a value (--no-header), not a name (--has-header)",
            file, gp_quote_string(list->labels->bytes).text);
    }
    if (list->missing > 0) {
        gp_note("%s: skipped %zu missing value%s", file, list->missing, gp_plural(list->missing));
    }
}

static int make_table(struct gp_distribution *distribution, struct input_rows *list,
                      const struct gp_input_options *input)
{
    const char *file = gp_distribution_file(distribution);
    if (!list->has_weights) {
        review_lone_column(list, input, file);
    }
    if (list->max_weight == 0 || list->rows == 0) {
        return GP_FAIL("%s: discrete needs a value, or a row whose weight is above 0", file);
    }
    distribution->discrete_rows = list->rows;
    const bool has_comma =
        list->dialect.decimal_comma || (list->dialect.thousands != ',' && has_decimal_comma(list));
    GP_TRY(make_values(distribution, list, has_comma ? ',' : '.'));
    GP_TRY(make_ends(&distribution->discrete, list));
    return make_guide(&distribution->discrete, list->rows);
}

int gp_discrete_read(struct gp_distribution *distribution, const struct gp_input_options *input)
{
    struct gp_read_request request = {.options = *input,
                                      .paths = distribution->files,
                                      .path_count = 1,
                                      .default_columns = GP_NO_COLUMNS,
                                      .key = "1",
                                      .key_may_be_alone = true};
    request.options.columns = "2-";
    struct input_rows list = {gp_dialect_of(input), .labels = &distribution->labels};
    int status = gp_read_batches(&request, take_batch, &list);
    if (status == GP_OK) {
        status = make_table(distribution, &list, input);
    }
    free(list.weights);
    return status;
}
