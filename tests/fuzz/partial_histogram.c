/* The partials of gprand and gphist, as rows, as bars and as a partial again. */
#include "lib/jobs/rand/job.h"
#include "lib/stats/histogram/histogram.h"
#include "tests/fuzz/partials.h"

static int merge_drawn(const struct gp_common_options *common)
{
    return gp_rand_merge(&(struct gp_rand_options){0}, common);
}

static int print_every_way(struct gp_histogram *histogram, struct gp_partial *merged,
                           const struct gp_common_options *common)
{
    bool tails = false;
    GP_TRY(gp_partial_merge(merged, "gphist", 1, common));
    GP_TRY(gp_histogram_from_partial(histogram, merged, &tails));
    GP_TRY(gp_histogram_plot(histogram, &merged->output, tails));
    GP_TRY(gp_histogram_write(histogram, &merged->output, tails));
    struct gp_partial again = gp_partial_start("gphist", 1, common);
    return gp_histogram_write_partial(histogram, tails, &again, common->shard);
}

static int merge_counted(const struct gp_common_options *common)
{
    struct gp_histogram histogram = {0};
    struct gp_partial merged = {0};
    const int status = print_every_way(&histogram, &merged, common);
    gp_partial_free(&merged);
    gp_histogram_free(&histogram);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_merge(bytes, size, merge_drawn);
    fuzz_merge(bytes, size, merge_counted);
    return 0;
}
