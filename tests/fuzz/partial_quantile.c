/* gpquantile's sketches, merged into quantiles and into another partial. */
#include "lib/jobs/quantile/job.h"
#include "tests/fuzz/partials.h"

static int merge(const struct gp_common_options *common, bool partial)
{
    struct gp_quantile_options options = {.probabilities = "0.5", .partial = partial};
    const int status = gp_quantile_merge(&options, common);
    gp_query_free(&options.query);
    return status;
}

static int merge_both_ways(const struct gp_common_options *common)
{
    GP_TRY(merge(common, true));
    return merge(common, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_merge(bytes, size, merge_both_ways);
    return 0;
}
