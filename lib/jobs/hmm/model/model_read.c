/* The parser of model files. A file is a run of sections, each a keyword and its words. */
#include "kernels/hmm/hmm.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/io/tokens.h"
#include "lib/jobs/hmm/model/model.h"

#include <inttypes.h>

enum section { M, D, N, ALPHABET, STATES, GROUPS, A, B, PI, MEAN, VAR, RATE, SECTIONS };

static const char *const keywords[SECTIONS] = {"M=", "D=", "N=",  "alphabet:", "states:", "groups:",
                                               "A:", "B:", "pi:", "mean:",     "var:",    "rate:"};

#define ROW_SUM_TOLERANCE 1e-6

struct parser {
    struct gp_hmm_model *model;
    bool normalize;
    struct gp_tokens tokens;
    uint64_t found_at[SECTIONS]; /* the keyword's line, or 0 */
    enum section section;        /* SECTIONS before the first */
    size_t count;                /* of its numbers so far */
    size_t wanted;
    size_t columns;
    double **numbers;
    size_t capacity;
    size_t label_count; /* in groups: */
    size_t label_capacity;
    uint64_t row_line;
    size_t odd_rows; /* that do not sum to 1 */
    char first_odd_row[GP_MESSAGE_SIZE];
};

static bool is_probability(enum section section)
{
    return section == A || section == B || section == PI;
}

