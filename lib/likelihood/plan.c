#include "lib/likelihood/plan.h"

#include "kernels/common/elementary.h"
#include "lib/base/memory.h"

/* That a parameter acts on a cell: through a factor, or if `is_shift` through a shift. */
struct dependence {
    uint32_t parameter;
    uint32_t bin;
    uint32_t cell;
    uint32_t factor;
    bool is_shift;
    double odd;
    double even;
};

struct builder {
    struct gp_compiled_likelihood *compiled;
    const struct gp_likelihood *model;
    struct gp_buffer *lists;
    struct gp_buffer dependences; /* by bin */
    uint32_t *order;              /* scratch for the two counting sorts */
    uint32_t *ends;
};

#define APPEND(buffer, record) gp_buffer_append(buffer, &(record), sizeof(record))

static uint32_t length_of(const struct builder *builder, enum gp_fit_list list, size_t size)
{
    return (uint32_t)(builder->lists[list].length / size);
}

static uint32_t first_joint(const struct gp_likelihood *model)
{
    return (uint32_t)model->parameter_names.count - model->joint_count;
}

static bool is_fixed(const struct gp_compiled_likelihood *compiled, uint32_t parameter)
{
    return compiled->model->parameters[parameter].is_fixed && parameter != compiled->plan.poi;
}

/* The sextic through (0, 1) that meets up^x at 1 and down^-x at -1, with two derivatives. */
static void fit_polynomial(struct gp_fit_factor *factor, double down, double up)
{
    const double above = factor->slope_above;
    const double below = factor->slope_below;
    const double even[] = {(up + down) / 2 - 1, (up * above - down * below) / 2,
                           (up * above * above + down * below * below) / 2};
    const double odd[] = {(up - down) / 2, (up * above + down * below) / 2,
                          (up * above * above - down * below * below) / 2};
    factor->polynomial[0] = (15 * odd[0] - 7 * odd[1] + odd[2]) / 8;
    factor->polynomial[1] = (24 * even[0] - 9 * even[1] + even[2]) / 8;
    factor->polynomial[2] = (-5 * odd[0] + 5 * odd[1] - odd[2]) / 4;
    factor->polynomial[3] = (-12 * even[0] + 7 * even[1] - even[2]) / 4;
    factor->polynomial[4] = (3 * odd[0] - 3 * odd[1] + odd[2]) / 8;
    factor->polynomial[5] = (8 * even[0] - 5 * even[1] + even[2]) / 8;
}

static void add_factor(struct builder *builder, const struct gp_modifier *modifier)
{
    struct gp_fit_factor factor = {.kind = GP_FIT_LINEAR, .parameter = modifier->parameter};
    const bool interpolates = modifier->kind == GP_NORMSYS || modifier->kind == GP_LOGNORMAL;
    if (interpolates && (modifier->down != 1 || modifier->up != 1)) {
        factor.kind = modifier->kind == GP_NORMSYS ? GP_FIT_NORMSYS : GP_FIT_LOGNORMAL;
        factor.slope_below = -gp_log(modifier->down);
        factor.slope_above = gp_log(modifier->up);
        fit_polynomial(&factor, modifier->down, modifier->up);
    } else if (modifier->kind != GP_FACTOR || modifier->parameter >= first_joint(builder->model)) {
        return;
    }
    APPEND(&builder->lists[GP_LIST_FACTORS], factor);
}

static int list_factors(struct builder *builder)
{
    const struct gp_likelihood *model = builder->model;
    const struct gp_fit_factor reserved = {0};
    APPEND(&builder->lists[GP_LIST_FACTORS], reserved);
    for (size_t sample = 0; sample <= model->sample_count; sample++) {
        const uint32_t first = length_of(builder, GP_LIST_FACTORS, sizeof reserved);
        APPEND(&builder->lists[GP_LIST_FIRST_FACTORS], first);
        for (size_t index = 0;
             sample < model->sample_count && index < model->samples[sample].modifier_count;
             index++) {
            add_factor(builder, &model->modifiers[model->samples[sample].first_modifier + index]);
        }
    }
    GP_TRY(builder->lists[GP_LIST_FACTORS].status);
    return builder->lists[GP_LIST_FIRST_FACTORS].status;
}

