#include "lib/jobs/walkers/model.h"

#include "kernels/common/philox.h"
#include "lib/base/memory.h"
#include "lib/base/numbers/parse.h"
#include "lib/expression/parse.h"
#include "lib/expression/program.h"

#include <inttypes.h>

enum { DEFAULT_VARIABLES = 3 };

struct maker {
    struct gp_model *model;
    const struct gp_walker_options *options;
    struct gp_graph graph;
    struct gp_register_plan plan;
    struct gp_name *names; /* the parameters, then the variables */
    size_t name_count;
};

static int blame(const char *option, int status)
{
    if (status != GP_OK) {
        gp_set_message("--%s: %s", option, gp_message());
    }
    return status;
}

static int parse(struct maker *maker, const char *option, const char *text, gp_term *term)
{
    return blame(option,
                 gp_expression_parse(&maker->graph, text, maker->names, maker->name_count, term));
}

static int parse_each(struct maker *maker, const char *option, const struct gp_strings *texts,
                      gp_term *terms)
{
    for (size_t index = 0; index < texts->count; index++) {
        GP_TRY(parse(maker, option, texts->items[index], &terms[index]));
    }
    return GP_OK;
}

static int add_name(struct maker *maker, const char *text, size_t length, gp_term term)
{
    GP_TRY(gp_name_check(text, length));
    if (gp_name_find(maker->names, maker->name_count, text, length)) {
        return GP_FAIL_USAGE("%s already names a variable or a parameter",
                             gp_quote(text, length).text);
    }
    maker->names[maker->name_count++] = (struct gp_name){text, length, term, false};
    return maker->graph.status;
}

static int take_column(struct maker *maker, const char *column, gp_term *term)
{
    if (maker->options->walkers) {
        return GP_FAIL_USAGE("@COL needs input, and --walkers reads none");
    }
    if (maker->plan.parameters == GP_MAX_COLUMN_PARAMETERS) {
        return GP_FAIL_USAGE("at most %d parameters can be columns", GP_MAX_COLUMN_PARAMETERS);
    }
    maker->model->parameter_columns[maker->plan.parameters] = column;
    *term = gp_graph_leaf(&maker->graph, GP_OP_PARAMETER, maker->plan.parameters++);
    return GP_OK;
}

static int take_constant(struct maker *maker, const char *text, gp_term *term)
{
    double value = 0;
    GP_TRY(gp_expression_parse(&maker->graph, text, maker->names, maker->name_count, term));
    if (!gp_graph_is_constant(&maker->graph, *term, &value) || !isfinite(value)) {
        return GP_FAIL_USAGE("%s is not a finite constant", gp_quote_string(text).text);
    }
    return GP_OK;
}

static int add_parameter(struct maker *maker, const char *text)
{
    const size_t length = strcspn(text, "=");
    if (!text[length]) {
        return GP_FAIL_USAGE("%s is not NAME=VALUE or NAME=@COL", gp_quote_string(text).text);
    }
    const char *value = text + length + 1;
    gp_term term = 0;
    GP_TRY(*value == '@' ? take_column(maker, value + 1, &term)
                         : take_constant(maker, value, &term));
    return add_name(maker, text, length, term);
}

static int add_variable(struct maker *maker, const char *text, size_t length)
{
    if (maker->plan.variables == GP_MAX_VARIABLES) {
        return GP_FAIL_USAGE("there can be at most %d variables", GP_MAX_VARIABLES);
    }
    return add_name(maker, text, length,
                    gp_graph_leaf(&maker->graph, GP_OP_VARIABLE, maker->plan.variables++));
}

/* Takes the text up to a comma, less the spaces around it. After the last, `list` is null. */
static struct gp_text take_item(const char **list)
{
    const char *start = *list + strspn(*list, " ");
    size_t length = strcspn(start, ",");
    *list = start[length] ? start + length + 1 : NULL;
    while (length > 0 && start[length - 1] == ' ') {
        length--;
    }
    return (struct gp_text){start, length};
}

static int add_listed_variables(struct maker *maker, const char *list)
{
    while (list) {
        const struct gp_text name = take_item(&list);
        GP_TRY(add_variable(maker, name.bytes, name.length));
    }
    return GP_OK;
}

