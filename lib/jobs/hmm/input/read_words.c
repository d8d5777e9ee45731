/* Observations as free-form words: UMDHMM's .seq, bare symbols, or a line of numbers to a sequence.
 * A line may be a whole genome, so words are taken as the bytes come, and not line by line. */
#include "kernels/hmm/letters.h"
#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/scan.h"
#include "lib/base/simd.h"
#include "lib/io/fields.h"
#include "lib/jobs/hmm/input/values.h"

#include <inttypes.h>

/* A longer word can only be letters run together. A first line of more steps is no header. */
enum { LONGEST_WORD = 1024, WIDEST_HEADER = 256 };

/* What a byte is to the parser. COMMA stands for any delimiter that is not a blank. */
enum kind { IN_WORD, BLANK, COMMA, LINE_END };

struct word_parser {
    struct gp_hmm_reader *reader;
    const struct gp_dialect *dialect;
    uint8_t kinds[256];
    uint8_t codes[256];          /* the symbol of each word of one byte, for the SIMD kernels */
    uint8_t numbered_codes[256]; /* the same after a T=, where digits are symbols too */
    bool in_long_word;
    bool after_comma; /* directly, so that no comment can start */
    bool line_is_blank;
    bool field_is_empty;
    size_t values_held;   /* of an unfinished step */
    bool wants_length;    /* the last word was T= */
    uint64_t length_line; /* the line of the T= in force, or 0 */
    uint64_t stated_length;
};

static uint64_t steps_so_far(const struct gp_hmm_data *data)
{
    const struct gp_hmm_sequence *open = &data->sequences[data->count - 1];
    return open->passed + (data->length - open->first);
}

static int end_sequence(struct word_parser *parser)
{
    struct gp_hmm_data *data = parser->reader->data;
    if (parser->wants_length) {
        return GP_FAIL("T= has no number after it");
    }
    if (parser->length_line && steps_so_far(data) != parser->stated_length) {
        parser->reader->line = parser->length_line;
        return GP_FAIL("T= %" PRIu64 ", but %" PRIu64 " symbol%s", parser->stated_length,
                       steps_so_far(data), steps_so_far(data) == 1 ? " follows" : "s follow");
    }
    if (parser->values_held) {
        return GP_FAIL("the line's numbers do not make whole steps of %zu", data->width);
    }
    data->is_open = false;
    return GP_OK;
}

static int take_length(struct word_parser *parser, const char *word, size_t length)
{
    parser->wants_length = false;
    parser->length_line = parser->reader->line;
    if (!gp_parse_count(word, length, &parser->stated_length)) {
        return GP_FAIL("T= %s is not a length", gp_quote(word, length).text);
    }
    return gp_hmm_data_begin(parser->reader->data, parser->reader->file, NULL, 0);
}

static int parse_number(const struct gp_dialect *dialect, struct gp_text word, double *number)
{
    const char point = dialect->decimal_comma ? ',' : '.';
    if (gp_scan_number(word.bytes, point, number, &(bool){false}) != word.bytes + word.length) {
        const struct gp_value value = gp_parse_value(dialect, word);
        GP_TRY(gp_check_value(dialect, word, value));
        if (value.point == ',' && point != ',') {
            return GP_FAIL("%s is not a number; see --decimal-comma and --thousands",
                           gp_quote(word.bytes, word.length).text);
        }
        *number = value.number;
    }
    gp_mark_missing(dialect, (struct gp_type){0}, number, 1);
    return GP_OK;
}

static int take_value(struct word_parser *parser, const char *word, size_t length)
{
    struct gp_hmm_reader *reader = parser->reader;
    struct gp_hmm_data *data = reader->data;
    const struct gp_text text = {word, length};
    const size_t column = parser->values_held;
    GP_TRY(gp_hmm_data_reserve(data, 1));
    double *value = data->values + data->length * data->width + column;
    GP_TRY(reader->holds_words && reader->holds_words[column]
               ? gp_hmm_value_of_word(reader, column, text, value)
               : parse_number(parser->dialect, text, value));
    parser->values_held = column + 1 < data->width ? column + 1 : 0;
    return parser->values_held ? GP_OK : gp_hmm_accept_steps(reader, 1, &(size_t){0});
}

