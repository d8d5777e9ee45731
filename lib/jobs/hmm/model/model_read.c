/* The parser of model files. A file is a run of sections, each a keyword and its words. */
#include "kernels/hmm/hmm.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/io/tokens.h"
#include "lib/jobs/hmm/model/model.h"

#include <inttypes.h>

/* From A on, a section holds numbers. PARAMETER stands for any keyword of a family's. */
enum section { M, D, N, EMIT, ALPHABET, STATES, GROUPS, A, PI, PARAMETER, SECTIONS };

static const char *const keywords[PARAMETER] = {
    "M=", "D=", "N=", "emit:", "alphabet:", "states:", "groups:", "A:", "pi:"};

#define ROW_SUM_TOLERANCE 1e-6

struct parser {
    struct gp_hmm_model *model;
    bool normalize;
    struct gp_tokens tokens;
    uint64_t fault_line; /* if a failure is not on the current line */
    /* Each keyword's line, or 0. Those of a block start anew at each emit:. */
    uint64_t found_at[PARAMETER + GP_HMM_MAX_PARAMETERS];
    enum section section; /* SECTIONS before the first */
    const char *keyword;
    const struct gp_hmm_parameter *parameter; /* what its numbers are */
    size_t count;                             /* of its numbers so far */
    size_t wanted;
    size_t columns; /* those of one state */
    double **numbers;
    size_t capacity;
    struct gp_keys alphabet; /* for the block in hand, which may be yet to come */
    size_t label_count;      /* in groups: */
    size_t label_capacity;
    uint64_t row_line;
    size_t odd_rows; /* that do not sum to 1 */
    char first_odd_row[GP_MESSAGE_SIZE];
};

static struct gp_hmm_block *last_block(const struct parser *parser)
{
    return &parser->model->blocks[parser->model->block_count - 1];
}

/* The family's parameter with that keyword, or GP_HMM_MAX_PARAMETERS. */
static size_t find_parameter(const struct gp_hmm_family *family, const char *keyword)
{
    size_t index = 0;
    while (index < GP_HMM_MAX_PARAMETERS &&
           !(family->parameters[index].keyword &&
             strcmp(family->parameters[index].keyword, keyword) == 0)) {
        index++;
    }
    return index;
}

