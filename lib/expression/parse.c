#include "lib/expression/parse.h"

#include "kernels/common/elementary.h"
#include "lib/base/numbers/parse.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/* From the loosest binding to the tightest. */
enum precedence { TERNARY, LOGICAL_OR, LOGICAL_AND, COMPARISON, SUM, PRODUCT, UNARY, POWER };

struct infix {
    const char *text;
    enum gp_operation operation;
    enum precedence precedence;
};

/* An operator comes before any other that is a prefix of it. */
static const struct infix operators[] = {
    {"**", GP_OP_POWER, POWER},          {"^", GP_OP_POWER, POWER},
    {"*", GP_OP_MULTIPLY, PRODUCT},      {"/", GP_OP_DIVIDE, PRODUCT},
    {"%", GP_OP_REMAINDER, PRODUCT},     {"+", GP_OP_ADD, SUM},
    {"-", GP_OP_SUBTRACT, SUM},          {"<=", GP_OP_LESS_EQUAL, COMPARISON},
    {"<", GP_OP_LESS, COMPARISON},       {">=", GP_OP_GREATER_EQUAL, COMPARISON},
    {">", GP_OP_GREATER, COMPARISON},    {"==", GP_OP_EQUAL, COMPARISON},
    {"!=", GP_OP_NOT_EQUAL, COMPARISON}, {"&&", GP_OP_AND, LOGICAL_AND},
    {"||", GP_OP_OR, LOGICAL_OR},        {"?", GP_OP_SELECT, TERNARY}};

/* Any but a reserved name may also be that of a variable or a parameter. */
static const struct function {
    const char *name;
    enum gp_operation operation;
    bool is_reserved;
} functions[] = {{"sin", GP_OP_SIN, true},      {"cos", GP_OP_COS, true},
                 {"tan", GP_OP_TAN, true},      {"exp", GP_OP_EXP, true},
                 {"log", GP_OP_LOG, true},      {"sqrt", GP_OP_SQRT, true},
                 {"tanh", GP_OP_TANH, true},    {"atan2", GP_OP_ATAN2, true},
                 {"abs", GP_OP_ABS, true},      {"floor", GP_OP_FLOOR, true},
                 {"min", GP_OP_MIN, true},      {"max", GP_OP_MAX, true},
                 {"asin", GP_OP_ASIN, false},   {"acos", GP_OP_ACOS, false},
                 {"atan", GP_OP_ATAN, false},   {"sinh", GP_OP_SINH, false},
                 {"cosh", GP_OP_COSH, false},   {"erf", GP_OP_ERF, false},
                 {"log1p", GP_OP_LOG1P, false}, {"expm1", GP_OP_EXPM1, false},
                 {"hypot", GP_OP_HYPOT, false}, {"softplus", GP_OP_SOFTPLUS, false}};

struct parser {
    struct gp_graph *graph;
    struct gp_name *names;
    size_t name_count;
    const char *at; /* after a failure, where it is */
    int depth;
};

static bool equals(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && memcmp(text, word, length) == 0;
}

static const struct function *find_function(const char *text, size_t length)
{
    for (size_t index = 0; index < GP_COUNT_OF(functions); index++) {
        if (equals(text, length, functions[index].name)) {
            return &functions[index];
        }
    }
    return NULL;
}

struct gp_name *gp_name_find(struct gp_name *names, size_t name_count, const char *text,
                             size_t length)
{
    for (size_t index = 0; index < name_count; index++) {
        if (names[index].length == length && memcmp(names[index].text, text, length) == 0) {
            return &names[index];
        }
    }
    return NULL;
}

static size_t name_length(const char *text)
{
    return *text && strchr(LETTERS, *text) ? strspn(text, LETTERS DIGITS) : 0;
}

int gp_name_check(const char *text, size_t length)
{
    if (length == 0 || name_length(text) < length) {
        return GP_FAIL_USAGE("%s is not a name: a letter, then letters, digits or _",
                             gp_quote(text, length).text);
    }
    const struct function *function = find_function(text, length);
    if (equals(text, length, "t") || equals(text, length, "pi") ||
        (function && function->is_reserved)) {
        return GP_FAIL_USAGE("the name %s is built in", gp_quote(text, length).text);
    }
    return GP_OK;
}

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
    return *parser->at;
}

