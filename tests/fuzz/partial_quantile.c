/* gpquantile's sketches, as answers and as a partial again. */
#include "lib/jobs/quantile/job.h"
#include "tests/fuzz/partials.h"

static int merge(const struct gp_command *command, bool partial)
{
    struct gp_quantile_options options = {.probabilities = "0.5", .partial = partial};
    const int status = gp_quantile_merge(&options, command);
    gp_query_free(&options.query);
    return status;
}

static int merge_both_ways(const struct gp_command *command)
{
    GP_TRY(merge(command, true));
    return merge(command, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_merge(bytes, size, merge_both_ways);
    return 0;
}
