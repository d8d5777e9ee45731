#include "lib/likelihood/read/parameters.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/base/numbers/parse.h"
#include "lib/likelihood/names.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

struct gp_model_parameter gp_standard_normal_parameter(double bound)
{
    return (struct gp_model_parameter){
        .low = -bound, .high = bound, .constraint = {GP_NORMAL_CONSTRAINT, .sigma = 1}};
}

static struct gp_model_parameter bin_factor(double nominal, double error)
{
    return (struct gp_model_parameter){
        .start = 1, .low = 1e-10, .high = 10, .is_fixed = !(nominal > 0 && error > 0)};
}

struct gp_model_parameter gp_shapesys_parameter(double nominal, double error)
{
    struct gp_model_parameter factor = bin_factor(nominal, error);
    const double tau = factor.is_fixed ? 1 : (nominal / error) * (nominal / error);
    factor.constraint = (struct gp_nuisance_term){GP_POISSON_CONSTRAINT, tau, .tau = tau};
    return factor;
}

struct gp_model_parameter gp_staterror_parameter(double nominal, double error)
{
    struct gp_model_parameter factor = bin_factor(nominal, error);
    const double sigma = factor.is_fixed ? 1 : error / nominal;
    factor.constraint = (struct gp_nuisance_term){GP_NORMAL_CONSTRAINT, 1, .sigma = sigma};
    return factor;
}

int gp_add_indexed_parameter(struct gp_likelihood *model, const char *name, size_t index,
                             struct gp_model_parameter parameter)
{
    struct gp_buffer indexed = {0};
    gp_buffer_print(&indexed, "%s[%zu]", name, index);
    const int status = indexed.status == GP_OK
                           ? gp_likelihood_add_parameter(model, indexed.bytes, parameter)
                           : indexed.status;
    gp_buffer_free(&indexed);
    return status;
}

static int move_name_to_front(struct gp_keys *names, size_t moved)
{
    struct gp_keys old = *names;
    *names = (struct gp_keys){0};
    int status = GP_OK;
    for (size_t index = 0; status == GP_OK && index < old.count; index++) {
        const size_t from = index == 0 ? moved : index - (index <= moved);
        status = gp_add_unique_name(names, "parameters", gp_keys_text(&old, from));
    }
    gp_keys_free(&old);
    return status;
}

int gp_set_parameter_of_interest(struct gp_likelihood *model, size_t index)
{
    const struct gp_model_parameter moved = model->parameters[index];
    memmove(model->parameters + 1, model->parameters, index * sizeof moved);
    model->parameters[0] = moved;
    model->poi = 0;
    for (size_t modifier = 0; modifier < model->modifier_count; modifier++) {
        uint32_t *parameter = &model->modifiers[modifier].parameter;
        *parameter = *parameter == index ? 0 : *parameter + (*parameter < index);
    }
    return move_name_to_front(&model->parameter_names, index);
}

int gp_add_absent_signal(struct gp_likelihood *model)
{
    const struct gp_model_parameter strength = {.high = INFINITY, .is_fixed = true};
    GP_TRY(gp_likelihood_add_parameter(model, "(no signal)", strength));
    return gp_set_parameter_of_interest(model, model->parameter_names.count - 1);
}

/* Whether `name` is `bare` with an index in brackets after it. */
static bool is_bin_of(const char *name, const char *bare)
{
    const size_t length = strlen(bare);
    return strncmp(name, bare, length) == 0 && strrchr(name, '[') == name + length;
}

/* `value` is NaN for the parameter's start. */
static int hold(struct gp_likelihood *model, size_t index, double value)
{
    struct gp_model_parameter *parameter = &model->parameters[index];
    if (value < parameter->low || value > parameter->high) {
        return GP_FAIL("%s is outside the bounds of %s, which are %s and %s", gp_show(value).text,
                       gp_quote_string(gp_keys_text(&model->parameter_names, index)).text,
                       gp_show(parameter->low).text, gp_show(parameter->high).text);
    }
    parameter->start = isnan(value) ? parameter->start : value;
    parameter->is_fixed = true;
    return GP_OK;
}

/* Holds the parameters that match a shell pattern, but for the parameter of interest, so that '*'
 * holds just the nuisances. The pattern is tried as it is, with any index after it, and with its
 * last brackets taken for an index, as in stat[*]. */
static int hold_by_wildcard(struct gp_likelihood *model, const char *pattern, double value,
                            bool *found)
{
    const char *bracket = strrchr(pattern, '[');
    const int bare_length = (int)(bracket ? (size_t)(bracket - pattern) : strlen(pattern));
    struct gp_buffer any_index = {0};
    struct gp_buffer own_index = {0};
    gp_buffer_print(&any_index, "%s\\[*]", pattern);
    gp_buffer_print(&own_index, "%.*s\\%s", bare_length, pattern, pattern + bare_length);
    int status = any_index.status == GP_OK ? own_index.status : any_index.status;
    for (size_t index = 0; status == GP_OK && index < model->parameter_names.count; index++) {
        const char *name = gp_keys_text(&model->parameter_names, index);
        if (index != model->poi &&
            (fnmatch(pattern, name, 0) == 0 || fnmatch(any_index.bytes, name, 0) == 0 ||
             (bracket && fnmatch(own_index.bytes, name, 0) == 0))) {
            status = hold(model, index, value);
            *found = true;
        }
    }
    gp_buffer_free(&any_index);
    gp_buffer_free(&own_index);
    return status;
}

static int hold_matches(struct gp_likelihood *model, const char *pattern, double value)
{
    const struct gp_keys *names = &model->parameter_names;
    size_t index = 0;
    if (gp_keys_find(names, pattern, strlen(pattern), &index)) {
        return hold(model, index, value);
    }
    bool found = false;
    for (index = 0; index < names->count; index++) {
        if (is_bin_of(gp_keys_text(names, index), pattern)) {
            GP_TRY(hold(model, index, value));
            found = true;
        }
    }
    GP_TRY(found ? GP_OK : hold_by_wildcard(model, pattern, value, &found));
    return found ? GP_OK : gp_find_name(names, "parameter", pattern, &index);
}

int gp_fix_parameters(struct gp_likelihood *model, const char *request)
{
    const char *equals = strrchr(request, '=');
    size_t index = 0;
    double value = NAN;
    if (!equals || gp_keys_find(&model->parameter_names, request, strlen(request), &index)) {
        return hold_matches(model, request, NAN);
    }
    if (!gp_parse_finite(equals + 1, &value)) {
        return GP_FAIL_USAGE("%s is not a number", gp_quote_string(equals + 1).text);
    }
    char *pattern = NULL;
    GP_TRY(gp_copy_text(&pattern, request, (size_t)(equals - request)));
    const int status = hold_matches(model, pattern, value);
    free(pattern);
    return status;
}
