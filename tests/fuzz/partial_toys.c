/* Merging partials, and printing the toys' report or histogram from them. */
#include "lib/jobs/toys/analysis.h"
#include "tests/fuzz/partials.h"

static int merge(const struct gp_common_options *common)
{
    return gp_toy_print_merged(common, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_merge(bytes, size, merge);
    return 0;
}
