#include "lib/jobs/walkers/input.h"

#include "lib/base/log.h"
#include "lib/base/numbers/format.h"

/* Whether the input may be the rows "time x..." of a run that this one continues. */
static bool may_have_times(const struct gp_walker_model *model)
{
    const struct gp_walker_options *options = model->options;
    return options->is_continued && gp_has_stop_condition(model) && !options->common->input.columns;
}

struct gp_read_request gp_walker_request(const struct gp_walker_model *model)
{
    const struct gp_sde *sde = &model->sde;
    struct gp_read_request request = gp_main_input(model->options->common);
    /* Two more columns tell one to spare from several. */
    request.max_default_columns = sde->variables + (may_have_times(model) ? 2 : 0);
    /* A column of labels is never one of the optional ones. */
    request.default_columns =
        request.max_default_columns > sde->positions ? GP_NUMERIC_COLUMNS : GP_ALL_COLUMNS;
    request.extras = model->equation.parameter_columns;
    request.extra_count = sde->width - sde->variables;
    return request;
}

/* Columns are matched to variables by position, so a header with other names deserves a note. */
static void warn_of_column_names(const struct gp_walker_model *model,
                                 struct gp_walker_columns columns, const struct gp_batch *input)
{
    for (size_t column = 0; column < columns.first_variable + columns.variables; column++) {
        const bool is_time = column < columns.first_variable;
        const char *wanted =
            is_time ? "time" : model->equation.column_names[column - columns.first_variable];
        const char *name = input->names[column];
        if (strcmp(name, wanted) != 0 && name[strspn(name, "0123456789")]) {
            gp_note("%s: the column %s is taken for the %s %s; -c chooses others", input->file,
                    gp_quote_string(name).text, is_time ? "stop" : "variable", wanted);
            return;
        }
    }
}

/* The columns of @N count in the file, where an earlier run may have put others before them, or
 * left them out. */
static void warn_of_lost_state(const struct gp_walker_model *model,
                               struct gp_walker_columns columns, const struct gp_batch *input)
{
    const struct gp_sde *sde = &model->sde;
    if (!model->options->is_continued) {
        return;
    }
    if (columns.variables < sde->variables) {
        gp_note("%s: the rows have no velocities, so new ones are drawn%s", input->file,
                sde->width > sde->variables ? "; a column of -P follows them in a run's rows" : "");
    } else if (may_have_times(model) && !columns.first_variable && sde->width > sde->variables) {
        gp_note("%s: the rows are read as having no stop times; those of a run with stops lack "
                "the columns of -P, which must be pasted after them",
                input->file);
    }
}

int gp_walker_columns_find(struct gp_walker_columns *columns, const struct gp_walker_model *model,
                           const struct gp_batch *input)
{
    const struct gp_sde *sde = &model->sde;
    const size_t width = input->main_width;
    const bool are_chosen = model->options->common->input.columns;
    columns->first_variable = may_have_times(model) && width == sde->variables + 1;
    columns->variables = width >= sde->variables ? sde->variables : sde->positions;
    if (are_chosen ? width != columns->variables : width < columns->variables) {
        return GP_FAIL("%s: %zu column%s for %zu variable%s%s",
                       gp_batch_place(input, 0, GP_WHOLE_ROW).text, width, gp_plural(width),
                       columns->variables, gp_plural(columns->variables),
                       width > sde->variables ? "; name more with --vars" : "");
    }
    if (!are_chosen) {
        warn_of_column_names(model, *columns, input);
        warn_of_lost_state(model, *columns, input);
    }
    return GP_OK;
}

/* A parameter may be infinite, but a variable may not. `index` counts the variables, then the
 * parameters. */
static int check_value(const struct gp_walker_model *model, size_t index, double value)
{
    const char *name = model->equation.column_names[index];
    if (isnan(value) || (isinf(value) && index < model->sde.variables)) {
        return GP_FAIL("the value of %s is %s", name, isnan(value) ? "missing" : "not finite");
    }
    if (index < model->sde.positions && gp_is_beyond_wall(&model->equation.bounds[index], value)) {
        return GP_FAIL("%s = %s is beyond a wall", name, gp_show(value).text);
    }
    return GP_OK;
}

static int find_stop_step(const struct gp_walker_model *model, double time, uint64_t *stop)
{
    const double steps = time / model->options->time_step;
    const double nearest = round(steps);
    if (time == INFINITY) {
        *stop = GP_NEVER;
        return GP_OK;
    }
    if (!(nearest >= 0 && nearest <= (double)model->first_step &&
          fabs(steps - nearest) <= 1e-5 * nearest)) {
        return GP_FAIL("the stop time %s is neither inf nor that of a step up to --from-step; if "
                       "the rows have no times, choose their columns with -c",
                       gp_show(time).text);
    }
    *stop = (uint64_t)nearest;
    return GP_OK;
}

static int fail_at(const struct gp_batch *input, size_t row, size_t column)
{
    return GP_FAIL("%s: %s", gp_batch_place(input, row, column).text, gp_message());
}

int gp_walker_add_row(struct gp_walker_batch *batch, const struct gp_walker_model *model,
                      struct gp_walker_columns columns, const struct gp_batch *input, size_t row)
{
    const struct gp_sde *sde = &model->sde;
    const double *values = input->values + row * input->width;
    double *walker = batch->rows + batch->count * sde->width;
    const double time = columns.first_variable ? values[0] : INFINITY;
    if (batch->stops && find_stop_step(model, time, &batch->stops[batch->count]) != GP_OK) {
        return fail_at(input, row, 0);
    }
    for (size_t index = 0; index < sde->width; index++) {
        const bool is_variable = index < sde->variables;
        const size_t column = is_variable ? columns.first_variable + index
                                          : input->main_width + index - sde->variables;
        const bool is_thermal = is_variable && index >= columns.variables;
        walker[index] = is_thermal ? NAN : values[column];
        if (!is_thermal && check_value(model, index, walker[index]) != GP_OK) {
            return fail_at(input, row, column);
        }
    }
    batch->count++;
    return GP_OK;
}
