#include "lib/jobs/walkers/model.h"

#include "kernels/common/philox.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/expression/parse.h"
#include "lib/expression/program.h"

#include <inttypes.h>

enum { DEFAULT_VARIABLES = 3 };

struct builder {
    struct gp_walker_model *model;
    const struct gp_walker_options *options;
    struct gp_graph graph;
    struct gp_register_layout layout;
    struct gp_name *names; /* the parameters, then the variables */
    size_t name_count;
};

static int prefix_option(const char *option, int status)
{
    if (status != GP_OK) {
        gp_set_message("--%s: %s", option, gp_message());
    }
    return status;
}

static int parse(struct builder *builder, const char *option, const char *text, gp_term *term)
{
    return prefix_option(option, gp_expression_parse(&builder->graph, text, builder->names,
                                                     builder->name_count, term));
}

static int parse_each(struct builder *builder, const char *option, const struct gp_strings *texts,
                      gp_term *terms)
{
    for (size_t index = 0; index < texts->count; index++) {
        GP_TRY(parse(builder, option, texts->items[index], &terms[index]));
    }
    return GP_OK;
}

static int add_name(struct builder *builder, const char *text, size_t length, gp_term term)
{
    GP_TRY(gp_name_check(text, length));
    if (gp_name_find(builder->names, builder->name_count, text, length)) {
        return GP_FAIL_USAGE("%s already names a variable or a parameter",
                             gp_quote(text, length).text);
    }
    builder->names[builder->name_count++] = (struct gp_name){text, length, term, false};
    return builder->graph.status;
}

static int bind_column(struct builder *builder, const char *column, gp_term *term)
{
    if (builder->options->walkers) {
        return GP_FAIL_USAGE("@COL needs input, and --walkers reads none");
    }
    if (builder->layout.parameters == GP_MAX_COLUMN_PARAMETERS) {
        return GP_FAIL_USAGE("at most %d parameters can be columns", GP_MAX_COLUMN_PARAMETERS);
    }
    builder->model->parameter_columns[builder->layout.parameters] = column;
    *term = gp_graph_leaf(&builder->graph, GP_OP_PARAMETER, builder->layout.parameters++);
    return GP_OK;
}

static int parse_constant(struct builder *builder, const char *text, gp_term *term)
{
    double value = 0;
    GP_TRY(gp_expression_parse(&builder->graph, text, builder->names, builder->name_count, term));
    if (!gp_graph_is_constant(&builder->graph, *term, &value) || !isfinite(value)) {
        return GP_FAIL_USAGE("%s is not a finite constant", gp_quote_string(text).text);
    }
    return GP_OK;
}

static int add_parameter(struct builder *builder, const char *text)
{
    const size_t length = strcspn(text, "=");
    if (!text[length]) {
        return GP_FAIL_USAGE("%s is not NAME=VALUE or NAME=@COL", gp_quote_string(text).text);
    }
    const char *value = text + length + 1;
    gp_term term = 0;
    GP_TRY(*value == '@' ? bind_column(builder, value + 1, &term)
                         : parse_constant(builder, value, &term));
    return add_name(builder, text, length, term);
}

static int add_variable(struct builder *builder, const char *text, size_t length)
{
    if (builder->layout.variables == GP_MAX_VARIABLES) {
        return GP_FAIL_USAGE("there can be at most %d variables", GP_MAX_VARIABLES);
    }
    return add_name(builder, text, length,
                    gp_graph_leaf(&builder->graph, GP_OP_VARIABLE, builder->layout.variables++));
}

/* The next item of a comma-separated list, trimmed. After the last, `list` is null. */
static struct gp_text next_item(const char **list)
{
    const char *start = *list + strspn(*list, " ");
    size_t length = strcspn(start, ",");
    *list = start[length] ? start + length + 1 : NULL;
    while (length > 0 && start[length - 1] == ' ') {
        length--;
    }
    return (struct gp_text){start, length};
}

static int add_listed_variables(struct builder *builder, const char *list)
{
    while (list) {
        const struct gp_text name = next_item(&list);
        GP_TRY(add_variable(builder, name.bytes, name.length));
    }
    return GP_OK;
}

/* Counts up to the last of x, y and z that the potential uses and that is not a parameter. */
static int count_default_variables(struct builder *builder, size_t *count)
{
    struct gp_name *trial = builder->names + builder->name_count;
    gp_term term = 0;
    for (size_t index = 0; index < DEFAULT_VARIABLES; index++) {
        const gp_term variable = gp_graph_leaf(&builder->graph, GP_OP_VARIABLE, (double)index);
        trial[index] = (struct gp_name){&"xyz"[index], 1, variable, false};
    }
    builder->name_count += DEFAULT_VARIABLES;
    GP_TRY(parse(builder, "potential", builder->options->potential, &term));
    builder->name_count -= DEFAULT_VARIABLES;
    *count = trial[2].is_used ? 3 : trial[1].is_used ? 2 : 1;
    return GP_OK;
}

