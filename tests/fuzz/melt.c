/* The melt's files: parameters and fields with a restart's trailer, and bias files. */
#include "lib/jobs/melt/state.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *path = fuzz_file(bytes, size);
    struct gp_melt_state state = {0};
    struct gp_melt_bias bias = {0};
    fuzz_succeeded(gp_melt_state_load(&state, path));
    fuzz_succeeded(gp_melt_bias_load(&bias, path));
    gp_melt_state_free(&state);
    gp_melt_bias_free(&bias);
    return 0;
}
