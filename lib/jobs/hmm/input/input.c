#include "lib/base/numbers/format.h"
#include "lib/io/fields.h"
#include "lib/io/npy.h"
#include "lib/jobs/hmm/input/steps.h"

#include <inttypes.h>

enum { READ_BYTES = 1 << 18, MAX_WAITING_SEQUENCES = 1 << 18 };

/* A stream that trickles without a pause is answered this often. */
#define LONGEST_WAIT_SECONDS 0.25

int gp_hmm_reading_offer(struct gp_hmm_reading *reading, bool urgent)
{
    struct gp_hmm_sink *sink = reading->sink;
    const struct gp_hmm_data *data = reading->data;
    urgent |= data->count >= MAX_WAITING_SEQUENCES;
    urgent |= reading->is_stream && gp_now() - reading->last_taken > LONGEST_WAIT_SECONDS;
    reading->progress.total = sink->steps_hint;
    gp_progress_update(&reading->progress, (double)(data->dropped + data->length));
    if (!sink->take || reading->sink_failed || !(urgent || data->length >= sink->wanted)) {
        return GP_OK;
    }
    const double started = gp_now();
    const int status = sink->take(sink->context, urgent);
    reading->sink_seconds += gp_now() - started;
    reading->last_taken = urgent ? gp_now() : reading->last_taken;
    reading->sink_failed = status != GP_OK;
    return status;
}

int gp_hmm_reading_refill(struct gp_hmm_reading *reading, size_t parsed)
{
    const struct gp_hmm_data *data = reading->data;
    const size_t bytes_left = gp_source_size_hint(reading->source);
    const double steps = (double)(data->dropped + data->length);
    size_t got = 0;
    gp_buffer_consume(&reading->text, parsed);
    reading->bytes += parsed;
    reading->sink->steps_hint = bytes_left && reading->bytes
                                    ? steps + steps / (double)reading->bytes * (double)bytes_left
                                    : 0;
    GP_TRY(gp_hmm_reading_offer(reading,
                                !gp_source_is_ready(reading->source, GP_HMM_PAUSE_MILLISECONDS)));
    if (reading->text.length > GP_LONGEST_ROW) {
        return gp_hmm_reading_place(reading,
                                    GP_FAIL("the line is longer than %d bytes", GP_LONGEST_ROW));
    }
    GP_TRY(
        gp_source_read(reading->source, &reading->text, READ_BYTES + reading->text.length, &got));
    reading->has_ended = got == 0;
    return data->width == 1
               ? gp_hmm_data_reserve(reading->data, reading->text.length + GP_SOURCE_PADDING)
               : GP_OK;
}

int gp_hmm_reading_place(const struct gp_hmm_reading *reading, int status)
{
    if (status != GP_OK) {
        gp_set_message("%s:%" PRIu64 ": %s", reading->file, reading->line, gp_message());
    }
    return status;
}

int gp_hmm_reading_row(struct gp_hmm_reading *reading, const struct gp_text *key, bool after_blank)
{
    struct gp_hmm_data *data = reading->data;
    const enum gp_hmm_split split = reading->options->split;
    if (!key) {
        const bool splits =
            split == GP_HMM_SPLIT_LINE || (split == GP_HMM_SPLIT_BLANK && after_blank);
        return splits || !data->is_open ? gp_hmm_data_begin(data, reading->file, NULL, 0) : GP_OK;
    }
    const size_t known = reading->keys.count;
    size_t ordinal = 0;
    GP_TRY(gp_keys_add(&reading->keys, key->bytes, key->length, &ordinal));
    if (ordinal + 1 < known) {
        return GP_FAIL("the key %s returns after other keys; bring its rows together with sort -s",
                       gp_quote(key->bytes, key->length).text);
    }
    return ordinal == known ? gp_hmm_data_begin(data, reading->file,
                                                gp_keys_text(&reading->keys, ordinal), key->length)
                            : GP_OK;
}

int gp_hmm_reading_symbol(struct gp_hmm_reading *reading, int symbol, const char *word,
                          size_t length)
{
    if (symbol == GP_HMM_UNKNOWN && reading->options->unknown != GP_HMM_UNKNOWN_MISSING) {
        return gp_hmm_symbol_refuse(&reading->symbols, word, length);
    }
    return gp_hmm_symbol_store(&reading->symbols, reading->data, symbol);
}

int gp_hmm_reading_check(const struct gp_hmm_reading *reading, const double *values, size_t *column)
{
    const enum gp_hmm_emission emission = reading->model->emission;
    for (*column = 0; *column < reading->data->width; ++*column) {
        const double value = values[*column];
        if (emission == GP_HMM_SUPPLIED && !isnan(value) != !isnan(values[0])) {
            return GP_FAIL("a step has either all of its log-likelihoods or none");
        }
        if (emission == GP_HMM_SUPPLIED && value == INFINITY) {
            return GP_FAIL("inf is not a log-likelihood");
        }
        if (emission == GP_HMM_GAUSSIAN && fabs(value) > 1e150) {
            return GP_FAIL("%s is not a number from -1e150 to 1e150", gp_show(value).text);
        }
        if (emission == GP_HMM_POISSON && !isnan(value) &&
            !(value >= 0 && value <= GP_POISSON_MAX_MEAN && value == (double)(int64_t)value)) {
            return GP_FAIL("%s is not a count from 0 to 1e15", gp_show(value).text);
        }
    }
    return GP_OK;
}

