/* Observations as the rows of a table, text or binary, by way of the column reader. */
#include "lib/base/numbers/format.h"
#include "lib/jobs/hmm/input/values.h"

static int check_width(struct gp_hmm_reader *reader, const struct gp_batch *batch)
{
    struct gp_hmm_data *data = reader->data;
    const size_t width = batch->width + batch->word_count;
    const bool row_is_sequence = reader->options->split == GP_HMM_SPLIT_LINE;
    if (data->width == 0) {
        data->width = row_is_sequence ? 1 : width;
    }
    if (width > 0 && (row_is_sequence ? width % data->width == 0 : width == data->width)) {
        return GP_OK;
    }
    return GP_FAIL(
        "%s: the model takes %zu number%s a step, but the row has %zu; see -c, -g and --split line",
        gp_batch_place(batch, 0, GP_WHOLE_ROW).text, data->width, gp_plural(data->width), width);
}

/* On failure, `column` is that of the value at fault. */
static int add_symbols(struct gp_hmm_reader *reader, const double *values, size_t count,
                       size_t *column)
{
    struct gp_hmm_data *data = reader->data;
    const double most = data->has_symbols ? (double)reader->symbols.block->size : 0;
    for (size_t index = 0; index < count; index++) {
        const double value = values[index];
        if (value >= 1 && value <= most && value == (int)value) {
            data->symbols[data->length++] = (uint8_t)((int)value - 1);
            continue;
        }
        int symbol = 0;
        *column = index;
        GP_TRY(gp_hmm_symbol_of_number(&reader->symbols, value, &symbol));
        const struct gp_shown shown =
            symbol == GP_HMM_UNKNOWN ? gp_show(value) : (struct gp_shown){""};
        GP_TRY(gp_hmm_add_symbol(reader, symbol, shown.text, strlen(shown.text)));
    }
    return GP_OK;
}

static int add_values(struct gp_hmm_reader *reader, const double *values, size_t count,
                      size_t *column)
{
    struct gp_hmm_data *data = reader->data;
    memcpy(data->values + data->length * data->width, values, count * sizeof *values);
    return gp_hmm_accept_steps(reader, count / data->width, column);
}

/* A row of numbers and words. On failure, `column` counts as the batch's names do. */
static int add_mixed_row(struct gp_hmm_reader *reader, const struct gp_batch *batch, size_t row,
                         size_t *column)
{
    struct gp_hmm_data *data = reader->data;
    const double *numbers = batch->values + row * batch->width;
    double *step = data->values + data->length * data->width;
    size_t key = batch->key_width - batch->word_count;
    size_t fault = 0;
    for (size_t index = 0; index < data->width; index++) {
        *column = batch->width + key;
        if (reader->holds_words[index]) {
            GP_TRY(gp_hmm_value_of_word(reader, index, batch->keys[row * batch->key_width + key++],
                                        &step[index]));
        } else {
            step[index] = *numbers++;
        }
    }
    const int status = gp_hmm_accept_steps(reader, 1, &fault);
    for (*column = 0; fault > 0; fault--) {
        *column += !reader->holds_words[fault - 1];
    }
    return status;
}

/* Adds the rows from `row`, which are of one sequence. */
static int add_rows(struct gp_hmm_reader *reader, const struct gp_batch *batch, size_t row,
                    size_t rows)
{
    size_t at = 0;
    const int status = batch->word_count ? add_mixed_row(reader, batch, row, &at)
                                         : (reader->symbols.block ? add_symbols : add_values)(
                                               reader, batch->values + row * batch->width,
                                               rows * batch->width, &at);
    if (status == GP_OK) {
        return GP_OK;
    }
    const size_t width = batch->width + batch->key_width * (batch->word_count > 0);
    return GP_FAIL("%s: %s", gp_batch_place(batch, row + at / width, at % width).text,
                   gp_message());
}

static int add_batch(struct gp_hmm_reader *reader, const struct gp_batch *batch)
{
    const bool splits = reader->options->request.key || reader->options->split != GP_HMM_SPLIT_NONE;
    const size_t rows = splits || batch->word_count ? 1 : batch->rows;
    GP_TRY(check_width(reader, batch));
    if (batch->width == 0 && reader->may_start_with_header && gp_hmm_steps_read(reader) == 0) {
        reader->first_line_steps = 1;
    }
    const size_t steps = (batch->width + batch->word_count) / reader->data->width;
    GP_TRY(gp_hmm_add_texts(reader, batch, steps));
    GP_TRY(gp_hmm_data_reserve(reader->data, batch->rows * steps));
    for (size_t row = 0; row < batch->rows; row += rows) {
        if (gp_hmm_start_row(
                reader, reader->options->request.key ? &batch->keys[row * batch->key_width] : NULL,
                batch->origins && batch->origins[row].after_blank) != GP_OK) {
            return GP_FAIL("%s: %s", gp_batch_place(batch, row, GP_WHOLE_ROW).text, gp_message());
        }
        GP_TRY(add_rows(reader, batch, row, rows));
    }
    reader->data->is_open &= reader->options->split != GP_HMM_SPLIT_LINE;
    return GP_OK;
}