static int add_default_variables(struct builder *builder)
{
    size_t count = builder->options->forces.count;
    if (builder->options->potential) {
        GP_TRY(count_default_variables(builder, &count));
    }
    if (count > DEFAULT_VARIABLES) {
        return GP_FAIL_USAGE("%zu forces need --vars to name their variables", count);
    }
    for (size_t index = 0; index < count; index++) {
        GP_TRY(prefix_option("param", add_variable(builder, &"xyz"[index], 1)));
    }
    return GP_OK;
}

/* Copies the names of variables and column parameters, in the order of their registers. */
static int copy_names(struct builder *builder)
{
    for (size_t index = 0; index < builder->name_count; index++) {
        const struct gp_name *name = &builder->names[index];
        const struct gp_node *node = &builder->graph.nodes[name->term];
        if (node->operation == GP_OP_CONSTANT) {
            continue;
        }
        const size_t before = node->operation == GP_OP_PARAMETER ? builder->layout.variables : 0;
        char **copy = &builder->model->names[before + (size_t)node->value];
        GP_TRY(gp_copy_text(copy, name->text, name->length));
    }
    return GP_OK;
}

static int define_names(struct builder *builder)
{
    const struct gp_walker_options *options = builder->options;
    GP_TRY(GP_ALLOCATE(builder->names, options->parameters.count + GP_MAX_VARIABLES));
    for (size_t index = 0; index < options->parameters.count; index++) {
        GP_TRY(prefix_option("param", add_parameter(builder, options->parameters.items[index])));
    }
    GP_TRY(options->variables
               ? prefix_option("vars", add_listed_variables(builder, options->variables))
               : add_default_variables(builder));
    builder->model->sde.variables = builder->layout.variables;
    builder->model->sde.width = builder->layout.variables + builder->layout.parameters;
    return copy_names(builder);
}

static int check_count(const struct builder *builder, const char *option, size_t count)
{
    const uint32_t variables = builder->layout.variables;
    if (count == 0 || count == variables) {
        return GP_OK;
    }
    return GP_FAIL_USAGE(
        "--%s: %zu given for %" PRIu32 " variable%s%s", option, count, variables,
        gp_plural(variables),
        count > variables && !builder->options->variables ? "; name more with --vars" : "");
}

static int compile_force(struct builder *builder)
{
    const struct gp_walker_options *options = builder->options;
    const size_t variables = builder->layout.variables;
    gp_term terms[2 * GP_MAX_VARIABLES];
    GP_TRY(check_count(builder, "force", options->forces.count));
    GP_TRY(check_count(builder, "bias", options->biases.count));
    for (size_t index = 0; index < 2 * variables; index++) {
        terms[index] = gp_graph_constant(&builder->graph, 0);
    }
    if (options->potential) {
        gp_term potential = 0;
        GP_TRY(parse(builder, "potential", options->potential, &potential));
        GP_TRY(gp_graph_forces(&builder->graph, potential, variables, terms));
    }
    GP_TRY(parse_each(builder, "force", &options->forces, terms));
    GP_TRY(parse_each(builder, "bias", &options->biases, terms + variables));
    return gp_program_compile(&builder->model->sde.force, &builder->graph, terms, 2 * variables,
                              &builder->layout);
}

static int compile_condition(struct builder *builder)
{
    gp_term term = 0;
    if (!builder->options->until) {
        return GP_OK;
    }
    GP_TRY(parse(builder, "until", builder->options->until, &term));
    return gp_program_compile(&builder->model->sde.condition, &builder->graph, &term, 1,
                              &builder->layout);
}

static int compile_observables(struct builder *builder)
{
    const enum gp_walker_output output = builder->model->output;
    const struct gp_strings *means = &builder->options->means;
    gp_term terms[GP_MAX_MEANS];
    if (means->count > GP_MAX_MEANS) {
        return GP_FAIL_USAGE("--mean: there can be at most %d", GP_MAX_MEANS);
    }
    const size_t variables =
        output == GP_TRAJECTORIES ? builder->layout.variables : output == GP_HISTOGRAM;
    for (size_t index = 0; index < variables; index++) {
        terms[index] = gp_graph_leaf(&builder->graph, GP_OP_VARIABLE, (double)index);
    }
    GP_TRY(parse_each(builder, "mean", means, terms));
    return gp_program_compile(&builder->model->sde.observe, &builder->graph, terms,
                              variables + means->count, &builder->layout);
}

