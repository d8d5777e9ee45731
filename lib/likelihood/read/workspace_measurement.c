/* A workspace's measurement: its parameter of interest, and its settings for the parameters. */
#include "lib/base/memory.h"
#include "lib/likelihood/names.h"
#include "lib/likelihood/read/parameters.h"
#include "lib/likelihood/read/workspace_reader.h"

#include <math.h>
#include <string.h>

/* The settings that list a number, or for the bounds a pair, for each parameter of a name. */
static const struct list_setting {
    const char *key;
    size_t offsets[2]; /* in struct gp_model_parameter */
    size_t width;
    unsigned constraints; /* a bit for each kind that has this setting */
} list_settings[] = {
    {"inits", {offsetof(struct gp_model_parameter, start)}, 1, ~0U},
    {"bounds",
     {offsetof(struct gp_model_parameter, low), offsetof(struct gp_model_parameter, high)},
     2,
     ~0U},
    {"auxdata",
     {offsetof(struct gp_model_parameter, constraint.auxiliary)},
     1,
     1U << GP_NORMAL_CONSTRAINT | 1U << GP_POISSON_CONSTRAINT},
    {"sigmas",
     {offsetof(struct gp_model_parameter, constraint.sigma)},
     1,
     1U << GP_NORMAL_CONSTRAINT},
    {"factors",
     {offsetof(struct gp_model_parameter, constraint.tau)},
     1,
     1U << GP_POISSON_CONSTRAINT}};

/* The scratch space of this file. */
struct measurement_reader {
    struct gp_workspace_reader *workspace;
    struct gp_keys measurement_names;
    struct gp_keys configured_names;
    struct gp_buffer name;
};

/* A staterror's parameters may lie apart, so those of a per-bin set are found by name. */
static int find_member(struct measurement_reader *reader, size_t set, uint32_t member,
                       struct gp_model_parameter **parameter)
{
    const struct gp_workspace_reader *workspace = reader->workspace;
    size_t index = workspace->sets[set].first;
    if (workspace->sets[set].is_per_bin) {
        reader->name.length = 0;
        gp_buffer_print(&reader->name, "%s[%u]", gp_keys_text(&workspace->set_names, set), member);
        GP_TRY(reader->name.status);
        GP_TRY(gp_find_name(&workspace->model->parameter_names, "parameter", reader->name.bytes,
                            &index));
    }
    *parameter = &workspace->model->parameters[index];
    return GP_OK;
}

static int apply_list(const struct list_setting *setting, const struct gp_json *list,
                      const struct gp_parameter_set *set, uint32_t member,
                      struct gp_model_parameter *parameter)
{
    const struct gp_json entry = gp_json_element(list, member);
    GP_TRY(gp_json_expect(list, JSON_ARRAY));
    if (!(setting->constraints & 1U << parameter->constraint.kind)) {
        return GP_JSON_FAIL(list, "this type of modifier has no such setting");
    }
    if (json_array_size(list->value) != set->size) {
        return GP_JSON_FAIL(list, "this should have %u item%s, not %zu", set->size,
                            gp_plural(set->size), json_array_size(list->value));
    }
    if (set->is_in_unsorted_channels && !json_equal(entry.value, json_array_get(list->value, 0))) {
        return GP_JSON_FAIL(list, "the order of these is ambiguous, as the staterror spans "
                                  "channels that are not sorted by name");
    }
    double numbers[2] = {json_real_value(entry.value), 0};
    GP_TRY(setting->width == 1 ? gp_json_expect(&entry, JSON_REAL)
                               : gp_json_read_numbers(&entry, setting->width, numbers));
    for (size_t index = 0; index < setting->width; index++) {
        memcpy((char *)parameter + setting->offsets[index], &numbers[index], sizeof *numbers);
    }
    return GP_OK;
}

static int configure_parameter(const struct gp_json *settings, const struct gp_parameter_set *set,
                               uint32_t member, struct gp_model_parameter *parameter)
{
    const struct gp_json fixed = gp_json_member(settings, "fixed");
    if (fixed.value) {
        GP_TRY(gp_json_expect(&fixed, JSON_TRUE));
        parameter->is_fixed = json_is_true(fixed.value);
    }
    for (size_t index = 0; index < GP_COUNT_OF(list_settings); index++) {
        const struct gp_json list = gp_json_member(settings, list_settings[index].key);
        if (list.value) {
            GP_TRY(apply_list(&list_settings[index], &list, set, member, parameter));
        }
    }
    if (isnan(parameter->start)) {
        parameter->start = parameter->constraint.auxiliary; /* a lumi without "inits" */
    }
    return GP_OK;
}