/* As far as the last of x, y and z that the potential names, and that is not a parameter. */
static int count_default_variables(struct maker *maker, size_t *count)
{
    struct gp_name *trial = maker->names + maker->name_count;
    gp_term term = 0;
    for (size_t index = 0; index < DEFAULT_VARIABLES; index++) {
        const gp_term variable = gp_graph_leaf(&maker->graph, GP_OP_VARIABLE, (double)index);
        trial[index] = (struct gp_name){&"xyz"[index], 1, variable, false};
    }
    GP_TRY(blame("potential",
                 gp_expression_parse(&maker->graph, maker->options->potential, maker->names,
                                     maker->name_count + DEFAULT_VARIABLES, &term)));
    *count = trial[2].is_used ? 3 : trial[1].is_used ? 2 : 1;
    return GP_OK;
}

static int add_default_variables(struct maker *maker)
{
    size_t count = maker->options->forces.count;
    if (maker->options->potential) {
        GP_TRY(count_default_variables(maker, &count));
    }
    if (count > DEFAULT_VARIABLES) {
        return GP_FAIL_USAGE("%zu forces need --vars to name their variables", count);
    }
    for (size_t index = 0; index < count; index++) {
        GP_TRY(blame("param", add_variable(maker, &"xyz"[index], 1)));
    }
    return GP_OK;
}

/* The inputs' names, in the order of their registers. */
static int keep_names(struct maker *maker)
{
    for (size_t index = 0; index < maker->name_count; index++) {
        const struct gp_name *name = &maker->names[index];
        const struct gp_node *node = &maker->graph.nodes[name->term];
        if (node->operation == GP_OP_CONSTANT) {
            continue;
        }
        const size_t before = node->operation == GP_OP_PARAMETER ? maker->plan.variables : 0;
        char **kept = &maker->model->names[before + (size_t)node->value];
        GP_TRY(gp_copy_text(kept, name->text, name->length));
    }
    return GP_OK;
}

static int make_names(struct maker *maker)
{
    const struct gp_walker_options *options = maker->options;
    GP_TRY(GP_ALLOCATE(maker->names, options->parameters.count + GP_MAX_VARIABLES));
    for (size_t index = 0; index < options->parameters.count; index++) {
        GP_TRY(blame("param", add_parameter(maker, options->parameters.items[index])));
    }
    GP_TRY(options->variables ? blame("vars", add_listed_variables(maker, options->variables))
                              : add_default_variables(maker));
    maker->model->motion.variables = maker->plan.variables;
    maker->model->motion.width = maker->plan.variables + maker->plan.parameters;
    return keep_names(maker);
}

static int check_count(const struct maker *maker, const char *option, size_t count)
{
    const uint32_t variables = maker->plan.variables;
    if (count == 0 || count == variables) {
        return GP_OK;
    }
    return GP_FAIL_USAGE("--%s: %zu given for %" PRIu32 " variable%s%s", option, count, variables,
                         gp_plural(variables),
                         count > variables && !maker->options->variables ? "; name more with --vars"
                                                                         : "");
}

static int make_force(struct maker *maker)
{
    const struct gp_walker_options *options = maker->options;
    const size_t variables = maker->plan.variables;
    gp_term terms[2 * GP_MAX_VARIABLES];
    GP_TRY(check_count(maker, "force", options->forces.count));
    GP_TRY(check_count(maker, "bias", options->biases.count));
    for (size_t index = 0; index < 2 * variables; index++) {
        terms[index] = gp_graph_constant(&maker->graph, 0);
    }
    if (options->potential) {
        gp_term potential = 0;
        GP_TRY(parse(maker, "potential", options->potential, &potential));
        GP_TRY(gp_graph_forces(&maker->graph, potential, variables, terms));
    }
    GP_TRY(parse_each(maker, "force", &options->forces, terms));
    GP_TRY(parse_each(maker, "bias", &options->biases, terms + variables));
    return gp_program_make(&maker->model->motion.force, &maker->graph, terms, 2 * variables,
                           &maker->plan);
}

static int make_condition(struct maker *maker)
{
    gp_term term = 0;
    if (!maker->options->until) {
        return GP_OK;
    }
    GP_TRY(parse(maker, "until", maker->options->until, &term));
    return gp_program_make(&maker->model->motion.condition, &maker->graph, &term, 1, &maker->plan);
}

static int make_observables(struct maker *maker)
{
    const enum gp_outcome outcome = maker->model->outcome;
    const struct gp_strings *means = &maker->options->means;
    gp_term terms[GP_MAX_MEANS];
    if (means->count > GP_MAX_MEANS) {
        return GP_FAIL_USAGE("--mean: there can be at most %d", GP_MAX_MEANS);
    }
    const size_t variables = outcome == GP_TRACKS ? maker->plan.variables : outcome == GP_HISTOGRAM;
    for (size_t index = 0; index < variables; index++) {
        terms[index] = gp_graph_leaf(&maker->graph, GP_OP_VARIABLE, (double)index);
    }
    GP_TRY(parse_each(maker, "mean", means, terms));
    return gp_program_make(&maker->model->motion.observe, &maker->graph, terms,
                           variables + means->count, &maker->plan);
}