static int parse_start(struct builder *builder, const char *list)
{
    size_t count = 0;
    for (; list; count++) {
        const struct gp_text item = next_item(&list);
        double value = 0;
        if (gp_parse_real(item.bytes, item.length, '.', &value) != GP_PARSED_NUMBER ||
            !isfinite(value)) {
            return GP_FAIL_USAGE("--start: %s is not a finite number",
                                 gp_quote(item.bytes, item.length).text);
        }
        if (count < builder->layout.variables) {
            builder->model->start[count] = value;
        }
    }
    return check_count(builder, "start", count);
}

void gp_set_time_step(struct gp_dynamics *dynamics, double time_step)
{
    enum { EXACT_POWERS_OF_TEN = 23, MAX_NUMERATOR = 1000000000 };
    double power = 1;
    for (int digits = 0; digits < EXACT_POWERS_OF_TEN; digits++) {
        dynamics->dt_numerator = round(time_step * power);
        dynamics->dt_denominator = power;
        if (dynamics->dt_numerator / power == time_step && dynamics->dt_numerator < MAX_NUMERATOR) {
            return;
        }
        power *= 10;
    }
    dynamics->dt_numerator = time_step;
    dynamics->dt_denominator = 1;
}

static int set_dynamics(struct gp_dynamics *dynamics, const struct gp_walker_options *options)
{
    if (options->time_step <= 0) {
        return GP_FAIL_USAGE("--dt must be above 0");
    }
    dynamics->key = gp_random_key(options->common->seed, GP_DOMAIN_WALKERS, 0);
    dynamics->drift = options->time_step * options->mobility;
    dynamics->sigma = fabs(options->sigma >= 0 ? options->sigma
                                               : sqrt(2 * dynamics->drift * options->temperature));
    gp_set_time_step(dynamics, options->time_step);
    return isfinite(dynamics->drift) && isfinite(dynamics->sigma)
               ? GP_OK
               : GP_FAIL_USAGE("the product of --dt, --mobility and --kT is too large");
}

static int set_schedule(struct gp_walker_model *model, const struct gp_walker_options *options)
{
    model->first_step = options->from_step;
    model->last_step = options->from_step + options->steps;
    model->output = options->means.count ? GP_MEANS
                    : options->histogram ? GP_HISTOGRAM
                    : options->every     ? GP_TRAJECTORIES
                                         : GP_FINAL_ROWS;
    if (model->output != GP_FINAL_ROWS) {
        model->schedule = gp_schedule_of(options->from_step, options->steps, options->every);
    }
    if ((double)model->last_step > GP_MAX_STEP) {
        return GP_FAIL_USAGE("--from-step and --steps add up to more than %g", GP_MAX_STEP);
    }
    if ((double)model->schedule.count * (double)options->means.count > GP_MAX_MEAN_CELLS) {
        return GP_FAIL_USAGE("--mean would print more than %d means; raise --every",
                             GP_MAX_MEAN_CELLS);
    }
    return GP_OK;
}

/* A parameter from a column is printed with each walker, so it has an effect even if unused. */
static void note_unused_constants(const struct builder *builder)
{
    for (size_t index = 0; index < builder->name_count; index++) {
        const struct gp_name *name = &builder->names[index];
        double value = 0;
        if (!name->is_used && gp_graph_is_constant(&builder->graph, name->term, &value)) {
            gp_note("--param has no effect: no expression uses %s",
                    gp_quote(name->text, name->length).text);
        }
    }
}

static int build(struct builder *builder)
{
    struct gp_sde *sde = &builder->model->sde;
    GP_TRY(set_dynamics(&sde->dynamics, builder->options));
    GP_TRY(set_schedule(builder->model, builder->options));
    GP_TRY(define_names(builder));
    GP_TRY(compile_force(builder));
    GP_TRY(compile_condition(builder));
    GP_TRY(compile_observables(builder));
    note_unused_constants(builder);
    sde->register_count = gp_register_count(&builder->layout);
    return builder->options->start ? parse_start(builder, builder->options->start) : GP_OK;
}

int gp_walker_model_make(struct gp_walker_model *model, const struct gp_walker_options *options)
{
    struct builder builder = {.model = model, .options = options};
    *model = (struct gp_walker_model){.options = options};
    const int status = build(&builder);
    gp_graph_free(&builder.graph);
    free(builder.names);
    return status;
}

void gp_walker_model_free(struct gp_walker_model *model)
{
    gp_program_free(&model->sde.force);
    gp_program_free(&model->sde.condition);
    gp_program_free(&model->sde.observe);
    for (size_t index = 0; index < GP_COUNT_OF(model->names); index++) {
        free(model->names[index]);
    }
}