/* A row's first text is its key, if there is one, and its last is its symbol. */
static int add_named_row(struct gp_hmm_reader *reader, const struct gp_batch *batch, size_t row)
{
    const struct gp_text *texts = batch->keys + row * batch->key_width;
    const struct gp_text word = texts[batch->key_width - 1];
    int symbol = 0;
    reader->line = batch->first_line + batch->origins[row].line;
    GP_TRY(gp_hmm_symbol_of_word(&reader->symbols, word.bytes, word.length, false, &symbol));
    GP_TRY(gp_hmm_start_row(reader, reader->options->request.key ? texts : NULL,
                            batch->origins[row].after_blank));
    return gp_hmm_add_symbol(reader, symbol, word.bytes, word.length);
}

static int add_named_batch(struct gp_hmm_reader *reader, const struct gp_batch *batch)
{
    if (reader->symbols.learns && reader->may_start_with_header && gp_hmm_steps_read(reader) == 0) {
        reader->first_line_steps = 1;
    }
    GP_TRY(gp_hmm_add_texts(reader, batch, 1));
    GP_TRY(gp_hmm_data_reserve(reader->data, batch->rows));
    for (size_t row = 0; row < batch->rows; row++) {
        GP_TRY(gp_hmm_locate_failure(reader, add_named_row(reader, batch, row)));
    }
    return GP_OK;
}

static int add_batches(struct gp_hmm_reader *reader, struct gp_reader *table, bool has_names)
{
    const struct gp_batch *batch = NULL;
    GP_TRY(gp_reader_next(table, &batch));
    while (batch) {
        reader->may_start_with_header &= !batch->has_header;
        reader->line = batch->first_line;
        GP_TRY((has_names ? add_named_batch : add_batch)(reader, batch));
        const double steps =
            (double)batch->rows_hint * (double)batch->width / (double)reader->data->width;
        reader->sink->steps_hint = steps > 0 ? (double)reader->steps_before_file + steps : 0;
        GP_TRY(gp_hmm_pass_on(reader,
                              reader->is_stream &&
                                  !gp_reader_has_more(table, GP_HMM_PAUSE_MILLISECONDS / 1e3)));
        GP_TRY(gp_reader_next(table, &batch));
    }
    return GP_OK;
}

/* The symbols of a column that holds words, or null. */
static const struct gp_hmm_symbols *words_of(const struct gp_hmm_reader *reader, size_t column)
{
    return reader->symbols.block                                ? &reader->symbols
           : reader->holds_words && reader->holds_words[column] ? reader->column_symbols[column]
                                                                : NULL;
}

static bool knows_symbol(const void *context, struct gp_text word)
{
    const struct gp_hmm_reader *reader = context;
    bool knows = false;
    for (size_t column = 0; column < reader->data->width && !knows; column++) {
        knows = gp_hmm_symbol_find(words_of(reader, column), word) != GP_HMM_UNKNOWN;
    }
    return knows;
}

/* A table with no numbers is told from its header by its symbols. Returns whether it is one. */
static bool describe_symbols(const struct gp_hmm_reader *reader, struct gp_alphabet *alphabet)
{
    *alphabet = (struct gp_alphabet){.knows = knows_symbol, .context = reader};
    for (size_t column = 0; column < reader->data->width; column++) {
        const struct gp_hmm_symbols *symbols = words_of(reader, column);
        if (!symbols) {
            return false;
        }
        alphabet->is_open |= symbols->learns;
        alphabet->has_blanks |= symbols->have_blanks;
    }
    alphabet->accepts_unknown =
        alphabet->is_open || reader->options->unknown == GP_HMM_UNKNOWN_MISSING;
    return true;
}

int gp_hmm_read_rows(struct gp_hmm_reader *reader, const char *path, bool has_names)
{
    struct gp_alphabet alphabet;
    struct gp_read_request request = reader->options->request;
    struct gp_reader *table = NULL;
    request.paths = &path;
    request.path_count = 1;
    request.source = &reader->source;
    request.alphabet = (has_names || reader->holds_words) && describe_symbols(reader, &alphabet)
                           ? &alphabet
                           : NULL;
    request.holds_words =
        reader->holds_words && memchr(reader->holds_words, true, reader->data->width)
            ? reader->holds_words
            : NULL;
    request.holds_words_count = reader->data->width;
    request.default_columns = GP_ALL_COLUMNS;
    request.rows_are_steps = reader->options->split == GP_HMM_SPLIT_NONE;
    int status = gp_reader_open(&table, &request);
    if (status == GP_OK) {
        status = add_batches(reader, table, has_names);
    }
    gp_reader_close(table);
    return status;
}