static void add_dependence(struct builder *builder, struct dependence dependence)
{
    dependence.cell = length_of(builder, GP_LIST_CELLS, sizeof(struct gp_fit_cell));
    if (!is_fixed(builder->compiled, dependence.parameter)) {
        APPEND(&builder->dependences, dependence);
    }
}

static void add_shift(struct builder *builder, uint32_t bin, struct gp_fit_shift shift)
{
    if (shift.odd != 0 || shift.even != 0) {
        APPEND(&builder->lists[GP_LIST_CELL_SHIFTS], shift);
        add_dependence(builder, (struct dependence){shift.index, bin, .is_shift = true,
                                                    .odd = shift.odd, .even = shift.even});
    }
}

/* Lists a cell's shifts, and returns its nominal count. */
static double add_shifts(struct builder *builder, const struct gp_sample *sample, uint32_t bin)
{
    const struct gp_likelihood *model = builder->model;
    const struct gp_cholesky *joint = &builder->compiled->joint;
    const uint32_t offset = bin - sample->first_bin;
    double nominal = model->counts[sample->nominal + offset];
    for (size_t index = 0; index < sample->modifier_count; index++) {
        const struct gp_modifier *modifier = &model->modifiers[sample->first_modifier + index];
        if (modifier->kind == GP_HISTOSYS) {
            const double down = model->counts[modifier->counts + offset] - nominal;
            const double up = model->counts[modifier->counts + sample->bins + offset] - nominal;
            add_shift(builder, bin,
                      (struct gp_fit_shift){(up - down) / 2, (up + down) / 2, modifier->parameter});
        } else if (modifier->parameter >= first_joint(model)) {
            const double *row =
                joint->factor + (modifier->parameter - first_joint(model)) * joint->size;
            for (size_t column = 0; column < joint->size; column++) {
                const uint32_t z = first_joint(model) + (uint32_t)joint->pivots[column];
                add_shift(builder, bin, (struct gp_fit_shift){row[column], 0, z});
            }
            nominal = 0;
        }
    }
    return nominal;
}

static struct gp_fit_cell next_cell(const struct builder *builder)
{
    return (struct gp_fit_cell){
        .first_shift = length_of(builder, GP_LIST_CELL_SHIFTS, sizeof(struct gp_fit_shift)),
        .first_bin_factor = length_of(builder, GP_LIST_BIN_FACTORS, sizeof(uint32_t))};
}

/* A cell that is always 0 is left out. */
static void add_cell(struct builder *builder, uint32_t sample_index, uint32_t bin)
{
    const struct gp_sample *sample = &builder->model->samples[sample_index];
    const struct gp_fit_factor *factors = (void *)builder->lists[GP_LIST_FACTORS].bytes;
    const uint32_t *first_factors = (void *)builder->lists[GP_LIST_FIRST_FACTORS].bytes;
    struct gp_fit_cell cell = next_cell(builder);
    cell.sample = sample_index;
    cell.nominal = add_shifts(builder, sample, bin);
    if (cell.nominal == 0 && cell.first_shift == next_cell(builder).first_shift) {
        return;
    }
    for (uint32_t at = first_factors[sample_index]; at < first_factors[sample_index + 1]; at++) {
        const uint32_t factor = factors[at].kind == GP_FIT_LINEAR ? 0 : at;
        add_dependence(builder, (struct dependence){factors[at].parameter, bin, .factor = factor});
    }
    for (size_t index = 0; index < sample->modifier_count; index++) {
        const struct gp_modifier *modifier =
            &builder->model->modifiers[sample->first_modifier + index];
        if (modifier->kind == GP_BIN_FACTOR) {
            const uint32_t parameter = modifier->parameter + bin - sample->first_bin;
            APPEND(&builder->lists[GP_LIST_BIN_FACTORS], parameter);
            add_dependence(builder, (struct dependence){parameter, bin, .factor = 0});
        }
    }
    APPEND(&builder->lists[GP_LIST_CELLS], cell);
}

/* A counting sort first counts each key in `ends`. This turns the counts into starts, which become
 * ends as the items are placed in `order`. */
