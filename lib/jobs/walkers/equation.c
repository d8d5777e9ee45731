#include "lib/jobs/walkers/equation.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"

/* A pivot of the Cholesky factorisation that is this near 0 is 0 but for rounding. */
#define ZERO_PIVOT 1e-13

static int check_count(const struct gp_equation *equation, const char *option, size_t count)
{
    const size_t positions = equation->positions;
    if (count == 0 || count == positions) {
        return GP_OK;
    }
    return GP_FAIL_USAGE(
        "--%s: %zu given for %zu variable%s%s", option, count, positions, gp_plural(positions),
        count > positions && !equation->options->variables ? "; name more with --vars" : "");
}

static int refuse_velocities(const struct gp_equation *equation, const char *option,
                             const gp_term *terms, size_t count)
{
    for (size_t index = 0; equation->options->mass > 0 && index < count; index++) {
        size_t last = 0;
        GP_TRY(gp_graph_last_variable(&equation->graph, terms[index], GP_MAX_STATE, &last));
        if (last > equation->positions) {
            return GP_FAIL_USAGE(
                "--%s cannot depend on the velocity %s; --mobility sets the friction", option,
                equation->column_names[last - 1]);
        }
    }
    return GP_OK;
}

/* An option that is given once for each position, or not at all. */
static int parse_components(struct gp_equation *equation, const char *option,
                            const struct gp_strings *texts, gp_term *terms)
{
    GP_TRY(check_count(equation, option, texts->count));
    GP_TRY(gp_equation_parse_each(equation, option, texts, terms));
    return refuse_velocities(equation, option, terms, texts->count);
}

static int parse_terms(struct gp_equation *equation)
{
    const struct gp_walker_options *options = equation->options;
    for (size_t position = 0; position < equation->positions; position++) {
        equation->biases[position] = gp_graph_constant(&equation->graph, 0);
    }
    if (options->potential) {
        GP_TRY(gp_equation_parse(equation, "potential", options->potential, &equation->potential));
        GP_TRY(refuse_velocities(equation, "potential", &equation->potential, 1));
        GP_TRY(gp_graph_forces(&equation->graph, equation->potential, equation->positions,
                               equation->forces));
    }
    GP_TRY(parse_components(equation, "force", &options->forces, equation->forces));
    GP_TRY(parse_components(equation, "bias", &options->biases, equation->biases));
    return parse_components(equation, "diffusion", &options->diffusions, equation->diffusions);
}

/* Counts all of a list's numbers, and stores as many as fit. */
static int parse_numbers(const char *list, double *values, size_t capacity, size_t *count)
{
    for (*count = 0; list; ++*count) {
        const struct gp_text item = gp_next_item(&list, ",");
        double value = 0;
        if (gp_parse_real(item.bytes, item.length, '.', &value) != GP_PARSED_NUMBER ||
            !isfinite(value)) {
            return GP_FAIL_USAGE("%s is not a finite number",
                                 gp_quote(item.bytes, item.length).text);
        }
        if (*count < capacity) {
            values[*count] = value;
        }
    }
    return GP_OK;
}

/* One row of the Cholesky factor, from its correlations. A zero pivot gives a column of zeros. */
static int factor_row(struct gp_equation *equation, size_t row, const double *correlations)
{
    double *entries = equation->cholesky[row];
    double pivot = 1;
    bool is_possible = true;
    for (size_t column = 0; column < row; column++) {
        const double *earlier = equation->cholesky[column];
        double rest = correlations[column];
        if (fabs(rest) > 1) {
            return GP_FAIL_USAGE("%s is not from -1 to 1", gp_show(rest).text);
        }
        for (size_t inner = 0; inner < column; inner++) {
            rest -= entries[inner] * earlier[inner];
        }
        is_possible &= earlier[column] > 0 || rest * rest <= ZERO_PIVOT;
        entries[column] = earlier[column] > 0 ? rest / earlier[column] : 0;
        pivot -= entries[column] * entries[column];
    }
    if (!is_possible || pivot < -ZERO_PIVOT) {
        return GP_FAIL_USAGE(
            "no noises have these correlations: the matrix is indefinite from the row of %s on",
            equation->column_names[row]);
    }
    entries[row] = pivot > ZERO_PIVOT ? sqrt(pivot) : 0;
    return GP_OK;
}

static int parse_correlations(struct gp_equation *equation, const char *list)
{
    const size_t positions = equation->positions;
    const size_t wanted = positions * (positions - 1) / 2;
    double values[GP_MAX_VARIABLES * (GP_MAX_VARIABLES - 1) / 2] = {0};
    size_t count = 0;
    GP_TRY(parse_numbers(list, values, wanted, &count));
    if (list && count != wanted) {
        return GP_FAIL_USAGE("%zu given for %zu pair%s of variables", count, wanted,
                             gp_plural(wanted));
    }
    for (size_t row = 0; row < positions; row++) {
        GP_TRY(factor_row(equation, row, values + row * (row - 1) / 2));
    }
    return GP_OK;
}