/* Passes over --skip-lines, and the blank and comment lines after them. */
static int skip_head(struct gp_hmm_reading *reading)
{
    size_t at = 0;
    gp_buffer_append(&reading->text, "", 0);
    GP_TRY(reading->text.status);
    for (reading->line = 1; !reading->has_ended;) {
        const char *line = reading->text.bytes + at;
        const size_t left = reading->text.length - at;
        const size_t indent = left ? strspn(line, " \t") : 0;
        const bool is_comment = indent < left && (gp_comment_text(line) || line[indent] == '\n');
        if (indent < left && !is_comment &&
            reading->line > reading->options->request.options.skip_lines) {
            break;
        }
        const char *end = left ? memchr(line, '\n', left) : NULL;
        if (end) {
            at += (size_t)(end + 1 - line);
            reading->line++;
        } else {
            GP_TRY(gp_hmm_reading_refill(reading, at));
            at = 0;
        }
    }
    gp_buffer_consume(&reading->text, at);
    return GP_OK;
}

static int read_loose_text(struct gp_hmm_reading *reading)
{
    GP_TRY(skip_head(reading));
    const bool is_fasta = reading->model->emission == GP_HMM_CATEGORICAL &&
                          reading->text.length > 0 && reading->text.bytes[0] == '>' &&
                          reading->symbols.by_byte['>'] < 0;
    return (is_fasta ? gp_hmm_read_fasta : gp_hmm_read_words)(reading);
}

static int read_by_form(struct gp_hmm_reading *reading, const char *path)
{
    const struct gp_read_request *request = &reading->options->request;
    const bool has_columns = request->key || request->options.columns;
    const bool has_symbols = reading->model->emission == GP_HMM_CATEGORICAL;
    const bool has_words =
        has_symbols && (reading->model->alphabet.count > 0 || reading->symbols.learns);
    const bool is_loose =
        !has_columns && (has_symbols || reading->options->split == GP_HMM_SPLIT_LINE);
    bool is_binary = request->options.raw.size > 0;
    GP_TRY(gp_source_open(&reading->source, path, is_binary && strcmp(path, "-") == 0));
    reading->file = gp_source_name(reading->source);
    reading->is_stream = !gp_source_is_file(reading->source);
    if (!is_binary) {
        GP_TRY(gp_source_starts_with(reading->source, GP_NPY_MAGIC, GP_NPY_MAGIC_SIZE, &is_binary));
    }
    if (is_binary || !(is_loose || has_words)) {
        return gp_hmm_read_rows(reading, path);
    }
    GP_TRY(gp_source_expect_text(reading->source));
    return is_loose ? read_loose_text(reading) : gp_hmm_read_named_rows(reading);
}

/* A file with nothing in it is one empty sequence, unless files are split. */
static int read_file(struct gp_hmm_reading *reading, const char *path)
{
    const uint64_t begun = reading->data->begun;
    const bool splits =
        reading->options->split != GP_HMM_SPLIT_NONE || reading->options->request.key;
    int status = read_by_form(reading, path);
    if (status == GP_OK && reading->data->begun == begun && !splits) {
        status = gp_hmm_data_begin(reading->data, reading->file, NULL, 0);
    }
    reading->data->is_open &= status != GP_OK;
    gp_source_close(reading->source);
    gp_keys_free(&reading->keys);
    reading->source = NULL;
    reading->keys = (struct gp_keys){0};
    reading->text.length = 0;
    reading->has_ended = false;
    return status;
}

static int read_files(struct gp_hmm_reading *reading)
{
    const struct gp_read_request *request = &reading->options->request;
    struct gp_hmm_model *model = reading->model;
    const bool has_symbols = model->emission == GP_HMM_CATEGORICAL;
    reading->data->has_symbols = has_symbols && model->size <= GP_HMM_BYTE_SYMBOLS;
    reading->data->width = has_symbols                          ? 1
                           : model->emission == GP_HMM_SUPPLIED ? model->states
                                                                : model->size;
    GP_TRY(has_symbols ? gp_hmm_symbols_start(&reading->symbols, model) : GP_OK);
    GP_TRY(request->path_count == 0 ? read_file(reading, "-") : GP_OK);
    for (size_t index = 0; index < request->path_count; index++) {
        GP_TRY(read_file(reading, request->paths[index]));
    }
    if (!has_symbols && model->emission != GP_HMM_SUPPLIED) {
        model->size = reading->data->width;
    }
    return reading->symbols.learns ? gp_hmm_symbols_settle(&reading->symbols, reading->data)
                                   : GP_OK;
}

/* What came before a fault in the input is still answered. */
static int finish(struct gp_hmm_reading *reading, int status)
{
    char message[GP_MESSAGE_SIZE];
    memcpy(message, gp_message(), strlen(gp_message()) + 1);
    if (status == GP_OK || status == GP_FAILED) {
        GP_TRY(gp_hmm_reading_offer(reading, true));
    }
    gp_set_message("%s", message);
    return status;
}

int gp_hmm_read(const struct gp_hmm_source *source, struct gp_hmm_model *model,
                struct gp_hmm_sink *sink)
{
    struct gp_hmm_reading reading = {.options = source,
                                     .model = model,
                                     .sink = sink,
                                     .data = &sink->data,
                                     .progress = gp_progress_start("steps", 0)};
    const double started = gp_now();
    const int status = finish(&reading, read_files(&reading));
    if (status == GP_OK && reading.bytes > 0) {
        gp_verbose_rate("reading", gp_now() - started - reading.sink_seconds,
                        (double)(sink->data.dropped + sink->data.length), "steps");
    }
    gp_hmm_symbols_free(&reading.symbols);
    gp_buffer_free(&reading.text);
    return status;
}
