#include "lib/jobs/walkers/model.h"

#include "kernels/common/philox.h"
#include "lib/base/log.h"
#include "lib/base/numbers/format.h"
#include "lib/jobs/walkers/scheme.h"

/* A longer step gets no fallback, which can have ten times its operations. */
enum { MAX_REPAIRED_OPERATIONS = 4000 };

typedef int results_maker(struct gp_equation *equation, struct gp_sde *sde,
                          struct gp_results *results);

static int compile(struct gp_walker_model *model, struct gp_program *program, results_maker *make)
{
    struct gp_equation *equation = &model->equation;
    struct gp_results results = {0};
    GP_TRY(make(equation, &model->sde, &results));
    return results.count == 0 ? GP_OK
                              : gp_program_compile(program, &equation->graph, results.terms,
                                                   results.count, &equation->layout);
}

static int add_fallback(struct gp_walker_model *model, struct gp_program *program,
                        results_maker *make)
{
    struct gp_equation *equation = &model->equation;
    struct gp_results results = {0};
    GP_TRY(make(equation, &model->sde, &results));
    return results.count == 0 ? GP_OK
                              : gp_program_add_fallback(program, &equation->graph, results.terms,
                                                        &equation->layout);
}

/* Where a potential's plain gradient is not finite, the step is taken again with a careful one. */
static int add_fallbacks(struct gp_walker_model *model)
{
    struct gp_equation *equation = &model->equation;
    const size_t bytes = equation->positions * sizeof(gp_term);
    gp_term careful[GP_MAX_VARIABLES];
    if (!model->options->potential || model->sde.step.length > MAX_REPAIRED_OPERATIONS ||
        equation->graph.count > GP_MAX_NODES / 4) {
        return GP_OK;
    }
    GP_TRY(gp_graph_careful_forces(&equation->graph, equation->potential, equation->positions,
                                   careful));
    if (memcmp(careful, equation->forces, bytes) == 0) {
        return GP_OK;
    }
    memcpy(equation->forces, careful, bytes);
    GP_TRY(add_fallback(model, &model->sde.step, gp_scheme_step));
    return add_fallback(model, &model->sde.carry, gp_scheme_carry);
}

/* Walkers are wrapped or reflected before they are tested, so none is ever seen on a bound. The
 * other variables are tried at their start. */
static int note_crossing_at_bound(struct gp_equation *equation, gp_term surface)
{
    struct gp_graph *graph = &equation->graph;
    gp_term point[GP_MAX_STATE];
    for (size_t end = 0; end < 2 * equation->positions; end++) {
        const struct gp_bounds *bounds = &equation->bounds[end / 2];
        const double bound = end % 2 ? bounds->high : bounds->low;
        if (bounds->kind == GP_UNBOUNDED || isinf(bound)) {
            continue;
        }
        for (size_t index = 0; index < equation->layout.variables; index++) {
            const double start = index < equation->positions ? equation->start[index] : 0;
            point[index] = gp_graph_constant(graph, index == end / 2 ? bound : start);
        }
        gp_term there = surface;
        double value = 0;
        GP_TRY(gp_graph_substitute(graph, &there, 1, point, gp_graph_constant(graph, 0)));
        if (gp_graph_is_constant(graph, there, &value) && fabs(value) <= 1e-12 * fabs(bound)) {
            gp_note("--cross is 0 at the bound %s = %s, where crossings are missed, so times are "
                    "too long; leave that bound out",
                    equation->column_names[end / 2], gp_show(bound).text);
            break;
        }
    }
    return GP_OK;
}

static int make_condition(struct gp_equation *equation, struct gp_sde *sde,
                          struct gp_results *results)
{
    const struct gp_walker_options *options = equation->options;
    gp_term surface = 0;
    if (options->until) {
        results->count = 1;
        GP_TRY(gp_equation_parse(equation, "until", options->until, results->terms));
        return gp_graph_three_valued(&equation->graph, results->terms);
    }
    if (!options->cross) {
        return GP_OK;
    }
    GP_TRY(gp_equation_parse(equation, "cross", options->cross, &surface));
    if (gp_is_logical(equation->graph.nodes[surface].operation)) {
        return GP_FAIL_USAGE("--cross takes no comparison, but a quantity that rises through 0: "
                             "x-1 for x >= 1, and max() for either of two");
    }
    GP_TRY(note_crossing_at_bound(equation, surface));
    return gp_scheme_crossing(equation, sde, surface, results);
}

static int compile_observables(struct gp_walker_model *model)
{
    const struct gp_walker_options *options = model->options;
    struct gp_equation *equation = &model->equation;
    gp_term terms[GP_MAX_MEANS];
    if (options->means.count > GP_MAX_MEANS) {
        return GP_FAIL_USAGE("--mean: there can be at most %d", GP_MAX_MEANS);
    }
    const size_t variables =
        model->output == GP_TRAJECTORIES ? model->sde.variables : model->output == GP_HISTOGRAM;
    for (size_t index = 0; index < variables; index++) {
        terms[index] = gp_graph_leaf(&equation->graph, GP_OP_VARIABLE, (double)index);
    }
    GP_TRY(options->histogram_of
               ? gp_equation_parse(equation, "hist-of", options->histogram_of, terms)
               : GP_OK);
    GP_TRY(gp_equation_parse_each(equation, "mean", &options->means, terms));
    return gp_program_compile(&model->sde.observe, &equation->graph, terms,
                              variables + options->means.count, &equation->layout);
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
    dynamics->key = gp_random_key(options->common->seed, GP_DOMAIN_WALKERS, options->stream);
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
static void note_unused_names(const struct gp_equation *equation)
{
    const size_t first_let = equation->name_count - equation->options->lets.count;
    for (size_t index = 0; index < equation->name_count; index++) {
        const struct gp_name *name = &equation->names[index];
        double value = 0;
        if (!name->is_used &&
            (index >= first_let || gp_graph_is_constant(&equation->graph, name->term, &value))) {
            gp_note("--%s has no effect: no expression uses %s",
                    index >= first_let ? "let" : "param", gp_quote(name->text, name->length).text);
        }
    }
}

/* Partials hold digests of the programs, which depend on the order in which they are compiled. */
int gp_walker_model_make(struct gp_walker_model *model, const struct gp_walker_options *options)
{
    struct gp_sde *sde = &model->sde;
    *model = (struct gp_walker_model){.options = options};
    GP_TRY(set_dynamics(&sde->dynamics, options));
    GP_TRY(set_schedule(model, options));
    GP_TRY(gp_equation_make(&model->equation, options));
    gp_scheme_prepare(&model->equation, sde);
    GP_TRY(compile(model, &sde->step, gp_scheme_step));
    GP_TRY(compile(model, &sde->condition, make_condition));
    GP_TRY(compile_observables(model));
    GP_TRY(compile(model, &sde->start, gp_scheme_start));
    GP_TRY(compile(model, &sde->carry, gp_scheme_carry));
    GP_TRY(add_fallbacks(model));
    note_unused_names(&model->equation);
    sde->register_count = gp_register_count(&model->equation.layout);
    return GP_OK;
}

void gp_walker_model_free(struct gp_walker_model *model)
{
    gp_program_free(&model->sde.step);
    gp_program_free(&model->sde.start);
    gp_program_free(&model->sde.carry);
    gp_program_free(&model->sde.condition);
    gp_program_free(&model->sde.observe);
    gp_equation_free(&model->equation);
}