/* A number, which may be infinite, or a constant expression. */
static int parse_bound(struct gp_equation *equation, const char *text, size_t length, double *value)
{
    char *copy = NULL;
    if (gp_parse_real(text, length, '.', value) == GP_PARSED_NUMBER) {
        return GP_OK;
    }
    GP_TRY(gp_copy_text(&copy, text, length));
    const int status = gp_equation_parse_constant(equation, copy, value);
    free(copy);
    return status;
}

/* Null if no position has that name. */
static struct gp_bounds *find_bounds(struct gp_equation *equation, const char *text, size_t length)
{
    for (size_t position = 0; position < equation->positions; position++) {
        const char *name = equation->column_names[position];
        if (strlen(name) == length && memcmp(name, text, length) == 0) {
            return &equation->bounds[position];
        }
    }
    return NULL;
}

static int parse_bounds(struct gp_equation *equation, const char *text, enum gp_boundary kind)
{
    const char *rest = text;
    const struct gp_text name = gp_next_item(&rest, "=");
    const struct gp_text low = rest ? gp_next_item(&rest, ":") : (struct gp_text){0};
    const struct gp_text high = rest ? gp_next_item(&rest, "") : (struct gp_text){0};
    struct gp_bounds *bounds = find_bounds(equation, name.bytes, name.length);
    if (low.length == 0 || high.length == 0) {
        return GP_FAIL_USAGE("%s is not VAR=LO:HI", gp_quote_string(text).text);
    }
    if (!bounds || bounds->kind != GP_UNBOUNDED) {
        return GP_FAIL_USAGE("%s %s", gp_quote(name.bytes, name.length).text,
                             bounds ? "has bounds already"
                                    : "is not a variable that can have bounds");
    }
    GP_TRY(parse_bound(equation, low.bytes, low.length, &bounds->low));
    GP_TRY(parse_bound(equation, high.bytes, high.length, &bounds->high));
    if (!(bounds->low < bounds->high)) {
        return GP_FAIL_USAGE("%s: LO must be below HI", gp_quote_string(text).text);
    }
    if (kind == GP_PERIODIC && isinf(bounds->high - bounds->low)) {
        return GP_FAIL_USAGE("%s: a period must be finite", gp_quote_string(text).text);
    }
    if (isinf(bounds->low) && isinf(bounds->high)) {
        gp_note("--wall has no effect: both walls of %s are infinite",
                gp_quote(name.bytes, name.length).text);
    }
    bounds->kind = kind;
    return GP_OK;
}

static int parse_all_bounds(struct gp_equation *equation, const struct gp_strings *texts,
                            enum gp_boundary kind)
{
    for (size_t index = 0; index < texts->count; index++) {
        GP_TRY(parse_bounds(equation, texts->items[index], kind));
    }
    return GP_OK;
}

static int parse_start(struct gp_equation *equation)
{
    const struct gp_walker_options *options = equation->options;
    const size_t variables = equation->layout.variables;
    size_t count = 0;
    for (size_t velocity = equation->positions; velocity < variables; velocity++) {
        equation->start[velocity] = NAN;
    }
    GP_TRY(gp_prefix_option("start",
                            parse_numbers(options->start, equation->start, variables, &count)));
    if (options->mass > 0 && count > equation->positions && count != variables) {
        return GP_FAIL_USAGE("--start: %zu given, where it takes %zu, or %zu with the velocities",
                             count, equation->positions, variables);
    }
    GP_TRY(count == variables ? GP_OK : check_count(equation, "start", count));
    for (size_t position = 0; options->walkers && position < equation->positions; position++) {
        if (gp_is_beyond_wall(&equation->bounds[position], equation->start[position])) {
            return GP_FAIL_USAGE("the walkers would start at %s = %s, beyond a wall; see --start",
                                 equation->column_names[position],
                                 gp_show(equation->start[position]).text);
        }
    }
    return GP_OK;
}

int gp_equation_make(struct gp_equation *equation, const struct gp_walker_options *options)
{
    *equation = (struct gp_equation){.options = options};
    GP_TRY(gp_equation_define_names(equation));
    GP_TRY(parse_terms(equation));
    GP_TRY(gp_prefix_option("correlation", parse_correlations(equation, options->correlations)));
    GP_TRY(gp_prefix_option("wall", parse_all_bounds(equation, &options->walls, GP_WALLS)));
    GP_TRY(
        gp_prefix_option("periodic", parse_all_bounds(equation, &options->periods, GP_PERIODIC)));
    return parse_start(equation);
}

void gp_equation_free(struct gp_equation *equation)
{
    gp_graph_free(&equation->graph);
    free(equation->names);
    for (size_t index = 0; index < GP_COUNT_OF(equation->column_names); index++) {
        free(equation->column_names[index]);
    }
}