/* The section whose keyword stands at `*at`, which then moves past it, or SECTIONS. */
static enum section match_keyword(char **at, const char **keyword)
{
    const size_t length = strspn(*at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    char *mark = *at + length + strspn(*at + length, " \t");
    char word[16] = "";
    if (length + 2 > sizeof word) {
        return SECTIONS;
    }
    memcpy(word, *at, length);
    word[length] = *mark;
    for (enum section section = M; section < PARAMETER; section++) {
        if (strcmp(keywords[section], word) == 0) {
            *at = mark + 1;
            *keyword = keywords[section];
            return section;
        }
    }
    for (const struct gp_hmm_family *const *family = gp_hmm_families; *family; family++) {
        const size_t index = find_parameter(*family, word);
        if (index < GP_HMM_MAX_PARAMETERS) {
            *at = mark + 1;
            *keyword = (*family)->parameters[index].keyword;
            return PARAMETER;
        }
    }
    return SECTIONS;
}

static int end_section(const struct parser *parser)
{
    if (parser->count >= parser->wanted) {
        return GP_OK;
    }
    if (parser->section == EMIT) {
        return GP_FAIL(
            "emit: needs a kind and its size, as in \"emit: gamma 1\" or \"emit: mixture 1 2\"");
    }
    return GP_FAIL("%s ends after %zu of its %zu number%s", parser->keyword, parser->count,
                   parser->wanted, gp_plural(parser->wanted));
}

static int note_keyword(struct parser *parser, size_t index)
{
    if (parser->found_at[index]) {
        return GP_FAIL("%s was given before, on line %" PRIu64, parser->keyword,
                       parser->found_at[index]);
    }
    parser->found_at[index] = parser->tokens.lines.number;
    return GP_OK;
}

static int start_numbers(struct parser *parser, double **numbers, size_t rows, size_t columns)
{
    parser->numbers = numbers;
    parser->capacity = 0;
    parser->columns = columns;
    parser->wanted = rows * columns;
    return parser->found_at[N] ? GP_OK : GP_FAIL("%s needs N= before it", parser->keyword);
}

/* Without emit:, the keyword tells the family: M= makes a categorical block, and D= a Gaussian one,
 * which rate: turns into a Poisson one. */
static int choose_short_form(const struct parser *parser)
{
    const struct gp_hmm_family *const *family = gp_hmm_families;
    while (find_parameter(*family, parser->keyword) == GP_HMM_MAX_PARAMETERS) {
        family++;
    }
    const enum section size = !gp_hmm_has_short_form(*family)       ? EMIT
                              : (*family)->id == GP_HMM_CATEGORICAL ? M
                                                                    : D;
    if (!parser->found_at[N] || !parser->found_at[size]) {
        return GP_FAIL("%s needs %s before it", parser->keyword,
                       keywords[parser->found_at[N] ? size : N]);
    }
    if (last_block(parser)->family != *family &&
        (parser->found_at[PARAMETER] || parser->found_at[PARAMETER + 1])) {
        return GP_FAIL("a model has either rate: or mean: and var:");
    }
    last_block(parser)->family = *family;
    return GP_OK;
}

static int start_parameter(struct parser *parser)
{
    GP_TRY(parser->found_at[EMIT] ? GP_OK : choose_short_form(parser));
    struct gp_hmm_block *block = last_block(parser);
    const size_t index = find_parameter(block->family, parser->keyword);
    if (index == GP_HMM_MAX_PARAMETERS) {
        return GP_FAIL("%s is not a keyword of the %s block on line %" PRIu64, parser->keyword,
                       block->family->name, parser->found_at[EMIT]);
    }
    GP_TRY(note_keyword(parser, PARAMETER + index));
    GP_TRY(gp_hmm_block_check_size(block, parser->model->states));
    parser->parameter = &block->family->parameters[index];
    return start_numbers(parser, &block->parameters[index], parser->model->states,
                         gp_hmm_block_length(block, index));
}

static int check_names(struct parser *parser, enum section section, size_t count, const char *size,
                       size_t wanted)
{
    if (!parser->found_at[section] || count == wanted) {
        return GP_OK;
    }
    parser->fault_line = parser->found_at[section];
    return GP_FAIL("%s has %zu name%s, but %s %zu", keywords[section], count, gp_plural(count),
                   size, wanted);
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

/* "alphabet: ACGT" names four symbols. */
static int name_symbols(struct parser *parser, struct gp_hmm_block *block)
{
    const struct gp_keys *words = &parser->alphabet;
    if (words->count == 1 && strlen(gp_keys_text(words, 0)) == block->size) {
        parser->fault_line = parser->found_at[ALPHABET];
        for (size_t index = 0; index < block->size; index++) {
            GP_TRY(add_name(&block->alphabet, gp_keys_text(words, 0) + index, 1));
        }
        parser->fault_line = 0;
        gp_keys_free(&parser->alphabet);
    } else {
        block->alphabet = parser->alphabet;
    }
    parser->alphabet = (struct gp_keys){0};
    return check_names(parser, ALPHABET, block->alphabet.count,
                       parser->found_at[EMIT] ? "its block has" : "M=", block->size);
}

static int end_block(struct parser *parser)
{
    uint64_t *found = parser->found_at;
    struct gp_hmm_block *block = parser->model->block_count ? last_block(parser) : NULL;
    for (size_t index = 0; block && index < GP_HMM_MAX_PARAMETERS; index++) {
        const char *keyword = block->family->parameters[index].keyword;
        if (keyword && !found[PARAMETER + index]) {
            parser->fault_line = found[EMIT];
            return found[EMIT]
                       ? GP_FAIL("the %s block ends without %s", block->family->name, keyword)
                       : GP_FAIL("the model ends without %s", keyword);
        }
        found[PARAMETER + index] = 0;
    }
    if (found[ALPHABET] && !(block && block->family->id == GP_HMM_CATEGORICAL)) {
        if (!found[EMIT] && parser->section != EMIT) {
            return GP_FAIL("the model ends without M=");
        }
        parser->fault_line = found[ALPHABET];
        return GP_FAIL("alphabet: must follow the emit: of a categorical block");
    }
    GP_TRY(found[ALPHABET] ? name_symbols(parser, block) : GP_OK);
    found[ALPHABET] = 0;
    return GP_OK;
}

static int start_section(struct parser *parser, enum section section, const char *keyword)
{
    static const struct gp_hmm_parameter probabilities = {0};
    struct gp_hmm_model *model = parser->model;
    uint64_t *found = parser->found_at;
    GP_TRY(end_section(parser));
    parser->section = section;
    parser->keyword = keyword;
    parser->parameter = &probabilities;
    parser->count = 0;
    parser->wanted = section <= EMIT;
    if (section == PARAMETER) {
        return start_parameter(parser);
    }
    if (section == EMIT && !found[M] && !found[D]) {
        GP_TRY(end_block(parser));
        found[EMIT] = 0;
    }
    GP_TRY(note_keyword(parser, section));
    if ((found[M] > 0) + (found[D] > 0) + (found[EMIT] > 0) > 1) {
        return GP_FAIL("a model has either %s or %s",
                       found[M] ? "M=" : "D=", found[EMIT] ? "emit:" : "D=");
    }
    return section == A ? start_numbers(parser, &model->transitions, model->states, model->states)
           : section == PI ? start_numbers(parser, &model->initial, 1, model->states)
           : section <= D
               ? gp_hmm_model_add_block(
                     model, gp_hmm_families[section == M ? GP_HMM_CATEGORICAL : GP_HMM_GAUSSIAN], 0,
                     1)
               : GP_OK;
}

static int take_kind(struct parser *parser, const char *word, size_t length)
{
    const struct gp_hmm_family *family = NULL;
    GP_TRY(gp_hmm_family_find(word, length, &family));
    parser->count++;
    parser->wanted += 1 + family->has_components;
    return gp_hmm_model_add_block(parser->model, family, 0, 1);
}

static int take_size(struct parser *parser, const char *word, size_t length)
{
    struct gp_hmm_block *block = parser->section == N ? NULL : last_block(parser);
    const bool is_components = ++parser->count == 3;
    const uint64_t most = !block                    ? GP_HMM_MAX_STATES
                          : is_components           ? GP_HMM_MAX_COMPONENTS
                          : block->family->max_size ? block->family->max_size
                                                    : GP_HMM_MAX_SYMBOLS;
    uint64_t size = 0;
    if (!gp_parse_count(word, length, &size) || size < 1 || size > most) {
        return GP_FAIL("%s %s is not a whole number from 1 to %" PRIu64, parser->keyword,
                       gp_quote(word, length).text, most);
    }
    *(!block          ? &parser->model->states
      : is_components ? &block->components
                      : &block->size) = (size_t)size;
    return GP_OK;
}

static int end_probabilities(struct parser *parser)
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
                             parser->keyword, sum);
    }
    if (fabs(sum - 1) > ROW_SUM_TOLERANCE && parser->odd_rows++ == 0) {
        gp_set_message("%s:%" PRIu64 ": row %zu of %s sums to %.8g", parser->tokens.lines.name,
                       parser->row_line, number, parser->keyword, sum);
        memcpy(parser->first_odd_row, gp_message(), strlen(gp_message()) + 1);
    }
    return GP_OK;
}