static int start_placing(struct builder *builder, size_t keys)
{
    uint32_t total = 0;
    for (size_t key = 0; key < keys; key++) {
        const uint32_t count = builder->ends[key];
        builder->ends[key] = total;
        total += count;
    }
    free(builder->order);
    return GP_ALLOCATE(builder->order, total);
}

static int list_cells(struct builder *builder)
{
    const struct gp_likelihood *model = builder->model;
    for (int placing = 0; placing < 2; placing++) {
        GP_TRY(placing ? start_placing(builder, model->bins) : GP_OK);
        for (uint32_t sample = 0; sample < model->sample_count; sample++) {
            for (uint32_t offset = 0; offset < model->samples[sample].bins; offset++) {
                const uint32_t place = builder->ends[model->samples[sample].first_bin + offset]++;
                if (placing) {
                    builder->order[place] = sample;
                }
            }
        }
    }
    for (uint32_t bin = 0, place = 0; bin <= model->bins; bin++) {
        const struct gp_fit_bin record = {
            .first_cell = length_of(builder, GP_LIST_CELLS, sizeof(struct gp_fit_cell))};
        APPEND(&builder->lists[GP_LIST_BINS], record);
        for (; bin < model->bins && place < builder->ends[bin]; place++) {
            add_cell(builder, builder->order[place], bin);
        }
    }
    const struct gp_fit_cell last = next_cell(builder);
    APPEND(&builder->lists[GP_LIST_CELLS], last);
    return builder->dependences.status;
}

static void start_edge(struct builder *builder, uint32_t bin)
{
    const struct gp_fit_edge edge = {
        .bin = bin,
        .first_shift = length_of(builder, GP_LIST_EDGE_SHIFTS, sizeof(struct gp_fit_shift)),
        .first_term = length_of(builder, GP_LIST_TERMS, sizeof(struct gp_fit_term))};
    APPEND(&builder->lists[GP_LIST_EDGES], edge);
}

static struct gp_fit_parameter describe_parameter(const struct builder *builder, uint32_t index,
                                                  double start)
{
    const struct gp_model_parameter *given = &builder->model->parameters[index];
    const struct gp_nuisance_term *term = &given->constraint;
    struct gp_fit_parameter parameter = {.low = given->low, .high = given->high};
    if (is_fixed(builder->compiled, index)) {
        parameter.low = start;
        parameter.high = start;
    } else if (term->kind == GP_POISSON_CONSTRAINT) {
        parameter.constraint = GP_FIT_POISSON;
        parameter.weight = term->tau;
    } else if (term->kind != GP_UNCONSTRAINED) {
        parameter.constraint = GP_FIT_NORMAL;
        parameter.sigma = term->kind == GP_JOINT_CONSTRAINT ? 1 : term->sigma;
        parameter.weight = 1 / (parameter.sigma * parameter.sigma);
    }
    parameter.first_edge = length_of(builder, GP_LIST_EDGES, sizeof(struct gp_fit_edge));
    return parameter;
}

/* Lists one parameter with its edges, from its part of the sorted dependences. */
static void add_parameter(struct builder *builder, uint32_t index, double start)
{
    const struct dependence *all = (void *)builder->dependences.bytes;
    const uint32_t first = index > 0 ? builder->ends[index - 1] : 0;
    struct gp_fit_parameter parameter = describe_parameter(builder, index, start);
    for (uint32_t place = first; place < builder->ends[index]; place++) {
        const struct dependence *dependence = &all[builder->order[place]];
        if (place == first || dependence->bin != all[builder->order[place - 1]].bin) {
            start_edge(builder, dependence->bin);
        }
        if (dependence->is_shift) {
            const struct gp_fit_shift shift = {dependence->odd, dependence->even, dependence->cell};
            APPEND(&builder->lists[GP_LIST_EDGE_SHIFTS], shift);
        } else {
            const struct gp_fit_term term = {dependence->cell, dependence->factor};
            APPEND(&builder->lists[GP_LIST_TERMS], term);
        }
    }
    APPEND(&builder->lists[GP_LIST_PARAMETERS], parameter);
}

