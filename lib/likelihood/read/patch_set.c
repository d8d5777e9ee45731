#include "lib/likelihood/read/patch_set.h"

#include "lib/base/memory.h"
#include "lib/base/numbers/format.h"
#include "lib/likelihood/names.h"
#include "lib/likelihood/read/json_patch.h"

static int parse_file(struct gp_patch_set *set, const char *path)
{
    struct gp_lines file;
    int status = gp_lines_open(&file, path);
    if (status == GP_OK) {
        set->root.key = file.name;
        status = gp_json_parse(&file, &set->root.value);
    }
    gp_lines_close(&file);
    return status;
}

static int read_names(struct gp_patch_set *set, const struct gp_json *patches)
{
    for (size_t index = 0; index < json_array_size(patches->value); index++) {
        const struct gp_json patch = gp_json_element(patches, index);
        const struct gp_json metadata = gp_json_member(&patch, "metadata");
        const char *name = NULL;
        GP_TRY(gp_json_get_string(&metadata, "name", &name));
        GP_TRY(gp_json_locate(&patch, gp_add_unique_name(&set->names, "patches", name)));
    }
    return set->names.count ? GP_OK : GP_JSON_FAIL(patches, "the set has no patches");
}

/* Takes over a JSON string, and gives its text. */
static int keep_text(struct gp_patch_set *set, json_t *string, const char **text)
{
    *text = json_string_value(string);
    return json_array_append_new(set->texts, string) == 0 ? GP_OK : GP_FAIL("out of memory");
}

static int read_labels(struct gp_patch_set *set)
{
    const struct gp_json metadata = gp_json_member(&set->root, "metadata");
    const struct gp_json labels = gp_json_member(&metadata, "labels");
    struct gp_patch_list *list = &set->list;
    if (labels.value && json_array_size(labels.value) != list->value_count) {
        return GP_JSON_FAIL(&labels, "this should list a name for each of a patch's %zu values",
                            list->value_count);
    }
    for (size_t index = 0; index < list->value_count; index++) {
        const struct gp_json label = gp_json_element(&labels, index);
        GP_TRY(labels.value ? gp_json_expect(&label, JSON_STRING) : GP_OK);
        json_t *text =
            labels.value ? json_incref(label.value) : json_sprintf("value%zu", index + 1);
        GP_TRY(keep_text(set, text, &list->labels[index]));
        list->is_number[index] = true;
    }
    return GP_OK;
}

static int read_values(struct gp_patch_set *set, const struct gp_json *patch, const char **texts)
{
    const struct gp_json metadata = gp_json_member(patch, "metadata");
    struct gp_json values;
    GP_TRY(gp_json_get_array(&metadata, "values", &values));
    if (json_array_size(values.value) != set->list.value_count) {
        return GP_JSON_FAIL(&values, "this should have %zu value%s, as the first patch has",
                            set->list.value_count, gp_plural(set->list.value_count));
    }
    for (size_t index = 0; index < set->list.value_count; index++) {
        const struct gp_json value = gp_json_element(&values, index);
        if (json_is_string(value.value)) {
            texts[index] = json_string_value(value.value);
            set->list.is_number[index] = false;
        } else {
            GP_TRY(gp_json_expect(&value, JSON_REAL));
            const struct gp_shown number = gp_show(json_real_value(value.value));
            GP_TRY(keep_text(set, json_string(number.text), &texts[index]));
        }
    }
    return GP_OK;
}

static int list_patches(struct gp_patch_set *set, const struct gp_json *patches)
{
    struct gp_patch_list *list = &set->list;
    const json_t *first = json_object_get(json_array_get(patches->value, 0), "metadata");
    list->count = set->names.count;
    list->value_count = json_array_size(json_object_get(first, "values"));
    set->texts = json_array();
    GP_TRY(GP_ALLOCATE(list->names, list->count));
    GP_TRY(GP_ALLOCATE(list->labels, list->value_count));
    GP_TRY(GP_ALLOCATE(list->is_number, list->value_count));
    GP_TRY(GP_ALLOCATE(list->values, list->count * list->value_count));
    GP_TRY(read_labels(set));
    for (size_t index = 0; index < list->count; index++) {
        const struct gp_json patch = gp_json_element(patches, index);
        list->names[index] = gp_keys_text(&set->names, index);
        GP_TRY(read_values(set, &patch, list->values + index * list->value_count));
    }
    return GP_OK;
}

int gp_patch_set_read(struct gp_patch_set *set, const char *path, const char *name)
{
    GP_TRY(parse_file(set, path));
    if (json_is_array(set->root.value)) {
        return name ? GP_JSON_FAIL(&set->root, "this is one patch, but --patch-name needs a set")
                    : GP_OK;
    }
    if (!json_object_get(set->root.value, "patches")) {
        return GP_JSON_FAIL(&set->root, "this is neither a JSON Patch, which is a list, nor a "
                                        "patch set, which has \"patches\"");
    }
    struct gp_json patches;
    GP_TRY(gp_json_get_array(&set->root, "patches", &patches));
    GP_TRY(read_names(set, &patches));
    return name ? gp_json_locate(&set->root, gp_find_name(&set->names, "patch", name, &set->picked))
                : list_patches(set, &patches);
}

int gp_patch_set_apply(const struct gp_patch_set *set, size_t patch, json_t *workspace,
                       json_t **patched, struct gp_buffer *description)
{
    if (set->names.count == 0) {
        gp_buffer_print(description, " patched by %s", set->root.key);
        return gp_json_patch(workspace, &set->root, patched);
    }
    const size_t index = set->list.count ? patch : set->picked;
    const struct gp_json patches = gp_json_member(&set->root, "patches");
    const struct gp_json entry = gp_json_element(&patches, index);
    const struct gp_json operations = gp_json_member(&entry, "patch");
    const struct gp_quoted name = gp_quote_string(gp_keys_text(&set->names, index));
    gp_buffer_print(description, " patched by %s of %s", name.text, set->root.key);
    return gp_json_patch(workspace, &operations, patched) == GP_OK
               ? GP_OK
               : GP_FAIL("%s (in the patch %s)", gp_message(), name.text);
}

void gp_patch_set_free(struct gp_patch_set *set)
{
    json_decref(set->root.value);
    json_decref(set->texts);
    gp_keys_free(&set->names);
    free(set->list.names);
    free(set->list.labels);
    free(set->list.values);
    free(set->list.is_number);
}
