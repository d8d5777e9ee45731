#include "lib/io/tokens.h"

#include "lib/base/numbers/parse.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

int gp_tokens_open(struct gp_tokens *tokens, const char *path)
{
    static char empty_line[1];
    *tokens = (struct gp_tokens){.rest = empty_line};
    return gp_lines_open(&tokens->lines, path);
}

void gp_tokens_close(struct gp_tokens *tokens)
{
    gp_lines_close(&tokens->lines);
}

static bool is_space(char character)
{
    return character == ' ' || character == '\t' || character == '\v' || character == '\f';
}

/* Skips blanks, and returns whether a word follows them on this line. */
static bool line_has_word(struct gp_tokens *tokens)
{
    if (!tokens->rest || tokens->paused) {
        return false;
    }
    while (is_space(*tokens->rest)) {
        tokens->rest++;
    }
    return *tokens->rest != '\0' && *tokens->rest != '#';
}

int gp_tokens_seek(struct gp_tokens *tokens)
{
    while (!line_has_word(tokens) && tokens->rest && !tokens->paused) {
        GP_TRY(gp_lines_next(&tokens->lines, &tokens->rest));
        if (tokens->rest && tokens->on_line) {
            tokens->on_line(tokens);
        }
    }
    return GP_OK;
}

/* Undoubles inner quotes in place. */
static int read_quoted(struct gp_tokens *tokens)
{
    char *word = tokens->rest;
    char *next = word + 1;
    for (; *next && (*next != '"' || next[1] == '"'); next += 1 + (*next == '"')) {
        word[tokens->length++] = *next;
    }
    tokens->rest = next + (*next != '\0');
    return *next ? GP_OK : gp_tokens_fail(tokens, "a quote is not closed");
}

int gp_tokens_next_in_line(struct gp_tokens *tokens)
{
    tokens->word = line_has_word(tokens) ? tokens->rest : NULL;
    tokens->length = 0;
    if (!tokens->word) {
        return GP_OK;
    }
    if (*tokens->word == '"') {
        return read_quoted(tokens);
    }
    tokens->length = strcspn(tokens->word, " \t\v\f");
    tokens->rest += tokens->length;
    return GP_OK;
}

int gp_tokens_next(struct gp_tokens *tokens)
{
    GP_TRY(gp_tokens_seek(tokens));
    return gp_tokens_next_in_line(tokens);
}

int gp_tokens_fail(const struct gp_tokens *tokens, const char *format, ...)
{
    char cause[GP_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return GP_FAIL("%s:%" PRIu64 ": %s", tokens->lines.name,
                   tokens->lines.number ? tokens->lines.number : 1, cause);
}

static int need_word(struct gp_tokens *tokens, const char *name)
{
    GP_TRY(gp_tokens_next(tokens));
    return tokens->word ? GP_OK : gp_tokens_fail(tokens, "the file ends before %s", name);
}

static struct gp_quoted quoted(const struct gp_tokens *tokens)
{
    return gp_quote(tokens->word, tokens->length);
}

int gp_tokens_read_real(struct gp_tokens *tokens, const char *name, double lowest, double highest,
                        double *value)
{
    GP_TRY(need_word(tokens, name));
    if (gp_parse_real(tokens->word, tokens->length, '.', value) != GP_PARSED_NUMBER ||
        !isfinite(*value)) {
        return gp_tokens_fail(tokens, "%s: %s is not a finite number", name, quoted(tokens).text);
    }
    if (*value < lowest || *value > highest) {
        return gp_tokens_fail(tokens, "%s: %s is not from %g to %g", name, quoted(tokens).text,
                              lowest, highest);
    }
    return GP_OK;
}

int gp_tokens_read_count(struct gp_tokens *tokens, const char *name, uint64_t lowest,
                         uint64_t highest, uint64_t *count)
{
    GP_TRY(need_word(tokens, name));
    if (!gp_parse_count(tokens->word, tokens->length, count) || *count < lowest ||
        *count > highest) {
        return gp_tokens_fail(tokens, "%s: %s is not a whole number from %" PRIu64 " to %" PRIu64,
                              name, quoted(tokens).text, lowest, highest);
    }
    return GP_OK;
}

int gp_tokens_read_int(struct gp_tokens *tokens, const char *name, int lowest, int highest,
                       int *value)
{
    int64_t integer = 0;
    GP_TRY(need_word(tokens, name));
    if (!gp_parse_integer(tokens->word, tokens->length, &integer) || integer < lowest ||
        integer > highest) {
        return gp_tokens_fail(tokens, "%s: %s is not a whole number from %d to %d", name,
                              quoted(tokens).text, lowest, highest);
    }
    *value = (int)integer;
    return GP_OK;
}

int gp_tokens_read_keyword(struct gp_tokens *tokens, const char *keyword)
{
    GP_TRY(need_word(tokens, gp_quote_string(keyword).text));
    if (!gp_tokens_word_is(tokens, keyword)) {
        return gp_tokens_fail(tokens, "%s stands where \"%s\" should", quoted(tokens).text,
                              keyword);
    }
    return GP_OK;
}

bool gp_tokens_word_is(const struct gp_tokens *tokens, const char *text)
{
    return tokens->word && gp_is_word(tokens->word, tokens->length, text);
}
