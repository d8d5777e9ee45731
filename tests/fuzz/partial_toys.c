/* Merging partials, and printing the toys' report or histogram from them. */
#include "lib/cli/tool.h"
#include "lib/jobs/toys/analysis.h"
#include "tests/fuzz/partials.h"

static int merge(const struct gp_command *command)
{
    return gp_toy_print_merged(&command->common, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_merge(bytes, size, merge);
    return 0;
}