static bool accept_char(struct parser *parser, char wanted)
{
    const bool found = peek(parser) == wanted;
    parser->at += found;
    return found;
}

static int fail_expecting(struct parser *parser, const char *expected)
{
    const char found = peek(parser);
    if (!found) {
        return GP_FAIL_USAGE("expected %s, but the expression ends", expected);
    }
    size_t length = strspn(parser->at, LETTERS DIGITS ".");
    length += length == 0;
    while ((parser->at[length] & 0xc0) == 0x80) { /* the rest of a UTF-8 character */
        length++;
    }
    return GP_FAIL_USAGE("expected %s, not %s%s", expected, gp_quote(parser->at, length).text,
                         found & 0x80 ? ", which is not ASCII" : "");
}

static int parse_expression(struct parser *parser, enum precedence precedence, gp_term *term);

static int parse_number(struct parser *parser, gp_term *term)
{
    const char *text = parser->at;
    size_t length = strspn(text, DIGITS ".");
    if (text[length] && strchr("eEdD", text[length])) {
        const size_t digits_at = length + 1 + (text[length + 1] == '+' || text[length + 1] == '-');
        const size_t digits = strspn(text + digits_at, DIGITS);
        length = digits ? digits_at + digits : length;
    }
    double value = 0;
    const enum gp_parsed parsed = gp_parse_real(text, length, '.', &value);
    if (parsed != GP_PARSED_NUMBER) {
        return GP_FAIL_USAGE("%s is %s", gp_quote(text, length).text,
                             parsed == GP_PARSED_OVERFLOW ? "too large" : "not a number");
    }
    parser->at += length;
    *term = gp_graph_constant(parser->graph, value);
    return GP_OK;
}

/* min and max take any number of arguments from two. */
static int parse_call(struct parser *parser, const struct function *function, gp_term *term)
{
    const enum gp_operation operation = function->operation;
    const bool takes_many = operation == GP_OP_MIN || operation == GP_OP_MAX;
    gp_term operands[3] = {0};
    GP_TRY(accept_char(parser, '(') ? GP_OK : fail_expecting(parser, "\"(\""));
    GP_TRY(parse_expression(parser, TERNARY, &operands[0]));
    do {
        if (gp_operations[operation].arity == 2) {
            GP_TRY(accept_char(parser, ',')
                       ? GP_OK
                       : fail_expecting(parser, "\",\" and a second argument"));
            GP_TRY(parse_expression(parser, TERNARY, &operands[1]));
        }
        operands[0] = gp_graph_apply(parser->graph, operation, operands);
    } while (takes_many && peek(parser) == ',');
    *term = operands[0];
    return accept_char(parser, ')') ? GP_OK : fail_expecting(parser, "an operator or \")\"");
}

static int fail_unknown_function(const char *text, size_t length)
{
    gp_set_message("%s is not one of the functions", gp_quote(text, length).text);
    for (size_t index = 0; index < GP_COUNT_OF(functions); index++) {
        gp_set_message("%s%s %s", gp_message(), index ? "," : "", functions[index].name);
    }
    return GP_USAGE;
}

static int parse_name(struct parser *parser, gp_term *term)
{
    const char *text = parser->at;
    const size_t length = name_length(text);
    const struct function *function = find_function(text, length);
    struct gp_name *name = gp_name_find(parser->names, parser->name_count, text, length);
    parser->at += length;
    if (function && (!name || peek(parser) == '(')) {
        return parse_call(parser, function, term);
    }
    if (name) {
        name->is_used = true;
        *term = name->term;
    } else if (equals(text, length, "t")) {
        *term = gp_graph_leaf(parser->graph, GP_OP_TIME, 0);
    } else if (equals(text, length, "pi")) {
        *term = gp_graph_constant(parser->graph, GP_PI);
    } else {
        const bool is_call = peek(parser) == '(';
        parser->at = text;
        return is_call ? fail_unknown_function(text, length)
                       : GP_FAIL_USAGE("%s is not a variable or a parameter",
                                       gp_quote(text, length).text);
    }
    return GP_OK;
}

