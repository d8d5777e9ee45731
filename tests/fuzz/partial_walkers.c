/* The walkers' means or histogram, from partials. */
#include "lib/cli/tool.h"
#include "lib/jobs/walkers/walkers.h"
#include "tests/fuzz/partials.h"

static int merge(const struct gp_command *command)
{
    return gp_walkers_merge(&command->common, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_merge(bytes, size, merge);
    return 0;
}
