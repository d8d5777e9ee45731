/* The edges of gpquantile --apply. They are applied to themselves, so that the columns agree. */
#include "lib/jobs/quantile/job.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *path = fuzz_file(bytes, size);
    const struct gp_quantile_options options = {.refuses_missing = size % 2};
    const struct gp_command command = {.common.input.columns = "2-",
                                       .common.output.header = true,
                                       .common.operands = {&path, 1, 1}};
    fuzz_succeeded(gp_quantile_apply(&options, path, &command));
    return 0;
}
