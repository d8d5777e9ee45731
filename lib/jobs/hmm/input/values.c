#include "lib/jobs/hmm/input/values.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"

int gp_hmm_columns_start(struct gp_hmm_reader *reader)
{
    struct gp_hmm_model *model = reader->model;
    if (!gp_hmm_model_has(model, GP_HMM_CATEGORICAL)) {
        return GP_OK;
    }
    reader->column_symbols = gp_allocate(reader->data->width, sizeof(struct gp_hmm_symbols *));
    GP_TRY(reader->column_symbols ? GP_OK : GP_FAILED);
    GP_TRY(GP_ALLOCATE(reader->holds_words, reader->data->width));
    for (size_t at = 0, column = 0; at < model->block_count; at++) {
        if (model->blocks[at].family->id == GP_HMM_CATEGORICAL) {
            GP_TRY(GP_ALLOCATE(reader->column_symbols[column], 1));
            reader->column_symbols[column]->dialect = reader->symbols.dialect;
            GP_TRY(
                gp_hmm_symbols_start(reader->column_symbols[column], &model->blocks[at], column));
        }
        column += gp_hmm_block_width(&model->blocks[at]);
    }
    return GP_OK;
}

void gp_hmm_columns_free(struct gp_hmm_reader *reader)
{
    for (size_t column = 0; reader->column_symbols && column < reader->data->width; column++) {
        if (reader->column_symbols[column]) {
            gp_keys_free(&reader->column_symbols[column]->words);
            free(reader->column_symbols[column]);
        }
    }
    free(reader->column_symbols);
    free(reader->holds_words);
}

/* In a table of words that are being learnt, a header makes no error. Its sign is that its words,
 * which are each column's symbol 0, never return. */
static void note_header(const struct gp_hmm_reader *reader)
{
    const struct gp_hmm_data *data = reader->data;
    bool is_header = reader->first_line_steps && data->length > 1;
    for (size_t column = 0; column < data->width && is_header; column++) {
        is_header = reader->column_symbols[column]->learns && data->values[column] == 0;
    }
    for (size_t index = data->width; index < data->length * data->width && is_header; index++) {
        is_header = data->values[index] != 0;
    }
    if (is_header) {
        gp_note("%s: %s is read as a symbol, though only the first line has it; see --has-header "
                "and --no-header",
                data->sequences[0].file,
                gp_quote_string(gp_keys_text(&reader->column_symbols[0]->words, 0)).text);
    }
}

int gp_hmm_columns_finish(struct gp_hmm_reader *reader)
{
    struct gp_hmm_model *model = reader->model;
    if (model->block_count == 1 && !reader->symbols.block) {
        model->blocks->size = reader->data->width;
    }
    if (reader->column_symbols) {
        note_header(reader);
    }
    for (size_t column = 0; reader->column_symbols && column < reader->data->width; column++) {
        struct gp_hmm_symbols *symbols = reader->column_symbols[column];
        GP_TRY(symbols && symbols->learns ? gp_hmm_symbols_finish(symbols, reader->data) : GP_OK);
        if (symbols && symbols->block->size == 0 && reader->data->length > 0) {
            return GP_FAIL("column %zu of the steps has no symbol to learn", column + 1);
        }
    }
    return GP_OK;
}

void gp_hmm_choose_word_columns(struct gp_hmm_reader *reader, bool is_text)
{
    for (size_t column = 0; reader->column_symbols && column < reader->data->width; column++) {
        const struct gp_hmm_symbols *symbols = reader->column_symbols[column];
        reader->holds_words[column] =
            is_text && symbols && (symbols->learns || symbols->block->alphabet.count > 0);
    }
}

static bool is_refused(const struct gp_hmm_reader *reader, int symbol)
{
    return symbol == GP_HMM_UNKNOWN && reader->options->unknown != GP_HMM_UNKNOWN_MISSING;
}

int gp_hmm_value_of_word(struct gp_hmm_reader *reader, size_t column, struct gp_text word,
                         double *value)
{
    struct gp_hmm_symbols *symbols = reader->column_symbols[column];
    int symbol = 0;
    GP_TRY(gp_hmm_symbol_of_word(symbols, word.bytes, word.length, false, &symbol));
    *value = symbol < 0 ? NAN : (double)symbol;
    return is_refused(reader, symbol) ? gp_hmm_symbol_refuse(symbols, word.bytes, word.length)
                                      : GP_OK;
}

/* One column of some steps. Each check returns how many are good, with the message set if not all.
 */
struct column {
    double *values;
    size_t stride;
    size_t count;
};

static size_t number_symbols(const struct gp_hmm_reader *reader, struct gp_hmm_symbols *symbols,
                             struct column column)
{
    for (size_t step = 0; step < column.count; step++) {
        double *value = &column.values[step * column.stride];
        int symbol = 0;
        if (gp_hmm_symbol_of_number(symbols, *value, &symbol) != GP_OK) {
            return step;
        }
        if (is_refused(reader, symbol)) {
            const struct gp_shown shown = gp_show(*value);
            gp_hmm_symbol_refuse(symbols, shown.text, strlen(shown.text));
            return step;
        }
        *value = symbol < 0 ? NAN : (double)symbol;
    }
    return column.count;
}

static size_t check_numbers(const struct gp_hmm_family *family, struct column column)
{
    const struct gp_hmm_range range = *family->values;
    const bool is_discrete = family->is_discrete;
    for (size_t step = 0; step < column.count; step++) {
        const double value = column.values[step * column.stride];
        if (value < range.lowest || value > range.highest ||
            (is_discrete && !isnan(value) && value != (double)(int64_t)value)) {
            gp_set_message("%s %s", gp_show(value).text, range.fault);
            return step;
        }
    }
    return column.count;
}

static size_t check_likelihoods(const double *first_column, struct column column)
{
    for (size_t step = 0; step < column.count; step++) {
        const double value = column.values[step * column.stride];
        if (!isnan(value) != !isnan(first_column[step * column.stride])) {
            gp_set_message("a step has either all of its log-likelihoods or none");
            return step;
        }
        if (value == INFINITY) {
            gp_set_message("inf is not a log-likelihood");
            return step;
        }
    }
    return column.count;
}

/* Each column is checked only as far as those before it were good, so the earliest fault is told.
 */
int gp_hmm_accept_steps(struct gp_hmm_reader *reader, size_t count, size_t *fault)
{
    struct gp_hmm_data *data = reader->data;
    const struct gp_hmm_block *block = reader->model->blocks;
    double *values = data->values + data->length * data->width;
    size_t good = count;
    for (size_t index = 0, taken = 0; index < data->width; index++, taken++) {
        const struct column column = {values + index, data->width, good};
        if (block && taken > 0 && taken == gp_hmm_block_width(block)) {
            block++;
            taken = 0;
        }
        good = !block                                    ? check_likelihoods(values, column)
               : block->family->id != GP_HMM_CATEGORICAL ? check_numbers(block->family, column)
               : reader->holds_words[index]
                   ? good
                   : number_symbols(reader, reader->column_symbols[index], column);
        *fault = good < column.count ? good * data->width + index : *fault;
    }
    data->length += good;
    return good == count ? GP_OK : GP_FAILED;
}
