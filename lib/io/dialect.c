#include "lib/io/dialect.h"

#include "lib/base/numbers/parse.h"
#include "lib/base/numbers/scan.h"

#include <math.h>

/* A number with currency signs or grouped digits is copied without them, up to this length. */
enum { LONGEST_DECORATED_NUMBER = 400 };

/* Lists of spellings, each ending in null. A lone byte above 127 is that of Windows-1252. */
static const char *const signs[] = {"-", "+", "\u2212", NULL};
static const char *const currencies[] = {"$", "\u20ac", "\u00a3", "\x80", "\xa3", NULL};
/* Files that are joined by cat bring their byte order marks along. */
static const char *const padding[] = {" ", "\t", "\u00a0", "\ufeff", NULL};
static const char *const group_blanks[] = {" ", "\u00a0", "\u202f", "\u2009", "\xa0", NULL};
static const char *const apostrophes[] = {"'", "\u2019", NULL};
static const char *const missing_words[] = {"N/A", "#N/A", "None", "<NA>", "\\N", NULL};
static const char *const spreadsheet_errors[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#NUM!",
                                                 "#REF!", "#NAME?",  "#NULL!",  NULL};

struct gp_dialect gp_dialect_of(const struct gp_input_options *options)
{
    return (struct gp_dialect){.delimiter = options->delimiter,
                               .comment = (char)(options->comment ? options->comment : '#'),
                               .thousands = options->thousands,
                               .decimal_comma = options->decimal_comma || options->thousands == '.',
                               .missing_marks = options->missing_marks};
}

/* These remove one of the spellings from an end of the text, and return whether one was there. */
static bool drop_prefix(struct gp_text *text, const char *const *spellings)
{
    for (; *spellings; spellings++) {
        const size_t length = strlen(*spellings);
        if (length <= text->length && memcmp(text->bytes, *spellings, length) == 0) {
            *text = (struct gp_text){text->bytes + length, text->length - length};
            return true;
        }
    }
    return false;
}

static bool drop_suffix(struct gp_text *text, const char *const *spellings)
{
    for (; *spellings; spellings++) {
        const size_t length = strlen(*spellings);
        if (length <= text->length &&
            memcmp(text->bytes + text->length - length, *spellings, length) == 0) {
            text->length -= length;
            return true;
        }
    }
    return false;
}

struct gp_text gp_trim(struct gp_text text)
{
    while (text.length > 0 && (signed char)*text.bytes <= ' ' && drop_prefix(&text, padding)) {
    }
    while (text.length > 0 && (signed char)text.bytes[text.length - 1] <= ' ' &&
           drop_suffix(&text, padding)) {
    }
    return text;
}

/* Takes the first item of a list with commas between. The list is null after its last. */
static struct gp_text next_mark(const char **list)
{
    const struct gp_text mark = {*list, strcspn(*list, ",")};
    *list = mark.bytes[mark.length] ? mark.bytes + mark.length + 1 : NULL;
    return gp_trim(mark);
}

bool gp_is_listed_missing(const struct gp_dialect *dialect, struct gp_text text)
{
    for (const char *list = dialect->missing_marks; list;) {
        const struct gp_text mark = next_mark(&list);
        if (mark.length == text.length && memcmp(mark.bytes, text.bytes, text.length) == 0) {
            return true;
        }
    }
    return false;
}

void gp_mark_missing(const struct gp_dialect *dialect, struct gp_type type, double *values,
                     size_t count)
{
    for (const char *list = dialect->missing_marks; list;) {
        const struct gp_text mark = next_mark(&list);
        double number = 0;
        if (gp_parse_real(mark.bytes, mark.length, '.', &number) != GP_PARSED_NUMBER) {
            continue;
        }
        number = type.kind == 'f' && type.size == 4 ? (float)number : number;
        for (size_t index = 0; index < count; index++) {
            values[index] = values[index] == number ? NAN : values[index];
        }
    }
}

bool gp_starts_comment(const struct gp_dialect *dialect, const char *text)
{
    if (*text != dialect->comment) {
        return false;
    }
    const char ends[] = {' ', '\t', '\n', ',', ';', dialect->delimiter, '\0'};
    struct gp_text word = {text, strcspn(text, ends)};
    return !gp_is_listed_missing(dialect, word) && !drop_prefix(&word, spreadsheet_errors);
}

/* Moves the digits at the start of the text to `*copy`, and returns how many there were. */
static size_t move_digits(struct gp_text *text, char **copy)
{
    size_t count = 0;
    for (; text->length > 0 && gp_is_digit(*text->bytes); text->length--, count++) {
        *(*copy)++ = *text->bytes++;
    }
    return count;
}

/* Moves a number's whole part without the marks between its groups. False unless they are threes.
 */
static bool move_whole_part(struct gp_text *text, char thousands, char **copy)
{
    const char *const itself[] = {(char[]){thousands, '\0'}, NULL};
    const char *const *marks = thousands == ' '    ? group_blanks
                               : thousands == '\'' ? apostrophes
                                                   : itself;
    const char *first = text->bytes;
    const size_t leading = move_digits(text, copy);
    while (thousands && drop_prefix(text, marks)) {
        if (leading < 1 || leading > 3 || *first == '0' || move_digits(text, copy) != 3) {
            return false;
        }
    }
    return true;
}

static enum gp_parsed parse_plain(struct gp_text text, struct gp_value *value)
{
    const bool has_comma = memchr(text.bytes, ',', text.length) != NULL;
    value->point = (char)(has_comma ? ',' : memchr(text.bytes, '.', text.length) ? '.' : 0);
    return gp_parse_real(text.bytes, text.length, has_comma ? ',' : '.', &value->number);
}

