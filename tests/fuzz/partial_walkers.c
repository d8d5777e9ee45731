/* The walkers' means or histogram, from partials. */
#include "lib/jobs/walkers/walkers.h"
#include "tests/fuzz/partials.h"

static int merge(const struct gp_common_options *common)
{
    return gp_walkers_merge(common, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_merge(bytes, size, merge);
    return 0;
}