/* After the last of a state's numbers. */
static int end_row(struct parser *parser)
{
    const struct gp_hmm_parameter *parameter = parser->parameter;
    double *row = *parser->numbers + parser->count - parser->columns;
    if (parameter->check && parameter->check(row, last_block(parser)->size) != GP_OK) {
        parser->fault_line = parser->row_line;
        return GP_FAIL("%s of state %zu %s", parser->keyword, parser->count / parser->columns,
                       gp_message());
    }
    return parameter->range ? GP_OK : end_probabilities(parser);
}

static const char *fault_of(const struct parser *parser, double value)
{
    const struct gp_hmm_range *range = parser->parameter->range;
    if (range) {
        return gp_hmm_in_range(range, value) ? NULL : range->fault;
    }
    if (value > GP_HMM_LARGEST_FACTOR && !parser->normalize) {
        return "is too large for a probability; --normalize turns weights into probabilities";
    }
    return value < 0 ? "is a negative probability" : NULL;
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
        return GP_FAIL("%s %s %s", parser->keyword, gp_quote(word, length).text, fault);
    }
    if (parser->count == parser->capacity) {
        GP_TRY(GP_RESERVE(*parser->numbers, parser->capacity, parser->count + 1));
    }
    parser->row_line =
        parser->count % parser->columns ? parser->row_line : parser->tokens.lines.number;
    (*parser->numbers)[parser->count++] = value + 0.0;
    return parser->count % parser->columns == 0 ? end_row(parser) : GP_OK;
}