static int parse_start(struct maker *maker, const char *list)
{
    size_t count = 0;
    for (; list; count++) {
        const struct gp_text item = take_item(&list);
        double value = 0;
        if (gp_parse_real(item.bytes, item.length, '.', &value) != GP_PARSED_NUMBER ||
            !isfinite(value)) {
            return GP_FAIL_USAGE("--start: %s is not a finite number",
                                 gp_quote(item.bytes, item.length).text);
        }
        if (count < maker->plan.variables) {
            maker->model->start[count] = value;
        }
    }
    return check_count(maker, "start", count);
}

void gp_set_time_step(struct gp_dynamics *dynamics, double time_step)
{
    enum { EXACT_POWERS_OF_TEN = 23, MAX_NUMERATOR = 1000000000 };
    double power = 1;
    for (int digits = 0; digits < EXACT_POWERS_OF_TEN; digits++) {
        dynamics->tick_numerator = round(time_step * power);
        dynamics->tick_denominator = power;
        if (dynamics->tick_numerator / power == time_step &&
            dynamics->tick_numerator < MAX_NUMERATOR) {
            return;
        }
        power *= 10;
    }
    dynamics->tick_numerator = time_step;
    dynamics->tick_denominator = 1;
}

static int set_dynamics(struct gp_dynamics *dynamics, const struct gp_walker_options *options,
                        uint64_t seed)
{
    if (options->time_step <= 0) {
        return GP_FAIL_USAGE("--dt must be above 0");
    }
    dynamics->key = gp_random_key(seed, GP_DOMAIN_WALKERS, 0);
    dynamics->drift = options->time_step * options->mobility;
    dynamics->sigma = fabs(options->sigma >= 0 ? options->sigma
                                               : sqrt(2 * dynamics->drift * options->temperature));
    gp_set_time_step(dynamics, options->time_step);
    return isfinite(dynamics->drift) && isfinite(dynamics->sigma)
               ? GP_OK
               : GP_FAIL_USAGE("the product of --dt, --mobility and --kT is too large");
}

static int set_schedule(struct gp_model *model, const struct gp_walker_options *options)
{
    model->first_step = options->from_step;
    model->last_step = options->from_step + options->steps;
    model->outcome = options->means.count ? GP_MEANS
                     : options->histogram ? GP_HISTOGRAM
                     : options->every     ? GP_TRACKS
                                          : GP_FINAL_ROWS;
    if (model->outcome != GP_FINAL_ROWS) {
        model->schedule = gp_schedule_of(options->from_step, options->steps, options->every);
    }
    if ((double)model->last_step > GP_LAST_STEP) {
        return GP_FAIL_USAGE("--from-step and --steps add up to more than %g", GP_LAST_STEP);
    }
    if ((double)model->schedule.count * (double)options->means.count > GP_MAX_MEAN_CELLS) {
        return GP_FAIL_USAGE("--mean would print more than %d means; raise --every",
                             GP_MAX_MEAN_CELLS);
    }
    return GP_OK;
}

static int make(struct maker *maker, uint64_t seed)
{
    struct gp_motion *motion = &maker->model->motion;
    GP_TRY(set_dynamics(&motion->dynamics, maker->options, seed));
    GP_TRY(set_schedule(maker->model, maker->options));
    GP_TRY(make_names(maker));
    GP_TRY(make_force(maker));
    GP_TRY(make_condition(maker));
    GP_TRY(make_observables(maker));
    motion->register_count = gp_register_count(&maker->plan);
    return maker->options->start ? parse_start(maker, maker->options->start) : GP_OK;
}

int gp_model_make(struct gp_model *model, const struct gp_walker_options *options, uint64_t seed)
{
    struct maker maker = {.model = model, .options = options};
    *model = (struct gp_model){0};
    const int status = make(&maker, seed);
    gp_graph_free(&maker.graph);
    free(maker.names);
    return status;
}

void gp_model_free(struct gp_model *model)
{
    gp_program_free(&model->motion.force);
    gp_program_free(&model->motion.condition);
    gp_program_free(&model->motion.observe);
    for (size_t index = 0; index < GP_COUNT_OF(model->names); index++) {
        free(model->names[index]);
        model->names[index] = NULL;
    }
}
