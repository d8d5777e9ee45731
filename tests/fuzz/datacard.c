/* Combine datacards, also with --poi and --fix. */
#include "tests/fuzz/models.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *path = fuzz_file(bytes, size);
    const char *fixes[] = {"*a*=0.5"};
    fuzz_models(&(struct gp_model_options){.model = path});
    fuzz_models(&(struct gp_model_options){.model = path, .poi = "k_top", .fixes = {fixes, 1, 1}});
    return 0;
}
