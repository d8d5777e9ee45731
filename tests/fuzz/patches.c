/* JSON Patches and patch sets. Whatever a patch does, the workspace under it must stay as it was,
 * since the next patch of a set starts from it. */
#include "lib/likelihood/read/patch_set.h"
#include "lib/likelihood/read/workspace.h"
#include "tests/fuzz/fuzz.h"

static const char workspace_text[] =
    "{\"channels\": ["
    "{\"name\": \"on\", \"samples\": [{\"name\": \"sky\", \"data\": [5], \"modifiers\": "
    "[{\"name\": \"k\", \"type\": \"normfactor\", \"data\": null}]}]},"
    "{\"name\": \"off\", \"samples\": [{\"name\": \"sky\", \"data\": [20], \"modifiers\": []}]}],"
    "\"observations\": [{\"name\": \"on\", \"data\": [16]}, {\"name\": \"off\", \"data\": [24]}],"
    "\"measurements\": [{\"name\": \"flux\", \"config\": {\"poi\": \"mu\", \"parameters\": []}}]}";

static void apply_and_read(const struct gp_patch_set *set, size_t patch, json_t *workspace)
{
    const struct gp_workspace_request request = {.wants_observation = true};
    struct gp_json patched = {.key = "patched"};
    struct gp_buffer description = {0};
    struct gp_likelihood model = {0};
    if (fuzz_succeeded(gp_patch_set_apply(set, patch, workspace, &patched.value, &description))) {
        fuzz_succeeded(gp_workspace_read(&patched, &request, &model));
    }
    gp_likelihood_free(&model);
    gp_buffer_free(&description);
    json_decref(patched.value);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    json_t *workspace = json_loads(workspace_text, JSON_DECODE_INT_AS_REAL, NULL);
    json_t *original = json_deep_copy(workspace);
    struct gp_patch_set set = {0};
    if (fuzz_succeeded(gp_patch_set_read(&set, fuzz_file(bytes, size), NULL))) {
        for (size_t patch = 0; patch < (set.list.count ? set.list.count : 1); patch++) {
            apply_and_read(&set, patch, workspace);
        }
    }
    fuzz_require(json_equal(workspace, original));
    gp_patch_set_free(&set);
    json_decref(workspace);
    json_decref(original);
    return 0;
}
