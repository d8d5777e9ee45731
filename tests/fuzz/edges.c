/* The edges of gpquantile --apply. They are applied to themselves, so that the columns agree. */
#include "lib/jobs/quantile/job.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *path = fuzz_file(bytes, size);
    const struct gp_quantile_options options = {.edges_path = path, .refuses_missing = size % 2};
    const struct gp_common_options common = {
        .input.columns = "2-", .output.header = true, .operands = {&path, 1, 1}};
    fuzz_succeeded(gp_quantile_apply(&options, &common));
    return 0;
}
