/* The names that the walkers' expressions can use, and the parsing of expressions with them. */
#include "lib/base/memory.h"
#include "lib/jobs/walkers/equation.h"

enum { DEFAULT_VARIABLES = 3 };

int gp_prefix_option(const char *option, int status)
{
    if (status != GP_OK) {
        gp_set_message("--%s: %s", option, gp_message());
    }
    return status;
}

int gp_equation_parse(struct gp_equation *equation, const char *option, const char *text,
                      gp_term *term)
{
    return gp_prefix_option(option, gp_expression_parse(&equation->graph, text, equation->names,
                                                        equation->name_count, term));
}

int gp_equation_parse_each(struct gp_equation *equation, const char *option,
                           const struct gp_strings *texts, gp_term *terms)
{
    for (size_t index = 0; index < texts->count; index++) {
        GP_TRY(gp_equation_parse(equation, option, texts->items[index], &terms[index]));
    }
    return GP_OK;
}

static int add_name(struct gp_equation *equation, const char *text, size_t length, gp_term term)
{
    GP_TRY(gp_name_check(text, length));
    if (gp_name_find(equation->names, equation->name_count, text, length)) {
        return GP_FAIL_USAGE("%s already names a variable or a parameter",
                             gp_quote(text, length).text);
    }
    equation->names[equation->name_count++] = (struct gp_name){text, length, term, false};
    return equation->graph.status;
}

static int bind_column(struct gp_equation *equation, const char *column, gp_term *term)
{
    if (equation->options->walkers) {
        return GP_FAIL_USAGE("@COL needs input, and --walkers reads none");
    }
    if (equation->layout.parameters == GP_MAX_COLUMN_PARAMETERS) {
        return GP_FAIL_USAGE("at most %d parameters can be columns", GP_MAX_COLUMN_PARAMETERS);
    }
    equation->parameter_columns[equation->layout.parameters] = column;
    *term = gp_graph_leaf(&equation->graph, GP_OP_PARAMETER, equation->layout.parameters++);
    return GP_OK;
}

int gp_equation_parse_constant(struct gp_equation *equation, const char *text, double *value)
{
    gp_term term = 0;
    GP_TRY(
        gp_expression_parse(&equation->graph, text, equation->names, equation->name_count, &term));
    if (!gp_graph_is_constant(&equation->graph, term, value) || !isfinite(*value)) {
        return GP_FAIL_USAGE("%s is not a finite constant", gp_quote_string(text).text);
    }
    return GP_OK;
}

static int add_parameter(struct gp_equation *equation, const char *text)
{
    const size_t length = strcspn(text, "=");
    if (!text[length]) {
        return GP_FAIL_USAGE("%s is not NAME=VALUE or NAME=@COL", gp_quote_string(text).text);
    }
    gp_term term = 0;
    if (text[length + 1] == '@') {
        GP_TRY(bind_column(equation, text + length + 2, &term));
    } else {
        double value = 0;
        GP_TRY(gp_equation_parse_constant(equation, text + length + 1, &value));
        term = gp_graph_constant(&equation->graph, value);
    }
    return add_name(equation, text, length, term);
}

/* In a trial, the name hides any default variable that has it. */
static int add_let(struct gp_equation *equation, const char *text, bool is_trial)
{
    const char *value = text;
    const struct gp_text name = gp_next_item(&value, "=");
    gp_term term = 0;
    if (!value) {
        return GP_FAIL_USAGE("%s is not NAME=EXPR", gp_quote_string(text).text);
    }
    GP_TRY(
        gp_expression_parse(&equation->graph, value, equation->names, equation->name_count, &term));
    struct gp_name *known =
        gp_name_find(equation->names, equation->name_count, name.bytes, name.length);
    if (is_trial && known && equation->graph.nodes[known->term].operation == GP_OP_VARIABLE) {
        known->term = term;
        return GP_OK;
    }
    return add_name(equation, name.bytes, name.length, term);
}

static int add_lets(struct gp_equation *equation, bool is_trial)
{
    const struct gp_strings *lets = &equation->options->lets;
    for (size_t index = 0; index < lets->count; index++) {
        GP_TRY(gp_prefix_option("let", add_let(equation, lets->items[index], is_trial)));
    }
    return GP_OK;
}