static int take_word(struct parser *parser, const char *word, size_t length)
{
    if (parser->section == GROUPS) {
        return add_label(parser, word, length);
    }
    if (parser->section == ALPHABET || parser->section == STATES) {
        return add_name(parser->section == STATES ? &parser->model->names : &parser->alphabet, word,
                        length);
    }
    if (parser->section == EMIT && parser->count == 0) {
        return take_kind(parser, word, length);
    }
    if (parser->count < parser->wanted) {
        return (parser->section <= EMIT ? take_size : take_number)(parser, word, length);
    }
    if (parser->section == SECTIONS) {
        return GP_FAIL("%s does not start a model, as M=, D= or N= would",
                       gp_quote(word, length).text);
    }
    const size_t wanted = parser->wanted - (parser->section == EMIT);
    return GP_FAIL("%s is not a keyword, and %s already has its %zu number%s",
                   gp_quote(word, length).text, parser->keyword, wanted, gp_plural(wanted));
}

static int check_complete(struct parser *parser)
{
    const struct gp_hmm_model *model = parser->model;
    const uint64_t *found = parser->found_at;
    GP_TRY(end_section(parser));
    const enum section lacking = !found[N] ? N : !found[A] ? A : PI;
    GP_TRY(lacking == PI ? end_block(parser) : GP_OK);
    if (!found[lacking]) {
        return GP_FAIL("the model ends without %s", keywords[lacking]);
    }
    if (gp_hmm_model_width(model) > GP_HMM_MAX_SYMBOLS) {
        return GP_FAIL("the blocks take over %d columns", GP_HMM_MAX_SYMBOLS);
    }
    GP_TRY(gp_hmm_model_join_blocks(parser->model));
    GP_TRY(check_names(parser, STATES, model->names.count, "N=", model->states));
    return check_names(parser, GROUPS, parser->label_count, "N=", model->states);
}

static int place(const struct parser *parser, int status)
{
    const uint64_t line = parser->fault_line ? parser->fault_line : parser->tokens.lines.number;
    return status == GP_OK ? GP_OK
                           : GP_FAIL("%s:%" PRIu64 ": %s", parser->tokens.lines.name,
                                     line ? line : 1, gp_message());
}

/* A keyword needs no blank after it, as in N=2, so it is matched before the word is cut. */
static int take_token(struct parser *parser)
{
    struct gp_tokens *tokens = &parser->tokens;
    const char *keyword = NULL;
    const enum section section =
        *tokens->rest >= 'A' ? match_keyword(&tokens->rest, &keyword) : SECTIONS;
    if (section != SECTIONS) {
        return place(parser, start_section(parser, section, keyword));
    }
    GP_TRY(gp_tokens_next_in_line(tokens));
    return place(parser, take_word(parser, tokens->word, tokens->length));
}

static int parse(struct parser *parser, const char *path)
{
    GP_TRY(gp_tokens_open(&parser->tokens, path));
    GP_TRY(gp_tokens_seek(&parser->tokens));
    while (parser->tokens.rest) {
        GP_TRY(take_token(parser));
        GP_TRY(gp_tokens_seek(&parser->tokens));
    }
    GP_TRY(place(parser, check_complete(parser)));
    if (parser->odd_rows > 0) {
        gp_note("%s; %zu such row%s used as written, without --normalize", parser->first_odd_row,
                parser->odd_rows, parser->odd_rows == 1 ? " is" : "s are");
    }
    return GP_OK;
}

int gp_hmm_model_read(struct gp_hmm_model *model, const char *path, bool normalize)
{
    struct parser parser = {.model = model, .normalize = normalize, .section = SECTIONS};
    *model = (struct gp_hmm_model){0};
    const int status = parse(&parser, path);
    gp_tokens_close(&parser.tokens);
    gp_keys_free(&parser.alphabet);
    return status;
}
