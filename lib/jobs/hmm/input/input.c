/* Tells the form of each file of observations, and hands it to the parser of that form. */
#include "lib/base/numbers/parse.h"
#include "lib/io/npy.h"
#include "lib/io/shape.h"
#include "lib/jobs/hmm/input/values.h"

static bool starts_fasta(const struct gp_hmm_reader *reader, const char *line)
{
    return reader->symbols.block && *line == '>' && reader->symbols.by_byte['>'] < 0;
}

/* Passes over --skip-lines, blank lines and comments, and the line that --has-header tells of. */
static int skip_to_data(struct gp_hmm_reader *reader)
{
    const struct gp_input_options *options = &reader->options->request.options;
    bool awaits_header = options->has_header;
    size_t at = 0;
    GP_TRY(gp_hmm_refill(reader, 0));
    for (reader->line = 1; !reader->has_ended;) {
        const char *line = reader->text.bytes + at;
        const char *end = reader->text.bytes + reader->text.length;
        const char *word = line + strspn(line, " \t");
        const bool is_row = reader->line > options->skip_lines && gp_hmm_can_peek(word, end) &&
                            *word != '\n' && !gp_starts_comment(&reader->symbols.dialect, word);
        if (is_row && (!awaits_header || starts_fasta(reader, line))) {
            break;
        }
        const char *line_end = memchr(line, '\n', (size_t)(end - line));
        if (line_end) {
            at += (size_t)(line_end + 1 - line);
            reader->line++;
            awaits_header &= !is_row;
        } else {
            GP_TRY(gp_hmm_refill(reader, at));
            at = 0;
        }
    }
    gp_buffer_consume(&reader->text, at);
    return GP_OK;
}

static int read_free_form(struct gp_hmm_reader *reader)
{
    GP_TRY(gp_source_expect_text(reader->source));
    GP_TRY(skip_to_data(reader));
    const char *line = reader->text.bytes;
    const bool has_brackets =
        reader->symbols.are_letters && reader->symbols.by_byte[(uint8_t)*line] >= 0;
    GP_TRY(has_brackets ? GP_OK : gp_hmm_locate_failure(reader, gp_refuse_json(line)));
    return (starts_fasta(reader, line) ? gp_hmm_read_fasta : gp_hmm_read_words)(reader);
}

/* Read as a table, FASTA would fail with a message about its columns. */
static int refuse_fasta(const struct gp_hmm_reader *reader)
{
    bool is_fasta = false;
    GP_TRY(gp_source_starts_with(reader->source, ">", 1, &is_fasta));
    return is_fasta ? GP_FAIL("%s: FASTA has no columns for --keep, --positions or --labels",
                              reader->file)
                    : GP_OK;
}

static int read_by_form(struct gp_hmm_reader *reader, const char *path)
{
    const struct gp_read_request *request = &reader->options->request;
    const bool has_columns = request->key || request->key_list || request->options.columns;
    const bool has_symbols = reader->symbols.block != NULL;
    const bool has_names =
        has_symbols && (reader->symbols.block->alphabet.count > 0 || reader->symbols.learns);
    const bool is_free_form =
        !has_columns && (has_symbols || reader->options->split == GP_HMM_SPLIT_LINE);
    bool is_binary = request->options.raw.size > 0;
    GP_TRY(gp_source_open(&reader->source, path, is_binary && strcmp(path, "-") == 0));
    reader->file = gp_source_name(reader->source);
    reader->is_stream = !gp_source_is_file(reader->source);
    if (!is_binary) {
        GP_TRY(gp_source_starts_with(reader->source, GP_NPY_MAGIC, GP_NPY_MAGIC_SIZE, &is_binary));
    }
    if (has_names && !is_binary && request->key_list && !request->options.columns) {
        GP_TRY(refuse_fasta(reader));
    }
    gp_hmm_choose_word_columns(reader, !is_binary);
    reader->steps_before_file = gp_hmm_steps_read(reader);
    reader->may_start_with_header =
        !is_binary && !request->options.has_header && !request->options.no_header;
    return is_free_form && !is_binary ? read_free_form(reader)
                                      : gp_hmm_read_rows(reader, path, has_names && !is_binary);
}

