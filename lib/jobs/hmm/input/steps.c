#include "lib/jobs/hmm/input/steps.h"

#include <inttypes.h>

enum { MAX_WAITING_SEQUENCES = 1 << 18 };

/* A stream that trickles without a pause is answered this often. */
#define LONGEST_WAIT_SECONDS 0.25

int gp_hmm_pass_on(struct gp_hmm_reader *reader, bool urgent)
{
    struct gp_hmm_sink *sink = reader->sink;
    const struct gp_hmm_data *data = reader->data;
    urgent |= data->count >= MAX_WAITING_SEQUENCES;
    urgent |= reader->is_stream && gp_now() - reader->last_taken > LONGEST_WAIT_SECONDS;
    sink->progress.total = sink->steps_hint;
    if (!sink->take || reader->sink_failed || !(urgent || data->length >= sink->wanted)) {
        gp_progress_update(&sink->progress, (double)gp_hmm_steps_read(reader));
        return GP_OK;
    }
    const double started = gp_now();
    const int status = sink->take(sink->context, urgent);
    reader->sink_seconds += gp_now() - started;
    reader->last_taken = urgent ? gp_now() : reader->last_taken;
    reader->sink_failed = status != GP_OK;
    gp_progress_update(&sink->progress, (double)gp_hmm_steps_read(reader));
    return status;
}

int gp_hmm_refill(struct gp_hmm_reader *reader, size_t parsed)
{
    const struct gp_hmm_data *data = reader->data;
    const size_t bytes_left = gp_source_size_hint(reader->source);
    const double steps = (double)gp_hmm_steps_read(reader);
    size_t got = 0;
    reader->bytes += parsed;
    reader->sink->steps_hint = bytes_left && reader->bytes
                                   ? steps + steps / (double)reader->bytes * (double)bytes_left
                                   : 0;
    GP_TRY(gp_hmm_pass_on(reader, !gp_source_is_ready(reader->source, GP_HMM_PAUSE_MILLISECONDS)));
    if (reader->text.length - parsed > GP_LONGEST_ROW) {
        return gp_hmm_locate_failure(reader,
                                     GP_FAIL("the line is longer than %d bytes", GP_LONGEST_ROW));
    }
    GP_TRY(gp_source_refill(reader->source, &reader->text, parsed, &got));
    reader->has_ended = got == 0;
    return data->width == 1
               ? gp_hmm_data_reserve(reader->data, reader->text.length + GP_SOURCE_PADDING)
               : GP_OK;
}

int gp_hmm_parse_text(struct gp_hmm_reader *reader, gp_hmm_text_parser *parse, void *parser)
{
    while (!reader->has_ended) {
        const char *at = reader->text.bytes;
        const char *end = at + reader->text.length;
        for (const char *before = NULL; at < end && at != before;) {
            before = at;
            if (reader->skips_line) {
                const char *line_end = memchr(at, '\n', (size_t)(end - at));
                reader->skips_line = !line_end;
                at = line_end ? line_end : end;
            }
            GP_TRY(gp_hmm_locate_failure(reader, parse(parser, &at, end)));
        }
        GP_TRY(gp_hmm_refill(reader, (size_t)(at - reader->text.bytes)));
    }
    return GP_OK;
}

int gp_hmm_locate_failure(const struct gp_hmm_reader *reader, int status)
{
    if (status != GP_OK) {
        gp_set_message("%s:%" PRIu64 ": %s", reader->file, reader->line, gp_message());
    }
    return status;
}

int gp_hmm_start_row(struct gp_hmm_reader *reader, const struct gp_text *key, bool after_blank)
{
    struct gp_hmm_data *data = reader->data;
    const enum gp_hmm_split split = reader->options->split;
    if (!key) {
        const bool splits =
            split == GP_HMM_SPLIT_LINE || (split == GP_HMM_SPLIT_BLANK && after_blank);
        return splits || !data->is_open ? gp_hmm_data_begin(data, reader->file, NULL, 0) : GP_OK;
    }
    const size_t known = reader->keys.count;
    size_t ordinal = 0;
    GP_TRY(gp_keys_add(&reader->keys, key->bytes, key->length, &ordinal));
    if (ordinal + 1 < known) {
        return GP_FAIL("the key %s returns after other keys; bring its rows together with sort -s",
                       gp_quote(key->bytes, key->length).text);
    }
    return ordinal == known ? gp_hmm_data_begin(data, reader->file,
                                                gp_keys_text(&reader->keys, ordinal), key->length)
                            : GP_OK;
}

int gp_hmm_add_symbol(struct gp_hmm_reader *reader, int symbol, const char *word, size_t length)
{
    if (symbol == GP_HMM_UNKNOWN && reader->options->unknown != GP_HMM_UNKNOWN_MISSING) {
        return gp_hmm_symbol_refuse(&reader->symbols, word, length);
    }
    if (symbol == GP_HMM_UNKNOWN && reader->may_start_with_header &&
        gp_hmm_steps_read(reader) == reader->steps_before_file) {
        gp_note("%s:%" PRIu64 ": %s is taken for a step with no observation; if the line is a "
                "header, use --has-header",
                reader->file, reader->line, gp_quote(word, length).text);
    }
    return gp_hmm_symbol_store(&reader->symbols, reader->data, symbol);
}