static int list_edges(struct builder *builder)
{
    const struct dependence *all = (void *)builder->dependences.bytes;
    const size_t count = builder->dependences.length / sizeof *all;
    const uint32_t parameters = builder->compiled->plan.parameter_count;
    memset(builder->ends, 0, parameters * sizeof *builder->ends);
    for (size_t index = 0; index < count; index++) {
        builder->ends[all[index].parameter]++;
    }
    GP_TRY(start_placing(builder, parameters));
    for (uint32_t index = 0; index < count; index++) {
        builder->order[builder->ends[all[index].parameter]++] = index;
    }
    double *starts = NULL;
    GP_TRY(GP_ALLOCATE(starts, parameters));
    gp_compiled_starts(builder->compiled, starts);
    for (uint32_t index = 0; index < parameters; index++) {
        add_parameter(builder, index, starts[index]);
    }
    free(starts);
    const struct gp_fit_parameter last = {
        .first_edge = length_of(builder, GP_LIST_EDGES, sizeof(struct gp_fit_edge))};
    APPEND(&builder->lists[GP_LIST_PARAMETERS], last);
    start_edge(builder, 0);
    return GP_OK;
}

static int lay_out_workspace(const struct builder *builder)
{
    struct gp_compiled_likelihood *compiled = builder->compiled;
    struct gp_fit_plan *plan = &compiled->plan;
    struct gp_fit_layout *at = &plan->at;
    const size_t bins = plan->bin_count;
    const size_t parameters = plan->parameter_count;
    const size_t factors = length_of(builder, GP_LIST_FACTORS, sizeof(struct gp_fit_factor));
    const size_t cells = length_of(builder, GP_LIST_CELLS, sizeof(struct gp_fit_cell));
    const size_t nodes = plan->first_core_node + plan->core_size;
    /* clang-format off */
    const struct { uint32_t *offset; size_t size; } arrays[] = {
        {&at->data, bins + parameters}, {&at->point, parameters}, {&at->direction, parameters},
        {&at->trial, parameters}, {&at->smooth, parameters}, {&at->gradient, parameters},
        {&at->slopes, factors}, {&at->curvatures, factors}, {&at->sample_scales, plan->sample_count},
        {&at->cell_scales, cells}, {&at->cell_values, cells},
        {&at->expected, bins}, {&at->residuals, bins}, {&at->multipliers, bins}, {&at->leverages, bins},
        {&at->nlls, bins + parameters}, {&at->extremes, (size_t)GP_FIT_MAX_TEAM * GP_FIT_EXTREMES},
        {&at->totals, GP_FIT_TOTALS},
        {&at->jacobian, compiled->jacobian_size}, {&at->pivots, nodes}, {&at->solution, nodes},
        {&at->core, compiled->core_entries}, {&at->size, 0}};
    /* clang-format on */
    size_t total = 0;
    for (size_t index = 0; index < GP_COUNT_OF(arrays); index++) {
        *arrays[index].offset = (uint32_t)total;
        total += arrays[index].size;
    }
    const size_t dependences = builder->dependences.length / sizeof(struct dependence);
    compiled->operations += (double)(8 * dependences + 40 * (factors + parameters + 2 * bins));
    return total <= GP_FIT_MAX_WORKSPACE
               ? GP_OK
               : GP_FAIL(
                     "the model is too large: one fit would need %.3g GB, and the limit is 1 GiB",
                     8e-9 * (double)total);
}

static int factor_covariance(struct gp_compiled_likelihood *compiled)
{
    const struct gp_likelihood *model = compiled->model;
    size_t *held = NULL;
    size_t count = 0;
    GP_TRY(GP_ALLOCATE(held, model->joint_count));
    for (uint32_t index = 0; index < model->joint_count; index++) {
        if (is_fixed(compiled, first_joint(model) + index)) {
            held[count++] = index;
        }
    }
    if (compiled->plan.poi >= first_joint(model)) {
        held[count++] = compiled->plan.poi - first_joint(model);
    }
    const int status = gp_cholesky_factor_from(&compiled->joint, model->covariance,
                                               model->joint_count, held, count);
    free(held);
    return status == GP_OK && compiled->joint.rank < model->joint_count
               ? GP_FAIL("the covariance is too nearly singular to fit")
               : status;
}

static int check_lists(const struct builder *builder)
{
    for (int list = 0; list < GP_FIT_LISTS; list++) {
        GP_TRY(builder->lists[list].status);
    }
    return GP_OK;
}

