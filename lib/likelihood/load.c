#include "lib/likelihood/load.h"

#include "lib/base/memory.h"
#include "lib/likelihood/read/check.h"
#include "lib/likelihood/read/datacard.h"
#include "lib/likelihood/read/parameters.h"
#include "lib/likelihood/read/patch_set.h"
#include "lib/likelihood/read/table.h"
#include "lib/likelihood/read/workspace.h"

#include <string.h>

struct gp_model_source {
    struct gp_model_options options;
    struct gp_read_request input;
    struct gp_lines file; /* of -m */
    json_t *workspace;    /* null unless that is JSON */
    struct gp_patch_set patches;
    struct gp_table_model observation; /* the operands', which replaces that of -m */
    struct gp_buffer description;      /* of the model being built, for messages */
};

static int open_model_file(struct gp_model_source *source)
{
    const struct gp_model_options *options = &source->options;
    bool is_json = false;
    GP_TRY(gp_lines_open(&source->file, options->model));
    GP_TRY(gp_json_detect(&source->file, &is_json));
    if (!is_json) {
        return options->patch || options->measurement
                   ? GP_FAIL("%s: this is no JSON workspace, which --%s needs", source->file.name,
                             options->patch ? "patch" : "measurement")
                   : GP_OK;
    }
    GP_TRY(gp_json_parse(&source->file, &source->workspace));
    gp_buffer_free(&source->file.text);
    return options->patch ? gp_patch_set_read(&source->patches, options->patch, options->patch_name)
                          : GP_OK;
}

int gp_model_source_open(struct gp_model_source **source, const struct gp_model_options *options,
                         const struct gp_read_request *observation)
{
    GP_TRY(GP_ALLOCATE(*source, 1));
    (*source)->options = *options;
    (*source)->input = *observation;
    if (!options->model) {
        return GP_OK;
    }
    GP_TRY(open_model_file(*source));
    return observation->path_count ? gp_table_read_observation(&(*source)->observation, observation)
                                   : GP_OK;
}

void gp_model_source_close(struct gp_model_source *source)
{
    if (!source) {
        return;
    }
    gp_lines_close(&source->file);
    json_decref(source->workspace);
    gp_patch_set_free(&source->patches);
    gp_table_model_free(&source->observation);
    gp_buffer_free(&source->description);
    free(source);
}

const struct gp_patch_list *gp_model_source_patches(const struct gp_model_source *source)
{
    return &source->patches.list;
}

static int read_workspace(struct gp_model_source *source, size_t patch, struct gp_likelihood *model)
{
    const struct gp_model_options *options = &source->options;
    const struct gp_workspace_request request = {
        .measurement = options->measurement,
        .poi = options->poi,
        .signal_is_optional = options->signal_is_optional,
        .wants_observation = !options->is_asimov && !source->observation.observed};
    json_t *patched = NULL;
    int status = options->patch ? gp_patch_set_apply(&source->patches, patch, source->workspace,
                                                     &patched, &source->description)
                                : GP_OK;
    if (status == GP_OK) {
        const struct gp_json root = {.value = patched ? patched : source->workspace,
                                     .key = source->description.bytes};
        status = gp_workspace_read(&root, &request, model);
    }
    json_decref(patched);
    return status;
}

static int read_model(struct gp_model_source *source, size_t patch, struct gp_likelihood *model)
{
    const struct gp_model_options *options = &source->options;
    source->description.length = 0;
    gp_buffer_print(&source->description, "%s", options->model ? source->file.name : "the model");
    GP_TRY(source->description.status);
    if (!options->model) {
        return gp_table_likelihood_read(options, &source->input, model);
    }
    return source->workspace
               ? read_workspace(source, patch, model)
               : gp_datacard_read(&source->file, options->poi, options->signal_is_optional, model);
}

static int fix_parameters(const struct gp_strings *requests, struct gp_likelihood *model)
{
    for (size_t index = 0; index < requests->count; index++) {
        const int status = gp_fix_parameters(model, requests->items[index]);
        if (status != GP_OK) {
            gp_set_message("--fix: %s", gp_message());
            return status;
        }
    }
    /* Bounds that meet leave nothing to fit. */
    for (size_t index = 0; index < model->parameter_names.count; index++) {
        struct gp_model_parameter *parameter = &model->parameters[index];
        parameter->is_fixed |= parameter->low == parameter->high;
    }
    return GP_OK;
}

static int replace_observation(const struct gp_model_source *source, struct gp_likelihood *model)
{
    const struct gp_table_model *given = &source->observation;
    free(model->observed);
    model->observed = NULL;
    if (source->options.is_asimov) {
        return gp_checked_expected_counts(model, source->options.asimov_strength, &model->observed);
    }
    if (given->bins != model->bins) {
        const char *path = source->input.paths[source->input.path_count - 1];
        return GP_FAIL("the model has %u bin%s, but the observation in %s has %u", model->bins,
                       gp_plural(model->bins), strcmp(path, "-") == 0 ? "stdin" : path,
                       given->bins);
    }
    GP_TRY(GP_ALLOCATE(model->observed, model->bins));
    memcpy(model->observed, given->observed, model->bins * sizeof *model->observed);
    return GP_OK;
}

/* What follows the reading, for every form of model. */
static int complete_model(const struct gp_model_source *source, struct gp_likelihood *model)
{
    GP_TRY(fix_parameters(&source->options.fixes, model));
    GP_TRY(gp_check_parameters(model));
    double *background = NULL;
    const int status = gp_checked_expected_counts(model, 0, &background);
    free(background);
    if (status != GP_OK && source->options.fixes.count > 0) {
        return GP_FAIL("with the values of --fix, %s", gp_message());
    }
    GP_TRY(status);
    if (source->options.is_asimov || source->observation.observed) {
        GP_TRY(replace_observation(source, model));
    }
    if (model->observed) {
        return gp_check_observation(model);
    }
    return source->options.model
               ? GP_FAIL("there is no observation line: give a file of counts, or --asimov")
               : GP_OK;
}

int gp_model_source_build(struct gp_model_source *source, size_t patch, struct gp_likelihood *model)
{
    *model = (struct gp_likelihood){0};
    GP_TRY(read_model(source, patch, model));
    const int status = complete_model(source, model);
    if (status != GP_OK && source->options.model) {
        gp_set_message("%s: %s", source->description.bytes, gp_message());
    }
    return status;
}