/* The section whose keyword stands at `*at`, which then moves past it, or SECTIONS. */
static enum section match_keyword(char **at)
{
    const size_t length = strspn(*at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    char *mark = *at + length + strspn(*at + length, " \t");
    for (enum section section = M; length > 0 && section < SECTIONS; section++) {
        const char *keyword = keywords[section];
        if (strlen(keyword) == length + 1 && strncmp(keyword, *at, length) == 0 &&
            keyword[length] == *mark) {
            *at = mark + 1;
            return section;
        }
    }
    return SECTIONS;
}

static int end_section(const struct parser *parser)
{
    if (parser->count < parser->wanted) {
        return GP_FAIL("%s ends after %zu of its %zu number%s", keywords[parser->section],
                       parser->count, parser->wanted, gp_plural(parser->wanted));
    }
    return GP_OK;
}

static int start_numbers(struct parser *parser, enum section section)
{
    struct gp_hmm_model *model = parser->model;
    const bool emits = section != A && section != PI;
    const enum section size = section == B ? M : D;
    if (!parser->found_at[N] || (emits && !parser->found_at[size])) {
        return GP_FAIL("%s needs %s before it", keywords[section],
                       keywords[parser->found_at[N] ? size : N]);
    }
    if (parser->found_at[RATE] && (parser->found_at[MEAN] || parser->found_at[VAR])) {
        return GP_FAIL("a model has either rate: or mean: and var:");
    }
    parser->columns = emits ? model->size : model->states;
    parser->wanted = parser->columns * (section == PI ? 1 : model->states);
    if (parser->wanted > GP_HMM_MAX_EMISSIONS) {
        return GP_FAIL("%s would have %zu numbers; the limit is %d", keywords[section],
                       parser->wanted, GP_HMM_MAX_EMISSIONS);
    }
    if (emits) {
        model->emission = section == B      ? GP_HMM_CATEGORICAL
                          : section == RATE ? GP_HMM_POISSON
                                            : GP_HMM_GAUSSIAN;
    }
    parser->numbers = section == A     ? &model->transitions
                      : section == PI  ? &model->initial
                      : section == VAR ? &model->variances
                                       : &model->emissions;
    parser->capacity = 0;
    return GP_OK;
}

static int start_section(struct parser *parser, enum section section)
{
    GP_TRY(end_section(parser));
    if (parser->found_at[section]) {
        return GP_FAIL("%s was given before, on line %" PRIu64, keywords[section],
                       parser->found_at[section]);
    }
    parser->found_at[section] = parser->tokens.lines.number;
    if (parser->found_at[M] && parser->found_at[D]) {
        return GP_FAIL("a model has either M= or D=");
    }
    parser->section = section;
    parser->count = 0;
    parser->wanted = section <= N;
    return section >= A ? start_numbers(parser, section) : GP_OK;
}

static int take_size(struct parser *parser, const char *word, size_t length)
{
    const uint64_t most = parser->section == N ? GP_HMM_MAX_STATES : GP_HMM_MAX_SYMBOLS;
    uint64_t size = 0;
    if (!gp_parse_count(word, length, &size) || size < 1 || size > most) {
        return GP_FAIL("%s %s is not a whole number from 1 to %" PRIu64, keywords[parser->section],
                       gp_quote(word, length).text, most);
    }
    *(parser->section == N ? &parser->model->states : &parser->model->size) = (size_t)size;
    parser->count++;
    return GP_OK;
}

static int find_or_add(struct gp_keys *names, const char *word, size_t length, size_t *ordinal)
{
    if (length == 0 || length > GP_HMM_LONGEST_NAME || names->count == GP_HMM_MAX_SYMBOLS) {
        return GP_FAIL("there may be %d names, each of 1 to %d bytes", GP_HMM_MAX_SYMBOLS,
                       GP_HMM_LONGEST_NAME);
    }
    return gp_keys_add(names, word, length, ordinal);
}

static int add_label(struct parser *parser, const char *word, size_t length)
{
    struct gp_hmm_model *model = parser->model;
    GP_TRY(GP_RESERVE(model->group_of, parser->label_capacity, parser->label_count + 1));
    return find_or_add(&model->groups, word, length, &model->group_of[parser->label_count++]);
}

static int add_name(struct gp_keys *names, const char *word, size_t length)
{
    const size_t count = names->count;
    size_t ordinal = 0;
    GP_TRY(find_or_add(names, word, length, &ordinal));
    return ordinal == count ? GP_OK
                            : GP_FAIL("the name %s is there twice", gp_quote(word, length).text);
}

static int end_row(struct parser *parser)
{
    double *row = *parser->numbers + parser->count - parser->columns;
    const size_t number = parser->count / parser->columns;
    double sum = 0;
    for (size_t column = 0; column < parser->columns; column++) {
        sum += row[column];
    }
    if (parser->normalize) {
        gp_hmm_normalize(row, parser->columns);
        return sum > 0 && isfinite(sum)
                   ? GP_OK
                   : GP_FAIL("row %zu of %s sums to %g, which cannot be normalized", number,
                             keywords[parser->section], sum);
    }
    if (fabs(sum - 1) > ROW_SUM_TOLERANCE && parser->odd_rows++ == 0) {
        gp_set_message("%s:%" PRIu64 ": row %zu of %s sums to %.8g", parser->tokens.lines.name,
                       parser->row_line, number, keywords[parser->section], sum);
        memcpy(parser->first_odd_row, gp_message(), strlen(gp_message()) + 1);
    }
    return GP_OK;
}

static const char *fault_of(const struct parser *parser, double value)
{
    if (is_probability(parser->section) && value < 0) {
        return "is a negative probability";
    }
    if (is_probability(parser->section) && value > GP_HMM_LARGEST_FACTOR && !parser->normalize) {
        return "is too large for a probability; --normalize turns weights into probabilities";
    }
    if (parser->section == VAR && value < GP_HMM_MIN_VARIANCE) {
        return "is too small for a variance, which is at least 1e-300";
    }
    return parser->section == RATE && !(value >= 0 && value <= GP_POISSON_MAX_MEAN)
               ? "is not a rate from 0 to 1e15"
               : NULL;
}

/* A probability of 1e-400 would be read as an impossibility. */
static bool has_underflowed(const char *word, size_t length, double value)
{
    size_t at = 0;
    while (value == 0 && at < length && strchr("+-0.", word[at])) {
        at++;
    }
    return value == 0 && at < length && word[at] >= '1' && word[at] <= '9';
}

static int take_number(struct parser *parser, const char *word, size_t length)
{
    double value = 0;
    const bool is_number =
        gp_parse_real(word, length, '.', &value) == GP_PARSED_NUMBER && isfinite(value);
    const char *fault = !is_number                             ? "is not a finite number"
                        : has_underflowed(word, length, value) ? "is too small for a double"
                                                               : fault_of(parser, value);
    if (fault) {
        return GP_FAIL("%s %s %s", keywords[parser->section], gp_quote(word, length).text, fault);
    }
    if (parser->count == parser->capacity) {
        GP_TRY(GP_RESERVE(*parser->numbers, parser->capacity, parser->count + 1));
    }
    parser->row_line =
        parser->count % parser->columns ? parser->row_line : parser->tokens.lines.number;
    (*parser->numbers)[parser->count++] = value + 0.0;
    return is_probability(parser->section) && parser->count % parser->columns == 0 ? end_row(parser)
                                                                                   : GP_OK;
}

static int take_word(struct parser *parser, const char *word, size_t length)
{
    if (parser->section == GROUPS) {
        return add_label(parser, word, length);
    }
    if (parser->section == ALPHABET || parser->section == STATES) {
        return add_name(parser->section == STATES ? &parser->model->names
                                                  : &parser->model->alphabet,
                        word, length);
    }
    if (parser->count < parser->wanted) {
        return (parser->section <= N ? take_size : take_number)(parser, word, length);
    }
    if (parser->section == SECTIONS) {
        return GP_FAIL("%s does not start a model, as M=, D= or N= would",
                       gp_quote(word, length).text);
    }
    return GP_FAIL("%s is not a keyword, and %s already has its %zu number%s",
                   gp_quote(word, length).text, keywords[parser->section], parser->wanted,
                   gp_plural(parser->wanted));
}

static int check_complete(const struct parser *parser)
{
    const uint64_t *found = parser->found_at;
    GP_TRY(end_section(parser));
    const enum section lacking = !found[N]                                  ? N
                                 : !found[A]                                ? A
                                 : found[M] && !found[B]                    ? B
                                 : found[D] && !found[RATE] && !found[MEAN] ? MEAN
                                 : found[MEAN] && !found[VAR]               ? VAR
                                 : !found[PI]                               ? PI
                                 : found[ALPHABET] && !found[M]             ? M
                                                                            : SECTIONS;
    return lacking == SECTIONS ? GP_OK : GP_FAIL("the model ends without %s", keywords[lacking]);
}

/* "alphabet: ACGT" names four symbols. */
static int split_alphabet(struct gp_hmm_model *model)
{
    char word[GP_HMM_LONGEST_NAME];
    if (model->alphabet.count != 1 || strlen(gp_keys_text(&model->alphabet, 0)) != model->size) {
        return GP_OK;
    }
    memcpy(word, gp_keys_text(&model->alphabet, 0), model->size);
    gp_keys_free(&model->alphabet);
    model->alphabet = (struct gp_keys){0};
    for (size_t index = 0; index < model->size; index++) {
        GP_TRY(add_name(&model->alphabet, word + index, 1));
    }
    return GP_OK;
}

static int check_names(const struct parser *parser, enum section section)
{
    struct gp_hmm_model *model = parser->model;
    const size_t wanted = section == ALPHABET ? model->size : model->states;
    GP_TRY(section == ALPHABET ? split_alphabet(model) : GP_OK);
    const size_t count = section == GROUPS
                             ? parser->label_count
                             : (section == STATES ? model->names : model->alphabet).count;
    if (parser->found_at[section] && count != wanted) {
        return GP_FAIL("%s has %zu name%s, but %s %zu", keywords[section], count, gp_plural(count),
                       keywords[section == ALPHABET ? M : N], wanted);
    }
    return GP_OK;
}

static int place(const struct parser *parser, uint64_t line, int status)
{
    return status == GP_OK ? GP_OK
                           : GP_FAIL("%s:%" PRIu64 ": %s", parser->tokens.lines.name,
                                     line ? line : 1, gp_message());
}

/* A keyword needs no blank after it, as in N=2, so it is matched before the word is cut. */
static int take_token(struct parser *parser)
{
    struct gp_tokens *tokens = &parser->tokens;
    const enum section section = *tokens->rest >= 'A' ? match_keyword(&tokens->rest) : SECTIONS;
    if (section != SECTIONS) {
        return place(parser, tokens->lines.number, start_section(parser, section));
    }
    GP_TRY(gp_tokens_next_in_line(tokens));
    return place(parser, tokens->lines.number, take_word(parser, tokens->word, tokens->length));
}

static int parse(struct parser *parser, const char *path)
{
    GP_TRY(gp_tokens_open(&parser->tokens, path));
    GP_TRY(gp_tokens_seek(&parser->tokens));
    while (parser->tokens.rest) {
        GP_TRY(take_token(parser));
        GP_TRY(gp_tokens_seek(&parser->tokens));
    }
    GP_TRY(place(parser, parser->tokens.lines.number, check_complete(parser)));
    GP_TRY(place(parser, parser->found_at[ALPHABET], check_names(parser, ALPHABET)));
    GP_TRY(place(parser, parser->found_at[STATES], check_names(parser, STATES)));
    GP_TRY(place(parser, parser->found_at[GROUPS], check_names(parser, GROUPS)));
    if (parser->odd_rows > 0) {
        gp_note("%s; %zu such row%s used as written, without --normalize", parser->first_odd_row,
                parser->odd_rows, parser->odd_rows == 1 ? " is" : "s are");
    }
    return GP_OK;
}

int gp_hmm_model_read(struct gp_hmm_model *model, const char *path, bool normalize)
{
    struct parser parser = {.model = model, .normalize = normalize, .section = SECTIONS};
    *model = (struct gp_hmm_model){.emission = GP_HMM_SUPPLIED};
    const int status = parse(&parser, path);
    gp_tokens_close(&parser.tokens);
    return status;
}