/* A number that may have grouped digits, and a currency sign before or after it. */
static enum gp_parsed parse_decorated(struct gp_text text, char thousands, struct gp_value *value)
{
    char plain[LONGEST_DECORATED_NUMBER];
    if (text.length > sizeof plain) {
        return GP_PARSED_TEXT;
    }
    const bool currency_leads = drop_prefix(&text, currencies);
    text = gp_trim(text);
    const char *sign = text.bytes;
    drop_prefix(&text, signs);
    char *end = mempcpy(plain, sign, (size_t)(text.bytes - sign));
    value->has_currency =
        currency_leads || drop_prefix(&text, currencies) || drop_suffix(&text, currencies);
    text = value->has_currency ? gp_trim(text) : text;
    if (text.length == 0 || *text.bytes > '9' || !move_whole_part(&text, thousands, &end) ||
        memchr(text.bytes, thousands, text.length)) {
        return GP_PARSED_TEXT;
    }
    end = mempcpy(end, text.bytes, text.length);
    return parse_plain((struct gp_text){plain, (size_t)(end - plain)}, value);
}

static enum gp_field_kind kind_of_text(struct gp_text text)
{
    for (const char *const *word = missing_words; *word; word++) {
        if (gp_is_word(text.bytes, text.length, *word)) {
            return GP_FIELD_MISSING_OR_WORD;
        }
    }
    const size_t lead = text.length > 1 && strchr("+-.$<>", *text.bytes);
    return gp_is_digit(text.bytes[lead]) || drop_prefix(&text, spreadsheet_errors)
               ? GP_FIELD_MALFORMED
               : GP_FIELD_WORD;
}

struct gp_value gp_parse_value(const struct gp_dialect *dialect, struct gp_text text)
{
    struct gp_value value = {.number = NAN};
    text = gp_trim(text);
    if (text.length == 0 || gp_is_listed_missing(dialect, text)) {
        value.kind = text.length == 0 ? GP_FIELD_EMPTY : GP_FIELD_MISSING;
        return value;
    }
    enum gp_parsed parsed = parse_plain(text, &value);
    if (parsed == GP_PARSED_TEXT || (value.point && value.point == dialect->thousands)) {
        parsed = parse_decorated(text, dialect->thousands, &value);
    }
    if (parsed == GP_PARSED_TEXT) {
        return (struct gp_value){kind_of_text(text), .number = NAN};
    }
    value.kind = parsed == GP_PARSED_MISSING ? GP_FIELD_MISSING : GP_FIELD_NUMBER;
    value.overflows = parsed == GP_PARSED_OVERFLOW;
    return value;
}

bool gp_is_grouped(struct gp_text text, char thousands)
{
    struct gp_value grouped = {0};
    struct gp_value ungrouped = {0};
    return parse_decorated(text, thousands, &grouped) == GP_PARSED_NUMBER &&
           (parse_decorated(text, 0, &ungrouped) == GP_PARSED_TEXT || ungrouped.point == thousands);
}

static const char *advice_for_text(const struct gp_dialect *dialect, struct gp_text text,
                                   enum gp_field_kind kind)
{
    if (text.bytes[text.length - 1] == '%') {
        return ": a percentage may mean itself or a hundredth of that";
    }
    if (dialect->thousands && kind == GP_FIELD_MALFORMED) {
        return "; --thousands takes digits in groups of three";
    }
    for (const char *mark = ",.' "; *mark; mark++) {
        if (gp_is_grouped(text, *mark)) {
            return "; --thousands names the mark that groups digits";
        }
    }
    return gp_is_digit(*text.bytes) || gp_resembles_number(text)
               ? ""
               : "; if it marks a missing value, list it in --na";
}

int gp_check_value(const struct gp_dialect *dialect, struct gp_text text, struct gp_value value)
{
    const char *fault = NULL;
    const char *advice = "";
    if (value.kind >= GP_FIELD_MALFORMED) {
        fault = "is not a number";
        advice = advice_for_text(dialect, text, value.kind);
    } else if (value.overflows) {
        fault = "is too large for a double";
    } else if (value.point == '.' && dialect->decimal_comma) {
        fault = "is not a number with --decimal-comma";
        advice = gp_is_grouped(text, '.') ? "; see --thousands" : "";
    }
    return fault ? GP_FAIL("%s %s%s", gp_quote(text.bytes, text.length).text, fault, advice)
                 : GP_OK;
}

bool gp_resembles_number(struct gp_text text)
{
    enum { LONGEST_UNIT = 5 };
    const char *at = text.bytes;
    const char *end = at + text.length;
    for (; at < end && !gp_is_digit(*at); at++) {
        if ((signed char)*at >= '@' || *at == '#' || at - text.bytes > LONGEST_UNIT) {
            return false;
        }
    }
    /* Runs of digits with marks between them, where each inner run has three. */
    const char *first = at;
    for (const char *run = at; at < end; run = ++at) {
        while (at < end && gp_is_digit(*at)) {
            at++;
        }
        if (end - at < 2 || (*at != '.' && *at != ',' && *at != '\'' && *at != ' ') ||
            !gp_is_digit(at[1])) {
            break;
        }
        if (run > first && at - run != 3) {
            return false;
        }
    }
    const bool has_exponent = at < end && (*at | 0x20) == 'e';
    return at > first && end - at <= LONGEST_UNIT &&
           (at == end || has_exponent || !gp_is_digit(end[-1]));
}