static int take_letters(struct word_parser *parser, const char *word, size_t length)
{
    struct gp_hmm_reader *reader = parser->reader;
    struct gp_hmm_data *data = reader->data;
    for (const char *at = word; at < word + length; at++) {
        if (data->has_symbols && parser->codes[(uint8_t)word[length]] == GP_HMM_NO_CODE) {
            struct gp_hmm_cursor cursor = {at, data->symbols + data->length, 0};
            GP_SIMD_CHOOSE(gp_hmm_letters)->encode_run(parser->codes, &cursor, false);
            data->length = (size_t)(cursor.symbols - data->symbols);
            at = cursor.at;
        }
        if (at < word + length) {
            GP_TRY(gp_hmm_add_symbol(reader, reader->symbols.by_byte[(uint8_t)*at], at, 1));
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

static int open_sequence(struct gp_hmm_reader *reader)
{
    return reader->data->is_open ? GP_OK : gp_hmm_data_begin(reader->data, reader->file, NULL, 0);
}

/* Whether the SIMD kernels may take this byte for a whole word. */
static bool is_plain_byte(const struct word_parser *parser, char byte)
{
    return parser->kinds[(uint8_t)byte] == IN_WORD && byte != parser->dialect->comment &&
           byte != '"' && byte != '\0';
}

static int take_observation(struct word_parser *parser, const char *word, size_t length)
{
    struct gp_hmm_reader *reader = parser->reader;
    int symbol = 0;
    GP_TRY(open_sequence(reader));
    if (!reader->symbols.block) {
        return take_value(parser, word, length);
    }
    GP_TRY(gp_hmm_symbol_of_word(&reader->symbols, word, length, parser->length_line, &symbol));
    if (symbol == GP_HMM_UNKNOWN && is_letters(&reader->symbols, word, length)) {
        return take_letters(parser, word, length);
    }
    if (length == 1 && symbol >= 0 && symbol < GP_HMM_NO_CODE && is_plain_byte(parser, *word) &&
        reader->symbols.learns) {
        parser->codes[(uint8_t)*word] = (uint8_t)symbol;
    }
    return gp_hmm_add_symbol(reader, symbol, word, length);
}

static int take_word(struct word_parser *parser, const char *word, size_t length)
{
    const bool has_mark = length >= 2 && word[1] == '=' && parser->kinds['='] == IN_WORD &&
                          parser->reader->symbols.block;
    if (parser->wants_length) {
        return take_length(parser, word, length);
    }
    if (has_mark && word[0] == 'R' && parser->line_is_blank) {
        parser->reader->skips_line = true;
        return GP_OK;
    }
    if (has_mark && word[0] == 'T') {
        GP_TRY(end_sequence(parser));
        parser->wants_length = true;
        return length > 2 ? take_length(parser, word + 2, length - 2) : GP_OK;
    }
    if (length < 2 || word[0] != '"' || word[length - 1] != '"') {
        return take_observation(parser, word, length);
    }
    char unquoted[LONGEST_WORD + GP_SOURCE_PADDING];
    length = gp_field_copy(&(struct gp_field){{word + 1, length - 2}, true}, unquoted);
    /* The kernels that take letters read past them, to a byte that has no code. */
    memset(unquoted + length, 0, GP_SOURCE_PADDING);
    return take_observation(parser, unquoted, length);
}

/* Whether the steps of the input's first line are being counted, to tell later if it is a header.
 */
static bool counts_first_line(const struct word_parser *parser)
{
    const struct gp_hmm_reader *reader = parser->reader;
    return reader->symbols.learns && reader->data->length < WIDEST_HEADER &&
           !reader->first_line_steps && reader->may_start_with_header &&
           !reader->steps_before_file && !parser->length_line;
}

static int end_line(struct word_parser *parser)
{
    const enum gp_hmm_split split = parser->reader->options->split;
    if (!parser->length_line && !parser->wants_length &&
        (split == GP_HMM_SPLIT_LINE || (split == GP_HMM_SPLIT_BLANK && parser->line_is_blank))) {
        GP_TRY(end_sequence(parser));
    }
    if (counts_first_line(parser)) {
        parser->reader->first_line_steps = parser->reader->data->length;
    }
    parser->line_is_blank = true;
    parser->field_is_empty = true;
    parser->reader->line++;
    return GP_OK;
}

static int take_separator(struct word_parser *parser, enum kind kind)
{
    static const char empty[1 + GP_SCAN_PADDING];
    if (kind == COMMA && parser->field_is_empty) {
        parser->line_is_blank = false;
        GP_TRY(take_observation(parser, empty, 0));
    }
    parser->field_is_empty |= kind == COMMA;
    parser->after_comma = kind == COMMA && parser->dialect->delimiter != '\t';
    return kind == LINE_END ? end_line(parser) : GP_OK;
}

/* The common case: symbols of one byte, with one blank or line end after each. */
static const char *take_spaced_letters(struct word_parser *parser, const char *at)
{
    struct gp_hmm_reader *reader = parser->reader;
    struct gp_hmm_data *data = reader->data;
    const bool is_one_byte = parser->kinds[(uint8_t)at[1]] != IN_WORD;
    if (!is_one_byte || !data->has_symbols || !data->is_open || parser->wants_length ||
        parser->in_long_word || reader->symbols.have_blanks || counts_first_line(parser)) {
        return at;
    }
    struct gp_hmm_cursor cursor = {at, data->symbols + data->length, reader->line};
    const bool numbered = parser->length_line && !reader->symbols.learns;
    GP_SIMD_CHOOSE(gp_hmm_letters)
        ->encode_spaced(numbered ? parser->numbered_codes : parser->codes, &cursor,
                        reader->options->split != GP_HMM_SPLIT_LINE);
    data->length = (size_t)(cursor.symbols - data->symbols);
    reader->line = cursor.line;
    if (cursor.at > at) {
        parser->line_is_blank = parser->field_is_empty = cursor.at[-1] == '\n';
        parser->after_comma = false;
    }
    return cursor.at;
}

/* The end of the word, or `end` if more of it may be still to come. */
static const char *find_word_end(const struct word_parser *parser, const char *word,
                                 const char *end)
{
    const struct gp_hmm_symbols *symbols = &parser->reader->symbols;
    const char *at = word;
    if (*word == '"' && !parser->in_long_word) {
        const char *limit = end - word > LONGEST_WORD ? word + LONGEST_WORD : end;
        const char *line_end = memchr(word, '\n', (size_t)(limit - word));
        const char *closing = gp_closing_quote(word, line_end ? line_end : limit);
        at = closing ? closing : line_end || limit < end ? word : end;
    } else if (symbols->have_blanks && parser->field_is_empty) {
        /* A name with blanks in it needs no quotes if it fills its field. */
        size_t length = 0;
        while (length < GP_HMM_LINE_PEEK && word + length < end && word[length] != '\t' &&
               parser->kinds[(uint8_t)word[length]] <= BLANK) {
            length++;
        }
        const struct gp_text field = gp_trim((struct gp_text){word, length});
        at += gp_hmm_symbol_find(symbols, field) >= 0 ? field.length : 0;
    }
    const bool groups_by_blanks = parser->dialect->thousands == ' ';
    while (at < end &&
           (parser->kinds[(uint8_t)*at] == IN_WORD ||
            (groups_by_blanks && *at == ' ' && (at + 1 == end || gp_is_digit(at[1]))))) {
        at++;
    }
    return at;
}

/* Letters that run on and on are taken as they come. */
static int take_long_word(struct word_parser *parser, const char *word, size_t length)
{
    if (!parser->reader->symbols.are_letters || parser->wants_length) {
        return GP_FAIL("%s is a word of over %d bytes", gp_quote(word, length).text, LONGEST_WORD);
    }
    GP_TRY(open_sequence(parser->reader));
    return take_letters(parser, word, length);
}

/* Takes the comment or word at `*at`, or leaves `at` alone if too little of it has come. */
static int take_token(struct word_parser *parser, const char **at, const char *end)
{
    const char *word = *at;
    const bool may_be_comment =
        *word == parser->dialect->comment && !parser->after_comma && !parser->in_long_word;
    if ((may_be_comment || parser->reader->symbols.have_blanks) && !gp_hmm_can_peek(word, end)) {
        return GP_OK;
    }
    parser->reader->skips_line = may_be_comment && gp_starts_comment(parser->dialect, word);
    const char *word_end = parser->reader->skips_line ? word + 1 : find_word_end(parser, word, end);
    const size_t length = (size_t)(word_end - word);
    if (parser->in_long_word || length > LONGEST_WORD) {
        GP_TRY(take_long_word(parser, word, length));
        parser->in_long_word = word_end == end;
    } else if (!parser->reader->skips_line) {
        if (word_end == end) {
            return GP_OK;
        }
        GP_TRY(take_word(parser, word, length));
    }
    *at = word_end;
    parser->line_is_blank = parser->field_is_empty = false;
    return GP_OK;
}

static int parse(void *context, const char **at, const char *end)
{
    struct word_parser *parser = context;
    *at = take_spaced_letters(parser, *at);
    if (*at == end) {
        return GP_OK;
    }
    if (parser->kinds[(uint8_t) * *at] == IN_WORD) {
        return take_token(parser, at, end);
    }
    parser->in_long_word = false;
    return take_separator(parser, parser->kinds[(uint8_t) * (*at)++]);
}

static void classify_bytes(struct word_parser *parser)
{
    const struct gp_hmm_reader *reader = parser->reader;
    const struct gp_dialect *dialect = parser->dialect;
    const bool has_symbols = reader->symbols.block != NULL;
    for (int byte = 0; byte < 256; byte++) {
        const int symbol = has_symbols ? reader->symbols.by_byte[byte] : GP_HMM_UNKNOWN;
        const bool parts =
            dialect->delimiter
                ? byte == dialect->delimiter
                : symbol < 0 && (byte == ';' || (byte == ',' && !dialect->decimal_comma &&
                                                 dialect->thousands != ','));
        parser->kinds[byte] = byte == '\n'                  ? LINE_END
                              : parts && byte != ' '        ? COMMA
                              : byte == ' ' || byte == '\t' ? BLANK
                                                            : IN_WORD;
        parser->codes[byte] =
            (uint8_t)(is_plain_byte(parser, (char)byte) && symbol >= 0 && symbol < GP_HMM_NO_CODE
                          ? symbol
                          : GP_HMM_NO_CODE);
    }
}

static int make_numbered_codes(struct word_parser *parser)
{
    struct gp_hmm_reader *reader = parser->reader;
    memcpy(parser->numbered_codes, parser->codes, sizeof parser->codes);
    if (!reader->symbols.block || reader->symbols.learns) {
        return GP_OK;
    }
    for (const char *digit = "123456789"; *digit; digit++) {
        int symbol = 0;
        GP_TRY(gp_hmm_symbol_of_word(&reader->symbols, digit, 1, true, &symbol));
        if (symbol >= 0 && symbol < GP_HMM_NO_CODE) {
            parser->numbered_codes[(uint8_t)*digit] = (uint8_t)symbol;
        }
    }
    return GP_OK;
}

int gp_hmm_read_words(struct gp_hmm_reader *reader)
{
    struct word_parser parser = {.reader = reader,
                                 .dialect = &reader->symbols.dialect,
                                 .line_is_blank = true,
                                 .field_is_empty = true};
    reader->data->width += reader->data->width == 0;
    classify_bytes(&parser);
    GP_TRY(make_numbered_codes(&parser));
    GP_TRY(gp_hmm_parse_text(reader, parse, &parser));
    reader->line -= reader->line > 1;
    return gp_hmm_locate_failure(reader, end_sequence(&parser));
}
