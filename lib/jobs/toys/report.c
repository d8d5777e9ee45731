/* Computes the report of gptoys, and prints it or a shard's partial. Also merges partials. */
#include "lib/io/report.h"
#include "lib/device/device.h"
#include "lib/jobs/toys/summary.h"

static void note_missed_precision(const struct gp_toy_budget *budget,
                                  const struct gp_toy_tail *tail)
{
    const struct gp_toy_p_value p_value = gp_toy_tail_p(tail);
    if (budget->precision &&
        (p_value.kind == GP_TOY_UPPER_LIMIT || p_value.relative_error > budget->precision)) {
        gp_note("the toys of -n ran out before the error reached --precision");
    }
}

static int find_p(struct gp_toy_analysis *analysis, struct gp_toy_summary *summary)
{
    const struct gp_table_model *model = analysis->model;
    struct gp_toy_tail *tail = &summary->tails[GP_FOR_P];
    GP_TRY(gp_toy_observe(model, &analysis->spec, &summary->observed));
    if (gp_toy_is_impossible(model, model->observed, summary->observed.value)) {
        bool unused = false;
        tail->impossible = true;
        /* No toy is needed, but a GPU that was asked for must still be there. */
        return gp_device_choose(&(struct gp_cost){0}, &unused);
    }
    GP_TRY(gp_toy_count_tail(&analysis->engine, model, &analysis->spec, summary->observed.value,
                             &analysis->budget, GP_FOR_P, tail));
    note_missed_precision(&analysis->budget, tail);
    return GP_OK;
}

static int compute_summary(struct gp_toy_analysis *analysis, struct gp_toy_summary *summary)
{
    const double toys =
        analysis->budget.precision
            ? 0
            : (double)gp_shard_span(analysis->budget.shard, analysis->budget.toys).count;
    analysis->engine.planned_toys = toys * (double)summary->tail_count;
    GP_TRY(find_p(analysis, summary));
    if (analysis->wants_cls) {
        GP_TRY(gp_toy_check_fittable(analysis->model));
        GP_TRY(gp_toy_count_cls(analysis, &analysis->budget, 1, &summary->tails[GP_FOR_CLSB]));
    }
    if (summary->has_limits) {
        GP_TRY(gp_toy_find_limits(analysis, summary->limits));
    }
    return summary->has_interval ? gp_toy_find_interval(analysis, summary->interval) : GP_OK;
}

int gp_toy_print_report(struct gp_toy_analysis *analysis)
{
    struct gp_toy_summary summary = {.statistic = analysis->spec.statistic,
                                     .bins = analysis->full_model.bins,
                                     .seed = analysis->engine.seed,
                                     .tail_count = analysis->wants_cls ? GP_TOY_MAX_TAILS : 1,
                                     .has_limits = analysis->wants_limit,
                                     .has_interval = analysis->wants_interval};
    GP_TRY(gp_report_check(&analysis->common->output));
    GP_TRY(compute_summary(analysis, &summary));
    if (analysis->budget.shard.count == 0) {
        return gp_toy_summary_print(&summary, &analysis->common->output);
    }
    struct gp_partial partial = gp_toy_start_partial(analysis);
    gp_toy_summary_store(&summary, &partial);
    /* This key stops a merge with partials whose sampler let all infinite values of q tie. */
    if (analysis->wants_cls && summary.statistic == GP_LLR && summary.tails[GP_FOR_P].impossible) {
        gp_partial_describe(&partial, "infinite_q", "ranked");
    }
    return gp_partial_write(&partial, analysis->budget.shard);
}

static int print_merged(struct gp_partial *merged, const struct gp_common_options *common,
                        bool tails)
{
    struct gp_toy_summary summary;
    GP_TRY(gp_partial_merge(merged, "gptoys", GP_TOY_SAMPLER_VERSION, common));
    if (gp_histogram_is_in(merged)) {
        return gp_histogram_write_merged(merged, tails);
    }
    GP_TRY(gp_toy_summary_load(&summary, merged));
    return gp_toy_summary_print(&summary, &merged->output);
}

int gp_toy_print_merged(const struct gp_common_options *common, bool tails)
{
    struct gp_partial merged;
    const int status = print_merged(&merged, common, tails);
    gp_partial_free(&merged);
    return status;
}
