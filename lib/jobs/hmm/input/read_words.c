/* Observations as loose words: UMDHMM's .seq, bare symbols, or a line of numbers to a sequence. */
#include "kernels/hmm/letters.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/simd.h"
#include "lib/io/fields.h"
#include "lib/jobs/hmm/input/steps.h"

#include <inttypes.h>

/* Of letters run together, so many wait for the rest that they cannot pass for "null". */
enum { LONGEST_WORD = 1024, LETTERS_HELD = 8 };

/* So many bytes tell a comment from a spreadsheet's failed cell, such as #DIV/0!. */
enum { COMMENT_SHOWN = 8 };

enum kind { IN_WORD, BLANK, COMMA, LINE_END };

struct words {
    struct gp_hmm_reading *reading;
    uint8_t kinds[256];
    uint8_t codes[256];
    uint8_t numbered_codes[256]; /* of lone bytes after a T=, where digits count too */
    bool skips_line;
    bool line_is_blank;
    bool field_is_empty;
    size_t values_held; /* of an unfinished step */
    bool wants_length;
    uint64_t promised_at; /* the line of the T= in force, or 0 */
    uint64_t promised;
};

static uint64_t steps_so_far(const struct gp_hmm_data *data)
{
    const struct gp_hmm_sequence *open = &data->sequences[data->count - 1];
    return open->passed + (data->length - open->first);
}

static int end_sequence(struct words *words)
{
    struct gp_hmm_data *data = words->reading->data;
    if (words->wants_length) {
        return GP_FAIL("T= has no number after it");
    }
    if (words->promised_at && steps_so_far(data) != words->promised) {
        words->reading->line = words->promised_at;
        return GP_FAIL("T= %" PRIu64 ", but %" PRIu64 " symbol%s", words->promised,
                       steps_so_far(data), steps_so_far(data) == 1 ? " follows" : "s follow");
    }
    if (words->values_held) {
        return GP_FAIL("the line's numbers do not make whole steps of %zu", data->width);
    }
    data->is_open = false;
    return GP_OK;
}

static int take_length(struct words *words, const char *word, size_t length)
{
    words->wants_length = false;
    words->promised_at = words->reading->line;
    if (!gp_parse_count(word, length, &words->promised)) {
        return GP_FAIL("T= %s is not a length", gp_quote(word, length).text);
    }
    return gp_hmm_data_begin(words->reading->data, words->reading->file, NULL, 0);
}

static int take_value(struct words *words, const char *word, size_t length)
{
    struct gp_hmm_reading *reading = words->reading;
    struct gp_hmm_data *data = reading->data;
    const char point = reading->options->request.options.decimal_comma ? ',' : '.';
    size_t column = 0;
    GP_TRY(gp_hmm_data_reserve(data, 1));
    double *values = data->values + data->length * data->width;
    if (gp_parse_real(word, length, point, &values[words->values_held++]) > GP_PARSED_MISSING) {
        return GP_FAIL("%s is not a number", gp_quote(word, length).text);
    }
    if (words->values_held == data->width) {
        GP_TRY(gp_hmm_reading_check(reading, values, &column));
        words->values_held = 0;
        data->length++;
    }
    return GP_OK;
}

static int take_letters(struct words *words, const char *word, size_t length)
{
    struct gp_hmm_reading *reading = words->reading;
    struct gp_hmm_data *data = reading->data;
    for (const char *at = word; at < word + length; at++) {
        if (data->has_symbols && words->codes[(uint8_t)word[length]] == GP_HMM_NO_CODE) {
            struct gp_hmm_cursor cursor = {at, data->symbols + data->length, 0};
            GP_SIMD_CHOOSE(gp_hmm_letters)->joined(words->codes, &cursor, false);
            data->length = (size_t)(cursor.symbols - data->symbols);
            at = cursor.at;
        }
        if (at < word + length) {
            GP_TRY(gp_hmm_reading_symbol(reading, reading->symbols.by_byte[(uint8_t)*at], at, 1));
        }
    }
    return GP_OK;
}

/* A word of letters is one unknown symbol, unless it holds a known one and is no #N/A. */
static bool is_letters(const struct gp_hmm_symbols *symbols, const char *word, size_t length)
{
    size_t at = 0;
    while (at < length && symbols->by_byte[(uint8_t)word[at]] < 0) {
        at++;
    }
    return symbols->are_letters && length > 1 && *word != '#' &&
           (at < length || word[0] == word[1]);
}