static int build(struct builder *builder)
{
    const struct gp_likelihood *model = builder->model;
    GP_TRY(GP_ALLOCATE(builder->ends, model->bins + model->parameter_names.count));
    GP_TRY(factor_covariance(builder->compiled));
    GP_TRY(list_factors(builder));
    GP_TRY(list_cells(builder));
    GP_TRY(list_edges(builder));
    GP_TRY(check_lists(builder));
    GP_TRY(gp_plan_elimination(builder->compiled));
    GP_TRY(check_lists(builder));
    return lay_out_workspace(builder);
}

int gp_likelihood_compile(struct gp_compiled_likelihood *compiled,
                          const struct gp_likelihood *model, uint32_t poi)
{
    *compiled = (struct gp_compiled_likelihood){
        .model = model,
        .plan = {.parameter_count = (uint32_t)model->parameter_names.count,
                 .bin_count = model->bins,
                 .sample_count = (uint32_t)model->sample_count,
                 .poi = poi}};
    struct builder builder = {compiled, model, .lists = compiled->lists};
    const int status = build(&builder);
    gp_buffer_free(&builder.dependences);
    free(builder.order);
    free(builder.ends);
    void *lists[GP_FIT_LISTS];
    for (int list = 0; list < GP_FIT_LISTS; list++) {
        lists[list] = compiled->lists[list].bytes;
    }
    gp_fit_plan_attach(&compiled->plan, lists);
    return status;
}

void gp_compiled_likelihood_free(struct gp_compiled_likelihood *compiled)
{
    for (int list = 0; list < GP_FIT_LISTS; list++) {
        gp_buffer_free(&compiled->lists[list]);
    }
    gp_cholesky_free(&compiled->joint);
}

void gp_fit_plan_attach(struct gp_fit_plan *plan, void *const lists[GP_FIT_LISTS])
{
    plan->parameters = lists[GP_LIST_PARAMETERS];
    plan->first_factors = lists[GP_LIST_FIRST_FACTORS];
    plan->factors = lists[GP_LIST_FACTORS];
    plan->bins = lists[GP_LIST_BINS];
    plan->cells = lists[GP_LIST_CELLS];
    plan->cell_shifts = lists[GP_LIST_CELL_SHIFTS];
    plan->bin_factors = lists[GP_LIST_BIN_FACTORS];
    plan->edges = lists[GP_LIST_EDGES];
    plan->edge_shifts = lists[GP_LIST_EDGE_SHIFTS];
    plan->terms = lists[GP_LIST_TERMS];
    plan->leaf_bins = lists[GP_LIST_LEAF_BINS];
    plan->panels = lists[GP_LIST_PANELS];
    plan->panel_columns = lists[GP_LIST_PANEL_COLUMNS];
    plan->rows = lists[GP_LIST_ROWS];
}

void gp_compiled_starts(const struct gp_compiled_likelihood *compiled, double *values)
{
    for (uint32_t index = 0; index < compiled->plan.parameter_count; index++) {
        values[index] = compiled->model->parameters[index].start;
    }
    gp_whiten_values(compiled, values);
}

/* What the z of the columns before `column` add to that column's own parameter. */
static double explained(const struct gp_cholesky *joint, const double *z, size_t column)
{
    double sum = 0;
    for (size_t earlier = 0; earlier < column; earlier++) {
        sum += joint->factor[joint->pivots[column] * joint->size + earlier] *
               z[joint->pivots[earlier]];
    }
    return sum;
}

void gp_whiten_values(const struct gp_compiled_likelihood *compiled, double *values)
{
    const struct gp_cholesky *joint = &compiled->joint;
    double *z = values + first_joint(compiled->model);
    for (size_t column = 0; column < joint->size; column++) {
        const size_t row = joint->pivots[column];
        z[row] = (z[row] - explained(joint, z, column)) / joint->factor[row * joint->size + column];
    }
}

void gp_unwhiten_values(const struct gp_compiled_likelihood *compiled, double *values)
{
    const struct gp_cholesky *joint = &compiled->joint;
    double *z = values + first_joint(compiled->model);
    for (size_t column = joint->size; column-- > 0;) {
        const size_t row = joint->pivots[column];
        z[row] = explained(joint, z, column) + z[row] * joint->factor[row * joint->size + column];
    }
}
