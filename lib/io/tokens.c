#include "lib/io/tokens.h"

#include "lib/base/numbers/parse.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t\v\f"

int gp_tokens_open(struct gp_tokens *words, const char *path)
{
    *words = (struct gp_tokens){.rest = ""};
    return gp_lines_open(&words->lines, path);
}

void gp_tokens_close(struct gp_tokens *words)
{
    gp_lines_close(&words->lines);
}

/* A comment that names the manual's page, gptools-melt(5), does not. */
static bool opens_trailer(const char *line)
{
    const size_t length = strlen(GP_MELT_TRAILER);
    return strncmp(line, GP_MELT_TRAILER, length) == 0 && line[length] != '(';
}

/* Leaves `rest` null at the end. */
static int next_line(struct gp_tokens *words)
{
    char *line = NULL;
    GP_TRY(gp_lines_next(&words->lines, &line));
    words->rest = line ? line + strspn(line, BLANKS) : NULL;
    if (!line || *words->rest != '#') {
        return GP_OK;
    }
    if (words->in_trailer) {
        words->saw_widened |= strcmp(words->rest, GP_MELT_WIDENED) == 0;
        words->rest++;
    } else if (opens_trailer(words->rest)) {
        words->rest += strlen(GP_MELT_TRAILER);
        words->at_trailer = true;
    }
    return GP_OK;
}

int gp_tokens_next(struct gp_tokens *words)
{
    words->word = NULL;
    words->length = 0;
    while (words->rest && words->at_trailer == words->in_trailer) {
        const char *start = words->rest + strspn(words->rest, BLANKS);
        if (*start && *start != '#') {
            words->word = start;
            words->length = strcspn(start, BLANKS);
            words->rest = start + words->length;
            break;
        }
        GP_TRY(next_line(words));
    }
    return GP_OK;
}

int gp_tokens_fail(const struct gp_tokens *words, const char *format, ...)
{
    char cause[GP_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return GP_FAIL("%s:%" PRIu64 ": %s", words->lines.name,
                   words->lines.number ? words->lines.number : 1, cause);
}

static int need_word(struct gp_tokens *words, const char *name)
{
    GP_TRY(gp_tokens_next(words));
    return words->word ? GP_OK : gp_tokens_fail(words, "the file ends before %s", name);
}

static struct gp_quoted quoted(const struct gp_tokens *words)
{
    return gp_quote(words->word, words->length);
}

int gp_tokens_read_real(struct gp_tokens *words, const char *name, double lowest, double highest,
                        double *value)
{
    GP_TRY(need_word(words, name));
    if (gp_parse_real(words->word, words->length, '.', value) != GP_PARSED_NUMBER ||
        !isfinite(*value)) {
        return gp_tokens_fail(words, "%s: %s is not a finite number", name, quoted(words).text);
    }
    if (*value < lowest || *value > highest) {
        return gp_tokens_fail(words, "%s: %s is not from %g to %g", name, quoted(words).text,
                              lowest, highest);
    }
    return GP_OK;
}

int gp_tokens_read_count(struct gp_tokens *words, const char *name, uint64_t lowest,
                         uint64_t highest, uint64_t *count)
{
    GP_TRY(need_word(words, name));
    if (!gp_parse_count(words->word, words->length, count) || *count < lowest || *count > highest) {
        return gp_tokens_fail(words, "%s: %s is not a whole number from %" PRIu64 " to %" PRIu64,
                              name, quoted(words).text, lowest, highest);
    }
    return GP_OK;
}

int gp_tokens_read_int(struct gp_tokens *words, const char *name, int lowest, int highest,
                       int *value)
{
    int64_t integer = 0;
    GP_TRY(need_word(words, name));
    if (!gp_parse_integer(words->word, words->length, &integer) || integer < lowest ||
        integer > highest) {
        return gp_tokens_fail(words, "%s: %s is not a whole number from %d to %d", name,
                              quoted(words).text, lowest, highest);
    }
    *value = (int)integer;
    return GP_OK;
}

int gp_tokens_read_keyword(struct gp_tokens *words, const char *keyword)
{
    GP_TRY(need_word(words, gp_quote_string(keyword).text));
    if (!gp_tokens_word_is(words, keyword)) {
        return gp_tokens_fail(words, "%s stands where \"%s\" should", quoted(words).text, keyword);
    }
    return GP_OK;
}

bool gp_tokens_word_is(const struct gp_tokens *words, const char *text)
{
    return words->word && gp_is_word(words->word, words->length, text);
}