/* Settings for a name that no modifier has are passed over: patches remove samples. */
static int read_settings(struct measurement_reader *reader, const struct gp_json *settings)
{
    const struct gp_workspace_reader *workspace = reader->workspace;
    const char *name = NULL;
    size_t set = 0;
    GP_TRY(gp_json_expect_object(settings, "name|inits|bounds|auxdata|sigmas|factors|fixed"));
    GP_TRY(gp_json_get_string(settings, "name", &name));
    if (!gp_keys_find(&workspace->set_names, name, strlen(name), &set)) {
        return GP_OK;
    }
    GP_TRY(
        gp_json_locate(settings, gp_add_unique_name(&reader->configured_names, "entries", name)));
    for (uint32_t member = 0; member < workspace->sets[set].size; member++) {
        struct gp_model_parameter *parameter = NULL;
        GP_TRY(find_member(reader, set, member, &parameter));
        GP_TRY(configure_parameter(settings, &workspace->sets[set], member, parameter));
    }
    return GP_OK;
}

static int check_lumi_settings(const struct gp_likelihood *model, const struct gp_json *config)
{
    for (size_t index = 0; index < model->parameter_names.count; index++) {
        const struct gp_nuisance_term *term = &model->parameters[index].constraint;
        if (isnan(term->auxiliary) || isnan(term->sigma)) {
            return GP_JSON_FAIL(config,
                                "the lumi modifier %s needs \"auxdata\" and \"sigmas\" here",
                                gp_quote_string(gp_keys_text(&model->parameter_names, index)).text);
        }
    }
    return GP_OK;
}

static int choose_poi(const struct gp_workspace_reader *workspace, const char *name)
{
    size_t set = 0;
    if (gp_find_name(&workspace->set_names, "modifier", name, &set) != GP_OK) {
        if (gp_keys_find(&workspace->model->parameter_names, name, strlen(name), &set)) {
            return GP_FAIL("%s belongs to one bin, so it cannot be the parameter of interest",
                           gp_quote_string(name).text);
        }
        return GP_FAIL("the parameter of interest is in no sample, so is a --patch with the signal "
                       "missing? %s",
                       gp_message());
    }
    if (workspace->sets[set].size > 1) {
        return GP_FAIL("%s has a parameter for each bin, so it cannot be the parameter of interest",
                       gp_quote_string(name).text);
    }
    return gp_set_parameter_of_interest(workspace->model, workspace->sets[set].first);
}

static int read_config(struct measurement_reader *reader, const struct gp_json *config,
                       const struct gp_workspace_request *request)
{
    const char *poi = request->poi;
    const struct gp_json parameters = gp_json_member(config, "parameters");
    GP_TRY(gp_json_expect_object(config, "poi|parameters"));
    GP_TRY(parameters.value ? gp_json_expect(&parameters, JSON_ARRAY) : GP_OK);
    for (size_t index = 0; index < json_array_size(parameters.value); index++) {
        const struct gp_json settings = gp_json_element(&parameters, index);
        GP_TRY(read_settings(reader, &settings));
    }
    GP_TRY(check_lumi_settings(reader->workspace->model, config));
    GP_TRY(poi ? GP_OK : gp_json_get_string(config, "poi", &poi));
    if (request->signal_is_optional && !request->poi &&
        !gp_keys_find(&reader->workspace->set_names, poi, strlen(poi), &(size_t){0})) {
        return gp_add_absent_signal(reader->workspace->model);
    }
    return gp_json_locate(config, choose_poi(reader->workspace, poi));
}

static int find_measurement(struct gp_keys *names, const struct gp_json *measurements,
                            const char *wanted, size_t *found)
{
    for (size_t index = 0; index < json_array_size(measurements->value); index++) {
        const struct gp_json measurement = gp_json_element(measurements, index);
        const char *name = NULL;
        GP_TRY(gp_json_get_string(&measurement, "name", &name));
        GP_TRY(gp_json_locate(&measurement, gp_add_unique_name(names, "measurements", name)));
    }
    return gp_json_locate(measurements, gp_find_name(names, "measurement", wanted, found));
}

static int read_measurement(struct measurement_reader *reader, const struct gp_json *workspace,
                            const struct gp_workspace_request *request)
{
    struct gp_json measurements;
    size_t index = 0;
    GP_TRY(gp_json_get_array(workspace, "measurements", &measurements));
    if (request->measurement) {
        GP_TRY(find_measurement(&reader->measurement_names, &measurements, request->measurement,
                                &index));
    }
    const struct gp_json measurement = gp_json_element(&measurements, index);
    const struct gp_json config = gp_json_member(&measurement, "config");
    GP_TRY(gp_json_expect_object(&measurement, "name|config"));
    return read_config(reader, &config, request);
}

int gp_workspace_read_measurement(struct gp_workspace_reader *reader,
                                  const struct gp_json *workspace,
                                  const struct gp_workspace_request *request)
{
    struct measurement_reader scratch = {.workspace = reader};
    const int status = read_measurement(&scratch, workspace, request);
    gp_keys_free(&scratch.measurement_names);
    gp_keys_free(&scratch.configured_names);
    gp_buffer_free(&scratch.name);
    return status;
}