static int take_observation(struct words *words, const char *word, size_t length)
{
    struct gp_hmm_reading *reading = words->reading;
    int symbol = 0;
    if (!reading->data->is_open) {
        GP_TRY(gp_hmm_data_begin(reading->data, reading->file, NULL, 0));
    }
    if (reading->model->emission != GP_HMM_CATEGORICAL) {
        return take_value(words, word, length);
    }
    GP_TRY(gp_hmm_symbol_of_word(&reading->symbols, word, length, words->promised_at, &symbol));
    if (symbol == GP_HMM_UNKNOWN && is_letters(&reading->symbols, word, length)) {
        return take_letters(words, word, length);
    }
    if (length == 1 && symbol >= 0 && symbol < GP_HMM_NO_CODE &&
        words->kinds[(uint8_t)*word] == IN_WORD && *word != '#' && *word != '\0' &&
        reading->symbols.learns) {
        words->codes[(uint8_t)*word] = (uint8_t)symbol;
    }
    return gp_hmm_reading_symbol(reading, symbol, word, length);
}

static int take_word(struct words *words, const char *word, size_t length)
{
    const bool has_mark = length >= 2 && word[1] == '=' && words->kinds['='] == IN_WORD &&
                          words->reading->model->emission == GP_HMM_CATEGORICAL;
    if (words->wants_length) {
        return take_length(words, word, length);
    }
    if (has_mark && word[0] == 'R' && words->line_is_blank) {
        words->skips_line = true;
        return GP_OK;
    }
    if (has_mark && word[0] == 'T') {
        GP_TRY(end_sequence(words));
        words->wants_length = true;
        return length > 2 ? take_length(words, word + 2, length - 2) : GP_OK;
    }
    const bool quoted = length >= 2 && word[0] == '"' && word[length - 1] == '"';
    return take_observation(words, word + quoted, length - 2 * (size_t)quoted);
}

static int end_line(struct words *words)
{
    const enum gp_hmm_split split = words->reading->options->split;
    if (!words->promised_at && !words->wants_length &&
        (split == GP_HMM_SPLIT_LINE || (split == GP_HMM_SPLIT_BLANK && words->line_is_blank))) {
        GP_TRY(end_sequence(words));
    }
    words->line_is_blank = true;
    words->field_is_empty = true;
    words->reading->line++;
    return GP_OK;
}

static int take_separator(struct words *words, enum kind kind)
{
    if (kind == COMMA && words->field_is_empty) {
        words->line_is_blank = false;
        GP_TRY(take_observation(words, "", 0));
    }
    words->field_is_empty |= kind == COMMA;
    return kind == LINE_END ? end_line(words) : GP_OK;
}

/* The common case: symbols of one byte, with one blank or line end after each. */
static const char *take_spaced_letters(struct words *words, const char *at)
{
    struct gp_hmm_reading *reading = words->reading;
    struct gp_hmm_data *data = reading->data;
    if (!data->has_symbols || !data->is_open || words->wants_length) {
        return at;
    }
    struct gp_hmm_cursor cursor = {at, data->symbols + data->length, reading->line};
    const bool numbered = words->promised_at && !reading->symbols.learns;
    GP_SIMD_CHOOSE(gp_hmm_letters)
        ->spaced(numbered ? words->numbered_codes : words->codes, &cursor,
                 reading->options->split != GP_HMM_SPLIT_LINE);
    data->length = (size_t)(cursor.symbols - data->symbols);
    reading->line = cursor.line;
    if (cursor.at > at) {
        words->line_is_blank = words->field_is_empty = cursor.at[-1] == '\n';
    }
    return cursor.at;
}

static const char *find_word_end(const struct words *words, const char *word, const char *end)
{
    const char *at = word;
    if (*word == '"') {
        const char *closing = word + 1 + strcspn(word + 1, "\"\n");
        at = *closing == '"' || closing == end ? closing : word;
    }
    while (at < end && words->kinds[(uint8_t)*at] == IN_WORD) {
        at++;
    }
    return at;
}

