/* The distribution of a statistic: every toy's value, or their histogram. */
#include "lib/base/interrupt.h"
#include "lib/jobs/toys/analysis.h"

/* Draws this shard's plain toys into the sink. */
static int draw_toys(struct gp_toy_analysis *analysis, struct gp_toy_sink sink)
{
    struct gp_toy_source *source = analysis->source;
    struct gp_toy_ensemble *ensemble = NULL;
    struct gp_toy_tail_counts failed = {0};
    sink.failed = &failed;
    int status = source->type->open(source, &analysis->spec, NAN, GP_SAMPLE_PLAIN, &ensemble);
    if (status == GP_OK) {
        status =
            source->type->run(&analysis->engine, ensemble, gp_toy_stream(GP_FOR_P),
                              gp_shard_span(analysis->budget.shard, analysis->budget.toys), sink);
    }
    gp_toy_ensemble_close(ensemble);
    source->failed_fits += failed.extreme;
    gp_toy_note_failed_fits(analysis);
    return status;
}

int gp_toy_print_values(struct gp_toy_analysis *analysis)
{
    static const struct gp_column column = {"q", GP_REAL};
    struct gp_writer writer;
    int status = gp_shard_open_writer(analysis->budget.shard, &writer, &analysis->common->output,
                                      &column, 1, analysis->budget.toys);
    if (status == GP_OK) {
        status = draw_toys(analysis, (struct gp_toy_sink){.writer = &writer});
    }
    return gp_writer_close(&writer, status);
}

int gp_toy_print_histogram(struct gp_toy_analysis *analysis, struct gp_histogram *histogram,
                           bool tails)
{
    GP_TRY(gp_histogram_check_output(&analysis->common->output));
    /* A histogram's partial cannot tell that toys are missing, so a signal just ends a shard. */
    if (analysis->budget.shard.count == 0) {
        gp_interrupt_catch();
    }
    const int status = draw_toys(analysis, (struct gp_toy_sink){.histogram = histogram});
    GP_TRY(status == GP_INTERRUPTED ? GP_OK : status);
    GP_TRY(gp_histogram_collect(histogram));
    if (analysis->budget.shard.count == 0) {
        return gp_toy_status(gp_histogram_write(histogram, &analysis->common->output, tails),
                             (uint64_t)analysis->engine.toys, "toy");
    }
    struct gp_partial partial = gp_toy_start_partial(analysis);
    return gp_histogram_write_partial(histogram, tails, &partial, analysis->budget.shard);
}