/* A file with nothing in it is one empty sequence, unless files are split. */
static int read_file(struct gp_hmm_reader *reader, const char *path)
{
    const uint64_t begun = reader->data->begun;
    const bool splits = reader->options->split != GP_HMM_SPLIT_NONE || reader->options->request.key;
    int status = read_by_form(reader, path);
    if (status == GP_OK && reader->data->begun == begun && !splits) {
        status = gp_hmm_data_begin(reader->data, reader->file, NULL, 0);
    }
    reader->data->is_open &= status != GP_OK;
    gp_source_close(reader->source);
    gp_keys_free(&reader->keys);
    reader->source = NULL;
    reader->text.length = 0;
    reader->has_ended = false;
    return status;
}

/* While the alphabet is learnt any word is a symbol, so a header or a table makes no error. The
 * sign of a header is that its words never return, and of a table that they return only in their
 * own columns. Symbols are still numbered in order of appearance, so those words are the lowest. */
static void note_header_or_table(const struct gp_hmm_reader *reader)
{
    const struct gp_hmm_data *data = reader->data;
    const size_t width = reader->first_line_steps;
    if (width == 0 || data->length <= width || reader->symbols.words.count == 0) {
        return;
    }
    double highest = 0;
    bool returns = false;
    for (size_t step = 0; step < data->length; step++) {
        const double symbol = gp_hmm_data_symbol(data, step);
        if (step < width) {
            highest = symbol <= (double)step ? fmax(highest, symbol) : highest;
        } else if (symbol <= highest && (width == 1 || symbol != (double)(step % width))) {
            return;
        } else {
            returns |= symbol <= highest;
        }
    }
    const char *word = gp_keys_text(&reader->symbols.words, 0);
    if (width > 1 && data->length % width == 0 && reader->options->split != GP_HMM_SPLIT_LINE) {
        gp_note("%s: each field is read as a symbol, though the lines look like a table; -c "
                "chooses a column",
                data->sequences[0].file);
    } else if (!returns && reader->symbols.words.count < data->length &&
               !gp_parse_finite(word, &(double){0})) {
        gp_note("%s: %s is read as a symbol, though only the first line has it; see --has-header "
                "and --no-header",
                data->sequences[0].file, gp_quote_string(word).text);
    }
}

static int read_files(struct gp_hmm_reader *reader)
{
    const struct gp_read_request *request = &reader->options->request;
    struct gp_hmm_block *block = gp_hmm_symbol_block(reader->model);
    reader->data->has_symbols = block && block->size <= GP_HMM_BYTE_SYMBOLS;
    reader->data->width = gp_hmm_model_width(reader->model);
    reader->symbols.dialect = gp_dialect_of(&request->options);
    GP_TRY(block ? gp_hmm_symbols_start(&reader->symbols, block, 0) : gp_hmm_columns_start(reader));
    GP_TRY(request->path_count == 0 ? read_file(reader, "-") : GP_OK);
    for (size_t index = 0; index < request->path_count; index++) {
        GP_TRY(read_file(reader, request->paths[index]));
    }
    GP_TRY(gp_hmm_settle_n(reader));
    note_header_or_table(reader);
    return reader->symbols.learns ? gp_hmm_symbols_finish(&reader->symbols, reader->data)
                                  : gp_hmm_columns_finish(reader);
}

/* What came before a fault in the input is still answered. */
static int finish(struct gp_hmm_reader *reader, int status)
{
    char message[GP_MESSAGE_SIZE];
    memcpy(message, gp_message(), strlen(gp_message()) + 1);
    if (status == GP_OK || status == GP_FAILED) {
        GP_TRY(gp_hmm_pass_on(reader, true));
    }
    gp_set_message("%s", message);
    return status;
}

int gp_hmm_read(const struct gp_hmm_source *source, struct gp_hmm_model *model,
                struct gp_hmm_sink *sink)
{
    struct gp_hmm_reader reader = {
        .options = source, .model = model, .sink = sink, .data = &sink->data};
    sink->progress = gp_progress_start("steps", 0);
    const double started = gp_now();
    const int status = finish(&reader, read_files(&reader));
    if (status == GP_OK && reader.bytes > 0) {
        gp_verbose_rate("reading", gp_now() - started - reader.sink_seconds,
                        (double)(sink->data.dropped + sink->data.length), "steps");
    }
    gp_keys_free(&reader.symbols.words);
    gp_hmm_columns_free(&reader);
    gp_buffer_free(&reader.text);
    return status;
}