/* The variable's name is `prefix` and then `text`. */
static int add_variable(struct gp_equation *equation, const char *prefix, const char *text,
                        size_t length)
{
    const size_t number = equation->layout.variables++;
    const size_t before = strlen(prefix);
    GP_TRY(GP_ALLOCATE(equation->column_names[number], before + length + 1));
    char *name = equation->column_names[number];
    memcpy(stpcpy(name, prefix), text, length);
    return add_name(equation, name, before + length,
                    gp_graph_leaf(&equation->graph, GP_OP_VARIABLE, (double)number));
}

struct gp_text gp_next_item(const char **list, const char *separator)
{
    const char *start = *list + strspn(*list, " ");
    size_t length = strcspn(start, separator);
    *list = start[length] ? start + length + 1 : NULL;
    while (length > 0 && start[length - 1] == ' ') {
        length--;
    }
    return (struct gp_text){start, length};
}

static int add_listed_variables(struct gp_equation *equation, const char *list)
{
    while (list) {
        const struct gp_text name = gp_next_item(&list, ",");
        if (equation->layout.variables == GP_MAX_VARIABLES) {
            return GP_FAIL_USAGE("there can be at most %d variables", GP_MAX_VARIABLES);
        }
        GP_TRY(add_variable(equation, "", name.bytes, name.length));
    }
    return GP_OK;
}

/* Counts up to the last of x, y and z that the potential uses, by a trial parse with all three. */
static int count_default_variables(struct gp_equation *equation, size_t *count)
{
    static const char *const trials[] = {"x", "y", "z", "vx", "vy", "vz"};
    const size_t trial_count =
        equation->options->mass > 0 ? GP_COUNT_OF(trials) : DEFAULT_VARIABLES;
    const size_t parameters = equation->name_count;
    gp_term term = 0;
    for (size_t index = 0; index < trial_count; index++) {
        const gp_term variable = gp_graph_leaf(&equation->graph, GP_OP_VARIABLE, (double)index);
        equation->names[equation->name_count++] =
            (struct gp_name){trials[index], strlen(trials[index]), variable, false};
    }
    GP_TRY(add_lets(equation, true));
    GP_TRY(gp_equation_parse(equation, "potential", equation->options->potential, &term));
    equation->name_count = parameters;
    GP_TRY(gp_graph_last_variable(&equation->graph, term, DEFAULT_VARIABLES, count));
    *count += *count == 0;
    return GP_OK;
}

static int add_default_variables(struct gp_equation *equation)
{
    size_t count = equation->options->forces.count;
    if (equation->options->potential) {
        GP_TRY(count_default_variables(equation, &count));
    }
    if (count > DEFAULT_VARIABLES) {
        return GP_FAIL_USAGE("%zu forces need --vars to name their variables", count);
    }
    for (size_t index = 0; index < count; index++) {
        GP_TRY(gp_prefix_option("param", add_variable(equation, "", &"xyz"[index], 1)));
    }
    return GP_OK;
}

static int add_velocities(struct gp_equation *equation)
{
    for (size_t position = 0; position < equation->positions; position++) {
        const char *name = equation->column_names[position];
        GP_TRY(gp_prefix_option("mass", add_variable(equation, "v", name, strlen(name))));
    }
    return GP_OK;
}

static int copy_parameter_names(struct gp_equation *equation)
{
    char **copy = equation->column_names + equation->layout.variables;
    for (size_t index = 0; index < equation->options->parameters.count; index++) {
        const struct gp_name *name = &equation->names[index];
        if (equation->graph.nodes[name->term].operation == GP_OP_PARAMETER) {
            GP_TRY(gp_copy_text(copy++, name->text, name->length));
        }
    }
    return GP_OK;
}

int gp_equation_define_names(struct gp_equation *equation)
{
    const struct gp_walker_options *options = equation->options;
    GP_TRY(GP_ALLOCATE(equation->names,
                       options->parameters.count + GP_MAX_STATE + options->lets.count));
    for (size_t index = 0; index < options->parameters.count; index++) {
        GP_TRY(
            gp_prefix_option("param", add_parameter(equation, options->parameters.items[index])));
    }
    GP_TRY(options->variables
               ? gp_prefix_option("vars", add_listed_variables(equation, options->variables))
               : add_default_variables(equation));
    equation->positions = equation->layout.variables;
    GP_TRY(options->mass > 0 ? add_velocities(equation) : GP_OK);
    GP_TRY(copy_parameter_names(equation));
    return add_lets(equation, false);
}
