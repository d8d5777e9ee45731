/* The distribution of a statistic: every toy's value, or their histogram. */
#include "lib/jobs/toys/analysis.h"

int gp_toy_print_values(struct gp_toy_analysis *analysis)
{
    static const struct gp_column column = {"q", GP_REAL};
    struct gp_toy_simulation simulation = {0};
    struct gp_writer writer;
    int status = gp_shard_open_writer(analysis->budget.shard, &writer, &analysis->common->output,
                                      &column, 1, analysis->budget.toys);
    if (status == GP_OK) {
        status = gp_toy_draw_plain(analysis, &simulation, (struct gp_toy_sink){.writer = &writer});
    }
    gp_toy_simulation_close(&simulation);
    return gp_writer_close(&writer, status);
}

int gp_toy_print_histogram(struct gp_toy_analysis *analysis, struct gp_histogram *histogram,
                           bool tails)
{
    struct gp_toy_simulation simulation = {0};
    GP_TRY(gp_histogram_check_output(&analysis->common->output));
    const int status =
        gp_toy_draw_plain(analysis, &simulation, (struct gp_toy_sink){.histogram = histogram});
    gp_toy_simulation_close(&simulation);
    GP_TRY(status);
    GP_TRY(gp_histogram_collect(histogram));
    if (analysis->budget.shard.count == 0) {
        return gp_histogram_write(histogram, &analysis->common->output, tails);
    }
    struct gp_partial partial = gp_toy_start_partial(analysis);
    return gp_histogram_write_partial(histogram, tails, &partial, analysis->budget.shard);
}
