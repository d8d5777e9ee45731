/* pyhf workspaces, under the first measurement and a named one. */
#include "tests/fuzz/models.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *path = fuzz_file(bytes, size);
    fuzz_models(&(struct gp_model_options){.model = path});
    fuzz_models(&(struct gp_model_options){.model = path, .measurement = "top", .is_asimov = true});
    return 0;
}
