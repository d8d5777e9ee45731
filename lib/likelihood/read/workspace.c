#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/likelihood/names.h"
#include "lib/likelihood/read/workspace_reader.h"

#include <string.h>

static int read_sample(struct gp_workspace_reader *reader, const struct gp_json *sample,
                       uint32_t bins)
{
    struct gp_likelihood *model = reader->model;
    const struct gp_json data = gp_json_member(sample, "data");
    struct gp_json modifiers;
    const char *name = NULL;
    GP_TRY(gp_json_expect_object(sample, "name|data|modifiers"));
    GP_TRY(gp_json_get_string(sample, "name", &name));
    GP_TRY(gp_json_locate(sample, gp_add_unique_name(&reader->sample_names, "samples", name)));
    GP_TRY(gp_json_read_numbers(&data, bins, reader->numbers));
    GP_TRY(gp_json_locate(
        sample, gp_likelihood_add_sample(model, model->bins - bins, bins, reader->numbers)));
    GP_TRY(gp_json_get_array(sample, "modifiers", &modifiers));
    for (size_t index = 0; index < json_array_size(modifiers.value); index++) {
        const struct gp_json modifier = gp_json_element(&modifiers, index);
        GP_TRY(gp_workspace_read_modifier(reader, &modifier));
    }
    return GP_OK;
}

/* A channel has as many bins as its first sample. */
static int count_bins(const struct gp_json *samples, uint32_t *bins)
{
    const struct gp_json first = gp_json_element(samples, 0);
    struct gp_json data;
    if (!first.value) {
        return GP_JSON_FAIL(samples, "the channel has no samples");
    }
    GP_TRY(gp_json_get_array(&first, "data", &data));
    *bins = (uint32_t)json_array_size(data.value); /* fits, as the file's size is limited */
    return *bins ? GP_OK : GP_JSON_FAIL(&data, "the sample has no bins");
}

static int read_channel(struct gp_workspace_reader *reader, const struct gp_json *channel)
{
    struct gp_json samples;
    const char *name = NULL;
    uint32_t bins = 0;
    GP_TRY(gp_json_expect_object(channel, "name|samples"));
    GP_TRY(gp_json_get_string(channel, "name", &name));
    GP_TRY(gp_json_get_array(channel, "samples", &samples));
    GP_TRY(count_bins(&samples, &bins));
    GP_TRY(gp_json_locate(channel, gp_likelihood_add_channel(reader->model, name, bins)));
    GP_TRY(GP_RESERVE(reader->numbers, reader->number_capacity, 2 * (size_t)bins));
    gp_keys_free(&reader->sample_names);
    for (size_t index = 0; index < json_array_size(samples.value); index++) {
        const struct gp_json sample = gp_json_element(&samples, index);
        GP_TRY(read_sample(reader, &sample, bins));
    }
    return GP_OK;
}

static int read_channels(struct gp_workspace_reader *reader, const struct gp_json *workspace)
{
    struct gp_json channels;
    GP_TRY(gp_json_get_array(workspace, "channels", &channels));
    for (size_t index = 0; index < json_array_size(channels.value); index++) {
        const struct gp_json channel = gp_json_element(&channels, index);
        GP_TRY(read_channel(reader, &channel));
    }
    return reader->model->bins ? GP_OK : GP_JSON_FAIL(&channels, "there are no channels");
}

/* An observation that belongs to no channel is passed over: patches remove channels. */
static int read_observation(struct gp_likelihood *model, const struct gp_json *observation,
                            struct gp_keys *seen)
{
    const struct gp_json data = gp_json_member(observation, "data");
    const char *name = NULL;
    size_t channel = 0;
    GP_TRY(gp_json_expect_object(observation, "name|data"));
    GP_TRY(gp_json_get_string(observation, "name", &name));
    if (!gp_keys_find(&model->channel_names, name, strlen(name), &channel)) {
        return GP_OK;
    }
    GP_TRY(gp_json_locate(observation, gp_add_unique_name(seen, "observations", name)));
    const uint32_t first = channel ? model->channel_ends[channel - 1] : 0;
    const uint32_t bins = model->channel_ends[channel] - first;
    GP_TRY(gp_json_read_numbers(&data, bins, model->observed + first));
    for (uint32_t bin = 0; bin < bins; bin++) {
        const struct gp_json count = gp_json_element(&data, bin);
        if (model->observed[first + bin] < 0) {
            return GP_JSON_FAIL(&count, "the count %s is negative",
                                gp_show(model->observed[first + bin]).text);
        }
    }
    return GP_OK;
}

static int read_observations(struct gp_likelihood *model, const struct gp_json *workspace,
                             struct gp_keys *seen)
{
    struct gp_json observations;
    GP_TRY(gp_json_get_array(workspace, "observations", &observations));
    GP_TRY(GP_ALLOCATE(model->observed, model->bins));
    for (size_t index = 0; index < json_array_size(observations.value); index++) {
        const struct gp_json observation = gp_json_element(&observations, index);
        GP_TRY(read_observation(model, &observation, seen));
    }
    for (size_t channel = 0; channel < model->channel_names.count; channel++) {
        const char *name = gp_keys_text(&model->channel_names, channel);
        size_t index = 0;
        GP_TRY(gp_json_locate(&observations, gp_find_name(seen, "observation", name, &index)));
    }
    return GP_OK;
}

static int check_format(const struct gp_json *workspace)
{
    if (json_is_array(workspace->value) || json_object_get(workspace->value, "patches")) {
        return GP_JSON_FAIL(workspace, "this is no workspace; a patch or a set goes after --patch");
    }
    GP_TRY(gp_json_expect_object(workspace, "channels|observations|measurements|version"));
    const char *version = "1.0.0";
    if (json_object_get(workspace->value, "version")) {
        GP_TRY(gp_json_get_string(workspace, "version", &version));
    }
    return strncmp(version, "1.", 2) == 0
               ? GP_OK
               : GP_JSON_FAIL(workspace, "the format's version is %s, and only 1 is supported",
                              gp_quote_string(version).text);
}

static int read_parts(struct gp_workspace_reader *reader, const struct gp_json *workspace,
                      const struct gp_workspace_request *request)
{
    GP_TRY(check_format(workspace));
    GP_TRY(read_channels(reader, workspace));
    GP_TRY(gp_workspace_read_measurement(reader, workspace, request));
    struct gp_keys seen = {0};
    const int status =
        request->wants_observation ? read_observations(reader->model, workspace, &seen) : GP_OK;
    gp_keys_free(&seen);
    return status;
}

int gp_workspace_read(const struct gp_json *workspace, const struct gp_workspace_request *request,
                      struct gp_likelihood *model)
{
    struct gp_workspace_reader reader = {.model = model};
    const int status = read_parts(&reader, workspace, request);
    gp_keys_free(&reader.sample_names);
    gp_keys_free(&reader.set_names);
    free(reader.sets);
    free(reader.sums);
    free(reader.numbers);
    return status;
}