static int parse_operand(struct parser *parser, gp_term *term)
{
    const char first = peek(parser);
    if (accept_char(parser, '-') || accept_char(parser, '!') || accept_char(parser, '+')) {
        GP_TRY(parse_expression(parser, UNARY, term));
        *term = first == '-'   ? GP_APPLY(parser->graph, NEGATE, *term)
                : first == '!' ? GP_APPLY(parser->graph, NOT, *term)
                               : *term;
        return GP_OK;
    }
    if (accept_char(parser, '(')) {
        GP_TRY(parse_expression(parser, TERNARY, term));
        return accept_char(parser, ')') ? GP_OK : fail_expecting(parser, "an operator or \")\"");
    }
    if (first && strchr(DIGITS ".", first)) {
        return parse_number(parser, term);
    }
    return name_length(parser->at) ? parse_name(parser, term)
                                   : fail_expecting(parser, "a number, a name or \"(\"");
}

static const struct infix *peek_operator(struct parser *parser)
{
    peek(parser);
    for (size_t index = 0; index < GP_COUNT_OF(operators); index++) {
        if (strncmp(parser->at, operators[index].text, strlen(operators[index].text)) == 0) {
            return &operators[index];
        }
    }
    return NULL;
}

/* Parses what follows an operator, and joins it to `term`. Powers and ?: are right-associative. */
static int parse_right_side(struct parser *parser, const struct infix *infix, gp_term *term)
{
    gp_term operands[3] = {*term};
    const bool from_right = infix->precedence == POWER || infix->precedence == TERNARY;
    GP_TRY(parse_expression(parser, from_right ? infix->precedence : infix->precedence + 1,
                            &operands[1]));
    if (infix->precedence == TERNARY) {
        GP_TRY(accept_char(parser, ':') ? GP_OK : fail_expecting(parser, "an operator or \":\""));
        GP_TRY(parse_expression(parser, TERNARY, &operands[2]));
    }
    const struct infix *next = peek_operator(parser);
    if (infix->precedence == COMPARISON && next && next->precedence == COMPARISON) {
        return GP_FAIL_USAGE("comparisons do not chain; join them with &&");
    }
    *term = gp_graph_apply(parser->graph, infix->operation, operands);
    return GP_OK;
}

/* Precedence climbing: an operand, and every operator after it of at least `precedence`. */
static int parse_expression(struct parser *parser, enum precedence precedence, gp_term *term)
{
    if (parser->depth++ > GP_MAX_NESTING) {
        return GP_FAIL_USAGE("the nesting is more than %d deep", GP_MAX_NESTING);
    }
    GP_TRY(parse_operand(parser, term));
    for (const struct infix *infix;
         (infix = peek_operator(parser)) && infix->precedence >= precedence;) {
        parser->at += strlen(infix->text);
        GP_TRY(parse_right_side(parser, infix, term));
    }
    parser->depth--;
    return GP_OK;
}

/* The text before the error is ASCII, so a byte offset is a column. */
static int fail_with_caret(const char *text, size_t offset)
{
    enum { BEFORE = 40, SHOWN = 70 };
    const size_t skipped = offset > BEFORE ? offset - BEFORE : 0;
    const char *lead = skipped ? "..." : "";
    char shown[SHOWN + 1] = "";
    size_t length = 0;
    for (text += skipped; text[length] && length < SHOWN; length++) {
        const unsigned char byte = (unsigned char)text[length];
        shown[length] = (char)(byte < ' ' ? ' ' : byte > '~' ? '?' : byte);
    }
    return GP_FAIL_USAGE("character %zu: %s\n    %s%s%s\n    %*s^", offset + 1, gp_message(), lead,
                         shown, text[length] ? "..." : "", (int)(strlen(lead) + offset - skipped),
                         "");
}

int gp_expression_parse(struct gp_graph *graph, const char *text, struct gp_name *names,
                        size_t name_count, gp_term *term)
{
    struct parser parser = {.graph = graph, .names = names, .name_count = name_count, .at = text};
    int status = parse_expression(&parser, TERNARY, term);
    if (status == GP_OK && peek(&parser)) {
        status = fail_expecting(&parser, "an operator");
    }
    return status == GP_OK ? graph->status : fail_with_caret(text, (size_t)(parser.at - text));
}