/* The text ends inside a word. Letters that run on and on are taken as they come. */
static int take_unfinished(struct words *words, const char **at, const char *end)
{
    const size_t length = (size_t)(end - *at);
    if (length <= LONGEST_WORD) {
        return GP_OK;
    }
    if (!words->reading->symbols.are_letters || words->wants_length) {
        return GP_FAIL("%s is a word of over %d bytes", gp_quote(*at, length).text, LONGEST_WORD);
    }
    if (!words->reading->data->is_open) {
        GP_TRY(gp_hmm_data_begin(words->reading->data, words->reading->file, NULL, 0));
    }
    GP_TRY(take_letters(words, *at, length - LETTERS_HELD));
    *at = end - LETTERS_HELD;
    return GP_OK;
}

static int parse(struct words *words, const char **at, const char *end)
{
    while (*at < end) {
        if (words->skips_line) {
            const char *line_end = memchr(*at, '\n', (size_t)(end - *at));
            words->skips_line = !line_end;
            *at = line_end ? line_end : end;
        }
        const char *word = *at = take_spaced_letters(words, *at);
        if (word == end) {
            break;
        }
        if (words->kinds[(uint8_t)*word] != IN_WORD) {
            GP_TRY(take_separator(words, words->kinds[(uint8_t) * (*at)++]));
            continue;
        }
        if (*word == '#' && end - word < COMMENT_SHOWN &&
            !memchr(word, '\n', (size_t)(end - word))) {
            break;
        }
        if (*word == '#' && gp_comment_text(word)) {
            words->skips_line = true;
        } else if ((*at = find_word_end(words, word, end)) < end) {
            GP_TRY(take_word(words, word, (size_t)(*at - word)));
        } else {
            *at = word;
            return take_unfinished(words, at, end);
        }
        words->line_is_blank = words->field_is_empty = false;
    }
    return GP_OK;
}

static void classify(struct words *words)
{
    const struct gp_hmm_reading *reading = words->reading;
    const struct gp_input_options *options = &reading->options->request.options;
    const bool has_symbols = reading->model->emission == GP_HMM_CATEGORICAL;
    for (int byte = 0; byte < 256; byte++) {
        const int symbol = has_symbols ? reading->symbols.by_byte[byte] : GP_HMM_UNKNOWN;
        const bool parts =
            options->delimiter
                ? byte == options->delimiter
                : symbol < 0 && (byte == ';' || (byte == ',' && !options->decimal_comma));
        words->kinds[byte] = byte == '\n'                  ? LINE_END
                             : parts && byte != ' '        ? COMMA
                             : byte == ' ' || byte == '\t' ? BLANK
                                                           : IN_WORD;
        const bool is_plain =
            words->kinds[byte] == IN_WORD && byte != '#' && byte != '"' && byte != 0;
        words->codes[byte] =
            (uint8_t)(is_plain && symbol >= 0 && symbol < GP_HMM_NO_CODE ? symbol : GP_HMM_NO_CODE);
    }
}

static int number_codes(struct words *words)
{
    struct gp_hmm_reading *reading = words->reading;
    memcpy(words->numbered_codes, words->codes, sizeof words->codes);
    if (reading->model->emission != GP_HMM_CATEGORICAL || reading->symbols.learns) {
        return GP_OK;
    }
    for (const char *digit = "123456789"; *digit; digit++) {
        int symbol = 0;
        GP_TRY(gp_hmm_symbol_of_word(&reading->symbols, digit, 1, true, &symbol));
        if (symbol >= 0 && symbol < GP_HMM_NO_CODE) {
            words->numbered_codes[(uint8_t)*digit] = (uint8_t)symbol;
        }
    }
    return GP_OK;
}

int gp_hmm_read_words(struct gp_hmm_reading *reading)
{
    struct words words = {.reading = reading, .line_is_blank = true, .field_is_empty = true};
    reading->data->width += reading->data->width == 0;
    classify(&words);
    GP_TRY(number_codes(&words));
    while (!reading->has_ended) {
        const char *at = reading->text.bytes;
        GP_TRY(gp_hmm_reading_place(reading, parse(&words, &at, at + reading->text.length)));
        GP_TRY(gp_hmm_reading_refill(reading, (size_t)(at - reading->text.bytes)));
    }
    reading->line -= reading->line > 1;
    return gp_hmm_reading_place(reading, end_sequence(&words));
}
